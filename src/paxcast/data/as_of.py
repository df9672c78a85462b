"""The data as it stood at an earlier moment, and whether it is recent enough."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from paxcast.core.clock import DAY, minutes, moment, stamp
from paxcast.core.errors import DataError, OptionError
from paxcast.core.periods import dates, find_periods, is_by_period
from paxcast.core.spans import parse_duration, spell
from paxcast.core.zones import zone_info
from paxcast.data.load import When, parse_when
from paxcast.data.sources import Tables


def known_at(tables: Tables, context: dict[str, pl.DataFrame], when: When) -> tuple[Tables, dict[str, pl.DataFrame]]:
    """Calendars, events, closures and drivers are planned, so they stay."""
    time = parse_when(when, "--as-of")
    then = stamp(time)
    known = pl.col("year") < then.year if tables.job == "annual" else pl.col("time") < then
    if tables.job != "annual" and is_by_period(tables.counts["time"]):
        periods = find_periods(tables.counts["time"])
        known = pl.col("time").dt.date().is_in(dates(periods.starts[periods.edges[1:] * DAY <= time]).implode())
    counts, flows, ended = (
        None if table is None else table.filter(known) for table in (tables.counts, tables.flows, tables.ended)
    )
    if counts is None or counts.is_empty():
        raise OptionError(f"--as-of {when} is before the data begins. Give a later one.")
    rides = (
        tables.records.ride_times(then.date()).collect()
        if tables.records and tables.rides is not None
        else tables.rides
    )
    cut = {"trips": pl.col("time") < then}
    if "weather" in context:
        issued = pl.col("issued") <= then if "issued" in context["weather"].columns else pl.lit(None, pl.Boolean)
        cut["weather"] = issued.fill_null(pl.col("time") < then)
    context = {kind: table.filter(cut[kind]) if kind in cut else table for kind, table in context.items()}
    tables = replace(tables, counts=counts, flows=flows, ended=ended, rides=rides, ends=min(time, tables.ends or time))
    return tables, {kind: table for kind, table in context.items() if len(table) or kind not in cut}


def check_age(ends: int, most: str | timedelta | None, timezone: str | None) -> None:
    """With no zone, the machine's is taken."""
    if most is not None:
        now = moment(datetime.now(zone_info(timezone) if timezone else None).replace(tzinfo=None))
        if now - ends > minutes(limit := parse_duration(most, "--max-age")):
            raise DataError(
                f"The counts end at {stamp(ends)}, {(now - ends) / 60:,.0f} hours ago, which is over --max-age "
                f"{spell(limit)}. Check the export that makes them."
            )
