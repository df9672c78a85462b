"""Fare records in any layout, as batches with one set of columns and no card numbers."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.data import JOBS, recognise
from paxcast.read.layout import Layout
from paxcast.read.names import BLANK, BUS, TOP_UP
from paxcast.read.reading import Reading, Source
from paxcast.read.sheets import EXTRA, ROW, Sheet
from paxcast.read.times import MOMENT, moments
from paxcast.read.values import among, as_names, as_text, recode, refuse, side_of

TRIP, TRIP_WITHOUT_EXIT_TIME, TAP, NOT_AT_A_GATE = range(4)
"""The values of `kind`."""

RECORDS = pl.Schema(
    {
        "card": pl.UInt64(),
        "anonymous": pl.Boolean(),
        "origin": pl.Categorical(),
        "entry_time": MOMENT,
        "destination": pl.Categorical(),
        "exit_time": MOMENT,
        "ticket": pl.Categorical(),
        "riders": pl.UInt16(),
        "kind": pl.UInt8(),
        "row": pl.UInt32(),
    }
)
"""A tap fills its own half of a trip. `card` is a keyed hash: of the whole row, where a record is `anonymous`.
In a row that is not at a gate, `ticket` says what it is."""

_NO_STATION = ("-", "--", "null", "NULL", "None", "N/A", "\\N", "nan", "NaN")
_NO_CARD = ("", "NA", *_NO_STATION)


@dataclass(frozen=True)
class RecordFile:
    """One file of fare records. Pass each of `sheet.batches()` to `normalise`."""

    sheet: Sheet
    layout: Layout
    reading: Reading

    @property
    def may_have_exits(self) -> bool:
        return bool(self.layout.columns.keys() & {"destination", "direction"} or self.layout.side)

    def normalise(self, batch: pl.DataFrame, key: int, *, tickets: bool = True) -> pl.DataFrame:
        """A batch in the columns of `RECORDS`. An unreadable cell becomes null, and only empty rows are left out."""
        names = self.layout.columns
        batch = self._without_empty_rows(batch)
        time = self._times(batch, self.layout.time)
        columns: dict[str, pl.Series | pl.Expr] = {"row": batch[ROW], **self._cards(batch, key)}
        if "ticket" in names and tickets:
            columns["ticket"] = as_names(batch[names["ticket"]])
        if "riders" in names:
            columns["riders"] = as_text(batch[names["riders"]]).cast(pl.UInt16, strict=False)
        halves = self._trips(batch, time) if "origin" in names else self._taps(batch, time)
        columns = columns | halves
        records = pl.select(**{name: columns.get(name, pl.lit(None, kind)) for name, kind in RECORDS.items()})
        return self._set_aside(batch, records.cast(RECORDS))

    def _without_empty_rows(self, batch: pl.DataFrame) -> pl.DataFrame:
        if not all(batch[name].has_nulls() for name in self.sheet.columns[1:]):
            return batch
        first = batch[self.sheet.columns[0]]
        filled = first.str.strip_chars().fill_null("") != "" if first.dtype == pl.String else first.is_not_null()
        return batch.filter(pl.any_horizontal(filled, *(batch[name].is_not_null() for name in self.sheet.columns[1:])))

    def _times(self, batch: pl.DataFrame, parts: dict[str, str]) -> pl.Series:
        times = moments(batch, parts, self.reading, self.sheet.label)["time"]
        column = parts.get("time") or parts.get("hour") or next(iter(parts.values()))
        if times.null_count() - batch[column].null_count() > len(batch) / 2:
            unread = times.is_null() & batch[column].is_not_null() & ~among(batch[column].cast(pl.String), BLANK)
            if unread.sum() > len(batch) / 2:
                refuse(self.sheet, batch, unread, column, "and like most it is not a time. Write 2024-03-31 08:15:00.")
        if EXTRA in batch.columns and batch[EXTRA].count():  # its cells have slipped, so none can be trusted
            times = times.set(batch[EXTRA].str.strip_chars().fill_null("") != "", None)
        return times

    def _cards(self, batch: pl.DataFrame, key: int) -> dict[str, pl.Series | pl.Expr]:
        if "card" not in self.layout.columns:
            return {"card": self._whole_rows(batch, key), "anonymous": pl.lit(True)}
        written = batch[self.layout.columns["card"]]
        text = written.str.strip_chars() if written.dtype == pl.String else as_text(written)
        cards = text.hash(key)
        anonymous = text.is_null()
        if (text.str.len_bytes().min() or 0) <= max(map(len, _NO_CARD)):  # type: ignore[operator]
            anonymous |= text.is_in(_NO_CARD).fill_null(False)
        if anonymous.any():
            cards = cards.scatter(anonymous.arg_true(), self._whole_rows(batch.filter(anonymous), key))
        return {"card": cards, "anonymous": anonymous}

    def _whole_rows(self, batch: pl.DataFrame, key: int) -> pl.Series:
        cells = (
            batch[name].cast(pl.String) for name in sorted(self.sheet.columns) if not batch[name].dtype.is_nested()
        )
        return pl.select(pl.concat_str(cells, separator="\t", ignore_nulls=True).hash(key)).to_series()

    def _trips(self, batch: pl.DataFrame, entry: pl.Series) -> dict[str, pl.Series | pl.Expr]:
        ends = {end: as_names(batch[self.layout.columns[end]], _NO_STATION) for end in ("origin", "destination")}
        if not self.layout.exit_time:
            return {**ends, "entry_time": entry, "kind": pl.lit(TRIP_WITHOUT_EXIT_TIME)}
        left = self._times(batch, self.layout.exit_time)
        if "hour" in self.layout.exit_time and self.layout.exit_time.get("date") == self.layout.time.get("date"):
            # One date serves both ends, so 23:50 to 00:20 ends the next day.
            left += (entry - left > timedelta(hours=12)).fill_null(False).cast(pl.Int64) * timedelta(days=1)
        return {**ends, "entry_time": entry, "exit_time": left, "kind": pl.lit(TRIP)}

    def _taps(self, batch: pl.DataFrame, time: pl.Series) -> dict[str, pl.Series | pl.Expr]:
        station = as_names(batch[self.layout.columns["station"]], _NO_STATION)
        if "direction" in self.layout.columns:
            words = as_names(batch[self.layout.columns["direction"]])
            distinct = words.unique().drop_nulls()
            sides = pl.Series([side_of(word, self.reading) for word in distinct], dtype=pl.String)
            leaves = recode(words, distinct, sides == "outflow")
        else:
            leaves = pl.repeat(self.layout.side == "outflow", len(batch), eager=True)
        exits = leaves.fill_null(False)
        halves: dict[str, pl.Series | pl.Expr] = {
            "origin": pl.when(~leaves).then(station),
            "entry_time": pl.when(~exits).then(time),
            "destination": pl.when(exits).then(station),
            "exit_time": pl.when(exits).then(time),
            "kind": pl.lit(TAP),
        }
        return halves

    def _set_aside(self, batch: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
        """Mark top-ups, bus rides and whatever else is no passage through a gate."""
        names, marks = self.layout.columns, []
        if "direction" in names:
            words = as_names(batch[names["direction"]])
            distinct = words.unique().drop_nulls()
            if "origin" in names:
                marks.append((among(words, BUS | TOP_UP), words))
            elif others := [word for word in distinct if not side_of(word, self.reading)]:
                marks.append((words.is_in(others).fill_null(False), words))
        if "mode" in names:
            modes = as_names(batch[names["mode"]])
            marks.append((among(modes, BUS), modes))
        if "vehicle" in names:
            vehicles = as_names(batch[names["vehicle"]], _NO_CARD)
            marks.append((vehicles.is_not_null(), pl.Series(["on a vehicle"], dtype=pl.Categorical)))
        for marked, what in marks:
            records = records.with_columns(
                kind=pl.when(marked).then(pl.lit(NOT_AT_A_GATE, pl.UInt8)).otherwise("kind"),
                ticket=pl.when(marked).then(what).otherwise("ticket"),
            )
        return records


def open_records(source: Source, reading: Reading | None = None) -> tuple[list[RecordFile], list[str]]:
    """The files of fare records in a source, and a line on how they were understood."""
    sheets, settled, notes = recognise(source, reading or Reading())
    sheet, layout = sheets[0]
    if layout.job != "records":
        raise DataError(
            f"{sheet.label} has {JOBS[layout.job]}, not fare records, so it needs no ingesting: pass it to "
            "paxcast forecast. If its rows are single trips or taps, name the card with --column card=NAME."
        )
    return [RecordFile(sheet, layout, settled) for sheet, layout in sheets], notes


def read_records(source: Source, key: int, reading: Reading | None = None) -> pl.DataFrame:
    """A small source whole, in the columns of `RECORDS`, with `file` numbering its files."""
    files, _ = open_records(source, reading)
    return pl.concat(
        file.normalise(batch, key).with_columns(file=pl.lit(number, pl.UInt32))
        for number, file in enumerate(files)
        for batch in file.sheet.batches()
    )
