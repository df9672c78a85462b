"""Which days keep their records, so that late files can be matched with them, and erasing the others'."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from paxcast.core.strays import stray_days
from paxcast.records.job import Job
from paxcast.records.manifest import SEALED, Export, Manifest
from paxcast.records.rules import DAY, Rules
from paxcast.records.split import UNDATED


def sizes_of(manifest: Manifest) -> dict[int, int]:
    """Each day's records, without repeats."""
    ledgers = {number: [part.ledger for part in day.parts] for number, day in manifest.days.items()}
    sizes = {at: sum(sum(each.values()) - each.get("duplicate", 0) for each in own) for at, own in ledgers.items()}
    for number, night in manifest.nights.items():
        for day, keys in ((number, night.evening_keys), (number + 1, night.morning_keys)):
            sides = bool(night.evening_keys) + bool(night.morning_keys)
            sizes[day] = sizes.get(day, 0) + sum(night.part.ledger.values()) // sides * bool(keys)
    return sizes


def strays_among(sizes: Mapping[int, int], rules: Rules) -> list[int]:
    if rules.keep_strays:
        return []
    days = np.array(sorted(day for day, size in sizes.items() if size and day != UNDATED), np.int64)
    return days[stray_days(days, np.array([sizes[day] for day in days]))].tolist()


def _last_day(days: Collection[int], strays: Collection[int]) -> int:
    return max(set(days) - set(strays), default=UNDATED)


def note_strays(manifest: Manifest, given: Collection[int]) -> None:
    strays = strays_among(sizes_of(manifest), manifest.rules)
    last = _last_day(manifest.days, strays)
    manifest.strays = {day: last if day in given else manifest.strays.get(day, last) for day in strays}


def open_days(days: Collection[int], given: Collection[int], strays: Collection[int], rules: Rules) -> frozenset[int]:
    """Those near the folder's last day, and those near this run's, so that past months can be filled in day by day."""
    ends = {_last_day(days, strays), _last_day(given, strays)} - {UNDATED}
    return frozenset(day for day in days if any(abs(day - end) <= rules.keep_cards // DAY for end in ends))


def erase(job: Job, manifest: Manifest, given: Collection[int]) -> None:
    """Days that are not open lose their records. Stray dates lose only the cards, since any file may bring more."""
    earliest = _last_day(manifest.days, manifest.strays) - manifest.rules.keep_cards // DAY
    kept = open_days(manifest.days, given, manifest.strays, manifest.rules)
    kept |= {day for day, since in manifest.strays.items() if since >= earliest}
    for number, day in manifest.days.items():
        if number in kept:
            continue
        if number == UNDATED or number in manifest.strays:
            exports = [_sealed(job, number, export) for export in day.exports]
        else:
            exports = [replace(export, file=None) for export in day.exports]
        manifest.days[number] = replace(day, exports=exports)
    for number, night in manifest.nights.items():
        if not (night.is_sealed or number in kept or number + 1 in kept):
            manifest.nights[number] = replace(
                night,
                file=job.write(job.records(night.file).sealed().frame(), number, "night"),
                evening_keys=[SEALED] if night.evening_keys else [],
                morning_keys=[SEALED] if night.morning_keys else [],
            )
    if not any(day.former and {number - 1, number, number + 1} & kept for number, day in manifest.days.items()):
        manifest.former_cards = None


def _sealed(job: Job, number: int, export: Export) -> Export:
    if export.key == SEALED or not export.file:
        return export
    return replace(export, key=SEALED, file=job.write(job.records(export.file).sealed().frame(), number, "records"))
