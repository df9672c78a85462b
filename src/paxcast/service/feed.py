"""Taking batches in: once each, and on disk before the answer."""

from __future__ import annotations

import hmac
import json
import math
import threading
import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, minutes, moments, stamp
from paxcast.core.errors import DataError
from paxcast.records import format_1
from paxcast.records.duplicates import among, told_apart
from paxcast.records.key import key_check
from paxcast.records.records import Records
from paxcast.records.shared_cards import find_shared, placeholders, without_cards
from paxcast.service.batches import Batch, BatchReader
from paxcast.service.cards import Cards
from paxcast.service.clock import Progress, TimeCheck, advanced, wall_time
from paxcast.service.settings import SETTINGS
from paxcast.service.store import Store, packed
from paxcast.service.tallies import Tallies


@dataclass(frozen=True)
class Sending:
    """What a request says of its batch. With `leap`, it may lie days beyond the clock."""

    sender: str = ""
    idempotency_key: str | None = None
    strict: bool = True
    leap: bool = False
    dry_run: bool = False


class Feed:
    def __init__(self, store: Store, reader: BatchReader, keep_cards: timedelta, stale_after: timedelta) -> None:
        self.store, self.keep_cards, self.stale_after = store, keep_cards, stale_after
        self.started, self._turn = time.time(), threading.RLock()
        saved = store.get("progress")
        self.progress = Progress.restored(saved) if saved else Progress(0)
        self.ledger: dict[str, int] = store.get("ledger", {})
        self.in_parts: bool = store.get("in parts", False)
        """Whether a station's count may come in several batches."""
        self._forgotten: int = store.get("forgotten", 0)
        """Cards up to this second are no longer known, so a record that early could be one that has been counted."""
        self._shared: set[int] = set(store.get("shared cards", []))
        self._changed: float = math.inf
        self.follow(reader)
        # Hashes under another key match nothing.
        self.forget(everything=store.get("key") not in (key_check(reader.key), format_1.key_check(reader.key)))
        store.put("key", key_check(reader.key))

    def follow(self, reader: BatchReader) -> None:
        """Read batches by this history from now on. Its stations may have new names."""
        with self._turn:
            store, past, cards = self.store, reader.past, Cards(reader.rules, reader.past.counts.pairs)
            counted, former = store.get("counted", {"row": 0})["row"], False
            for number, data in store.rows("SELECT id, data FROM records ORDER BY id"):
                former |= "fingerprint" in (frame := pl.read_ipc(data)).columns
                records = reader.named(Records.of(frame))[0].in_file(number)
                cards.add(records) if number <= counted else cards.hold(records)
            self.reader, self.cards = replace(reader, with_former_cards=former), cards
            self.clock, self.history_ends = past.clock, past.cutoff
            self.tallies = Tallies(store, past.clock.day_starts, reader.aliases)
            reached = {reader.aliases.get(name, name): at for name, at in self.progress.reached.items()}
            self.progress = replace(self.progress, now=max(self.progress.now, past.cutoff), reached=reached)
            self._shared |= reader.shared_cards

    def wall(self) -> int:
        return wall_time(self.clock.timezone)

    @property
    def now(self) -> int:
        """A feed that runs in real time does not stop the clock by falling silent."""
        progress = self.progress
        return max(progress.now, self.wall() - minutes(self.stale_after)) if progress.real_time else progress.now

    def state(self) -> str:
        """waiting, live or stale. Hours without service are no silence."""
        progress, clock = self.progress, self.clock
        silence = time.time() - (progress.moved or self.started)
        if silence > self.stale_after.total_seconds():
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
            self.count()
            now, changed, self._changed = self.now, self._changed, math.inf
        return now, int(min(changed, now))

    def accept(self, body: bytes, sending: Sending) -> dict[str, Any]:
        """The receipt. A batch is known again by its Idempotency-Key; one of records with no key, by its bytes."""
        secret, named = self.reader.key[:8], sending.idempotency_key is not None
        content = hmac.digest(secret, body, "sha256")[:16]
        identity = content
        if named or sending.sender:
            said = [sending.sender, sending.idempotency_key if named else [content.hex()]]
            identity = hmac.digest(secret, json.dumps(said).encode(), "sha256")[:16]
        with self._turn:
            for earlier, text in self.store.rows("SELECT content, receipt FROM batches WHERE digest = ?", identity):
                if earlier not in (None, content):
                    raise DataError("This Idempotency-Key came with another batch. Give each batch a key of its own.")
                if named or json.loads(text)["kind"] == "records":
                    return json.loads(text) | {"repeat": True, "clock": stamp(self.now).isoformat()}
            batch = self.reader.read(body, sending.strict)
            read = batch.accepted + sum(batch.dropped.values())
            shared = self._tell_apart(batch, identity) if batch.kind == "records" else self._shared
            check = TimeCheck(self.clock, self.now, self.wall(), self.history_ends)
            self._drop_untimely(batch, check, sending.leap)
            if batch.kind == "records":
                batch.drop("duplicate", ~self.cards.are_new(batch.rows))
                news = batch.rows
            else:
                rows = batch.rows.with_columns(sender=pl.lit(sending.sender))
                news = self.tallies.news(f"given {batch.kind}", rows, self.clock.timezone)
            progress = self._advanced(batch, check, sending.leap)
            receipt = {"kind": batch.kind, "read": read, "accepted": batch.accepted, "dropped": batch.dropped}
            if progress.ahead is not None:
                batch.notes.append("It is hours ahead of the clock, which follows only if the next batch is too.")
            receipt |= {"notes": batch.notes} if batch.notes else {}
            # Rows that came too soon, or before their station was listed, may be sent again.
            whole = not batch.dropped.keys() & {"future", "unknown_station"}
            known = (identity, content, receipt) if whole and (named or batch.kind == "records") else None
            if sending.dry_run:
                receipt |= {"dry_run": True}
            else:
                self._keep(batch.kind, news, progress, shared, known)
            repeat = batch.kind != "records" and whole and batch.accepted > 0 and not len(news)
            return receipt | {"repeat": repeat, "clock": stamp(self.now).isoformat()}

    def _tell_apart(self, batch: Batch, identity: bytes) -> set[int]:
        """Each batch is a source of its own for rows without a card. Returns the numbers now known to be shared."""
        records, shared, doubtful = batch.rows, self._shared, np.concatenate(placeholders(self.reader.key))
        if len(at := among(records.card, doubtful)) and not shared.issuperset(records.card[at].tolist()):
            held = [self.cards.of_cards(doubtful), *(each[among(each.card, doubtful)] for each in self.cards.waiting)]
            shared = shared | find_shared(Records.joined([*held, records[at]]), self.reader.key, ())[0]
        batch.rows = told_apart(without_cards(records, shared), np.frombuffer(identity[:4], "<u4"))
        return shared

    def _keep(
        self, kind: str, news: Any, progress: Progress, shared: set[int], known: tuple[bytes, bytes, object] | None
    ) -> None:
        store, of_records = self.store, kind == "records"
        in_parts = self.in_parts or of_records or news.select(((pl.col("sender") + pl.col("gate")) != "").any()).item()
        with store.transaction():
            if len(news) and of_records:
                row = time.time(), int(news.stamp.max()), packed(news.frame())
                number = store.insert("INSERT INTO records VALUES (NULL, ?, ?, ?)", *row)
            elif len(news):
                self.tallies.add(f"given {kind}", news)
            store.put("progress", progress.saved())
            if (shared, in_parts) != (self._shared, self.in_parts):
                store.put("shared cards", sorted(shared))
                store.put("in parts", in_parts)
            if known:
                row = known[0], time.time(), json.dumps(known[2]), known[1]  # type: ignore[assignment]
                store.rows("REPLACE INTO batches VALUES (?, ?, ?, ?)", *row)
        # Memory follows the disk, so a write that fails leaves no trace.
        self.progress, self._shared, self.in_parts, store.failing = progress, shared, in_parts, None
        if len(news) and of_records:
            self.cards.hold(news.in_file(number))
        if len(news):
            self._changed = min(self._changed, self._times(kind, news).min())

    def count(self) -> None:
        """Pair and count the records that wait. Doing so for many batches at once is what keeps up with the gates."""
        with self._turn:
            if not self.cards.waiting:
                return
            store, ledger = self.store, Counter(self.ledger)
            change = self.cards.change(self._shared, store.get("counted", {}).get("shared cards", []))
            ledger.update(change.ledger)
            with store.transaction():
                for kind, table in change.tallies.items():
                    self.tallies.add(kind, table)
                store.put("ledger", dict(+ledger))
                store.put("counted", {"row": int(self.cards.waiting[-1].file[0]), "shared cards": sorted(self._shared)})
            self.ledger = dict(+ledger)
            self.cards.counted()
            times = (moments(table["time"]).min() for table in change.tallies.values() if len(table))
            self._changed = min([self._changed, *times])

    @staticmethod
    def _times(kind: str, rows: Any) -> np.ndarray:
        return rows.stamp.astype(np.int64) // 60 if kind == "records" else moments(rows["time"])

    def _drop_untimely(self, batch: Batch, check: TimeCheck, leap: bool) -> None:
        if batch.kind == "records":
            batch.drop("in_history", np.maximum(batch.rows.stamp, batch.rows.exit_time) < 60 * self.history_ends)
            batch.drop("too_late", batch.rows.stamp <= self._forgotten)
        else:
            batch.drop("too_late", moments(batch.rows["time"]) < self.clock.start_of(0))
        times = self._times(batch.kind, batch.rows)
        batch.drop("future", times > check.latest_credible(times, leap))

    def _advanced(self, batch: Batch, check: TimeCheck, leap: bool) -> Progress:
        rows, times, stations = batch.rows, self._times(batch.kind, batch.rows), self.reader.names[1:]
        if batch.kind == "records":
            place = np.where(rows.entry_time > 0, rows.origin, rows.destination).astype(np.int64) - 1
        else:
            end = "destination" if self.reader.past.stamp == "exit" else "origin"
            place = rows[end if batch.kind == "od" else "station"].cast(pl.Enum(stations)).to_physical().to_numpy()
            times = times + self.clock.width
        progress = advanced(self.progress, check, stations, place[place >= 0], times[place >= 0], leap)
        in_step = progress.now > self.progress.now and abs(progress.now - check.wall) <= minutes(self.stale_after)
        return replace(progress, real_time=progress.real_time or in_step)

    def forget(self, everything: bool = False) -> None:
        """Erase the hashes of cards whose time is up, by the feed's clock or by the machine's."""
        with self._turn:
            self.count()
            store, now, arrived = self.store, self.progress.now, time.time() - self.keep_cards.total_seconds()
            expired = "FROM records WHERE ? OR last < ? OR received < ?"
            limits = everything, 60 * (now - minutes(self.keep_cards)), arrived
            with store.transaction():
                store.rows("DELETE FROM batches WHERE received < ?", time.time() - SETTINGS.receipt_seconds)
                gone = dict(store.rows(f"SELECT id, last {expired}", *limits))
                store.rows(f"DELETE {expired}", *limits)
                last = min(max(gone.values(), default=0), 60 * (now + SETTINGS.clock_error_minutes))
                store.put("forgotten", forgotten := max(self._forgotten, last))
            self._forgotten = forgotten
            if gone:
                self.cards.forget(list(gone))
        if gone or not store.scrubbed:
            store.scrub()
