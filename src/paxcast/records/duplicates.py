"""Telling a record that repeats another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from paxcast.records.key import hash_numbers
from paxcast.records.records import Records


def copy_numbers(records: Records, at: np.ndarray) -> np.ndarray:
    """For each of these rows, how many equal ones are above it in its file."""
    equal = pl.DataFrame({"file": records.file[at], "fingerprint": records.fingerprint[at]})
    return equal.select(pl.int_range(pl.len(), dtype=pl.UInt32).over("file", "fingerprint")).to_series().to_numpy()


def told_apart(records: Records, origins: np.ndarray) -> Records:
    """Two people without cards may leave equal rows, so each gets a card of its own.

    `origins` numbers each file. Files with one number are exports of the same gates, and their equal rows stay equal.
    """
    at = np.flatnonzero(records.anonymous | (records.stamp == 0))
    if not len(at):
        return records
    cards, origin = records.card.copy(), origins.astype(np.uint32).take(records.file[at])
    cards[at] = hash_numbers(cards[at], copy_numbers(records, at), origin)
    return replace(records, card=cards)


def among(hashes: np.ndarray, few: np.ndarray) -> np.ndarray:
    """The positions of the hashes that are among the `few`. Only those with the same leading bits are compared."""
    if not len(few):
        return np.zeros(0, np.intp)
    bits = min(max(len(few).bit_length() + 5, 16), 28)
    suspect, shift = np.zeros(1 << bits, bool), np.uint64(64 - bits)
    suspect[few >> shift] = True
    at = np.flatnonzero(suspect.take((hashes >> shift).view(np.int64)))
    if not len(at):
        return at
    return at[pl.Series(hashes[at]).is_in(pl.Series(few).implode()).to_numpy()]


def is_among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = np.zeros(len(hashes), bool)
    found[among(hashes, others)] = True
    return found


def duplicates(records: Records) -> np.ndarray:
    """Which records repeat an earlier one, or are completed by another: a trip under way, or a tap with no station."""
    prints = records.fingerprint
    ordered = np.sort(prints)
    at = among(prints, ordered[1:][ordered[1:] == ordered[:-1]])
    repeated = np.zeros(len(prints), bool)
    repeated[at] = ~pl.Series(prints[at]).is_first_distinct().to_numpy()
    if (under_way := records.under_way).any():
        at = among(records.card, records.card[under_way])
        entries = hash_numbers(records.card[at], records.entry_time[at], records.origin[at].astype(np.uint32))
        finished = entries[records.carded_trip[at] & ~under_way[at]]
        repeated[at] |= under_way[at] & is_among(entries, finished)
    if (unplaced := _lacking(records) > 0).any():
        at = among(records.card, records.card[unplaced])
        taps = pl.DataFrame({"tap": hash_numbers(records.card[at], records.entry_time[at], records.exit_time[at])})
        lacking = pl.col("lacking") > pl.col("lacking").min().over("tap")
        repeated[at] |= taps.with_columns(lacking=_lacking(records[at])).select(lacking).to_series().to_numpy()
    return repeated


def _lacking(records: Records) -> np.ndarray:
    """How many of each record's times have no station."""
    entry = (records.origin == 0) & (records.entry_time > 0)
    return entry.view(np.uint8) + ((records.destination == 0) & (records.exit_time > 0))
