"""Choosing a model's settings with Optuna, by rolling validation inside the training period."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from time import perf_counter
from typing import Any

import numpy as np

from paxcast.core.errors import DataError, import_extra
from paxcast.core.past import Past
from paxcast.core.spans import Span
from paxcast.core.steps import Steps, sample_steps
from paxcast.forecasting.spec import ModelSpec
from paxcast.models.arrays import zeroed
from paxcast.models.settings import RANGES, search_space

Run = Callable[[str, Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]
FOLDS = 3
FEWEST_DAYS = 8
TRIALS_AT_ONCE = 4
"""The same with or without a cluster, so that the result is too."""
_FOLD_CELLS = 400_000


@dataclass
class Tuned:
    spec: ModelSpec
    errors: list[float]
    """Of each trial. The first has the settings that tuning began from."""


def folds(past: Past, max_steps: int) -> list[Steps]:
    """Forecasts made in each of the last few stretches of days. A fold's model is fitted on the days before it."""
    days = past.days_with_counts
    if len(days) < FEWEST_DAYS:
        raise DataError(
            f"--tune needs {FEWEST_DAYS} days to learn and validate on, and there are {len(days)}. Leave it out."
        )
    stretches = days[-FOLDS * min(len(days) // 8, 91) :].reshape(FOLDS, -1)
    size = int(np.clip(_FOLD_CELLS // past.counts.series, 8, 2000))
    return [sample_steps(past.clock, own, (1, max_steps), size, past.today * past.clock.slots) for own in stretches]


def fold_error(spec: ModelSpec, past: Past, max_steps: int, steps: Steps) -> float:
    """MAE, or for OD, where most cells' median is zero, RMSE."""
    model = spec.model(past)
    model.fit(past.until(int(steps.cutoff.min())), max_steps)
    misses = zeroed(model.predict(past.until(int(steps.cutoff.max())), steps)) - past.counts.at(steps.target)
    misses = misses[~np.isnan(misses)]
    power = 2 if past.counts.pairs else 1
    return float((np.sum(np.abs(misses) ** power, dtype=float) / max(1, len(misses))) ** (1 / power))


def tune(spec: ModelSpec, past: Past, max_steps: int, budget: Span, run: Run) -> Tuned:
    """`budget` is a number of trials, or wall-clock time. The first trial is the recipe as given."""
    optuna = import_extra("optuna", "tune", "--tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    model, validation, started = spec.model(past), folds(past, max_steps), perf_counter()
    kinds = {int: optuna.distributions.IntDistribution, float: optuna.distributions.FloatDistribution}
    space = {name: kinds[RANGES[name].kind](*ends, log=True) for name, ends in search_space(model).items()}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=6, constant_liar=True))

    def errors_of(specs: list[ModelSpec]) -> list[float]:
        tasks = [(one, past, max_steps, steps) for one in specs for steps in validation]
        return np.reshape(run(f"Tuning {spec.name}", fold_error, tasks), (-1, FOLDS)).mean(1).tolist()

    tried, errors = [spec], errors_of([spec])
    while count := min(TRIALS_AT_ONCE, _trials_left(budget, len(tried), perf_counter() - started)):
        trials = [study.ask(space) for _ in range(count)]
        tried += [replace(spec, settings=spec.settings | trial.params) for trial in trials]
        errors += errors_of(tried[-count:])
        for trial, error in zip(trials, errors[-count:], strict=True):
            study.tell(trial, error)
    return Tuned(tried[int(np.argmin(errors))], errors)


def _trials_left(budget: Span, done: int, seconds: float) -> int:
    if isinstance(budget, timedelta):
        # Trials differ in cost, so only half of those that seem to fit are begun together.
        return max(0, int((budget.total_seconds() / seconds - 1) * done) + 1) // 2
    return budget - done
