"""OD for the pairs that have a new station at either end."""

from __future__ import annotations

import numpy as np

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import divide, zeroed
from paxcast.models.expected_day.expected import Expectations, Responses
from paxcast.models.gravity import Journeys, balanced, corrected, fit_deterrence
from paxcast.models.network_priors import network_priors
from paxcast.models.new_stations.model import Blend, NewStationModel, NewStationView
from paxcast.models.new_stations.settings import SETTINGS


def blend_pairs(
    new_stations: NewStationModel, past: Past, steps: Steps, trips: np.ndarray, complete: np.ndarray, hands_over: bool
) -> Blend:
    """As `NewStationModel.blend`. New pairs get a gravity share of their stations' totals, corrected by their trips."""
    gates, size = past.by_station(), len(past.counts.stations)
    matrix = trips.reshape(len(steps), size, size)
    log_sd, opening = np.zeros((2, *matrix.shape), np.float32)
    margins, prior = Expectations(past.by_margin(), Responses()), SETTINGS.prior_count
    for today, rows in steps.by_today(past.delay):
        view = NewStationView(new_stations, margins, today)
        if not view.needed:
            continue
        own, ordinary, deterrence = steps[rows], zeroed(matrix[rows]), _deterrence(past, view)
        totals = np.hstack([ordinary.sum(2), ordinary.sum(1)])[:, : gates.counts.series]
        totals[:, :size] = divide(totals[:, :size], complete, 0)
        unknown = ~totals.any(0) & np.isin(np.arange(totals.shape[1]) % size, view.new)
        totals[totals.any(1, keepdims=True) & unknown] = np.nan
        of_origin = new_stations.blend(gates, own, totals, hands_over, deterrence).log_sd[:, :size]
        leaving, arriving = zeroed(totals[:, :size]) * complete, ordinary.sum(1)
        days, which = np.unique(own.day, return_inverse=True)
        for line in view.lines:
            expected = view.expected(line, days)[0][which, own.slot]
            # Entries are known sooner than destinations, so they say how the line is going.
            ratio = (leaving[:, view.new[line]].sum(1) + prior) / (expected[:, 0].sum(1) + prior)
            arriving[:, view.new[line]] = expected[:, 1] * ratio[:, None]
        arriving *= ~past.counts.closed_stations(own.target)
        # The trips that the opening adds must end somewhere, and the new stations' own arrivals are settled.
        left = (leaving.sum(1) - arriving[:, view.new].sum(1)).clip(0.1 * leaving.sum(1))
        arriving[:, view.old] *= divide(left, arriving[:, view.old].sum(1), 1)[:, None]
        weight = np.zeros(size, np.float32)
        weight[view.new] = view.weight if hands_over else view.weight == 1
        weight = np.maximum(weight, weight[:, None])
        blended = weight * balanced(deterrence, leaving, arriving) + (1 - weight) * ordinary
        matrix[rows] = blended * divide(leaving, blended.sum(2), 0)[..., None]
        log_sd[rows] = np.hypot(np.maximum(of_origin[:, :, None], of_origin[:, None]), SETTINGS.pair_log_sd * weight)
        if (view.opened > 0).any():
            opening[rows] = (matrix[rows] - ordinary) * ~np.isin(np.arange(size), view.new)[:, None]
    return Blend(log_sd.reshape(trips.shape), opening.reshape(trips.shape), np.zeros(trips.shape, np.float32))


def _deterrence(past: Past, view: NewStationView) -> np.ndarray:
    """The pull of time and of a change, as the old stations' trips show it, and then each pair's own counts."""
    journeys, size = Journeys.of(past.context.network), len(past.counts.stations)
    days = view.profile.days[-SETTINGS.gravity_days :]
    seen = np.array([zeroed(past.counts.values[day]).sum(0) for day in days]).reshape(-1, size, size)
    old = np.isin(np.arange(size), view.old)
    weights = fit_deterrence(journeys, seen.sum(0) * np.outer(old, old), np.array(network_priors().deterrence))
    return corrected(journeys.deterrence(weights), seen, SETTINGS.pair_prior_count)
