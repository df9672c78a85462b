"""The work on one day's records. It is the same on a laptop's threads and a cluster's workers."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.records import format_1
from paxcast.records.cleaning import Judged, judge
from paxcast.records.duplicates import duplicates, is_among, since_finished, told_apart
from paxcast.records.key import key_check
from paxcast.records.pairing import SECOND_TAP, pair
from paxcast.records.records import DAY_SECONDS, Records, wall_clock
from paxcast.records.rules import Rules
from paxcast.records.split import Piece, read_pieces
from paxcast.records.store import Day, Part, flush
from paxcast.records.tally import tally


@dataclass(frozen=True)
class Job:
    """What every task of one run shares. Tasks only ever create files, each under a new name."""

    parts: Path
    scratch: Path
    rules: Rules
    key: bytes
    exits_recorded: bool
    may_have_exits: bool
    with_rejects: bool
    durable: bool

    def read(self, name: str) -> pl.DataFrame:
        return pl.read_ipc((self.parts / name).read_bytes())

    def write(self, table: pl.DataFrame, name: str) -> str:
        with (self.parts / name).open("wb") as sink:
            table.write_ipc(sink, compression="uncompressed" if name.endswith(".seen") else "lz4")
            if self.durable:
                flush(sink)
        return name


@dataclass(frozen=True)
class Counted:
    day: Day
    rejects: Path | None = None
    already_there: int = 0


def count_day(job: Job, number: int, pieces: list[Piece], before: Day, stray: bool) -> Counted:
    """Add new records to a day. Those that may yet find their other half are put by for `settle_day`."""
    given = read_pieces(pieces)
    records = told_apart(given)
    first, last = int(records.stamp.min()), int(records.stamp.max())
    seen = _seen(job, before, first, last)
    known = is_among(records.fingerprint, seen)
    former = np.zeros(0, np.uint64)
    if before.former_seen and before.former_check == format_1.key_check(job.key):
        former, held = format_1.fingerprints(given), job.read(before.former_seen)["fingerprint"].to_numpy()
        known |= is_among(former, held) | since_finished(replace(given, fingerprint=former), held)
    if known.all():
        return Counted(before, already_there=len(known))
    records = records[~known] if known.any() else records
    duplicate, seen = duplicates(records, seen)

    records, waits = pair(records, job.rules.longest_ride, duplicate, however_long=True)
    waits = (waits | records.under_way) & ~duplicate & (not stray)
    if not job.exits_recorded:
        waits &= job.may_have_exits & (last - records.stamp <= job.rules.longest_ride.total_seconds())
    waiting = records[np.flatnonzero(waits)].frame().with_columns(run=pl.lit(job.scratch.name))

    name = f"{number}-{uuid.uuid4().hex[:12]}"
    judged = judge(records, job.rules, duplicate, waits, exits_recorded=job.exits_recorded, stray=stray)
    part, dropped = _keep(job, judged, name)
    if before.waiting:
        earlier = job.read(before.waiting)
        finished = since_finished(Records.of(earlier), np.sort(np.append(seen, former)))
        part.ledger["duplicate"] = part.ledger.get("duplicate", 0) + int(finished.sum())
        waiting = pl.concat([earlier.filter(~finished), waiting], how="diagonal")
    day = replace(
        before,
        parts=[*before.parts, part],
        settled=None,
        waiting=job.write(waiting, f"{name}.waiting") if len(waiting) else None,
        seen=job.write(pl.DataFrame({"fingerprint": seen}), f"{name}.seen") if job.durable else None,
        key_check=key_check(job.key),
        first=min(first, before.first or first),
        last=max(last, before.last or last),
    )
    return Counted(day, dropped, int(known.sum()))


def settle_day(job: Job, number: int, day: Day, nearby: list[str]) -> Counted:
    """Count a day's waiting records as things stand, matching taps across midnight and across runs."""
    waiting = pl.concat([job.read(name) for name in nearby], how="diagonal")
    # File numbers are those of the run that read them.
    waiting = waiting.with_columns(file=pl.when(pl.col("run") == job.scratch.name).then("file").otherwise(2**32 - 1))
    records = Records.of(waiting)
    records, _ = pair(format_1.rehashed(records, records), job.rules.longest_ride)
    judged = judge(records[records.stamp // DAY_SECONDS == number], job.rules, exits_recorded=job.exits_recorded)
    part, dropped = _keep(job, judged, f"{number}-{uuid.uuid4().hex[:12]}")
    return Counted(replace(day, settled=part), dropped)


def _seen(job: Job, before: Day, first: int, last: int) -> np.ndarray:
    if before.seen and before.key_check == key_check(job.key):
        return job.read(before.seen)["fingerprint"].to_numpy()
    only_former = not before.seen and before.former_check == format_1.key_check(job.key)
    if not only_former and before.first and before.last and first <= before.last and last >= before.first:
        raise DataError(
            f"The folder already has records of {wall_clock(first):%Y-%m-%d}, read with another key or version of "
            "Polars, so repeats cannot be told. Set PAXCAST_KEY to that key, or ingest everything again with --replace."
        )
    return np.zeros(0, np.uint64)


def _keep(job: Job, judged: Judged, name: str) -> tuple[Part, Path | None]:
    records = judged.records
    # A list of trips ends at its last entry: the exits that follow are not all the exits of their time.
    tapped = (records.kind == SECOND_TAP) | (records.entry_time == 0)
    times = np.maximum(records.entry_time * judged.entered, records.exit_time * (judged.left & tapped))
    last = int(times.max(initial=0))
    part = Part(
        tables={
            kind: job.write(table, f"{name}.{kind}") for kind, table in tally(judged, job.rules).items() if len(table)
        },
        ledger=judged.ledger(),
        first=int((times - np.uint32(1)).min()) + 1 if last else None,
        last=last or None,
    )
    if not job.with_rejects:
        return part, None
    judged.rejects().write_ipc(path := job.scratch / f"{name}.rejects")
    return part, path
