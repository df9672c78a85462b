"""Whose entries become a station's exits, and how much later: the spatial inputs of Sp-LSTM."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.models.arrays import divide, filled, mean, zeroed
from paxcast.models.routing import route

DECAY_MINUTES = 30
"""With no OD table, a pair's trips are taken to fall by a factor of e with each such length of ride."""
LONGEST_LAG = 12
_OD_DAYS = 28


@dataclass
class Upstream:
    """Each array is by origin and destination."""

    weights: np.ndarray
    """They add up to one over the origins."""
    minutes: np.ndarray
    transfers: np.ndarray
    lags: np.ndarray
    """The ride in slots: at least one, since the entries of the slot itself are not known yet."""

    @classmethod
    def of(cls, past: Past, days: np.ndarray) -> Upstream:
        network = past.context.network
        minutes = transfers = np.zeros((len(network), len(network)))
        if network.links is not None:
            routes = route(network.links, past.counts.stations)
            minutes, transfers = routes.journey_minutes(network.ride_minutes), routes.transfers.clip(0)
        elif network.ride_minutes is not None:
            minutes = zeroed(network.ride_minutes)
        entries, exits = np.split(zeroed(mean(past.counts.values[days[-_OD_DAYS:]])).sum(0), 2)
        trips = filled(counted_trips(past), gravity(entries, exits, minutes))
        lags = np.clip(np.round(minutes / past.clock.width), 1, LONGEST_LAG).astype(int)
        return cls(influence(trips), minutes, transfers, lags)

    def arriving(self, entries: np.ndarray, span: np.ndarray) -> np.ndarray:
        """For each of some consecutive slots, the weighted entries that are due to exit in the next.

        `entries` is by slot, station and channel, in units of each station's `span`.
        """
        weights = self.weights * span[:, None]
        weights = divide(weights, weights.sum(0), 0).astype(np.float32)
        due = np.zeros_like(entries)
        for lag in np.unique(self.lags[self.lags <= len(entries)]):
            due[lag - 1 :] += (weights * (self.lags == lag)).T @ entries[: len(entries) - lag + 1]
        return due

    def rides(self) -> np.ndarray:
        """By destination: the weighted hours and transfers of the rides to it."""
        return np.stack([(self.weights * part).sum(0) for part in (self.minutes / 60, self.transfers)], 1)


def influence(trips: np.ndarray) -> np.ndarray:
    """A pair's share of its destination's exits, times its share of its origin's entries."""
    trips = trips * (1 - np.eye(len(trips)))
    product = divide(trips, trips.sum(0), 0) * divide(trips, trips.sum(1, keepdims=True), 0)
    return divide(product, product.sum(0), 0)


def gravity(entries: np.ndarray, exits: np.ndarray, minutes: np.ndarray) -> np.ndarray:
    """Trips that fall off with the ride, balanced in turn to each station's entries and exits."""
    trips = np.exp(-minutes / DECAY_MINUTES) * (1 - np.eye(len(minutes)))
    for _ in range(30):
        trips *= divide(exits, trips.sum(0), 0)
        trips *= divide(entries, trips.sum(1), 0)[:, None]
    return trips


def counted_trips(past: Past) -> np.ndarray:
    """Trips a day in the last weeks of the OD table. NaN for a pair with an end that the table does not have."""
    network, table = past.context.network, past.context.trips
    trips = np.zeros((len(network), len(network)))
    if table is not None and len(table):
        table = table.filter(pl.col("time") > pl.col("time").max() - pl.duration(days=_OD_DAYS))
        ends = (network.index(table["origin"]), network.index(table["destination"]))
        np.add.at(trips, ends, table["trips"].fill_null(0).to_numpy() / table["time"].dt.date().n_unique())
    return np.where(np.outer(trips.any(1), trips.any(0)), trips, np.nan)
