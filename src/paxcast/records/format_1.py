"""What format 1 stored was hashed by Polars. New records are hashed that way too, only to be matched with it."""

from __future__ import annotations

import hashlib
from functools import lru_cache

import numpy as np
import polars as pl

from paxcast.read.records import TRIP
from paxcast.records.duplicates import copy_numbers, is_among
from paxcast.records.records import Records

_EXIT_BITS = np.uint64(0xFFF)
"""A trip's fingerprint kept these for its exit. They are zero while the trip is under way."""


def hash_cards(key: bytes, cards: pl.Series) -> pl.Series:
    return cards.hash(int.from_bytes(key[:8]))


@lru_cache(4)
def key_check(key: bytes) -> str:
    """It differs under another key, and under a Polars that hashes differently."""
    hashes = hash_cards(key, pl.Series(["card", "a longer card number" * 3])).to_list()
    return hashlib.sha256(repr(hashes).encode()).hexdigest()[:12]


def was_seen(records: Records, seen: np.ndarray) -> np.ndarray:
    """Which records are among the sorted fingerprints, as they are or since finished."""
    entry, hashes = _entries(records), pl.Series(records.names).hash(0).to_numpy()
    exit_ = _mixed(hashes.take(records.destination) + records.exit_time + records.kind * np.uint64(2**32))
    whole = _mixed(exit_ ^ entry)
    exit_bits = ((whole >> np.uint64(52)) | np.uint64(1)) * ~records.under_way
    prints = np.where(records.carded_trip, (entry & ~_EXIT_BITS) | exit_bits, whole)
    at = np.flatnonzero(records.anonymous | (records.stamp == 0))
    prints[at] += _mixed(copy_numbers(records, at).astype(np.uint64))
    finished = seen.searchsorted(prints | _EXIT_BITS, "right") > seen.searchsorted(prints, "right")
    return is_among(prints, seen) | (records.under_way & finished)


def _entries(records: Records) -> np.ndarray:
    hashes = pl.Series(records.names).hash(0).to_numpy()
    return _mixed(_mixed(hashes.take(records.origin) + records.entry_time) ^ records.former_card)


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)


def with_entries_as_cards(held: pl.DataFrame) -> pl.DataFrame:
    """A folder kept no card for a trip under way, so its fingerprint stands in."""
    if "fingerprint" not in held.columns:
        return held
    return held.with_columns(card=pl.when(pl.col("kind") == TRIP).then("fingerprint").otherwise("card"))


def translations(new: Records) -> pl.DataFrame:
    """Each `former` hash by which these records' cards may be held, with today's `card`."""
    new = new[~new.anonymous]
    trips = new[new.carded_trip]
    former = np.append(new.former_card, _entries(trips) & ~_EXIT_BITS)
    return pl.DataFrame({"former": former, "card": np.append(new.card, trips.card)}).unique("former")


def translated(cards: np.ndarray, table: pl.DataFrame) -> np.ndarray:
    return pl.Series(cards).replace(table["former"], table["card"]).to_numpy()
