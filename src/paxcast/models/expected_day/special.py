"""Holidays and other odd dates, each as strong as it was in earlier years."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from datetime import date

import numpy as np

from paxcast.core.calendar import WORKDAY
from paxcast.models.arrays import divide, filled, median, paired_sums, weighted_median, zeroed
from paxcast.models.expected_day.history import History
from paxcast.models.expected_day.profile import Profile

YEARS = 6
AROUND = 4
"""Days before and after a holiday that it may touch."""
SEASON_DAYS = 45
BRIDGE, CHRISTMAS_EVE = 0.4, 0.8
"""How far towards a Sunday these days are taken to go, until the data has some."""
_WEEKS = 7 * np.array([-4, -3, -2, -1, 1, 2, 3])


@dataclass(frozen=True)
class HolidayEffect:
    """What earlier years say of a day."""

    days: np.ndarray
    weights: np.ndarray
    strength: np.ndarray
    """By series: the day's total over that of an ordinary day of its weekday."""
    network: float


class SpecialDays:
    def __init__(self, history: History) -> None:
        self.history = history
        self._strengths: dict[tuple[int, int], tuple[np.ndarray, float]] = {}
        self._by_name: dict[str, list[int]] = {}
        calendar = history.calendar
        for day, name in sorted((calendar.named | calendar.holidays).items()):
            self._by_name.setdefault(_plain(name), []).append(day - history.clock.first_day)

    def expected(self, profile: Profile, day: int) -> np.ndarray:
        """The usual day as the calendar changes it, by slot and series."""
        history = self.history
        usual = profile.usual(profile.weekday(day))
        echo, working = self.echo(day, profile.today), history.kind(day)[0] == WORKDAY
        if echo is None and working and history.calendar.is_holiday(history.epoch(day))[0]:
            # Seen only at weekends, it is as much quieter than a Sunday as it was then.
            day_off = day - profile.weekday(day) + profile.rest_weekday
            if len(earlier := self._measured(self._same_holiday(day), day_off, profile.today)):
                echo = self._pooled(earlier, day, profile.today)
                usual, working = profile.usual(profile.rest_weekday), False
        if echo is None:
            rest = self._rest_share(profile, day)
            return (1 - rest) * usual + rest * profile.usual(profile.rest_weekday) if rest else usual
        shape = usual
        if working and echo.network < 1 and not history.clock.daily:
            sunday = profile.usual(profile.rest_weekday)
            drop = 1 - float(divide(*paired_sums(sunday, usual, (0, 1)), 1))
            rest = min(1.0, (1 - echo.network) / max(drop, 0.1))
            shape = (1 - rest) * usual + rest * sunday
        if not history.clock.daily:
            then = history.counts.values[echo.days]
            own = weighted_median(divide(then, zeroed(then).sum(1, keepdims=True)), echo.weights)
            # The odder the day, the more its own hours matter, and the less its noise does.
            odd = min(0.7, 2.5 * abs(np.log(echo.network + 0.01)) * min(1, echo.weights.sum()))
            shape = divide(shape, shape.sum(0), 0)
            shape = (1 - odd) * shape + odd * filled(own, shape)
        return (divide(shape, shape.sum(0), 0) * usual.sum(0) * echo.strength).astype(np.float32)

    def _rest_share(self, profile: Profile, day: int) -> float:
        """How far towards a Sunday a day goes when earlier years have nothing to say of it."""
        history, calendar, epoch = self.history, self.history.calendar, self.history.epoch(day)
        month_day = history.clock.date(day).timetuple()[1:3]
        if calendar.is_holiday(epoch)[0]:
            # Like the other holidays seen, of the nation or of the region alone.
            regional = int(epoch[0]) in calendar.regional
            others = np.array(sorted(other for other in calendar.holidays if (other in calendar.regional) == regional))
            seen = self._measured(others - history.clock.first_day, day, profile.today)
            if not len(seen) or history.kind(day)[0] != WORKDAY or month_day == (12, 25):
                return 1
            drop = 1 - divide(
                *paired_sums(profile.usual(profile.rest_weekday), profile.usual(profile.weekday(day)), (0, 1)), 0
            )
            shares = [(1 - self._strength(other, profile.today)[1]) / max(float(drop), 0.1) for other in seen.tolist()]
            return float(np.clip(np.median([1, *shares]), 0, 1))
        if history.kind(day)[0] != WORKDAY or len(self._measured(self._same_holiday(day), day, profile.today)) > 1:
            return 0
        eve = calendar.is_holiday(epoch + 1)[0] and month_day == (12, 24)
        return CHRISTMAS_EVE if eve else BRIDGE * (calendar.is_bridge(epoch) | calendar.is_between_holidays(epoch))[0]

    def echo(self, day: int, today: int) -> HolidayEffect | None:
        """The earlier days that this one repeats: by its holiday if it has one near, else by its date."""
        calendar, epoch = self.history.calendar, self.history.epoch(day)
        by_holiday = self._measured(self._same_holiday(day), day, today)
        listed = calendar.is_holiday(epoch)[0] or int(epoch[0]) in calendar.named
        if listed and len(by_holiday):
            return self._pooled(by_holiday, day, today)
        by_date = [self._measured(days, day, today) for days in self._same_date(day)[: 1 if listed else None]]
        # One year alone may have been a storm. Away from any holiday it counts only if it was far off, and if
        # there is no list of public holidays, which would have had it.
        by_date = [days for days in by_date if len(days) > 1 or listed or not calendar.has_country]
        readings = [
            (days, log_sd) for days, log_sd in ((by_holiday, 0.05), *((days, 0.2) for days in by_date)) if len(days)
        ]
        surely = [self._oddness(days, today) - log_sd / len(days) ** 2 for days, log_sd in readings]
        return self._pooled(readings[int(np.argmax(surely))][0], day, today) if max(surely, default=0) > 0.03 else None

    def _measured(self, days: np.ndarray, day: int, today: int) -> np.ndarray:
        """Those of the days that are over, were counted, and are workdays if `day` is one."""
        history = self.history
        days = days[(days >= 0) & (days < min(today, history.days))]
        days = days[(history.kind(days) == WORKDAY) == (history.kind(day)[0] == WORKDAY)][-2 * YEARS :]
        return days[[not math.isnan(self._strength(earlier, today)[1]) for earlier in days.tolist()]]

    def _oddness(self, days: np.ndarray, today: int) -> float:
        """How far from ordinary the days were, less how far they were from each other."""
        logs = [math.log(self._strength(earlier, today)[1] + 0.01) for earlier in days.tolist()]
        middle = statistics.median(logs)
        return abs(middle) - 1.5 * statistics.median(abs(log - middle) for log in logs)

    def _same_holiday(self, day: int) -> np.ndarray:
        calendar, epoch = self.history.calendar, int(self.history.epoch(day)[0])
        for offset in sorted(range(-AROUND, AROUND + 1), key=abs):
            name = calendar.holidays.get(epoch - offset) or (None if offset else calendar.named.get(epoch))
            if name:
                days = np.array(self._by_name[_plain(name)])
                if epoch - offset in calendar.holidays:
                    # One name may serve several holidays of a year.
                    days = days[np.abs((days - day + 182) % 365.25 - 182) < SEASON_DAYS]
                if not offset:
                    return _same_place_in_run(days, day) if epoch in calendar.holidays else days
                # Days around a holiday of several days count from its nearer end.
                days = (
                    days[np.diff(days, append=10**9) > 1 if offset > 0 else np.diff(days, prepend=-(10**9)) > 1]
                    + offset
                )
                return days[~calendar.is_holiday(self.history.epoch(days))]
        return np.empty(0, int)

    def _same_date(self, day: int) -> list[np.ndarray]:
        """The same day of the month in earlier years, and the same weekday of the month counted from either end."""
        clock = self.history.clock
        if day < 330:
            return []
        this = clock.date(day)
        years = range(this.year - YEARS, this.year)
        firsts = np.array([(date(year, this.month, 1) - clock.date(0)).days for year in years])
        fixed = firsts + this.day - 1
        nth = firsts + (day - firsts) % 7 + 7 * ((this.day - 1) // 7)
        length = (date(this.year + this.month // 12, this.month % 12 + 1, 1) - this.replace(day=1)).days
        readings = [fixed, nth]
        if length - this.day < 7:
            readings.append(firsts + length - 1 - (firsts + length - 1 - day) % 7)
        # A day that is a holiday, then or on its date this year, says nothing of an ordinary one.
        holiday = self.history.calendar.is_holiday
        for index, days in enumerate(readings):
            this_year = day + days - fixed
            readings[index] = days[
                ~holiday(self.history.epoch(days)) & (~holiday(self.history.epoch(this_year)) | (this_year == day))
            ]
        return readings

    def _pooled(self, days: np.ndarray, day: int, today: int) -> HolidayEffect:
        own, networks = map(np.array, zip(*(self._strength(earlier, today) for earlier in days.tolist()), strict=True))
        weights = 0.8 ** ((days.max() - days) / 365) * np.where((day - days) % 7 == 0, 2, 1)
        network = float((weighted_median(networks, weights) + median(networks)) / 2)
        own = own / (networks[:, None] + 1e-3)
        own = filled(weighted_median(own, weights) + median(own), 2) / 2
        trusted = min(1.0, 3 * abs(np.log(network + 0.01)) + len(days) / (len(days) + 3))
        return HolidayEffect(days, weights, network * own.clip(0.05, 10) ** trusted, network)

    def _strength(self, day: int, today: int) -> tuple[np.ndarray, float]:
        """A day's totals over those of its weekday in the weeks around it: by series, and for the network."""
        history = self.history
        end = min(today, history.days, day + _WEEKS[-1] + 1)
        if (day, end) not in self._strengths:
            near = day + _WEEKS
            near = near[(near >= 0) & (near < end)]
            plain = near[history.regular_day_weight[near] == 1]
            seen = history.quiet_totals[day]
            ordinary = median(history.quiet_totals[plain if len(plain) > 1 else near])
            network = float(divide(*paired_sums(history.totals[day], ordinary, 0)))
            shut = (seen < 0.1 * network * ordinary) | (ordinary < 0.1 * seen)
            self._strengths[day, end] = np.where(shut, np.nan, (seen + 20 * network) / (ordinary + 20)), network
        return self._strengths[day, end]


def _plain(name: str) -> str:
    return name.split(";")[0].replace("(estimated)", "").strip().casefold()


def _same_place_in_run(days: np.ndarray, day: int) -> np.ndarray:
    """Of a holiday that lasts several days, the day of each year that is as far in as `day` is."""
    runs = np.split(days, np.flatnonzero(np.diff(days) > 1) + 1)
    place = next(day - run[0] for run in runs if day in run)
    return np.array([run[min(place, len(run) - 1)] for run in runs])
