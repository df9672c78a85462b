"""The loads of an OD forecast, with the trips that are under way at its cutoff."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.errors import OptionError
from paxcast.core.past import Past
from paxcast.core.steps import Steps, steps_from
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.intervals import Estimates
from paxcast.forecasting.loads import Demand, load_tables, open_links, window
from paxcast.forecasting.request import Request
from paxcast.models.arrays import divide, normal_bound, zeroed
from paxcast.models.baselines import UsualDay
from paxcast.models.network_priors import FLOOR
from paxcast.models.routing import route


def loads_ahead(
    past: Past, forecaster: CalibratedModel, steps: Steps, estimates: Estimates, request: Request
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """The tables and notes of `load_tables`, or none where the network has no links."""
    links = open_links(past, steps)
    if links is None:
        if request.train_capacity is not None:
            raise OptionError("--train-capacity needs the network to route over. Add --links or --gtfs.")
        return {}, []
    return load_tables(past, counted_demand(past, forecaster, steps, estimates, request.level, links), request)


def counted_demand(
    past: Past, forecaster: CalibratedModel, steps: Steps, estimates: Estimates, level: float, links: pl.DataFrame
) -> Demand:
    clock, size, measured = past.clock, len(past.counts.stations), past.context.network.ride_minutes
    times = window(steps, route(links, past.counts.stations).slots_under_way(clock.width, measured), past.stamp)
    trips = np.zeros((len(times), size * size), np.float32)
    trips[np.searchsorted(times, steps.time)] = estimates.mean
    beside = np.flatnonzero(((times < steps.time[0]) | (times > steps.time[-1])) & (clock.holding(times) >= 0))
    if len(beside):
        trips[beside] = _trips_beside(past, forecaster, clock.holding(times[beside]))
    mean, variance = (part.reshape(-1, size, size) for part in (estimates.mean, excess_variance(estimates, level)))
    # Weighted by trips, so that the busy pairs, whose intervals show more than chance, count most.
    ends = np.sqrt([divide((variance * mean**2).sum(end), (mean**2).sum(end), 0).clip(0) for end in (2, 1)])
    return Demand(steps, links, times, trips.reshape(-1, size, size), ends, "od", past.stamp, measured)


def excess_variance(estimates: Estimates, level: float) -> np.ndarray:
    """Of the log of each forecast, as its interval shows it, less that of a Poisson count."""
    log_sd = np.log((estimates.upper + FLOOR) / (estimates.lower.clip(0) + FLOOR)) / (2 * normal_bound(level))
    return np.square(log_sd) - estimates.mean / np.square(estimates.mean + FLOOR)


def _trips_beside(past: Past, forecaster: CalibratedModel, positions: np.ndarray) -> np.ndarray:
    """Trips of slots outside the forecast: counted, or forecast, or known only by their origins' totals."""
    clock, size = past.clock, len(past.counts.stations)
    trips = zeroed(past.counts.at(positions))
    ahead = positions >= clock.ended(past.cutoff)
    if ahead.any():
        steps = steps_from(clock, np.array([past.cutoff]), int(positions.max() - clock.ended(past.cutoff)) + 1)
        steps = steps[np.isin(steps.target, positions)]
        if len(steps):
            trips[np.isin(positions, steps.target)] = forecaster.predict(past, steps).mean
    under_way = ~ahead & (positions >= clock.ended(past.counts.end))
    if under_way.any() and past.flows is not None:
        late = positions[under_way]
        usual = zeroed(
            UsualDay().predict(past, Steps(clock, np.full(len(late), past.cutoff), late, np.ones_like(late)))
        )
        usual, entries = usual.reshape(-1, size, size), past.flows.at(late)[:, :size]
        trips[under_way] = (usual * np.nan_to_num(divide(entries, usual.sum(2)), nan=1)[..., None]).reshape(
            len(late), -1
        )
    return trips
