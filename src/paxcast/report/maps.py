"""The network as a picture: by coordinates, or as a schematic drawn from the links."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.network import Network
from paxcast.report.charts import GREY, INK, line
from paxcast.report.page import Chart

NO_MAP = "For a map, give --stations with lat and lon, --links or --gtfs."


def station_labels(network: Network) -> dict[str, str]:
    """What to call each station: its name beside its code, where the list of stations has both."""
    return {code: network.label(code) for code in network.stations["station"]}


def along_links(linked: np.ndarray) -> np.ndarray:
    """The stations in the order of a walk along the links, from an end of the line."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import depth_first_order

    graph, order = csr_array(linked), np.empty(0, int)
    starts = np.argsort(linked.sum(1), kind="stable")
    starts = starts[linked[starts].any(1)]
    while len(starts):
        order = np.append(order, depth_first_order(graph, starts[0], directed=False, return_predecessors=False))
        starts = starts[~np.isin(starts, order)]
    return np.append(order, np.flatnonzero(~linked.any(1)))


def has_map(network: Network) -> bool:
    return bool(network.linked.any() or np.isfinite(network.numbers("lat") + network.numbers("lon")).any())


def places(network: Network) -> tuple[np.ndarray, str] | None:
    """Each station's x and y, NaN where it has none, and a remark on them."""
    lat, lon = network.numbers("lat"), network.numbers("lon")
    unplaced = np.isnan(lat + lon)
    if unplaced.mean() <= 0.5 or (not unplaced.all() and not network.linked.any()):
        middle = np.nanmean(lat)
        points = np.c_[(lon - np.nanmean(lon)) * np.cos(np.radians(middle)), lat - middle]
        return points, f"North is up. Left off for want of coordinates: {unplaced.sum()}." if unplaced.any() else ""
    if network.linked.any():
        return schematic(network.linked), "A schematic from the links: give lat and lon in --stations for a true map."
    return None


def schematic(linked: np.ndarray) -> np.ndarray:
    """Points whose distances follow the number of stops between stations (stress majorisation)."""
    from scipy.sparse.csgraph import shortest_path

    stops = shortest_path(linked, unweighted=True, directed=False)
    stops[np.isinf(stops)] = stops[np.isfinite(stops)].max() / 2 + 2
    squares = stops**2 - (stops**2).mean(0)
    sizes, directions = np.linalg.eigh(squares.mean(1, keepdims=True) - squares)
    start = directions[:, :-3:-1] * np.sqrt(sizes[:-3:-1].clip(0) / 2)
    # Twin branches would otherwise start on top of each other, and stay there.
    points = start @ [1, 1j] + np.random.default_rng(0).normal(0, 0.3, (len(stops), 2)) @ [1, 1j]
    weights = np.divide(1, stops**2, out=np.zeros_like(stops), where=stops > 0)
    for _ in range(int(np.clip(2e7 / stops.size, 20, 200))):
        pull = weights * stops / np.maximum(np.abs(points[:, None] - points), 1e-9)
        points = (weights @ points + pull.sum(1) * points - pull @ points) / weights.sum(1)
    return np.c_[points.real, points.imag]


def network_map(
    network: Network, stations: Sequence[str], sizes: Any, most: float, tints: Any, colours: Any, hover: str
) -> Chart | None:
    """Circles whose areas are `sizes`, up to `most`. `hover` may use `%{marker.size}` and `%{marker.color}`."""
    if (placed := places(network)) is None:
        return None
    points, remark = placed
    ends = points[np.argwhere(np.triu(network.linked))]
    tracks = np.concatenate([ends, np.full((len(ends), 1, 2), np.nan)], 1).reshape(-1, 2)
    own = points[network.index(pl.Series(stations, dtype=pl.String))]
    labels, widest = station_labels(network), np.clip(420 / np.sqrt(len(network)), 30, 60)
    marker = {"size": sizes, "sizemode": "area", "sizeref": 2 * max(most, 1) / widest**2, "sizemin": 2}
    marker |= {"color": tints, "coloraxis": "coloraxis", "opacity": 0.95, "line": {"color": INK, "width": 0.6}}
    circles = {"x": own[:, 0], "y": own[:, 1], "text": [labels[name] for name in stations], "marker": marker}
    circles |= {"mode": "markers+text" if len(stations) <= 16 else "markers", "textposition": "top center"}
    traces = [
        line(tracks[:, 0], tracks[:, 1], "", GREY, width=1.5, hoverinfo="skip"),
        circles | {"hovertemplate": "<b>%{text}</b><br>" + hover + "<extra></extra>"},
    ]
    layout = {"xaxis": {"visible": False}, "yaxis": {"visible": False, "scaleanchor": "x"}, "showlegend": False}
    # Fixed ranges, or the map would shift as the circles grow.
    for axis, low, high in zip(("xaxis", "yaxis"), np.nanmin(points, 0), np.nanmax(points, 0), strict=True):
        layout[axis]["range"] = [low - 0.08 * (high - low) - 1e-3, high + 0.08 * (high - low) + 1e-3]  # type: ignore[index]
    return Chart("", traces, layout | {"coloraxis": colours, "uirevision": "kept"}, remark, height=560)
