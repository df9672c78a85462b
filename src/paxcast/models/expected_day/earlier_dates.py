"""The days of earlier years that a day may repeat. Days are counted from the clock's first."""

from __future__ import annotations

from datetime import date

import numpy as np

from paxcast.core.calendar import Calendar
from paxcast.core.clock import ServiceClock
from paxcast.models.expected_day.settings import CALENDAR

_OFFSETS = sorted(range(-CALENDAR.days_around, CALENDAR.days_around + 1), key=abs)


class EarlierDates:
    def __init__(self, calendar: Calendar, clock: ServiceClock) -> None:
        self.clock = clock
        self._holidays, self._optional, self._named = (
            {day - clock.first_day: _plain(name) for day, name in days.items()}
            for days in (calendar.holidays, calendar.optional, calendar.named)
        )
        self._names = self._optional | self._named | self._holidays
        self._by_name: dict[str, list[int]] = {}
        for day, name in sorted(self._names.items()):
            self._by_name.setdefault(name, []).append(day)

    def is_listed(self, day: int) -> bool:
        return day in self._names

    def is_day_off(self, day: int) -> bool:
        """For all or for some."""
        return day in self._holidays or day in self._optional

    def nearest_holiday(self, day: int) -> tuple[str, int] | None:
        """Its name, and how many days after it `day` is."""
        return next(((self._holidays[day - apart], apart) for apart in _OFFSETS if day - apart in self._holidays), None)

    def same_holiday(self, day: int) -> np.ndarray:
        """The days of the same name or, beside a holiday, those that lay as far from it and no nearer to another."""
        if day in self._named and day not in self._holidays:
            return np.array(self._by_name[self._named[day]])
        beside = (self._names[day], 0) if day in self._names else self.nearest_holiday(day)
        if beside is None:
            return np.empty(0, int)
        days = np.array(self._by_name[beside[0]])
        # One name may serve several holidays of a year.
        days = days[np.abs((days - day + 182) % 365.25 - 182) < CALENDAR.season_days]
        if day in self._names:
            return _same_place_in_run(days, day)
        days = days[days < day - CALENDAR.season_days] + beside[1]
        return np.array(
            [one for one in days.tolist() if not self.is_day_off(one) and self.nearest_holiday(one) == beside], int
        )

    def same_date(self, day: int) -> list[np.ndarray]:
        """The same day of the month in earlier years, and the same weekday of the month counted from either end."""
        if day < 330:
            return []
        this = self.clock.date(day)
        years = range(this.year - CALENDAR.years, this.year)
        firsts = np.array([(date(year, this.month, 1) - self.clock.date(0)).days for year in years])
        readings = [firsts + this.day - 1, firsts + (day - firsts) % 7 + 7 * ((this.day - 1) // 7)]
        length = (date(this.year + this.month // 12, this.month % 12 + 1, 1) - this.replace(day=1)).days
        if length - this.day < 7:
            readings.append(firsts + length - 1 - (firsts + length - 1 - day) % 7)
        near_now = {self._holidays.get(day + apart) for apart in range(-7, 8)}

        def is_plain(earlier: int, this_year: int) -> bool:
            """A day off, then or on its date this year, or a day by a holiday that has since moved, says nothing."""
            beside = self.nearest_holiday(earlier)
            off = self.is_day_off(earlier) or (this_year != day and self.is_day_off(this_year))
            return earlier >= 0 and not off and (beside is None or beside[0] in near_now)

        return [days[list(map(is_plain, days.tolist(), (day + days - readings[0]).tolist()))] for days in readings]


def _plain(name: str) -> str:
    return name.split(";")[0].replace("(estimated)", "").replace(", estimated", "").strip().casefold()


def _same_place_in_run(days: np.ndarray, day: int) -> np.ndarray:
    """Of a holiday that lasts several days, the day of each year that is as far in as `day` is."""
    runs = np.split(days, np.flatnonzero(np.diff(days) > 1) + 1)
    place = next(day - run[0] for run in runs if day in run)
    return np.array([run[min(place, len(run) - 1)] for run in runs])
