"""What planners do with a forecast: adjust it by hand, and turn OD into loads."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import stamps
from paxcast.core.errors import OptionError
from paxcast.core.past import Past
from paxcast.core.steps import Steps, steps_from
from paxcast.data.context import service_times
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.models.arrays import divide, zeroed
from paxcast.models.baselines import UsualDay


def adjustments(table: pl.DataFrame, past: Past, steps: Steps) -> np.ndarray:
    """Factors by step and series. A slot that is partly covered gets that part, and factors that overlap multiply."""
    start, end = service_times(table, past.clock)
    time, width = steps.time[:, None], past.clock.width
    covered = (np.minimum(end, time + width) - np.maximum(start, time)).clip(0) / width
    factors = np.ones((len(past.counts.stations), len(steps)), np.float32)
    np.multiply.at(
        factors, past.context.network.index(table["station"]), (1 + covered * (table["factor"].to_numpy() - 1)).T
    )
    if not past.counts.pairs:
        return np.tile(factors.T, len(past.counts.directions))
    origin, destination = past.counts.od.of_origin(factors.T), past.counts.od.of_destination(factors.T)
    return np.where(origin == destination, origin, origin * destination)


def loads_ahead(
    past: Past, forecaster: CalibratedModel, steps: Steps, mean: np.ndarray, train_capacity: float | None
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """Passengers by section and transfers by interchange, for one OD forecast and the trips under way at its cutoff."""
    from paxcast.models.loads import section_loads
    from paxcast.models.routing import route

    network, clock = past.context.network, past.clock
    if network.links is None:
        if train_capacity is not None:
            raise OptionError("--train-capacity needs the network to route over. Add --links or --gtfs.")
        return {}, []
    unopened = np.array(past.counts.stations)[network.epoch_days("opened") > clock.first_day + steps.day[-1]].tolist()
    links = network.links.filter(~pl.any_horizontal(pl.col("from_station", "to_station").is_in(unopened)))
    routes, measured = route(links, past.counts.stations), network.ride_minutes
    padding = routes.slots_under_way(clock.width, measured) * clock.width
    first, last = int(steps.time[0]), int(steps.time[-1]) + clock.width
    times = (
        np.arange(first, last + padding, clock.width)
        if past.stamp == "exit"
        else np.arange(first - padding, last, clock.width)
    )
    size = len(network)
    trips = np.zeros((len(times), size * size), np.float32)
    trips[(steps.time - times[0]) // clock.width] = mean
    beside = np.flatnonzero(((times < first) | (times >= last)) & (clock.holding(times) >= 0))
    if len(beside):
        trips[beside] = _trips_beside(past, forecaster, clock.holding(times[beside]))
    loads = section_loads(
        routes, trips.reshape(-1, size, size), clock.width, stamp=past.stamp, measured_minutes=measured
    )
    wanted = pl.col("time").is_in(stamps(steps.time).implode())
    tables = {
        "loads": loads.section_table(stamps(times), train_capacity).filter(wanted),
        "transfers": loads.transfer_table(stamps(times)).filter(wanted),
    }
    return tables, list(loads.notes)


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
