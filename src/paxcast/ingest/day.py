"""The work on one day's records. It is the same on a laptop's threads and a cluster's workers."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.ingest.cleaning import judge, ledger, rejects
from paxcast.ingest.duplicates import fingerprints, is_among, repeats, since_finished, under_way
from paxcast.ingest.key import key_check
from paxcast.ingest.pairing import STAMP, pair
from paxcast.ingest.rules import Rules
from paxcast.ingest.split import DAY_NUMBER, UNDATED, Piece, read_pieces
from paxcast.ingest.store import Day, Part, flush
from paxcast.ingest.tally import tally
from paxcast.read.records import RECORDS, TAP


@dataclass(frozen=True)
class Job:
    """What every task of one run shares. Tasks only ever create files, each under a new name."""

    parts: Path
    scratch: Path
    rules: Rules
    key: int
    exits_recorded: bool
    may_have_exits: bool
    with_rejects: bool
    durable: bool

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
    records = read_pieces(pieces)
    if number == UNDATED:
        records = records.with_columns(anonymous=True)
    seen = _seen(job, before, records)
    records = records.with_columns(fingerprint=pl.Series(fingerprints(records)))
    known = is_among(records["fingerprint"].to_numpy(), seen)
    if known.all():
        return Counted(before, already_there=len(known))
    records = records.filter(~known) if known.any() else records
    repeated, fresh = repeats(records["fingerprint"].to_numpy())
    seen = np.sort(np.concatenate([seen, fresh])) if len(seen) else fresh
    at = records.select(under_way().arg_true()).to_series().to_numpy()
    repeated[at] |= since_finished(records["fingerprint"].to_numpy()[at], seen)

    # A repeated tap must not stand between its twin and the exit.
    trips = records.with_columns(duplicate=pl.Series(repeated), anonymous=pl.col("anonymous") | pl.Series(repeated))
    trips = pair(trips, job.rules.longest_ride, however_long=True)
    waits = pl.col("open") | under_way()
    if not job.exits_recorded:
        waits &= pl.lit(job.may_have_exits) & (STAMP.max() - STAMP <= job.rules.longest_ride)
    waits_now = trips.select(waits & pl.lit(not stray)).to_series()
    waiting = trips.filter(waits_now).select(*RECORDS, "file", "fingerprint", run=pl.lit(job.scratch.name))
    # Only a tap needs its card to be matched later.
    waiting = waiting.with_columns(card=pl.when(pl.col("kind") == TAP).then("card").otherwise(pl.lit(0, pl.UInt64)))

    name = f"{number}-{uuid.uuid4().hex[:12]}"
    judged = judge(trips.filter(~waits_now), job.rules, exits_recorded=job.exits_recorded, stray=stray)
    part, dropped = _keep(job, judged, name)
    if before.waiting:
        earlier = _waiting(job, before.waiting)
        finished = earlier.select(under_way()).to_series() & since_finished(earlier["fingerprint"].to_numpy(), seen)
        part.ledger["duplicate"] = part.ledger.get("duplicate", 0) + int(finished.sum())
        waiting = pl.concat([earlier.filter(~finished), waiting])
    first, last = _span(records)
    day = Day(
        parts=[*before.parts, part],
        waiting=job.write(waiting, f"{name}.waiting") if len(waiting) else None,
        seen=job.write(pl.DataFrame({"fingerprint": seen}), f"{name}.seen") if job.durable else None,
        key_check=key_check(job.key),
        first=min(first, before.first or first),
        last=max(last, before.last or last),
    )
    return Counted(day, dropped, int(known.sum()))


def settle_day(job: Job, number: int, day: Day, nearby: list[str]) -> Counted:
    """Count a day's waiting records as things stand, matching taps across midnight and across runs."""
    waiting = pl.concat([_waiting(job, name) for name in nearby], rechunk=True)
    # File numbers are those of the run that read them.
    waiting = waiting.with_columns(file=pl.when(pl.col("run") == job.scratch.name).then("file").otherwise(2**32 - 1))
    trips = pair(waiting, job.rules.longest_ride).filter(number == DAY_NUMBER)
    judged = judge(trips, job.rules, exits_recorded=job.exits_recorded)
    part, dropped = _keep(job, judged, f"{number}-{uuid.uuid4().hex[:12]}")
    return Counted(replace(day, settled=part), dropped)


def _waiting(job: Job, name: str) -> pl.DataFrame:
    return pl.read_ipc((job.parts / name).read_bytes())


def _span(records: pl.DataFrame) -> tuple[str, str]:
    first, last = records.select(first=STAMP.min(), last=STAMP.max()).row(0)
    return (first or datetime.min).isoformat(), (last or datetime.min).isoformat()


def _seen(job: Job, before: Day, records: pl.DataFrame) -> np.ndarray:
    if before.seen and before.key_check == key_check(job.key):
        return _waiting(job, before.seen)["fingerprint"].to_numpy()
    if before.first and before.last:
        first, last = _span(records)
        if first <= before.last and last >= before.first and first != datetime.min.isoformat():
            raise DataError(
                f"The folder already has records of {first[:10]}, read with another key or version of Polars, so "
                "repeats cannot be told. Set PAXCAST_KEY to that key, or ingest everything again with --replace."
            )
    return np.zeros(0, np.uint64)


def _keep(job: Job, judged: pl.DataFrame, name: str) -> tuple[Part, Path | None]:
    tables = {kind: table for kind, table in tally(judged, job.rules).items() if len(table)}
    # A list of trips ends at its last entry: the exits that follow are not all the exits of their time.
    stamp = (
        pl.when("entered").then("entry_time").when(pl.col("left") & pl.col("entry_time").is_null()).then("exit_time")
    )
    late_tap = pl.when(pl.col("left") & (pl.col("kind") == TAP)).then("exit_time")
    first, last = judged.select(first=stamp.min(), last=pl.max_horizontal(stamp.max(), late_tap.max())).row(0)
    part = Part(
        tables={kind: job.write(table, f"{name}.{kind}") for kind, table in tables.items()},
        ledger=ledger(judged),
        first=first and first.isoformat(),
        last=last and last.isoformat(),
    )
    if not job.with_rejects:
        return part, None
    rejects(judged).write_ipc(path := job.scratch / f"{name}.rejects")
    return part, path
