"""What MTL-STNN knows of the stations besides their counts: trains, bus stops, places, land use and their order."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import DAY
from paxcast.core.network import Network
from paxcast.core.past import Past
from paxcast.models.arrays import filled, mean, zeroed
from paxcast.models.new_stations.land_use import stated_land_uses, types_of
from paxcast.models.surroundings import surroundings
from paxcast.models.types import LAND_USES

_WEEK_HOURS = 7 * 24


def mean_day(past: Past, days: np.ndarray, workdays: bool) -> np.ndarray:
    """By slot, direction and station: the mean of the workdays or of the days off; of all if there is none."""
    like = days[past.context.calendar.is_workday(past.clock.first_day + days) == workdays]
    day = mean(past.counts.values[(like if len(like) else days)[-40:]])
    return day.reshape(past.clock.slots, len(past.counts.directions), -1)


def station_features(past: Past, days: np.ndarray) -> np.ndarray:
    """By station: bus stops at three radii, six classes of places and one-hot land use. No columns with no context."""
    network = past.context.network
    columns = []
    if (network.places is not None or network.bus_stops is not None) and np.isfinite(network.numbers("lat")).any():
        around = surroundings(network.stations, network.places, network.bus_stops).drop("station")
        counted = np.log1p(around.cast(pl.Float32).to_numpy())
        columns.append(filled(counted, mean(counted)) / np.maximum(zeroed(counted).max(0), 1))
    stated = stated_land_uses(past)
    if columns or network.trains is not None or any(stated):
        shown = types_of(past, mean_day(past, days, workdays=True)).table["land_use"].fill_null("")
        uses = np.where(np.isin(np.array(stated, str), LAND_USES), np.array(stated, str), shown.to_numpy())
        columns.append(uses[:, None] == np.array(LAND_USES))
    return np.hstack([np.zeros((len(network), 0)), *columns], dtype=np.float32)


def trains_by_hour(network: Network) -> np.ndarray:
    """By hour of the week, station and way, as a part of the most. No ways with no timetable."""
    trains = np.zeros((_WEEK_HOURS, len(network), 0 if network.trains is None else 2), np.float32)
    if network.trains is not None:
        weekday, hour, way = (network.trains[name].to_numpy().astype(int) for name in ("weekday", "hour", "direction"))
        trains[24 * weekday + hour, network.index(network.trains["station"]), way] = network.trains["trains"].to_numpy()
    return trains / trains.max(initial=1)


def hour_of_week(past: Past, positions: np.ndarray) -> np.ndarray:
    """A make-up workday runs the timetable of the weekday that it stands for."""
    day, minute = np.divmod(past.clock.time(positions), DAY)
    return 24 * past.context.calendar.weekday(day) + minute // 60


def station_order(network: Network, departures: np.ndarray) -> np.ndarray:
    """An order in which a convolution finds neighbours side by side: along the links, or else by moving together.

    `departures` is by slot, direction and station.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.sparse.csgraph import depth_first_order

    size = len(network)
    if network.linked.any():
        # One further node leads to every station, the ends of lines first, so that no part is left out.
        ends_first = np.argsort(network.linked.sum(1), kind="stable")
        graph = np.pad(network.linked[ends_first][:, ends_first], (0, 1))
        graph[size, :size] = True
        return ends_first[depth_first_order(graph, size, return_predecessors=False)[1:]]
    moves = departures.reshape(-1, size).T
    moves = moves / (np.linalg.norm(moves, axis=1, keepdims=True) + 1e-9)
    return leaves_list(linkage(moves, "average", optimal_ordering=size <= 600)) if size > 2 else np.arange(size)
