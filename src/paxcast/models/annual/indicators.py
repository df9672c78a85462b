"""Indicators without gaps or typos, from the first year of the history to the last of the forecast."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paxcast.models.annual import series
from paxcast.models.annual.settings import INDICATORS


@dataclass(frozen=True)
class IndicatorPaths:
    """Amounts, which were positive and fairly steady, are held as logarithms. Rates and balances are as they are."""

    path: np.ndarray  # hub, year, indicator; NaN where a hub has under three figures of that indicator
    is_amount: np.ndarray  # hub, 1, indicator
    covered: np.ndarray  # hub, year of the history, indicator: from the first true figure to the last

    @property
    def values(self) -> np.ndarray:
        return np.where(self.is_amount, np.exp(self.path.clip(max=200)), self.path)


def project(history: np.ndarray, given: np.ndarray | None = None) -> IndicatorPaths:
    """Bridge gaps, and carry each indicator on from its last figure at its damped recent growth.

    The history is completed first and alone, so nothing in `given` can alter what a model was fitted on.
    """
    jumpy = series.robust_sd(series.yearly_growth(series.log(history))) > INDICATORS.widest_amount_sd
    is_amount = ~(history <= 0).any(axis=1, keepdims=True) & ~jumpy
    usable = np.isfinite(history).sum(axis=1, keepdims=True) >= 3
    past = _without_typos(np.where(usable, np.where(is_amount, series.log(history), history), np.nan), is_amount)
    change = series.yearly_growth(past)
    centre, limit = series.median(change), 2.5 * series.robust_sd(change)
    change = change.clip(centre - limit, centre + limit)
    # A rate has no trend to follow, and nor has an amount whose changes are mostly noise.
    drift = np.where(is_amount, series.recent_mean(change, INDICATORS.decay), 0)
    years = np.isfinite(change).sum(axis=1, keepdims=True).clip(1)
    drift *= centre**2 / (centre**2 + series.robust_sd(change) ** 2 / years + 1e-12)
    path = _extend(_extend(past, drift)[:, ::-1], -drift)[:, ::-1]
    if given is not None:
        # A rate that had always been positive can turn negative, which a logarithm can only show as a steep fall.
        logged = np.where(given < 0, path[:, -1:] - np.log(10), series.log(given))
        coming = np.where(usable, np.where(is_amount, logged, given), np.nan)
        path = _extend(np.concatenate([path, coming], axis=1), drift)
    return IndicatorPaths(path, is_amount, np.isfinite(series.interpolate(past)))


def _extend(path: np.ndarray, drift: np.ndarray) -> np.ndarray:
    path = series.interpolate(path)
    since = series.positions(path) - series.latest(path)
    return series.forward_fill(path) + drift * series.damped(since, INDICATORS.damping)


def _without_typos(path: np.ndarray, is_amount: np.ndarray) -> np.ndarray:
    """Drop a figure of a steady amount that is several times off the figures on both sides, or its only side."""
    change = series.yearly_growth(path)
    jump = np.abs(change) > np.maximum(np.log(INDICATORS.typo_factor), 8 * series.robust_sd(change))
    edge = ((0, 0), (1, 1), (0, 0))
    turn = np.pad(np.where(np.isfinite(change), np.sign(change) * jump, np.nan), edge, constant_values=np.nan)
    into, out = turn[:, :-1], turn[:, 1:]
    spike = into * out == -1
    beside_spike = np.roll(spike, 1, axis=1) | np.roll(spike, -1, axis=1)
    at_end = ((np.abs(into) == 1) & np.isnan(out)) | (np.isnan(into) & (np.abs(out) == 1))
    return np.where(is_amount & (spike | (at_end & ~beside_spike)), np.nan, path)
