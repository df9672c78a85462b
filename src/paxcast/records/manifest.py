"""The list of what an ingested folder holds, and its stored form."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from paxcast.read.options import ReadOptions
from paxcast.records.rules import Rules

SEALED = "sealed"
"""In place of a key's check, for records whose cards have been erased."""


@dataclass(frozen=True)
class Part:
    """The counts of some records. `first` and `last` span the gate passages that it is complete for."""

    tables: dict[str, str]
    ledger: dict[str, int]
    first: int | None
    last: int | None
    inferred: dict[str, int] | None = None
    """With --infer-exits: how many rides got their destination in each way."""


@dataclass(frozen=True)
class Export:
    """One input's records of one day."""

    name: str
    """The file's full path. A frame has none."""
    version: str
    """Equal for the days of one content of that file."""
    digest: str
    """The number of records, a dash, and a hash of them that leaves out their cards and their order."""
    card_digest: str
    key: str
    first: int
    last: int
    has_cards: bool = True
    overlap: str | None = None
    """The user's word on its rows that earlier exports have too."""
    includes: list[str] = field(default_factory=list)
    """The digests of earlier versions, of which it has every record."""
    file: str | None = None
    """Its records, until the window has passed."""


@dataclass(frozen=True)
class FormerDay:
    """What format 1 counted of a day. It kept fingerprints and not records, so these counts are final."""

    parts: list[Part]
    seen: str | None
    key: str | None
    first: int | None
    last: int | None


@dataclass(frozen=True)
class Day:
    """A calendar day, less the taps that belong to the nights on either side."""

    exports: list[Export] = field(default_factory=list)
    part: Part | None = None
    stations: str | None = None
    """A digest of the list of stations that it was counted under."""
    shared_cards: list[int] = field(default_factory=list)
    doubtful_cards: list[int] = field(default_factory=list)
    former: FormerDay | None = None

    @property
    def parts(self) -> list[Part]:
        return [*(self.former.parts if self.former else []), *([self.part] if self.part else [])]

    @property
    def is_open(self) -> bool:
        return all(export.file for export in self.exports)


@dataclass(frozen=True)
class Night:
    """The taps around one midnight that found no other half on their own day."""

    file: str
    part: Part
    evening_keys: list[str]
    morning_keys: list[str]

    @property
    def is_sealed(self) -> bool:
        return {*self.evening_keys, *self.morning_keys} == {SEALED}


@dataclass(frozen=True)
class ReadLike:
    """How the last files were read, for records whose few rows cannot show it."""

    dates: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    entry_code: str | None = None
    exit_code: str | None = None

    def applied(self, reading: ReadOptions) -> ReadOptions:
        """What the user has said holds over this."""
        coded = reading.entry_code or reading.exit_code
        codes = reading if coded else self
        columns = {**self.columns, **reading.columns}
        dates = reading.dates or self.dates
        return replace(reading, dates=dates, columns=columns, entry_code=codes.entry_code, exit_code=codes.exit_code)


@dataclass
class Manifest:
    """Days count from 1970-01-01, and a night has the number of the day that it ends."""

    rules: Rules
    days: dict[int, Day] = field(default_factory=dict)
    nights: dict[int, Night] = field(default_factory=dict)
    exits_recorded: bool = False
    strays: dict[int, int] = field(default_factory=dict)
    """Each stray date, with the folder's last real day when it last had records added."""
    spellings: dict[str, str] = field(default_factory=dict)
    former_cards: str | None = None
    """A table of today's hash for each card that is still held as format 1 hashed it."""
    like: ReadLike = field(default_factory=ReadLike)

    def parts(self, strays: bool = False) -> Iterator[tuple[int, Part]]:
        """Each part with its day: those of stray dates, or those of all the others."""
        stray = set(self.strays)
        for number in sorted(self.days.keys() | self.nights.keys()):
            if number in self.days and (number in stray) == strays:
                yield from ((number, part) for part in self.days[number].parts)
            if number in self.nights and (number in stray or number + 1 in stray) == strays:
                yield number, self.nights[number].part

    @property
    def shared_cards(self) -> frozenset[int]:
        return frozenset(card for day in self.days.values() for card in day.shared_cards)

    def files(self) -> set[str]:
        names = [
            *(name for strays in (False, True) for _, part in self.parts(strays) for name in part.tables.values()),
            *(export.file for day in self.days.values() for export in day.exports),
            *(day.former.seen for day in self.days.values() if day.former),
            *(night.file for night in self.nights.values()),
            self.former_cards,
        ]
        return {name for name in names if name}


# The stored keys of each class, in the order of its fields. They stay as they are when a field is renamed.
_KEYS: dict[type, tuple[str, ...]] = {
    Manifest: ("rules", "days", "nights", "exits_recorded", "strays", "spellings", "format_1_cards", "read_like"),
    ReadLike: ("dates", "column", "entry_code", "exit_code"),
    Rules: (
        *("every", "shortest_ride", "longest_ride", "service_hours", "stations", "exclude_ticket", "by_ticket"),
        *("timezone", "keep_cards", "keep_strays", "infer_exits"),
    ),
    Day: ("exports", "part", "stations", "shared_cards", "doubtful_cards", "format_1"),
    Export: (
        *("name", "version", "digest", "card_digest", "key_check", "first", "last", "has_cards", "overlap"),
        *("includes", "file"),
    ),
    FormerDay: ("parts", "seen", "key_check", "first", "last"),
    Night: ("file", "part", "evening_key_checks", "morning_key_checks"),
    Part: ("tables", "ledger", "first", "last", "inferred"),
}


def stored(value: Any) -> Any:
    """What JSON holds of a manifest, or of anything in one."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    fields = (getattr(value, name) for name in value.__dataclass_fields__)
    keyed = dict(zip(_KEYS[type(value)], fields, strict=True))
    return {"format": FORMAT, **keyed} if isinstance(value, Manifest) else keyed


def restored(saved: dict[str, Any]) -> Manifest:
    for migrate in MIGRATIONS[saved["format"] - 1 :]:
        saved = migrate(saved)
    rules: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in saved["rules"].items()
    }
    rules |= {key: timedelta(seconds=rules[key]) for key in ("every", "shortest_ride", "longest_ride", "keep_cards")}
    days = {int(number): _day(day) for number, day in saved["days"].items()}
    nights = {int(at): _built(Night, each, part=_built(Part, each["part"])) for at, each in saved["nights"].items()}
    strays = {int(number): last for number, last in saved["strays"].items()}
    nested = {"rules": _built(Rules, rules), "read_like": _built(ReadLike, saved["read_like"])}
    return _built(Manifest, saved, days=days, nights=nights, strays=strays, **nested)


def _built(kind: type, saved: dict[str, Any] | None, **nested: Any) -> Any:
    return saved and kind(*(({"inferred": None} | saved | nested)[key] for key in _KEYS[kind]))


def _day(saved: dict[str, Any]) -> Day:
    former = _built(FormerDay, saved["format_1"])
    return _built(
        Day,
        saved,
        exports=[_built(Export, export) for export in saved["exports"]],
        part=_built(Part, saved["part"]),
        format_1=former and replace(former, parts=[_built(Part, part) for part in former.parts]),
    )


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """A day's unpaired records become an export with no name, which the next run counts again."""
    export: dict[str, Any] = dict.fromkeys(("name", "version", "digest", "card_digest"), "") | {
        "overlap": None,
        "includes": [],
    }
    days = {
        number: {
            "exports": [day | export | {"has_cards": True, "file": day["waiting"]}] if day["waiting"] else [],
            "part": day["settled"] if day["waiting"] else None,
            "stations": None,
            "shared_cards": [],
            "doubtful_cards": [],
            "format_1": day,
        }
        for number, day in saved["days"].items()
    }
    added: dict[str, Any] = {"nights": {}, "strays": {}, "spellings": {}, "format_1_cards": None}
    added["read_like"] = {"dates": None, "column": {}, "entry_code": None, "exit_code": None}
    return (
        saved
        | added
        | {
            "rules": saved["rules"] | {"keep_cards": 7 * 86_400, "keep_strays": False, "infer_exits": False},
            "days": days,
        }
    )


MIGRATIONS = [_from_format_1]
"""Each takes a manifest to the next format."""
FORMAT = len(MIGRATIONS) + 1
