"""What every task of one run shares. Tasks only ever create files, each under a new name, so any can be run again."""

from __future__ import annotations

import hashlib
import json
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from paxcast.core.atomic import flush
from paxcast.records import format_1
from paxcast.records.cleaning import Judged
from paxcast.records.key import key_check
from paxcast.records.manifest import Part
from paxcast.records.pairing import SECOND_TAP
from paxcast.records.records import Records
from paxcast.records.rules import Rules
from paxcast.records.split import UNDATED
from paxcast.records.tally import tally

NOT_GIVEN = 2**32 - 1
"""The file number of records that an earlier run read."""


@dataclass(frozen=True)
class Input:
    """One file of a run, with its number of records on each day."""

    name: str
    sizes: dict[int, int]

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(json.dumps(sorted(self.sizes.items())).encode()).hexdigest()[:12]

    @property
    def last_day(self) -> int:
        return max(self.sizes)


@dataclass(frozen=True)
class Job:
    parts: Path
    scratch: Path
    rules: Rules
    key: bytes
    inputs: list[Input]
    overlap: str | None
    skip_late: bool
    with_rejects: bool
    durable: bool
    shared_cards: frozenset[int] = frozenset()
    former_cards: str | None = None
    strays: frozenset[int] = frozenset()
    kept_days: frozenset[int] = frozenset()
    """The days whose records are stored."""

    def is_stray(self, day: int) -> bool:
        """Nothing is refused or asked for the sake of records that are undated, or dated far from the rest."""
        return day == UNDATED or day in self.strays

    @property
    def stations(self) -> str:
        return hashlib.sha256("\n".join(self.rules.stations).encode()).hexdigest()[:12]

    def comparable(self, check: str) -> str:
        """The check of a key. Format 1's hashes are translated as they are read, if its key was this run's."""
        return key_check(self.key) if check == format_1.key_check(self.key) else check

    def read(self, name: str) -> pl.DataFrame:
        return pl.read_ipc((self.parts / name).read_bytes())

    def records(self, name: str) -> Records:
        records = Records.of(format_1.with_entries_as_cards(self.read(name))).in_file(NOT_GIVEN)
        if self.former_cards:
            return replace(records, card=format_1.translated(records.card, self.read(self.former_cards)))
        return records

    def write(self, table: pl.DataFrame, day: int, kind: str) -> str:
        name = f"{day}-{uuid.uuid4().hex[:12]}.{kind}"
        with (self.parts / name).open("wb") as sink:
            table.write_ipc(sink, compression="uncompressed" if kind == "records" else "lz4")
        if self.durable:
            flush(self.parts / name)
        return name

    def put_by(self, table: pl.DataFrame) -> Path:
        table.write_ipc(path := self.scratch / uuid.uuid4().hex)
        return path

    def counted(self, judged: Judged, day: int) -> tuple[Part, Path | None]:
        """The counts, on disk, and the list of the dropped records if that is wanted."""
        records = judged.records
        # A list of trips ends at its last entry: the exits that follow are not all the exits of their time.
        tapped = (records.kind == SECOND_TAP) | (records.entry_time == 0)
        times = np.maximum(records.entry_time * judged.entered, records.exit_time * (judged.left & tapped))
        last = int(times.max(initial=0))
        tables = {kind: self.write(rows, day, kind) for kind, rows in tally(judged, self.rules).items() if len(rows)}
        part = Part(tables, judged.ledger(), int((times - np.uint32(1)).min()) + 1 if last else None, last or None)
        if not self.with_rejects:
            return part, None
        return part, self.put_by(judged.rejects(and_kept=self.is_stray(day)).with_columns(day=day))
