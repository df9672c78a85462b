"""How a new station grows to its mature level, and what it does to the old ones."""

from __future__ import annotations

import numpy as np

from paxcast.core.network import Network
from paxcast.models.arrays import divide, zeroed
from paxcast.models.gravity import balanced
from paxcast.models.new_stations.analogues import hops
from paxcast.models.new_stations.settings import SETTINGS


def ramp(days_open: np.ndarray, start: float) -> np.ndarray:
    """The share of the mature level: a power of the age, from `start` to 1; and 1 where the age is not known."""
    return start ** zeroed(_gap_left(days_open))


def leisure_lead(days_open: np.ndarray) -> np.ndarray:
    """People try a new station before they change their commute."""
    return SETTINGS.leisure_lead ** zeroed(_gap_left(days_open))


def _gap_left(days_open: np.ndarray) -> np.ndarray:
    grown = np.log1p(np.clip(days_open, 0, SETTINGS.mature_days) / SETTINGS.ramp_days)
    return 1 - grown / np.log1p(SETTINGS.mature_days / SETTINGS.ramp_days)


def abstraction_and_generation(
    network: Network, new: np.ndarray, sizes: np.ndarray, deterrence: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By new station and any station: the share of the new one's riders that it loses, and that it gains.

    Near neighbours, an interchange among them, lose some riders. The rest are new, and each has another end.
    """
    stops, walk = hops(network)[new], SETTINGS.abstraction_metres
    metres = np.where(np.isnan(network.metres[new]), np.where(stops == 1, walk, np.inf), network.metres[new])
    old = ~np.isin(np.arange(len(network)), new)
    near = np.exp(-np.square(metres / walk) / 2) * old
    lost = SETTINGS.abstraction * near / np.maximum(near.sum(1, keepdims=True), 1)
    # Nobody rides to a station within a walk.
    trips = balanced(deterrence, sizes, sizes)[new] * (1 - near)
    gained = divide(trips, trips.sum(1, keepdims=True), 0) * old * (1 - lost.sum(1, keepdims=True))
    return lost, gained
