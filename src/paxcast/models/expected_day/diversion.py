"""Where the riders of a closed station go."""

from __future__ import annotations

import numpy as np

from paxcast.core.network import Network
from paxcast.models.arrays import divide, median, zeroed
from paxcast.models.expected_day.history import History

PRIOR_SHARE = 0.5
"""Of a closed station's riders, those assumed to use its neighbours until a closure has been seen."""
_WEEKS_BACK = 7 * np.arange(1, 5)


def diverted(network: Network, closed: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Each closed station's `lost` riders, split evenly over its open neighbours. Both are by row and station."""
    neighbours = network.neighbours.astype(np.float32)
    ways = (~closed) @ neighbours.T
    return divide(zeroed(lost) * closed, ways, 0) @ neighbours * ~closed


def learn_share(history: History) -> float:
    """The share that neighbours gained in past whole-day closures, listed or found, drawn towards the prior."""
    network, size = history.past.context.network, len(history.counts.stations)
    if history.days < 8 or not network.neighbours.any():
        return PRIOR_SHARE
    totals = history.totals.reshape(history.days, -1, size).sum(1)
    days = np.arange(history.days)
    before = days[:, None] - _WEEKS_BACK
    usual = median(np.where(before[..., None] >= 0, totals[before.clip(0)], np.nan), 1)
    noon = days * history.clock.slots + history.clock.slots // 2
    closed = (history.counts.closed_stations(noon) | (totals < 0.1 * usual)) & (usual > 30)
    moved = diverted(network, closed, usual)
    # The rest of the network shows what kind of day it was.
    level = median(np.where((moved > 0) | closed, np.nan, divide(totals, usual)), 1)[:, None]
    gained = np.where(moved > 0, totals - level * usual, np.nan)
    shares = divide(zeroed(gained).sum(1), (moved * level * ~np.isnan(gained)).sum(1))
    shares = shares[np.isfinite(shares) & (closed.mean(1) < 0.5)]
    if not len(shares):
        return PRIOR_SHARE
    return float((len(shares) * np.clip(np.median(shares), 0, 1) + PRIOR_SHARE) / (len(shares) + 1))
