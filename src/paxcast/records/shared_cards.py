"""Card numbers that stand for no card: some systems give every paper ticket one number, such as 0000."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from paxcast.records.duplicates import among, copy_numbers, is_among
from paxcast.records.key import hash_cards
from paxcast.records.records import Records
from paxcast.records.settings import SETTINGS

_LENGTHS = range(1, 21)
_WORDS = [
    *(case(word) for word in ("unknown", "cash", "-1") for case in (str.lower, str.upper, str.title)),
    *(mark * length for mark in "xX*" for length in _LENGTHS[1:]),
    *(mark * length for mark in "fF" for length in _LENGTHS[3:]),
    "*",
]
_NUMBERS = [*("0" * length for length in _LENGTHS), *("9" * length for length in _LENGTHS[3:])]
"""Each could be one real card."""


@lru_cache(4)
def placeholders(key: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of what is never a card, and of what may not be."""
    hashes = hash_cards(key, pl.Series(_WORDS + _NUMBERS)).to_numpy()
    return hashes[: len(_WORDS)], hashes[len(_WORDS) :]


def find_shared(records: Records, key: bytes, known: Collection[int]) -> tuple[set[int], set[int]]:
    """The placeholders in these records that many passengers share, and those that pass for one card so far."""
    words, numbers = placeholders(key)
    some = records[among(records.card, np.append(words, numbers))]
    if not len(some):
        return set(), set()
    rows = pl.DataFrame({"card": some.card, "file": some.file, "passage": some.passage}).with_columns(
        copy=copy_numbers(some, np.arange(len(some)))
    )
    busy = pl.struct("passage", "copy").n_unique() >= SETTINGS.shared_card_records
    found = rows.group_by("card").agg(shared=busy | (pl.col("copy").max() + 1 >= SETTINGS.shared_card_copies))
    cards = set(found["card"])
    shared = set(found.filter("shared")["card"]) | (cards & {*known, *words.tolist()})
    return shared, cards - shared


def without_cards(records: Records, shared: Collection[int]) -> Records:
    if not shared:
        return records
    return replace(records, anonymous=records.anonymous | is_among(records.card, np.array([*shared], np.uint64)))
