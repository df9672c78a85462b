"""Context tables under their plain column names."""

from __future__ import annotations

import polars as pl

from paxcast.read.data import load
from paxcast.read.reading import Reading, Source, Table


def read_table(source: Source, kind: str, reading: Reading | None = None) -> Table:
    frame = load(source)
    if kind in ("events", "closures", "adjust"):
        whole = frame.schema["end"] == pl.Date
        frame = frame.with_columns(pl.col("start", "end").cast(pl.Datetime("us")), whole_days=whole)
        frame = frame.with_columns(pl.col("end") + pl.duration(days=int(whole)))
    return Table(frame, [])
