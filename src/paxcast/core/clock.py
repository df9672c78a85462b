"""Slots, nights, midnight and clock changes.

A *position* counts slots from the start of the clock's first day: `day * slots + slot`. Only the times of day that
are ever served have a slot, and `is_open` tells which of them are served on a given day.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.core.zones import to_utc

DAY = 1440
UNTIL_FURTHER_NOTICE = datetime(2200, 1, 1)
"""The end of a period whose end was left blank."""


def minutes(length: timedelta) -> int:
    return int(length.total_seconds() // 60)


def moment(value: datetime | date | np.datetime64) -> int:
    """Minutes since 1970 on the wall clock: the form that times take inside paxcast."""
    return int(np.array(value, "datetime64[m]").astype(np.int64))


def moments(column: pl.Series) -> np.ndarray:
    return column.cast(pl.Datetime("us")).to_physical().to_numpy() // 60_000_000


def stamps(times: np.ndarray, name: str = "time") -> pl.Series:
    return pl.Series(name, np.asarray(times, np.int64) * 60_000_000).cast(pl.Datetime("us"))


def stamp(time: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(minutes=int(time))


def overlap(start: np.ndarray, end: np.ndarray, other_start: np.ndarray, other_end: np.ndarray) -> np.ndarray:
    """The length that two spans share, which is 0 where they do not meet."""
    return (np.minimum(end, other_end) - np.maximum(start, other_start)).clip(0)


def weekday_of(epoch_days: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return (epoch_days + 3) % 7


@dataclass(frozen=True)
class ServiceClock:
    width: int
    """Minutes in a slot."""
    day_starts: int
    """Minutes after midnight."""
    first_day: int
    """Days since 1970."""
    weekly: np.ndarray
    """Whether there is service, by weekday and by each slot of the 24 hours from `day_starts`."""
    special: dict[int, np.ndarray] = field(default_factory=dict)
    """Days since 1970 that have their own hours."""
    timezone: str | None = None

    @cached_property
    def served(self) -> np.ndarray:
        """Which slots of the 24 hours are ever open."""
        return np.flatnonzero(np.vstack([self.weekly, *self.special.values()]).any(0))

    @cached_property
    def offsets(self) -> np.ndarray:
        """Minutes from the start of the service day to each slot."""
        return self.served * self.width

    @property
    def slots(self) -> int:
        return len(self.served)

    @property
    def daily(self) -> bool:
        return self.width == DAY

    @property
    def minute_of_day(self) -> np.ndarray:
        """Each slot's start in minutes after midnight; past 24:00 in the small hours."""
        return self.offsets + self.day_starts

    def start_of(self, day: int) -> int:
        return (self.first_day + day) * DAY + self.day_starts

    def day_of(self, times: np.ndarray | int) -> np.ndarray:
        return (np.asarray(times) - self.start_of(0)) // DAY

    def date(self, day: int) -> date:
        return stamp((self.first_day + day) * DAY).date()

    def weekday(self, days: np.ndarray | int) -> np.ndarray:
        return weekday_of(self.first_day + np.asarray(days))

    def time(self, positions: np.ndarray | int) -> np.ndarray:
        day, slot = np.divmod(positions, self.slots)
        return self.start_of(0) + day * DAY + self.offsets[slot]

    def position(self, times: np.ndarray | int) -> np.ndarray:
        """The first position that starts at or after each time."""
        day, offset = np.divmod(np.asarray(times) - self.start_of(0), DAY)
        return day * self.slots + np.searchsorted(self.offsets, offset)

    def floor(self, times: np.ndarray | int) -> np.ndarray:
        """The start of the slot that holds each time, served or not."""
        return times - (np.asarray(times) - self.day_starts) % self.width

    def ceil(self, times: np.ndarray | int) -> np.ndarray:
        return self.floor(times + self.width - 1)

    def ended(self, times: np.ndarray | int) -> np.ndarray:
        """How many positions have ended by each time."""
        return self.position(self.floor(times))

    def holding(self, times: np.ndarray) -> np.ndarray:
        """The position that holds each time, or -1 at a time of day that is never served."""
        positions = self.ended(times)
        return np.where(self.time(positions) == self.floor(times), positions, -1)

    def is_open(self, first: int, last: int) -> np.ndarray:
        """Service by day and slot, for the days from `first` up to `last`."""
        days = np.arange(first, last)
        hours = self.weekly[self.weekday(days)]
        for epoch_day, own in self.special.items():
            if first <= epoch_day - self.first_day < last:
                hours[epoch_day - self.first_day - first] = own
        hours = hours[:, self.served]
        if self.timezone and self.width <= 60:
            times = stamps(self.time(np.arange(first * self.slots, last * self.slots)))
            real = to_utc(times, self.timezone).is_not_null()
            hours &= real.to_numpy().reshape(hours.shape)
        return hours

    def open_positions(self, start: int, end: int) -> np.ndarray:
        """The served positions from `start` up to `end`."""
        first = start // self.slots
        found = np.flatnonzero(self.is_open(first, max(end, start) // self.slots + 1)) + first * self.slots
        return found[(found >= start) & (found < end)]

    def hours(self, opens: int, closes: int) -> np.ndarray:
        """The slots of the 24 hours that lie between two times of day. An early `closes` is after midnight."""
        length = (closes - opens) % DAY or DAY
        starts = np.arange(DAY // self.width) * self.width + self.day_starts
        return ((starts - opens) % DAY < length) | ((opens - starts) % DAY < self.width)

    def widened(self, width: int) -> ServiceClock:
        """The clock of wider slots, which start on the wall clock's own multiples of `width`."""
        phase = self.day_starts % self.width
        day_starts = 0 if width == DAY else self.day_starts - (self.day_starts - phase) % width
        wide = np.arange(DAY // self.width) * self.width + (0 if width == DAY else self.day_starts - day_starts)

        def merged(hours: np.ndarray) -> np.ndarray:
            return np.bincount(wide[hours] % DAY // width, minlength=DAY // width) > 0

        return replace(
            self,
            width=width,
            day_starts=day_starts,
            weekly=np.array([merged(hours) for hours in self.weekly]),
            special={day: merged(hours) for day, hours in self.special.items()},
        )
