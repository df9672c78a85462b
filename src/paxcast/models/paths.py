"""The quickest paths through a graph, those that are nearly as quick, and each one's share of the riders."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

RIDE, BOARD, ALIGHT, WALK_EDGE = range(4)


@dataclass(frozen=True)
class PathSettings:
    """Set by judgement, since no gate records the path that a rider took."""

    halving_minutes: float = 2.0  # a path's share halves with each this many minutes more
    searches: int = 4  # pairs of further searches, each pair under one draw of noise and its opposite
    line_log_sd: float = 0.2  # of that noise, on all of a line's times together
    edge_log_sd: float = 0.3  # and on each ride and each change


SETTINGS = PathSettings()


@dataclass(frozen=True)
class Paths:
    """Sorted by pair, with each pair's quickest path first."""

    pair: np.ndarray
    share: np.ndarray
    tree: np.ndarray
    """The row of `arrives_by` that the path lies in."""
    arrives_by: np.ndarray
    """[search and origin, node]: the edge by which the node is reached, or -1."""


def find_paths(edges: pl.DataFrame, stations: int, nodes: int, nearly_as_quick: float) -> Paths:
    """Logit shares among the paths that cost under `nearly_as_quick` more than the best. Stations are the first nodes.

    The candidates are the best paths under noisy costs. Each draw is used with both signs, so a tie gives both paths.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    tail, head, cost = (edges[name].to_numpy() for name in ("tail", "head", "cost"))
    random, line = np.random.default_rng(0), edges["line"].rank("dense").fill_null(1).to_numpy()
    shape = (SETTINGS.searches * bool(nearly_as_quick), len(edges))
    noise = random.normal(0, SETTINGS.edge_log_sd, shape) + random.normal(0, SETTINGS.line_log_sd, shape)[:, line - 1]
    # Two lines over the same track are one path, so a path is told by the places on it.
    place = edges["place"].to_numpy()
    marks = random.integers(2**40, size=place.max() + 1)[place] * np.isin(edges["kind"], (RIDE, ALIGHT))
    numbered = csr_array((np.arange(len(edges)) + 1, (tail, head)), (nodes, nodes))
    trees, found = [], []
    for factors in np.exp([np.zeros(len(edges)), *noise, *-noise]):
        graph = csr_array((cost * factors, (tail, head)), (nodes, nodes))
        previous = dijkstra(graph, indices=np.arange(stations), return_predecessors=True)[1]
        reached = np.nonzero(previous >= 0)
        arrives_by = np.full(previous.shape, -1, np.int32)
        if len(reached[0]):
            arrives_by[reached] = numbered[previous[reached], reached[1]] - 1
        trees.append(arrives_by)
        found.append(_sums_from_root(previous, arrives_by, np.column_stack([cost, marks]))[:, :stations])
    costs, signatures = np.reshape(found, (len(trees), -1, 2)).T
    extra = costs - costs[:, :1]
    repeated = np.tril(signatures[:, :, None] == signatures[:, None], -1).any(2)
    weight = 0.5 ** (extra / SETTINGS.halving_minutes) * (~repeated & (extra <= nearly_as_quick))
    pair, search = np.nonzero(weight * (trees[0][:, :stations] >= 0).reshape(-1, 1))
    share = (weight[pair, search] / weight.sum(1)[pair]).astype(np.float32)
    return Paths(pair, share, search * stations + pair // stations, np.vstack(trees))


def _sums_from_root(previous: np.ndarray, arrives_by: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[origin, node, column]: the edges' `values` summed along each path, in strides that double."""
    own = np.arange(previous.size).reshape(previous.shape)
    ancestor = np.where(previous >= 0, previous + own[:, :1], own).ravel()
    sums = np.vstack([values, np.zeros(values.shape[1])]).take(arrives_by.ravel(), 0)
    while True:
        sums += sums.take(ancestor, 0)
        ancestor, before = ancestor.take(ancestor), ancestor
        if np.array_equal(ancestor, before):
            return sums.reshape(*previous.shape, -1)


def trace(edges: pl.DataFrame, paths: Paths, stations: int, change_minutes: float) -> tuple[np.ndarray, ...]:
    """Walk all the paths back from their destinations, in step.

    Returns each leg's path, place and minutes left to ride, then each path's minutes and changes.
    """
    tails, kinds = edges["tail"].to_numpy(), edges["kind"].to_numpy()
    places, lengths = edges["place"].to_numpy().astype(np.int32), edges["minutes"].to_numpy().astype(np.float32)
    remaining, trains = np.zeros(len(paths.pair), np.float32), np.zeros(len(paths.pair), np.int16)
    path = np.arange(len(paths.pair), dtype=np.int32)
    edge = paths.arrives_by[paths.tree, paths.pair % stations]
    legs = [(path[:0], places[:0], remaining[:0])]
    while len(path):
        kind = kinds[edge]
        is_change = (kind == ALIGHT) & (trains[path] > 0)
        remaining[path] += lengths[edge] + is_change * np.float32(change_minutes)
        trains[path] += kind == BOARD
        is_leg = is_change | (kind == RIDE)
        legs.append((path[is_leg], places[edge[is_leg]], remaining[path[is_leg]]))
        edge = paths.arrives_by[paths.tree[path], tails[edge]]
        path, edge = path[edge >= 0], edge[edge >= 0]
    return *map(np.concatenate, zip(*legs, strict=True)), remaining, np.maximum(trains - 1, 0)
