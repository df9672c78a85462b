"""The last weeks before a forecast: each day's level, and how the series move together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from paxcast.core.calendar import SUNDAY
from paxcast.models.arrays import log_ratio, median, noise, zeroed
from paxcast.models.expected_day.expected import Expectations
from paxcast.models.expected_day.history import History
from paxcast.models.expected_day.profile import Profile
from paxcast.models.expected_day.reopening import Resumed
from paxcast.models.learned.settings import INPUTS


def departures(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """In units of the noise, and zero where either is unknown."""
    found = (seen - expected) / noise(expected)
    found[np.isnan(found)] = 0
    return found.clip(-INPUTS.largest_departure, INPUTS.largest_departure, out=found)


def paired(seen: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both, ready to be summed: zero where either is unknown, and with no count far above what was expected."""
    capped = np.minimum(seen, 8 * expected + 100)
    unknown = np.isnan(capped)
    capped[unknown] = 0
    return capped, ~unknown * zeroed(expected)


def kinds_of(history: History, days: np.ndarray) -> np.ndarray:
    """A holiday is of the Sunday kind."""
    return np.where(history.calendar.is_holiday(history.epoch(days)), SUNDAY, history.kind(days))


class RecentDays:
    """The days before `today`, latest first, each against the median day of its kind."""

    def __init__(self, history: History, today: int, resumed: Sequence[Resumed] = ()) -> None:
        self.history, self.today, self.resumed = history, today, resumed
        self.pool = history.counted[history.counted < today][::-1][: INPUTS.pool_days]
        self.days = self.pool[: INPUTS.recent_days]
        self.kinds = kinds_of(history, self.days)
        counts = self.counts(self.days)
        regular = history.regular_day_weight[self.days] > 0.2
        self.medians: dict[int, np.ndarray] = {}
        self.departures = np.zeros_like(counts)
        """By day, slot and series."""
        self.totals = np.zeros((2, 2, len(counts), counts.shape[2]), np.float32)
        """Over the whole day and over its last quarter: seen and usual, by day and series."""
        for kind in np.unique(self.kinds).tolist():
            own = self.kinds == kind
            self.medians[kind] = usual = median(counts[own & regular if (own & regular).any() else own])
            self.departures[own] = departures(counts[own], usual)
            for index, part in enumerate(paired(counts[own], usual)):
                self.totals[:, index, own] = part.sum(1), part[:, 3 * len(usual) // 4 :].sum(1)

    def counts(self, days: np.ndarray) -> np.ndarray:
        """By day, slot and series, without the crowds of listed events or the days of a closure that is over."""
        history = self.history
        counts = history.counts.values[days]
        if len(history.event_spans):
            counts[history.crowded_days(days)] = np.nan
        for earlier, series, _ in self.resumed:
            counts.swapaxes(1, 2)[~np.isin(days, earlier.days)[:, None] & series] = np.nan
        return counts

    def before(self, day: int, expectations: Expectations, profile: Profile) -> RecentDays:
        """These days as they bear on `day`, by which other closures may be over."""
        resumed = expectations.reopenings.resumed(profile, day)
        same = list(map(id, resumed)) == list(map(id, self.resumed))
        return self if same else RecentDays(self.history, self.today, resumed)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.totals[0, 0].sum(0)

    @cached_property
    def standardised(self) -> tuple[np.ndarray, np.ndarray]:
        """The latest days' departures with a root mean square of at most one, and what each series was divided by."""
        found = self.departures[: max(2, INPUTS.rows // self.history.clock.slots)].clip(-4, 4)
        scale = np.sqrt(np.einsum("dsn,dsn->n", found, found) / max(1, found.shape[0] * found.shape[1]) + 0.05)
        return found / scale, scale

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Loadings by series and factor, and the share of each factor that is not noise."""
        rows = self.standardised[0].reshape(-1, len(self.sizes))
        rank = min(INPUTS.factors, *rows.shape)
        scores = np.random.default_rng(0).standard_normal((len(rows), rank), np.float32)
        for _ in range(3):
            loadings = np.linalg.qr(rows.T @ scores)[0]
            scores = rows @ loadings
        strengths, rotation = np.linalg.eigh(scores.T @ scores)
        # Noise alone would give components up to this strength (Marchenko and Pastur).
        edge = float(np.square(np.sqrt(rows.shape).sum()))
        return loadings @ rotation, (1 - 0.7 * edge / np.maximum(strengths, 0.7 * edge)).astype(np.float32)

    def shared(self, found: np.ndarray) -> np.ndarray:
        """The part of each series' departure that the other series show too."""
        loadings, kept = self._factors
        scale = self.standardised[1]
        rows = found.reshape(-1, len(scale))
        common = (rows @ (loadings / scale[:, None])) @ (loadings * kept * scale[:, None]).T
        return (common - rows * (np.square(loadings) @ kept)).reshape(found.shape)

    def levels(self, usual: np.ndarray, kind: int) -> np.ndarray:
        """Of the whole day and of its end, by day and series: each day's level over that of `usual`, in logs."""
        found = log_ratio(self.totals[:, 0], self.totals[:, 1])
        if kind in self.medians:
            found += log_ratio(*(part.sum(0) for part in paired(self.medians[kind], usual)))
        return np.where(self.totals[:, 1] > 0, found, np.nan)
