"""The main input: which job it is, and its counts under plain names."""

from __future__ import annotations

import polars as pl

from paxcast.read.reading import Data, Job, Reading, Source


def load(source: Source) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if str(source).endswith(".parquet"):
        return pl.read_parquet(str(source))
    text = dict.fromkeys(("station", "origin", "destination", "hub", "from_station", "to_station"), pl.String)
    names = pl.read_csv(str(source), n_rows=0).columns
    overrides = {name: kind for name, kind in text.items() if name in names}
    return pl.read_csv(str(source), schema_overrides=overrides, try_parse_dates=True, infer_schema_length=None)


def read_data(source: Source, reading: Reading | None = None) -> Data:
    table = load(source)
    job: Job = "od" if "origin" in table.columns else "annual" if "year" in table.columns else "stations"
    if job != "annual":
        table = table.with_columns(pl.col("time").cast(pl.Datetime("us")))
        table = table.drop(column.name for column in table if column.null_count() == len(table))
    return Data(job, table, [])
