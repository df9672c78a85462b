"""Working out, from the top of a sheet, which job it is and what each column holds."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.header import UNNAMED
from paxcast.read.names import (
    BUS,
    ENTRY,
    EXIT,
    FARE,
    KNOWN,
    NAMES,
    ON_OFF,
    RAIL,
    TOP_UP,
    TOTAL,
    bare,
    listed,
    match,
    side_in,
)
from paxcast.read.options import Job, ReadOptions
from paxcast.read.sheets import Sheet
from paxcast.read.times import TIME_PARTS, clock_seconds, is_clock, moments, stamps, time_columns, years
from paxcast.read.values import as_text, mostly_numbers, side_of, without_totals

_ROLES = (
    *("entry_time", "exit_time", "entry_date", "exit_date", "origin", "destination", "station", "card"),
    *(*TIME_PARTS, "until", "inflow", "outflow"),
)
_DATE = r"^\s*\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}"
_RECORD_ROLES = ("ticket", "mode", "vehicle", "riders")
_PART_NAMES = frozenset(NAMES["gate"] + NAMES["ticket"] + NAMES["line"] + NAMES["mode"] + NAMES["direction"][:1])


class NotRecognisedError(DataError):
    """A sheet lacks a column that its job needs."""


@dataclass(frozen=True)
class Layout:
    """`columns`, `time` and `exit_time` map plain names to the sheet's own."""

    job: Job
    columns: dict[str, str] = field(default_factory=dict)
    time: dict[str, str] = field(default_factory=dict)
    exit_time: dict[str, str] = field(default_factory=dict)
    across: str | None = None
    """What runs across the top: hours, dates, stations or destinations."""
    spread: tuple[str, ...] = ()
    """The columns that it runs over."""
    parts: tuple[str, ...] = ()
    """Columns that split one station's count: gates, lines, ticket types."""
    side: str | None = None
    """The direction of every row, where the header or the sheet's name gives it."""

    def unused(self, sheet: Sheet) -> list[str]:
        used = {*self.columns.values(), *self.time.values(), *self.spread, *self.parts}
        return [name for name in sheet.columns if name not in used and sheet.head[name].count()]

    def describe(self) -> str:
        named = {**self.columns, "time": " + ".join(self.time.values())}
        named["exit_time"] = " + ".join(self.exit_time.values())
        words = [name if name == plain else f"{plain}={name}" for plain, name in named.items() if name]
        return ", ".join([*words, *([f"{len(self.spread)} {self.across} across the top"] if self.across else [])])


def missing(sheet: Sheet, plain: str, what: str | None = None) -> NotRecognisedError:
    # A file with no header has a record in its place, and a long number there may be a card's.
    names = (re.sub(r"\w*\d{7}\w*", "...", name) for name in sheet.columns)
    return NotRecognisedError(
        f"{sheet.label} has no {what or plain} column. Its columns are: {listed(names)}. "
        f"Add one, or say which it is with --column {plain}=NAME."
    )


def find_layout(sheet: Sheet, reading: ReadOptions) -> Layout:
    found = match(sheet.columns, _ROLES, reading.columns)
    if _is_annual(sheet, found):
        return Layout("annual")
    head = sheet.head
    if not found.keys() & {"time", "date", "entry_time", "exit_time"} and (column := _unlabelled_time(sheet, found)):
        if re.match(_DATE, column):
            raise DataError(f"{sheet.label} has no header. Add a first row that names the columns.")
        found["time"] = column
    for side, plain in (("inflow", "origin"), ("outflow", "destination")):
        # Under `entry` and `exit`, a list of trips has stations or times, not counts.
        if side in found and found.keys() & {"card", "entry_time"} and plain not in found and "station" not in found:
            found[plain] = found.pop(side)
    od = "origin" in found and ("destination" in found or not found.keys() & {"card", "entry_time", "station"})
    count = "trips" if od else "count"
    rest = [name for name in sheet.columns if name not in found.values()]
    given = {count: reading.columns["passengers"], **reading.columns} if "passengers" in reading.columns else None
    found |= match(rest, [count], given or reading.columns)
    counted = found.keys() & {"inflow", "outflow", count}
    if direction := _direction(
        sheet,
        [name for name in rest if name not in found.values()],
        reading,
        not od and not found.keys() & {"inflow", "outflow"},
    ):
        found["direction"] = direction
    if ("card" in found and not found.keys() & {"inflow", "outflow"}) or (
        found.keys() & {"entry_time", "exit_time"} and not counted
    ):
        return _records(sheet, found, reading)

    if "time" not in found and (stamp := found.get("entry_time") or found.get("exit_time")):
        found["time"] = stamp
    time = time_columns(head, found)
    keys: dict[str, str] = {
        plain: found[plain] for plain in (("origin", "destination") if od else ("station",)) if plain in found
    }
    columns: dict[str, str] = keys | {plain: found[plain] for plain in ("direction", "until") if plain in found}
    taken = {*columns.values(), *time.values(), *(found[part] for part in TIME_PARTS if part in found)}
    free = [name for name in sheet.columns if name not in taken and not _is_total(name)]
    parts = tuple(name for name in free if bare(name) in _PART_NAMES or name in _given_parts(reading))
    numeric = [
        name
        for name in free
        if name not in parts and not name.startswith(UNNAMED) and (mostly_numbers(head[name]) or not head[name].count())
    ]
    layout = Layout("od" if od else "stations", columns, time, parts=parts, side=_titled_side(sheet))
    if wide := _wide(sheet, layout, numeric, found, reading):
        return wide
    if not time:
        raise missing(sheet, "time", "time or date")
    if od and "destination" not in found:
        raise missing(sheet, "destination")
    values: dict[str, str] = {
        plain: found[plain] for plain in (("trips",) if od else ("inflow", "outflow")) if plain in found
    }
    if not od:
        for name in numeric:
            if (said := side_in(name)[0]) and name not in values.values():
                values.setdefault(said, name)
    if not values and count not in found and keys and _stamped_to_the_second(sheet, time, reading):
        return _records(sheet, found, reading)
    if not values:
        totals = [name for name in sheet.columns if _is_total(name)]
        unknown = [name for name in numeric if bare(name) not in KNOWN and head[name].count()]
        lone = [found[count]] if count in found else totals or unknown
        if len(lone) != 1:
            raise missing(sheet, *(("trips",) if od else ("inflow", "count (inflow or outflow)")))
        values = {count: lone[0]}
    return replace(layout, columns=columns | values)


def _given_parts(reading: ReadOptions) -> list[str | None]:
    return [reading.columns.get(plain) for plain in ("gate", "ticket", "line")]


def _is_total(name: str) -> bool:
    return bare(name) in TOTAL


def _titled_side(sheet: Sheet) -> str | None:
    """A sheet or file named for one direction. `in` and `out` inside a longer name are only words."""
    for title in (sheet.title, *(" ".join(row) for row in sheet.above)):
        side, rest = side_in(re.sub(r"(?i)(?<=\s)(in|out)(?=\s)", "", title))
        if side and not side_in(rest)[0] and "进出" not in title:
            return side
    return None


def _is_annual(sheet: Sheet, found: dict[str, str]) -> bool:
    dated = [found[part] for part in ("time", "date") if part in found]
    if "year" in found and not dated:
        if "month" in found and "day" not in found:
            raise DataError(f"{sheet.label} has monthly figures. Give counts by day or finer, or sum them by year.")
        return "day" not in found and "hour" not in found
    if found.keys() & {"entry_time", "exit_time", "card"}:
        return False
    if any(holds_years(sheet.head[name]) for name in dated or sheet.columns[:1]):
        return not any(years(sheet.head[name]).count() == 0 for name in dated)
    # Stations numbered 1901 and 1902 may run across a table of dates; `时间` may head the top row of a yearbook.
    undated = all(
        sheet.head.schema[name] == pl.String and not sheet.head[name].str.contains(r"\d{3}").any() for name in dated
    )
    return undated and years(pl.Series(sheet.columns)).count() >= 2


def holds_years(values: pl.Series) -> bool:
    if values.dtype.is_nested() or values.dtype in (pl.Time, pl.Duration):
        return False
    text = as_text(values).drop_nulls()
    found = years(text).drop_nulls()
    # 2001-01-01 stands for its year only among other new years.
    return len(found) > 0.7 * len(text) and (found.n_unique() > 2 or not text.str.contains(r"-\d\d-\d\d").any())


def _unlabelled_time(sheet: Sheet, found: dict[str, str]) -> str | None:
    """The one column that holds dates, whatever it is called."""
    dated = [
        name
        for name in sheet.columns
        if name not in found.values()
        and (
            sheet.head.schema[name] in (pl.Date, pl.Datetime)
            or (
                sheet.head.schema[name] == pl.String
                and sheet.head[name].str.contains(_DATE).sum() > len(sheet.head) / 2
            )
        )
    ]
    return dated[0] if len(dated) == 1 else None


def _direction(sheet: Sheet, columns: list[str], reading: ReadOptions, needed: bool) -> str | None:
    """The column of entries and exits: by the user's word, else by its values, likely names first."""
    named = match(columns, ["direction"], reading.columns).get("direction")
    if "direction" in reading.columns and (named or reading.columns["direction"].lower() == "none"):
        return named
    texts = [name for name in columns[:40] if sheet.head.schema[name] in (pl.String, pl.Categorical, pl.Enum)]
    others = [name for name in texts if name != named and bare(name) not in NAMES["mode"] + NAMES["gate"]]
    words = {name: as_text(sheet.head[name].unique()).drop_nulls().head(50) for name in [named, *others] if name}
    bares = {name: set(map(bare, found)) for name, found in words.items()}
    if named and any(side_of(word, reading) or bare(word) in BUS | TOP_UP for word in words[named]):
        return named
    for name in others if needed else ():
        if bares[name] == ON_OFF.keys():
            return name
        if len(words[name]) <= 12 and any(len(word) > 1 or not word.isascii() for word in bares[name] & (ENTRY | EXIT)):
            return name
    if needed and named and 0 < len(words[named]) <= 4 and words[named].str.contains(r"^(\d+|true|false)$").all():
        raise DataError(
            f"{sheet.label} has the codes {listed(sorted(words[named]))} under {named}. Say which is which with "
            "--entry-code and --exit-code, or give --column direction=none if they are not entries and exits."
        )
    # Where nobody taps out, a column may only tell rail from bus.
    return next((name for name in others if needed and bares[name] & RAIL and bares[name] & (BUS | TOP_UP)), None)


def _stamped_to_the_second(sheet: Sheet, time: dict[str, str], reading: ReadOptions) -> bool:
    """Passengers tap at any moment, whereas slots start on a round minute."""
    head = without_totals(sheet.head, time.values())
    times = moments(head, time, _lenient(reading), sheet.label)["time"].drop_nulls()
    return bool((times != times.dt.truncate("5m")).any())


def _lenient(reading: ReadOptions) -> ReadOptions:
    return replace(reading, dates=reading.dates or "day-first", timezone=reading.timezone or "UTC")


def _wide(
    sheet: Sheet, layout: Layout, numeric: list[str], found: dict[str, str], reading: ReadOptions
) -> Layout | None:
    if len(numeric) < 2 or found.keys() & {"inflow", "outflow"}:
        return None
    names = pl.Series(numeric)
    labels = pl.Series([side_in(name)[1] for name in numeric])
    keyed = ("destination" if layout.job == "od" else "station") in layout.columns
    hours = names.filter(clock_seconds(labels).is_not_null())
    numbered = labels.str.contains(r"^\d+$").any()
    if layout.time and len(hours) > max(1, len(names) / 2) and (keyed or not numbered or _one_day(labels)):
        return replace(layout, across="hours", spread=tuple(hours))
    if not layout.time and keyed:
        either = (replace(_lenient(reading), dates=order) for order in ("day-first", "month-first"))
        first, second = (stamps(labels, order, sheet.label)["time"].is_not_null() for order in either)
        if len(dates := names.filter(first | second)) > 1:
            clock = next((found[p] for p in ("hour", "time") if p in found and is_clock(sheet.head[found[p]])), None)
            return replace(layout, across="dates", spread=tuple(dates), time={"hour": clock} if clock else {})
    counted = any(len(found.get(plain, "")) > 1 for plain in ("count", "trips"))
    if layout.time and not keyed and not counted:
        spread = tuple(name for name in numeric if not _is_total(side_in(name)[1]))
        return replace(layout, across="destinations" if layout.job == "od" else "stations", spread=spread)
    return None


def _one_day(labels: pl.Series) -> bool:
    return sorted(labels.cast(pl.Int64, strict=False).drop_nulls()) in (list(range(24)), list(range(1, 25)))


def _records(sheet: Sheet, found: dict[str, str], reading: ReadOptions) -> Layout:
    rest = [name for name in sheet.columns if name not in found.values()]
    found = found | match(rest, _RECORD_ROLES, reading.columns)
    columns = {plain: found[plain] for plain in ("card", *_RECORD_ROLES) if plain in found}
    general = {part: found[part] for part in TIME_PARTS if part in found}

    def when(end: str, *others: str) -> dict[str, str]:
        stamp = next((found[plain] for plain in (f"{end}_time", *others) if plain in found), None)
        if stamp is None:
            return {}
        own = {"time": stamp} | ({"date": found[f"{end}_date"]} if f"{end}_date" in found else {})
        return time_columns(sheet.head, general | own) if is_clock(sheet.head[stamp]) else {"time": stamp}

    if "origin" in found and "destination" in found:
        time = when("entry") or time_columns(sheet.head, general)
        if not time:
            raise missing(sheet, "entry_time", "entry date and time")
        exit_time = when("exit", "until")
        if "entry_date" in found and "exit_time" in found and not exit_time:
            exit_time = {"date": found["entry_date"], "hour": found["exit_time"]}
        return Layout("records", columns | {end: found[end] for end in ("origin", "destination")}, time, exit_time)
    if "entry_time" in found and "exit_time" in found:
        lacking = "destination" if found.keys() & {"origin", "station"} else "origin"
        if (lacking == "origin" and "destination" in found) or "destination" not in found:
            raise missing(sheet, lacking)
        return _records(sheet, found | {"origin": found["station"]}, reading)
    station = next((found[plain] for plain in ("station", "origin", "destination") if plain in found), None)
    time = when("entry") or when("exit") or time_columns(sheet.head, general)
    if station is None or not time:
        raise missing(sheet, "time" if station else "station")
    columns |= {"station": station} | ({"direction": found["direction"]} if "direction" in found else {})
    named = "outflow" if found.keys() & {"exit_time", "destination"} else None
    named = "inflow" if found.keys() & {"entry_time", "origin"} else named
    if "direction" not in columns and not named and "direction" not in reading.columns:
        _refuse_hidden_directions(sheet, [name for name in rest if name not in found.values()])
    return Layout("records", columns, time, side=named or _titled_side(sheet))


def _refuse_hidden_directions(sheet: Sheet, unused: list[str]) -> None:
    """Taking every tap as an entry would double the entries, if some column tells them from exits in a code."""
    for name in unused:
        if sheet.head.schema[name].is_nested() or not len(values := as_text(sheet.head[name]).drop_nulls()):
            continue
        codes = values.unique().sort()
        halved = len(codes) == 2 and 0.3 <= (values == codes[0]).sum() / len(values) <= 0.7
        short = halved and bare(name) not in _PART_NAMES and codes.str.contains(r"^(.{1,3}|true|false)$").all()
        if bare(name) in FARE and 0.15 <= (values == "0").sum() / len(values) <= 0.9:
            what, flags = "a fare of 0 in many rows", "--entry-code 0 --exit-code other"
        elif (short and bare(name) not in FARE) or (bare(name) in NAMES["direction"] and len(codes) > 1):
            what, flags = listed(codes, 6), f"--entry-code {codes[0]} --exit-code {codes[1]} or the reverse"
        else:
            continue
        raise DataError(
            f"{sheet.label} has {what} under {name}. If that tells entries from exits, give --column direction={name} "
            f"{flags}. If every row is an entry, give --column direction=none."
        )
