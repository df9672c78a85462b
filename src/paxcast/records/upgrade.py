"""Meeting the days that a folder holds in format 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.records import TAP
from paxcast.records import format_1
from paxcast.records.job import Job
from paxcast.records.manifest import FormerDay, Manifest
from paxcast.records.records import Records, date_of
from paxcast.records.shared_cards import find_shared, without_cards
from paxcast.records.split import UNDATED, Piece, read_pieces, write_pieces
from paxcast.records.workers import Run


def former_days(manifest: Manifest) -> frozenset[int]:
    """The days whose records may meet those of format 1."""
    return frozenset(number + step for number, day in manifest.days.items() if day.former for step in (-1, 0, 1))


def pass_over_known(run: Run, job: Job, pieces: dict[int, list[Piece]], manifest: Manifest) -> int:
    """Take the records that format 1 counted out of `pieces`, and note today's hash of each card that it holds."""
    numbers = sorted(former_days(manifest) & pieces.keys())
    if not numbers:
        return 0
    tasks = []
    for number in numbers:
        near = range(number - 1, number + 2)
        held = [export.file for at in near if at in manifest.days for export in manifest.days[at].exports]
        held += [manifest.nights[at].file for at in near[:2] if at in manifest.nights]
        former = manifest.days[number].former if number in manifest.days else None
        tasks.append((job, number, pieces[number], former, [name for name in held if name]))
    known, tables = 0, [job.read(manifest.former_cards)] if manifest.former_cards else []
    for number, (left, table) in zip(numbers, run("Matching earlier records", _unknown, tasks), strict=True):
        known += sum(piece.records for piece in pieces.pop(number)) - sum(piece.records for piece in left)
        pieces |= {number: left} if left else {}
        tables.append(table)
    if len(table := pl.concat(tables).unique("former")) > (len(tables[0]) if manifest.former_cards else 0):
        manifest.former_cards = job.write(table, 0, "cards")
    return known


def _unknown(
    job: Job, number: int, pieces: Sequence[Piece], former: FormerDay | None, held: list[str]
) -> tuple[list[Piece], pl.DataFrame]:
    records = read_pieces(pieces)
    if former and former.first is not None and former.last is not None:
        comparable = former.seen and former.key == format_1.key_check(job.key)
        if comparable and former.seen:
            known = format_1.was_seen(records, job.read(former.seen)["fingerprint"].to_numpy())
            records = records[~known | (records.anonymous & (job.overlap == "separate"))]
        if number != UNDATED:
            within = (records.stamp >= former.first) & (records.stamp <= former.last)
            _check(job, number, records[within], former, bool(comparable))
    cards = np.concatenate([np.zeros(0, np.uint64), *(job.records(name).card for name in held)])
    table = format_1.translations(records).filter(pl.col("former").is_in(pl.Series(cards).implode()))
    records = replace(records, former_card=np.zeros_like(records.card))
    with (path := job.put_by(pl.DataFrame())).open("wb") as sink:
        files = (write_pieces(records[records.file == file], sink, path, (file, 0)) for file in set(records.file))
        return [piece for each in files for piece in each.values()], table


def _check(job: Job, number: int, within: Records, former: FormerDay, comparable: bool) -> None:
    """`within` are the new records in the hours that were counted."""
    day = date_of(number)
    remedy = f"give all of that day's files with --remove {day}"
    if len(within) and not comparable:
        raise DataError(
            f"The folder has records of {day} under another key or version of Polars, so repeats cannot be told. "
            f"Set PAXCAST_KEY to that key, or {remedy}."
        )
    # Format 1 hashed the whole row of a number that it took for shared, and that row is no longer at hand.
    shared = without_cards(within, find_shared(within, job.key, ())[0]).anonymous & ~within.anonymous
    paired = any("od" in part.tables for part in former.parts) and ((within.kind == TAP) & ~within.anonymous).any()
    if paired or shared.any():
        raise DataError(
            f"paxcast 0.1.0 counted {day} and kept too little to pair it again with these records. Instead, {remedy}."
        )
