"""What kind of day each date is: weekends, public holidays, make-up workdays and the user's own days."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamp, weekday_of
from paxcast.core.errors import DataError, OptionError

WORKDAY, SATURDAY, SUNDAY = range(3)
"""Kinds of day. Where the weekend is Friday and Saturday, Friday is of the Sunday kind."""

_KINDS = {
    "holiday": ("holiday", "public holiday", "sunday", "节假日", "假日", "休", "休息日", "放假"),
    "workday": ("workday", "working day", "work", "weekday", "make-up", "makeup", "工作日", "调休", "补班", "班"),
    "saturday": ("saturday", "weekend", "周末"),
    "normal": ("normal", "ordinary", "usual"),
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words}
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Calendar:
    """Days are counted from 1970."""

    weekend: tuple[int, ...] = (5, 6)
    holidays: dict[int, str] = field(default_factory=dict)
    named: dict[int, str] = field(default_factory=dict)
    """The user's days that are not days off, such as school breaks and festivals."""
    runs_as: dict[int, int] = field(default_factory=dict)
    """Days that run as another weekday, such as make-up workdays."""
    regional: frozenset[int] = frozenset()
    """The holidays that the rest of the country does not keep."""
    has_country: bool = False
    """Whether the public holidays are all listed."""

    @cached_property
    def _table(self) -> tuple[int, np.ndarray, np.ndarray]:
        """From a day before the first listed to a day after the last: which are holidays, and what each runs as."""
        listed = [*self.holidays, *self.runs_as] or [0]
        first = min(listed) - 1
        holiday, runs_as = np.zeros(max(listed) - first + 2, bool), np.full(max(listed) - first + 2, -1)
        holiday[np.array(list(self.holidays), int) - first] = True
        runs_as[np.array(list(self.runs_as), int) - first] = list(self.runs_as.values())
        return first, holiday, runs_as

    def weekday(self, days: np.ndarray) -> np.ndarray:
        """The weekday that each day runs as, were it no holiday."""
        first, _, runs_as = self._table
        other = runs_as.take(days - first, mode="clip")
        return np.where(other < 0, weekday_of(days), other)

    @cached_property
    def kinds(self) -> np.ndarray:
        """The kind of each weekday."""
        kinds = np.full(7, WORKDAY)
        kinds[list(self.weekend)] = SUNDAY
        if len(self.weekend) > 1 and 5 in self.weekend:
            kinds[5] = SATURDAY
        return kinds

    def is_holiday(self, days: np.ndarray) -> np.ndarray:
        first, holiday, _ = self._table
        return holiday.take(days - first, mode="clip")

    def is_workday(self, days: np.ndarray) -> np.ndarray:
        return (self.kinds[self.weekday(days)] == WORKDAY) & ~self.is_holiday(days)

    @cached_property
    def _in_order(self) -> np.ndarray:
        return np.array([-(10**6), *sorted(self.holidays), 10**6])

    def to_holiday(self, days: np.ndarray, most: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Days since the last holiday and until the next, up to `most`."""
        listed = self._in_order
        since = days - listed[np.searchsorted(listed, days, "right") - 1]
        return np.minimum(since, most), np.minimum(listed[np.searchsorted(listed, days)] - days, most)

    def from_holiday(self, days: np.ndarray) -> np.ndarray:
        """Days to the nearest holiday, before or after."""
        return np.minimum(*self.to_holiday(days))

    def is_bridge(self, days: np.ndarray) -> np.ndarray:
        """A lone workday between a holiday and another day off."""
        between = ~self.is_workday(days - 1) & ~self.is_workday(days + 1)
        return self.is_workday(days) & between & (self.is_holiday(days - 1) | self.is_holiday(days + 1))

    def is_between_holidays(self, days: np.ndarray) -> np.ndarray:
        """Days in a gap of under a week between two holidays, which many take off."""
        since, until = self.to_holiday(days)
        return (since > 0) & (since + until <= 7)

    def describe(self, days: np.ndarray) -> np.ndarray:
        names = np.array(["workday", "Saturday", "Sunday"], object)
        if 6 not in self.weekend or len(self.weekend) != 2:
            names[1:] = "weekend"
        return np.where(self.is_holiday(days), "holiday", names[self.kinds[self.weekday(days)]])


def make_calendar(
    country: str | None, own: pl.DataFrame | None, years: range, weekend: tuple[int, ...]
) -> tuple[Calendar, list[str]]:
    """The country's days, overridden by the user's. `weekend` holds unless the country has its own."""
    holidays: dict[int, str] = {}
    worked: set[int] = set()
    regional: frozenset[int] = frozenset()
    if country:
        # The library's past make-up days show whether the country has them, even for data far ahead of its list.
        years_asked = range(min(years.start, 2018), years.stop)
        holidays, worked, weekend = _public(country, years_asked)
        nation = re.split("[-_]", country)[0]
        regional = frozenset(holidays.keys() - _public(nation, years_asked)[0].keys() if nation != country else ())
    midweek = 2
    calendar = Calendar(weekend, holidays, {}, dict.fromkeys(worked, midweek), regional, bool(country))
    for row in own.iter_rows(named=True) if own is not None else ():
        day, name = row["date"].toordinal() - _EPOCH, row.get("name")
        word = (row.get("kind") or "").strip().lower()
        only_hours = row.get("opens") is not None or row.get("closes") is not None
        kind = _KIND_OF.get(word) if word else None if only_hours else "holiday"
        if kind == "holiday":
            holidays[day] = name or holidays.get(day, "holiday")
        elif kind:
            holidays.pop(day, None)
            calendar.runs_as.pop(day, None)
            if kind == "saturday" or (kind == "workday" and weekday_of(np.array(day)) in weekend):
                calendar.runs_as[day] = 5 if kind == "saturday" else midweek
        elif word:
            calendar.named[day] = word
    return calendar, _unknown_make_up_days(country, worked, calendar.runs_as, years)


def _public(country: str, years: range) -> tuple[dict[int, str], set[int], tuple[int, ...]]:
    import holidays

    nation, _, region = country.strip().upper().replace("_", "-").partition("-")
    nation = nation if len(nation) <= 3 else nation.title().replace(" ", "")
    try:
        # One language, whatever the machine's locale, so that a holiday keeps its name from year to year.
        known = holidays.country_holidays(nation, subdiv=region or None, years=years, language="en_US")
    except NotImplementedError as error:
        raise OptionError(
            f"--country {country} is not known. Give a name or code such as CN or US-NY, or the days in --calendar."
        ) from error
    except ValueError as error:
        raise DataError(f"No holidays of {country} for these years ({error}). List them in --calendar.") from error
    named = {day.toordinal() - _EPOCH: name for day, name in known.items()}
    return named, {day.toordinal() - _EPOCH for day in known.weekend_workdays}, tuple(sorted(known.weekend))


def _unknown_make_up_days(country: str | None, public: set[int], known: Iterable[int], years: range) -> list[str]:
    """Governments announce make-up days a year at a time, so the library's list stops somewhere."""
    listed = {stamp(day * DAY).year for day in public}
    # A country that has them most years, and had them lately, will have them again.
    if not listed or len(listed & set(range(max(listed) - 4, max(listed) + 1))) < 5:
        return []
    lacking = sorted({year for year in years[1:-1] if year > max(listed)} - {stamp(day * DAY).year for day in known})
    if not lacking:
        return []
    return [
        f"The make-up workdays of {country} in {', '.join(map(str, lacking))} are not known. "
        "List them, and the days off that they pay for, in --calendar."
    ]
