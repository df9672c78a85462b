"""Deciding what each record counts for."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from paxcast.core.zones import to_local, to_utc
from paxcast.read.records import NOT_AT_A_GATE, TRIP_WITHOUT_EXIT_TIME
from paxcast.records.records import DAY_SECONDS, Records, moments
from paxcast.records.rules import Rules

REASONS = {
    "duplicate": "repeats another record",
    "not_at_a_gate": "top-ups, bus rides and the like",
    "excluded_ticket": "a ticket type that was left out",
    "stray_date": "dated far from the rest",
    "outside_service_hours": "outside service hours",
    "missing_field": "no readable time or station",
    "unknown_station": "a station that is not listed",
    "no_exit": "an entry with no exit",
    "no_entry": "an exit with no entry",
    "ride_too_short": "a ride that is too short",
    "ride_too_long": "a ride that is too long",
}
"""Why a record is dropped. The first that applies is given."""

VERDICTS = ("kept", *REASONS, "held")


@dataclass(frozen=True)
class Judged:
    """`verdict` is a place in `VERDICTS`. `entered` and `left` say whether each end is a real gate passage."""

    records: Records
    verdict: np.ndarray
    entered: np.ndarray
    left: np.ndarray
    ride_seconds: np.ndarray

    def is_dropped_as(self, reason: str) -> np.ndarray:
        return self.verdict == VERDICTS.index(reason)

    def ledger(self) -> dict[str, int]:
        """How many records were kept, and dropped for each reason."""
        counts = {name: int(np.count_nonzero(self.verdict == code)) for code, name in enumerate(VERDICTS[:-1])}
        return {name: count for name, count in counts.items() if count}

    def rejects(self, and_kept: bool) -> pl.DataFrame:
        """File number, row and reason of each dropped record."""
        at = np.flatnonzero(((self.verdict > 0) | and_kept) & (self.verdict <= len(REASONS)))
        reason = pl.Series(VERDICTS, dtype=pl.Enum(VERDICTS)).gather(self.verdict[at])
        return pl.DataFrame({"file": self.records.file[at], "row": self.records.row[at], "reason": reason})


def judge(
    records: Records,
    rules: Rules,
    duplicate: np.ndarray | None = None,
    held: np.ndarray | None = None,
) -> Judged:
    """Judge paired records. Those that are `held` count for nothing yet."""
    origin, destination = records.origin > 0, records.destination > 0
    entry_time, exit_time = records.entry_time > 0, records.exit_time > 0
    no_entry, no_exit = ~(origin | entry_time), ~(destination | exit_time)
    untimed = destination & (records.kind == TRIP_WITHOUT_EXIT_TIME)
    timed = entry_time & exit_time
    ride = _ride_seconds(records, timed, rules.timezone)
    entered, left = origin & entry_time, destination & exit_time
    incomplete = ~(entered | no_entry) | ~(left | no_exit | untimed) | (no_entry & no_exit)
    unknown = None
    if rules.stations:
        listed = np.isin(records.names, ["", *rules.stations])
        origin, destination = listed.take(records.origin), listed.take(records.destination)
        entered, left, unknown = entered & origin, left & destination, ~(origin & destination)

    no_passage = {
        "held": held,
        "duplicate": duplicate,
        "not_at_a_gate": records.kind == NOT_AT_A_GATE,
        "excluded_ticket": excluded(records, rules) if rules.exclude_ticket else None,
        "outside_service_hours": _outside(records.stamp, *rules.service_hours) if rules.service_hours else None,
    }
    no_trip = {
        "missing_field": incomplete,
        "unknown_station": unknown,
        "no_exit": no_exit,
        "no_entry": no_entry,
        "ride_too_short": timed & (ride < rules.shortest_ride // timedelta(seconds=1)),
        "ride_too_long": timed & (ride > rules.longest_ride // timedelta(seconds=1)),
    }
    verdict, real = np.zeros(len(records), np.uint8), np.ones(len(records), bool)
    for name, applies in (no_passage | no_trip).items():
        if applies is not None:
            verdict += (applies & (verdict == 0)) * np.uint8(VERDICTS.index(name))
            if name in no_passage:
                real &= ~applies
    # An exit dated days from its entry is a placeholder or a wrong clock: there is no time to count it at.
    credible = ~timed | ((ride >= -DAY_SECONDS) & (ride <= DAY_SECONDS))
    return Judged(records, verdict, entered & real, left & real & credible, ride)


def excluded(records: Records, rules: Rules) -> np.ndarray:
    unwanted = {name.casefold() for name in rules.exclude_ticket if name}
    return np.array([name.casefold() in unwanted for name in records.names]).take(records.ticket)


def _outside(stamp: np.ndarray, opens: int, closes: int) -> np.ndarray:
    """By the time of entry, so that an exit after closing stays with its trip."""
    return (stamp > 0) & ((stamp // 60 + (1440 - opens % 1440)) % 1440 >= ((closes - opens) % 1440 or 1440))


def _ride_seconds(records: Records, timed: np.ndarray, zone: str | None) -> np.ndarray:
    """Time that really passed: on the night the clocks change, that is not the wall clock's difference."""
    wall = (records.exit_time - records.entry_time).view(np.int32)
    if zone is None or not timed.any():
        return wall
    entries = records.entry_time[timed]
    days = moments(np.arange(int(entries.min()) - DAY_SECONDS, int(entries.max()) + 3 * DAY_SECONDS, DAY_SECONDS))
    local = to_local(days, zone)
    if (local - days).n_unique() == 1:
        return wall
    # A stamp in the repeated hour could be either pass of it: take the shortest ride that runs forwards.
    entered, left = (
        [to_utc(moments(times), zone, "earliest"), to_utc(moments(times), zone, "latest")]
        for times in (records.entry_time, records.exit_time)
    )
    rides = [(end - start).dt.total_seconds() for end in left for start in entered]
    shortest = pl.min_horizontal(pl.when(ride >= 0).then(ride).alias(str(at)) for at, ride in enumerate(rides))
    return pl.select(pl.coalesce(shortest, pl.Series(wall))).to_series().to_numpy().astype(np.int32)
