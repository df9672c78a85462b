"""A model made ready for use: fitted, calibrated, and aware of stations that are closed or new."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.clock import stamp
from paxcast.core.errors import DataError, some_of
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.forecasting.contingencies import Contingencies, contingencies, with_expected_days
from paxcast.forecasting.intervals import Estimates, IntervalCalibration
from paxcast.forecasting.long_range import follow_months
from paxcast.models.arrays import divide, zeroed
from paxcast.models.base import Model
from paxcast.models.baselines import UsualDay
from paxcast.models.expected_day.expected import Expectations, Responses
from paxcast.models.expected_day.history import History
from paxcast.models.new_stations.details import new_station_details
from paxcast.models.new_stations.model import NewStationModel, is_young
from paxcast.models.new_stations.pairs import blend_pairs
from paxcast.models.registry import make_model
from paxcast.models.screen import causal_batches, screened
from paxcast.models.validation import occasions, validation_counts, validation_steps

REASONS = ("usual", "calendar", "events", "weather", "closures")


@dataclass
class Prediction:
    """Each by step and series."""

    if_open: np.ndarray
    """The mean, were no station closed or silent."""
    log_sd: np.ndarray
    """The further uncertainty about new stations."""
    contingencies: Contingencies | None

    @property
    def mean(self) -> np.ndarray:
        return self.if_open * self.contingencies.likely if self.contingencies else self.if_open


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
        past = screened(past)
        steps, gates = validation_steps(past, max_steps), past.by_station()
        if len(steps):
            guesses = model.fit_and_validate(past, max_steps, steps).clip(0)
            # New stations have a doubt of their own.
            guesses[:, past.counts.by_series(is_young(History(gates), gates.today))] = np.nan
            calibration = IntervalCalibration.measured(past, steps, guesses, validation_counts(past, steps))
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
        seen = screened(past.until(int(steps.cutoff.max())))
        batches = causal_batches(seen, steps)
        if len(batches) == 1:
            return self.intervals(seen, steps, self.predict(seen, steps), level)
        estimates = np.empty((4, len(steps), past.counts.series), np.float32)
        for rows in batches:
            estimates[:, rows] = list(vars(self.forecast(past, steps[rows], level)).values())
        return Estimates(*estimates)

    def predict(self, past: Past, steps: Steps) -> Prediction:
        """For one cutoff, or one of the `causal_batches`."""
        past = screened(past)
        mean = np.asarray(self.model.predict(past, steps), np.float32)
        expectations = Expectations(past.by_station(), Responses())
        if self.complete is None:
            with_expected_days(expectations, steps, mean)
            log_sd = self.new_stations.blend(past, steps, mean, self.model.hands_over)
        else:
            log_sd = blend_pairs(self.new_stations, past, steps, mean, self.complete, self.model.hands_over)
        mean = zeroed(mean).clip(0)
        if self.model.follows_months:
            follow_months(past, steps, mean)
        doubts = contingencies(expectations, steps, None if past.counts.pairs else mean)
        return Prediction(mean, log_sd, doubts.for_pairs(past.counts) if doubts and past.counts.pairs else doubts)

    def intervals(self, past: Past, steps: Steps, prediction: Prediction, level: float) -> Estimates:
        log_sd = prediction.log_sd if prediction.log_sd.any() else None
        estimates = self.calibration.intervals(prediction.if_open, steps.step, occasions(past, steps), level, log_sd)
        return prediction.contingencies.applied(estimates) if prediction.contingencies else estimates

    def reasons(self, past: Past, steps: Steps, prediction: Prediction) -> dict[str, np.ndarray]:
        """Passengers by cause, which add up to the mean."""
        past, mean = screened(past), prediction.mean
        told = self.model.reasons(past, steps) or {"usual": UsualDay().predict(past, steps)}
        parts = {name: zeroed(told[name]) if name in told else np.zeros_like(mean) for name in REASONS}
        # A new station's usual count is the one that it borrows.
        parts["usual"] = np.where(np.isnan(told["usual"]) | (parts["usual"] == 0), mean, parts["usual"])
        expected = sum(parts.values(), np.zeros_like(mean))
        share_open = prediction.contingencies.likely if prediction.contingencies else 1
        # The correction scales the whole expected count, so each cause takes its part of it.
        scale = share_open * divide(prediction.if_open, expected, 1).clip(0.5, 2)
        parts |= {name: parts[name] * scale for name in REASONS[1:]}
        parts["closures"] -= parts["usual"] * (1 - share_open)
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
        return self.model.details() | new_station_details(self.new_stations, screened(past).by_station(), level)


def _check_history(past: Past) -> None:
    counts = past.flows or past.counts
    slots = sum((~np.isnan(counts.values[day])).any(1).sum() for day in past.days_with_counts[:30])
    if slots < past.clock.weekly.sum(1).max() / 2:
        raise DataError(
            f"No whole service day is counted before {stamp(past.cutoff)}. Give at least one, and better a week."
        )
