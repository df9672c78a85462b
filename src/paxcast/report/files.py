"""A forecast as Parquet, CSV or a workbook."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.errors import OptionError
from paxcast.core.forecast import Forecast

FORMATS = (".parquet", ".csv", ".xlsx")
BESIDE = ("totals", "loads", "transfers", "new_stations", "borrowed")
"""The details that are written beside a Parquet or CSV file, as `NAME.totals.csv` and so on."""


def check_out(out: str | Path | None, data: object, flag: str = "--out", formats: tuple[str, ...] = FORMATS) -> None:
    """Before any work is done."""
    if out is None:
        return
    path = Path(out).expanduser()
    if path.suffix.lower() not in formats or path.is_dir():
        raise OptionError(f"{flag} {out} must be a file that ends in {', '.join(formats)}.")
    sources = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(source, str | os.PathLike) and Path(source).resolve() == path.resolve() for source in sources):
        raise OptionError(f"{flag} {out} is the data itself. Choose another name.")


def check_report(report: str | Path | None, data: object) -> None:
    check_out(report, data, "--report", (".html", ".htm"))


def write_forecast(result: Forecast, path: Path) -> None:
    path = path.expanduser()
    if path.suffix.lower() == ".xlsx":
        from paxcast.report.pages import findings_of
        from paxcast.report.workbook import write_workbook

        with replacing(path) as scratch:
            write_workbook(result, findings_of(result), scratch)
        result.files.append(path)
        return
    beside = {
        path.with_suffix(f".{name}{path.suffix}"): result.details[name] for name in BESIDE if name in result.details
    }
    # No file takes its place until all of them are written.
    with ExitStack() as stack:
        for target, table in ({path: result.table} | beside).items():
            write_table(table, stack.enter_context(replacing(target)))
    result.files += [path, *beside]


def write_table(table: pl.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        table.write_parquet(path, compression="lz4" if len(table) > 1_000_000 else "zstd")
        return
    # A spreadsheet would run a cell that starts like a formula; the apostrophe keeps it text.
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    table = table.with_columns(text, pl.col(pl.Float32, pl.Float64).round(3))
    # Excel needs the mark to read UTF-8, and plain ASCII is better off without it.
    foreign = any(column.str.contains(r"[^\x00-\x7f]").any() for column in table.select(pl.col(pl.String)))
    table.write_csv(path, include_bom=foreign, datetime_format="%Y-%m-%d %H:%M:%S")
