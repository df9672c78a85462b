"""Counting judged records. Every table here can be added to another of its kind."""

from __future__ import annotations

import math
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from paxcast.read.times import MOMENT
from paxcast.records.cleaning import Judged
from paxcast.records.pairing import SECOND_TAP
from paxcast.records.records import DAY_SECONDS, moments, name_series
from paxcast.records.rules import Rules

TABLES: dict[str, Any] = {
    "flows": {"time": MOMENT, "station": pl.String, "ticket_type": pl.String, "inflow": pl.Int32, "outflow": pl.Int32},
    "od": {"time": MOMENT, "origin": pl.String, "destination": pl.String, "trips": pl.Int32},
    "ended": {"time": MOMENT, "origin": pl.String, "destination": pl.String, "exit_time": MOMENT, "trips": pl.Int32},
    "rides": {"origin": pl.String, "destination": pl.String, "minutes": pl.UInt16, "trips": pl.Int32},
}
"""`ended` is `od` split by the slot of exit. `rides` counts trips by their whole minutes. Names come as Enums."""


def tally(judged: Judged, rules: Rules) -> dict[str, pl.DataFrame]:
    """The tables of `TABLES`, without their zeros."""
    records, width = judged.records, rules.every // timedelta(seconds=1)
    names = name_series(records.names)
    riders = None if (records.riders == 1).all() else records.riders
    once = records.kind != SECOND_TAP
    entry, exit_ = records.entry_time // width, records.exit_time // width
    # Exits are within a day of the stamps, and an hour more when the clocks change.
    latest = int(records.stamp.max(initial=0))
    earliest = latest if not latest else int((records.stamp - np.uint32(1)).min()) + 1
    slots = range(max(earliest - DAY_SECONDS - 3600, 0) // width, (latest + DAY_SECONDS + 3600) // width + 1)
    named = range(len(names))

    sides = []
    for side, passed, slot, station in (
        ("inflow", judged.entered, entry, records.origin),
        ("outflow", judged.left, exit_, records.destination),
    ):
        by_ticket = [(records.ticket, named)] if rules.by_ticket else []
        keys, counts = _count([(slot, slots), (station, named), *by_ticket], passed & once, riders)
        ticket = names.gather(keys[2] if by_ticket else 0 * keys[1])
        columns = {"time": moments(keys[0], width), "station": names.gather(keys[1]), "ticket_type": ticket}
        sides.append(pl.DataFrame(columns | {"inflow": 0 * counts, "outflow": 0 * counts, side: counts}))

    def table(keys: list[np.ndarray], counts: np.ndarray, **others: pl.Series | np.ndarray) -> pl.DataFrame:
        ends = {"origin": names.gather(keys[0]), "destination": names.gather(keys[1])}
        first = {"time": others.pop("time")} if "time" in others else {}
        return pl.DataFrame(first | ends | others | {"trips": counts})

    kept = (judged.verdict == 0) & once & (records.destination > 0)
    timed = kept & (records.exit_time > 0)
    pair = [(records.origin, named), (records.destination, named)]
    longest = rules.longest_ride // timedelta(seconds=1)
    later = range(-3600 // width, (longest + 3600) // width + 2)
    (slot, *ends, after), trips = _count([(entry, slots), *pair, (exit_ - entry, later)], timed, riders)
    ended = table(ends, trips, time=moments(slot, width), exit_time=moments(slot + after, width))
    if len(trips) and np.array_equal(kept, timed):
        # The same trips, in the same order: no need to sort them again.
        starts = np.flatnonzero(np.append(True, np.any([key[1:] != key[:-1] for key in (slot, *ends)], axis=0)))
        (slot, *ends), trips = (
            (key.take(starts) for key in (slot, *ends)),
            np.add.reduceat(trips, starts, dtype=np.int32),
        )
    else:
        (slot, *ends), trips = _count([(entry, slots), *pair], kept, riders)
    od = table(ends, trips, time=moments(slot, width))
    (*ends, minutes), trips = _count([*pair, (judged.ride_seconds // 60, range(longest // 60 + 1))], timed, riders)
    rides = table(ends, trips, minutes=minutes.astype(np.uint16))
    return {"flows": pl.concat(sides), "od": od, "ended": ended, "rides": rides}


def _count(
    keys: list[tuple[np.ndarray, range]], chosen: np.ndarray, weights: np.ndarray | None
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each combination of keys among the chosen rows, in order, and how often it occurs.

    The keys are packed into one number. Each comes with the range that it keeps to in the chosen rows.
    """
    cells = math.prod(len(span) for _, span in keys)
    packed: np.ndarray = np.zeros(len(chosen), np.int32 if cells < 2**31 else np.int64)
    lowest = 0
    for key, span in keys:
        packed *= len(span)
        packed += key.view(np.int32) if key.dtype == np.uint32 else key
        lowest = lowest * len(span) + span.start
    packed -= np.int64(lowest).astype(packed.dtype)  # whatever wrapped round on the way up wraps back here
    packed = packed[chosen] if weights is None else np.repeat(packed, weights * chosen)
    distinct: np.ndarray
    if cells <= len(packed):
        counts = np.bincount(packed)
        distinct = np.flatnonzero(counts)
        counts = counts[distinct]
    else:
        packed.sort()
        edges = np.flatnonzero(np.concatenate([[True], packed[1:] != packed[:-1], [True]]))[: len(packed) + 1]
        distinct, counts = packed.take(edges[:-1]), np.diff(edges)
    found = []
    for _, span in reversed(keys):
        above = distinct // len(span)
        found.append(distinct - above * len(span) + span.start)
        distinct = above
    return found[::-1], counts.astype(np.int32)
