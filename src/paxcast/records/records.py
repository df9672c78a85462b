"""Fare records as narrow arrays, which is what makes millions of them quick to count."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.core.names import other_spellings
from paxcast.read.records import TRIP
from paxcast.read.times import MOMENT
from paxcast.records.key import hash_numbers

DAY_SECONDS = 86_400
ARRAYS = {
    **dict.fromkeys(("card", "former_card"), np.uint64),
    **dict.fromkeys(("entry_time", "exit_time", "file", "row"), np.uint32),
    **dict.fromkeys(("origin", "destination", "ticket", "riders"), np.uint16),
    "kind": np.uint8,
    "anonymous": np.bool_,
}
NAMED = ("origin", "destination", "ticket")


@dataclass(frozen=True)
class Records:
    """Times are seconds since 1970. Stations and tickets are places in `names`, which is sorted. Unknown is 0.

    `former_card` is the card as format 1 hashed it, where the records may meet some that it stored.
    """

    names: tuple[str, ...]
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

    @cached_property
    def passage(self) -> np.ndarray:
        """A hash of the stations and times alone."""
        stations = name_hashes(self.names)
        ends = stations.take(self.origin), stations.take(self.destination) ^ self.kind
        return hash_numbers(self.entry_time, self.exit_time, *ends)

    @cached_property
    def fingerprint(self) -> np.ndarray:
        """Equal for records with the same card, stations and times."""
        return self.passage ^ self.card

    @property
    def carded_trip(self) -> np.ndarray:
        return (self.kind == TRIP) & (self.entry_time > 0) & ~self.anonymous

    @property
    def under_way(self) -> np.ndarray:
        """Rows of trips that have an entry and nothing of an exit."""
        return self.carded_trip & (self.exit_time == 0) & (self.destination == 0)

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Records:
        """From the reader's records, or from `frame()`."""
        arrays: dict[str, np.ndarray] = {}
        for name in (ARRAYS.keys() - NAMED) & set(frame.columns):
            column = frame[name]
            if column.dtype == MOMENT:
                seconds = column.to_physical().fill_null(0).to_numpy() // 1_000_000
                arrays[name] = seconds.astype(np.uint32) * (seconds.view(np.uint64) < 2**32 - 2 * DAY_SECONDS)
            elif column.count():
                arrays[name] = (column.fill_null(1) if name == "riders" else column).to_numpy()
        arrays.setdefault("riders", np.ones(len(frame), np.uint16))

        # A Categorical's own codes differ from one process to the next.
        codes = {
            name: (frame[name].cast(pl.Categorical).to_physical() + 1).fill_null(0).to_numpy().astype(np.intp)
            for name in NAMED
            if name in frame.columns and frame[name].count()
        }
        used = np.unique(np.concatenate([[0], *(np.flatnonzero(np.bincount(each)) for each in codes.values())]))
        written = ["", *pl.Series(used[1:] - 1, dtype=pl.UInt32).cat.to(pl.Categorical)]
        names = united([written])
        place = np.zeros(used[-1] + 1, np.uint16)
        place[used] = places(written, names)
        arrays |= {name: place.take(each) for name, each in codes.items()}
        return cls(names, **{name: np.zeros(len(frame), ARRAYS[name]) for name in ARRAYS.keys() - arrays}, **arrays)

    def frame(self) -> pl.DataFrame:
        """What is stored of records. A column that says nothing is left out."""
        names = name_series(self.names)
        numbers = {
            "card": self.card,
            "entry_time": self.entry_time,
            "exit_time": self.exit_time,
            "kind": self.kind,
            "anonymous": self.anonymous,
        }
        named = {"origin": self.origin, "destination": self.destination, "ticket": self.ticket}
        others = {name: names.gather(place.astype(np.uint32)) for name, place in named.items() if place.any()}
        return pl.DataFrame(numbers | others | ({"riders": self.riders} if (self.riders != 1).any() else {}))

    @classmethod
    def joined(cls, parts: Sequence[Records]) -> Records:
        if len(parts) == 1:
            return parts[0]
        names = united(list({part.names for part in parts}))
        parts = [part if part.names == names else part.renamed(names, places(part.names, names)) for part in parts]
        arrays = {
            name: np.concatenate([np.zeros(0, kind), *(getattr(part, name) for part in parts)])
            for name, kind in ARRAYS.items()
        }
        return cls(names, **arrays)

    def renamed(self, names: tuple[str, ...], place: np.ndarray) -> Records:
        return replace(self, names=names, **{name: place.take(getattr(self, name)) for name in NAMED})

    def respelled(self, listed: Collection[str]) -> Records:
        """With one spelling for each station: the listed one, or else the commonest."""

        def sizes() -> dict[str, float]:
            passages = np.bincount(np.append(self.origin, self.destination), minlength=len(self.names))
            return dict(zip(self.names, passages.tolist(), strict=True))

        spelled = other_spellings(self.names, listed, sizes)
        if not spelled.keys() & self.names:
            return self
        names = united([self.names, list(spelled.values())])
        same = self.renamed(names, places(self.names, names))
        place = places([spelled.get(name, name) for name in names], names)
        return replace(same, origin=place.take(same.origin), destination=place.take(same.destination))

    def in_file(self, number: int) -> Records:
        return replace(self, file=np.full(len(self), number, np.uint32))

    def sealed(self) -> Records:
        """Hashed again under a key that is thrown away: they still pair with each other, but lead to no card."""
        return replace(self, card=hash_numbers(self.card, self.card, key=secrets.token_bytes(16)))


@lru_cache(16)
def name_series(names: tuple[str, ...]) -> pl.Series:
    return pl.Series([None, *names[1:]], dtype=pl.Enum(names[1:]))


@lru_cache(16)
def name_hashes(names: tuple[str, ...]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.blake2s(name.encode(), digest_size=4).digest() for name in names), "<u4")


def moments(numbers: np.ndarray, seconds_each: int = 1) -> pl.Series:
    return pl.Series(np.multiply(numbers, seconds_each * 1_000_000, dtype=np.int64)).cast(MOMENT)


def wall_clock(seconds: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=seconds)


def date_of(day: int) -> str:
    return f"{wall_clock(day * DAY_SECONDS):%Y-%m-%d}"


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
