"""Which series move with which: neighbours, and the exits that follow other stations' entries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paxcast.core.steps import Steps
from paxcast.models.arrays import faded
from paxcast.models.default.denoise import noise
from paxcast.models.default.features import Features, Outlook

MOST_PEERS = 16
_NAMES = ("stations that move with it", "stations that lead it by one slot", "stations that lead it by two slots")


@dataclass
class Peers:
    series: np.ndarray
    """By lag, rank and series."""
    weights: np.ndarray

    def features(self, outlook: Outlook, steps: Steps, expected: np.ndarray) -> Features:
        now, rows = np.unique(outlook.fresh(steps), return_inverse=True)
        padded = np.vstack([np.zeros((2, expected.shape[1]), np.float32), outlook.departures])

        def of_peers(lag: int, departures: np.ndarray) -> np.ndarray:
            return np.einsum("qkn,kn->qn", departures[:, self.series[lag]], self.weights[lag])[rows]

        moves = (
            of_peers(0, 0.4 * faded(outlook.departures, 0.6)[now]),
            of_peers(1, padded[now + 1]),
            np.where(steps.step[:, None] == 1, of_peers(2, padded[now]), of_peers(2, padded[now + 1])),
        )
        return {name: move * noise(expected) / (expected + 5) for name, move in zip(_NAMES, moves, strict=True)}


def lagged_products(days: Sequence[np.ndarray], series: int) -> np.ndarray:
    """By lag, leader and follower. These add up over days."""
    products = np.zeros((len(_NAMES), series, series), np.float32)
    for lag, product in enumerate(products if days else ()):
        product += np.vstack([day[: max(0, len(day) - lag)] for day in days]).T @ np.vstack([day[lag:] for day in days])
    return products


def find_peers(products: np.ndarray) -> Peers:
    size = np.sqrt(np.diag(products[0])) + 1e-6
    correlation = products / size / size[:, None] * (1 - np.eye(len(size), dtype=np.float32))
    most = min(MOST_PEERS, len(size))
    series = np.argpartition(-np.abs(correlation), most - 1, axis=1)[:, :most]
    strongest = np.take_along_axis(correlation, series, 1)
    weights = np.sign(strongest) * strongest**4
    return Peers(series.astype(np.int32), weights / (np.abs(weights).sum(1, keepdims=True) + 1e-12))
