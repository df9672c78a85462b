"""The options that every verb shares, once: for Python, for the command line and for `--config`."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from paxcast.core.errors import OptionError
from paxcast.core.flags import Flag, Source, flags_of
from paxcast.data.read_keywords import ReadKeywords


class Options(ReadKeywords, total=False):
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


FLAGS = flags_of(Options)


def resolve_options(options: Options) -> Options:
    """The options given, over those of the config file."""
    given = {name: value for name, value in options.items() if value is not None}
    merged = {**(_read_config(Path(options["config"])) if "config" in given else {}), **given}
    for name in merged.keys() - FLAGS.keys():
        close = difflib.get_close_matches(name, FLAGS, 1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"The options are: {', '.join(FLAGS)}."
        raise OptionError(f"There is no option {name!r}. {remedy}")
    return merged  # type: ignore[return-value]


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
