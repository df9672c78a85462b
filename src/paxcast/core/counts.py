"""Passengers by day, slot and series."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, ServiceClock
from paxcast.core.pairs import Pairs

DIRECTIONS = ("inflow", "outflow")


@dataclass(frozen=True)
class Counts:
    """`values[day, slot, series]` is a count, or NaN where it is missing, closed or yet to come.

    Series run through the stations once for each direction or, with no directions, once for each origin.
    """

    clock: ServiceClock
    stations: tuple[str, ...]
    directions: tuple[str, ...]
    values: np.ndarray
    end: int
    """The time at which the last slot ends."""
    closed: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    """Rows of station, first position and end position, past and planned."""
    held: Pairs | None = None
    """The pairs of a large OD table, which holds only those that have trips."""

    @property
    def pairs(self) -> bool:
        return not self.directions

    @cached_property
    def od(self) -> Pairs:
        return self.held or Pairs(len(self.stations))

    @property
    def series(self) -> int:
        return self.values.shape[2]

    @property
    def flat(self) -> np.ndarray:
        """By position and series."""
        return self.values.reshape(-1, self.series)

    @cached_property
    def keys(self) -> pl.DataFrame:
        """The names of each series."""
        names = pl.Series(self.stations, dtype=pl.String)
        outer, inner = self.od.ends if self.pairs else np.divmod(np.arange(self.series), len(self.stations))
        if self.pairs:
            return pl.DataFrame({"origin": names.gather(outer), "destination": names.gather(inner)})
        return pl.DataFrame({"station": names.gather(inner), "direction": pl.Series(self.directions).gather(outer)})

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The counts at any positions: NaN outside the data."""
        inside = (positions >= 0) & (positions < self.clock.ended(self.end))
        if inside.all():
            return self.flat[positions]
        found = np.full((*positions.shape, self.series), np.nan, np.float32)
        found[inside] = self.flat[positions[inside]]
        return found

    def day(self, day: int) -> np.ndarray:
        return self.at(day * self.clock.slots + np.arange(self.clock.slots))

    def until(self, time: int) -> Counts:
        """The slots that had ended by `time`. The rest of the last day is NaN."""
        end = min(self.end, int(self.clock.floor(time)))
        days, slots = divmod(max(0, int(self.clock.ended(end))), self.clock.slots)
        values = self.values[: days + bool(slots)]
        if not np.isnan(values[days:, slots:]).all():
            values = values.copy()
            values[days:, slots:] = np.nan
        return replace(self, values=values, end=end)

    def closed_stations(self, positions: np.ndarray) -> np.ndarray:
        """Whether each station is closed at each of the positions."""
        shut = np.zeros((len(positions), len(self.stations)), bool)
        if len(positions):
            near = self.closed[(self.closed[:, 1] <= positions.max()) & (self.closed[:, 2] > positions.min())]
            rows, spells = np.nonzero((positions[:, None] >= near[:, 1]) & (positions[:, None] < near[:, 2]))
            shut[rows, near[spells, 0]] = True
        return shut

    def by_series(self, flags: np.ndarray) -> np.ndarray:
        """Flags by station, as flags by series. A pair has the flag of either end."""
        if self.pairs:
            return self.od.of_origin(flags) | self.od.of_destination(flags)
        return np.tile(flags, len(self.directions))

    def margins(self) -> Counts:
        """OD as the trips from each station, then the trips to each."""
        size = len(self.stations)
        values = np.empty((*self.values.shape[:2], 2 * size), np.float32)
        for margin, day in zip(values, self.values, strict=True):
            known = ~np.isnan(day)
            trips, sums = np.where(known, day, 0), (self.od.leaving, self.od.arriving)
            margin[:] = np.hstack([np.where(summed(known), summed(trips), np.nan) for summed in sums])
        return replace(self, directions=DIRECTIONS, values=values, held=None)

    def square(self) -> Counts:
        """With every pair, for work that needs the whole matrix."""
        if self.held is None:
            return self
        whole = replace(self, held=None, values=np.zeros((*self.values.shape[:2], self.held.size**2), np.float32))
        own_pairs = self.held.index(*[np.arange(self.held.size)] * 2)
        for square, day in zip(whole.values, self.values, strict=True):
            square[whole.by_series(np.isnan(day[:, own_pairs]))] = np.nan
            square[:, self.held.cells] = day
        return whole

    def side(self, index: int) -> Counts:
        """One direction alone."""
        values = np.ascontiguousarray(np.split(self.values, len(self.directions), 2)[index])
        return replace(self, directions=(self.directions[index],), values=values)

    def widened(self, width: int) -> Counts:
        """Summed to wider slots. A wide slot is missing if any served part of it is."""
        narrow, clock = self.clock, self.clock.widened(width)
        days = len(self.values)
        if width == DAY:
            slot, late = np.zeros(narrow.slots, int), np.zeros(narrow.slots, int)
        else:
            late, slot = np.divmod(clock.holding(narrow.time(np.arange(narrow.slots))), clock.slots)
        values = np.zeros((days + late.max(), clock.slots, self.series), np.float32)
        served = narrow.is_open(0, days)
        for part in range(narrow.slots):
            values[late[part] : late[part] + days, slot[part]] += np.where(
                served[:, part, None], self.values[:, part], 0
            )
        values[~clock.is_open(0, len(values))] = np.nan
        values[0, slot[late > 0]] = np.nan

        def position(narrow_position: np.ndarray) -> np.ndarray:
            day, part = np.divmod(narrow_position, narrow.slots)
            return (day + late[part]) * clock.slots + slot[part]

        # The data ends where the first wide slot that is not yet whole begins.
        known = int(narrow.ended(self.end))
        upcoming = position(narrow.open_positions(known, known + 15 * narrow.slots)[0])
        last = position(narrow.open_positions(max(0, known - 15 * narrow.slots), known)[-1])
        end = int(clock.time(last)) + (width if upcoming > last else 0)
        closed = np.column_stack([self.closed[:, 0], position(self.closed[:, 1]), position(self.closed[:, 2])])
        return Counts(clock, self.stations, self.directions, values, end, closed, self.held).until(end)
