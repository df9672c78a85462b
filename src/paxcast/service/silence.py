"""Telling a station that nobody uses from one that has stopped reporting."""

from __future__ import annotations

import numpy as np

from paxcast.core.clock import overlap

UNHEARD_PASSENGERS = 30
"""A silence is a fault once this many passengers would usually have passed."""
STATION_MINUTES = 10
NETWORK_MINUTES = 5
SLOT_SHARE = 0.2
"""A slot with this much of its time in such a silence is missing."""


def silent_slots(heard: np.ndarray, usual: np.ndarray, shut: np.ndarray) -> np.ndarray:
    """By slot and station, like the `usual` passengers and the slots that are `shut`. `heard` is by minute too."""
    anywhere = (heard.any(2) | np.all(shut, 1, keepdims=True))[..., None]
    network = _silent(anywhere, np.where(shut, 0, usual).sum(1, keepdims=True), NETWORK_MINUTES, usual.sum(1)[:, None])
    return network | _silent(heard | shut[:, None], usual, STATION_MINUTES, usual)


def _silent(heard: np.ndarray, usual: np.ndarray, shortest: int, whole_day: np.ndarray) -> np.ndarray:
    slots, width, places = heard.shape
    # Service may start or end inside a slot, so a part of one is judged by its quieter neighbour.
    padded = np.pad(whole_day, ((1, 1), (0, 0)))
    sure = np.where(heard.any(1), np.minimum(usual, np.minimum(padded[:-2], padded[2:])), usual)
    quiet = np.pad(~heard.reshape(-1, places).T, ((0, 0), (1, 1)))
    place, edges = np.nonzero(quiet[:, 1:] != quiet[:, :-1])
    long = edges[1::2] - edges[::2] >= min(shortest, width)
    place, start, end = place[::2][long], edges[::2][long], edges[1::2][long]
    times = np.arange(slots) * width
    covered = overlap(start[:, None], end[:, None], times, times + width) / width
    faulty = (covered * sure.T[place]).sum(1) >= UNHEARD_PASSENGERS
    lost = np.zeros((places, slots))
    np.add.at(lost, place[faulty], covered[faulty])
    return lost.T >= SLOT_SHARE
