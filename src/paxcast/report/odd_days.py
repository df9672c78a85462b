"""What the screen of the history found, with each incident told once however many stations it touched."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

import polars as pl

from paxcast.core.clock import DAY
from paxcast.core.past import Past
from paxcast.report.maps import station_labels
from paxcast.report.page import Finding, Section, Table
from paxcast.report.settings import REPORT
from paxcast.report.words import FLOWS, about, day_name

_KINDS = {
    "shutdown": ("shutdown", "shutdowns"),
    "no counts": ("gap in the counts", "gaps in the counts"),
    "outage": ("outage", "outages"),
    "glitch": ("glitch", "glitches"),
    "surge": ("surge", "surges"),
    "one-off day": ("one-off day", "one-off days"),
    "lasting shift": ("lasting shift", "lasting shifts"),
    "odd day": ("odd day", "odd days"),
}
_SILENT = ("shutdown", "no counts", "outage")
_EVERYWHERE = "all stations"


def incidents(screen: pl.DataFrame, past: Past) -> pl.DataFrame:
    """The screen's runs, joined where they are of one kind and begin on one day. The largest come first."""
    day = (pl.col("start") - pl.duration(minutes=past.clock.day_starts)).dt.date()
    # A station that stays silent for weeks is not part of the storm on whose day it stopped.
    lasting = pl.when(pl.col("end") - pl.col("start") > timedelta(2)).then(pl.col("end").dt.date())
    # Where some stations are shut all day, those that are silent for a part of it are in the same incident.
    shut = (pl.col("kind") == "shutdown").any().over("day", "lasting")
    runs = screen.with_columns(day=day, lasting=lasting, current=pl.coalesce(pl.col("^current$"), False))
    runs = runs.with_columns(
        pl.col("station").replace(station_labels(past.context.network)),
        kind=pl.when(shut & (pl.col("kind") == "outage")).then(pl.lit("shutdown")).otherwise("kind"),
    )
    names, many = pl.col("station").unique(maintain_order=True), pl.col("station").n_unique()
    others = pl.when(many > 3).then(pl.format(" and {} more", many - 3)).otherwise(pl.lit(""))
    everywhere = pl.col("station").is_null().any() | (many == max(2, len(past.counts.stations)))
    side = pl.when(pl.col("direction").n_unique() == 1).then(pl.format(" ({})", pl.first("direction").replace(FLOWS)))
    where = pl.when(everywhere).then(pl.lit(_EVERYWHERE)).otherwise(names.head(3).str.join(", ") + others)
    joined = runs.group_by("kind", "day", "lasting", maintain_order=True).agg(
        pl.min("start"),
        pl.sum("passengers", "usual_passengers"),
        pl.first("treatment"),
        pl.col("current").any(),
        where=where + side.fill_null(""),
        until=pl.max("end"),
    )
    joined = joined.with_columns(size=(pl.col("passengers") - pl.col("usual_passengers")).abs())
    return joined.sort("size", descending=True, maintain_order=True)


def _when(start: datetime, until: datetime, past: Past) -> str:
    clock = past.clock
    if until - start < timedelta(minutes=min(DAY, clock.slots * clock.width)):
        return f"{day_name(start, year=True)} {start:%H:%M}–{until:%H:%M}"
    night = timedelta(minutes=clock.day_starts)
    first, last = (start - night).date(), (until - night - timedelta(seconds=1)).date()
    return day_name(first, year=True) + f" to {day_name(last, year=True)}" * (last > first)


def _told(row: dict[str, Any], past: Past) -> str:
    counts = f" ({about(row['passengers'])} for the usual {about(row['usual_passengers'])})"
    return f"{_when(row['start'], row['until'], past)} at {row['where']}" + counts * (row["kind"] not in _SILENT)


def history_findings(screen: pl.DataFrame, past: Past) -> list[Finding]:
    """A line for each kind of incident, with its largest."""
    joined, found = incidents(screen, past), []
    if not joined["kind"].is_in(_SILENT).any():
        found.append(Finding("No gaps or outages", "No station lacks counts, or falls silent when it is usually busy."))
    for kind, nouns in _KINDS.items():
        if len(own := joined.filter(kind=kind)):
            told = "; ".join(_told(row, past) for row in own.head(3 if kind in _SILENT else 1).to_dicts())
            text = f"The largest: {told}." if len(own) > 1 else f"{told}."
            found.append(Finding(f"{len(own):,} {nouns[len(own) > 1]}", text, kind != "odd day"))
    return found


def current_findings(screen: pl.DataFrame | None, past: Past) -> list[Finding]:
    """What reaches into the last day of the counts, and so bears on a forecast."""
    if screen is None:
        return []
    return [
        Finding(
            f"In the latest counts: {_KINDS[row['kind']][0]}",
            f"{_told(row, past)}. Those counts are {row['treatment']}.",
            True,
            passengers=row["size"],
        )
        for row in incidents(screen, past).filter("current").head(REPORT.days_told).to_dicts()
    ]


def incident_table(screen: pl.DataFrame, past: Past, latest_first: bool = False) -> list[Table]:
    if (joined := incidents(screen, past)).is_empty():
        return []
    joined = joined.sort("until", descending=True, maintain_order=True) if latest_first else joined
    cut = f"The {REPORT.table_rows} {'latest' if latest_first else 'largest'} of {len(joined):,}. "
    note = cut * (len(joined) > REPORT.table_rows) + "List planned ones in --closures, and known crowds in --events."
    shown = joined.select("where", "kind", "start", "until", "passengers", "usual_passengers", "treatment")
    return [Table("Gaps, outages and odd counts", shown.head(REPORT.table_rows), note)]


def odd_day_sections(details: dict[str, pl.DataFrame], past: Past) -> list[Section]:
    """For a forecast: where the riders of closed stations go, and what was set aside from its history."""
    sections = []
    if len(closures := details.get("closures", pl.DataFrame())):
        table = closures.select(
            pl.col("station", "divert_to").replace(station_labels(past.context.network)),
            "start",
            "end",
            (100 * pl.col("share")).round().alias("% of its riders"),
            "source",
        )
        note = "A blank end is until further notice. Set shares with the columns divert_to and share in --closures."
        sections.append(Section("closures", "Closures", [Table("", table.head(REPORT.table_rows), note)]))
    if "screen" in details and (tables := incident_table(details["screen"], past, latest_first=True)):
        sections.append(Section("screen", "Odd days in the history", [*tables]))
    return sections
