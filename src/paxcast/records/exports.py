"""Knowing an input again by its name and content, and telling a later version of it from a correction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from paxcast.core.errors import DataError, some_of
from paxcast.records.duplicates import duplicates, told_apart
from paxcast.records.job import NOT_GIVEN, Job
from paxcast.records.key import hash_numbers, key_check
from paxcast.records.manifest import Export
from paxcast.records.records import DAY_SECONDS, Records, date_of, name_hashes
from paxcast.records.split import Piece, read_pieces


@dataclass
class Held:
    """An export of the day in hand. It has `records` if this run read it, as file `number`, or once they are loaded."""

    export: Export
    records: Records | None = None
    number: int = NOT_GIVEN
    is_new: bool = False
    withdrawn: bool = False

    def loaded(self, job: Job) -> Records:
        if self.records is None:
            self.records = job.records(self.export.file or "")
        return self.records


def given_exports(job: Job, pieces: Sequence[Piece]) -> list[Held]:
    by_file: dict[int, list[Piece]] = {}
    for piece in pieces:
        by_file.setdefault(piece.position[0], []).append(piece)
    return [_described(job, number, read_pieces(own)) for number, own in sorted(by_file.items())]


def _described(job: Job, number: int, records: Records) -> Held:
    passages = records.passage
    if records.ticket.any() or (records.riders != 1).any():
        tickets = name_hashes(records.names).take(records.ticket)
        passages = hash_numbers(passages, tickets, records.riders.astype(np.uint32))
    export = Export(
        job.inputs[number].name,
        job.inputs[number].version,
        digest=f"{len(records)}-{passages.sum():016x}",
        card_digest=f"{records.fingerprint.sum():016x}",
        key=key_check(job.key),
        first=int(records.stamp.min()),
        last=int(records.stamp.max()),
        has_cards=not records.anonymous.all(),
        overlap=job.overlap,
    )
    return Held(export, records, number, is_new=True)


def admit(job: Job, held: list[Held], given: list[Held]) -> int:
    """Add to `held` the exports that it lacks, and lend it the records of the others. Returns how many those are."""
    repeats = 0
    for new in given:
        twin = next((old for old in held if _is_repeat(job, old, new.export)), None)
        if twin is None:
            held.append(new)
            continue
        repeats += len(new.loaded(job))
        if twin.export.digest == new.export.digest and twin.number == NOT_GIVEN:
            twin.records, twin.number, twin.withdrawn = new.records, new.number, False
            if Path(twin.export.name).name == Path(new.export.name).name:
                twin.export = replace(twin.export, name=new.export.name, version=new.export.version)
            if job.overlap not in (None, twin.export.overlap) and twin.export.file and not twin.export.has_cards:
                twin.export, twin.is_new = replace(twin.export, overlap=job.overlap), True
    return repeats


def _is_repeat(job: Job, held: Held, new: Export) -> bool:
    old = held.export
    moved = Path(old.name).name == Path(new.name).name and held.number == NOT_GIVEN and not Path(old.name).exists()
    same_file = old.name == new.name or moved
    if new.digest != old.digest:
        return same_file and not held.withdrawn and f"{new.digest}-{new.card_digest}" in old.includes
    if old.key != new.key:
        return same_file
    # While the day is open, a copy under another name is an export of its own, and its records are duplicates.
    a_copy = not old.file and not held.is_new and not held.withdrawn and (old.has_cards or job.overlap == "same")
    return old.card_digest == new.card_digest and (same_file or a_copy)


def without_earlier_versions(job: Job, number: int, held: list[Held]) -> list[Held]:
    """A file that has grown takes its earlier self's place. One that has lost records may be a correction."""
    for new in [each for each in held if each.is_new and each.export.name]:
        for old in [each for each in held if each.export.name == new.export.name and each.number == NOT_GIVEN]:
            if old.export.key != new.export.key or (job.overlap == "separate" and old.loaded(job).anonymous.any()):
                continue
            if not len(lost := _lost(old.loaded(job), new.loaded(job))):
                includes = [*old.export.includes, f"{old.export.digest}-{old.export.card_digest}"]
                new.export = replace(new.export, includes=[*new.export.includes, *includes])
                held = [each for each in held if each is not old]
            elif not (job.overlap or job.is_stray(number)) and _may_correct(job, old.export, new, lost):
                raise DataError(
                    f"{new.export.name} lacks {len(lost):,} records of {date_of(number)} that it had before. If it "
                    f"corrects that version, give --replaces {Path(new.export.name).name}. If both count, give "
                    "--overlap same (equal rows without a card are one passenger) or --overlap separate (they are two)."
                )
    return held


def _lost(old: Records, new: Records) -> np.ndarray:
    """The stamps of the old records that the new ones lack. Equal rows without a card are counted."""
    both = told_apart(Records.joined([new.in_file(0), old.in_file(1)]), np.zeros(2))
    return old.stamp[~duplicates(both)[len(new) :]]


def _may_correct(job: Job, old: Export, new: Held, lost: np.ndarray) -> bool:
    """Not if the two are of different hours, or if the export is a window that has moved on."""
    first, last = new.export.first, new.export.last
    apart = (old.last <= first or last <= old.first) and (old.first, old.last) != (first, last)
    moved_on = lost.max() <= first and (last > old.last or job.inputs[new.number].last_day * DAY_SECONDS > last)
    return not (apart or moved_on)


def names_of(exports: Sequence[Export]) -> str:
    return some_of(sorted({Path(export.name).name or "records with no file name" for export in exports}))
