"""Stops that lie close together."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.names import name_key
from paxcast.read.settings import SETTINGS

_METRES_A_DEGREE = 111_200


def pairs_within(lat: pl.Series, lon: pl.Series, metres: float, group: np.ndarray | int = 0) -> np.ndarray:
    """The positions of each two points of one group that are at most this far apart. Points at 0, 0 have no place."""
    from scipy.spatial import KDTree

    north, east = lat.to_numpy(), lon.to_numpy()
    placed = np.flatnonzero((np.abs(north) <= 90) & (np.abs(east) <= 180) & ((north != 0) | (east != 0)))
    points = np.stack(
        [north, east * np.cos(np.radians(np.median(north[placed]) if len(placed) else 0)), north * 0 + group], 1
    )
    return placed[KDTree(points[placed] * _METRES_A_DEGREE).query_pairs(metres, output_type="ndarray")]


def first_of_each_site(names: pl.Series, lat: pl.Series, lon: pl.Series) -> np.ndarray:
    """For each stop, the position of the first that has its name and can be reached from it by short steps."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if names.is_empty():
        return np.zeros(0, int)
    group = np.unique(list(map(name_key, names)), return_inverse=True)[1]
    pairs = pairs_within(lat, lon, SETTINGS.platform_metres, group)
    site = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(names), len(names))), directed=False)[1]
    return np.unique(site, return_index=True)[1][site]
