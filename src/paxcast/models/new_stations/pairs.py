"""OD for the pairs that have a new station at either end."""

from __future__ import annotations

import numpy as np

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import divide, mean, zeroed
from paxcast.models.expected_day.expected import Expectations, Responses
from paxcast.models.new_stations.analogues import separation
from paxcast.models.new_stations.model import NewStationModel, NewStationView
from paxcast.models.new_stations.settings import SETTINGS


def blend_pairs(
    new_stations: NewStationModel, past: Past, steps: Steps, trips: np.ndarray, complete: np.ndarray, hands_over: bool
) -> np.ndarray:
    """As `NewStationModel.blend`. New pairs get a gravity share of their stations' totals, corrected by their trips."""
    gates, size = past.by_station(), len(past.counts.stations)
    matrix, log_sd = trips.reshape(len(steps), size, size), np.zeros((len(steps), size, size), np.float32)
    margins, prior = Expectations(past.by_margin(), Responses()), SETTINGS.prior_count
    for today, rows in steps.by_today(past.delay):
        view = NewStationView(new_stations, margins, today)
        if not view.needed:
            continue
        own, ordinary = steps[rows], zeroed(matrix[rows])
        totals = np.hstack([ordinary.sum(2), ordinary.sum(1)])[:, : gates.counts.series]
        totals[:, :size] = divide(totals[:, :size], complete, 0)
        unknown = ~totals.any(0) & np.isin(np.arange(totals.shape[1]) % size, view.new)
        totals[totals.any(1, keepdims=True) & unknown] = np.nan
        of_origin = new_stations.blend(gates, own, totals, hands_over)[:, :size]
        leaving, arriving = zeroed(totals[:, :size]) * complete, ordinary.sum(1)
        days, which = np.unique(own.day, return_inverse=True)
        for line in view.lines:
            expected = view.expected(line, days)[0][which, own.slot]
            # Entries are known sooner than destinations, so they say how the line is going.
            ratio = (leaving[:, view.new[line]].sum(1) + prior) / (expected[:, 0].sum(1) + prior)
            arriving[:, view.new[line]] = expected[:, 1] * ratio[:, None]
        arriving *= ~past.counts.closed_stations(own.target)
        gravity = leaving[:, :, None] * arriving[:, None] * _deterrence(past, view)
        gravity *= divide(leaving, gravity.sum(2), 0)[..., None]
        drawn = gravity[..., view.new]
        gravity[..., view.new] = drawn * divide(arriving[:, view.new], drawn.sum(1), 0)[:, None]
        weight = np.zeros(size)
        weight[view.new] = view.weight if hands_over else view.weight == 1
        weight = np.maximum(weight, weight[:, None])
        blended = weight * gravity + (1 - weight) * ordinary
        matrix[rows] = blended * divide(leaving, blended.sum(2), 0)[..., None]
        log_sd[rows] = np.hypot(np.maximum(of_origin[:, :, None], of_origin[:, None]), SETTINGS.pair_log_sd * weight)
    return log_sd.reshape(trips.shape)


def _deterrence(past: Past, view: NewStationView) -> np.ndarray:
    """How much more two stations exchange than their sizes say: by distance at first, then by their counts."""
    network, scale, trips = past.context.network, SETTINGS.trip_metres, SETTINGS.pair_prior_count
    prior = np.exp(-np.nan_to_num(separation(network), posinf=scale) / scale) * (1 - 0.95 * np.eye(len(network)))
    days = view.profile.days[-7:]
    seen = np.array([mean(past.counts.values[day]) for day in days]).reshape(-1, *prior.shape) * past.clock.slots
    due = zeroed(seen).sum(2, keepdims=True) * zeroed(seen).sum(1, keepdims=True) * prior
    due *= divide(zeroed(seen).sum(2), due.sum(2), 0)[..., None]
    return prior * (zeroed(seen).sum(0) + trips) / (due.sum(0) + trips)
