"""Whether a model's forecasts depend on what was not known when they were made."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace

import numpy as np

from paxcast.core.clock import stamp
from paxcast.core.counts import Counts
from paxcast.core.errors import DataError, LeakError
from paxcast.core.past import Past
from paxcast.core.steps import Steps, steps_from
from paxcast.models.base import Model

STEPS = 3
_PARTS = ("counts", "flows", "margins", "ended", "context", "cutoff")


def check_cutoffs(model: Model, past: Past) -> None:
    """Fit before the last two days. Forecasts of them must be the same made together as from pasts cut one by one."""
    steps = _last_days(past)
    model.fit(past.until(int(steps.cutoff[0])), STEPS)
    seen = past.until(int(steps.cutoff[-1]))
    together = model.predict(seen, steps)
    if not _same(together, model.predict(seen, steps)):
        raise LeakError("The model gives other numbers when it is asked again, so it cannot be checked. Seed it.")
    for cutoff in np.unique(steps.cutoff).tolist():
        rows, known = steps.cutoff == cutoff, past.until(cutoff)
        alone = model.predict(known, steps[rows])
        if not _same(alone, together[rows]):
            with_later = ((part, replace(known, **{part: getattr(seen, part)})) for part in _PARTS)
            read = [f"past.{part}" for part, other in with_later if not _same(alone, model.predict(other, steps[rows]))]
            raise LeakError(
                f"The forecast made at {stamp(cutoff)} moves with what came later, in {', '.join(read) or 'steps'}. "
                "Give each row only what precedes its own `steps.cutoff`, or leave `batch_cutoffs` unset."
            )


def check_validation(model: Model, past: Past) -> None:
    """The forecasts that give the intervals must not have learned from the days that they are of."""
    steps = _last_days(past)
    first = steps.cutoff == steps.cutoff[0]

    def altered(counts: Counts) -> Counts:
        later = np.arange(len(counts.flat))[:, None] >= past.clock.ended(steps.cutoff[0])
        return replace(counts, values=np.where(later, 2 * counts.flat, counts.flat).reshape(counts.values.shape))

    pasts = (each.until(past.cutoff) for each in (past, past.with_each(altered)))
    if not _same(*(deepcopy(model).fit_and_validate(each, STEPS, steps)[first] for each in pasts)):
        raise LeakError(
            "`fit_and_validate` learns from the days that it forecasts, so the intervals would be too narrow."
        )


def _last_days(past: Past) -> Steps:
    days, clock = past.days_with_counts, past.clock
    if len(days) < 3 + 3 * clock.daily:
        raise DataError(f"The check needs {3 + 3 * clock.daily} whole days of counts. Give more.")
    served = clock.open_positions(int(days[-2 - 3 * clock.daily]) * clock.slots, (int(days[-1]) + 1) * clock.slots)
    steps = steps_from(clock, clock.time(served[:: max(1, len(served) // 5)]), STEPS)
    return steps[steps.target <= served[-1]]


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, rtol=1e-3, atol=0.01, equal_nan=True)
