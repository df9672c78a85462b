"""When and where the crowds of listed events are at the gates."""

from __future__ import annotations

import numpy as np

from paxcast.core.clock import ServiceClock, moments
from paxcast.core.context import Context
from paxcast.core.counts import Counts

CROWD_MINUTES = 180
"""How long before an event, and after it, its crowd is at the gates."""


def crowd_margin(clock: ServiceClock) -> int:
    return 0 if clock.daily else CROWD_MINUTES


def event_spans(context: Context) -> np.ndarray:
    """Rows of station, start and end of each event."""
    events = context.events
    if events is None:
        return np.empty((0, 3), np.int64)
    venues = context.network.index(events["station"])
    return np.column_stack([venues, moments(events["start"]), moments(events["end"])])


def on_event_days(spans: np.ndarray, counts: Counts, days: int) -> np.ndarray:
    """Whether the station has an event, by day and series."""
    if not len(spans):
        return np.zeros((days, counts.series), bool)
    venue, start, end = spans.T
    changes = np.zeros((days + 1, len(counts.stations)), np.int32)
    np.add.at(changes, (counts.clock.day_of(start).clip(0, days), venue), 1)
    np.add.at(changes, ((counts.clock.day_of(end - 1) + 1).clip(0, days), venue), -1)
    return counts.by_series(changes.cumsum(0)[:-1] > 0)


def crowded(spans: np.ndarray, counts: Counts, positions: np.ndarray) -> np.ndarray:
    """Whether an event's crowd is about, by position and series."""
    clock, flags = counts.clock, np.zeros((len(positions), len(counts.stations)), bool)
    if len(positions) and len(spans):
        times = clock.time(positions)
        venue, start, end = spans.T
        start, end = start - crowd_margin(clock) - clock.width, end + crowd_margin(clock)
        near = np.flatnonzero((start < times.max()) & (end > times.min()))
        rows, events = np.nonzero((times[:, None] > start[near]) & (times[:, None] < end[near]))
        flags[rows, venue[near[events]]] = True
    return counts.by_series(flags)
