"""A request's body as records or counts of known stations, or the row that is wrong."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import moments
from paxcast.core.errors import DataError
from paxcast.core.names import nearest_names, respelled
from paxcast.core.past import Past
from paxcast.core.tabulate import count_columns, name_columns
from paxcast.read import ReadOptions
from paxcast.read.counts import read_counts
from paxcast.read.data import recognise
from paxcast.read.layout import Layout
from paxcast.read.records import NOT_AT_A_GATE, RecordFile
from paxcast.read.sheets import ROW, Sheet
from paxcast.records import format_1
from paxcast.records.cleaning import VERDICTS, judge
from paxcast.records.duplicates import told_apart
from paxcast.records.key import hash_cards
from paxcast.records.records import Records
from paxcast.records.rules import Rules

MOST_BYTES = 16 << 20
MOST_FIELDS = 100
MOST_CELLS = 4_000_000
LARGEST_COUNT = 10_000_000
_LABEL = "The batch"


@dataclass
class Batch:
    """`rows` are the ones to use. With those that were `dropped`, they make up all that were read."""

    kind: str
    """records, flows or od."""
    rows: Any
    dropped: dict[str, int] = field(default_factory=dict)

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        if unwanted.any():
            self.dropped[reason] = self.dropped.get(reason, 0) + int(unwanted.sum())
            self.rows = self.rows[~unwanted] if self.kind == "records" else self.rows.filter(~unwanted)


@dataclass
class BatchReader:
    past: Past
    aliases: dict[str, str]
    reading: ReadOptions
    rules: Rules
    key: bytes
    with_former_cards: bool = False
    """Whether the store still holds cards as schema 1 hashed them."""

    def read(self, body: bytes, strict: bool = True) -> Batch:
        """Unless `strict`, rows with no time or an unknown station are dropped, as ingest drops them."""
        # A few rows cannot show whether they are running counters, so a feed's never are.
        source, reading = body, replace(self.reading, counters=False)
        if body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"[", b"{"):
            source, reading = _from_json(body), replace(reading, decimal="point")  # type: ignore[assignment]
        try:
            ((sheet, layout),), reading, _ = recognise(source, reading)
        except DataError as error:
            raise DataError(str(error).replace("The table", _LABEL)) from error
        sheet = replace(sheet, label=_LABEL)
        if layout.job == "annual":
            raise DataError("The batch has yearly volumes. Send taps, trips, or counts by slot.")
        if layout.job == "records":
            return self._records(RecordFile(sheet, layout, reading), strict)
        return self._counts(sheet, layout, reading, strict)

    def _records(self, file: RecordFile, strict: bool) -> Batch:
        if self.past.clock.day_starts % self.past.clock.width:
            raise DataError("The service's slots do not start at midnight, so it takes counts, and not records.")
        frame = pl.concat(file.normalise(part, partial(hash_cards, self.key)) for part in file.sheet.batches())
        if self.with_former_cards:
            former = (file.normalise(part, partial(format_1.hash_cards, self.key)) for part in file.sheet.batches())
            frame = frame.with_columns(former_card=pl.concat(former)["card"])
        frame, unknown = self._named(frame, ["origin", "destination"])
        records = told_apart(Records.of(frame))
        verdict = judge(records, replace(self.rules, stations=(), service_hours=None)).verdict
        unknown &= records.kind != NOT_AT_A_GATE
        verdict[unknown] = VERDICTS.index("unknown_station")
        wrong = unknown | (verdict == VERDICTS.index("missing_field"))
        if strict and wrong.any():
            at = int(wrong.argmax())
            cause = self._unknown(frame[at]) if unknown[at] else "has no station, or no time that can be read."
            raise DataError(f"{_LABEL}, row {frame['row'][at]}, {cause}")
        batch = Batch("records", records)
        for reason in ("not_at_a_gate", "excluded_ticket", "missing_field", "unknown_station"):
            unwanted = verdict == VERDICTS.index(reason)
            batch.drop(reason, unwanted)
            verdict = verdict[~unwanted]
        return batch

    def _counts(self, sheet: Sheet, layout: Layout, reading: ReadOptions, strict: bool) -> Batch:
        table, clock = read_counts([(sheet, layout)], reading)[0], self.past.clock
        table, unknown = self._named(table, name_columns(table))
        keys, counts = [*name_columns(table), "time"], count_columns(table)
        table = table.select(*keys, pl.col(counts).cast(pl.Float32).fill_nan(None))

        def refuse(wrong: np.ndarray, cause: str) -> None:
            if wrong.any():
                at, written = int(wrong.argmax()), sheet.load()
                row = written[ROW][at] if ROW in written.columns and len(written) == len(table) else at + 1
                place = f"row {row}" if len(written) == len(table) else "in one of its rows"
                raise DataError(f"{_LABEL}, {place}, {cause.replace('TIME', str(table['time'][at]))}")

        served = set((self.past.flows or self.past.counts).directions) | (
            {"trips"} if self.past.counts.pairs else set()
        )
        if not served & set(counts):
            raise DataError(f"The batch has {' and '.join(counts)}, and this service has {', '.join(sorted(served))}.")
        if strict and unknown.any():
            refuse(unknown, self._unknown(table[int(unknown.argmax())]))
        times = moments(table["time"])
        inside = (clock.floor(times) != times) | (table["time"].dt.second() > 0).to_numpy()
        refuse(inside, f"is stamped TIME, inside a slot. Stamp it with the start of a {clock.width}-minute slot.")
        largest = table.select(pl.max_horizontal(counts)).to_series().to_numpy()
        refuse(largest > LARGEST_COUNT, f"has a count above {LARGEST_COUNT:,}. Send the passengers of one slot.")
        again = ~table.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        clash = ~table.select(pl.struct(keys).is_first_distinct()).to_series().to_numpy() & ~again
        refuse(clash, "gives another count for the station and time (TIME) of an earlier row. Remove the wrong one.")
        batch = Batch("od" if counts == ["trips"] else "flows", table)
        batch.drop("unknown_station", unknown)
        batch.drop("duplicate", again[~unknown])
        return batch

    def _named(self, table: pl.DataFrame, columns: list[str]) -> tuple[pl.DataFrame, np.ndarray]:
        """With stations spelled as the history spells them; and which rows name one that it lacks."""
        stations = list(self.past.counts.stations)
        names = pl.col(columns).cast(pl.String)
        table = table.with_columns(names)
        written = pl.concat(table[column] for column in columns).unique().drop_nulls()
        if len(odd := written.filter(~written.is_in(stations)).head(2 * len(stations) + 100)):
            spelled = respelled(odd.to_frame("station"), ["station"], stations, self.aliases)
            table = table.with_columns(names.replace(odd, spelled["station"]))
        unknown = table.select(pl.any_horizontal((~names.is_in(stations)).fill_null(False))).to_series()
        return table, unknown.to_numpy().copy()

    def _unknown(self, row: pl.DataFrame) -> str:
        stations = self.past.counts.stations
        names = {row[column][0][:60] for column in name_columns(row) if row[column][0] not in (None, *stations)}
        return f"names the unknown station {nearest_names(names, stations)}. List new ones and aliases in --stations."


def _from_json(body: bytes) -> pl.DataFrame:
    """A list of rows, or one row, as a table of text."""
    try:
        rows = json.loads(body, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError) as error:
        where = f" at line {error.lineno}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise DataError(f"The batch is not valid JSON{where}. Send a list of objects, one for each row.") from error
    if isinstance(rows, dict):
        # As in {"taps": [...]}.
        rows = inner if len(rows) == 1 and isinstance(inner := next(iter(rows.values())), list) else [rows]
    if set(map(type, rows)) - {dict} or set(map(type, chain.from_iterable(map(dict.values, rows)))) & {dict, list}:
        flat = [isinstance(row, dict) and not {dict, list} & set(map(type, row.values())) for row in rows]
        raise DataError(
            f"{_LABEL}, row {flat.index(False) + 1}, is not an object of plain values, as each row must be."
        )
    fields = dict.fromkeys(chain.from_iterable(rows), pl.String)
    if len(fields) > MOST_FIELDS or len(fields) * len(rows) > MOST_CELLS:
        raise DataError(f"The batch has over {MOST_FIELDS} fields or {MOST_CELLS:,} values. Send fewer at a time.")
    try:
        return pl.DataFrame(rows, schema=fields, strict=False)
    except (UnicodeError, pl.exceptions.PolarsError) as error:
        raise DataError("The batch has text that is not valid Unicode. Send it as UTF-8.") from error
