"""Which series move with which: neighbours, and the exits that follow other stations' entries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paxcast.core.steps import Steps
from paxcast.models.arrays import exponential_sum, noise
from paxcast.models.default.features import Features, Outlook

MOST_PEERS = 16
MOST_LEADERS = 1024
"""Peers are sought among this many of the busiest series, or the work would grow with the square of the series."""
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
            of_peers(0, 0.4 * exponential_sum(outlook.departures, 0.6)[now]),
            of_peers(1, padded[now + 1]),
            np.where(steps.step[:, None] == 1, of_peers(2, padded[now]), of_peers(2, padded[now + 1])),
        )
        return {name: move * noise(expected) / (expected + 5) for name, move in zip(_NAMES, moves, strict=True)}


def find_peers(folds: Sequence[Sequence[np.ndarray]], sizes: np.ndarray) -> tuple[Peers, list[Peers]]:
    """From all the days' departures, and for each fold of days from the others: peers fit their own days too well."""
    leaders = np.sort(np.argsort(-sizes, kind="stable")[:MOST_LEADERS])
    products = np.zeros((len(folds), len(_NAMES), len(leaders), len(sizes)), np.float32)
    squares = np.zeros((len(folds), len(sizes)), np.float32)
    for days, of_fold, square in zip(folds, products, squares, strict=True):
        for lag, product in enumerate(of_fold if days else ()):
            leading = np.vstack([day[: max(0, len(day) - lag), leaders] for day in days])
            product += leading.T @ np.vstack([day[lag:] for day in days])
        square += sum(np.square(day).sum(0) for day in days)
    whole, square = products.sum(0), squares.sum(0)
    left_out = [_strongest(whole - part, square - own, leaders) for part, own in zip(products, squares, strict=True)]
    return _strongest(whole, square, leaders), left_out


def _strongest(products: np.ndarray, squares: np.ndarray, leaders: np.ndarray) -> Peers:
    """`products` is by lag, leader and follower."""
    size = np.sqrt(squares.clip(0)) + 1e-6
    correlation = products / size / size[leaders, None]
    correlation[:, np.arange(len(leaders)), leaders] = 0
    most = min(MOST_PEERS, len(leaders))
    chosen = np.argpartition(-np.abs(correlation), most - 1, axis=1)[:, :most]
    strongest = np.take_along_axis(correlation, chosen, 1)
    weights = np.sign(strongest) * strongest**4
    return Peers(leaders[chosen].astype(np.int32), weights / (np.abs(weights).sum(1, keepdims=True) + 1e-12))
