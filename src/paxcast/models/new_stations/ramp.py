"""How a new station grows to its mature level, and what it does to the old ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paxcast.core.network import Network
from paxcast.models.arrays import divide, mean, median, zeroed
from paxcast.models.expected_day.history import History
from paxcast.models.new_stations.analogues import hops

PRIOR_START = 0.55
"""The first week over the mature level, in the mean of Chicago's four openings from 2001 to 2015."""
LATECOMER = 0.61
"""A new station's mature level over that of the old ones like it, since the best sites are built first. This is the
square root of what those four openings reached, as they were all infill stations of one city."""
RAMP_DAYS = 110
RAMP_DOUBT = 0.45
LEISURE_LEAD = 1.2
"""People try a new station before they change their commute: in those openings' first fortnights, days off were
this much further along than workdays."""
TAKEN = 0.3
"""Of a new station's riders, the share that would have used an old station right beside it."""
TAKEN_METRES = 1000
TRIP_STOPS = 10


@dataclass
class Ramp:
    start: float
    openings: int = 0
    """How many earlier openings it was learned from."""
    latecomer: float = LATECOMER

    def at(self, days_open: np.ndarray) -> np.ndarray:
        """The share of the mature level; 1 where the opening day is not known."""
        return 1 - zeroed((1 - self.start) * np.exp(-np.maximum(days_open, 0) / RAMP_DAYS))

    def leisure_lead(self, days_open: np.ndarray) -> np.ndarray:
        return 1 + zeroed((LEISURE_LEAD - 1) * np.exp(-np.maximum(days_open, 0) / RAMP_DAYS))


def learn_ramp(history: History) -> Ramp:
    """From the openings in the data that have had four months to grow. A line that opens at once counts once."""
    network = history.past.context.network
    opened = network.epoch_days("opened") - history.clock.first_day
    starts = []
    for day in np.unique(opened[(opened > 0) & (opened < history.days - 120)]).astype(int):
        totals = history.totals[day : day + 365].reshape(-1, len(history.counts.directions), len(network)).sum(1)
        share = divide(totals[:, opened == day].sum(1), median(totals[:, ~(opened >= day - 365)], 1))
        later = len(share) - 56
        early, late = (float(mean(part)) for part in (share[:14], share[later:]))
        if early > 0 and late > 0:
            # Solve early / late = ramp(7) / ramp(later + 28) for the start.
            soon, then = np.exp(-np.array([7, later + 28]) / RAMP_DAYS)
            ratio = np.clip(early / late, 0.15, 1.3)
            starts.append(1 - (1 - ratio) / (soon - ratio * then))
    return Ramp(float(np.clip(np.mean([PRIOR_START, *starts]), 0.1, 1.3)), len(starts), LATECOMER)


def knock_on(network: Network, new: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By new station and any station: the share of the new one's riders that it loses, and that it gains.

    Near neighbours, an interchange among them, lose some riders. The rest are new, and each has another end.
    """
    stops = hops(network)[new]
    metres = np.where(np.isnan(network.metres[new]), np.where(stops == 1, TAKEN_METRES, np.inf), network.metres[new])
    old = ~np.isin(np.arange(len(network)), new)
    near = np.exp(-np.square(metres / TAKEN_METRES) / 2) * old
    lost = TAKEN * near / np.maximum(near.sum(1, keepdims=True), 1)
    stops = np.where(np.isfinite(stops), stops, np.nan_to_num(metres / 1000, posinf=TRIP_STOPS))
    # Nobody rides to a station within a walk.
    pull = sizes * np.exp(-stops / TRIP_STOPS) * (stops > 0) * (1 - near)
    gained = divide(pull, pull.sum(1, keepdims=True), 0) * old * (1 - lost.sum(1, keepdims=True))
    return lost, gained
