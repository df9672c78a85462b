"""Stations, links and trains per hour from a GTFS feed."""

from __future__ import annotations

import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.nearby import first_of_each_site, pairs_within
from paxcast.read.settings import SETTINGS

MOST_FILE_BYTES = 4 * 2**30
MOST_CALLS = 50_000_000
"""Calls at stations once `frequencies.txt` is written out run by run."""

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# The columns used from each file: those it must have, then those it may.
_COLUMNS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "stops": (("stop_id",), ("stop_name", "stop_lat", "stop_lon", "parent_station")),
    "routes": (("route_id", "route_type"), ("route_short_name", "route_long_name")),
    "trips": (("trip_id", "route_id", "service_id"), ("direction_id",)),
    "stop_times": (
        ("trip_id", "stop_id", "stop_sequence"),
        ("arrival_time", "departure_time", "pickup_type", "drop_off_type"),
    ),
    "calendar": (("service_id", *_WEEKDAYS, "start_date", "end_date"), ()),
    "calendar_dates": (("service_id", "date", "exception_type"), ()),
    "frequencies": (("trip_id", "start_time", "end_time", "headway_secs"), ()),
    "transfers": ((), ("from_stop_id", "to_stop_id", "transfer_type", "min_transfer_time")),
}
_REQUIRED = ("stops", "routes", "trips", "stop_times")
# Tram, metro, rail, cable tram, funicular and monorail, then their extended route types.
_RAIL_TYPES = [0, 1, 2, 5, 7, 12, *range(100, 200), *range(300, 700), *range(900, 1000), *range(1400, 1500)]
_REMEDY = "Check the feed with a GTFS validator, or give --stations and --links instead."


@dataclass(frozen=True)
class Timetable:
    stations: pl.DataFrame
    """station, name, line (a|b), lat, lon, stop_id, platform_ids (a|b)."""
    links: pl.DataFrame
    """from_station, to_station, line, minutes: one row for both ways. The line of a footpath is `walk`."""
    trains: pl.DataFrame
    """station, weekday (Monday 0), hour, direction, trains: calls in a usual week, on the wall clock."""
    notes: list[str]


def read_gtfs(path: str | Path) -> Timetable:
    """Read a zipped or unpacked feed. Where it has rail routes, its other routes are left out."""
    feed, notes = _read_files(Path(path)), list[str]()
    trips = _trips(feed, notes)
    stops = _stops(feed["stops"], feed["stop_times"].join(trips, on="trip_id", how="semi"))
    calls = _calls(feed["stop_times"], trips, stops, notes)
    runs = _runs(calls, feed["frequencies"])
    stations = _stations(calls, stops, notes)
    names = dict(stations.select("stop_id", "station").iter_rows())
    week = _usual_week(feed, runs.join(trips, on="trip_id"), notes)
    transfers = feed["transfers"] if len(feed["transfers"]) else _short_walks(stations, feed["transfers"])
    links = pl.concat([_links(calls), _footpaths(transfers, stops, list(names))])
    return Timetable(
        stations,
        links.with_columns(pl.col("from_station", "to_station").replace_strict(names)),
        _trains(calls, runs, week).with_columns(pl.col("station").replace_strict(names, return_dtype=pl.String)),
        notes,
    )


def _read_files(path: Path) -> dict[str, pl.DataFrame]:
    """The files that are used, typed. One that is absent is an empty table."""
    if not path.exists():
        raise DataError(f"There is no GTFS feed at {path}. Give a zip file, or the folder it unpacks to.")
    try:
        with ExitStack() as stack:
            files: list[tuple[Path | zipfile.Path, int]]
            if path.is_dir():
                files = [(file, file.stat().st_size) for file in path.iterdir()]
            else:
                # Zipping a folder puts the files one level down, so go by their last name, the topmost winning.
                archive = stack.enter_context(zipfile.ZipFile(path))
                entries = sorted(archive.infolist(), key=lambda entry: -len(PurePosixPath(entry.filename).parts))
                files = [(zipfile.Path(archive, entry.filename), entry.file_size) for entry in entries]
            found = {file.name.lower(): (file, size) for file, size in files}
            if absent := [f"{name}.txt" for name in _REQUIRED if f"{name}.txt" not in found]:
                raise DataError(f"The GTFS feed {path} has no {' or '.join(absent)}. {_REMEDY}")
            return {name: _parse(name, *found.get(f"{name}.txt", (None, 0))) for name in _COLUMNS}
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"Cannot open {path} as a GTFS feed: {error}. Give the whole zip file, or the folder it unpacks to."
        ) from error


def _parse(name: str, file: Path | zipfile.Path | None, size: int) -> pl.DataFrame:
    needed, optional = _COLUMNS[name]
    if size > MOST_FILE_BYTES:
        raise DataError(f"GTFS {name}.txt is over {MOST_FILE_BYTES >> 30} GiB. Cut the feed down to your city first.")
    content = (file and file.read_bytes().strip()) or ",".join(needed + optional).encode()
    try:
        table = pl.read_csv(content, infer_schema=False, truncate_ragged_lines=True).rename(str.strip)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"Cannot read GTFS {name}.txt ({cause}). Save it as UTF-8 text with commas.") from error
    if absent := [column for column in needed if column not in table.columns]:
        raise DataError(
            f"GTFS {name}.txt has no column {', '.join(absent)}. Its first line must name the columns, "
            f"in lower case and with commas between; it has: {', '.join(table.columns)[:200]}"
        )
    table = table.with_columns(pl.lit(None, pl.String).alias(column) for column in optional if column not in table)
    table = table.select(map(_typed, needed + optional)).filter(pl.any_horizontal(pl.all().is_not_null()))
    # On-demand trips name an area instead of a stop.
    table = table.drop_nulls("stop_id") if name == "stop_times" else table
    if table.is_empty() and name in _REQUIRED:
        raise DataError(f"GTFS {name}.txt has no rows. {_REMEDY}")
    for column in needed:
        if blank := table[column].null_count():
            form = {pl.Date: " (write dates as 20250131)", pl.Duration: " (write times as 08:15:00)"}
            fault = f"is empty or unreadable{form.get(type(table[column].dtype), '')}"
            raise DataError(f"GTFS {name}.txt has {blank:,} rows whose {column} {fault}. {_REMEDY}")
    return table


def _typed(column: str) -> pl.Expr:
    """A column in the type that the end of its name implies, null where it is unreadable."""
    text = pl.col(column).str.strip_chars().replace("", None)
    if column in _WEEKDAYS or column.endswith(("_type", "_sequence", "_secs", "direction_id", "transfer_time")):
        return text.cast(pl.Int32, strict=False)
    if column.endswith("_time"):  # hours may run past 24
        clock = (text.str.split_exact(":", 2).struct[part].cast(pl.Int64, strict=False) for part in range(3))
        return pl.duration(hours=next(clock), minutes=next(clock), seconds=next(clock)).alias(column)
    if column.endswith("date"):
        return text.str.to_date("%Y%m%d", strict=False)
    return text.cast(pl.Float64, strict=False).fill_nan(None) if column.endswith(("_lat", "_lon")) else text


def _trips(feed: dict[str, pl.DataFrame], notes: list[str]) -> pl.DataFrame:
    routes = feed["routes"].unique("route_id", keep="first")
    if stray := feed["trips"].join(routes, on="route_id", how="anti").height:
        notes.append(f"GTFS: left out {stray:,} trips whose route is not in routes.txt.")
    rail = routes.filter(pl.col("route_type").is_in(_RAIL_TYPES))
    if 0 < rail.height < routes.height:
        notes.append(f"GTFS: kept the {rail.height:,} rail routes and left out {routes.height - rail.height:,} others.")
        routes = rail
    line = pl.coalesce("route_short_name", "route_long_name", "route_id").str.replace_all("|", "/", literal=True)
    return feed["trips"].unique("trip_id", keep="first").join(routes.select("route_id", line=line), on="route_id")


def _stops(stops: pl.DataFrame, stop_times: pl.DataFrame) -> pl.DataFrame:
    """Each stop with `station`: the id of its parent, or of the first stop of its name close by, or else its own."""
    stops = stops.unique("stop_id", keep="first").sort("stop_id")
    loose = stops.filter(pl.col("parent_station").is_null()).join(stop_times, on="stop_id", how="semi")
    loose = loose.drop_nulls(["stop_name", "stop_lat", "stop_lon"]).sort("stop_id")
    first = loose["stop_id"].gather(first_of_each_site(loose["stop_name"], loose["stop_lat"], loose["stop_lon"]))
    return stops.with_columns(station=pl.coalesce("parent_station", pl.col("stop_id").replace(loose["stop_id"], first)))


def _short_walks(stations: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    """For a feed with no transfers.txt: changes between stations close by that share no line."""
    placed = stations.drop_nulls(["lat", "lon"]).with_columns(pl.col("line").str.split("|"))
    one, two = (placed[rows] for rows in pairs_within(placed["lat"], placed["lon"], SETTINGS.walk_metres).T)
    walks = pl.DataFrame({"from_stop_id": one["stop_id"], "to_stop_id": two["stop_id"]})
    return pl.concat(
        [like, walks.filter(one["line"].list.set_intersection(two["line"]).list.len() == 0)], how="diagonal"
    )


def _calls(stop_times: pl.DataFrame, trips: pl.DataFrame, stops: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Each trip's calls in order, with `second` after the service day's midnight and the trip's `direction`."""
    passes = pl.col("pickup_type").eq_missing(1) & pl.col("drop_off_type").eq_missing(1)
    listed = stop_times.join(trips, on="trip_id").filter(~passes).unique(["trip_id", "stop_sequence"], keep="first")
    calls = listed.join(stops.select("stop_id", "station"), on="stop_id").sort("trip_id", "stop_sequence")
    if calls.is_empty():
        raise DataError(f"No row of GTFS stop_times.txt matches a trip, a route and a stop by id. {_REMEDY}")
    if stray := listed.height - calls.height:
        notes.append(f"GTFS: left out {stray:,} stop times whose stop is not in stops.txt.")
    # A train's last departure may follow a long rest at the terminus.
    is_last = pl.col("trip_id").ne_missing(pl.col("trip_id").shift(-1))
    arrival, departure = "arrival_time", "departure_time"
    moment = pl.when(is_last).then(pl.coalesce(arrival, departure)).otherwise(pl.coalesce(departure, arrival))
    calls = calls.with_columns(second=moment.dt.total_seconds())
    calls = calls.with_columns(pl.col("second").interpolate().over("trip_id").cast(pl.Int64))
    timed = calls.drop_nulls("second")
    if timed.is_empty():
        raise DataError(f"GTFS stop_times.txt has no times that can be read. Write them as 08:15:00. {_REMEDY}")
    if untimed := calls.height - timed.height:
        notes.append(f"GTFS: left out {untimed:,} stop times with no readable time at the start or end of a trip.")
    calls = timed.filter(pl.struct("trip_id", "station").ne_missing(pl.struct("trip_id", "station").shift()))
    calls = calls.with_columns(position=pl.int_range(pl.len()).over("trip_id"))

    # With no direction_id, a trip runs with or against its line's longest trip.
    longest = calls.group_by("line").agg(pl.col("trip_id").get(pl.col("position").arg_max()))
    order = calls.join(longest, on="trip_id", how="semi").group_by("line", "station").agg(order=pl.min("position"))
    against = pl.col("order").drop_nulls().diff().sign().sum().over("trip_id") < 0
    given = pl.when(pl.col("direction_id").is_in([0, 1])).then("direction_id")
    return (
        calls.join(order, on=["line", "station"], how="left", maintain_order="left")
        .with_columns(direction=pl.coalesce(given, against.cast(pl.Int8)))
        .select("trip_id", "service_id", "line", "direction", "stop_id", "station", "position", "second")
    )


def _runs(calls: pl.DataFrame, frequencies: pl.DataFrame) -> pl.DataFrame:
    """trip_id, shift: one row a run, `shift` seconds later than the trip's own stop times."""
    if frequencies.filter(pl.col("headway_secs") <= 0).height:
        raise DataError(f"GTFS frequencies.txt has a headway_secs of zero or less. {_REMEDY}")
    trips = calls.group_by("trip_id").agg(first=pl.min("second"), calls=pl.len())
    periods = frequencies.unique().join(trips, on="trip_id")
    start, end = (pl.col(column).dt.total_seconds() - pl.col("first") for column in ("start_time", "end_time"))
    if periods.select(((end - start).clip(0) / pl.col("headway_secs") * pl.col("calls")).sum()).item() > MOST_CALLS:
        raise DataError(f"GTFS frequencies.txt comes to over {MOST_CALLS:,} calls. Is headway_secs in seconds?")
    repeated = periods.filter(end > start).select("trip_id", shift=pl.int_ranges(start, end, "headway_secs"))
    once = trips.join(periods, on="trip_id", how="anti").select("trip_id", shift=pl.lit(0, pl.Int64))
    return pl.concat([once, repeated.explode("shift")])


def _stations(calls: pl.DataFrame, stops: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    served = calls.select("stop_id", "line").unique().join(stops, on="stop_id").sort("stop_id", "line")
    platforms = served.group_by(stop_id="station").agg(
        pl.col("line").unique().sort().str.join("|"),
        pl.first("stop_name", "stop_lat", "stop_lon").name.prefix("platform_"),
        platform_ids=pl.col("stop_id").unique().sort().str.join("|"),
    )
    name = pl.coalesce("stop_name", "platform_stop_name", "stop_id")
    stations = platforms.join(stops, on="stop_id", how="left").select(
        pl.when(name.is_unique()).then(name).otherwise(pl.format("{} ({})", name, "stop_id")).alias("station"),
        name.alias("name"),
        "line",
        *(pl.coalesce(f"stop_{x}", f"platform_stop_{x}").round(6).alias(x) for x in ("lat", "lon")),
        "stop_id",
        "platform_ids",
    )
    stations = stations.sort("station")
    if unplaced := stations.filter(pl.col("lat").is_null() | pl.col("lon").is_null()).height:
        notes.append(f"GTFS: {unplaced:,} stations have no readable stop_lat and stop_lon.")
    if len(shared := stations.filter(pl.col("station") != pl.col("name"))["station"]):
        notes.append(f"GTFS: {len(shared):,} stations share a name, so each has its id added, as in {shared[0]}.")
    return stations


def _either_way(first: str, second: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.min_horizontal(first, second).alias("from_station"), pl.max_horizontal(first, second).alias("to_station")


def _links(calls: pl.DataFrame) -> pl.DataFrame:
    key = ["from_station", "to_station", "line"]
    minutes = (pl.col("second_next") - pl.col("second")) / 60
    hops = calls.with_columns(pl.col("station", "second").shift(-1).over("trip_id").name.suffix("_next"))
    hops = hops.drop_nulls("station_next").with_columns(*_either_way("station", "station_next"), minutes=minutes)
    links = hops.group_by(key).agg(pl.col("minutes").filter(pl.col("minutes") >= 0).median().clip(0.5).round(2))

    # A train that skips stations runs over the same track as one that calls, so its hop is not a link of its own.
    # The long way round a loop is no such run: it takes far longer, or includes the hop itself.
    patterns = (
        calls.group_by("trip_id", "line", maintain_order=True).agg("station").unique(["line", "station"], keep="first")
    )
    stopping = calls.join(patterns, on="trip_id", how="semi")
    rides = stopping.join(stopping, on="trip_id", suffix="_next").filter(pl.col("position_next") > pl.col("position"))
    rides = rides.group_by("trip_id", "line", *_either_way("station", "station_next")).agg(
        hops=(pl.col("position_next") - pl.col("position")).min(), slow_minutes=minutes.min()
    )
    skips = rides.join(links, on=key).filter(pl.col("hops") > 1, pl.col("slow_minutes") <= 2.5 * pl.col("minutes"))
    return links.join(skips, on=key, how="anti").sort("line", "from_station", "to_station")


def _footpaths(transfers: pl.DataFrame, stops: pl.DataFrame, served: list[str]) -> pl.DataFrame:
    """Changes between separate stations, without which some feeds' lines never meet."""
    station = dict(stops.filter(pl.col("station").is_in(served)).select("stop_id", "station").iter_rows())
    ends = pl.col("from_stop_id", "to_stop_id").replace_strict(station, default=None, return_dtype=pl.String)
    return (
        transfers.with_columns(ends)
        .filter(pl.col("from_stop_id") != pl.col("to_stop_id"), pl.col("transfer_type").fill_null(0) <= 2)
        .group_by(*_either_way("from_stop_id", "to_stop_id"))
        .agg(line=pl.lit("walk"), minutes=(pl.mean("min_transfer_time") / 60).fill_null(SETTINGS.walk_minutes).round(2))
        .sort("from_station", "to_station")
    )


def _usual_week(feed: dict[str, pl.DataFrame], runs: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """weekday, service_id: what runs on each weekday's middling date, so that holidays and works do not count."""
    size = runs.group_by("service_id").len("runs")
    calendar, changes = (feed[name].join(size, on="service_id", how="semi") for name in ("calendar", "calendar_dates"))
    # Services often run until 2099, so look at a year of each.
    year = pl.date_ranges("start_date", pl.min_horizontal("end_date", pl.col("start_date").dt.offset_by("363d")))
    days = pl.concat([calendar.select(date=year.explode()), changes[["date"]]]).drop_nulls().unique()
    days, day, key = days.top_k(3 * 364, by="date"), pl.col("date"), ["date", "service_id"]
    usual = days.join_where(calendar, day >= pl.col("start_date"), day <= pl.col("end_date"))
    usual = usual.filter(pl.concat_list(_WEEKDAYS).list.get(day.dt.weekday() - 1) == 1)
    added, removed = (changes.filter(exception_type=kind).select(key) for kind in (1, 2))
    active = pl.concat([usual.select(key), added]).unique().join(removed, on=key, how="anti").join(days, on="date")
    if active.is_empty():
        notes.append("GTFS: the calendar gives no day on which these trips run, so each is counted on every day.")
        return pl.DataFrame({"weekday": range(7)}).join(size.drop("runs"), how="cross")
    dated = active.join(size, on="service_id").group_by("date").agg("service_id", pl.sum("runs"))
    dated = days.join(dated, on="date", how="left").fill_null(0).sort("date").upsample("date", every="1d")
    # Weeks in which most services have lapsed, or not begun, say nothing of a usual week.
    week_runs = pl.col("runs").sum().over((pl.col("date") - pl.min("date")).dt.total_days() // 7)
    return (
        dated.filter(2 * week_runs >= week_runs.max())
        .sort("runs", "date")
        .group_by(weekday=pl.col("date").dt.weekday().cast(pl.Int64) - 1)
        .agg(pl.col("service_id").get(pl.len() // 2))
        .explode("service_id")
    )


def _trains(calls: pl.DataFrame, runs: pl.DataFrame, week: pl.DataFrame) -> pl.DataFrame:
    by_service = (
        calls.join(runs, on="trip_id")
        .group_by("service_id", "station", "direction", hour=(pl.col("second") + pl.col("shift")) // 3600)
        .len("trains")
    )
    weekday = (pl.col("weekday") + pl.col("hour") // 24) % 7
    return (
        by_service.join(week, on="service_id")
        .group_by("station", weekday, pl.col("hour") % 24, "direction")
        .agg(pl.sum("trains"))
        .cast({"direction": pl.Int64, "trains": pl.Int64})
        .sort("station", "weekday", "hour", "direction")
    )
