"""What MTL-STNN knows of the stations besides their counts: trains, bus stops, places, land use and their order."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import DAY
from paxcast.core.network import Network
from paxcast.core.past import Past
from paxcast.models.arrays import filled, mean, zeroed
from paxcast.models.surroundings import surroundings
from paxcast.models.types import LAND_USES, Peaks, station_types

_WEEK_HOURS = 7 * 24


def types_on(past: Past, days: np.ndarray) -> pl.DataFrame:
    """The stations' land use and scale, by two-step K-means on the mean of these days."""
    clock, counts = past.clock, past.counts
    profiles = mean(counts.values[days[-60:]]).reshape(clock.slots, len(counts.directions), -1).transpose(0, 2, 1)
    return station_types(
        profiles, clock.minute_of_day, clock.width, counts.directions, Peaks.of(past.context.peaks)
    ).table


def stated_land_use(network: Network) -> pl.Series:
    """One of `LAND_USES` for each station, or null."""
    if "land_use" not in network.stations.columns:
        return pl.Series([None] * len(network), dtype=pl.String)
    spelled = network.stations["land_use"].cast(pl.String).str.to_lowercase().str.replace_all(r"[\s_]+", "-")
    return spelled.cast(pl.Enum(LAND_USES), strict=False).cast(pl.String)


def station_features(past: Past, days: np.ndarray) -> np.ndarray:
    """By station: bus stops at three radii, six classes of places and one-hot land use. No columns with no context."""
    network = past.context.network
    columns = []
    if (network.places is not None or network.bus_stops is not None) and np.isfinite(network.numbers("lat")).any():
        around = surroundings(network.stations, network.places, network.bus_stops).drop("station")
        counted = np.log1p(around.cast(pl.Float32).to_numpy())
        columns.append(filled(counted, mean(counted)) / np.maximum(zeroed(counted).max(0), 1))
    stated = stated_land_use(network)
    if columns or network.trains is not None or stated.count():
        workdays = days[past.context.calendar.is_workday(past.clock.first_day + days)]
        uses = stated.fill_null(types_on(past, workdays if len(workdays) else days)["land_use"])
        columns.append(uses.to_numpy()[:, None] == np.array(LAND_USES))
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
