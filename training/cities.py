"""The cities that the network learns from, without the days on which the product is scored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import paxcast
from paxcast.core.clock import DAY, moment
from paxcast.core.past import Past
from paxcast.simulate import simulate_city

SIMULATED = "simulated"
_EVER = "2100-01-01"


@dataclass(frozen=True)
class Source:
    publisher: str
    country: str
    held_back: tuple[tuple[str, str], ...] = ()
    """The first and the last day of each test period."""
    events: bool = False


def _from_october(*years: int) -> tuple[tuple[str, str], ...]:
    return tuple((f"{year - 1}-10-01", f"{year}-12-31") for year in years)


SOURCES = {
    "hangzhou": Source("Hangzhou Metro", "CN", (("2019-01-21", _EVER),)),
    "beijing": Source("Zhang et al., from Beijing Subway records", "CN", (("2016-03-28", _EVER),)),
    "taipei": Source(
        "Taipei Metro", "TW", (("2019-10-14", "2019-11-04"), ("2020-01-31", "2020-02-28"), ("2021-05-10", "2021-06-07"))
    ),
    "shanghai": Source("UCTB", "CN", (("2016-09-12", "2016-09-26"),)),
    "chongqing": Source("UCTB", "CN", (("2017-05-22", "2017-06-12"),)),
    "manila": Source(
        "MRT-3",
        "PH",
        (
            ("2013-03-13", "2013-03-21"),
            ("2013-04-05", "2013-04-07"),
            ("2013-06-03", "2013-06-10"),
            ("2013-12-01", "2014-02-01"),
            ("2014-07-22", "2014-07-24"),
        ),
    ),
    "new_york": Source("MTA", "US-NY", (("2024-09-01", _EVER),), events=True),
    "bengaluru": Source("BMRCL", "IN-KA", (("2025-08-11", "2025-08-19"), ("2025-09-22", "2025-09-29"))),
    "boston": Source("MBTA", "US-MA"),
    "daejeon": Source("Daejeon Transit", "KR"),
    "chicago": Source("CTA", "US-IL", (*_from_october(2011, 2013, 2015), ("2015-09-07", _EVER)), events=True),
    "bart": Source(
        "BART",
        "US-CA",
        (
            *_from_october(2012, 2015, 2018),
            ("2003-06-22", "2003-07-20"),
            ("2011-02-19", "2011-03-19"),
            ("2017-03-25", "2017-04-22"),
            ("2021-03-01", "2021-04-12"),
        ),
    ),
    "chennai": Source("CMRL", "IN-TN"),
}


def _load(flows: Path, **options: Any) -> Past:
    return paxcast.load(flows, **options).past


def read_source(data: Path, city: str, width: int) -> Past:
    """All of a city's counts, in slots of `width` minutes."""
    source, folder = SOURCES[city], data / city
    files = sorted(folder.glob("flows*.parquet"))
    flows = next((file for file in files if file.stem == f"flows_{width}min"), files[0])
    past = _load(flows, country=source.country, **({"events": folder / "events.csv"} if source.events else {}))
    counts = past.counts if width == past.clock.width else past.counts.widened(width)
    return Past(counts, past.context, counts.end)


def load_source(data: Path, city: str, width: int) -> Past:
    """What may be learned from: the days of the test periods are missing."""
    past = read_source(data, city, width)
    counts = past.counts
    days, values = counts.clock.first_day + np.arange(len(counts.values)), counts.values.copy()
    for period in SOURCES[city].held_back:
        first, last = (moment(date.fromisoformat(day)) // DAY for day in period)
        values[(days >= first) & (days <= last)] = np.nan
    return Past(replace(counts, values=values), past.context, counts.end)


def simulated(seed: int, width: int) -> Past:
    """A small city with matches, a holiday and a closure. It stands in for slots narrower than any real ones."""
    city = simulate_city(seed, 49, stations=20, daily_entries=8000, slot_minutes=width)
    with TemporaryDirectory() as folder:
        flows = Path(folder) / "flows.parquet"
        city.flows.write_parquet(flows)
        context = {name: getattr(city, name) for name in ("calendar", "events", "closures", "stations", "links")}
        return _load(flows, **context)
