"""What each kind of context gains on real data, and how often the totals' intervals hold: context.py DATA [PART...]"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

import paxcast


def foreseen(path: Path) -> pl.DataFrame:
    """Observations, and each again as a perfect forecast of two weeks before: the most that weather can gain."""
    weather = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, try_parse_dates=True)
    return pl.concat([weather, weather.with_columns(issued=pl.col("time").dt.offset_by("-15d"))], how="diagonal")


def trials(data: Path) -> Iterator[tuple[str, dict, dict[str, dict]]]:
    """Each city's test, and the context to add to it, one kind after another."""
    yield "manila", {"start": "2013-12-01", "end": "2014-02-01", "horizon": "1d"}, {"calendar": {"country": "PH"}}
    test = {"start": "2024-09-01", "horizon": "1d", "timezone": "America/New_York"}
    yield "new_york", test, {"calendar": {"country": "US-NY"}, "events": {"events": data / "new_york/events.csv"}}
    added = {
        "calendar": {"country": "US-IL"},
        "events": {"events": data / "chicago/events.csv"},
        "weather, perfectly foreseen": {"weather": foreseen(data / "chicago/weather.parquet")},
    }
    yield "chicago", {"start": "2015-09-07", "end": "2016-09-05", "horizon": "14d"}, added
    folder = data / "bengaluru"
    added = {
        "calendar": {"country": "IN-KA"},
        "stations, timetable and surroundings": {
            "stations": folder / "stations.csv",
            "gtfs": folder / "gtfs.zip",
            "places": folder / "places.parquet",
            "bus_stops": folder / "bus_stops.txt",
        },
        "weather, perfectly foreseen": {"weather": foreseen(folder / "weather.parquet")},
    }
    yield "bengaluru", {"start": "2025-09-17", "horizon": "1d"}, added


def gains(data: Path, city: str) -> None:
    test, added = next(trial[1:] for trial in trials(data) if trial[0] == city)
    for kind, options in ({"nothing": {}} | added).items():
        test |= options
        wmape = paxcast.backtest(data / city / "flows.parquet", **test).scores["overall"]["wmape"].item()
        print(f"{city:10} + {kind:38} WMAPE {wmape:.2f}", flush=True)


def totals(data: Path, scratch: Path) -> None:
    """Chicago, 13 forecasts of 8 weeks over two years, from one fit."""
    flows, folder = pl.read_parquet(data / "chicago/flows.parquet"), data / "chicago"
    context = {"country": "US-IL", "events": folder / "events.csv", "stations": folder / "stations.csv"}
    cutoffs = [datetime(2014, 9, 1) + timedelta(weeks=8 * index) for index in range(13)]
    model, rows = scratch / "chicago.paxcast", []
    paxcast.fit(flows.filter(pl.col("time") < cutoffs[0]), out=model, horizon="8w", **context)
    for cutoff in cutoffs:
        result = paxcast.forecast(flows.filter(pl.col("time") < cutoff), "8w", model=str(model), **context)
        seen = flows.filter(pl.col("time").is_between(cutoff, cutoff + timedelta(weeks=8), "left"))
        lines = result.past.context.network.lines
        scopes = {
            "network": seen.with_columns(name=pl.lit("all")),
            "line": seen.join(lines, on="station").rename({"line": "name"}),
            "station": seen.rename({"station": "name"}),
        }
        for period, every in (("day", "1d"), ("month", "1mo")):
            for scope, table in scopes.items():
                start = pl.col("time").dt.truncate(every).clip(cutoff).dt.date().alias("start")
                sums = table.group_by("name", start).agg(actual=pl.col("inflow").sum())
                rows.append(
                    result.details["totals"].filter(period=period, scope=scope).join(sums, on=["name", "start"])
                )
    inside = 100 * pl.col("actual").is_between("lower", "upper").mean()
    print(pl.concat(rows).group_by("period", "scope", maintain_order=True).agg(rows=pl.len(), inside=inside.round(1)))


if __name__ == "__main__":
    root = Path(sys.argv[1])
    for part in sys.argv[2:] or ["manila", "new_york", "chicago", "bengaluru", "totals"]:
        with tempfile.TemporaryDirectory() as scratch:
            totals(root, Path(scratch)) if part == "totals" else gains(root, part)
