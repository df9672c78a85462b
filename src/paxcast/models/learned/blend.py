"""Where the expected day knows more than the network, a forecast from afar moves towards it."""

from __future__ import annotations

import numpy as np

from paxcast.models.arrays import log_ratio, median, zeroed
from paxcast.models.expected_day.expected import ExpectedDay
from paxcast.models.learned.recent import RecentDays, kinds_of
from paxcast.models.learned.settings import BLEND, MEDIAN


def expected_weight(recent: RecentDays, day: int, parts: ExpectedDay) -> np.ndarray:
    """By slot and series: how much the expected day counts, for what it knows of this day or this station alone."""
    history = recent.history
    ordinary = parts.calendar if history.calendar.is_holiday(history.epoch(day))[0] else parts.usual
    weight = np.abs(zeroed(log_ratio(parts.total, ordinary))) / BLEND.full_effect
    if (typical := recent.medians.get(int(kinds_of(history, np.array([day]))[0]))) is not None:
        apart = log_ratio(ordinary, typical, BLEND.prior_count)
        own = np.abs(zeroed(apart - median(apart, 1)[:, None]))
        weight = np.maximum(weight, own / BLEND.least_habit - 1)
    return weight.clip(max=1)


def shift(outputs: np.ndarray, expected: np.ndarray, weight: np.ndarray, days_counted: int) -> np.ndarray:
    """What is added to the network's mean and to each of its quantiles."""
    apart = expected - outputs[MEDIAN]
    if days_counted < BLEND.long_history:
        return weight * apart
    most = BLEND.most_moved * (outputs[MEDIAN + 1] - outputs[MEDIAN - 1])
    return weight * apart + (BLEND.long_history_share * (1 - weight) * apart).clip(-most, most)
