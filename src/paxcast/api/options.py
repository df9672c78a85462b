"""The options that every verb shares, once: for Python, for the command line and for `--config`."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict, get_type_hints

from paxcast.core.errors import OptionError

if TYPE_CHECKING:
    from paxcast.read import Reading

Source = Any
"""A path, a folder, a pattern, a list of those, or a Polars or pandas frame."""


class Flag(NamedTuple):
    metavar: str | None
    help: str


class ReadingOptions(TypedDict, total=False):
    """Answers to what a file cannot say for itself. Each is also a flag: `entry_code` is `--entry-code`."""

    column: Annotated[
        Mapping[str, str] | Sequence[str], Flag("PLAIN=NAME", "Name a column, like station=站名. Repeats.")
    ]
    timezone: Annotated[str, Flag("ZONE", "The city's zone, for clock changes and stamps with an offset.")]
    dates: Annotated[str, Flag("day-first|month-first", "How to read 03/04/2024.")]
    decimal: Annotated[str, Flag("point|comma", "The decimal mark, where 1.234 is unclear.")]
    sheet: Annotated[str, Flag("NAME", "Read only this sheet of a workbook.")]
    encoding: Annotated[str, Flag("NAME", "The text's encoding, if not UTF, GB18030 or Western.")]
    counters: Annotated[bool, Flag(None, "Whether the figures are running gate counters.")]
    entry_code: Annotated[str, Flag("CODES", "What the direction column calls an entry, like 1 or 21,23.")]
    exit_code: Annotated[str, Flag("CODES", "What it calls an exit.")]


class Options(ReadingOptions, total=False):
    """The context of DATA, and its clock."""

    config: Annotated[str | Path, Flag("FILE", "A TOML file that holds any of these flags.")]
    country: Annotated[str, Flag("CODE", "Public holidays and make-up workdays, such as CN or US-NY.")]
    calendar: Annotated[Source, Flag("FILE", "Your own days: date, and any of kind, name, opens, closes.")]
    stations: Annotated[Source, Flag("FILE", "station, and any of line, lat, lon, opened, closed, alias, ...")]
    links: Annotated[Source, Flag("FILE", "from_station, to_station, and any of line, minutes, capacity.")]
    gtfs: Annotated[str | Path, Flag("FILE", "A GTFS feed: stations, links and trains per hour.")]
    events: Annotated[Source, Flag("FILE", "station, start, end, and any of name, kind, attendance.")]
    closures: Annotated[Source, Flag("FILE", "station, start, end.")]
    weather: Annotated[Source, Flag("FILE", "time, then numbers or words. Rows past the data are forecasts.")]
    places: Annotated[Source, Flag("FILE", "lat, lon, and a category or an OpenStreetMap tag.")]
    bus_stops: Annotated[Source, Flag("FILE", "lat, lon.")]
    trips: Annotated[Source, Flag("FILE", "origin, destination, time, trips: OD beside the counts, for k-sp-lstm.")]
    opening_day: Annotated[str, Flag("DATE", "What if the stations that are not open yet open then?")]
    peaks: Annotated[str, Flag("HOURS", "Peak hours, for scores and station types. [07:00-09:00,17:00-19:00]")]
    every: Annotated[str | timedelta, Flag("SPAN", "Sum to wider slots, such as 30min or 1d.")]
    slot: Annotated[str | timedelta, Flag("SPAN", "The width of the data's own slots. [from the data]")]
    hours: Annotated[str, Flag("HOURS", "Service hours, such as 05:30-23:45. [from the data]")]
    day_starts: Annotated[str, Flag("TIME", "The start of the service day. [the quietest hour of the night]")]
    od: Annotated[bool, Flag(None, "From fare records or an ingested folder, forecast OD and not stations.")]
    delay: Annotated[str | timedelta, Flag("SPAN", "OD: how long until a trip's destination is known. [1h]")]
    stamp: Annotated[str, Flag("entry|exit", "OD: the end of the trip that the table is stamped at. [entry]")]


FLAGS: dict[str, Flag] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Options, include_extras=True).items()
}
READING_FLAGS = {name: flag for name, flag in FLAGS.items() if name in ReadingOptions.__optional_keys__}


def settled(options: Options) -> Options:
    """The options given, over those of the config file."""
    given = {name: value for name, value in options.items() if value is not None}
    merged = {**(_read_config(Path(options["config"])) if "config" in given else {}), **given}
    for name in merged.keys() - FLAGS.keys():
        close = difflib.get_close_matches(name, FLAGS, 1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"The options are: {', '.join(FLAGS)}."
        raise OptionError(f"There is no option {name!r}. {remedy}")
    return merged  # type: ignore[return-value]


def reading_of(options: ReadingOptions) -> Reading:
    from paxcast.read import Reading, parse_columns

    named = options.get("column") or {}
    columns = dict(named) if isinstance(named, Mapping) else parse_columns([named] if isinstance(named, str) else named)
    return Reading(columns, **{name: options.get(name) for name in READING_FLAGS.keys() - {"column"}})  # type: ignore[arg-type]


def _read_config(path: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise OptionError(
            f'Cannot read --config {path}: {error}. Write one flag a line, as in country = "CN".'
        ) from error
    config = {name.replace("-", "_"): value for name, value in written.items()}
    for name in config.keys() & FLAGS.keys() - {"column", "od", "counters"}:
        # Files are named from where the config is, so that it works from any folder.
        config[name] = path.parent / str(config[name]) if FLAGS[name].metavar == "FILE" else str(config[name])
    return config


def listed(values: str | Sequence[str]) -> list[str]:
    """An option that may be given once or several times."""
    return list(dict.fromkeys(map(str, [values] if isinstance(values, str | int) else values)))
