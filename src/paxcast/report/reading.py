"""How the input was read: the role of each column, and the files and days of an ingested folder."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from paxcast.data.dataset import Dataset
from paxcast.data.describe import overview
from paxcast.read.roles import UNUSED
from paxcast.records.ingested import Ingested
from paxcast.report import charts
from paxcast.report.page import Chart, Figure, Finding, Page, Section, Table
from paxcast.report.settings import REPORT
from paxcast.report.words import FLOWS, counted, some

_ROWS_SHOWN = 10


def reading_tables(dataset: Dataset) -> dict[str, pl.DataFrame]:
    """`columns` and, for fare records, `record_days` and `record_files`."""
    records = dataset.tables.records
    return {"columns": dataset.columns} | ({} if records is None else _deliveries(records))


def _deliveries(records: Ingested) -> dict[str, pl.DataFrame]:
    manifest = records.manifest
    # Where no exits are recorded, an entry is a whole trip.
    kept = ("kept",) if manifest.exits_recorded else ("kept", "no_exit")
    days = pl.DataFrame(
        [
            (day, sum(part.ledger.values()), sum(part.ledger.get(reason, 0) for reason in kept))
            for day, part in manifest.parts()
        ],
        {"date": pl.Int32, "read": pl.Int64, "kept": pl.Int64},
        orient="row",
    )
    exports = pl.DataFrame(
        # A page may be mailed, so it names no folders.
        [
            (Path(export.name).name or "a frame", day, int(export.digest.partition("-")[0]), export.file is not None)
            for day, held in manifest.days.items()
            for export in held.exports
        ],
        {"file": pl.String, "date": pl.Int32, "records": pl.Int64, "open": pl.Boolean},
        orient="row",
    )
    date = pl.col("date").cast(pl.Date)
    files = exports.group_by("file").agg(
        first_day=date.min(), last_day=date.max(), records=pl.sum("records"), days_open_to_late_files=pl.sum("open")
    )
    days = days.group_by(date).sum().sort("date").with_columns(dropped=pl.col("read") - pl.col("kept"))
    return {"record_days": days, "record_files": files.sort("last_day", "file", descending=[True, False])}


def reading_sections(tables: dict[str, pl.DataFrame]) -> list[Section]:
    sections = []
    if len(columns := tables.get("columns", pl.DataFrame())):
        note = "To give a column another role, add --column ROLE=NAME."
        sections.append(Section("columns", "Columns", [Table("", columns.head(REPORT.table_rows), note)]))
    if len(days := tables.get("record_days", pl.DataFrame())):
        traces = [
            charts.nth_line(index, days["date"], days[name], name.capitalize(), dots=len(days) <= 60)
            for index, name in enumerate(("kept", "dropped"))
        ]
        blocks: list[Chart | Table] = [Chart("By day", traces, charts.axes(charts.days_axis(), "Records"), height=280)]
        if len(files := tables["record_files"]):
            note = "A day is open while its hashed cards are kept, so that a late file can be paired with it."
            blocks.append(Table("The files", files.head(REPORT.table_rows), note))
        sections.append(Section("records", "Fare records", blocks))
    return sections


def reading_page(dataset: Dataset) -> Page:
    """What `paxcast read` prints."""
    facts, tables = overview(dataset.tables), reading_tables(dataset)
    found = [Finding("In the file", remark) for remark in dataset.tables.remarks]
    if len(unused := tables["columns"].filter(pl.col("role") == UNUSED)):
        found.append(Finding(f"{counted(len(unused), 'column')} not used", f"{some(unused['column'].to_list(), 6)}."))
    if facts["unknown"]:
        found.append(Finding(f"{counted(facts['unknown'], 'count')} unknown", "They are missing, and not zero.", True))
    figures = [Figure(f"{total:,.0f}", f"{FLOWS.get(name, name)} in all") for name, total in facts["totals"].items()]
    figures += [Figure(f"{facts['rows']:,}", "rows"), Figure(facts["slot"], "is a slot")]
    sections = [
        *reading_sections(tables),
        Section("rows", "The first rows, as understood", [Table("", dataset.table.head(_ROWS_SHOWN))]),
    ]
    places = counted(len(facts["stations"]), "hub" if facts["job"] == "annual" else "station")
    subtitle = f"{places} ({some(facts['stations'], 5)}), {facts['first']} to {facts['last']}."
    return Page("How the data was read", subtitle, sections, found, figures, dataset.tables.notes)
