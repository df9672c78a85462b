"""The whole days of a past, summed up once for all the forecasts made from it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from paxcast.core.clock import moments
from paxcast.core.past import Past
from paxcast.models.arrays import divide, zeroed

CROWD_MINUTES = 180
"""How long before an event, and after it, its crowd is at the gates."""


class History:
    """Everything here is of one day alone, so a forecast that reads only days before its cutoff cannot leak."""

    def __init__(self, past: Past, memory: float = 1) -> None:
        """With less `memory`, the usual day leans on the last like days, whatever their weekday."""
        self.past, self.memory = past, memory
        self.counts = past.counts
        self.clock = past.clock
        self.calendar = past.context.calendar
        self.days = past.today

    def epoch(self, days: np.ndarray | int) -> np.ndarray:
        return self.clock.first_day + np.atleast_1d(days)

    def kind(self, days: np.ndarray | int) -> np.ndarray:
        """Workday, Saturday or Sunday, holidays aside."""
        return self.calendar.kinds[self.calendar.weekday(self.epoch(days))]

    @cached_property
    def totals(self) -> np.ndarray:
        """By day and series: NaN where more than a fifth of the day is missing."""
        served = self.clock.is_open(0, self.days).sum(1)
        totals = np.full((self.days, self.counts.series), np.nan, np.float32)
        block = max(1, 2_000_000 // self.counts.values[:1].size) if self.days else 1
        for first in range(0, self.days, block):
            days = self.counts.values[first : min(first + block, self.days)]
            slots = (~np.isnan(days)).sum(1)
            whole = served[first : first + block, None]
            totals[first : first + block] = divide(zeroed(days).sum(1) * whole, slots * (slots >= 0.8 * whole))
        return totals

    @cached_property
    def counted(self) -> np.ndarray:
        return self.past.days_with_counts

    @cached_property
    def regular_day_weight(self) -> np.ndarray:
        """How well each day stands for an ordinary one: 1 if the calendar has nothing to say of it."""
        days, calendar = self.epoch(np.arange(self.days)), self.calendar
        apart = calendar.from_holiday(days)
        plain = np.select(
            [apart == 0, calendar.is_bridge(days) | calendar.is_between_holidays(days), apart == 1],
            [0.1, 0.1, 0.4],
            1.0,
        )
        return np.where(np.isin(days, [*calendar.named, *calendar.runs_as]), plain / 2, plain)

    @cached_property
    def event_spans(self) -> np.ndarray:
        """Rows of station, start and end of each event."""
        events = self.past.context.events
        if events is None:
            return np.empty((0, 3), np.int64)
        venues = self.past.context.network.index(events["station"])
        return np.column_stack([venues, moments(events["start"]), moments(events["end"])])

    @cached_property
    def crowd_margin(self) -> int:
        return 0 if self.clock.daily else CROWD_MINUTES

    def crowded(self, positions: np.ndarray) -> np.ndarray:
        """Whether an event's crowd is about, by position and series."""
        flags = np.zeros((len(positions), len(self.counts.stations)), bool)
        if len(positions) and len(self.event_spans):
            times = self.clock.time(positions)
            venue, start, end = self.event_spans.T
            start, end = start - self.crowd_margin - self.clock.width, end + self.crowd_margin
            near = np.flatnonzero((start < times.max()) & (end > times.min()))
            rows, events = np.nonzero((times[:, None] > start[near]) & (times[:, None] < end[near]))
            flags[rows, venue[near[events]]] = True
        return self.counts.by_series(flags)

    def crowded_days(self, days: np.ndarray) -> np.ndarray:
        """By day, slot and series."""
        positions = days[:, None] * self.clock.slots + np.arange(self.clock.slots)
        return self.crowded(positions.ravel()).reshape(len(days), self.clock.slots, self.counts.series)

    @cached_property
    def quiet_totals(self) -> np.ndarray:
        """`totals`, without the days on which a station had an event."""
        totals = self.totals.copy()
        grid = totals.reshape(self.days, len(self.counts.directions), len(self.counts.stations))
        venue, start, end = self.event_spans.T
        first, last = self.clock.day_of(start).clip(0), self.clock.day_of(end - 1).clip(-1) + 1
        for station, begin, stop in zip(venue, first, last, strict=True):
            grid[begin:stop, :, station] = np.nan
        return totals
