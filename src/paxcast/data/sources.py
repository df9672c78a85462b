"""DATA of any kind as tables of counts: read as it is, or ingested first."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import polars as pl

from paxcast.core.clock import DAY, minutes, moment
from paxcast.core.errors import OptionError
from paxcast.core.flags import Source
from paxcast.core.spans import parse_duration
from paxcast.data.options import Options
from paxcast.data.read_keywords import read_options
from paxcast.read import read_data
from paxcast.records import Ingested, Rules, ingest_records, is_ingested, open_ingested


@dataclass
class Tables:
    counts: pl.DataFrame
    """Of stations, of pairs or of years. The rest comes from fare records only."""
    notes: list[str] = field(default_factory=list)
    flows: pl.DataFrame | None = None
    """The gate counts, beside OD."""
    ended: pl.DataFrame | None = None
    rides: pl.DataFrame | None = None
    width: int | None = None
    ends: int | None = None
    """When the records stop, which may be inside a slot."""
    timezone: str | None = None
    cleaning: dict[str, Any] | None = None

    @property
    def annual(self) -> bool:
        return "year" in self.counts.columns


def read_tables(data: Source, options: Options, before: date | None = None) -> Tables:
    """Ride times are measured on the days `before` a backtest begins."""
    if isinstance(data, str | os.PathLike) and is_ingested(data):
        return _from_ingested(open_ingested(data), options, before, [])
    reading = read_options(options)
    found = read_data(data, reading)
    if found.job != "records":
        if options.get("od") and found.job != "od":
            raise OptionError(
                "--od needs fare records, or a table with origin and destination. These counts have neither."
            )
        return Tables(found.table, list(found.notes))
    every = parse_duration(options.get("every", "15min"), "--every")
    # Slots above an hour follow the service day, which only the counts can show, so they are summed later.
    rules = Rules(
        every=every if every <= timedelta(hours=1) else timedelta(hours=1 if minutes(every) % 60 == 0 else 0.25)
    )
    with tempfile.TemporaryDirectory(prefix="paxcast-") as folder:
        ingestion = ingest_records(data, folder, rules, reading, throwaway=True)
        return _from_ingested(ingestion, options, before, list(ingestion.notes))


def _from_ingested(folder: Ingested, options: Options, before: date | None, notes: list[str]) -> Tables:
    flows, width = folder.flows().collect(), minutes(folder.every)
    last = moment(folder.last_record)
    # A slot is whole if the records run to its last minute, or were thinning out for the night anyway.
    ends = last + 1
    entries = flows.group_by("time").agg(pl.col("inflow").sum()).filter(pl.col("inflow") > 0).sort("time")["inflow"]
    if width == DAY or (len(entries) > 1 and entries[-2:].max() < 0.1 * entries.max()):  # type: ignore[operator]
        ends = last - last % width + width
    tables = Tables(flows, notes, width=width, ends=ends, timezone=folder.timezone, cleaning=folder.cleaning)
    if options.get("od"):
        tables.counts, tables.flows = folder.od().collect(), flows
        tables.ended, tables.rides = folder.ended().collect(), folder.ride_times(before).collect()
    return tables
