"""Bringing a manifest up to date with a run's records: the days that change, and then the nights beside them."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from paxcast.core.errors import DataError, OptionError
from paxcast.records.corrections import Corrections, withdrawn
from paxcast.records.day import Counted, count_day, is_outdated
from paxcast.records.exports import names_of
from paxcast.records.job import Job
from paxcast.records.manifest import Day, Manifest
from paxcast.records.night import EVENING, MORNING, Side, can_pair, count_night, keys_of
from paxcast.records.records import date_of
from paxcast.records.split import UNDATED, Piece
from paxcast.records.upgrade import pass_over_known
from paxcast.records.window import erase, note_strays, open_days, sizes_of, strays_among
from paxcast.records.workers import Run


@dataclass
class Counting:
    run: Run
    job: Job
    manifest: Manifest
    pieces: dict[int, list[Piece]]
    already_there: int = 0
    skipped: int = 0
    unpaired_nights: list[int] = field(default_factory=list)
    rejects: dict[tuple[str, int], Path | None] = field(default_factory=dict)
    _sides: dict[int, dict[str, Side]] = field(default_factory=lambda: defaultdict(dict))
    """By night, the sides that have been counted anew."""

    def apply(self, corrections: Corrections) -> None:
        manifest, days = self.manifest, self.manifest.days
        replaced = withdrawn(manifest, corrections.replaces, self.job.inputs)
        replaced = {number: places for number, places in replaced.items() if number not in corrections.remove}
        self._remove(corrections.remove)
        self.already_there = pass_over_known(self.run, self.job, self.pieces, manifest)
        self._plan()
        outdated = {number for number, day in days.items() if day.is_open and is_outdated(self.job, day)}
        counted = self._days({*self.pieces, *outdated, *replaced}, replaced)
        self.already_there += sum(each.already_there for each in counted)
        self.skipped = sum(each.skipped for each in counted)
        # One day may show that a card number is shared, which the others could not tell.
        self.job = replace(self.job, shared_cards=manifest.shared_cards)
        self._days({at for at, day in days.items() if self.job.shared_cards.intersection(day.doubtful_cards)}, {})
        self._nights()
        for number in [number for number, day in days.items() if not (day.exports or day.former)]:
            del days[number]
        note_strays(manifest, self.pieces)
        if self.job.durable:
            erase(self.job, manifest, self.pieces)

    def _remove(self, numbers: frozenset[int]) -> None:
        found = numbers & self.manifest.days.keys()
        if numbers and not found and not self.pieces:
            raise OptionError(f"--remove {date_of(min(numbers))}: the folder has no records of that. Check the date.")
        for number in found:
            self.manifest.days[number] = Day(stations=self.job.stations)
            self._sides[number - 1][MORNING] = self._sides[number][EVENING] = Side()

    def _plan(self) -> None:
        """Decide which days' records to store, from their sizes before repeats are known."""
        manifest = self.manifest
        given = Counter({number: sum(piece.records for piece in own) for number, own in self.pieces.items()})
        sizes = given | Counter(sizes_of(manifest))
        strays = frozenset(strays_among(sizes, manifest.rules))
        kept = open_days(sizes, given, strays, manifest.rules) | strays | {UNDATED} if self.job.durable else frozenset()
        self.job = replace(self.job, strays=strays, kept_days=kept, shared_cards=manifest.shared_cards)
        self.job = replace(self.job, former_cards=manifest.former_cards)

    def _days(self, numbers: set[int], replaced: dict[int, set[int]]) -> list[Counted]:
        days, ordered = self.manifest.days, sorted(numbers)
        tasks = [(self.job, at, self.pieces.get(at, []), days.get(at, Day()), replaced.get(at, ())) for at in ordered]
        counted = self.run("Counting days", count_day, tasks)
        for number, each in zip(ordered, counted, strict=True):
            days[number] = each.day
            if each.sides:
                self.rejects["day", number] = each.rejects
                self._sides[number - 1][MORNING], self._sides[number][EVENING] = (
                    each.sides[MORNING],
                    each.sides[EVENING],
                )
        return counted

    def _nights(self) -> None:
        nights = self.manifest.nights
        numbers = sorted(at for at, sides in self._sides.items() if at in nights or any(s.path for s in sides.values()))
        for number in numbers:
            self._complete(number)
        tasks = [(self.job, number, nights.pop(number, None), self._sides[number]) for number in numbers]
        for number, (night, rejects) in zip(
            numbers, self.run("Matching across midnight", count_night, tasks), strict=True
        ):
            nights |= {number: night} if night else {}
            self.rejects["night", number] = rejects

    def _complete(self, number: int) -> None:
        """A side whose cards are erased, or under another key, is read again from this run's files."""
        job, sides, before = self.job, self._sides[number], self.manifest.nights.get(number)
        for name, day in ((EVENING, number), (MORNING, number + 1)):
            if name not in sides and day in self.pieces and not can_pair(job, keys_of(before, sides)):
                task = replace(job, kept_days=frozenset()), day, self.pieces[day], self.manifest.days[day], (), True
                (again,) = self.run("Counting days", count_day, [task])
                sides |= {name: again.sides[name]} if again.sides else {}
        if can_pair(job, keys_of(before, sides)) or job.is_stray(number) or job.is_stray(number + 1):
            return
        if job.skip_late or not self.pieces.keys() & {number, number + 1}:
            self.unpaired_nights.append(number)
            return
        day = number + 1 if EVENING in sides else number
        raise DataError(
            f"Rides across midnight cannot be paired with the taps of {date_of(day)}, whose cards are erased "
            f"(--keep-cards) or under another PAXCAST_KEY. Give its files again in this run "
            f"({names_of(self.manifest.days[day].exports)}), or --skip-late to count those rides in the flows only."
        )
