"""Fare records in any layout, as batches with one set of columns and no card numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.data import JOBS, recognise
from paxcast.read.directions import check_codes
from paxcast.read.layout import Layout
from paxcast.read.options import ReadOptions, Source
from paxcast.read.sheets import EXTRA, ROW, Sheet
from paxcast.read.times import MOMENT, moments
from paxcast.read.values import among, as_names, as_text, factorise, refuse, side_of
from paxcast.read.words import BLANK, BUS, TOP_UP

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

Hasher = Callable[[pl.Series], pl.Series]
"""Texts to their keyed hashes."""

Halves = tuple[dict[str, pl.Series], int, pl.Series | None]
"""Stations and times; the kind of record; and what a row is, where its direction says it is no passage."""

_NO_STATION = ("-", "--", "null", "NULL", "None", "N/A", "\\N", "nan", "NaN")
_NO_CARD = ("", "NA", *_NO_STATION)


@dataclass(frozen=True)
class RecordFile:
    """One file of fare records. Pass each of `sheet.batches()` to `normalise`."""

    sheet: Sheet
    layout: Layout
    reading: ReadOptions

    def normalise(self, batch: pl.DataFrame, hashed: Hasher, *, tickets: bool = True) -> pl.DataFrame:
        """A batch in the columns of `RECORDS`. An unreadable cell becomes null, and only empty rows are left out."""
        names = self.layout.columns
        batch = self._without_empty_rows(batch)
        time = self._times(batch, self.layout.time)
        columns: dict[str, pl.Series] = {"row": batch[ROW], **self._cards(batch, hashed)}
        if "ticket" in names and tickets:
            columns["ticket"] = as_names(batch[names["ticket"]])
        if "riders" in names:
            columns["riders"] = as_text(batch[names["riders"]]).cast(pl.UInt16, strict=False)
        halves, kind, aside = self._trips(batch, time) if "origin" in names else self._taps(batch, time)
        columns |= halves | {"kind": pl.repeat(kind, len(batch), dtype=pl.UInt8, eager=True)}
        for name in RECORDS.keys() - columns.keys():
            columns[name] = pl.Series(dtype=RECORDS[name]).clear(len(batch))
        for what in (aside, self._marked(batch, "mode", BUS), self._on_vehicles(batch)):
            if what is not None and what.count():
                columns["kind"] = columns["kind"].set(what.is_not_null(), NOT_AT_A_GATE)
                columns["ticket"] = what.zip_with(what.is_not_null(), columns["ticket"])
        return pl.DataFrame({name: columns[name] for name in RECORDS})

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

    def _cards(self, batch: pl.DataFrame, hashed: Hasher) -> dict[str, pl.Series]:
        if "card" not in self.layout.columns:
            return {"card": self._whole_rows(batch, hashed), "anonymous": pl.repeat(True, len(batch), eager=True)}
        written = batch[self.layout.columns["card"]]
        plain = written.dtype == pl.String and not self._cards_need_tidying
        text = written if plain else as_text(written)
        lengths = text.str.len_bytes()
        if lengths.min() != lengths.max():  # cards of one length, like those at the top, have no spaces to lose
            text = text.str.strip_chars()
            lengths = text.str.len_bytes()
        cards = hashed(text)
        anonymous = text.is_null()
        if (lengths <= max(map(len, _NO_CARD))).any():
            anonymous |= text.is_in(_NO_CARD).fill_null(False)
        if anonymous.any():
            cards = cards.scatter(anonymous.arg_true(), self._whole_rows(batch.filter(anonymous), hashed))
        return {"card": cards, "anonymous": anonymous}

    @cached_property
    def _cards_need_tidying(self) -> bool:
        cards = self.sheet.head[self.layout.columns["card"]].cast(pl.String)
        if not cards.str.contains(r"""^\d{16}|[.,]|^[\s"']|\s$""").any():
            return False
        long = cards.filter(cards.str.contains(r"^\d{16,}(\.0+)?$")).str.replace(r"\.0+$", "").unique()
        # A spreadsheet keeps 15 digits. By chance, ten real cards all end in 0 once in ten billion files.
        cut_short = len(long) >= 10 and long.str.contains(r"^\d{15}0+$").all()
        if cut_short or cards.str.contains(r"^\d[.,]\d+[Ee]\+?\d\d$").any():
            raise DataError(
                f"A spreadsheet has rounded the card numbers in {self.sheet.label} to 15 digits or 1.23E+15, so cards "
                "cannot be told apart. Export it again, or give --column card=none for flows without pairing."
            )
        return bool(cards.str.contains(r"""\.0+$|^[\s"']|\s$""").any())

    def _whole_rows(self, batch: pl.DataFrame, hashed: Hasher) -> pl.Series:
        cells = (
            batch[name].cast(pl.String) for name in sorted(self.sheet.columns) if not batch[name].dtype.is_nested()
        )
        return hashed(pl.select(pl.concat_str(cells, separator="\t", ignore_nulls=True)).to_series())

    def _trips(self, batch: pl.DataFrame, entry: pl.Series) -> Halves:
        ends = {end: as_names(batch[self.layout.columns[end]], _NO_STATION) for end in ("origin", "destination")}
        aside = self._marked(batch, "direction", BUS | TOP_UP)
        if not self.layout.exit_time:
            return {**ends, "entry_time": entry}, TRIP_WITHOUT_EXIT_TIME, aside
        left = self._times(batch, self.layout.exit_time)
        if "hour" in self.layout.exit_time and self.layout.exit_time.get("date") == self.layout.time.get("date"):
            # One date serves both ends, so 23:50 to 00:20 ends the next day.
            left += (entry - left > timedelta(hours=12)).fill_null(False).cast(pl.Int64) * timedelta(days=1)
        return {**ends, "entry_time": entry, "exit_time": left}, TRIP, aside

    def _taps(self, batch: pl.DataFrame, time: pl.Series) -> Halves:
        station, aside = as_names(batch[self.layout.columns["station"]], _NO_STATION), None
        if "direction" in self.layout.columns:
            words, position = factorise(batch[self.layout.columns["direction"]])
            sides = [side_of(word, self.reading) for word in as_text(words)]
            exits = pl.Series([side == "outflow" for side in sides], dtype=pl.Boolean).gather(position)
            if not all(sides):
                other = pl.Series(
                    [None if side else word or "no direction" for side, word in zip(sides, as_text(words), strict=True)]
                )
                aside = other.cast(pl.Categorical).gather(position)
        else:
            exits = pl.repeat(self.layout.side == "outflow", len(batch), eager=True)
        halves = {"origin": (station, exits), "entry_time": (time, exits)}
        halves |= {"destination": (station, ~exits), "exit_time": (time, ~exits)}
        return {name: values.set(blank, None) for name, (values, blank) in halves.items()}, TAP, aside

    def _marked(self, batch: pl.DataFrame, plain: str, words: frozenset[str]) -> pl.Series | None:
        if plain not in self.layout.columns:
            return None
        names = as_names(batch[self.layout.columns[plain]])
        return names.set(~among(names, words), None)

    def _on_vehicles(self, batch: pl.DataFrame) -> pl.Series | None:
        if "vehicle" not in self.layout.columns:
            return None
        aboard = as_names(batch[self.layout.columns["vehicle"]], _NO_CARD).is_not_null()
        stop = self.layout.columns.get("station") or self.layout.columns["origin"]
        aboard &= as_names(batch[stop], _NO_STATION).is_null()
        return pl.Series([None, "on a vehicle"], dtype=pl.Categorical).gather(aboard.cast(pl.UInt32))


def open_records(source: Source, reading: ReadOptions | None = None) -> tuple[list[RecordFile], list[str]]:
    """The files of fare records in a source, and a line on how they were understood."""
    sheets, settled, notes = recognise(source, reading or ReadOptions())
    sheet, layout = sheets[0]
    if layout.job != "records":
        raise DataError(
            f"{sheet.label} has {JOBS[layout.job]}, not fare records, so it needs no ingesting: pass it to "
            "paxcast forecast. If its rows are single trips or taps, name the card with --column card=NAME."
        )
    check_codes(sheets, settled)
    return [RecordFile(sheet, layout, settled) for sheet, layout in sheets], notes
