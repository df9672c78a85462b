"""The main input: which job it is, and its figures under plain names."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from paxcast.core.errors import DataError, some_of
from paxcast.read.annual import read_annual
from paxcast.read.counts import read_counts
from paxcast.read.layout import Layout, NotRecognisedError, find_layout
from paxcast.read.names import bare, listed
from paxcast.read.options import Data, ReadOptions, Source
from paxcast.read.sheets import Sheet, open_sheets
from paxcast.read.times import settle_dates

JOBS = {"stations": "station counts", "od": "OD counts", "annual": "yearly volumes", "records": "fare records"}
_MAIN_ONLY = ("inflow", "outflow", "count", "trips", "origin", "destination", "card", "direction", "ticket", "gate")


def read_data(source: Source, reading: ReadOptions | None = None) -> Data:
    """Read station counts, OD counts or yearly volumes, or recognise fare records."""
    sheets, reading, notes = recognise(source, reading or ReadOptions())
    job = sheets[0][1].job
    if job == "records":
        return Data(job, pl.DataFrame(), notes)
    if job == "annual":
        table, how = read_annual([sheet for sheet, _ in sheets], reading)
        return Data(job, table, [f"{notes[0]}{how}.", *notes[1:]])
    table, remarks = read_counts(sheets, reading)
    if unused := dict.fromkeys(name for sheet, layout in sheets for name in layout.unused(sheet)):
        remarks.append(f"not used: {listed(unused)}")
    return Data(job, table, ["; ".join([notes[0].removesuffix("."), *remarks]) + ".", *notes[1:]])


def recognise(source: Source, reading: ReadOptions) -> tuple[list[tuple[Sheet, Layout]], ReadOptions, list[str]]:
    """Each sheet with its layout, the reading with its order of dates settled, and a line on what was understood."""
    opened = open_sheets(source, reading)
    _check_named_columns(opened, reading)
    sheets, passed_over = [], []
    for sheet in opened:
        try:
            sheets.append((sheet, find_layout(sheet, reading)))
        except NotRecognisedError as error:
            # A workbook often has a page of notes. A whole file that cannot be read is never skipped.
            if not sheet.in_workbook or ", sheet " not in sheet.label:
                raise
            passed_over.append((sheet, error))
    if not sheets:
        raise max(passed_over, key=lambda pair: len(pair[0].head))[1]
    (first, layout), notes = sheets[0], []
    for sheet, other in sheets:
        if other.job != layout.job:
            raise DataError(
                f"{first.label} has {JOBS[layout.job]} but {sheet.label} has {JOBS[other.job]}. "
                "Give one kind at a time; in a workbook, choose with --sheet."
            )
    kind = JOBS[layout.job]
    if layout.job == "records":
        kind += ", one row per trip" if "origin" in layout.columns else ", one row per tap"
    how = layout.describe()
    if layout.job == "records" and not layout.columns.keys() & {"origin", "direction"}:
        how += f"; with no direction column, its taps are taken as {'exits' if layout.side == 'outflow' else 'entries'}"
    # The note goes into reports that are mailed, so it leaves out the folders of a full path.
    name = Path(first.label).name if Path(first.label).is_absolute() else first.label
    notes.append(f"{some_of([name, *sheets[1:]], 1)}: {kind}" + (f" ({how})." if how else ""))
    if passed_over:
        notes.append(f"Left out, as they hold no {kind}: sheets {listed(sheet.title for sheet, _ in passed_over)}.")
    dated = [(sheet, {*layout.time.values(), *layout.exit_time.values()}) for sheet, layout in sheets]
    return sheets, settle_dates(reading, dated), notes


def _check_named_columns(sheets: list[Sheet], reading: ReadOptions) -> None:
    """A mistyped `--column` must not fall back on another column. Those that context tables share may be theirs."""
    written = {bare(name) for sheet in sheets for name in sheet.columns}
    for plain, name in reading.columns.items():
        if plain in _MAIN_ONLY and bare(name) not in {*written, "none"}:
            raise DataError(
                f"--column {plain}={name}: {sheets[0].label} has no such column. "
                f"Its columns are: {listed(sheets[0].columns)}."
            )
