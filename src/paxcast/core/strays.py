"""The one rule for rows whose date is a slip, in fare records and in counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class StraySettings:
    """Chosen by judgement, so that a weekend, a shutdown or the first hour after one is never a stray."""

    thin: float = 0.25
    """A run of days with under this share of one usual day's rows is too thin to be service."""
    trace: float = 0.005
    """Under this share, any unusual gap before it is enough: one gate's clock, a day or two ahead."""
    days_after: int = 7
    """How far past the last real day a thin run must lie. It is short, since that run would move the forecast."""
    days_before: int = 28
    """How far before the first real day."""
    usual_gaps: int = 3
    """Both distances are at least this many of the data's usual gaps, for weekly and monthly counts."""


def stray_days(days: np.ndarray, rows: np.ndarray, settings: StraySettings = StraySettings()) -> np.ndarray:
    """Which of the sorted distinct days hold a few rows beyond a gap, at either end of the data."""
    days, rows = np.asarray(days, np.int64), np.asarray(rows, np.float64)
    if len(days) < 2:
        return np.zeros(len(days), bool)
    usual = np.quantile(rows, 0.5, weights=rows, method="inverted_cdf")
    busy = days[rows >= settings.thin * usual]
    # Weekdays that the data never has are no gap, and months differ in length.
    gap = max(8 - len(np.unique(busy % 7)), 1.2 * np.median(np.diff(busy)) if len(busy) > 2 else 1)
    run = np.cumsum(np.diff(days, prepend=days[0]) > gap)
    share = np.bincount(run, rows)[run] / usual
    real = days[share >= settings.thin]
    starts, ends = days[np.searchsorted(run, run)], days[np.searchsorted(run, run, "right") - 1]
    after, before, far = starts - real[-1], real[0] - ends, settings.usual_gaps * gap
    late = (after > max(settings.days_after, far)) | ((after > 0) & (share < settings.trace))
    return late | (before > max(settings.days_before, far))
