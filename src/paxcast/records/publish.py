"""Writing the files that users read, one day at a time, from a folder's parts."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from paxcast.records.cleaning import REASONS
from paxcast.records.records import DAY_SECONDS, wall_clock
from paxcast.records.store import Manifest
from paxcast.records.tally import TABLES

LONGEST_NIGHT = timedelta(hours=12)
"""Where nobody enters anywhere for longer, the records are missing or the system was shut: no zeros are written."""


def publish(manifest: Manifest, parts: Path, staged: Path) -> None:
    def tables(kind: str, days: list[int]) -> list[pl.DataFrame]:
        names = (part.tables.get(kind) for day in days if day in manifest.days for part in manifest.days[day].all_parts)
        return [pl.read_ipc((parts / name).read_bytes()).cast(TABLES[kind]) for name in names if name]

    def od() -> Iterator[pl.DataFrame]:
        for day in sorted(manifest.days):
            if len(found := tables("od", [day])) > 1:
                keys = ["time", "origin", "destination"]
                found = [pl.concat(found).group_by(keys).sum().sort(keys)]
            yield from found

    def flows(by_ticket: bool) -> Iterator[pl.DataFrame]:
        for day in sorted({day + step for day in manifest.days for step in (-1, 0, 1)}):
            # A trip is filed under its entry, so a day's exits may be in the part of the day before.
            if nearby := tables("flows", [day - 1, day, day + 1]):
                yield _day_of_flows(pl.concat(nearby), day, manifest, last, by_ticket)

    summary = ledger_of(manifest)
    last = datetime.fromisoformat(summary["last_record"])
    sides = ["time", "inflow", "outflow"]
    _sink(staged / "flows.parquet", lambda: flows(False), "flows", ["station", *sides])
    if manifest.rules.by_ticket:
        _sink(staged / "flows_by_ticket.parquet", lambda: flows(True), "flows", ["station", "ticket_type", *sides])
    if manifest.exits_recorded:
        _sink(staged / "od.parquet", od, "od", ["origin", "destination", "time", "trips"])
    (staged / "cleaning.json").write_text(json.dumps(summary, indent=2) + "\n")


def _sink(path: Path, days: Callable[[], Iterator[pl.DataFrame]], kind: str, columns: list[str]) -> None:
    schema = pl.Schema({name: TABLES[kind][name] for name in columns})
    register_io_source(lambda *_: (day.select(columns) for day in days()), schema=schema).sink_parquet(path)


def _day_of_flows(nearby: pl.DataFrame, day: int, manifest: Manifest, last: datetime, by_ticket: bool) -> pl.DataFrame:
    every, zone, time = manifest.rules.every, manifest.rules.timezone, pl.col("time")
    start = wall_clock(day * DAY_SECONDS)
    keys = ["time", "station", *(["ticket_type"] if by_ticket else [])]
    today = nearby.filter(time.dt.date() == start.date()).group_by(keys).agg(pl.col("inflow", "outflow").sum())
    if not by_ticket:
        busy = nearby.filter(pl.col("inflow") > 0)["time"].unique().sort()
        slots = pl.datetime_range(start, start + timedelta(days=1), every, closed="left", eager=True).alias("time")
        if zone and every < timedelta(days=1):  # the hour that spring skips has no slots
            slots = slots.filter(
                slots.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null").is_not_null()
            )
        around = slots.to_frame().join_asof(busy.alias("before").to_frame(), left_on="time", right_on="before")
        around = around.join_asof(busy.alias("after").to_frame(), left_on="time", right_on="after", strategy="forward")
        covered = around.filter(pl.col("after") - pl.col("before") <= LONGEST_NIGHT + every).select("time")
        grid = covered.join(today.select("station").unique(), how="cross")
        today = today.join(grid, on=keys, how="full", coalesce=True).fill_null(0)
    return today.sort(keys).with_columns(
        inflow=pl.when(time <= last).then("inflow"),
        outflow=pl.when(pl.lit(nearby["outflow"].sum() > 0)).then("outflow"),
    )


def ledger_of(manifest: Manifest) -> dict[str, Any]:
    """The content of cleaning.json."""
    parts, records = manifest.parts(), Counter[str]()
    for part in parts:
        records.update(part.ledger)
    return {
        "read": records.total(),
        "kept": records["kept"],
        "dropped": {reason: records[reason] for reason in REASONS if records[reason]},
        "first_record": min((wall_clock(part.first).isoformat() for part in parts if part.first), default=None),
        "last_record": max((wall_clock(part.last).isoformat() for part in parts if part.last), default=None),
    }
