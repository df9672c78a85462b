"""The history, carried on with what the store holds, as the `Past` that a backtest would see."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from paxcast.core.clock import ServiceClock, moments
from paxcast.core.counts import DIRECTIONS, Counts
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.core.tabulate import name_columns
from paxcast.models.arrays import filled, zeroed
from paxcast.models.baselines import UsualDay
from paxcast.service.settings import SETTINGS
from paxcast.service.silence import silent_slots
from paxcast.service.tallies import Tallies


class Timeline:
    def __init__(self, history: Past, tallies: Tallies, *, writes_zeros: bool, flows_from_od: bool) -> None:
        self.tallies, self.history_ends = tallies, history.cutoff
        self.writes_zeros, self.flows_from_od = writes_zeros, flows_from_od
        self.whole = history
        """Its arrays run on beyond its cutoff."""
        days = len(history.counts.values)
        each_day = history.counts.values[0].size + (0 if history.ended is None else history.ended.size // days)
        room = SETTINGS.kept_od_counts if history.counts.pairs else SETTINGS.kept_station_counts
        self.kept_days = max(days, int(np.clip(room // each_day, *SETTINGS.kept_days)))
        self._names = pl.Enum(history.counts.stations)
        self._ended, self._trips = history.ended, 0 if history.ended is None else history.ended.shape[1]
        self._history_trips = self._trips
        self._unread, self._from_records = history.cutoff - history.clock.width, True

    @property
    def clock(self) -> ServiceClock:
        return self.whole.clock

    def advance(self, now: int, changed: int) -> Past:
        """The past at `now`, with the counts from the time `changed` on read again."""
        now = int(self.clock.floor(now))
        self._unread = min(self._unread, changed)
        self.whole = replace(self.whole, cutoff=now)
        day = max(0, int(self.clock.day_of(self._unread)))
        while day * self.clock.slots < self.clock.ended(now):
            day -= self._make_room(day)
            self._read_day(day, now)
            day += 1
        # The last slots are judged anew as time passes, even if no record of theirs has come.
        self._unread = now - max(self.whole.delay, SETTINGS.usual_ride_minutes) - self.clock.width
        # A feed of counts does not tell which trips have just ended, which is not to say that none has.
        ended = None if self._ended is None or not self._from_records else self._ended[:, : self._trips]
        return replace(self.whole.with_each(lambda counts: replace(counts, end=now)), ended=ended).until(now)

    def _make_room(self, day: int) -> int:
        """Add a week when the arrays are full, and let the oldest weeks go. Returns how many days went."""
        whole = self.whole
        if day < len(whole.counts.values):
            return 0
        counted = np.flatnonzero([not np.isnan(values).all() for values in (whole.flows or whole.counts).values])
        gone = int(counted[-self.kept_days]) // 7 * 7 if len(counted) > self.kept_days else 0
        clock, shift = replace(self.clock, first_day=self.clock.first_day + gone), gone * self.clock.slots

        def moved(counts: Counts) -> Counts:
            values = np.full((day + 7 - gone, *counts.values.shape[1:]), np.nan, np.float32)
            values[: len(counts.values) - gone] = counts.values[gone:]
            return replace(counts, clock=clock, values=values, closed=counts.closed - [0, shift, shift])

        self.whole = whole.with_each(moved)
        if gone and self._ended is not None:
            start = int(np.searchsorted(self._ended[0, : self._trips], shift))
            self._ended = self._ended[:, start : self._trips] - np.array([[shift], [0], [0], [0]], np.int32)
            self._trips, self._history_trips = self._trips - start, max(0, self._history_trips - start)
        return gone

    def _read_day(self, day: int, now: int) -> None:
        whole, clock = self.whole, self.clock
        flows, size = whole.flows or whole.counts, len(whole.counts.stations)
        positions = day * clock.slots + np.arange(clock.slots)
        live = (clock.time(positions) >= self.history_ends)[:, None]
        closed = flows.closed_stations(positions) | ~clock.is_open(day, day + 1).T
        closed |= (positions >= clock.ended(now))[:, None]

        given = self._grid("given flows", day, flows.directions, np.nan)
        tapped = self._grid("flows", day, flows.directions, 0)
        given_od = self._grid("given od", day, ("trips",), np.nan) if whole.counts.pairs else None
        if given_od is not None and self.flows_from_od:
            margins = replace(whole.counts, values=given_od[None]).margins().values[0].reshape(-1, 2, size)
            sides = [DIRECTIONS.index(direction) for direction in flows.directions]
            given = filled(given, np.where(live, margins[:, sides].reshape(given.shape), np.nan))

        heard, told_late = self._heard(day)
        from_records = heard.any()
        self._from_records = bool(from_records or not (live & ~closed).any())
        heard |= ~np.isnan(given).reshape(clock.slots, 1, -1, size).all(2)
        # Entries that are told only when their trips end are not all known until the usual ride has passed.
        pending = np.zeros(tapped.shape, bool)
        if flows.directions[0] == "inflow":
            recent = clock.time(positions) + clock.width > now - (whole.delay or SETTINGS.usual_ride_minutes)
            if told_late[recent].sum() > tapped[recent, :size].sum() / 2:
                pending[recent, :size] = True
        silent = np.ones((clock.slots, size), bool)
        if from_records or (heard.any() and not self.writes_zeros):
            usual = np.where(pending, 0, self._usual(flows, positions)).reshape(clock.slots, -1, size).sum(1)
            silent = silent_slots(heard, usual, closed | ~live)

        def settle(counts: Counts, given: np.ndarray, counted: np.ndarray, unknown: np.ndarray) -> None:
            """Given counts hold over all else. Records never add to the history, which may have them already."""
            values = filled(given, np.where(live, np.where(unknown, np.nan, counted), counts.values[day]))
            counts.values[day] = np.where(counts.by_series(closed), np.nan, values)

        settle(flows, given, tapped, flows.by_series(silent) | pending)
        if given_od is not None:
            sent = ~np.isnan(given_od).all(1, keepdims=True)
            unheard = np.isnan(flows.values[day]).reshape(clock.slots, -1, size).all(1)
            unknown = whole.counts.by_series(unheard) | ~(sent | from_records)
            trips = np.where(sent, 0, self._grid("od", day, ("trips",), 0))
            settle(whole.counts, given_od, trips, unknown)
            assert whole.margins is not None
            whole.margins.values[day] = (
                replace(whole.counts, values=whole.counts.values[day : day + 1]).margins().values[0]
            )
            self._read_ended(day)

    def _placed(self, kind: str, day: int) -> tuple[pl.DataFrame, np.ndarray, np.ndarray] | None:
        """A day's rows in served slots, with each one's slot and its station or pair."""
        table = self.tallies.of_day(kind, self.clock.first_day + day)
        if table is None or table.is_empty():
            return None
        names = name_columns(table)
        # The store may know a station that this history lacks.
        table = table.with_columns(pl.col(names).cast(self._names, strict=False).to_physical()).drop_nulls(names)
        start = self.clock.start_of(day)
        slots = self.clock.holding(np.arange(start, self.clock.start_of(day + 1))) - day * self.clock.slots
        slot, place = slots[moments(table["time"]) - start], np.zeros(len(table), np.int64)
        for name in names:
            place = place * len(self.whole.counts.stations) + table[name].to_numpy()
        served = slot >= 0
        return table.filter(served), slot[served], place[served]

    def _grid(self, kind: str, day: int, columns: tuple[str, ...], empty: float) -> np.ndarray:
        """By slot and series."""
        places = len(self.whole.counts.stations) ** (2 if columns == ("trips",) else 1)
        grid = np.full((self.clock.slots, len(columns), places), empty, np.float32)
        if found := self._placed(kind, day):
            table, slot, place = found
            for index, column in enumerate(columns):
                if column in table.columns and kind.startswith("given"):
                    grid[slot, index, place] = table[column].to_numpy()
                elif column in table.columns:
                    sums = np.bincount(slot * places + place, table[column].to_numpy(), self.clock.slots * places)
                    grid[:, index] = sums.reshape(-1, places)
        return grid.reshape(self.clock.slots, -1)

    def _heard(self, day: int) -> tuple[np.ndarray, np.ndarray]:
        """Whether a record came, by slot, minute and station; and by slot, the entries that came with their exits."""
        clock = self.clock
        heard = np.zeros((clock.slots, clock.width, len(self.whole.counts.stations)), bool)
        if not (found := self._placed("minutes", day)):
            return heard, np.zeros(clock.slots)
        table, slot, station = found
        heard[slot, (moments(table["time"]) - clock.day_starts) % clock.width, station] = True
        # Some systems round their stamps to five minutes, or to the slot.
        step = int(np.gcd.reduce(np.flatnonzero(heard.any((0, 2))), initial=clock.width))
        return heard[:, ::step].repeat(step, 1), np.bincount(slot, table["told_late"].to_numpy(), clock.slots)

    def _usual(self, flows: Counts, positions: np.ndarray) -> np.ndarray:
        start = int(self.clock.start_of(positions[0] // self.clock.slots))
        before = Past(replace(flows, end=start).until(start), self.whole.context, start)
        steps = Steps(self.clock, np.full(len(positions), start), positions, np.arange(len(positions)) + 1)
        return zeroed(UsualDay().predict(before, steps))

    def _read_ended(self, day: int) -> None:
        """Days are read in order, so this day's trips take the place of all from its start on."""
        if self._ended is None:
            return
        clock = self.clock
        earlier = int(np.searchsorted(self._ended[0, : self._trips], np.int32(day * clock.slots)))
        self._trips = start = max(earlier, self._history_trips)
        if found := self._placed("ended", day):
            table, slot, pair = found
            known = moments(table["exit_time"]) + clock.width
            rows = np.stack([day * clock.slots + slot, pair, known, table["trips"].to_numpy()]).astype(np.int32)
            rows = rows[:, np.argsort(slot.astype(np.int16), kind="stable")]
            rows = rows[:, np.searchsorted(rows[0], clock.position(self.history_ends)) :]
            self._trips += rows.shape[1]
            if self._trips > self._ended.shape[1]:
                self._ended = np.pad(self._ended[:, :start], ((0, 0), (0, rows.shape[1] + self._trips // 8)))
            self._ended[:, start : self._trips] = rows
