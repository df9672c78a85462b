"""The latest records by card, so that a new one finds its other half or its earlier copy, in any order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.read.records import TAP
from paxcast.records import format_1
from paxcast.records.cleaning import judge
from paxcast.records.duplicates import duplicates
from paxcast.records.pairing import pair
from paxcast.records.records import Records, moments
from paxcast.records.rules import Rules
from paxcast.records.shared_cards import without_cards
from paxcast.records.tally import TABLES, tally
from paxcast.service.store import KEYS

_LONGEST_RUN = 500_000


@dataclass
class Change:
    """What some records add to the counts. A late tap can also take a trip away, by splitting a pair."""

    tallies: dict[str, pl.DataFrame]
    ledger: Counter[str]


@dataclass
class _Run:
    records: Records
    """Sorted by card."""

    @cached_property
    def fingerprints(self) -> np.ndarray:
        return np.sort(self.records[:].fingerprint)


class Cards:
    """Counted records in a few runs that merge as they grow, and the `waiting` ones that are not counted yet.

    A record's `file` is its row in the store.
    """

    def __init__(self, rules: Rules, with_od: bool) -> None:
        self.rules = replace(rules, stations=(), exclude_ticket=(), by_ticket=False)
        self.kinds = ("flows", "od", "ended") if with_od else ("flows",)
        self.waiting: list[Records] = []
        self._waiting_prints: set[int] = set()
        self._runs: list[_Run] = []

    def __len__(self) -> int:
        return sum(map(len, self.waiting)) + sum(len(run.records) for run in self._runs)

    def are_new(self, records: Records) -> np.ndarray:
        """Which records are neither held nor equal to one above them."""
        prints = records.fingerprint
        ordered, first = np.unique(prints, return_index=True)
        held = np.zeros(len(ordered), bool)
        for run in self._runs:
            held |= run.fingerprints.take(run.fingerprints.searchsorted(ordered), mode="clip") == ordered
        if again := self._waiting_prints.intersection(ordered.tolist()):
            held |= np.isin(ordered, np.array([*again], np.uint64))
        if records.former_card.any():
            held |= np.isin(ordered, self._former(records).fingerprint)
        new = np.zeros(len(prints), bool)
        new[first[~held]] = True
        return new

    def hold(self, records: Records) -> None:
        self.waiting.append(records)
        self._waiting_prints.update(records.fingerprint.tolist())

    def change(self, shared: Collection[int], shared_before: Collection[int]) -> Change:
        """The counts of the waiting records' cards with them, less their counts without. Nothing is added yet."""
        records = Records.joined(self.waiting)
        earlier = self.of_cards(np.union1d(records.card, np.array([*{*shared} - {*shared_before}], np.uint64)))
        if records.former_card.any():
            earlier = Records.joined([earlier, self._former(records)])
        tables, ledger = self._counted(without_cards(Records.joined([earlier, records]), shared))
        if len(earlier):
            before, judged_before = self._counted(without_cards(earlier, shared_before))
            ledger.subtract(judged_before)
            tables = {kind: pl.concat([tables[kind], _negated(before[kind], kind)]) for kind in tables}
        tables["minutes"] = _minutes(records)
        return Change({kind: summed(table, kind) for kind, table in tables.items()}, ledger)

    def counted(self) -> None:
        """The waiting records' change is on disk."""
        self.add(Records.joined(self.waiting))
        self.waiting, self._waiting_prints = [], set()

    def add(self, records: Records) -> None:
        while self._runs and len(self._runs[-1].records) <= min(2 * len(records), _LONGEST_RUN - len(records)):
            records = Records.joined([self._runs.pop().records, records])
        self._runs.append(_Run(records[np.argsort(records.card, kind="stable")]))

    def forget(self, files: list[int]) -> None:
        gone = (np.isin(run.records.file, files) for run in self._runs)
        runs = (_Run(run.records[~own]) if own.any() else run for run, own in zip(self._runs, gone, strict=True))
        self._runs = [run for run in runs if len(run.records)]

    def of_cards(self, cards: np.ndarray) -> Records:
        """The counted records of these distinct cards."""
        found = []
        for run in self._runs:
            start, end = run.records.card.searchsorted(cards), run.records.card.searchsorted(cards, "right")
            lengths = end - start
            found.append(run.records[np.repeat(end - lengths.cumsum(), lengths) + np.arange(lengths.sum())])
        return Records.joined(found)

    def _former(self, records: Records) -> Records:
        """What a store of schema 1 holds of these records' cards, under today's hash."""
        table = format_1.translations(records)
        held = self.of_cards(table["former"].to_numpy())
        return replace(held, card=format_1.translated(held.card, table))

    def _counted(self, records: Records) -> tuple[dict[str, pl.DataFrame], Counter[str]]:
        duplicate = duplicates(records)
        judged = judge(pair(records, self.rules.longest_ride, duplicate)[0], self.rules, duplicate)
        tables = tally(judged, self.rules)
        plain = {kind: tables[kind].cast(TABLES[kind]).drop("ticket_type", strict=False) for kind in self.kinds}
        return plain, Counter(judged.ledger())


def _minutes(records: Records) -> pl.DataFrame:
    """When each station was heard from, and how many of its entries were told only once the trip had ended."""
    told_late = (records.kind != TAP) & (records.exit_time > 0)
    seconds = np.concatenate([records.entry_time, records.exit_time])
    station = np.concatenate([records.origin, records.destination])
    late = np.concatenate([told_late, np.zeros(len(records), bool)])
    known = (seconds > 0) & (station > 0)
    return pl.DataFrame(
        {
            "time": moments(seconds[known] // 60 * 60),
            "station": pl.Series(records.names).gather(station[known]),
            "records": np.ones(known.sum(), np.int32),
            "told_late": late[known].astype(np.int32),
        }
    )


def _negated(table: pl.DataFrame, kind: str) -> pl.DataFrame:
    return table.with_columns(-pl.exclude(KEYS[kind]))


def summed(table: pl.DataFrame, kind: str) -> pl.DataFrame:
    return table.group_by(KEYS[kind]).sum().filter(pl.any_horizontal(pl.exclude(KEYS[kind]) != 0))
