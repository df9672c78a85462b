"""Headings that are themselves data: hours, days, months or dates, and the stations of an OD matrix."""

from __future__ import annotations

import re
from dataclasses import replace

import polars as pl

from paxcast.read import words
from paxcast.read.columns import DATED
from paxcast.read.header import NUMBERED, UNNAMED
from paxcast.read.names import bare
from paxcast.read.options import ReadOptions
from paxcast.read.roles import TIMES, UNUSED, Role, Roles, is_counted
from paxcast.read.sheets import Sheet
from paxcast.read.stamps import clock_seconds, stamps
from paxcast.read.times import month_numbers
from paxcast.read.values import as_text
from paxcast.read.words import side_in

Across = tuple[str, tuple[str, ...]]
_OPEN_HOURS = re.compile(r"(\d\d?)\s*[시時时]?\s*(이전|以前|이후|以降|以后)$")


def across_time(roles: Roles, reading: ReadOptions) -> Across | tuple[None, tuple[()]]:
    """What part of the time runs across the top, and over which columns."""
    names = pl.Series(
        [column.name for column in roles.of("number") if not column.name.startswith(NUMBERED)], dtype=pl.String
    )
    if len(names) < 2 or reading.across or roles.of("inflow", "outflow", "count"):
        return None, ()
    labels = pl.Series([side_in(name)[1] for name in names])
    if not labels.str.contains(r"\d").any() and not month_numbers(labels).count():
        return None, ()
    dated = [column for column in roles.of(*TIMES) if column.kind in DATED]
    daily = any(column.kind != "month" for column in dated) or bool(roles.of("day", "date", "time"))
    numbered = sorted(set(labels.cast(pl.Int64, strict=False).drop_nulls()))
    keyed = bool(roles.of("station", "destination"))
    found: dict[str, pl.Series] = {}
    if not dated:
        orders = (replace(reading, dates=order, timezone="UTC") for order in ("day-first", "month-first"))
        written = labels.set(labels.str.contains(r"^\d{1,4}$|^\d{6}$"), None)
        first, second = (stamps(written, order, "")["time"].is_not_null() for order in orders)
        found["dates"] = first | second
        if not daily and not roles.of("month"):
            found["months"] = month_numbers(labels).is_not_null() & (not numbered or numbered == list(range(1, 13)))
    if not daily and len(numbered) >= 28 and numbered == list(range(1, len(numbered) + 1)) and numbered[-1] <= 31:
        found["days"] = labels.str.contains(r"^\d+$")
    # Stations may be numbered too, so bare numbers are hours only beside a station or as a whole day of them.
    timed = any(column.kind in ("stamp", "clock") for column in roles.of(*TIMES)) or bool(roles.of("hour"))
    if not timed and (keyed or not numbered or numbered in (list(range(24)), list(range(1, 25)))):
        found["hours"] = heading_seconds(labels).is_not_null()
    across = next((across for across, fits in found.items() if fits.sum() > max(1, len(names) / 2)), None)
    return (across, tuple(names.filter(found[across]))) if across else (None, ())


def heading_seconds(labels: pl.Series) -> pl.Series:
    """`clock_seconds`, where `before 06` is taken as the hour before it, and `after 24` as the hour after."""

    def closed(label: str) -> str:
        hit = _OPEN_HOURS.match(label)
        return f"{int(hit[1]) - (hit[2] in ('이전', '以前'))}:00" if hit else label

    return clock_seconds(pl.Series(map(closed, labels), dtype=pl.String))


def is_matrix(sheet: Sheet, roles: Roles, reading: ReadOptions) -> Across | None:
    """A table whose rows and columns are the same stations. Rows are origins, unless their heading says otherwise."""
    headings = [column.name for column in roles.of("number")]
    if len(headings) < 2 or (roles.of("origin") and roles.of("destination")) or reading.across == "stations":
        return None
    written = set(as_text(pl.Series(headings)))
    for column in roles.of("origin", "destination", "station", "label"):
        labels = set(as_text(column.values.unique()).drop_nulls())
        use = roles[column.name].use
        shared = len(labels & written) >= max(2, 0.6 * min(len(labels), len(written)))
        if (
            shared
            or reading.across
            or (
                use in ("origin", "destination")
                and not any(is_counted(name) and not is_margin(name) for name in headings)
            )
        ):
            heading = column.name.removeprefix(UNNAMED)
            ends = use == "destination" or (words.DESTINATION.within(heading) and not words.ORIGIN.within(heading))
            ends = reading.across == "origins" if reading.across else ends
            roles[column.name] = Role("destination" if ends else "origin", "its values head the other columns")
            margins = [
                name
                for name in headings
                if name not in labels and (is_margin(name) or roles.columns[name].kind == "empty")
            ]
            roles.update({name: Role(UNUSED, "a total" if is_margin(name) else "it is empty") for name in margins})
            return "origins" if ends else "destinations", tuple(name for name in headings if name not in margins)
    return None


def is_margin(label: str) -> bool:
    """A matrix calls its margins `Total`, or `Entries` and `Exits`."""
    return words.is_total(label) or (len(label) > 3 and bare(label) in words.ENTRY | words.EXIT)
