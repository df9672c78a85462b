"""Pairing the entries that one day leaves open with the exits that begin the next."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from paxcast.records.cleaning import judge
from paxcast.records.job import Job
from paxcast.records.manifest import Night
from paxcast.records.pairing import pair
from paxcast.records.records import Records

EVENING, MORNING = "evening", "morning"


@dataclass(frozen=True)
class Side:
    """A day's open taps next to one of its midnights, in a scratch file, and the keys that they are under."""

    path: Path | None = None
    keys: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, job: Job, taps: Records, keys: Iterable[str]) -> Side:
        if not len(taps):
            return cls()
        return cls(job.put_by(taps.frame().with_columns(file=taps.file, row=taps.row)), sorted(set(keys)))


def keys_of(before: Night | None, fresh: dict[str, Side]) -> dict[str, list[str]]:
    """By side, once the `fresh` ones have taken the place of the earlier."""
    earlier = {EVENING: before.evening_keys, MORNING: before.morning_keys} if before else {EVENING: [], MORNING: []}
    return earlier | {name: side.keys for name, side in fresh.items()}


def can_pair(job: Job, keys: dict[str, list[str]]) -> bool:
    return not all(keys.values()) or len({job.comparable(key) for side in keys.values() for key in side}) == 1


def count_night(
    job: Job, number: int, before: Night | None, fresh: dict[str, Side]
) -> tuple[Night | None, Path | None]:
    parts = [Records.of(pl.read_ipc(side.path.read_bytes())) for side in fresh.values() if side.path]
    if before:
        earlier = job.records(before.file)
        evening = earlier.entry_time > 0
        parts += [earlier[taps] for name, taps in ((EVENING, evening), (MORNING, ~evening)) if name not in fresh]
    if not len(taps := Records.joined(parts).respelled(job.rules.stations)):
        return None, None
    part, rejects = job.counted(judge(pair(taps, job.rules.longest_ride)[0], job.rules), number)
    keys = keys_of(before, fresh)
    return Night(job.write(taps.frame(), number, "night"), part, keys[EVENING], keys[MORNING]), rejects
