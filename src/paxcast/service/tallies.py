"""The store's counts by service day: those from records add up, and of those that were given, the last one holds."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamps
from paxcast.core.past import Past
from paxcast.core.tabulate import name_columns
from paxcast.core.zones import to_utc
from paxcast.service.store import KEYS, Store, packed

PARTS = {"sender": "", "gate": "", "pass": 0}
"""What tells apart the counts given for one slot, which add up. `pass` is of an hour that the clocks repeat."""
VALUES = ("inflow", "outflow", "trips")
_MOST_BLOCKS = 24
_NEVER = 10**12


class Tallies:
    def __init__(self, store: Store, day_starts: int, aliases: Mapping[str, str]) -> None:
        self.store, self.day_starts, self.aliases = store, day_starts, dict(aliases)

    def add(self, kind: str, table: pl.DataFrame) -> None:
        for day, rows in self._by_day(table):
            self.store.rows("INSERT INTO tallies (kind, day, data) VALUES (?, ?, ?)", kind, day, packed(rows))

    def first_time(self) -> int:
        """The start of the first day that has any, or else a time after all."""
        ((day,),) = self.store.rows("SELECT min(day) FROM tallies")
        return _NEVER if day is None else day * DAY + self.day_starts

    def _by_day(self, table: pl.DataFrame) -> list[tuple[int, pl.DataFrame]]:
        """Service days count from 1970."""
        days = table.group_by(day=(pl.col("time").dt.epoch("s") // 60 - self.day_starts) // DAY, maintain_order=True)
        return [(day, rows) for (day,), rows in days]

    def of_day(self, kind: str, day: int, *, outdated: bool = False) -> pl.DataFrame | None:
        """Rows from records may repeat a key, and are to be added up. Given ones have one row for each."""
        table = self._rows(kind, day)
        if table is None or not kind.startswith("given"):
            return table
        return _summed(table if outdated else table.filter(~pl.col("outdated")), KEYS[kind])

    def _rows(self, kind: str, day: int) -> pl.DataFrame | None:
        with self.store.turn:
            blocks = self.store.rows("SELECT data FROM tallies WHERE kind = ? AND day = ? ORDER BY id", kind, day)
            if not blocks:
                return None
            table = pl.concat([pl.read_ipc(data) for (data,) in blocks], how="diagonal")
            if self.aliases:
                table = table.with_columns(pl.col(name_columns(table)).replace(self.aliases))
            if kind.startswith("given"):
                table = _latest(table, KEYS[kind])
            if len(blocks) > _MOST_BLOCKS:
                table = table if kind.startswith("given") else table.group_by(KEYS[kind]).sum()
                with self.store.transaction():
                    self._replace(kind, day, table)
        return table

    def _replace(self, kind: str, day: int, table: pl.DataFrame) -> None:
        self.store.rows("DELETE FROM tallies WHERE kind = ? AND day = ?", kind, day)
        self.add(kind, table)

    def news(self, kind: str, rows: pl.DataFrame, zone: str | None) -> pl.DataFrame:
        """The given rows that change a count, each with its `pass`."""
        keys, values = [*KEYS[kind], *PARTS], [name for name in VALUES if name in rows.columns]
        held = [self._rows(kind, day) for day, _ in self._by_day(rows)]
        known = pl.concat(
            [
                _latest(rows.clear(), KEYS[kind]),
                *(table.filter(~pl.col("outdated")) for table in held if table is not None),
            ],
            how="diagonal",
        ).select(*keys, *values)
        differs = pl.any_horizontal(
            pl.col(name).is_not_null() & pl.col(name).ne_missing(pl.col(f"{name}_right")) for name in values
        )
        if rows["pass"].has_nulls() and zone:
            # A stamp with no offset, in the hour that comes twice: a different count is of the second pass.
            twice = to_utc(rows["time"], zone, "null").is_null()
            first = rows.with_columns(pl.lit(0, pl.Int8).alias("pass")).join(
                known.with_columns(held=True), on=keys, how="left", maintain_order="left"
            )
            second = first.select(differs & pl.col("held").is_not_null() & twice).to_series().cast(pl.Int8)
            rows = rows.with_columns(pl.col("pass").fill_null(second))
        rows = rows.with_columns(pl.col("pass").fill_null(0))
        return rows.join(known, on=keys, how="left", maintain_order="left").filter(differs).select(rows.columns)

    def yield_to(self, history: Past) -> None:
        """Where the history has changed or grown since the last start, it wins over the counts given before."""
        counts = history.flows or history.counts
        positions = np.arange(min(int(history.clock.ended(history.cutoff)), len(counts.flat)))
        # Weights by series show a correction that leaves the total as it was, and ignore a station with no counts.
        by_day = (_weighted(day) for day in counts.values)
        totals = pl.DataFrame(
            [stamps(history.clock.time(positions)), pl.Series("total", np.concatenate([*by_day])[positions])]
        )
        with self.store.transaction():
            before = self.store.table("history")
            self.store.put_table("history", totals)
            if before is None:
                return
            changed = totals.join(before, on=["time", "total"], how="anti")
            for day, slots in self._by_day(changed):
                for kind in ("given flows", "given od"):
                    blocks = self.store.rows(
                        "SELECT data FROM tallies WHERE kind = ? AND day = ? ORDER BY id", kind, day
                    )
                    if blocks:
                        table = _latest(
                            pl.concat([pl.read_ipc(data) for (data,) in blocks], how="diagonal"), KEYS[kind]
                        )
                        outdated = pl.col("outdated") | pl.col("time").is_in(slots["time"].implode())
                        self._replace(kind, day, table.with_columns(outdated))


def _weighted(day: np.ndarray) -> np.ndarray:
    counted = ~np.isnan(day)
    return (np.where(counted, day, 0).astype(np.float64) * counted.cumsum(1)).sum(1)


def _latest(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The last word on each part. A sender's count for a whole station and its counts by gate replace each other."""
    defaults = {**PARTS, "outdated": False}
    types = {"sender": pl.String, "gate": pl.String, "pass": pl.Int8, "outdated": pl.Boolean}
    table = table.with_columns(
        (pl.col(name).fill_null(value) if name in table.columns else pl.lit(value)).cast(types[name]).alias(name)
        for name, value in defaults.items()
    )
    if table["outdated"].any():
        table = table.filter(~pl.col("outdated") | pl.col("outdated").all().over(keys))
    if (table["gate"] != "").any():
        whole = (pl.col("gate") == "").rle_id()
        table = table.filter((whole == whole.max()).over(*keys, "sender", "pass"))
    return table.group_by(*keys, *PARTS, maintain_order=True).agg(pl.all().last(ignore_nulls=True))


def _summed(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    values = pl.col(name for name in VALUES if name in table.columns)
    return table.group_by(keys).agg(pl.when(values.count() > 0).then(values.sum()))
