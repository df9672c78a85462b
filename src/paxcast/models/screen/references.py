"""What each day is judged against. Arrays are by day and series, and each row reads only the rows before it."""

from __future__ import annotations

import numpy as np

from paxcast.models.arrays import divide, zeroed
from paxcast.models.screen.settings import SETTINGS


def rows_before(days: int, first_days: int) -> np.ndarray:
    """How many rows each of the days may read, and then the day after them."""
    return np.maximum(np.arange(days + 1), min(first_days, days))


def running_record(values: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The second largest of the last `record_days`; zero where there are not two."""
    first = np.vstack([np.zeros((1, values.shape[1]), np.float32), zeroed(values)])
    second, span = np.zeros_like(first), 1
    # Each pass joins two neighbouring windows into one of twice the length.
    while span < min(SETTINGS.record_days, len(first)):
        runner_up = np.maximum(np.minimum(first[span:], first[:-span]), np.maximum(second[span:], second[:-span]))
        second[span:], first[span:] = runner_up, np.maximum(first[span:], first[:-span])
        span *= 2
    return second[before]


def running_median(values: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median of each series' last five values, however long ago, and how many it has had. Of two, the smaller."""
    known, width = ~np.isnan(values), values.shape[1]
    place = np.zeros((len(values) + 1, width), np.int32)
    np.cumsum(known, 0, out=place[1:])
    # Each series' values are moved up over its gaps, under padding that leaves the median of a few unchanged.
    packed = np.zeros((len(values) + 6, width), np.float32)
    packed[:5] = np.array([np.nan, np.inf, -np.inf, np.inf, -np.inf])[:, None]
    np.put_along_axis(packed, np.where(known, place[1:] + 4, len(packed) - 1), values, 0)
    a, b, c, d, e = (packed[lag : lag + len(values) + 1] for lag in range(5))
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    medians = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))
    return np.take_along_axis(medians, place[before], 0), place[before]


def running_level(totals: np.ndarray) -> np.ndarray:
    """Row k is the geometric mean of the days with passengers among the first k, which no accident moves far."""
    used = totals > 0
    sums = np.zeros((2, len(totals) + 1, totals.shape[1]), np.float32)
    np.cumsum(np.log(np.where(used, totals, 1)), 0, out=sums[0, 1:])
    np.cumsum(used, 0, out=sums[1, 1:])
    return np.exp(divide(sums[0], sums[1], 0))
