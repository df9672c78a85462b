"""Between UTC and a city's wall clock, by the tzdata package.

Polars and the operating system each carry their own table of zones, which may predate a change of the law.
Times are naive on both sides.
"""

from __future__ import annotations

from bisect import bisect_left
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

_DAY = 86_400
_MICRO = 1_000_000
_YEARS = (1970, 2100)
"""Times outside these years keep the offset of the nearest one."""


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="utf-8").split())


@cache
def zone_info(zone: str) -> ZoneInfo:
    with files("tzdata.zoneinfo").joinpath(zone).open("rb") as file:
        return ZoneInfo.from_file(file, zone)


def to_local(utc: pl.Series, zone: str) -> pl.Series:
    micros = _micros(utc)
    starts, offsets = _offsets(utc, zone)
    return _shifted(utc, offsets[np.searchsorted(starts[1:], micros, "right")])


def to_utc(local: pl.Series, zone: str, ambiguous: Literal["earliest", "latest", "null"] = "earliest") -> pl.Series:
    """Null for a time that the clocks skipped. `ambiguous` picks the pass of an hour that they repeated."""
    micros = _micros(local)
    starts, offsets = _offsets(local, zone)
    # On the wall clock, the stretches of one offset overlap in autumn and leave a gap in spring.
    first = np.searchsorted(starts[1:] + offsets[:-1], micros, "right")
    last = np.searchsorted(starts[1:] + offsets[1:], micros, "right")
    unknown = first != last if ambiguous == "null" else first > last
    return _shifted(local, -offsets[last if ambiguous == "latest" else first]).set(pl.Series(unknown), None)


def clocks_go_back(local: pl.Series, zone: str | None) -> pl.Series:
    """Whether each time came twice. With no zone, any small hour of a Sunday in the season for it may have."""
    if zone:
        return to_utc(local, zone, "null").is_null() & to_utc(local, zone).is_not_null()
    return local.dt.month().is_in([4, 10, 11]) & (local.dt.weekday() == 7) & local.dt.hour().is_between(1, 3)


def _micros(times: pl.Series) -> np.ndarray:
    return times.cast(pl.Datetime("us")).to_physical().fill_null(0).to_numpy()


def _shifted(times: pl.Series, micros: np.ndarray) -> pl.Series:
    return times.cast(pl.Datetime("us")) + pl.Series(micros).cast(pl.Duration("us"))


def _offsets(times: pl.Series, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The instants from which each offset holds, and the offsets, over the years of these times."""
    ends = pl.Series([times.to_physical().min(), times.to_physical().max()], dtype=pl.Int64).cast(times.dtype)
    first, last = np.clip(ends.dt.year().fill_null(_YEARS[0]).to_numpy() + np.array([-1, 1]), *_YEARS)
    changes = np.array([change for year in range(first, last + 1) for change in _changes(zone, year)]) * _MICRO
    return changes[:, 0], changes[:, 1]


@cache
def _changes(zone: str, year: int) -> list[tuple[int, int]]:
    """Seconds since 1970 and the offset from then on: at the year's start, and at each change within it."""

    def offset(second: int) -> int:
        return int(datetime.fromtimestamp(second, zone_info(zone)).utcoffset().total_seconds())  # type: ignore[union-attr]

    start, end = (int(np.datetime64(str(edge), "s").astype(np.int64)) for edge in (year, year + 1))
    changes = [(start, offset(start))]
    for day in range(start, end, _DAY):
        if (new := offset(day + _DAY)) != changes[-1][1]:
            changes.append((day + bisect_left(range(day, day + _DAY), True, key=lambda at: offset(at) == new), new))
    return changes
