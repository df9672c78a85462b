"""Which slots and days of a history are accidents.

A day is judged against earlier days, and a slot of the unfinished day against earlier days and slots, so no verdict is
ever taken back. Two things are judged in hindsight: the first week, whose days are judged against each other, and a run
of huge days, which is a festival if it ends within a week.
"""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np

from paxcast.core.calendar import SUNDAY, WORKDAY
from paxcast.core.context import Context
from paxcast.core.counts import Counts
from paxcast.models.arrays import divide, filled, zeroed
from paxcast.models.screen.events import crowded, event_spans, on_event_days
from paxcast.models.screen.references import rows_before, running_level, running_median, running_record
from paxcast.models.screen.settings import SETTINGS

_CELLS_AT_ONCE = 2_000_000


class Screen:
    """Arrays are by day and series, with a last row for the unfinished day. Cells are indices into the flat counts."""

    def __init__(self, counts: Counts, context: Context, first_days: int = SETTINGS.first_days) -> None:
        """Of the whole days. With no `first_days`, nothing is judged in hindsight."""
        self.counts, self.clock = counts, counts.clock
        self.days = int(self.clock.ended(counts.end)) // self.clock.slots
        """How many are whole."""
        self.known = self.days * self.clock.slots
        calendar, epoch = context.calendar, self.clock.first_day + np.arange(self.days + 1)
        self.holiday = calendar.is_holiday(epoch)
        self.kinds = np.where(self.holiday, SUNDAY, calendar.kinds[calendar.weekday(epoch)])
        self.listed = (calendar.from_holiday(epoch) <= 1) | np.isin(epoch, [*calendar.named, *calendar.optional])
        """By day: whether the calendar may explain a crowd."""
        self._events = event_spans(context)
        self.event_day = on_event_days(self._events, counts, self.days + 1)

        self.counted_totals, peaks, self.absent = self._sum_up()
        """The days' totals before anything but glitches is set aside."""
        self.counted = np.flatnonzero(~self.absent[:-1].all(1))
        self._before = rows_before(len(self.counted), first_days)[np.searchsorted(self.counted, np.arange(len(epoch)))]
        self.first_week_end = int(self.counted[first_days - 1]) + 1 if 0 < first_days <= len(self.counted) else None
        busiest, _ = running_median(np.fmax.reduce(peaks[self.counted], 1)[:, None], self._before)
        most = SETTINGS.most_per_hour * min(self.clock.width / 60, 3)
        self._glitch_limit = np.maximum(SETTINGS.impossible * busiest, most)
        self.glitches = self._find_glitches(peaks, 0)
        self._take_out(self.glitches, self.counted_totals, peaks)
        like_days = self._set_typical_days(self.counted_totals)
        record = running_record(self.counted_totals[self.counted], self._before)
        # A series that has just opened, or opened again, has no record yet.
        judged = (like_days >= 2) & (record > self.typical / 2) & ~self.listed[:, None]
        self._spike_limit = np.full_like(peaks, np.inf)
        if not self.clock.daily:
            limit = SETTINGS.spike * running_record(peaks[self.counted], self._before) + SETTINGS.least_passengers
            self._spike_limit[judged] = limit[judged]
        self.spikes, self._sustained = self._find_spikes(peaks, 0)
        self.outages = self._find_outages(0)
        self.totals = self.counted_totals.copy()
        """NaN for a day that is set aside."""
        self._take_out(self.spikes, self.totals)
        self.one_off = self._find_one_offs(record) & judged & ~self.event_day
        self.festivals, self.undecided = np.zeros_like(self.one_off), np.empty(0, int)
        """The days of such runs, and those on which one had not yet been seen to end."""
        if first_days and self._find_festivals():
            self.one_off |= self.festivals & ~self.event_day & ~self.listed[:, None]
            self._set_typical_days(np.where(self.festivals, np.nan, self.counted_totals))
        self._take_out(np.append(self.spikes, self.outages), self.totals)
        self.totals[self.shut | self.one_off] = np.nan

    def with_today(self, counts: Counts) -> Screen:
        """For counts that have the same whole days, and the slots of an unfinished one."""
        screen = copy(self)
        screen.counts, screen.known = counts, int(self.clock.ended(counts.end))
        if screen.known > self.known:
            peaks = np.fmax.reduce(screen._values[self.known :], 0, keepdims=True, initial=np.nan)
            screen.glitches = np.append(self.glitches, screen._find_glitches(peaks, self.days))
            spikes, sustained = screen._find_spikes(peaks, self.days)
            screen.spikes, screen._sustained = np.append(self.spikes, spikes), np.append(self._sustained, sustained)
            screen.outages = np.append(self.outages, screen._find_outages(self.days))
        return screen

    @property
    def _values(self) -> np.ndarray:
        return self.counts.flat[: self.known]

    @cached_property
    def cells(self) -> np.ndarray:
        """The single slots that are set aside, in order. A crowd that is going on now is left for models to follow."""
        ongoing = self._sustained & (self._day_of(self.spikes) == self.days)
        return np.sort(np.concatenate([self.glitches, self.spikes[~ongoing], self.outages]))

    @cached_property
    def revised_days(self) -> np.ndarray:
        """The days of which more was set aside once they were over."""
        whole_days = np.flatnonzero((self.shut | self.one_off).any(1))
        return np.union1d(whole_days, self._day_of(self.spikes[self._sustained]))

    @cached_property
    def doubtful(self) -> np.ndarray:
        """1 for a day far above the typical one with no listed cause, -1 for one far below it, and else 0."""
        totals = np.where(self.one_off, self.counted_totals, self.totals)
        totals[self.listed[:, None] | self.event_day] = np.nan
        above = totals > SETTINGS.doubtful * (self._high + SETTINGS.least_passengers)
        return above.astype(np.int8) - (SETTINGS.doubtful * (totals + SETTINGS.least_passengers) < self._low)

    @cached_property
    def idle(self) -> np.ndarray:
        """By counted day and station: it had had passengers but had none that day, and no closure was listed."""
        nobody = self.in_all_directions((self.absent | self.shut | (self.counted_totals == 0))[self.counted])
        listed = self.counts.closed_stations(self.counted * self.clock.slots + self.clock.slots // 2)
        return nobody & np.logical_or.accumulate(~nobody) & ~listed

    def by_station(self, values: np.ndarray) -> np.ndarray:
        """Rows by series, as rows by direction and station."""
        return values.reshape(len(values), len(self.counts.directions), len(self.counts.stations))

    def in_all_directions(self, flags: np.ndarray) -> np.ndarray:
        """Rows of flags by series, as rows by station."""
        return np.logical_and.reduce(self.by_station(flags), 1)

    def due(self, positions: np.ndarray, series: np.ndarray) -> np.ndarray:
        """The least that each of the slots had on the last three like days. Nobody is due on a holiday."""
        day, slot = np.divmod(positions, self.clock.slots)
        like = self._last_like_days[day].T
        then = self._values.take((like * self.clock.slots + slot) * self.counts.series + series, mode="clip")
        then[(like < 0) | self.shut[like, series]] = np.nan
        return zeroed(np.fmin.reduce(then)) * ~self.holiday[day]

    def cleaned(self, days: np.ndarray) -> np.ndarray:
        """The counts of whole days, by day, slot and series, with NaN for what is set aside."""
        values = self.counts.values[days]
        if len(self.cells):
            self._blank(values, days, self.cells)
        row, series = np.nonzero(self.shut[days] | self.one_off[days])
        values[row, :, series] = np.nan
        return values

    def _day_of(self, cells: np.ndarray) -> np.ndarray:
        return cells // (self.clock.slots * self.counts.series)

    def _blank(self, values: np.ndarray, days: np.ndarray, cells: np.ndarray) -> None:
        """Put NaN in the sorted `cells`, among the `values` of those days."""
        size = self.clock.slots * self.counts.series
        first, last = np.searchsorted(cells, np.array([days, days + 1]) * size)
        row = np.repeat(np.arange(len(days)), last - first)
        within = cells[np.arange(len(row)) + (last - np.cumsum(last - first))[row]] % size
        values[row, *np.divmod(within, self.counts.series)] = np.nan

    @cached_property
    def served(self) -> np.ndarray:
        """By day and slot."""
        return self.clock.is_open(0, self.days + 1)

    def _summary(self, values: np.ndarray, days: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        missing = np.isnan(values)
        slots, whole = values.shape[1] - missing.sum(1, np.int16), self.served[days].sum(1, np.float32)[:, None]
        sums = np.where(missing, np.float32(0), values).sum(1)
        return divide(sums * whole, slots * (slots >= SETTINGS.enough_slots * whole)), np.fmax.reduce(values, 1)

    def _sum_up(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each day's total, its largest slot, and whether it has no counts."""
        totals, peaks = np.full((2, self.days + 1, self.counts.series), np.nan, np.float32)
        block = max(1, _CELLS_AT_ONCE // (self.clock.slots * self.counts.series))
        whole = min(self.days, len(self.counts.values))
        for first in range(0, whole, block):
            days = slice(first, min(first + block, whole))
            totals[days], peaks[days] = self._summary(self.counts.values[days], days)
        return totals, peaks, np.isnan(peaks)

    def _take_out(self, cells: np.ndarray, totals: np.ndarray, peaks: np.ndarray | None = None) -> None:
        """Sum up again, in place, the whole days that have any of the cells, without those and the glitches."""
        days = np.unique(self._day_of(cells))
        if len(days := days[days < self.days]):
            values = self.counts.values[days]
            self._blank(values, days, np.union1d(cells, self.glitches))
            totals[days], their_peaks = self._summary(values, days)
            if peaks is not None:
                peaks[days] = their_peaks

    def _slots_of(self, flags: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """For flags of the days from `first` on: their cells and counts by flag and slot, and their days and series."""
        day, series = np.divmod(np.flatnonzero(flags) + first * self.counts.series, self.counts.series)
        cells = (day[:, None] * self.clock.slots + np.arange(self.clock.slots)) * self.counts.series + series[:, None]
        values = self._values.take(cells, mode="clip")
        return cells, np.where(cells < self._values.size, values, np.nan), (day, series)

    def _find_glitches(self, peaks: np.ndarray, first: int) -> np.ndarray:
        cells, values, (day, _) = self._slots_of(peaks > self._glitch_limit[first:], first)
        return cells[values > self._glitch_limit[day]]

    def _set_typical_days(self, counted_totals: np.ndarray) -> np.ndarray:
        """Find the typical days, and by them the shut ones. Returns how many like days stand behind each."""
        self.typical, level = np.full((2, *counted_totals.shape), np.nan, np.float32)
        """The median total of the last five like days on which the series was open."""
        like_days = np.zeros(self.absent.shape, np.int32)
        for kind in np.unique(self.kinds):
            days, rows = np.flatnonzero(self.kinds == kind), self._plain_rows(kind)
            plain, before = self.counted[rows], np.searchsorted(rows, self._before)
            totals = np.where(self.event_day[plain], np.nan, counted_totals[plain])
            level[days] = running_level(totals)[before[days]]
            # Days of test taps stay out of the median, which so remembers a station's level through any closure.
            totals[totals < self._test_taps(level[plain])] = np.nan
            self.typical[days], like_days[days] = running_median(totals, before[days])
        # Days off show a shift weeks after workdays do, so either level is normal for them.
        off, work = np.flatnonzero(self.kinds != WORKDAY), np.flatnonzero(self.kinds == WORKDAY)
        self._low, self._high = self.typical.copy(), self.typical.copy()
        if len(off := off[off > work.min(initial=self.days)]):
            now, then = (work[(np.searchsorted(work, days) - 1).clip(0)] for days in (off, off - 21))
            growth = filled(divide(self.typical[now], self.typical[then]), 1)
            self._low[off] *= np.minimum(growth, 1)
            self._high[off] *= np.maximum(growth, 1)
        # The end of a surge is no shutdown.
        low = self.counted_totals < SETTINGS.shut * np.minimum(self._low, level)
        self.shut = low & (self._low > SETTINGS.least_passengers)
        return like_days

    @staticmethod
    def _test_taps(level: np.ndarray) -> np.ndarray:
        return np.minimum(SETTINGS.test_taps * level, 2 * SETTINGS.least_passengers)

    def _find_festivals(self) -> bool:
        """Runs that began as one-off days, broke the record so that later days passed, and ended within a week."""
        row, series = np.nonzero(self.one_off[self.counted])
        rows = row[:, None] + np.arange(SETTINGS.festival_days + 1)
        days, series = self.counted.take(rows, mode="clip"), series[:, None]
        # The typical day as it was before the run got into it.
        earlier = (self.kinds[days][:, :, None] == self.kinds[days][:, None]) & np.tri(rows.shape[1], dtype=bool)
        typical = np.where(earlier, self.typical[days, series][:, None], np.inf).min(2)
        over = (self.counted_totals[days, series] <= SETTINGS.one_off * typical) & (rows < len(self.counted))
        within = np.arange(rows.shape[1]) < over.argmax(1)[:, None]
        within &= (within & ~self.one_off[days, series]).any(1, keepdims=True)
        self.festivals[days[within], np.broadcast_to(series, days.shape)[within]] = True
        last = days[np.arange(len(days)), over.argmax(1)][within[:, 0]]
        changes = np.bincount(days[within[:, 0], 0], minlength=self.days + 1) - np.bincount(
            last + 1, minlength=self.days + 1
        )
        self.undecided = np.flatnonzero(changes.cumsum())
        return bool(within.any())

    def _plain_rows(self, kind: int) -> np.ndarray:
        """Which of the counted days are of that kind, and no holiday."""
        return np.flatnonzero((self.kinds[self.counted] == kind) & ~self.holiday[self.counted])

    def _find_spikes(self, peaks: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
        """Their cells, and whether each follows another."""
        cells, values, flagged = self._slots_of(peaks > self._spike_limit[first:], first)
        over = values > self._spike_limit[flagged][:, None]
        position, series = np.divmod(cells[over], self.counts.series)
        positions, row = np.unique(position, return_inverse=True)
        over[over] = ~crowded(self._events, self.counts, positions)[row, series] & ~np.isin(cells[over], self.glitches)
        return cells[over], np.pad(over, ((0, 0), (1, 0)))[:, :-1][over]

    def _find_one_offs(self, record: np.ndarray) -> np.ndarray:
        # A day that is mostly spikes has no total without them.
        totals = filled(self.totals, self.counted_totals)
        alone = totals > SETTINGS.one_off * np.fmax(record, self.typical) + SETTINGS.least_passengers
        # A day off that was loaded twice breaks no record, but nothing else doubles a whole network.
        ratio = divide(totals, self._high + SETTINGS.least_passengers)
        doubled = np.flatnonzero((ratio > SETTINGS.one_off).sum(1) > np.maximum(2, 0.75 * (ratio > 0).sum(1)))
        alone[doubled] |= ratio[doubled] > 1
        return alone

    def _find_outages(self, first: int) -> np.ndarray:
        """Zeros, from the slot by which `least_passengers` were due."""
        slots, width = self.clock.slots, self.counts.series
        if self.clock.daily or self.counts.pairs:
            return np.empty(0, np.int64)
        position, series = np.divmod(np.flatnonzero(self._values[first * slots :] == 0) + first * slots * width, width)
        order = np.argsort(series.astype(np.int16), kind="stable")
        position, series = position[order], series[order]
        due, slot = self.due(position, series), position % slots
        starts = np.flatnonzero((np.diff(position, prepend=-2) != 1) | (np.diff(series, prepend=-1) != 0) | (slot == 0))
        start = np.repeat(starts, np.diff(starts, append=len(position)))
        missed = np.cumsum(due, dtype=float)
        found = np.flatnonzero(missed - missed[start] + due[start] >= SETTINGS.least_passengers)
        position, series, minutes = position[found], series[found], (found - start[found] + 1) * self.clock.width
        # One direction may be empty between two trains, but not for an hour.
        other = self._values[position, (series + len(self.counts.stations)) % width]
        cells = (position * width + series)[(minutes >= 60) | ((other == 0) & (len(self.counts.directions) > 1))]
        return np.union1d(cells, self._still_shut(first))

    @cached_property
    def _last_like_days(self) -> np.ndarray:
        """Three for each day, or -1."""
        like = np.full((self.days + 1, 3), -1)
        for kind in np.unique(self.kinds):
            days, plain = np.flatnonzero(self.kinds == kind), self.counted[self._plain_rows(kind)]
            like[days] = np.append([-1] * 3, plain)[np.searchsorted(plain, days)[:, None] + np.arange(3)]
        return like

    def _still_shut(self, first: int) -> np.ndarray:
        """The slots before the first passengers, of a series that was shut the day before."""
        was_shut = np.zeros_like(self.shut)
        was_shut[np.append(self.counted, self.days)[1:]] = self.shut[self.counted]
        cells, values, flagged = self._slots_of((was_shut & ~self.shut)[first:], first)
        staff = self._test_taps(self.typical[flagged])
        return cells[(np.cumsum(zeroed(values), 1) <= staff[:, None]) & ~np.isnan(values)]
