"""Counting judged records. Every table here can be added to another of its kind."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from paxcast.ingest.rules import Rules
from paxcast.read.times import MOMENT

TABLES = {
    "flows": {"time": MOMENT, "station": pl.String, "ticket_type": pl.String, "inflow": pl.Int32, "outflow": pl.Int32},
    "od": {"time": MOMENT, "origin": pl.String, "destination": pl.String, "trips": pl.Int32},
    "ended": {"time": MOMENT, "origin": pl.String, "destination": pl.String, "exit_time": MOMENT, "trips": pl.Int32},
    "rides": {"origin": pl.String, "destination": pl.String, "minutes": pl.UInt16, "trips": pl.Int32},
}
"""`ended` is `od` split by the slot of exit. `rides` counts trips by their whole minutes. Names come as Enums."""


def tally(judged: pl.DataFrame, rules: Rules) -> dict[str, pl.DataFrame]:
    """The tables of `TABLES`, in key order, without their zeros."""
    if judged["riders"].count():
        judged = judged[np.repeat(np.arange(len(judged)), judged["riders"].fill_null(1).to_numpy())]
    width = rules.every // timedelta(microseconds=1)
    stations, (origin, destination) = _numbered(judged["origin"], judged["destination"])
    entry, exit_ = (_numbers(judged[name]) // width for name in ("entry_time", "exit_time"))
    tickets, by_ticket = _numbered(judged["ticket"]) if rules.by_ticket else (pl.Series([None], dtype=pl.String), [])

    def slots(numbers: np.ndarray) -> pl.Series:
        return pl.Series(numbers * width).cast(MOMENT)

    sides = []
    for side, passed, slot, station in (("inflow", "entered", entry, origin), ("outflow", "left", exit_, destination)):
        keys, counts = _count([slot, station, *by_ticket], judged[passed].to_numpy())
        ticket = tickets.gather(keys[2] if by_ticket else np.zeros(len(counts), np.uint32)).cast(pl.String)
        columns = {"time": slots(keys[0]), "station": stations.gather(keys[1]), "ticket_type": ticket}
        sides.append(pl.DataFrame(columns | {"inflow": 0 * counts, "outflow": 0 * counts, side: counts}))

    kept = (judged["reason"].is_null() & judged["destination"].is_not_null()).to_numpy()
    timed = kept & judged["ride"].is_not_null().to_numpy()
    size = len(stations)
    pair = origin * size + destination

    def pairs(numbers: np.ndarray) -> dict[str, pl.Series]:
        return {"origin": stations.gather(numbers // size), "destination": stations.gather(numbers % size)}

    (slot, cell), trips = _count([entry, pair], kept)
    od = pl.DataFrame({"time": slots(slot), **pairs(cell), "trips": trips})
    (slot, cell, later), trips = _count([entry, pair, exit_ - entry], timed)
    ended = pl.DataFrame({"time": slots(slot), **pairs(cell), "exit_time": slots(slot + later), "trips": trips})
    (cell, minutes), trips = _count([pair, _numbers(judged["ride"]) // 60_000_000], timed)
    rides = pl.DataFrame({**pairs(cell), "minutes": minutes.astype(np.uint16), "trips": trips})
    return {"flows": pl.concat(sides), "od": od, "ended": ended, "rides": rides}


def _numbers(values: pl.Series) -> np.ndarray:
    return values.to_physical().fill_null(0).to_numpy()


def _numbered(*columns: pl.Series) -> tuple[pl.Series, list[np.ndarray]]:
    """The distinct names in order, then null; and each row's place among them."""
    distinct = pl.concat([column.unique().alias("name") for column in columns]).unique().drop_nulls()
    distinct = distinct.gather(distinct.cast(pl.String).arg_sort())
    codes, names = distinct.to_physical().to_numpy(), distinct.cast(pl.String).to_list()
    place = np.full(int(codes.max(initial=0)) + 2, len(names), np.int32 if len(names) < 40_000 else np.int64)
    place[codes] = np.arange(len(names))
    places = [place.take(column.to_physical().fill_null(len(place) - 1).to_numpy()) for column in columns]
    return pl.Series([*names, None], dtype=pl.Enum(names)), places


def _count(keys: Sequence[np.ndarray], chosen: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each combination of keys among the chosen rows, and how often it occurs. The keys are packed into one number."""
    keys = [key[chosen] for key in keys]
    if not len(keys[0]):
        return [key.astype(np.int64) for key in keys], np.zeros(0, np.int32)
    lowest = [int(key.min()) for key in keys]
    sizes = [int(key.max()) - low + 1 for key, low in zip(keys, lowest, strict=True)]
    cells = math.prod(sizes)
    packed = np.zeros(len(keys[0]), np.int32 if cells < 2**31 else np.int64)
    for key, low, size in zip(keys, lowest, sizes, strict=True):
        packed *= size
        key -= low
        packed += key
    if cells <= 2 * len(packed):
        counts = np.bincount(packed)
        distinct = np.flatnonzero(counts)
        counts = counts[distinct]
    else:
        distinct, counts = np.unique(packed, return_counts=True)
    found = []
    for low, size in zip(reversed(lowest), reversed(sizes), strict=True):
        above = distinct // size
        found.append((distinct - above * size).astype(np.int64) + low)
        distinct = above
    return found[::-1], counts.astype(np.int32)
