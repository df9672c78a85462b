"""Fare records as narrow arrays, which is what makes millions of them quick to count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.records import TRIP
from paxcast.read.times import MOMENT

DAY_SECONDS = 86_400
EXIT_BITS = np.uint64(0xFFF)
"""A trip's fingerprint keeps these for its exit, so that a trip exported while under way finds its finished self."""

ARRAYS = {
    **dict.fromkeys(("fingerprint", "card"), np.uint64),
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
    """

    names: tuple[str, ...]
    fingerprint: np.ndarray
    card: np.ndarray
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
        for name in ("card", "file", "row", "kind", "anonymous", "fingerprint"):
            if name in frame.columns:
                arrays[name] = frame[name].to_numpy().astype(ARRAYS[name], copy=False)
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
        return records if "fingerprint" in frame.columns else replace(records, fingerprint=records._fingerprints())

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

    def _fingerprints(self) -> np.ndarray:
        hashes = pl.Series(self.names).hash(0).to_numpy()
        entry = _stir(_stir(hashes.take(self.origin) + self.entry_time) ^ self.card)
        whole = _stir(_stir(hashes.take(self.destination) + self.exit_time + self.kind * np.uint64(2**32)) ^ entry)
        if (trip := self._carded_trip).any():
            exit_bits = ((whole >> np.uint64(52)) | np.uint64(1)) * ~self.under_way
            np.copyto(whole, (entry & ~EXIT_BITS) | exit_bits, where=trip)
        return whole


def _stir(bits: np.ndarray) -> np.ndarray:
    odd = np.uint64(0x9E3779B97F4A7C15)
    bits *= odd
    bits ^= bits >> np.uint64(32)
    bits *= odd
    return bits


def stirred(numbers: np.ndarray) -> np.ndarray:
    """Numbers that are close, as 64 bits that are not."""
    return _stir(numbers.astype(np.uint64))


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
