"""The day that the usual day, the calendar, events and closures lead one to expect, before any of it is seen."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import paired_sums
from paxcast.models.expected_day.crowds import Crowds
from paxcast.models.expected_day.diversion import Diversion, learn_share
from paxcast.models.expected_day.history import History
from paxcast.models.expected_day.profile import Profile
from paxcast.models.expected_day.reopening import Reopenings
from paxcast.models.expected_day.settings import CLOSURES
from paxcast.models.expected_day.special import SpecialDays
from paxcast.models.expected_day.weather import Readings, WeatherEffect, learn_weather


@dataclass
class Responses:
    """How this city's riders respond to closures and to the weather."""

    diverted: float = CLOSURES.diverted
    weather: WeatherEffect | None = None


@dataclass(frozen=True)
class ExpectedDay:
    """Each array is by slot and series."""

    usual: np.ndarray
    calendar: np.ndarray
    """The usual day as the calendar changes it."""
    crowd: np.ndarray | None
    moved: np.ndarray | None
    """Riders gained from closed stations."""

    @cached_property
    def total(self) -> np.ndarray:
        return sum((part for part in (self.crowd, self.moved) if part is not None), self.calendar)


class Expectations:
    def __init__(self, past: Past, responses: Responses) -> None:
        self.history = History(past)
        self.responses = responses
        self.special = SpecialDays(self.history)
        self.reopenings = Reopenings(self.history)
        self._weekly_profile = lru_cache(max(2, 200_000 // (past.clock.slots * past.counts.series)))(
            lambda week: Profile(self.history, 7 * week)
        )
        self.crowds = Crowds(self.history, self.ordinary) if len(self.history.event_spans) else None

    def day(self, profile: Profile, day: int) -> ExpectedDay:
        if day not in profile.expected:
            profile.expected[day] = self._day(profile, day)
        return profile.expected[day]

    def _day(self, profile: Profile, day: int) -> ExpectedDay:
        usual, calendar = profile.usual(profile.weekday(day)), self.special.expected(profile, day)
        for earlier, series, drift in self.reopenings.resumed(profile, day):
            usual = np.where(series, drift * earlier.usual(profile.weekday(day)), usual)
            calendar = np.where(series, drift * self.special.expected(earlier, day), calendar)
        crowd = self.crowds.on(day, min(day, profile.today)) if self.crowds else None
        diversion = Diversion.on(self.history, day, profile.today)
        moved = diversion.moved(calendar, self.responses.diverted) if diversion else None
        return ExpectedDay(usual, calendar, crowd, moved)

    def reasons(self, steps: Steps) -> dict[str, np.ndarray]:
        """The usual count and what each kind of context adds to it, by step and series."""
        names = ("usual", "calendar", "events", "closures")
        parts = np.zeros((len(names), len(steps), self.history.counts.series), np.float32)
        for today, rows in steps.by_today(self.history.past.delay):
            profile, own = Profile(self.history, today), steps[rows]
            for day in np.unique(own.day).tolist():
                expected, on_day = self.day(profile, day), own.day == day
                added = (expected.usual, expected.calendar - expected.usual, expected.crowd, expected.moved)
                for part, values in zip(parts, added, strict=True):
                    if values is not None:
                        part[rows[on_day]] = values[own.slot[on_day]]
        weather = parts.sum(0) * (self.weather(steps.target, steps.cutoff)[:, None] - 1)
        return dict(zip(names, parts, strict=True)) | {"weather": weather}

    def ordinary(self, day: int) -> np.ndarray:
        """What a past day would have been with no event and no weather, as known at the start of its week."""
        return self.special.expected(self._weekly_profile(day // 7), day)

    def weather(self, positions: np.ndarray, cutoffs: np.ndarray | None = None) -> np.ndarray:
        """The weather's factor at each position: as known at each cutoff or, with none, as observed."""
        effect = self.responses.weather
        if effect is None or self._readings is None:
            return np.ones(len(positions), np.float32)
        return effect.factor(self._readings, positions, cutoffs)

    @cached_property
    def _readings(self) -> Readings | None:
        weather, effect = self.history.past.context.weather, self.responses.weather
        return None if weather is None or effect is None else Readings(weather, effect.terms, self.history.clock)


def learn_responses(past: Past) -> Responses:
    plain = Expectations(past, Responses())
    history, weather = plain.history, past.context.weather
    responses = Responses(learn_share(history))
    days = history.counted[history.counted >= 7][-3 * 365 :]
    days = days[history.regular_day_weight[days] == 1]
    if weather is not None and len(days):
        sums = [paired_sums(history.screen.cleaned(day)[0], plain.ordinary(int(day[0])), 1) for day in days[:, None]]
        seen, usual = np.hstack(sums)
        positions = (days[:, None] * past.clock.slots + np.arange(past.clock.slots)).ravel()
        responses.weather = learn_weather(weather, past.clock, positions, seen, usual)
    return responses
