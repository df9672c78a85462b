"""The latest records by card, so that a new one finds its other half or its earlier copy, in any order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from paxcast.read.records import TAP
from paxcast.records import format_1
from paxcast.records.cleaning import judge
from paxcast.records.duplicates import duplicates, is_among, told_apart
from paxcast.records.pairing import pair
from paxcast.records.records import ARRAYS, Records, moments
from paxcast.records.rules import Rules
from paxcast.records.tally import TABLES, tally
from paxcast.service.store import KEYS

_LONGEST_RUN = 500_000


@dataclass
class Change:
    """What some records add to the counts. A late tap can also take a trip away, by splitting a pair."""

    records: Records
    """Those not seen before."""
    tallies: dict[str, pl.DataFrame]
    ledger: Counter[str]


class Cards:
    """A few runs, each sorted by card, that merge as they grow. A record's `file` is its row in the store."""

    def __init__(self, stations: Sequence[str], rules: Rules, with_od: bool) -> None:
        self.names = ("", *sorted(stations))
        self._places = {name: place for place, name in enumerate(self.names)}
        self.rules = replace(rules, stations=(), exclude_ticket=(), by_ticket=False)
        self.kinds = ("flows", "od", "ended") if with_od else ("flows",)
        self._runs: list[Records] = []

    def __len__(self) -> int:
        return sum(map(len, self._runs))

    def renamed(self, records: Records) -> Records:
        """With this network's numbers for the stations, and no ticket."""
        place = np.array([self._places.get(name, 0) for name in records.names], np.uint16)
        ends = {end: place.take(getattr(records, end)) for end in ("origin", "destination")}
        return replace(records, names=self.names, ticket=np.zeros_like(records.ticket), **ends)

    def add(self, records: Records) -> None:
        while self._runs and len(self._runs[-1]) <= min(2 * len(records), _LONGEST_RUN - len(records)):
            records = self._joined([self._runs.pop(), records])
        self._runs.append(records[np.argsort(records.card, kind="stable")])

    def forget(self, files: list[int]) -> None:
        runs = (run[~gone] if (gone := np.isin(run.file, files)).any() else run for run in self._runs)
        self._runs = [run for run in runs if len(run)]

    def change(self, records: Records) -> Change:
        """The counts of these cards with the new records, less their counts without. Nothing is added yet."""
        earlier = self._of_cards(np.unique(records.card))
        if records.former_card.any():
            former = format_1.rehashed(self._of_cards(np.unique(records.former_card)), records)
            earlier = self._joined([earlier, told_apart(former.fingerprinted())])
            records = replace(records, former_card=np.zeros_like(records.card))
        first = pl.Series(records.fingerprint).is_first_distinct().to_numpy()
        records = records[first & ~is_among(records.fingerprint, earlier.fingerprint)]
        if not len(records):
            return Change(records, {}, Counter())
        tables, ledger = self._counted(self._joined([earlier, records]))
        if len(earlier):
            before, judged_before = self._counted(earlier)
            ledger.subtract(judged_before)
            tables = {kind: pl.concat([tables[kind], _negated(before[kind], kind)]) for kind in tables}
        tables["minutes"] = self._minutes(records)
        return Change(records, {kind: _summed(table, kind) for kind, table in tables.items()}, ledger)

    def _joined(self, parts: Sequence[Records]) -> Records:
        arrays = {
            name: np.concatenate([np.zeros(0, kind), *(getattr(part, name) for part in parts)])
            for name, kind in ARRAYS.items()
        }
        return Records(self.names, **arrays)

    def _of_cards(self, cards: np.ndarray) -> Records:
        found = []
        for run in self._runs:
            start, end = run.card.searchsorted(cards), run.card.searchsorted(cards, "right")
            lengths = end - start
            found.append(run[np.repeat(end - lengths.cumsum(), lengths) + np.arange(lengths.sum())])
        return self._joined(found)

    def _counted(self, records: Records) -> tuple[dict[str, pl.DataFrame], Counter[str]]:
        duplicate, _ = duplicates(records)
        judged = judge(pair(records, self.rules.longest_ride, duplicate)[0], self.rules, duplicate)
        tables = tally(judged, self.rules)
        plain = {kind: tables[kind].cast(TABLES[kind]).drop("ticket_type", strict=False) for kind in self.kinds}
        return plain, Counter(judged.ledger())

    def _minutes(self, records: Records) -> pl.DataFrame:
        """When each station was heard from, and how many of its entries were told only once the trip had ended."""
        told_late = (records.kind != TAP) & (records.exit_time > 0)
        seconds = np.concatenate([records.entry_time, records.exit_time])
        station = np.concatenate([records.origin, records.destination])
        late = np.concatenate([told_late, np.zeros(len(records), bool)])
        known = (seconds > 0) & (station > 0)
        return pl.DataFrame(
            {
                "time": moments(seconds[known] // 60 * 60),
                "station": pl.Series(self.names).gather(station[known]),
                "records": np.ones(known.sum(), np.int32),
                "told_late": late[known].astype(np.int32),
            }
        )


def _negated(table: pl.DataFrame, kind: str) -> pl.DataFrame:
    return table.with_columns(-pl.exclude(KEYS[kind]))


def _summed(table: pl.DataFrame, kind: str) -> pl.DataFrame:
    return table.group_by(KEYS[kind]).sum().filter(pl.any_horizontal(pl.exclude(KEYS[kind]) != 0))
