"""What format 1 stored was hashed by Polars. New records are hashed that way too, only to be matched with it."""

from __future__ import annotations

import hashlib
from dataclasses import replace

import numpy as np
import polars as pl

from paxcast.records.records import Records


def hash_cards(key: bytes, cards: pl.Series) -> pl.Series:
    return cards.hash(int.from_bytes(key[:8]))


def key_check(key: bytes) -> str:
    """It differs under another key, and under a Polars that hashes differently."""
    hashes = hash_cards(key, pl.Series(["card", "a longer card number" * 3])).to_list()
    return hashlib.sha256(repr(hashes).encode()).hexdigest()[:12]


def fingerprints(records: Records) -> np.ndarray:
    hashes = pl.Series(records.names).hash(0).to_numpy()
    entry = _mixed(_mixed(hashes.take(records.origin) + records.entry_time) ^ records.former_card)
    exit_ = _mixed(hashes.take(records.destination) + records.exit_time + records.kind * np.uint64(2**32))
    return records.with_exit_bits(entry, _mixed(exit_ ^ entry)) + _mixed(records.copy_number.astype(np.uint64))


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)


def rehashed(held: Records, new: Records) -> Records:
    """Held records, with today's hash for each card that `new` has under both."""
    both = pl.DataFrame({"former": new.former_card, "card": new.card}).filter(pl.col("former") != pl.col("card"))
    return replace(held, card=pl.Series(held.card).replace(*both.unique("former")).to_numpy())
