"""A model made ready for use: fitted, calibrated, and aware of stations that are closed or new."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.clock import stamp
from paxcast.core.errors import DataError, some_of
from paxcast.core.past import Past
from paxcast.core.steps import Steps, sample_steps
from paxcast.models.arrays import divide, zeroed
from paxcast.models.base import Model
from paxcast.models.baselines import UsualDay
from paxcast.models.opening.account import account
from paxcast.models.opening.newcomers import Newcomers, is_young
from paxcast.models.opening.pairs import blend_pairs
from paxcast.models.registry import make_model
from paxcast.models.spread import Estimates, Spread, occasions
from paxcast.models.usual.history import History

REHEARSAL_CELLS = 80_000
NEXT_STEPS = 8
REASONS = ("usual", "calendar", "events", "weather", "closures")


@dataclass
class Forecaster:
    name: str
    model: Model
    reach: int
    """The most steps ahead that it was fitted for."""
    spread: Spread
    newcomers: Newcomers
    complete: np.ndarray | None = None
    """For OD: `Past.complete_share` when it was fitted."""

    @classmethod
    def fit(cls, name: str, past: Past, reach: int, model: Model | None = None) -> Forecaster:
        model = model or make_model(name, past.counts.pairs)
        _check_history(past)
        steps, gates = rehearsal_steps(past, reach), past.by_station()
        if len(steps):
            guesses = model.rehearse(past, reach, steps).clip(0)
            # New stations have a doubt of their own.
            guesses[:, past.counts.by_series(is_young(History(gates), gates.today))] = np.nan
            spread = Spread.measured(past, steps, guesses, past.counts.at(steps.target))
        else:
            model.fit(past, reach)
            spread = Spread.uninformed()
        return cls(
            name, model, reach, spread, Newcomers.learn(gates), past.complete_share() if past.counts.pairs else None
        )

    def forecast(self, past: Past, steps: Steps, level: float) -> Estimates:
        """`past` may run on beyond the cutoffs: the model sees it only up to the last of them."""
        past = past.until(int(steps.cutoff.max()))
        return self.around(past, steps, *self.predict(past, steps), level)

    def predict(self, past: Past, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Means by step and series, and the further doubt about those of new stations."""
        mean = np.asarray(self.model.predict(past, steps), np.float32)
        if self.complete is None:
            doubt = self.newcomers.blend(past, steps, mean, self.model.hands_over)
        else:
            doubt = blend_pairs(self.newcomers, past, steps, mean, self.complete, self.model.hands_over)
        mean = zeroed(mean).clip(0)
        mean[past.counts.by_series(past.counts.closed_stations(steps.target))] = 0
        return mean, doubt

    def around(self, past: Past, steps: Steps, mean: np.ndarray, doubt: np.ndarray, level: float) -> Estimates:
        return self.spread.around(mean, steps.step, occasions(past, steps), level, doubt if doubt.any() else None)

    def reasons(self, past: Past, steps: Steps, mean: np.ndarray) -> dict[str, np.ndarray]:
        """Passengers by cause, which add up to `mean`."""
        told = self.model.reasons(past, steps) or {"usual": UsualDay().predict(past, steps)}
        parts = {name: zeroed(told[name]) if name in told else np.zeros_like(mean) for name in REASONS}
        # A new station's usual count is the one that it borrows.
        parts["usual"] = np.where(np.isnan(told["usual"]) | (parts["usual"] == 0), mean, parts["usual"])
        expected = sum(parts.values(), np.zeros_like(mean))
        closed = past.counts.by_series(past.counts.closed_stations(steps.target))
        # The correction scales the whole expected count, so each cause takes its part of it.
        scale = np.where(closed, 0, divide(mean, expected, 1).clip(0.5, 2))
        parts |= {name: parts[name] * scale for name in REASONS[1:]}
        parts["closures"] -= parts["usual"] * closed
        return parts | {"trend": mean - sum(parts.values())}

    def notes(self, past: Past, steps: Steps) -> list[str]:
        new, ramp = self.newcomers.loans, self.newcomers.ramp
        if not new:
            return list(self.model.notes)
        notes = [f"With few or no counts, these are forecast from like stations: {some_of(list(new))}."]
        network = past.context.network
        if not np.isnan(network.epoch_days("opened")[np.isin(past.counts.stations, list(new))]).all():
            source = f"learned from {ramp.openings} earlier openings" if ramp.openings else "as elsewhere"
            notes.append(f"A new station starts at {ramp.start:.0%} of its mature level, {source}.")
        return [*self.model.notes, *notes]

    def details(self, past: Past, steps: Steps, level: float = 90) -> dict[str, pl.DataFrame]:
        return self.model.details() | account(self.newcomers, past.by_station(), level)


def _check_history(past: Past) -> None:
    counts = past.flows or past.counts
    slots = sum((~np.isnan(counts.values[day])).any(1).sum() for day in past.days_with_counts[:30])
    if slots < past.clock.weekly.sum(1).max() / 2:
        raise DataError(
            f"No whole service day is counted before {stamp(past.cutoff)}. Give at least one, and better a week."
        )


def rehearsal_steps(past: Past, reach: int) -> Steps:
    """Forecasts of the last fifth of the history (a year at most), near and far, whose errors give the intervals."""
    clock, days = past.clock, past.days_with_counts
    held = days[-int(np.clip(len(days) // 5, min(3, len(days) // 2), 365)) :] if len(days) > 1 else days[:0]
    none = np.zeros(0, np.int64)
    steps = Steps(clock, none, none, none)
    size = int(np.clip(REHEARSAL_CELLS // past.counts.series, 8 if past.counts.pairs else 150, 6000))
    if past.counts.pairs:
        size = int(np.clip(8 * REHEARSAL_CELLS // past.counts.series, 8, 6000))
    most_days = int(np.clip(2e6 / (clock.slots * past.counts.series), 6, 150))
    for low, high in ((1, min(reach, NEXT_STEPS)), (NEXT_STEPS + 1, reach)):
        if low <= high and len(held):
            # Long forecasts of those days start before them, though never with less than half the history.
            earliest = max(held[0] - high // clock.slots, days[len(days) // 2])
            starts = days[days >= earliest]
            starts = np.random.default_rng(0).permutation(starts)[:most_days]
            steps += sample_steps(clock, starts, (low, high), size, past.today * clock.slots)
    steps = steps[np.isin(steps.day, held)]
    return steps[np.argsort(steps.cutoff, kind="stable")]
