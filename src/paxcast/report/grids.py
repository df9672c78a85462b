"""A result's rows as arrays by series and slot, beside the counts that led up to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, ServiceClock, moments, stamps
from paxcast.core.past import Past
from paxcast.core.result import Result
from paxcast.models.arrays import divide, zeroed
from paxcast.models.expected_day.history import History
from paxcast.models.expected_day.profile import Profile
from paxcast.report.maps import along_links, station_labels
from paxcast.report.page import Control
from paxcast.report.words import FLOWS


def series_of(rows: pl.DataFrame, past: Past) -> np.ndarray:
    """Each row's place among the series of the counts."""
    network = past.context.network
    if "origin" in rows.columns:
        return past.counts.od.index(network.index(rows["origin"]), network.index(rows["destination"]))
    side = (rows["direction"] != past.counts.directions[0]).to_numpy()
    return side * len(network) + network.index(rows["station"])


def lay_out(rows: pl.DataFrame, past: Past, times: np.ndarray, columns: Sequence[str]) -> dict[str, np.ndarray]:
    """Each column by the sorted `times` and by series, NaN where there is no row."""
    rows = rows.filter(pl.col("time").is_between(*stamps(times[[0, -1]])))
    place = np.searchsorted(times, moments(rows["time"])), series_of(rows, past)
    grids = {name: np.full((len(times), past.counts.series), np.nan, np.float32) for name in columns}
    for name, grid in grids.items():
        grid[place] = rows[name].to_numpy()
    return grids


def usual_on(past: Past, positions: np.ndarray) -> np.ndarray:
    """The usual day as it stands now, laid over past slots."""
    profile = Profile(History(past), past.today)
    day, slot = np.divmod(positions, past.clock.slots)
    usual = np.full((len(positions), past.counts.series), np.nan, np.float32)
    for one in np.unique(day).tolist():
        usual[day == one] = profile.usual(profile.weekday(one))[slot[day == one]]
    return usual


def last_served(past: Past, before: int, count: int) -> np.ndarray:
    """The positions of the last `count` served slots that ended by a time."""
    end = int(past.clock.ended(before))
    return past.clock.open_positions(max(0, end - 7 * (count + past.clock.slots)), end)[-count:]


def pooled(times: np.ndarray, clock: ServiceClock, most: int) -> tuple[np.ndarray, int]:
    """Where each run of slots begins, and the runs' width, for the narrowest width that gives at most `most` runs."""
    origin = clock.start_of(int(clock.day_of(times[0])))
    for width in (clock.width, 30, 60, 120, 180, 360, DAY, 7 * DAY, 28 * DAY, 364 * DAY):
        runs = (times - (origin if width >= DAY else origin // 60 * 60)) // width
        starts = np.flatnonzero(np.diff(runs, prepend=-1))
        if width % clock.width == 0 and len(starts) <= most:
            break
    return starts, width


def run_means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return divide(np.add.reduceat(zeroed(values), starts), np.add.reduceat(~np.isnan(values), starts, dtype=int))


@dataclass
class Stations:
    """Some of the stations, in the order in which a page lists them: along the links, or else busiest first."""

    past: Past
    directions: tuple[str, ...]
    order: np.ndarray

    @classmethod
    def of(cls, past: Past, directions: tuple[str, ...], volumes: np.ndarray) -> Stations:
        """`volumes` is by station, and NaN for those to leave out."""
        linked = past.context.network.linked
        order = along_links(linked) if linked.any() else np.argsort(-volumes, kind="stable")
        return cls(past, directions, order[~np.isnan(volumes[order])])

    @cached_property
    def names(self) -> list[str]:
        return np.array(self.past.counts.stations)[self.order].tolist()

    @cached_property
    def labels(self) -> list[str]:
        known = station_labels(self.past.context.network)
        return [known[name] for name in self.names]

    @property
    def flows(self) -> list[str]:
        return [FLOWS[direction].capitalize() for direction in self.directions]

    def shaped(self, values: np.ndarray) -> np.ndarray:
        """From [time, series] to [direction, station, time]."""
        return values.reshape(len(values), len(self.directions), -1)[:, :, self.order].transpose(1, 2, 0)

    def search(self, start: int = 0) -> Control:
        return Control("station", "Station", self.labels, start=start)

    def direction(self, start: int = 0) -> Control:
        return Control("direction", "Direction", self.flows, "buttons", start)


@dataclass
class Ahead:
    """One forecast by station: `grids[column]` is [direction, station, time]. OD is summed at both ends."""

    result: Result
    past: Past
    stations: Stations
    times: np.ndarray
    grids: dict[str, np.ndarray]

    @classmethod
    def of(cls, result: Result, columns: Sequence[str], rows: pl.DataFrame | None = None) -> Ahead:
        past, rows = result.past, result.table if rows is None else rows
        assert past is not None
        times, size = np.sort(moments(rows["time"].unique())), len(past.counts.stations)
        directions = past.counts.directions or tuple(FLOWS)
        grids = {}
        for name in (name for name in columns if name in rows.columns):
            grid = lay_out(rows, past, times, [name])[name]
            grids[name] = _at_both_ends(grid, past) if past.counts.pairs else grid
        means = grids["mean"].reshape(-1, size)
        volumes = np.where(np.isnan(means).all(0), np.nan, np.nansum(means, 0))
        stations = Stations.of(past, directions, volumes)
        return cls(result, past, stations, times, {name: stations.shaped(grid) for name, grid in grids.items()})

    @property
    def days(self) -> np.ndarray:
        """The service day of each slot."""
        return self.past.clock.day_of(self.times)


def _at_both_ends(trips: np.ndarray, past: Past) -> np.ndarray:
    """With --only, just the chosen stations have all their pairs, so just they have sums."""
    od, known = past.counts.od, ~np.isnan(trips)
    lacking = od.leaving(~known.any(0)) + od.arriving(~known.any(0))
    whole, trips = np.tile(lacking == lacking.min(), 2), np.where(known, trips, 0)
    return np.where(whole, np.hstack([od.leaving(trips), od.arriving(trips)]), np.nan)
