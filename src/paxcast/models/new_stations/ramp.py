"""How a new station grows to its mature level, and what it does to the old ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paxcast.core.network import Network
from paxcast.models.arrays import divide, mean, median, zeroed
from paxcast.models.expected_day.history import History
from paxcast.models.new_stations.analogues import hops
from paxcast.models.new_stations.settings import SETTINGS


@dataclass
class Ramp:
    start: float  # the share of the mature level on the opening day
    openings: int = 0  # the earlier ones that it was learned from

    def at(self, days_open: np.ndarray) -> np.ndarray:
        """The share of the mature level; 1 where the opening day is not known."""
        return 1 - zeroed((1 - self.start) * _gap_left(days_open))


def leisure_lead(days_open: np.ndarray) -> np.ndarray:
    """People try a new station before they change their commute."""
    return 1 + zeroed((SETTINGS.leisure_lead - 1) * _gap_left(days_open))


def _gap_left(days_open: np.ndarray) -> np.ndarray:
    return np.exp(-np.maximum(days_open, 0) / SETTINGS.ramp_days)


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
            soon, then = _gap_left(np.array([7, later + 28]))
            ratio = np.clip(early / late, 0.15, 1.3)
            starts.append(1 - (1 - ratio) / (soon - ratio * then))
    return Ramp(float(np.clip(np.mean([SETTINGS.ramp_start, *starts]), 0.1, 1.3)), len(starts))


def abstraction_and_generation(network: Network, new: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By new station and any station: the share of the new one's riders that it loses, and that it gains.

    Near neighbours, an interchange among them, lose some riders. The rest are new, and each has another end.
    """
    stops, walk = hops(network)[new], SETTINGS.abstraction_metres
    metres = np.where(np.isnan(network.metres[new]), np.where(stops == 1, walk, np.inf), network.metres[new])
    old = ~np.isin(np.arange(len(network)), new)
    near = np.exp(-np.square(metres / walk) / 2) * old
    lost = SETTINGS.abstraction * near / np.maximum(near.sum(1, keepdims=True), 1)
    stops = np.where(np.isfinite(stops), stops, np.nan_to_num(metres / 1000, posinf=SETTINGS.trip_stops))
    # Nobody rides to a station within a walk.
    pull = sizes * np.exp(-stops / SETTINGS.trip_stops) * (stops > 0) * (1 - near)
    gained = divide(pull, pull.sum(1, keepdims=True), 0) * old * (1 - lost.sum(1, keepdims=True))
    return lost, gained
