"""The usual day: a weighted mean of like days, brought to the present level, with odd counts left out."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from paxcast.core.calendar import SATURDAY, SUNDAY, WORKDAY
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

POOL_DAYS = 84
LIKE_DAYS = 20
FADE = {WORKDAY: 0.88, SATURDAY: 0.72, SUNDAY: 0.72}
"""What a day's weight is multiplied by for each like day since."""
SAME_WEEKDAY = 3.0
EVE_APART = 0.35
"""The last workday of the week has its own evening."""
LEVEL_DAYS = 5
HABIT_WEEKS = 4


class Profile:
    """The usual days as they were known on the morning of `today`.

    To learn from a short history, days after `resume` may stand in as well; no real forecast has those.
    """

    def __init__(self, history: History, today: int, resume: int | None = None) -> None:
        self.history, self.today = history, today
        counted = history.counted
        before = counted[counted < today][-POOL_DAYS:]
        after = counted[counted > resume][: max(0, 28 - len(before))] if resume is not None else counted[:0]
        self.before = len(before)
        self.days = np.concatenate([before, after])
        self.age = np.concatenate([today - before, after - (resume or 0)])
        self.holiday = history.calendar.is_holiday(history.epoch(self.days))
        self.weekdays = np.where(self.holiday, self.rest_weekday, history.calendar.weekday(history.epoch(self.days)))
        self.kinds = history.calendar.kinds[self.weekdays]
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
        plain = self.history.regular_day_weight[self.days[like]] * self._network_trust[like]
        order = np.argsort(self.age[like], kind="stable")
        since = np.empty(len(like))
        since[order] = np.cumsum(plain[order]) - plain[order]
        memory = self.history.memory
        weight = FADE[kind] ** (since / memory) * plain
        if kind == WORKDAY:
            eve = (min(calendar.weekend) - 1) % 7
            weight *= np.where(self.weekdays[like] == weekday, SAME_WEEKDAY**memory, 1)
            weight *= np.where((self.weekdays[like] == eve) == (weekday == eve), 1, EVE_APART**memory)
        weights = np.zeros(len(self.days), np.float32)
        weights[like] = weight
        weights[np.argsort(-weights, kind="stable")[LIKE_DAYS:]] = 0
        return weights

    def usual(self, weekday: int) -> np.ndarray:
        """By slot and series. NaN only for a series that has no counts in the pool."""
        if weekday not in self._usual:
            usual = self._mean_of_like_days(weekday)
            self._usual[weekday] = self._completed((usual + self._habit(usual, weekday)).clip(0), weekday)
        return self._usual[weekday]

    def like_days(self, weekday: int, most: int, same_weekday: bool = False) -> np.ndarray:
        """The nearest plain like days, nearest first, by day, slot and series: at the present level, odd counts NaN."""
        kinds = self.history.calendar.kinds
        like = self.weekdays == weekday if same_weekday else self.kinds == kinds[weekday]
        like = np.flatnonzero(like & (self.history.regular_day_weight[self.days] > 0.2))
        chosen = like[np.argsort(self.age[like], kind="stable")[:most]]
        counts = self.history.counts.values[self.days[chosen]] * self.rescale[chosen, None]
        odd = _oddness(counts, self.usual(weekday), 0.3) > 4
        return np.where(odd | self._shut[chosen, None] | self.history.crowded_days(self.days[chosen]), np.nan, counts)

    def _mean_of_like_days(self, weekday: int) -> np.ndarray:
        weights = self.weights(weekday)
        chosen = np.flatnonzero(weights)
        counts = self.history.counts.values[self.days[chosen]] * self.rescale[chosen, None]
        weight = (weights[chosen, None] * self.trust[chosen])[:, None] * ~np.isnan(counts)
        if len(self.history.event_spans):
            weight *= np.where(self.history.crowded_days(self.days[chosen]), np.float32(0.002), np.float32(1))
        counts = zeroed(counts)
        first = divide(np.einsum("dsn,dsn->sn", weight, counts), weight.sum(0))
        # A second pass lets go of outages and of crowds that nobody listed.
        odd = _oddness(counts, first, 0.15)
        weight /= 1 + odd * odd
        return divide(np.einsum("dsn,dsn->sn", weight, counts), weight.sum(0))

    def _habit(self, usual: np.ndarray, weekday: int) -> np.ndarray | float:
        """What this workday clearly adds week after week, such as Friday's travellers at a railway station."""
        same = (self.weekdays == weekday) & (self.kinds == WORKDAY) & (self.history.regular_day_weight[self.days] > 0.2)
        same = np.flatnonzero(same)[np.argsort(self.age[same], kind="stable")[:HABIT_WEEKS]]
        if len(same) < 2:
            return 0
        excess = zeroed(self.history.counts.values[self.days[same]] * self.rescale[same, None] - usual)
        excess *= ~(self.history.crowded_days(self.days[same]) | self._shut[same, None])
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
        return weighted_mean(self.history.counts.values[self.days[chosen]], np.ones(len(chosen)))

    @cached_property
    def known(self) -> np.ndarray:
        """The series that have any count in the pool."""
        known = ~np.isnan(self.totals).all(0)
        rest = np.flatnonzero(~known)
        known[rest] = ~np.isnan(self.history.counts.values[:, :, rest][self.days]).all((0, 1))
        return known

    @cached_property
    def totals(self) -> np.ndarray:
        return self.history.totals[self.days]

    def _typical(self, totals: np.ndarray, upper: bool = False) -> np.ndarray:
        """For each day of the pool, the median total of its kind."""
        typical = np.full_like(totals, np.nan)
        for kind in np.unique(self.kinds):
            like = np.flatnonzero(self.kinds == kind)
            plain = like[~self.holiday[like]] if (~self.holiday[like]).any() else like
            typical[like] = median(totals[plain[np.argsort(self.age[plain], kind="stable")[:15]]], upper=upper)
        return typical

    @cached_property
    def _shut(self) -> np.ndarray:
        """Days on which a series was closed or its gates were out, though no list says so."""
        open_days = np.where(self.totals > 0.05 * zeroed(self.totals).max(0, initial=0), self.totals, np.nan)
        typical = self._typical(open_days, upper=True)
        return (self.totals < 0.1 * typical) & (typical > 30)

    @cached_property
    def dormant(self) -> np.ndarray:
        """Series that were shut on the last three days, while the network ran."""
        last = self._shut[: self.before][-3:]
        return last.all(0) & (len(last) == 3) & (last.mean(1) < 0.5).all()

    @cached_property
    def rescale(self) -> np.ndarray:
        """What brings each day to the present level. It is 1 unless the level has clearly shifted since."""
        rescale = np.ones_like(self.totals)
        plain = (self.kinds == WORKDAY) & (self.history.regular_day_weight[self.days] == 1)
        marks = np.flatnonzero(plain[: self.before])
        if len(marks) < LEVEL_DAYS + 2:
            return rescale
        totals = np.where(self._shut, np.nan, self.history.quiet_totals[self.days])[marks]
        # A running median follows a step after three days, and ignores one or two odd days.
        first = np.clip(np.arange(len(marks)) - LEVEL_DAYS // 2, 0, len(marks) - LEVEL_DAYS)
        level = median(totals[first[:, None] + np.arange(LEVEL_DAYS)], 1)
        noise = zeroed(median(np.abs(log_ratio(totals[1:], totals[:-1]))))
        shift = zeroed(log_ratio(level[-1], level))
        clear = np.clip(np.abs(shift) / np.maximum(0.1, 3 * noise) - 1, 0, 1)
        nearest = np.clip(np.searchsorted(marks, np.arange(self.before), "right") - 1, 0, None)
        rescale[: self.before] = np.exp(shift * clear)[nearest]
        return rescale

    @cached_property
    def _departure(self) -> np.ndarray:
        totals = np.where(self._shut, np.nan, self.history.quiet_totals[self.days] * self.rescale)
        return log_ratio(totals, self._typical(totals), 50)

    @cached_property
    def _network_trust(self) -> np.ndarray:
        shut_down = self._shut.sum(1) > 0.5 * (~np.isnan(self.totals)).sum(1)
        return np.where(shut_down, 1e-3, 1 / (1 + (zeroed(median(self._departure, 1)) / 0.12) ** 4))

    @cached_property
    def trust(self) -> np.ndarray:
        """By day of the pool and series."""
        return np.where(self._shut, 1e-4, 1 / (1 + (zeroed(self._departure) / 0.3) ** 4)).astype(np.float32)


def _oddness(counts: np.ndarray, usual: np.ndarray, leeway: float) -> np.ndarray:
    """Under 1 for a count that is within chance, and that share, of the usual one."""
    return np.square((counts - usual) / (leeway * usual + 3 * np.sqrt(usual) + 3))


def day_off(workday: np.ndarray) -> np.ndarray:
    """A day off for a city that has shown none: a workday without its peaks."""
    if len(workday) == 1:
        return 0.55 * workday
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
