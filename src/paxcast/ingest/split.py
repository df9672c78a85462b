"""The first pass: sorting records, in whatever order they come, into days on disk."""

from __future__ import annotations

import io
import os
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import polars as pl

from paxcast.ingest.pairing import STAMP
from paxcast.read.records import NOT_AT_A_GATE, RECORDS, RecordFile

UNDATED = -(2**31)
"""The day of records that have no readable time. Others count from 1970-01-01."""
DAY_NUMBER = STAMP.dt.date().to_physical().fill_null(UNDATED)
THREADS = min(os.cpu_count() or 1, pl.thread_pool_size(), 4)

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Piece:
    """Some records of one day from one input file, as a stretch of a scratch file."""

    path: Path
    start: int
    length: int
    file: int
    records: int

    def read(self) -> pl.DataFrame:
        with self.path.open("rb") as scratch:
            scratch.seek(self.start)
            records = pl.read_ipc_stream(scratch.read(self.length))
        return records.with_columns(file=pl.lit(self.file, pl.UInt32))


@dataclass
class Split:
    pieces: dict[int, list[Piece]] = field(default_factory=lambda: defaultdict(list))
    set_aside: Counter[str] = field(default_factory=Counter)
    has_exits: bool = False


def split_file(file: RecordFile, number: int, scratch: Path, key: int, tickets: bool) -> Split:
    """Write one input's records by day. Each attempt has a file of its own, so a task can be run again."""
    path, split = scratch / f"{uuid.uuid4().hex}.records", Split()

    def by_day(batch: pl.DataFrame) -> tuple[pl.DataFrame, list[tuple[int, int, memoryview]]]:
        records = file.normalise(batch, key, tickets=tickets)
        days = records.select(DAY_NUMBER).to_series()
        order = days.unique(maintain_order=True)
        if len(order) > 4:
            parts = records.with_columns(day=days).partition_by("day", include_key=False)
        else:
            parts = [records.filter(days == day) for day in order]
        written = []
        for day, part in zip(order, parts, strict=True):
            part.write_ipc_stream(buffer := io.BytesIO())
            written.append((day, len(part), buffer.getbuffer()))
        return records, written

    with path.open("wb") as sink:
        for records, written in ahead(by_day, file.sheet.batches()):
            for day, count, data in written:
                split.pieces[day].append(Piece(path, sink.tell(), len(data), number, count))
                sink.write(data)
            aside = records["kind"] == NOT_AT_A_GATE
            if aside.any():
                split.set_aside.update(dict(records["ticket"].filter(aside).value_counts().iter_rows()))
            split.has_exits = split.has_exits or (records["destination"].is_not_null() & ~aside).any()
    return split


def read_pieces(pieces: Iterable[Piece]) -> pl.DataFrame:
    empty = pl.DataFrame(schema={**RECORDS, "file": pl.UInt32})
    return pl.concat([empty, *(piece.read() for piece in pieces)], rechunk=True)


def ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a few threads, never taking more items than they can start on."""
    with ThreadPoolExecutor(THREADS) as pool:
        running: deque = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
