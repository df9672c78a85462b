"""A simulated city: rides drawn one by one, and every table that an agency would make of them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.errors import OptionError
from paxcast.simulate.demand import (
    EVENT_HOURS,
    OPENS_HOUR,
    STEP_MINUTES,
    Demand,
    Happenings,
    draw_happenings,
    drift,
)
from paxcast.simulate.layout import (
    MOST_STATIONS,
    NEW_LINE,
    Layout,
    choose_paths,
    coordinates,
    lay_out,
    scatter_bus_stops,
    scatter_places,
)

DAY_SECONDS = 86_400
# Seconds, drawn evenly for each ride: from the gate until the train leaves, a change, and from train to gate.
_BOARDING, _CHANGE, _LEAVING = (60, 360), (120, 420), (45, 120)
_CONTEXT = ("stations", "links", "calendar", "events", "closures", "weather", "places", "bus_stops")


@dataclass(frozen=True)
class Rides:
    """One day's rides. Times are seconds after its midnight."""

    pair: np.ndarray
    entry: np.ndarray
    boarding: np.ndarray
    change_seconds: np.ndarray
    exit: np.ndarray


def simulate_city(
    seed: int = 0,
    days: int = 42,
    start: date | str = date(2025, 3, 3),
    *,
    stations: int = 30,
    daily_entries: float = 4000,
    slot_minutes: int = 15,
    opening_day: int | None = None,
) -> City:
    """A city of `stations` stations, the new line's included, that average `daily_entries` on a mature workday.

    The new line opens `opening_day` days after `start`: by default, two days after the data ends.
    """
    if not 12 <= stations <= MOST_STATIONS:
        raise OptionError(f"The simulated city has 12 to {MOST_STATIONS} stations, not {stations}.")
    if days < 1 or daily_entries <= 0:
        raise OptionError("The simulated city needs at least one day, and daily entries above zero.")
    if slot_minutes < 1 or 1440 % slot_minutes:
        raise OptionError(f"Slots of {slot_minutes} minutes do not divide a day. Use 5, 15, 30, 60 or 1440.")
    rng = np.random.default_rng(seed)
    layout = lay_out(stations, rng)
    midnight = datetime.combine(date.fromisoformat(start) if isinstance(start, str) else start, time())
    happenings = draw_happenings(midnight, days, days + 2 if opening_day is None else opening_day, daily_entries, rng)
    return City(seed, layout, happenings, daily_entries, slot_minutes)


class City:
    """Each table is made when first asked for. All are counted from the same rides, so they agree exactly."""

    def __init__(
        self, seed: int, layout: Layout, happenings: Happenings, daily_entries: float, slot_minutes: int
    ) -> None:
        self._seed, self._layout, self._happenings, self._daily_entries = seed, layout, happenings, daily_entries
        self._paths = choose_paths(layout)
        self._demand = Demand(layout, self._paths.minutes, happenings, self._rng(1))
        self._names = pl.Series(layout.names)
        self._count, self._slots = len(layout.names), 1440 // slot_minutes
        self.days, self.slot_minutes = happenings.days, slot_minutes
        self.start, self.end = happenings.start, happenings.moment(happenings.days)
        self.opening = happenings.moment(happenings.opening).date()
        self.venue = layout.names[layout.venue]
        self.new_stations: list[str] = self._names.filter(layout.is_new).to_list()

    @cached_property
    def flows(self) -> pl.DataFrame:
        """station, time, inflow, outflow. Zeros are written; a new station has no rows until it opens."""
        counts = np.zeros((2, (self.days + 1) * self._slots, self._count), np.int64)
        for day in range(self.days):
            rides = self._rides(day)
            self._tally(counts[0], day, rides.entry, rides.pair // self._count)
            self._tally(counts[1], day, rides.exit, rides.pair % self._count)
        counts = counts[:, : -self._slots]
        in_service = np.tile(counts.reshape(-1, self._slots, self._count).any((0, 2)), self.days)
        has_opened = np.arange(counts.shape[1]) >= self._happenings.opening * self._slots
        slot, station = np.nonzero(in_service[:, None] & (has_opened[:, None] | ~self._layout.is_new))
        inflow, outflow = counts[:, slot, station]
        return pl.DataFrame(
            {"station": self._names.gather(station), "time": self._times(slot), "inflow": inflow, "outflow": outflow}
        )

    @cached_property
    def od(self) -> pl.DataFrame:
        """origin, destination, time, trips, stamped at entry. Zeros are left out."""
        return self._od("entry")

    @cached_property
    def od_by_exit(self) -> pl.DataFrame:
        """The same trips, stamped when they ended."""
        return self._od("exit")

    @cached_property
    def section_loads(self) -> pl.DataFrame:
        """from_station, to_station, line, time, passengers: riders whose train left `from_station` in the slot."""
        paths, sections = self._paths, self._layout.sections()
        counts = np.zeros(((self.days + 1) * self._slots, len(sections)), np.int64)
        for day in range(self.days):
            rides = self._rides(day)
            ride, leg = np.nonzero((paths.section >= 0)[rides.pair])
            at = rides.pair[ride], leg
            leaves = rides.boarding[ride] + 60 * paths.minutes_before[at]
            leaves += paths.changes_before[at] * rides.change_seconds[ride]
            self._tally(counts, day, leaves.astype(np.int32), paths.section[at])
        slot, section = np.nonzero(counts[: -self._slots])
        starts, ends, lines, _ = zip(*sections, strict=True)
        named = pl.DataFrame(
            {
                "from_station": self._names.gather(list(starts)),
                "to_station": self._names.gather(list(ends)),
                "line": lines,
            }
        )
        return named[section].with_columns(time=self._times(slot), passengers=counts[slot, section])

    def trips(self, days: int | None = None) -> pl.DataFrame:
        """Fare records of the first `days` days: card, entry_station, entry_time, exit_station, exit_time."""
        frames = []
        for day in range(min(days or self.days, self.days)):
            rides = self._rides(day)
            order = np.argsort(rides.entry, kind="stable")
            origin, destination = np.divmod(rides.pair[order], self._count)
            # A card's two rides lie half the day's rides apart, so that they cannot overlap.
            cards = (len(order) + 1) // 2
            card = self._rng(3, day).permutation(cards)[np.arange(len(order)) % max(cards, 1)]
            columns = {
                "card": "SIM" + pl.Series(card).cast(pl.String).str.zfill(7),
                "entry_station": self._names.gather(origin),
                "entry_time": self._moments(day * DAY_SECONDS + rides.entry[order].astype(np.int64)),
                "exit_station": self._names.gather(destination),
                "exit_time": self._moments(day * DAY_SECONDS + rides.exit[order].astype(np.int64)),
            }
            frames.append(pl.DataFrame(columns))
        return pl.concat(frames)

    def taps(self, days: int | None = None) -> pl.DataFrame:
        """The same records with one row per tap: card, station, time, direction (`entry` or `exit`)."""
        trips = self.trips(days)
        return pl.concat(
            trips.select("card", station=f"{gate}_station", time=f"{gate}_time", direction=pl.lit(gate))
            for gate in ("entry", "exit")
        ).sort("time", maintain_order=True)

    @cached_property
    def stations(self) -> pl.DataFrame:
        """station, line, lat, lon, opened, land_use, capacity (passengers an hour)."""
        layout = self._layout
        usual = self._demand.usual[0] * self._daily_entries
        busiest_hour = np.maximum(usual.sum(1), usual.sum(2)).max(0) * 60 / STEP_MINUTES
        return pl.DataFrame(
            {
                "station": self._names,
                "line": [
                    "|".join(line for line, stops in layout.lines.items() if station in stops)
                    for station in range(self._count)
                ],
                **coordinates(layout.metres),
                "opened": pl.Series([self.opening if is_new else None for is_new in layout.is_new], dtype=pl.Date),
                "land_use": layout.land_use,
                "capacity": _round_up(1.5 * busiest_hour),
            }
        )

    @cached_property
    def links(self) -> pl.DataFrame:
        """from_station, to_station, line, minutes, capacity (passengers an hour each way). One row for both ways."""
        sections = self._layout.sections()
        usual = self._demand.usual[0].reshape(-1, self._count**2) * self._daily_entries * 60 / STEP_MINUTES
        crosses = (self._paths.section[:, :, None] == np.arange(len(sections))).any(1)
        starts, ends, lines, minutes = zip(*sections, strict=True)
        links = pl.DataFrame(
            {
                "from_station": self._names.gather(list(starts)),
                "to_station": self._names.gather(list(ends)),
                "line": lines,
                "minutes": minutes,
                "capacity": _round_up(1.1 * (usual @ crosses).max(0)),
            }
        )
        return links.with_columns(pl.col("capacity").max().over("line")).gather_every(2)

    @cached_property
    def calendar(self) -> pl.DataFrame:
        """date, kind, name: one public holiday, where there is a week of data or more."""
        day = self._happenings.holiday
        rows = [] if day is None else [(self._happenings.moment(day).date(), "holiday", "Lantern Day")]
        return pl.DataFrame(rows, {"date": pl.Date, "kind": pl.String, "name": pl.String}, orient="row")

    @cached_property
    def events(self) -> pl.DataFrame:
        """station, start, end, name, kind, attendance: every fifth evening, up to the one after the data ends."""
        happenings = self._happenings
        rows = [
            (
                self.venue,
                *(happenings.moment(day, hour) for hour in EVENT_HOURS),
                f"Home match {number}",
                "match",
                crowd,
            )
            for number, (day, crowd) in enumerate(happenings.attendance.items(), 1)
        ]
        return pl.DataFrame(rows, ["station", "start", "end", "name", "kind", "attendance"], orient="row")

    @cached_property
    def closures(self) -> pl.DataFrame:
        """station, start, end: whole days, the end included."""
        days = [self._happenings.moment(day).date() for day in self._happenings.closure]
        rows = [(self._layout.names[self._layout.closed], days[0], days[-1])] if days else []
        return pl.DataFrame(rows, {"station": pl.String, "start": pl.Date, "end": pl.Date}, orient="row")

    @cached_property
    def weather(self) -> pl.DataFrame:
        """time, temperature, precipitation: hourly, and on for a week after the data ends. Only rain matters."""
        rain = self._happenings.rain
        warmth = 13 + drift(self._rng(4), (len(rain), 1), 0.7, 3.0) + 4 * np.cos((np.arange(24) - 15) * np.pi / 12)
        return pl.DataFrame(
            {
                "time": self._moments(np.arange(rain.size) * 3600),
                "temperature": warmth.ravel().round(1),
                "precipitation": rain.ravel(),
            }
        )

    @cached_property
    def places(self) -> pl.DataFrame:
        """category, lat, lon."""
        return scatter_places(self._layout, self._rng(5))

    @cached_property
    def bus_stops(self) -> pl.DataFrame:
        """lat, lon."""
        return scatter_bus_stops(self._layout, self._rng(6))

    def write(self, folder: Path | str) -> dict[str, Path]:
        """Write flows and OD as Parquet and the context as CSV. Returns each table's path by its name."""
        paths = {name: Path(folder) / f"{name}.parquet" for name in ("flows", "od")}
        paths |= {name: Path(folder) / f"{name}.csv" for name in _CONTEXT}
        for name, path in paths.items():
            with replacing(path) as scratch:
                if name in _CONTEXT:
                    getattr(self, name).write_csv(scratch, datetime_format="%Y-%m-%d %H:%M")
                else:
                    getattr(self, name).write_parquet(scratch)
        return paths

    def __repr__(self) -> str:
        return f"<simulated city: {self._count} stations, {self.days} days, {NEW_LINE} line from {self.opening}>"

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *stream])

    def _rides(self, day: int) -> Rides:
        """Drawn afresh from the day's own seed, which is cheaper than holding millions of them."""
        rng = self._rng(2, day)
        counts = rng.poisson(self._demand.on(day, self._daily_entries)).ravel()
        step, pair = np.divmod(np.repeat(np.arange(counts.size, dtype=np.int32), counts), self._count**2)
        within, boarding, change, leaving = (
            rng.integers(*seconds, len(pair), np.int32)
            for seconds in ((0, STEP_MINUTES * 60), _BOARDING, _CHANGE, _LEAVING)
        )
        entry = OPENS_HOUR * 3600 + step * (STEP_MINUTES * 60) + within
        riding = np.rint(self._paths.minutes * 60).astype(np.int32)[pair] + self._paths.changes[pair] * change
        return Rides(pair, entry, entry + boarding, change, entry + boarding + riding + leaving)

    def _tally(self, counts: np.ndarray, day: int, seconds: np.ndarray, column: np.ndarray) -> None:
        """Add one to counts[slot, column] for each passage, which may fall after midnight."""
        two_days = counts[day * self._slots : (day + 2) * self._slots]
        cell = seconds // (self.slot_minutes * 60) * counts.shape[1] + column
        two_days += np.bincount(cell, minlength=two_days.size).reshape(two_days.shape)

    def _od(self, stamp: str) -> pl.DataFrame:
        counts = np.zeros(((self.days + 1) * self._slots, self._count**2), np.int64)
        for day in range(self.days):
            rides = self._rides(day)
            self._tally(counts, day, getattr(rides, stamp), rides.pair)
        slot, pair = np.nonzero(counts[: -self._slots])
        return pl.DataFrame(
            {
                "origin": self._names.gather(pair // self._count),
                "destination": self._names.gather(pair % self._count),
                "time": self._times(slot),
                "trips": counts[slot, pair],
            }
        )

    def _times(self, slot: np.ndarray) -> pl.Series:
        return self._moments(slot * (self.slot_minutes * 60))

    def _moments(self, seconds: np.ndarray) -> pl.Series:
        return pl.Series(np.datetime64(self.start, "us") + seconds.astype("timedelta64[s]"))


def _round_up(passengers: np.ndarray) -> np.ndarray:
    return (np.ceil(passengers / 50) * 50).astype(np.int64)
