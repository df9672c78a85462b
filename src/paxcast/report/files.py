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
SHEET_ROWS = 1_048_575


def check_out(out: str | Path | None, data: object) -> None:
    """Before any work is done."""
    if out is None:
        return
    path = Path(out).expanduser()
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise OptionError(f"--out {out} must be a file that ends in {', '.join(FORMATS)}.")
    sources = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(source, str | os.PathLike) and Path(source).resolve() == path.resolve() for source in sources):
        raise OptionError(f"--out {out} is the data itself. Choose another name.")


def write_forecast(result: Forecast, path: Path) -> None:
    path = path.expanduser()
    if path.suffix.lower() == ".xlsx":
        with replacing(path) as scratch:
            _write_workbook(result, scratch)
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


def _write_workbook(result: Forecast, path: Path) -> None:
    import xlsxwriter

    sheets = (
        {"forecast": result.table} | {f"scores {name}": table for name, table in result.scores.items()} | result.details
    )
    if len(result.table) > SHEET_ROWS:
        raise OptionError(
            f"{len(result.table):,} rows do not fit a workbook. Use .parquet or .csv, or narrow with --only."
        )
    with xlsxwriter.Workbook(
        path, {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    ) as book:
        for name, table in sheets.items():
            table.head(SHEET_ROWS).write_excel(
                book, name[:31], float_precision=1, autofit=len(table) < 5000, freeze_panes=(1, 0)
            )
