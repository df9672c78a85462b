"""Joining a card's entry to its exit."""

from __future__ import annotations

from datetime import timedelta

import numpy as np
import polars as pl

from paxcast.read.records import TAP

STAMP = pl.coalesce("entry_time", "exit_time")
"""The time that a record is filed under."""


def pair(records: pl.DataFrame, longest_ride: timedelta, *, however_long: bool = False) -> pl.DataFrame:
    """Make one row of each entry tap that the same card follows with an exit. Other rows pass through.

    Taps further apart than `longest_ride` are joined only if `however_long`. Two columns are added: `partner`, the
    `file` and `row` of a joined exit; and `open`, for a lone tap with no other tap of its card in the way, whose
    other half may yet turn up.
    """
    pairable = records.select((pl.col("kind") == TAP) & ~pl.col("anonymous") & STAMP.is_not_null()).to_series()
    unpaired = {"partner": pl.lit(None, pl.UInt64), "open": pl.lit(False)}
    if not pairable.any():
        return records.with_columns(**unpaired)
    taps = records.filter(pairable)
    enters = taps["entry_time"].is_not_null().to_numpy()
    placed = (taps["origin"].is_not_null() | taps["destination"].is_not_null()).to_numpy()
    card, time = taps["card"].to_numpy(), taps.select(STAMP.to_physical()).to_series().to_numpy()
    # At one moment an exit comes before an entry: a change of lines, where stamps are to the minute.
    order = _by_card(card, 2 * time + enters)
    card, time, enters, placed = card[order], time[order], enters[order], placed[order]

    same_card = card[1:] == card[:-1]
    near = same_card & (np.diff(time) <= longest_ride // timedelta(microseconds=1))
    joined = (same_card if however_long else near) & (enters & placed)[:-1] & (~enters & placed)[1:]
    is_exit_of_pair, is_entry_of_pair = np.append(False, joined), np.append(joined, False)
    blocked = np.where(enters, np.append(near, False), np.append(False, near))

    # Back in the order read, where memory is fetched in sequence.
    partner, state = np.full(len(taps), -1), np.empty(len(taps), np.int8)
    partner[order[:-1][joined]] = order[1:][joined]
    state[order] = np.where(is_exit_of_pair, -1, placed & ~is_entry_of_pair & ~blocked)
    stays = state >= 0
    exits = pl.Series(partner[stays])
    exits = exits.set(exits < 0, None)
    ends = taps.select("destination", "exit_time", partner=source_row()).select(pl.all().gather(exits))
    trips = taps.filter(stays).with_columns(
        pl.coalesce(ends["destination"], "destination"),
        pl.coalesce(ends["exit_time"], "exit_time"),
        ends["partner"],
        open=pl.Series(state[stays] > 0),
    )
    return pl.concat([trips, records.filter(~pairable).with_columns(**unpaired)], rechunk=True)


def source_row() -> pl.Expr:
    """A record's file and row in one number."""
    return pl.col("file").cast(pl.UInt64) * 2**32 + pl.col("row")


def _by_card(card: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The order by card, then time. Sorting plain numbers is several times faster than sorting positions."""
    position_bits = np.uint64(len(card).bit_length())
    mask = (np.uint64(1) << position_bits) - np.uint64(1)
    packed = (card & ~mask) | np.arange(len(card), dtype=np.uint64)
    packed.sort()
    order = (packed & mask).view(np.int64)
    # Now each card's taps are together, but for the rare cards whose leading bits are equal.
    group = np.cumsum(np.append(0, (packed[1:] ^ packed[:-1]) > mask))
    time, card = time[order] - time.min(), card[order]
    if (span := int(time.max()) + 1) * len(card) < 2**63:
        within = np.argsort(group * span + time, kind="stable")
    else:
        within = np.lexsort((time, group))
    if len(mixed := group[1:][(card[1:] != card[:-1]) & (group[1:] == group[:-1])]):
        at = np.flatnonzero(np.isin(group, mixed))
        within[at] = at[np.lexsort((time[at], card[at], group[at]))]
    return order[within]
