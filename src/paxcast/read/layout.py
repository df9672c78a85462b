"""From the roles of a sheet's columns to its job, and to where its stations, times and counts are."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from paxcast.core.errors import DataError
from paxcast.read import words
from paxcast.read.across import across_time, is_matrix
from paxcast.read.columns import DATED, profile
from paxcast.read.directions import ask_about_hidden_directions, find_direction
from paxcast.read.figures import SIDES, Counted, Figures, side_of_heading
from paxcast.read.labels import card_by_values, name_the_stations
from paxcast.read.names import NAMES, bare, listed, match
from paxcast.read.options import Job, ReadOptions
from paxcast.read.questions import Question
from paxcast.read.roles import COUNTS, PARTS, TIMES, UNUSED, Role, Roles, assign_roles, is_counted
from paxcast.read.sheets import TITLED, Sheet
from paxcast.read.times import (
    TIME_PARTS,
    heading_years,
    holds_years,
    is_clock,
    lacks_year,
    moments,
    time_columns,
    years,
)
from paxcast.read.titles import titled_date, titled_side
from paxcast.read.values import without_totals


class NotRecognisedError(DataError):
    """A sheet lacks a column that its job needs."""


@dataclass(frozen=True)
class Layout:
    """`columns`, `counts`, `time` and `exit_time` map plain names to the sheet's own."""

    job: Job
    columns: dict[str, str] = field(default_factory=dict)
    time: dict[str, str] = field(default_factory=dict)
    exit_time: dict[str, str] = field(default_factory=dict)
    counts: Counted = field(default_factory=dict)
    across: str | None = None
    """What runs across the top: hours, days, months, dates, stations, origins or destinations."""
    spread: tuple[str, ...] = ()
    """The columns that it runs over."""
    parts: tuple[str, ...] = ()
    """Columns that split one station's count: gates, lines, ticket types."""
    side: str | None = None
    """The direction of every row, where the header or the sheet's name gives it."""
    roles: dict[str, Role] = field(default_factory=dict)

    def having(self, *uses: str) -> list[str]:
        return [name for name, role in self.roles.items() if role.use in uses]

    def describe(self) -> str:
        named = {**self.columns, **{plain: " + ".join(names) for plain, names in self.counts.items()}}
        for plain, parts in (("time", self.time), ("exit_time", self.exit_time)):
            named[plain] = " + ".join(
                dict.fromkeys("the title" if name.startswith(TITLED) else name for name in parts.values())
            )
        said = [name if name == plain else f"{plain}={name}" for plain, name in named.items() if name]
        return ", ".join([*said, *([f"{len(self.spread)} {self.across} across the top"] if self.across else [])])


def _masked(text: str) -> str:
    """A long number may be a card's, also in a record that was taken for the header."""
    return re.sub(r"\w*\d{7}\w*", "...", text)


def missing(sheet: Sheet, plain: str, what: str | None = None) -> NotRecognisedError:
    names = map(_masked, sheet.columns)
    titled = ", or put the date in the file's name" if plain == "time" else ""
    return NotRecognisedError(
        f"{sheet.label} has no {what or plain} column. Its columns are: {listed(names)}. "
        f"Say which it is with --column {plain}=NAME, or add one{titled}."
    )


def find_layout(sheet: Sheet, reading: ReadOptions) -> tuple[Sheet, Layout]:
    """The sheet comes back with columns for the parts of its date that only its titles give."""
    roles = assign_roles(profile(sheet.head.select(sheet.columns)), reading.columns)
    roles.update(
        {
            name: Role(UNUSED, "--where picks rows by it")
            for name in reading.where
            if roles.get(name, Role("", "")).use in ("label", "number")
        }
    )
    if not sheet.has_header and sum(column.kind in DATED for column in roles.columns.values()) > 3:
        raise DataError(
            f"{sheet.label} has no header, and several readings to a row. Save it with one reading to a row, "
            "under a first row that names the columns."
        )
    if _is_annual(sheet, roles):
        return sheet, Layout("annual", roles=roles)
    across, spread = across_time(roles, reading)
    if across != "dates" and _date_is_incomplete(roles):
        titled = {part: number for part, number in titled_date(sheet, reading).items() if not roles.of(part)}
        yearly = titled.keys() == {"year"} and not across and not roles.of(*TIMES, "slot")
        if titled.keys() | roles.found().keys() >= {"year"}:
            sheet = sheet.with_constants({f"{TITLED}{part}": number for part, number in titled.items()})
            roles.update({f"{TITLED}{part}": Role(part, "the title or the file's name") for part in titled})
            roles.columns |= {
                column.name: column for column in profile(sheet.head.select(f"{TITLED}{part}" for part in titled))
            }
        if yearly:
            return sheet, Layout("annual", roles=roles)
    time = time_columns(sheet.head, roles.found(), across)
    if not across and _are_records(sheet, roles, time, reading):
        return sheet, _records(sheet, roles, reading)
    return sheet, _counts(sheet, roles, time, across, spread, reading)


def _date_is_incomplete(roles: Roles) -> bool:
    whole = roles.of("time", "date", "entry_time", "exit_time", "entry_date")
    dated = any(column.kind in DATED for column in roles.of(*TIMES))
    return not dated and all(is_clock(column.values) or lacks_year(column.values) for column in whole)


def _is_annual(sheet: Sheet, roles: Roles) -> bool:
    found = roles.found()
    dated = [found[part] for part in ("time", "date") if part in found]
    monthly = sum(bare(name) in words.MONTHS or bool(re.fullmatch(r"\d+[月월]", name)) for name in sheet.columns) > 2
    if "year" in found and not dated:
        return not found.keys() & {"month", "week", "day", "hour", "slot"} and not monthly
    if found.keys() & {"entry_time", "exit_time", "card"} or monthly:
        return False
    timed = dated or [column.name for column in roles.of(*TIMES) if column.kind in DATED]
    if any(holds_years(sheet.head[name]) for name in timed or sheet.columns[:1]) and not found.keys() & {"day", "slot"}:
        station = not timed and roles[sheet.columns[0]].use in ("station", "origin")
        return not station and not any(years(sheet.head[name]).count() == 0 for name in timed)
    # Stations numbered 1901 and 1902 may run across a table of dates; `时间` may head the top row of a yearbook.
    undated = all(roles.columns[name].kind in ("text", "empty") for name in timed)
    return undated and len(heading_years(sheet.columns)) >= 2


def _are_records(sheet: Sheet, roles: Roles, time: dict[str, str], reading: ReadOptions) -> bool:
    if roles.of("card", "entry_time") and not roles.of("station"):
        # Under `entry` and `exit`, a list of trips has stations, not counts.
        for side, end in zip(SIDES, ("origin", "destination"), strict=True):
            roles.take(
                end,
                (column for column in roles.of("number", "label") if bare(column.name) in NAMES[side]),
                "its heading",
            )
    numbers = [column.name for column in roles.of("number")]
    if roles.of(*SIDES) or any(bare(name) in NAMES[side] for name in numbers for side in SIDES):
        return False
    if roles.of("card"):
        return True
    if roles.of("count") or any(is_counted(name) and bare(name) not in NAMES["riders"] for name in numbers):
        return False
    if roles.of("entry_time", "exit_time"):
        return True
    if not time or not roles.of("station", "origin", "label", "line"):
        return False
    # Passengers tap at any moment, whereas slots start on a round minute.
    lenient = replace(reading, dates=reading.dates or "day-first", timezone=reading.timezone or "UTC")
    times = (
        moments(without_totals(sheet.head, time.values(), weak=True), time, lenient, sheet.label)["time"]
        .drop_nulls()
        .dt.round("1s")
    )
    return bool((times != times.dt.truncate("5m")).sum() > len(times) / 4)


def _counts(
    sheet: Sheet, roles: Roles, time: dict[str, str], across: str | None, spread: tuple[str, ...], reading: ReadOptions
) -> Layout:
    if not time and (stamps := roles.of("entry_time", "exit_time")):
        time = time_columns(sheet.head, roles.found() | {"time": stamps[0].name}, across)
    if not time and across != "dates":
        raise missing(sheet, "time", "time or date")
    for column in roles.of(*TIMES, "slot", "subslot"):
        if column.name not in time.values():
            splits = roles[column.name].use in ("hour", "time") and column.kind not in DATED
            roles[column.name] = (
                Role("label", "a time of day") if splits else Role(UNUSED, "another column gives the time")
            )
    numbers = [column for column in roles.of("number") if column.name not in spread]
    given: Counted = {use: tuple(column.name for column in roles.of(use)) for use in COUNTS if roles.of(use)}
    if not across and not given and (matrix := is_matrix(sheet, roles, reading)):
        across, spread = matrix
    od = across in ("origins", "destinations") or bool(roles.of("origin") and roles.of("destination"))
    sided = given.keys() & set(SIDES) or any(map(side_of_heading, spread or [column.name for column in numbers]))
    find_direction(sheet, roles, reading, not od and not sided)
    numbers = [column for column in numbers if roles[column.name].use == "number" and column.name not in spread]
    if not od and reading.across != "stations":
        name_the_stations(sheet, roles, time, wide=len(numbers) > 1 and not across and not given)
        od = bool(roles.of("origin") and roles.of("destination"))

    figures = Figures(sheet.label, roles, [] if across or given else numbers)
    if not across and not given and not od and (not roles.of("station") or reading.across == "stations"):
        spread = figures.series(given=reading.across == "stations")
        across = "stations" if spread else None
    counts = given or ({} if across else figures.counted(od))
    if not counts and not across:
        raise missing(sheet, *(("trips",) if od else ("inflow", "count (inflow or outflow)")))
    if od and counts:
        counts = {"count": counts.get("count") or next(iter(counts.values()))}
    roles.update({name: Role(f"one of the {across}", "it runs across the top") for name in spread})
    for use, names in counts.items():
        roles.update(
            {
                name: Role(use, roles[name].why if given else "its heading" if is_counted(name) else "its values")
                for name in names
            }
        )
    roles.update({column.name: Role(UNUSED, "other columns hold the counts") for column in roles.of("number")})
    if across == "stations":
        roles.update({column.name: Role("label", "its values") for column in roles.of("station")})
    found = roles.found()
    keys = ("origin", "destination") if od else ("station",)
    columns = {plain: found[plain] for plain in (*keys, "direction", "until") if plain in found}
    travelling = [column for column in roles.of("label") if bare(column.name) == "direction"]
    parts = tuple(column.name for column in (*roles.of(*PARTS), *travelling) if column.kind != "empty")
    job: Job = "od" if od else "stations"
    return Layout(job, columns, time, {}, counts, across, spread, parts, titled_side(sheet), roles)


def _records(sheet: Sheet, roles: Roles, reading: ReadOptions) -> Layout:
    rest = [column.name for column in roles.of("number", "label")]
    roles.take("riders", (roles.columns[name] for name in match(rest, ["riders"], {}).values()), "its heading")
    trips = bool(roles.of("origin") and roles.of("destination"))
    find_direction(sheet, roles, reading, not trips, taps=True)
    card_by_values(roles)
    if not roles.of("station", "origin", "destination"):
        _ask_for_the_station(sheet, roles)
    if roles.of("entry_time") and roles.of("exit_time") and roles.of("destination"):
        roles.take("origin", roles.of("station"), "its heading")
    found = roles.found()
    columns: dict[str, str] = {
        plain: found[plain] for plain in ("card", "ticket", "mode", "vehicle", "riders") if plain in found
    }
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
        columns |= {end: found[end] for end in ("origin", "destination")}
        return Layout("records", columns, time, exit_time, roles=roles)
    if "entry_time" in found and "exit_time" in found:
        raise missing(sheet, "destination" if found.keys() & {"origin", "station"} else "origin")
    time = when("entry") or when("exit") or time_columns(sheet.head, general)
    if not time:
        raise missing(sheet, "time")
    columns["station"] = next(found[plain] for plain in ("station", "origin", "destination") if plain in found)
    columns |= {"direction": found["direction"]} if "direction" in found else {}
    named = "outflow" if found.keys() & {"exit_time", "destination"} else None
    named = "inflow" if found.keys() & {"entry_time", "origin"} else named
    if "direction" not in columns and not named and "direction" not in roles.banned:
        ask_about_hidden_directions(sheet, roles, reading)
    return Layout("records", columns, time, side=named or titled_side(sheet), roles=roles)


def _ask_for_the_station(sheet: Sheet, roles: Roles) -> None:
    """The likeliest is the label with most values, short of one for each row."""
    labels = [
        column
        for column in roles.of("label", "line", "gate")
        if column.kind != "empty" and column.distinct <= max(len(column.codes) / 2, 2)
    ]
    if not labels:
        raise missing(sheet, "station")
    # A label with very many values may be the card, which is neither the station nor to be shown.
    few = [column for column in labels if column.distinct <= len(column.codes) / 5]
    best = max(
        few or labels, key=lambda column: (roles[column.name].use != "gate", column.distinct, column.kind == "text")
    )
    shown = {column.name: f" ({_masked(column.labels[0])[:12]})" for column in few}
    raise Question(
        f"{sheet.label} has no station column that is known by its heading. It could be any of: "
        f"{listed(column.name + shown.get(column.name, '') for column in labels)}.",
        columns={"station": best.name},
    )
