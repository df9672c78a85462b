"""Arithmetic on yearly series with gaps. Years run along axis 1."""

from __future__ import annotations

import numpy as np

from paxcast.models import arrays


def median(values: np.ndarray, axis: int = 1) -> np.ndarray:
    """The median of what is known, NaN where nothing is, with the axis kept."""
    return np.expand_dims(arrays.median(values, axis), axis)


def robust_sd(values: np.ndarray, axis: int = 1) -> np.ndarray:
    """A standard deviation that outliers do not move."""
    return 1.4826 * median(np.abs(values - median(values, axis)), axis)


def recent_mean(values: np.ndarray, decay: float) -> np.ndarray:
    """A mean in which each year counts `decay` times as much as the next; NaN where nothing is known."""
    weight = np.isfinite(values) * decay ** (values.shape[1] - positions(values))
    total = weight.sum(axis=1, keepdims=True)
    return (weight * np.nan_to_num(values)).sum(axis=1, keepdims=True) / np.where(total > 0, total, np.nan)


def centred(values: np.ndarray) -> np.ndarray:
    return values - recent_mean(values, 1)


def positions(values: np.ndarray) -> np.ndarray:
    return np.arange(values.shape[1]).reshape(1, -1, *[1] * (values.ndim - 2))


def latest(values: np.ndarray) -> np.ndarray:
    """For each year, the position of the last known figure up to it, or -1."""
    return np.maximum.accumulate(np.where(np.isfinite(values), positions(values), -1), axis=1)


def forward_fill(values: np.ndarray) -> np.ndarray:
    """Each gap takes the last known figure."""
    return np.take_along_axis(values, latest(values).clip(0), axis=1)


def interpolate(values: np.ndarray) -> np.ndarray:
    """Straight lines across the gaps between known figures. The ends stay unknown."""
    backward = values[:, ::-1]
    before, after = latest(values), values.shape[1] - 1 - latest(backward)[:, ::-1]
    share = (positions(values) - before) / np.maximum(after - before, 1)
    return (1 - share) * forward_fill(values) + share * forward_fill(backward)[:, ::-1]


def log(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def yearly_growth(log_volume: np.ndarray) -> np.ndarray:
    return np.diff(interpolate(log_volume), axis=1)


def years_ahead(values: np.ndarray, horizon: int) -> np.ndarray:
    """How far each forecast year lies past each series' own last figure."""
    return values.shape[1] - latest(values)[:, -1:] + np.arange(horizon)


def damped(steps: np.ndarray, damping: float) -> np.ndarray:
    """The years of growth that add up over `steps` years when each has `damping` times the growth of the last."""
    return (1 - damping**steps) / (1 - damping)
