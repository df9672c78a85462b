"""From columns to roles: what each column is, by its heading and by its values.

The steps run in order, and each takes columns that are still free. What is left is a `number`, which may be a count,
or a `label`, which may tell rows apart.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from paxcast.read import words
from paxcast.read.columns import DATED, Column, combinations
from paxcast.read.header import NUMBERED, UNNAMED
from paxcast.read.names import NAMES, Words, bare, match, words_of
from paxcast.read.settings import SETTINGS
from paxcast.read.words import side_in

UNUSED = "not used"
COUNTS = ("inflow", "outflow", "count")
PARTS = ("gate", "ticket", "line", "mode")
"""Columns that split one station's count."""
TIMES = ("entry_time", "exit_time", "entry_date", "exit_date", "time", "date", "hour", "minute", "year", "month", "day")

_NAMED = ("origin", "destination", "station", "card")
_SAME_AS = {"trips": "count", "passengers": "count", "hub": "station", "unused": UNUSED}
_GIVEN = (*_NAMED, *TIMES, "until", "direction", *COUNTS, *PARTS, "vehicle", "riders", *_SAME_AS)
_BOOKKEEPING = Words.of("updated update modified created loaded load inserted exported published settled 등록일자 更新")
_LABELS = Words.of(words.ID, words.STATION, words.LINE, words.GATE, words.CALENDAR, "of de the is")
_NO_COUNTS = Words.of(
    words.SHARE, words.MEASURE, words.CALENDAR, words.ID, "note notes remark remarks comment comments"
)


class Role(NamedTuple):
    use: str
    why: str


def named_columns(written: str, names: Sequence[str]) -> list[str]:
    """The columns that `A` or `A+B` means. One with no heading may go by its number."""

    def one(name: str) -> str | None:
        loosely = (each for each in names if bare(each) in (bare(name), bare(f"{NUMBERED}{name}")))
        return name if name in names else next(loosely, None)

    if written in names or "+" not in written:
        return [found] if (found := one(written)) else []
    # A heading may have a plus of its own, so take the longest that fits each time.
    pieces, several = written.split("+"), []
    while pieces:
        size = next((size for size in range(min(len(pieces), 4), 1, -1) if "+".join(pieces[:size]) in names), 1)
        several.append(one("+".join(pieces[:size]).strip()))
        del pieces[:size]
    return [name for name in several if name] if all(several) else [found] if (found := one(written)) else []


def is_counted(name: str) -> bool:
    """Whether a heading says that it counts passengers."""
    return bare(name) in _COUNT_NAMES or words.COUNT.within(name) or words.is_total(name) or bool(side_in(name)[0])


_COUNT_NAMES = frozenset(name for plain in (*COUNTS, "trips") for name in NAMES[plain])


class Roles(dict[str, Role]):
    """Each column's name with its role."""

    def __init__(self, columns: Sequence[Column], given: Mapping[str, str]) -> None:
        super().__init__()
        self.columns = {column.name: column for column in columns}
        self.banned = {_SAME_AS.get(plain, plain) for plain, name in given.items() if name.lower() == "none"}

    def of(self, *uses: str) -> list[Column]:
        return [self.columns[name] for name, role in self.items() if role.use in uses]

    def free(self, *kinds: str) -> list[Column]:
        return [column for name, column in self.columns.items() if name not in self and column.kind in kinds]

    def found(self) -> dict[str, str]:
        """Each use with its first column."""
        return {role.use: name for name, role in reversed(self.items())}

    def take(self, use: str, columns: Iterable[Column], why: str) -> None:
        """Give a role to the first of these columns, unless another has it."""
        if use not in self.banned and not self.of(use) and (column := next(iter(columns), None)):
            self[column.name] = Role(use, why)


def assign_roles(columns: Sequence[Column], given: Mapping[str, str]) -> Roles:
    roles = Roles(columns, given)
    for plain in (plain for plain in _GIVEN if plain in given and given[plain].lower() != "none"):
        for name in named_columns(given[plain], list(roles.columns)):
            roles[name] = Role(_SAME_AS.get(plain, plain), "--column")
    for step in (_whole_headings, _dates, _places, _hours, _parts, _other_numbers, _keys):
        step(roles)
    for column in columns:
        idle = column.name.startswith((UNNAMED, NUMBERED)) or bare(column.name) in _NO_COUNTS
        if column.kind == "empty" and idle:
            roles.setdefault(column.name, Role(UNUSED, "it is empty"))
        # A count's column may be empty at the top, or hold words that are then refused.
        counts = column.kind in ("number", "empty") or (bare(column.name) in _COUNT_NAMES and len(column.known) > 0)
        roles.setdefault(column.name, Role("number" if counts else "label", "its values"))
    return roles


def _whole_headings(roles: Roles) -> None:
    """A known heading holds unless the values speak against it, as times do under `from`."""
    dated = bool(roles.free(*DATED))
    for plain in (*_NAMED, *TIMES, "until"):
        kinds: tuple[str, ...] = ("text", "number", "empty") if plain in _NAMED else (*DATED, "clock", "number")
        kinds += ("text", "empty") if plain in ("month", "exit_time") or (plain in TIMES and not dated) else ()
        kinds += DATED if plain == "card" else ()
        free = [column.name for column in roles.free(*kinds)]
        roles.take(plain, (roles.columns[name] for name in match(free, [plain], {}).values()), "its heading")
    for card in roles.of("card"):
        # Beside `cash` or `token`, it is the passengers who paid by card.
        beside = [other for other in roles.free("number") if words.TICKET.within(other.name)]
        paying = any(not words.ID.within(other.name) and bare(other.name) not in _NOT_TICKETS for other in beside)
        if (
            card.kind == "number"
            and bare(card.name) == NAMES["card"][0]
            and paying
            and roles[card.name].why != "--column"
        ):
            del roles[card.name]


_NOT_TICKETS = Words.of(words.FARE, NAMES["ticket"], NAMES["direction"], "type")


def _dates(roles: Roles) -> None:
    """Dates and times of day are known by their values. Of two, the one that says `end` is the end."""

    def ends(column: Column) -> bool:
        return words.END.within(column.name) or words.DESTINATION.within(column.name)

    usable = [column for column in roles.free(*DATED) if not _BOOKKEEPING.within(column.name)]
    usable = [column for column in usable if not (len(column.known) and is_counted(column.name))]
    # The day on which the file was made is a date too, but the same in every row.
    most = max((column.distinct for column in (*usable, *roles.of(*TIMES)) if column.kind in DATED), default=0)
    usable = [column for column in usable if column.distinct > 1 or most == 1]
    held = min((DATED.index(column.kind) for column in roles.of(*TIMES) if column.kind in DATED), default=len(DATED))
    spelt_out = {"year", "month", "day"} <= roles.found().keys()
    finer = [
        column for column in usable if DATED.index(column.kind) < held and (column.kind == "stamp" or not spelt_out)
    ]
    if finer and not any(
        roles[column.name].why == "--column" for column in roles.of("time", "date") if column.kind in DATED
    ):
        best = min(finer, key=lambda column: (DATED.index(column.kind), ends(column)))
        use = "time" if best.kind == "stamp" else "date"
        for column in roles.of(use):
            roles[column.name] = (
                Role("hour", "its values") if column.kind == "clock" else Role(UNUSED, f"{best.name} is finer")
            )
        roles.take(use, [best], "its values")
    if not any(column.kind in ("stamp", "clock") for column in roles.of(*TIMES)):
        clocks = sorted(roles.free("clock"), key=ends)
        roles.take(
            "hour",
            (column for column in clocks if not is_counted(column.name) or side_in(column.name)[0]),
            "its values",
        )
    if not roles.of("exit_time"):
        roles.take("until", filter(ends, roles.free("stamp", "date", "clock")), "its heading")
    for column in roles.free(*DATED, "clock"):
        if not (len(column.known) and is_counted(column.name)):
            roles[column.name] = Role(UNUSED, "another column gives the time")


def _places(roles: Roles) -> None:
    """Stations and cards, by a word of the heading. Under such a heading, numbers must be called ids."""

    def naming(*vocabularies: Words) -> list[Column]:
        found = [
            column
            for column in roles.free("text", "number")
            if all(vocabulary.within(column.name) for vocabulary in vocabularies)
            and (column.kind == "text" or (words.ID.within(column.name) and not words.COUNT.within(column.name)))
            and not {"type", "tipo", "category", "sequence", "seq"} & set(words_of(column.name))
        ]
        return sorted(found, key=lambda column: (-column.distinct, column.kind != "text"))

    ends = {end: naming(said) for end, said in (("origin", words.ORIGIN), ("destination", words.DESTINATION))}
    ends = {end: [column for column in found if _is_place(column)] for end, found in ends.items()}
    if all(found or roles.of(end) for end, found in ends.items()) and not {*map(id, ends["origin"])} & {
        *map(id, ends["destination"])
    }:
        for end, found in ends.items():
            roles.take(end, sorted(found, key=lambda column: not words.STATION.within(column.name)), "its heading")
    if not roles.of("origin", "destination"):
        roles.take("station", naming(words.STATION), "its heading")
    cards = (column for column in naming(words.CARD, words.ID) if column.distinct > len(column.codes) / 20)
    roles.take("card", cards, "its heading")


def _is_place(column: Column) -> bool:
    return not words.GATE.within(column.name) and not words.LINE.within(column.name)


def _hours(roles: Roles) -> None:
    """Small whole numbers under a heading such as `TIME_PER_HOUR`, `per_ten_minute` or `timeslot`."""

    def called(vocabulary: Words, fits: Callable[[Column], bool]) -> list[Column]:
        found = [
            column
            for column in roles.free("number")
            if vocabulary.within(column.name) and not is_counted(column.name) and not re.search(r"\d$|^\d", column.name)
        ]
        return [column for column in found if column.whole and fits(column)] if len(found) == 1 else []

    def numbering(*sizes: int) -> Callable[[Column], bool]:
        return lambda column: column.known.min() >= 0 and column.known.max() + (column.known.min() == 0) in sizes

    if roles.of("year") and not roles.of("month", "date", "time"):
        roles.take("week", called(words.WEEK, lambda column: column.between(1, 53)), "its heading")
        quarters = (
            column for column in roles.free("text") if all(re.fullmatch("[QqT][1-4]", each) for each in column.labels)
        )
        roles.take("month", quarters, "its values are quarters")
    dates = [column for column in roles.of("date", "time") if column.kind == "date"]
    for hour in roles.of("hour"):
        if hour.whole and roles[hour.name].why != "--column":
            # A `period` may be the thirteenth of a year, and a `slot` the ninety-sixth of a day.
            if dates and 1 < dates[0].distinct == combinations(dates[0], hour) and not words.HOUR.within(hour.name):
                roles[hour.name] = Role(UNUSED, "it follows from the date")
            elif numbering(48, 96, 144, 288)(hour):
                roles[hour.name] = Role("slot", "its values")
    if any(column.kind in ("stamp", "clock") for column in roles.of(*TIMES)):
        return
    if not roles.of("hour", "slot"):
        roles.take("hour", called(words.HOUR, lambda column: column.between(0, 30)), "its heading")
    if not roles.of("hour"):
        roles.take("slot", called(words.SLOT, numbering(48, 96, 144, 288)), "its heading")
    elif not roles.of("minute"):
        roles.take("subslot", called(words.MINUTE, lambda column: numbering(2, 3, 4, 6, 12)(column)), "its heading")
        roles.take("minute", called(words.MINUTE, lambda column: column.between(0, 59)), "its heading")


def _parts(roles: Roles) -> None:
    for column in roles.free("text", "number", "empty"):
        use = next((use for use in (*PARTS, "vehicle") if bare(column.name) in NAMES[use]), None)
        # `entrance` and `unit` may head counts, which seldom repeat as labels do.
        varied = column.kind == "number" and is_counted(column.name)
        if use and use not in roles.banned and not varied:
            roles[column.name] = Role(use, "its heading")


def _other_numbers(roles: Roles) -> None:
    """Numbers that are no counts."""
    numbers = roles.free("number")
    varied = any(column.distinct >= SETTINGS.sum_evidence for column in numbers)
    large = max((np.median(column.known) for column in numbers), default=0)
    whole = (
        sum(column.whole and column.known.max() > 1 for column in numbers)
        > (len(numbers) > SETTINGS.few_columns) * len(numbers) / 2
    )
    for column in numbers:
        role = _by_heading(column)
        # A heading that is a number or an hour is data itself, so its column holds counts however they look.
        numbered = re.search(r"^\d|\d$", column.name) and not column.name.startswith(NUMBERED)
        if not role and len(numbers) > 1 and not is_counted(column.name) and not numbered:
            role = _by_values(column, len(numbers) <= SETTINGS.few_columns, varied, whole, large)
        if role:
            roles[column.name] = role
    numbers = roles.free("number")
    derived = [column for column in numbers if words.DERIVED.within(column.name)]
    if len(derived) < len(numbers) and (
        len(numbers) <= SETTINGS.few_columns or all(is_counted(column.name) for column in derived)
    ):
        roles.update(
            {column.name: Role(UNUSED, "an average, a forecast or another period's figure") for column in derived}
        )


def _by_heading(column: Column) -> Role | None:
    """One word proves little, since a station may be called Snow Hill. The values must agree, or the rest of it."""
    name, known = column.name, column.known
    if "%" in name or (column.values.dtype.is_numeric() is False and "%" in column.labels[0]):
        return Role(UNUSED, "a percentage")
    if name.startswith(UNNAMED):
        return Role(UNUSED, "it has no heading")

    def called(vocabulary: Words) -> bool:
        return vocabulary.within(name) and (
            not _LABELS.removed(vocabulary.removed(name))
            or not column.whole
            or np.abs(known).max() <= 150
            or column.distinct <= len(known) / 3
            or bool((np.diff(known) > 0).all())
        )

    if called(words.SHARE):
        return Role(UNUSED, "a share or a rate")
    if called(words.COORDINATE) and column.between(-1e7, 1e7):
        return Role("place", "a coordinate")
    if (
        words.MEASURE.within(name)
        and (called(words.MEASURE) or words.FARE.within(name))
        and not words.COUNT.within(name)
    ):
        return Role(UNUSED, "a measure of something else")
    if is_counted(name):
        return None
    if bare(name) in words.FARE:
        return Role(UNUSED, "money")
    if (
        words.CALENDAR.within(name)
        and not words.TICKET.within(name)
        and (column.between(0, 366) or column.between(1900, 2100))
        and called(words.CALENDAR)
    ):
        return Role(UNUSED, "part of the calendar")
    return (
        Role("label", "an id")
        if words.ID.within(name) and column.whole and (called(words.ID) or "id" in words_of(name))
        else None
    )


def _by_values(column: Column, few: bool, varied: bool, whole: bool, large: float) -> Role | None:
    known = column.known
    if len(known) < 2 * SETTINGS.sum_evidence:
        return None
    if (np.diff(known) == 1).all() and known[0] <= 1:
        return Role(UNUSED, "it numbers the rows")
    if not few and large < 100:
        return None
    if (
        column.between(-180, 180)
        and column.distinct < len(known) / 2
        and (np.abs(known * 100 - (known * 100).round()) > 1e-4).mean() > 0.8
    ):
        return Role("place", "a coordinate")
    if varied and large > 10 and set(known) == {0, 1}:
        return Role("label", "a flag")
    if few and varied and column.distinct == 1 and known[0]:
        return Role("label", "it never changes")
    if whole and not column.whole and np.abs(known).max() < (max(large, 2) if few else large / 20):
        return Role(UNUSED, "fractions, where passengers are whole")
    return None


def _keys(roles: Roles) -> None:
    """Where rows repeat a time and all their labels, numbers that tell them apart are hours or ids."""
    times, numbers = roles.of(*TIMES, "week", "slot", "subslot"), roles.free("number")
    unknown = [column for column in numbers if column.whole and not is_counted(column.name)]
    if not times or not unknown or not 1 < len(numbers) <= SETTINGS.few_columns:
        return
    labels = [*roles.of(*_NAMED, *PARTS, "direction", "label"), *roles.free("text")]
    rows, groups = len(times[0].codes), combinations(*times, *labels)
    if rows < 2 * SETTINGS.sum_evidence or groups > (1 - SETTINGS.repeated_rows) * rows:
        return
    keys = [column for column in unknown if column.distinct <= 3 * rows / groups + 2]
    keys = keys[: len(numbers) - 1]
    enough = next(
        (keys[:size] for size in range(1, len(keys) + 1) if combinations(*times, *labels, *keys[:size]) == rows), []
    )
    for column in enough:
        hourly = column.between(0, 24) and (
            column.distinct >= 12 or (column.known.min() == 0 and column.name.startswith(NUMBERED))
        )
        if (
            hourly
            and (labels or len(enough) > 1)
            and all(time.kind != "stamp" for time in times)
            and not roles.of("hour")
        ):
            roles[column.name] = Role("hour", "its values")
        else:
            roles[column.name] = Role("label", "an id")
