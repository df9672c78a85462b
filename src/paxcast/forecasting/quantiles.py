"""Intervals at any level from a model's own quantiles, made wider or narrower to fit the city's recent errors."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from paxcast.core.steps import Steps
from paxcast.forecasting.intervals import SMALL, Estimates
from paxcast.models.arrays import normal_bound


@dataclass(frozen=True)
class CalibrationSettings:
    """Set by hand, but for the first."""

    unseen: float = 1.08
    """What the network's own intervals need in cities that it was not trained on: its 90% held 87% there."""
    prior_days: int = 6
    """The model's own spread counts as this many validation days. One day's errors go together, so days are counted."""
    limits: tuple[float, float] = (0.6, 2)
    """How far a few odd days can narrow or widen an interval."""
    near_steps: int = 4
    further_days: tuple[int, ...] = (7, 28, 84, 365)
    """Forecasts up to each of these leads are calibrated apart from the others."""
    fewest_counts: int = 30
    stations: int = 32
    """A model that takes any stations is calibrated on this many of them."""
    cells: int = 50_000
    """About how many slots of series are forecast to calibrate, each day counting `day_cells` more."""
    day_cells: int = 1500


CALIBRATION = CalibrationSettings()
_BOUNDS = np.array([normal_bound(level) for level in (50, 80, 90, 95, 99)])


def affordable(steps: Steps, series: int) -> Steps:
    """Those of a few pairs of a cutoff's day and a target's, since each pair costs as much as forecasting a whole day.

    A long forecast takes long itself, and has more leads to calibrate, so it gets a further pair for each of its days.
    """
    pairs, pair = np.unique([steps.known // steps.clock.slots, steps.day], axis=1, return_inverse=True)
    most = max(3, CALIBRATION.cells // (steps.clock.slots * series + CALIBRATION.day_cells))
    most += int(steps.step.max()) // steps.clock.slots
    return steps[np.random.default_rng(0).permutation(pairs.shape[1])[pair] < most]


@dataclass
class QuantileCalibration:
    scores: np.ndarray
    """The normal score of each of the model's quantiles."""
    leads: np.ndarray
    """The last step of each group of leads."""
    stretch: np.ndarray
    """For each group, and for each of `_BOUNDS`: what that normal score is multiplied by."""

    @classmethod
    def uninformed(cls, levels: tuple[float, ...], slots: int) -> QuantileCalibration:
        leads = np.array([CALIBRATION.near_steps, *(days * slots for days in CALIBRATION.further_days)])
        stretch = np.full((len(leads), len(_BOUNDS)), CALIBRATION.unseen)
        return cls(np.array([NormalDist().inv_cdf(level) for level in levels]), leads, stretch)

    @classmethod
    def measured(
        cls, levels: tuple[float, ...], steps: Steps, guess: np.ndarray, actual: np.ndarray
    ) -> QuantileCalibration:
        """`guess` is as `QuantileModel.quantiles` gives it. Small counts are left out: whole numbers over-cover."""
        found = cls.uninformed(levels, steps.clock.slots)
        row, series = np.nonzero((guess[0] >= SMALL) & ~np.isnan(actual))
        quantiles, actual = guess[1:, row, series], actual[row, series]
        above = (actual > quantiles).sum(0).clip(1, len(levels) - 1)
        low, high = (quantiles[index, np.arange(len(row))] for index in (above - 1, above))
        score = found.scores[above - 1] + np.diff(found.scores)[above - 1] * (actual - low) / (high - low + 1e-3)
        group = np.searchsorted(found.leads[:-1], steps.step[row])
        for index in np.unique(group):
            if (own := group == index).sum() >= CALIBRATION.fewest_counts:
                shares = [2 * NormalDist().cdf(bound) - 1 for bound in _BOUNDS]
                stretch = (np.quantile(np.abs(score[own]), shares) / _BOUNDS).clip(*CALIBRATION.limits)
                days = len(np.unique(steps.day[row[own]]))
                found.stretch[index] += (stretch - CALIBRATION.unseen) * days / (days + CALIBRATION.prior_days)
        return found

    def intervals(self, mean: np.ndarray, quantiles: np.ndarray, step: np.ndarray, level: float) -> Estimates:
        """`quantiles` is by level, step and series."""
        bound = normal_bound(level)
        bounds = np.array([bound * np.interp(bound, _BOUNDS, stretch) for stretch in self.stretch])
        ends = np.log([1, *self.leads])
        bounds = np.interp(np.log(step), (ends[1:] + ends[:-1]) / 2, bounds)
        found = (self._at(quantiles, scores).clip(0) for scores in (0 * bounds, -bounds, bounds))
        return Estimates(mean, *(np.where(mean < SMALL, part.round(), part) for part in found))

    def _at(self, quantiles: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each step's quantile of that normal score: on the line through the nearest two of the model's."""
        above, rows = np.searchsorted(self.scores, scores).clip(1, len(self.scores) - 1), np.arange(len(scores))
        share = ((scores - self.scores[above - 1]) / np.diff(self.scores)[above - 1]).astype(np.float32)[:, None]
        return quantiles[above - 1, rows] * (1 - share) + quantiles[above, rows] * share
