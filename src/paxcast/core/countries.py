"""A country's days off, from the `holidays` library. Days are counted from 1970."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache
from statistics import median
from typing import TYPE_CHECKING

from paxcast.core.errors import DataError, OptionError, some_of

if TYPE_CHECKING:
    from holidays import HolidayBase

_EPOCH = date(1970, 1, 1)
_NOT_DAYS_OFF = ("public", "workday", "unofficial")
"""The library's categories that add no optional days off: the last two are observances on which people work."""
_WIDELY_KEPT = ("optional", "bank", "de_facto")
_MOST_WIDELY_KEPT = 8
"""A list of more optional days a year is one to choose a few from, as in India."""


@dataclass(frozen=True)
class CountryDays:
    weekend: tuple[int, ...]
    name: str = ""
    holidays: dict[int, str] = field(default_factory=dict)
    worked: frozenset[int] = frozenset()
    """Make-up workdays."""
    regional: frozenset[int] = frozenset()
    optional: dict[int, str] = field(default_factory=dict)
    widely_kept: frozenset[int] = frozenset()
    former_week: dict[int, int] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    def notes(self, years: range, holidays: Iterable[int], runs_as: Iterable[int]) -> list[str]:
        """What is lacking for the data's years and the next, given the days that the user added."""
        if not self.name:
            return []
        notes, wanted = list(self.remarks), set(years[1:-1])
        if lacking := wanted - _years(holidays):
            notes.append(f"No holidays of {self.name} are known for {_spelled(lacking)}. List them in --calendar.")
        # Governments announce make-up days a year at a time. A country that had them each year lately will again.
        announced = _years(self.worked)
        last = max(announced, default=0)
        lacking = {year for year in wanted if year > last} - _years(runs_as)
        if lacking and announced.issuperset(range(last - 4, last + 1)):
            notes.append(
                f"The make-up workdays of {self.name} in {_spelled(lacking)} are not known. "
                "List them, and the days off that they pay for, in --calendar."
            )
        return notes


@lru_cache(8)
def country_days(country: str, years: range) -> CountryDays:
    """`country` is a name or code, and may end in a hyphen and a region's name or code."""
    import holidays

    nation, region = _spelled_as_library(country)
    # The library's past make-up days show whether the country has them, even for data far ahead of its list.
    asked = range(min(years.start, 2018), years.stop)

    def listed(subdiv: str | None, years: Iterable[int], category: str = "public") -> HolidayBase:
        # One language, whatever the machine's locale, so that a holiday keeps its name from year to year.
        return holidays.country_holidays(nation, subdiv, years, language="en_US", categories=category)

    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        try:
            public = listed(region, asked)
        except ValueError as error:
            raise DataError(f"No holidays of {country} for these years ({error}). List them in --calendar.") from error
        others = {
            category: _by_day(listed(region, years, category))
            for category in public.supported_categories
            if category not in _NOT_DAYS_OFF
        }
        named = _without_dates(_by_day(public))
        regional = named.keys() - _by_day(listed(None, asked)).keys() if region else set()
        year = years[-3:][0]
        national = {day for day in public if day.year == year}
        regions = () if region else public.subdivisions
        added = [sum(not public.is_weekend(day) for day in listed(one, [year]).keys() - national) for one in regions]
    remarks = [f"{str(warning.message).rstrip('.')}. List any others in --calendar." for warning in warned[:1]]
    if added and median(added) >= 1:
        remarks.append(
            f"Most regions of {country} have holidays of their own, which are left out. "
            f"Add yours, as in --country {public.country}-{regions[0]}; the regions are {some_of(list(regions))}."
        )
    others = {kind: {day: name for day, name in days.items() if day not in named} for kind, days in others.items()}
    widely_kept = {day for kind in _WIDELY_KEPT for day in others.get(kind, ())}
    weekend, former_week = _weekends(public, years)
    return CountryDays(
        weekend,
        country,
        named,
        frozenset((day - _EPOCH).days for day in public.weekend_workdays),
        frozenset(regional),
        {day: name for days in others.values() for day, name in days.items()},
        frozenset(widely_kept if len(widely_kept) <= _MOST_WIDELY_KEPT * len(years) else ()),
        former_week,
        tuple(remarks),
    )


def _spelled_as_library(country: str) -> tuple[str, str | None]:
    """The nation's code and the region's, whatever their case and spacing."""
    import holidays
    from holidays.registry import COUNTRIES

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name).casefold()

    codes = {plain(name): names[1] for names in COUNTRIES.values() for name in names}
    parts = re.split("[-_]", country)
    # A country's own name may hold a hyphen, so the longest one that fits is taken.
    length = next((length for length in range(len(parts), 0, -1) if plain("".join(parts[:length])) in codes), 0)
    if not length:
        raise OptionError(
            f"--country {country} is not known. Give a name or code such as CN or US-NY, or the days in --calendar."
        )
    nation, region = codes[plain("".join(parts[:length]))], plain("".join(parts[length:]))
    if not region:
        return nation, None
    entity = holidays.country_holidays(nation)
    former = getattr(entity, "_deprecated_subdivisions", ())
    regions = {plain(name): name for name in (*former, *entity.subdivisions_aliases, *entity.subdivisions)}
    if region not in regions:
        choice = f"Its regions are {', '.join(entity.subdivisions)}" if entity.subdivisions else f"Give {nation} alone"
        raise OptionError(f"--country {country} names no region of {nation}. {choice}.")
    return nation, regions[region]


def _weekends(public: HolidayBase, years: range) -> tuple[tuple[int, ...], dict[int, int]]:
    """The weekend at the end of the data, and the weekday of that week that stands for each day of another."""

    def weekend_from(day: date) -> tuple[int, ...]:
        week = (day + timedelta(offset) for offset in range(7))
        return tuple(sorted(day.weekday() for day in week if public.is_weekend(day)))

    now = weekend_from(date(years[-3:][0], 12, 25))
    if all(weekend_from(date(year, 1, 1)) == now for year in (*years, years.stop)):
        return now, {}
    first, former = date(years.start, 1, 1), {}
    for day in (first + timedelta(offset) for offset in range(366 * len(years))):
        if (then := weekend_from(day)) != now:
            # Days keep their place in the week, counted from its first workday.
            place = (day.weekday() - then[-1] - 1) % 7
            weekday = (now[-1] + 1 + place) % 7
            if (weekday in now) != public.is_weekend(day):
                weekday = now[0] if public.is_weekend(day) else (now[0] - 1) % 7
            former[(day - _EPOCH).days] = weekday
    return now, former


def _by_day(listed: HolidayBase) -> dict[int, str]:
    return {(day - _EPOCH).days: name for day, name in listed.items()}


def _without_dates(named: dict[int, str]) -> dict[int, str]:
    """A day off "substituted from 02/08/2025" is named after the nearest holiday, so that it comes again next year."""
    dated = [day for day, name in named.items() if re.search(r"\d{4}\)", name.split(";")[0])]
    proper = sorted(named.keys() - set(dated))
    nearest = {day: named[min(proper, key=lambda other: abs(other - day))] for day in dated}
    return named | {day: f"Day off for {re.split(r' [(]|;', name)[0]}" for day, name in nearest.items()}


def _years(days: Iterable[int]) -> set[int]:
    return {(_EPOCH + timedelta(day)).year for day in days}


def _spelled(years: set[int]) -> str:
    return ", ".join(map(str, sorted(years)))
