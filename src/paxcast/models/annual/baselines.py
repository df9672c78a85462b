"""The plain methods that planners compare against. They take the figures as they are, typos included."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from paxcast.models.annual import series
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.indicators import prior_elasticities, project
from paxcast.models.annual.panel import Panel, long_table

_SMOOTHING_CONSTANTS = np.arange(1, 19) / 20
_YEARS_PER_TERM = 5


@dataclass(frozen=True)
class LastYear(AnnualModel):
    description = "the last known year, repeated"
    uses_indicators = False

    last: np.ndarray

    @classmethod
    def fit(cls, past: Panel) -> Self:
        return cls(series.forward_fill(past.volume)[:, -1:])

    def predict(self, past: Panel, given: np.ndarray) -> np.ndarray:
        return self.last.repeat(given.shape[1], axis=1)


@dataclass(frozen=True)
class TripleSmoothing(AnnualModel):
    description = "Brown's cubic exponential smoothing, with the constant that best foresaw each next year"
    uses_indicators = False

    constant: np.ndarray  # hub
    terms: np.ndarray  # (level, slope, curve), hub

    @classmethod
    def fit(cls, past: Panel) -> Self:
        volume, alpha = series.interpolate(past.volume), _SMOOTHING_CONSTANTS
        known = np.isfinite(volume)
        start = np.where(known & (known.cumsum(axis=1) <= 3), volume, 0).sum(axis=1, keepdims=True) / 3
        smooth = np.tile(start, (3, 1, len(alpha)))
        error = np.zeros_like(smooth[0])
        for figure in volume.T[:, :, None]:
            error += np.nan_to_num(figure - _brown_terms(smooth, alpha).sum(axis=0)) ** 2
            for order in range(3):
                target = smooth[order - 1] if order else figure
                smooth[order] += np.isfinite(figure) * alpha * np.nan_to_num(target - smooth[order])
        best = error.argmin(axis=1)
        return cls(alpha[best], _brown_terms(smooth, alpha)[:, np.arange(len(best)), best])

    def predict(self, past: Panel, given: np.ndarray) -> np.ndarray:
        steps = series.years_ahead(past.volume, given.shape[1])
        level, slope, curve = self.terms[..., None]
        return level + slope * steps + curve * steps**2


def _brown_terms(smooth: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    once, twice, thrice = smooth
    gain = alpha / (2 * (1 - alpha) ** 2)
    slope = gain * ((6 - 5 * alpha) * once - (10 - 8 * alpha) * twice + (4 - 3 * alpha) * thrice)
    return np.stack([3 * once - 3 * twice + thrice, slope, gain * alpha * (once - 2 * twice + thrice)])


@dataclass(frozen=True)
class Regression(AnnualModel):
    """Least squares for each hub. A yearbook has more indicators than years, so terms enter one at a time by BIC.

    A term whose sign is known enters, and stays, only with that sign.
    """

    description = "multiple linear regression on the indicators and the year, chosen stepwise"

    intercept: np.ndarray  # hub, 1
    slopes: np.ndarray  # hub, indicator and then the year

    @classmethod
    def fit(cls, past: Panel) -> Self:
        known = np.isfinite(past.volume)
        years = known.sum(axis=1)
        terms = np.where(known[..., None], _terms(past, None), np.nan)
        centre, level = series.recent_mean(terms, 1), series.recent_mean(past.volume, 1)
        x, y = np.nan_to_num(terms - centre), np.nan_to_num(past.volume - level)
        size = np.linalg.norm(x, axis=1, keepdims=True)
        size = np.where(size > 1e-9 * np.abs(centre), size, np.inf)
        x = x / size
        chosen, hubs = np.zeros(x.shape[::2], bool), np.arange(len(x))
        rest, miss, sign = x, y, np.pad(np.sign(prior_elasticities(past))[:, 0], ((0, 0), (0, 1)))
        for count in range(1, years.max() // _YEARS_PER_TERM + 1):
            length = np.linalg.norm(rest, axis=1, keepdims=True)
            unit = rest / np.where(length > 1e-6, length, np.inf)
            gain = np.einsum("hyk,hy->hk", unit, miss)
            gain *= gain * sign >= 0
            best = np.abs(gain).argmax(axis=1)
            worth_it = gain[hubs, best] ** 2 > (miss**2).sum(axis=1) * (1 - years ** (-1 / years))
            enters = worth_it & (count * _YEARS_PER_TERM <= years)
            chosen[hubs, best] |= enters
            entered = unit[hubs, :, best] * enters[:, None]
            miss = miss - entered * gain[hubs, best, None]
            rest = rest - entered[..., None] * (entered[:, None] @ rest)
        while ((slopes := _least_squares(x, y, chosen) / size[:, 0]) * sign < 0).any():
            chosen &= slopes * sign >= 0
        return cls(level - (centre * slopes[:, None]).sum(axis=2), slopes)

    def predict(self, past: Panel, given: np.ndarray) -> np.ndarray:
        return self.intercept + (_terms(past, given)[:, -given.shape[1] :] * self.slopes[:, None]).sum(axis=2)

    def details(self, past: Panel) -> dict[str, pl.DataFrame]:
        rows = long_table({"hub": past.hubs, "indicator": [*past.names, "year"]}, coefficient=self.slopes)
        return {"coefficients": rows.filter(pl.col("coefficient") != 0)}


def _least_squares(x: np.ndarray, y: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return (np.linalg.pinv(x * chosen[:, None]) @ y[..., None])[..., 0] * chosen


def _terms(past: Panel, given: np.ndarray | None) -> np.ndarray:
    values = np.nan_to_num(project(past.indicators, given).values)
    return np.concatenate([values, np.broadcast_to(series.positions(values), (*values.shape[:2], 1))], axis=2)
