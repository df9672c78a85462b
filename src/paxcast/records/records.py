"""Fare records as narrow arrays, which is what makes millions of them quick to count."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.records import TRIP
from paxcast.read.times import MOMENT
from paxcast.records.key import aes

DAY_SECONDS = 86_400
EXIT_BITS = np.uint64(0xFFF)
"""A trip's fingerprint keeps these for its exit, so that a trip exported while under way finds its finished self."""

ARRAYS = {
    **dict.fromkeys(("fingerprint", "card", "former_card"), np.uint64),
    **dict.fromkeys(("entry_time", "exit_time", "file", "row"), np.uint32),
    **dict.fromkeys(("origin", "destination", "ticket", "riders"), np.uint16),
    "kind": np.uint8,
    "anonymous": np.bool_,
}
NAMED = ("origin", "destination", "ticket")


@dataclass(frozen=True)
class Records:
    """Times are seconds since 1970. Stations and tickets are places in `names`, which is sorted. Unknown is 0.

    `fingerprint` is equal for records with the same card, stations and times, and unrelated for a card's others.
    `former_card` is the card as format 1 hashed it, where records may meet some that it stored.
    """

    names: tuple[str, ...]
    fingerprint: np.ndarray
    card: np.ndarray
    former_card: np.ndarray
    entry_time: np.ndarray
    exit_time: np.ndarray
    file: np.ndarray
    row: np.ndarray
    origin: np.ndarray
    destination: np.ndarray
    ticket: np.ndarray
    riders: np.ndarray
    kind: np.ndarray
    anonymous: np.ndarray

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, chosen: np.ndarray | slice) -> Records:
        return Records(self.names, **{name: getattr(self, name)[chosen] for name in ARRAYS})

    @cached_property
    def stamp(self) -> np.ndarray:
        """The time that a record is filed under: its entry's, or else its exit's."""
        return self.entry_time + self.exit_time * (self.entry_time == 0)

    @property
    def under_way(self) -> np.ndarray:
        """Rows of trips that have an entry and nothing of an exit."""
        return self._carded_trip & (self.exit_time == 0) & (self.destination == 0)

    @property
    def _carded_trip(self) -> np.ndarray:
        return (self.kind == TRIP) & (self.entry_time > 0) & ~self.anonymous

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Records:
        """From the reader's records, or from `frame()`."""
        arrays: dict[str, np.ndarray] = {name: np.zeros(len(frame), kind) for name, kind in ARRAYS.items()}
        for name in ("card", "former_card", "file", "row", "kind", "anonymous", "fingerprint"):
            if name in frame.columns:
                arrays[name] = frame[name].fill_null(strategy="zero").to_numpy().astype(ARRAYS[name], copy=False)
        for name in ("entry_time", "exit_time"):
            seconds = frame[name].to_physical().fill_null(0).to_numpy() // 1_000_000
            arrays[name] = seconds.astype(np.uint32) * (seconds.view(np.uint64) < 2**32 - 2 * DAY_SECONDS)
        riders = frame["riders"]
        arrays["riders"] = riders.fill_null(1).to_numpy() if riders.count() else np.ones(len(frame), np.uint16)

        # A Categorical's own codes differ from one process to the next.
        codes = {
            name: (frame[name].cast(pl.Categorical).to_physical() + 1).fill_null(0).to_numpy().astype(np.intp)
            for name in NAMED
            if frame[name].count()
        }
        used = np.unique(np.concatenate([[0], *(np.flatnonzero(np.bincount(each)) for each in codes.values())]))
        written = ["", *pl.Series(used[1:] - 1, dtype=pl.UInt32).cat.to(pl.Categorical)]
        names = united([written])
        place = np.zeros(used[-1] + 1, np.uint16)
        place[used] = places(written, names)
        records = cls(names, **arrays | {name: place.take(each) for name, each in codes.items()})
        return records if "fingerprint" in frame.columns else records.fingerprinted()

    def frame(self) -> pl.DataFrame:
        names = pl.Series([None, *self.names[1:]], dtype=pl.String)
        frame = pl.DataFrame({name: getattr(self, name) for name in ARRAYS})
        return frame.with_columns(
            *(names.gather(frame[name]).alias(name) for name in NAMED),
            *(
                moments(getattr(self, name)).set(frame[name] == 0, None).alias(name)
                for name in ("entry_time", "exit_time")
            ),
        )

    def fingerprinted(self) -> Records:
        digests = (hashlib.blake2s(name.encode(), digest_size=4).digest() for name in self.names)
        stations = np.frombuffer(b"".join(digests), "<u4")
        entry = _hashed(self.card, self.entry_time, stations.take(self.origin))
        whole = _hashed(entry, self.exit_time, stations.take(self.destination) ^ self.kind)
        return replace(self, fingerprint=self.with_exit_bits(entry, whole))

    def with_exit_bits(self, entry: np.ndarray, whole: np.ndarray) -> np.ndarray:
        exit_bits = ((whole >> np.uint64(52)) | np.uint64(1)) * ~self.under_way
        return np.where(self._carded_trip, (entry & ~EXIT_BITS) | exit_bits, whole)

    @property
    def copy_number(self) -> np.ndarray:
        """Two people without cards may leave equal rows. This counts the equal ones above each in its file."""
        numbers, at = np.zeros(len(self), np.uint32), np.flatnonzero(self.anonymous | (self.stamp == 0))
        equal = pl.DataFrame({"file": self.file[at], "fingerprint": self.fingerprint[at]})
        numbers[at] = equal.select(pl.int_range(pl.len()).over("file", "fingerprint")).to_series().to_numpy()
        return numbers


def _hashed(wide: np.ndarray, *narrow: np.ndarray) -> np.ndarray:
    """64 and twice 32 bits as 64, by AES under a key of zeros: the secret is in the card's hash."""
    blocks = np.empty(len(wide), "<u8,<u4,<u4")
    blocks["f0"], blocks["f1"], blocks["f2"] = wide, *narrow
    return aes(bytes(16), blocks)[:, 0]


def moments(numbers: np.ndarray, seconds_each: int = 1) -> pl.Series:
    return pl.Series(np.multiply(numbers, seconds_each * 1_000_000, dtype=np.int64)).cast(MOMENT)


def wall_clock(seconds: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=seconds)


def united(lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    names = tuple(sorted({""}.union(*lists)))
    if len(names) > 2**16:
        raise DataError(
            "The records name over 65,535 stations or ticket types. Check which columns hold them (--column)."
        )
    return names


def places(some: Sequence[str], names: Sequence[str]) -> np.ndarray:
    place = {name: at for at, name in enumerate(names)}
    return np.array([place[name] for name in some], np.uint16)
