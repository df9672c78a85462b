"""The usual day: a weighted mean of like days, brought to the present level, with odd counts left out."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from paxcast.core.calendar import SUNDAY, WORKDAY
from paxcast.models.arrays import (
    divide,
    filled,
    log_ratio,
    median,
    minmod,
    noise,
    paired_sums,
    smoothed,
    weighted_mean,
    zeroed,
)
from paxcast.models.expected_day.history import History
from paxcast.models.expected_day.settings import USUAL_DAY
from paxcast.models.screen.settings import SETTINGS as SCREEN


class Profile:
    """The usual days as they were known on the morning of `today`.

    The days `without`, such as those of a closure, are passed over.
    """

    def __init__(self, history: History, today: int, without: range = range(0)) -> None:
        self.history, self.today = history, today
        counted = history.counted[(history.counted < without.start) | (history.counted >= without.stop)]
        self.days = counted[counted < today][-USUAL_DAY.pool_days :]
        self.age = today - self.days
        self.holiday = history.calendar.is_holiday(history.epoch(self.days))
        self.weekdays = np.where(self.holiday, self.rest_weekday, history.calendar.weekday(history.epoch(self.days)))
        self.kinds = history.calendar.kinds[self.weekdays]
        self._ordinary = history.regular_day_weight[self.days] > USUAL_DAY.holiday_weight
        self._weights: dict[int, np.ndarray] = {}
        self._usual: dict[int, np.ndarray] = {}
        self.expected: dict[int, Any] = {}
        """The expected days made from this profile, kept for as long as it is."""

    @property
    def rest_weekday(self) -> int:
        return int(np.argmax(self.history.calendar.kinds == SUNDAY))

    def weekday(self, day: int) -> int:
        return int(self.history.calendar.weekday(self.history.epoch(day))[0])

    def weights(self, weekday: int) -> np.ndarray:
        """Of each day of the pool, for the usual day of that weekday."""
        if weekday not in self._weights:
            self._weights[weekday] = self._weigh(weekday)
        return self._weights[weekday]

    def _weigh(self, weekday: int) -> np.ndarray:
        calendar = self.history.calendar
        kind = calendar.kinds[weekday]
        like = np.flatnonzero(self.kinds == kind)
        regular = self.history.regular_day_weight[self.days[like]] * self._network_weight[like]
        order = np.argsort(self.age[like], kind="stable")
        since = np.empty(len(like))
        since[order] = np.cumsum(regular[order]) - regular[order]
        decay = USUAL_DAY.workday_decay if kind == WORKDAY else USUAL_DAY.weekend_decay
        weight = decay**since * regular
        if kind == WORKDAY:
            eve = (min(calendar.weekend) - 1) % 7
            weight *= np.where(self.weekdays[like] == weekday, USUAL_DAY.same_weekday, 1)
            weight *= np.where((self.weekdays[like] == eve) == (weekday == eve), 1, USUAL_DAY.last_workday_apart)
        weights = np.zeros(len(self.days), np.float32)
        weights[like] = weight
        weights[np.argsort(-weights, kind="stable")[USUAL_DAY.like_days :]] = 0
        return weights

    def usual(self, weekday: int) -> np.ndarray:
        """By slot and series. NaN only for a series that has no counts in the pool."""
        if weekday not in self._usual:
            usual = self._mean_of_like_days(weekday)
            self._usual[weekday] = self._completed((usual + self._habit(usual, weekday)).clip(0), weekday)
        return self._usual[weekday]

    def _at_present_level(self, chosen: np.ndarray) -> np.ndarray:
        counts = self.history.screen.cleaned(self.days[chosen])
        # Test taps before an opening are no pattern, however they are scaled.
        counts *= np.where(self.rescale[chosen] * SCREEN.shut < 1, self.rescale[chosen], np.nan)[:, None]
        return counts

    def _mean_of_like_days(self, weekday: int) -> np.ndarray:
        weights = self.weights(weekday)
        chosen = np.flatnonzero(weights)
        counts = self._at_present_level(chosen)
        weight = (weights[chosen, None] * self.trust[chosen])[:, None] * ~np.isnan(counts)
        if len(self.history.event_spans):
            weight *= np.where(self.history.crowded_days(self.days[chosen]), np.float32(0.002), np.float32(1))
        counts = zeroed(counts)
        first = divide(np.einsum("dsn,dsn->sn", weight, counts), weight.sum(0))
        # A second pass lets go of the smaller outages and crowds that the screen kept.
        odd = _squared_residual(counts, first, USUAL_DAY.outlier_slot_share)
        weight /= 1 + odd * odd
        return divide(np.einsum("dsn,dsn->sn", weight, counts), weight.sum(0))

    def _habit(self, usual: np.ndarray, weekday: int) -> np.ndarray | float:
        """What this workday clearly adds week after week, such as Friday's travellers at a railway station."""
        same = (self.weekdays == weekday) & (self.kinds == WORKDAY) & self._ordinary
        same = np.flatnonzero(same)[np.argsort(self.age[same], kind="stable")[: USUAL_DAY.habit_weeks]]
        if len(same) < 2:
            return 0
        excess = zeroed(self._at_present_level(same) - usual)
        excess *= ~self.history.crowded_days(self.days[same])
        chance = np.square(noise(zeroed(usual))) + 3 * smoothed(excess.var(0, ddof=1))
        clear = np.square(smoothed(minmod(excess))) / chance
        # Weeks apart, a slow trend would pass for a small habit.
        return excess.mean(0) * clear**2 / (clear**2 + 16)

    def _completed(self, usual: np.ndarray, weekday: int) -> np.ndarray:
        """Where like days have nothing to say, other days and other stations do."""
        if not len(self.days) or not np.isnan(usual[:, self.known]).any():
            return usual
        kind = self.history.calendar.kinds[weekday]
        resting = self.kinds != WORKDAY
        if np.isnan(usual).all():
            alike = resting if kind != WORKDAY and resting.any() else np.ones(len(self.days), bool)
            usual = self._any_day(alike)
            if kind != WORKDAY and not resting.any():
                usual = day_off(usual)
        other = self._any_day(np.ones(len(self.days), bool))
        usual = filled(usual, other * divide(*paired_sums(usual, other, 1), 1)[:, None])
        sides = usual.reshape(len(usual), len(self.history.counts.directions), -1)
        shape = divide(zeroed(sides).sum(2), (~np.isnan(sides)).sum(2))[..., None]
        size = divide(*paired_sums(sides, np.broadcast_to(shape, sides.shape), 0), 0)
        usual = _with_extra_hours(filled(sides, shape * size).reshape(usual.shape), self.history.clock.width)
        return np.where(self.known, zeroed(usual), np.nan)

    def _any_day(self, among: np.ndarray) -> np.ndarray:
        chosen = np.flatnonzero(among)
        chosen = chosen[np.argsort(self.age[chosen], kind="stable")]
        # Most series need only the last days; one that has been away needs the last that it had.
        counted = ~np.isnan(self.totals[chosen])
        chosen = chosen[(np.arange(len(chosen)) < 7) | (counted & (counted.cumsum(0) <= 3)).any(1)]
        return weighted_mean(self.history.screen.cleaned(self.days[chosen]), np.ones(len(chosen)))

    @cached_property
    def known(self) -> np.ndarray:
        """The series that have any count in the pool."""
        screen = self.history.screen
        return ~(screen.absent[self.days] | screen.shut[self.days] | screen.one_off[self.days]).all(0)

    @cached_property
    def totals(self) -> np.ndarray:
        return self.history.totals[self.days]

    def _typical(self, totals: np.ndarray) -> np.ndarray:
        """For each day of the pool, the median total of its kind."""
        typical = np.full_like(totals, np.nan)
        for kind in np.unique(self.kinds):
            like = np.flatnonzero(self.kinds == kind)
            plain = like[~self.holiday[like]] if (~self.holiday[like]).any() else like
            typical[like] = median(totals[plain[np.argsort(self.age[plain], kind="stable")[:15]]])
        return typical

    @cached_property
    def rescale(self) -> np.ndarray:
        """What brings each day to the present level. It is 1 unless the level has clearly shifted since."""
        rescale = np.ones_like(self.totals)
        plain = (self.kinds == WORKDAY) & (self.history.regular_day_weight[self.days] == 1)
        marks = np.flatnonzero(plain)
        span = USUAL_DAY.level_days
        if len(marks) < span + 2:
            return rescale
        totals = self.history.quiet_totals[self.days[marks]]
        first = np.clip(np.arange(len(marks)) - span // 2, 0, len(marks) - span)
        level = median(totals[first[:, None] + np.arange(span)], 1)
        noise = zeroed(median(np.abs(log_ratio(totals[1:], totals[:-1]))))
        shift = zeroed(log_ratio(level[-1], level))
        clear = np.clip(np.abs(shift) / np.maximum(USUAL_DAY.least_shift, 3 * noise) - 1, 0, 1)
        nearest = np.clip(np.searchsorted(marks, np.arange(len(self.days)), "right") - 1, 0, None)
        return np.exp(shift * clear)[nearest].astype(rescale.dtype)

    @cached_property
    def _departure(self) -> np.ndarray:
        totals = self.history.quiet_totals[self.days] * self.rescale
        return log_ratio(totals, self._typical(totals), 50)

    @cached_property
    def _network_weight(self) -> np.ndarray:
        return robust_weight(median(self._departure, 1), USUAL_DAY.outlier_day_scale)

    @cached_property
    def trust(self) -> np.ndarray:
        """Robust weights by day of the pool and series."""
        return robust_weight(self._departure, USUAL_DAY.outlier_series_scale)


def robust_weight(log_ratio: np.ndarray, scale: float) -> np.ndarray:
    """Near 1 within `scale`, a half at it, and soon nothing beyond."""
    return 1 / (1 + np.square(np.square(zeroed(log_ratio) / np.float32(scale))))


def _squared_residual(counts: np.ndarray, usual: np.ndarray, leeway: float) -> np.ndarray:
    """Under 1 for a count that is within chance, and that share, of the usual one."""
    return np.square((counts - usual) / (leeway * usual + 3 * np.sqrt(usual) + 3))


def day_off(workday: np.ndarray) -> np.ndarray:
    """A day off for a city that has shown none: a workday without its peaks."""
    if len(workday) == 1:
        return USUAL_DAY.day_off_share * workday
    return 0.85 * np.minimum(workday, 1.2 * median(workday))


def _with_extra_hours(usual: np.ndarray, width: int) -> np.ndarray:
    """Hours that were never run before taper from the last (or first) full hour of service, by half an hour."""
    run = np.flatnonzero(~np.isnan(usual).all(1))
    if not len(run):
        return usual
    hour = min(max(1, 60 // width), (len(run) - 1) // 2)
    slots = np.arange(len(usual))
    source = run[np.clip(np.searchsorted(run, slots), hour, len(run) - 1 - hour)]
    return filled(usual, usual[source] * np.float32(0.5) ** (np.abs(slots - source) * width / 60)[:, None].astype("f4"))
