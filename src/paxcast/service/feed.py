"""Taking batches in: once each, on disk before the answer, and moving the service's clock as far as they warrant."""

from __future__ import annotations

import hmac
import json
import math
import threading
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, minutes, moment, moments, stamp
from paxcast.data.later import LONGEST_GAP
from paxcast.records import format_1
from paxcast.records.key import key_check
from paxcast.records.records import Records
from paxcast.service.batches import Batch, BatchReader
from paxcast.service.cards import Cards
from paxcast.service.store import Store, packed

QUORUM = 1 / 3
"""The clock stands at the time that this share of the reporting stations has reached."""
CLOCK_ERROR = 15
"""Minutes by which a gate's clock may be ahead of the real one."""
RECEIPT_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Progress:
    """How far the feed has come. Times are minutes on the city's clock; `moved` is the machine's time in seconds."""

    now: int
    reached: dict[str, int] = field(default_factory=dict)
    """Each station's time, by its last batch."""
    moved: float | None = None
    real_time: bool = False
    forgotten: int = 0
    """Cards up to this second are no longer known, so a record that early could be one that has been counted."""
    ledger: dict[str, int] = field(default_factory=dict)

    def saved(self) -> dict[str, Any]:
        clock = {"now": self.now, "reached": self.reached, "moved": self.moved, "real_time": self.real_time}
        return clock | {"forgotten": self.forgotten, "ledger": self.ledger}

    @classmethod
    def restored(cls, saved: dict[str, Any] | None) -> Progress:
        if saved is None:
            return cls(0)
        return cls(*(saved[key] for key in ("now", "reached", "moved", "real_time", "forgotten", "ledger")))


class Feed:
    def __init__(self, store: Store, reader: BatchReader, keep_cards: timedelta, stale_after: timedelta) -> None:
        past = reader.past
        self.store, self.reader, self.keep_cards, self.stale_after = store, reader, keep_cards, stale_after
        self.clock, self.history_ends = past.clock, past.cutoff
        self.cards = Cards(past.counts.stations, reader.rules, past.counts.pairs)
        progress = Progress.restored(store.get("progress"))
        self.progress = replace(progress, now=max(progress.now, past.cutoff))
        self.started, self._turn = time.time(), threading.Lock()
        first_day = store.rows("SELECT min(day) FROM tallies")[0][0]
        self._changed: float = math.inf if first_day is None else first_day * DAY + self.clock.day_starts
        for number, data in store.rows("SELECT id, data FROM records"):
            held = pl.read_ipc(data)
            reader.with_former_cards |= "former_card" not in held.columns
            self._remember(self.cards.renamed(Records.of(held)), number)
        # Hashes under another key match nothing.
        self.forget(everything=store.get("key") not in (key_check(reader.key), format_1.key_check(reader.key)))
        store.put("key", key_check(reader.key))

    def wall(self) -> int:
        """The real time in the city. With no zone, the machine's is taken."""
        return moment(datetime.now(ZoneInfo(self.clock.timezone) if self.clock.timezone else None).replace(tzinfo=None))

    @property
    def now(self) -> int:
        """A feed that runs in real time does not stop the clock by falling silent."""
        progress = self.progress
        return max(progress.now, self.wall() - minutes(self.stale_after)) if progress.real_time else progress.now

    def state(self) -> str:
        """waiting, live or stale. Hours without service are no silence."""
        progress, clock = self.progress, self.clock
        silence = time.time() - (progress.moved or self.started)
        until = progress.now + int(min(silence // 60, 30 * DAY))
        starts = clock.time(clock.open_positions(int(clock.ended(progress.now)), int(clock.ended(until)) + 1))
        ends = np.minimum(60.0 * (starts + clock.width), 60 * progress.now + silence)
        if (ends - 60 * np.maximum(starts, progress.now)).clip(0).sum() > self.stale_after.total_seconds():
            return "stale"
        return "live" if progress.moved else "waiting"

    def changed_before(self, limit: int) -> bool:
        return self._changed < limit

    def take_changes(self) -> tuple[int, int]:
        """The clock, and the earliest time whose counts have changed since this was last asked."""
        with self._turn:
            now, changed, self._changed = self.now, self._changed, math.inf
        return now, int(min(changed, now))

    def accept(self, body: bytes, *, strict: bool = True, leap: bool = False) -> dict[str, Any]:
        """The receipt. With `leap`, the batch may lie days beyond the clock."""
        digest = hmac.digest(self.reader.key[:8], body, "sha256")[:16]
        with self._turn:
            if known := self.store.rows("SELECT receipt FROM batches WHERE digest = ?", digest):
                return json.loads(known[0][0]) | {"repeat": True, "clock": stamp(self.now).isoformat()}
            batch = self.reader.read(body, strict)
            read = len(batch.rows) + sum(batch.dropped.values())
            self._drop_untimely(batch, leap)
            ledger, tallies = Counter(self.progress.ledger), {f"given {batch.kind}": batch.rows}
            if batch.kind == "records":
                change = self.cards.change(self.cards.renamed(batch.rows))
                if repeats := len(batch.rows) - len(change.records):
                    batch.dropped["duplicate"] = repeats
                batch.rows, tallies = change.records, change.tallies
                ledger.update(change.ledger)
            progress = replace(self._advanced(batch), ledger=dict(+ledger))
            receipt = {"kind": batch.kind, "read": read, "accepted": len(batch.rows), "dropped": batch.dropped}
            tallies = {kind: table for kind, table in tallies.items() if len(table)}
            number = self._write(batch, tallies, progress, digest, receipt)
            # Memory follows the disk, so a write that fails leaves no trace.
            self.progress = progress
            self._changed = min([self._changed, *(moments(table["time"]).min() for table in tallies.values())])
            if number is not None:
                self._remember(batch.rows, number)
            return receipt | {"repeat": False, "clock": stamp(self.now).isoformat()}

    def _write(
        self, batch: Batch, tallies: dict[str, pl.DataFrame], progress: Progress, digest: bytes, receipt: dict[str, Any]
    ) -> int | None:
        """Returns the row that holds the batch's records."""
        store, number = self.store, None
        with store.transaction():
            if batch.kind == "records" and len(batch.rows):
                row = time.time(), int(batch.rows.stamp.max()), packed(batch.rows.frame())
                number = store.rows("INSERT INTO records VALUES (NULL, ?, ?, ?) RETURNING id", *row)[0][0]
            for kind, table in tallies.items():
                store.add_tally(kind, table, self.clock.day_starts)
            store.put("progress", progress.saved())
            # Rows that came too soon may be sent again in their time.
            if "future" not in batch.dropped:
                store.rows("INSERT INTO batches VALUES (?, ?, ?)", digest, time.time(), json.dumps(receipt))
        return number

    def _remember(self, records: Records, number: int) -> None:
        self.cards.add(replace(records, file=np.full(len(records), number, np.uint32)))

    def _times(self, batch: Batch) -> np.ndarray:
        return batch.rows.stamp.astype(np.int64) // 60 if batch.kind == "records" else moments(batch.rows["time"])

    def _drop_untimely(self, batch: Batch, leap: bool) -> None:
        if batch.kind == "records":
            batch.drop("in_history", np.maximum(batch.rows.stamp, batch.rows.exit_time) < 60 * self.history_ends)
            batch.drop("too_late", batch.rows.stamp <= self.progress.forgotten)
        else:
            batch.drop("too_late", self._times(batch) < self.clock.start_of(0))
        times = self._times(batch)
        batch.drop("future", times > self._latest_credible(np.unique(times), leap))

    def _latest_credible(self, times: np.ndarray, leap: bool) -> int:
        """Sorted times are believed until one is ahead of the real clock, or a day of service beyond the one before."""
        now, wall, clock = self.now, self.wall(), self.clock
        # With no zone, the city may be as far east as any.
        east = moment(datetime.now(UTC).replace(tzinfo=None)) + 14 * 60
        real = (wall if clock.timezone else east) + CLOCK_ERROR
        if self.history_ends <= real:
            times = times[times <= real]
        chain = np.append(now, times[times > now])
        credible = np.diff(chain) <= LONGEST_GAP
        chain = chain[: 1 + np.logical_and.accumulate(credible).sum()]
        if not leap:
            positions = clock.position(chain)
            served = np.searchsorted(clock.open_positions(int(positions[0]), int(positions[-1]) + 1), positions)
            # After an outage a real feed is back at the real time, however long it was away.
            near = (np.diff(served) <= clock.slots) | (np.abs(chain[1:] - wall) <= DAY)
            chain = chain[: 1 + np.logical_and.accumulate(near).sum()]
        return int(chain[-1])

    def _advanced(self, batch: Batch) -> Progress:
        progress, times = self.progress, self._times(batch)
        if batch.kind == "records":
            place = np.where(batch.rows.entry_time > 0, batch.rows.origin, batch.rows.destination)
            stations = pl.Series(batch.rows.names).gather(place)
        else:
            end = "destination" if self.reader.past.stamp == "exit" else "origin"
            stations, times = batch.rows[end if batch.kind == "od" else "station"], times + self.clock.width
        reached = progress.reached | _reached(pl.DataFrame({"station": stations, "time": times}))
        recent = np.sort([at for at in reached.values() if at >= progress.now - DAY])[::-1]
        quorum = max(math.ceil(QUORUM * len(recent)), min(2, len(self.cards.names) - 1))
        # A station that is hours ahead of the quorum has a wrong clock, and is no part of it.
        agreed = recent[recent <= recent[quorum - 1] + max(60, self.clock.width)] if len(recent) >= quorum else recent
        now = int(agreed[quorum - 1]) if len(agreed) >= quorum else progress.now
        if now <= progress.now:
            return replace(progress, reached=reached)
        real_time = progress.real_time or abs(now - self.wall()) <= minutes(self.stale_after)
        return replace(progress, now=now, reached=reached, moved=time.time(), real_time=real_time)

    def forget(self, everything: bool = False) -> None:
        """Erase the hashes of cards whose time is up, by the feed's clock or by the machine's."""
        with self._turn:
            store, now, arrived = self.store, self.progress.now, time.time() - self.keep_cards.total_seconds()
            with store.transaction():
                store.rows("DELETE FROM batches WHERE received < ?", time.time() - RECEIPT_SECONDS)
                gone = store.rows(
                    "DELETE FROM records WHERE ? OR last < ? OR received < ? RETURNING id, last",
                    *(everything, 60 * (now - minutes(self.keep_cards)), arrived),
                )
                if not gone:
                    return
                last = min(max(last for _, last in gone), 60 * (now + CLOCK_ERROR))
                progress = replace(self.progress, forgotten=max(self.progress.forgotten, last))
                store.put("progress", progress.saved())
            self.progress = progress
            self.cards.forget([number for number, _ in gone])
        store.scrub()


def _reached(stamps: pl.DataFrame) -> dict[str, int]:
    """Each station's latest time in a batch, but for strays beyond the last well-filled quarter of an hour."""
    if stamps.is_empty():
        return {}
    quarters = stamps.group_by(quarter=pl.col("time") // 15).agg(rows=pl.len(), stations=pl.col("station").n_unique())
    filled = (pl.col("rows") >= pl.col("rows").max() / 100) & (pl.col("stations") >= QUORUM * pl.col("stations").max())
    last = quarters.select(pl.col("quarter").filter(filled).max()).item()
    return dict(stamps.filter(pl.col("time") // 15 <= pl.lit(last) + 1).group_by("station").max().iter_rows())
