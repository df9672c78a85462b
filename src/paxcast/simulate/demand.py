"""When the simulated city's people want to travel, and where."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from paxcast.simulate.layout import Layout

STEP_MINUTES = 15
OPENS_HOUR, CLOSES_HOUR = 6, 23
HOURS = np.arange(OPENS_HOUR * 60 + STEP_MINUTES / 2, CLOSES_HOUR * 60, STEP_MINUTES) / 60
"""The middle of each step in which people enter."""
EVENT_HOURS = (19, 21)
EVENT_SHARE = 0.3
"""The share of a crowd that comes by train."""
MOVED_SHARE = 0.7
"""The share of a closed station's riders who walk to its neighbours."""
RAIN_LOSS = 0.2
"""The share of demand lost in the heaviest rain."""
DAYS_AHEAD = 7

# How much each land use holds of homes, jobs, shops and long-distance travel.
_MAKE_UP = {
    "residential": (1.0, 0.04, 0.06, 0.001),
    "office": (0.04, 1.0, 0.12, 0.001),
    "residential-led": (0.66, 0.32, 0.1, 0.001),
    "office-led": (0.25, 0.7, 0.12, 0.001),
    "hub": (0.08, 0.08, 0.08, 1.0),
    "commercial": (0.06, 0.2, 1.0, 0.001),
    "mixed": (0.42, 0.52, 0.15, 0.001),
}
_HOME, _JOB, _SHOP, _TRAVEL, _ANY = range(5)
# From, to, then (share of a workday's trips, peak hour, spread in hours) on workdays and on days off.
_PURPOSES = (
    (_HOME, _JOB, (0.29, 7.9, 0.7), (0.05, 8.6, 1.1)),
    (_JOB, _HOME, (0.27, 17.9, 0.85), (0.05, 17.4, 1.4)),
    (_ANY, _SHOP, (0.07, 16.5, 3.0), (0.14, 13.5, 2.6)),
    (_SHOP, _HOME, (0.08, 20.2, 2.0), (0.14, 18.6, 2.4)),
    (_ANY, _TRAVEL, (0.05, 12.5, 5.0), (0.06, 12.0, 4.5)),
    (_TRAVEL, _ANY, (0.05, 15.0, 5.0), (0.06, 16.0, 4.5)),
    (_ANY, _ANY, (0.19, 14.0, 4.5), (0.2, 14.5, 4.0)),
)


@dataclass(frozen=True)
class Happenings:
    """What sets one day apart from another. Days count from the start."""

    start: datetime
    days: int
    holiday: int | None
    closure: range
    opening: int
    attendance: dict[int, int]
    """The venue's crowd on each day with an event."""
    rain: np.ndarray
    """[day, hour] in millimetres, running on past the last day."""

    def moment(self, day: int, hour: int = 0) -> datetime:
        return self.start + timedelta(days=day, hours=hour)


def draw_happenings(
    start: datetime, days: int, opening: int, daily_entries: float, rng: np.random.Generator
) -> Happenings:
    weekdays = [day for day in range(days * 3 // 5, days) if (start.weekday() + day) % 7 < 5]
    attendance = {day: int(daily_entries * rng.uniform(1.5, 2.5)) for day in range(days % 5, days + 1, 5)}
    shape = (days + DAYS_AHEAD, 1)
    shower = bell(np.arange(24), rng.uniform(6, 21, shape), rng.uniform(1.5, 4, shape))
    rain = np.round(shower * rng.uniform(10, 45, shape) * (rng.random(shape) < 0.25), 1)
    closure = range(days // 3, days // 3 + min(3, days // 7))
    return Happenings(start, days, weekdays[0] if days >= 7 else None, closure, opening, attendance, rain)


def bell(hours: np.ndarray, peak: float | np.ndarray, spread: float | np.ndarray) -> np.ndarray:
    """A peak that sums to one along the last axis."""
    height = np.exp(-0.5 * ((hours - peak) / spread) ** 2)
    return height / height.sum(-1, keepdims=True)


def drift(rng: np.random.Generator, shape: tuple[int, ...], memory: float, spread: float) -> np.ndarray:
    """Noise that carries over along the first axis."""
    noise = rng.normal(0, spread, shape)
    for i in range(1, shape[0]):
        noise[i] = memory * noise[i - 1] + np.sqrt(1 - memory**2) * noise[i]
    return noise


def ramp_up(days_open: int) -> float:
    """The share of its mature demand that a new station draws."""
    return 0.0 if days_open < 0 else 1 - 0.55 * float(np.exp(-days_open / 14))


class Demand:
    """Expected trips by step, origin and destination, for any day."""

    def __init__(self, layout: Layout, minutes: np.ndarray, happenings: Happenings, rng: np.random.Generator) -> None:
        self.layout, self.happenings = layout, happenings
        count, days = len(layout.names), happenings.days
        holds = np.array([(*_MAKE_UP[use], 1.0) for use in layout.land_use]) * layout.size[:, None]
        nearness = np.exp(-minutes.reshape(count, count) / 25) * (1 - np.eye(count))
        affinity = rng.lognormal(0, 0.3, (count, count))
        pull = np.array([np.outer(holds[:, a], holds[:, b]) for a, b, _, _ in _PURPOSES])
        pull *= nearness * (affinity + affinity.T)
        pull /= pull.sum((1, 2), keepdims=True)
        timing = np.array([[share * bell(HOURS, *peak) for share, *peak in purpose[2:]] for purpose in _PURPOSES])
        self.usual = np.einsum("pks,pod->ksod", timing, pull) * count
        """[workday or day off, step, origin, destination], for one entry a station on a workday."""
        self.crowd_homes = holds[:, _HOME] * (np.arange(count) != layout.venue) * ~layout.is_new
        self.crowd_homes /= self.crowd_homes.sum()
        by_day = drift(rng, (days, 1), 0.6, 0.03) + drift(rng, (days, count), 0.7, 0.035)
        by_step = drift(rng, (len(HOURS), days, 1), 0.9, 0.035) + drift(rng, (len(HOURS), days, count), 0.85, 0.07)
        self.mood = np.exp(by_day + by_step)
        """[step, day, origin]"""

    def on(self, day: int, daily_entries: float) -> np.ndarray:
        layout, happenings = self.layout, self.happenings
        weekday = happenings.moment(day).weekday()
        is_holiday = day == happenings.holiday
        level = 0.85 if is_holiday else (0.98, 1.0, 1.0, 1.01, 1.05, 1.08, 0.9)[weekday]
        dry = 1 - RAIN_LOSS * (1 - np.exp(-happenings.rain[day, HOURS.astype(int)] / 2))
        trips = self.usual[int(is_holiday or weekday >= 5)] * (self.mood[:, day] * dry[:, None])[:, :, None]
        grown = np.where(layout.is_new, ramp_up(day - happenings.opening), 1.0)
        trips *= daily_entries * level * np.minimum.outer(grown, grown)
        if day in happenings.attendance:
            crowd = happenings.attendance[day] * EVENT_SHARE * self.crowd_homes
            trips[:, :, layout.venue] += np.outer(bell(HOURS, EVENT_HOURS[0] - 1.1, 0.45), crowd)
            trips[:, layout.venue, :] += np.outer(bell(HOURS, EVENT_HOURS[1] + 0.3, 0.22), crowd)
        if day in happenings.closure:
            moves = np.eye(len(layout.names))
            neighbours = layout.neighbours(layout.closed)
            moves[layout.closed] = 0
            moves[layout.closed, neighbours] = MOVED_SHARE / len(neighbours)
            trips = (moves.T @ trips @ moves) * (1 - np.eye(len(moves)))
        return trips
