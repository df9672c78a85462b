"""A model made ready for use: fitted, calibrated, and aware of stations that are closed or new."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.clock import stamp
from paxcast.core.errors import DataError, some_of
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.forecasting.intervals import Estimates, IntervalCalibration
from paxcast.models.arrays import divide, zeroed
from paxcast.models.base import Model
from paxcast.models.baselines import UsualDay
from paxcast.models.expected_day.history import History
from paxcast.models.new_stations.details import new_station_details
from paxcast.models.new_stations.model import NewStationModel, is_young
from paxcast.models.new_stations.pairs import blend_pairs
from paxcast.models.registry import make_model
from paxcast.models.validation import occasions, validation_steps

REASONS = ("usual", "calendar", "events", "weather", "closures")


@dataclass
class CalibratedModel:
    name: str
    model: Model
    max_steps: int
    """The most steps ahead that it was fitted for."""
    calibration: IntervalCalibration
    new_stations: NewStationModel
    complete: np.ndarray | None = None
    """For OD: `Past.complete_share` when it was fitted."""

    @classmethod
    def fit(cls, name: str, past: Past, max_steps: int, model: Model | None = None) -> CalibratedModel:
        model = model or make_model(name, past.counts.pairs)
        _check_history(past)
        steps, gates = validation_steps(past, max_steps), past.by_station()
        if len(steps):
            guesses = model.fit_and_validate(past, max_steps, steps).clip(0)
            # New stations have a doubt of their own.
            guesses[:, past.counts.by_series(is_young(History(gates), gates.today))] = np.nan
            calibration = IntervalCalibration.measured(past, steps, guesses, past.counts.at(steps.target))
        else:
            model.fit(past, max_steps)
            calibration = IntervalCalibration.uninformed()
        return cls(
            name,
            model,
            max_steps,
            calibration,
            NewStationModel.learn(gates),
            past.complete_share() if past.counts.pairs else None,
        )

    def forecast(self, past: Past, steps: Steps, level: float) -> Estimates:
        """`past` may run on beyond the cutoffs: the model sees it only up to the last of them."""
        past = past.until(int(steps.cutoff.max()))
        return self.intervals(past, steps, *self.predict(past, steps), level)

    def predict(self, past: Past, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Means by step and series, and the further doubt about those of new stations."""
        mean = np.asarray(self.model.predict(past, steps), np.float32)
        if self.complete is None:
            log_sd = self.new_stations.blend(past, steps, mean, self.model.hands_over)
        else:
            log_sd = blend_pairs(self.new_stations, past, steps, mean, self.complete, self.model.hands_over)
        mean = zeroed(mean).clip(0)
        mean[past.counts.by_series(past.counts.closed_stations(steps.target))] = 0
        return mean, log_sd

    def intervals(self, past: Past, steps: Steps, mean: np.ndarray, log_sd: np.ndarray, level: float) -> Estimates:
        return self.calibration.intervals(
            mean, steps.step, occasions(past, steps), level, log_sd if log_sd.any() else None
        )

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
        new, ramp = self.new_stations.analogue_weights, self.new_stations.ramp
        if not new:
            return list(self.model.notes)
        notes = [f"With few or no counts, these are forecast from like stations: {some_of(list(new))}."]
        network = past.context.network
        if not np.isnan(network.epoch_days("opened")[np.isin(past.counts.stations, list(new))]).all():
            source = f"learned from {ramp.openings} earlier openings" if ramp.openings else "as elsewhere"
            notes.append(f"A new station starts at {ramp.start:.0%} of its mature level, {source}.")
        return [*self.model.notes, *notes]

    def details(self, past: Past, steps: Steps, level: float = 90) -> dict[str, pl.DataFrame]:
        return self.model.details() | new_station_details(self.new_stations, past.by_station(), level)


def _check_history(past: Past) -> None:
    counts = past.flows or past.counts
    slots = sum((~np.isnan(counts.values[day])).any(1).sum() for day in past.days_with_counts[:30])
    if slots < past.clock.weekly.sum(1).max() / 2:
        raise DataError(
            f"No whole service day is counted before {stamp(past.cutoff)}. Give at least one, and better a week."
        )
