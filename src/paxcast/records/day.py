"""The work on one day's records. It is the same on a laptop's threads and a cluster's workers.

A day is always counted whole, from all of its exports, so the order in which they came leaves no trace.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path

import numpy as np

from paxcast.core.errors import DataError
from paxcast.core.spans import spell
from paxcast.records.chaining import with_inferred_exits
from paxcast.records.cleaning import judge
from paxcast.records.duplicates import duplicates, told_apart
from paxcast.records.exports import Held, admit, given_exports, names_of, without_earlier_versions
from paxcast.records.job import NOT_GIVEN, Job
from paxcast.records.key import key_check
from paxcast.records.manifest import Day
from paxcast.records.night import EVENING, MORNING, Side
from paxcast.records.overlap import origins
from paxcast.records.pairing import pair
from paxcast.records.records import DAY_SECONDS, Records, date_of
from paxcast.records.shared_cards import find_shared, without_cards
from paxcast.records.split import Piece


@dataclass(frozen=True)
class Counted:
    """It has `sides` if the day was counted anew."""

    day: Day
    sides: dict[str, Side] = field(default_factory=dict)
    rejects: Path | None = None
    already_there: int = 0
    skipped: int = 0


def is_outdated(job: Job, day: Day) -> bool:
    """Whether the stations listed, or the card numbers known to be shared, have changed since it was counted."""
    return day.stations != job.stations or not job.shared_cards.isdisjoint(day.doubtful_cards)


def count_day(
    job: Job, number: int, pieces: Sequence[Piece], before: Day, withdrawn: Collection[int] = (), anyway: bool = False
) -> Counted:
    """Add this run's records to a day, and take out the exports at the places `withdrawn`."""
    held = [Held(export, withdrawn=at in withdrawn) for at, export in enumerate(before.exports)]
    repeats = admit(job, held, given_exports(job, pieces))
    earlier = [each.export for each in held[: len(before.exports)]]
    unchanged = Counted(replace(before, exports=earlier), already_there=repeats)
    changed = any(each.is_new or each.withdrawn for each in held)
    if not (changed or anyway or is_outdated(job, before)):
        return unchanged
    if erased := [each for each in held if not (each.records or each.export.file or each.withdrawn)]:
        relisted = before.stations != job.stations and before.part and "unknown_station" in before.part.ledger
        if not (changed or relisted) or anyway:
            return unchanged
        if (job.skip_late or job.is_stray(number)) and not any(each.withdrawn for each in held):
            return replace(unchanged, skipped=sum(len(each.loaded(job)) for each in held if each.is_new))
        raise DataError(
            f"{date_of(number)} is past the {spell(job.rules.keep_cards)} for which the folder keeps records "
            f"(--keep-cards), so it cannot be counted again. Give its earlier files again in this run "
            f"({names_of([each.export for each in erased])}), or --remove {date_of(number)} to count it from the "
            "given files alone, or --skip-late to leave the late records out."
        )
    held = without_earlier_versions(job, number, [each for each in held if not each.withdrawn])
    return replace(_recounted(job, number, held, before), already_there=repeats)


def _recounted(job: Job, number: int, held: list[Held], before: Day) -> Counted:
    if not held:
        return Counted(Day(stations=job.stations, former=before.former), {MORNING: Side(), EVENING: Side()})
    for each in held:
        _store(job, number, each)
    exports = [each.export for each in held]
    # Of two records that differ only in their ticket or riders, the one that stays must not depend on which came first.
    order = sorted(range(len(held)), key=lambda at: (exports[at].name, exports[at].digest))
    parts = [held[at].loaded(job).in_file(at) for at in order] if len(held) > 1 else [held[0].loaded(job)]
    records = Records.joined(parts).respelled(job.rules.stations)
    shared, doubtful = find_shared(records, job.key, job.shared_cards)
    records = without_cards(records, shared)
    if records.anonymous.any() or job.is_stray(number):
        records = records if len(held) > 1 else records.in_file(0)
        answer = "separate" if job.is_stray(number) else job.overlap
        records = told_apart(records, origins(records, exports, number, answer))
    duplicate = duplicates(records)
    files = records.file if len(held) > 1 else np.zeros(len(records), np.uint8)
    if job.with_rejects:
        records = replace(records, file=np.array([each.number for each in held], np.uint32).take(files))

    records, is_open = pair(records, job.rules.longest_ride, duplicate)
    _check_keys(job, number, held, records, files, is_open)
    sides, at_night = {MORNING: Side(), EVENING: Side()}, None
    if is_open.any() and not job.rules.infer_exits:
        ride, since_midnight = job.rules.longest_ride.total_seconds(), records.stamp - np.uint32(number * DAY_SECONDS)
        chosen = {
            MORNING: is_open & (records.entry_time == 0) & (since_midnight < ride),
            EVENING: is_open & (records.entry_time > 0) & (since_midnight >= DAY_SECONDS - ride),
        }
        for side, taps in chosen.items():
            sides[side] = Side.of(job, records[taps], [exports[at].key for at in np.unique(files[taps])])
        at_night = chosen[MORNING] | chosen[EVENING]
    judged = judge(records, job.rules, duplicate, at_night)
    judged, inferred = with_inferred_exits(judged) if job.rules.infer_exits else (judged, None)
    part, rejects = job.counted(judged, number)
    part = replace(part, inferred=inferred)
    return Counted(Day(exports, part, job.stations, sorted(shared), sorted(doubtful), before.former), sides, rejects)


def _store(job: Job, number: int, held: Held) -> None:
    """Records that were read in this run are under its key."""
    if held.number == NOT_GIVEN:
        return
    records = held.loaded(job)
    if held.export.key != key_check(job.key):
        digest = f"{records.fingerprint.sum():016x}"
        held.export = replace(held.export, key=key_check(job.key), card_digest=digest, file=None)
    if not held.export.file and number in job.kept_days:
        held.export = replace(held.export, file=job.write(records.frame(), number, "records"))


def _check_keys(
    job: Job, number: int, held: list[Held], records: Records, files: np.ndarray, is_open: np.ndarray
) -> None:
    """Records under two keys can share a day only if none could repeat, or be the other half of, another."""
    if job.is_stray(number) or len({job.comparable(each.export.key) for each in held}) == 1:
        return
    entries, exits = is_open & (records.entry_time > 0), is_open & (records.entry_time == 0)
    for at, other_at in permutations(range(len(held)), 2):
        one, other = held[at].export, held[other_at].export
        if job.comparable(one.key) == job.comparable(other.key) or not (held[at].is_new or held[other_at].is_new):
            continue
        entered = int(records.stamp[entries & (files == at)].max(initial=0))
        left = int(records.stamp[exits & (files == other_at)].min(initial=NOT_GIVEN))
        may_pair = 0 <= left - entered <= job.rules.longest_ride.total_seconds() and not job.skip_late
        if may_pair or (one.first <= other.last and other.first <= one.last):
            raise DataError(
                f"The folder has records of the same hours of {date_of(number)} under another key, so these cannot be "
                f"matched with them. Set PAXCAST_KEY to that key, or give their files again in this run "
                f"({names_of([each.export for each in held if each.number == NOT_GIVEN])})."
            )
