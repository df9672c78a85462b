"""The quickest path between every two stations, and when a rider reaches each part of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, OptionError

WALK = "walk"
"""The line of a link that is a footpath between two stations."""
MOST_STATIONS = 2000

_ENDS = ["from_station", "to_station"]
_RIDE, _BOARD, _ALIGHT, _WALK = range(4)


@dataclass
class RoutingSettings:
    """In minutes, set by judgement."""

    transfer_penalty: float = 6.0  # of riding that a rider would accept to avoid one change, its own time included
    link: float = 2.5  # where no link has a running time
    boarding: float = 4.0  # from the gate until the train leaves
    change: float = 4.0
    leaving: float = 1.0  # from the train to the gate


SETTINGS = RoutingSettings()
TRANSFER_PENALTY = SETTINGS.transfer_penalty


@dataclass(frozen=True)
class Routes:
    """Paths for all pairs. Pair `origin * len(stations) + destination` owns `first_leg[pair]:first_leg[pair + 1]`.

    A leg is a ride over one section or a change at one interchange. Together, the three leg arrays are a sparse
    pair-by-place matrix in compressed rows, whose values are minutes.
    """

    stations: list[str]
    minutes: np.ndarray
    """[origin, destination]: from gate to gate, with waits and changes. Infinite where there is no path."""
    transfers: np.ndarray
    """[origin, destination]: changes of train, and -1 where there is no path."""
    sections: pl.DataFrame
    """from_station, to_station, line (a|b where lines share track), minutes, capacity: a row for each direction."""
    interchanges: list[str]
    first_leg: np.ndarray
    leg_place: np.ndarray
    """A row of `sections`, or `len(sections)` plus an index into `interchanges`."""
    leg_minutes: np.ndarray
    """From the entry gate to the start of the leg."""
    notes: list[str]

    def journey_minutes(self, measured: np.ndarray | None = None) -> np.ndarray:
        """Gate to gate for each pair: as measured, where that is a number above zero, or else as routed."""
        routed = np.where(np.isinf(self.minutes), 0, self.minutes)
        if measured is None:
            return routed
        return np.where(np.isfinite(measured) & (measured > 0) & (routed > 0), measured, routed)

    def slots_under_way(self, slot_minutes: float, measured: np.ndarray | None = None) -> int:
        """How many slots apart a trip's stamp and its load can lie."""
        return 0 if slot_minutes >= 1440 else math.ceil(self.journey_minutes(measured).max() / slot_minutes)


def route(links: pl.DataFrame, stations: Sequence[str], transfer_penalty: float = TRANSFER_PENALTY) -> Routes:
    """Route all pairs of `stations` over `links`: from_station, to_station, and any of line, minutes, capacity.

    A link runs both ways unless the other way has a row of its own. Trains pass through stations that only `links` has.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    if not 0 <= transfer_penalty < math.inf:
        raise OptionError(f"The transfer penalty is {transfer_penalty}. Give it in minutes, zero or more.")
    notes: list[str] = []
    ways = _both_ways(links, notes)
    names = list(dict.fromkeys([*stations, *ways["from_station"]]))
    if len(names) > MOST_STATIONS:
        raise DataError(f"Loads can be routed for {MOST_STATIONS:,} stations, not {len(names):,}. Give fewer links.")
    sections = (
        ways.filter(pl.col("line") != WALK)
        .group_by(_ENDS, maintain_order=True)
        .agg(
            pl.col("line").str.join("|"),
            pl.min("minutes"),
            capacity=pl.when(pl.col("capacity").null_count() == 0).then(pl.sum("capacity")),
        )
    )
    edges = _edges(ways, sections, names, transfer_penalty)
    tail, head = edges["tail"].to_numpy(), edges["head"].to_numpy()
    shape = (max(len(names), tail.max() + 1),) * 2
    count = len(stations)
    _, previous = dijkstra(
        csr_array((edges["cost"].to_numpy(), (tail, head)), shape), indices=np.arange(count), return_predecessors=True
    )
    arrives_by = np.searchsorted(tail * shape[0] + head, previous.astype(np.int64) * shape[0] + np.arange(shape[0]))
    pair, place, remaining, minutes, transfers = _trace(edges, np.where(previous >= 0, arrives_by, -1))

    is_change = place >= sections.height
    interchanges, which = np.unique(place[is_change] - sections.height, return_inverse=True)
    place[is_change] = sections.height + which
    order = np.argsort(pair, kind="stable")
    if cut_off := int(np.isinf(minutes).sum()):
        worst = ", ".join(names[i] for i in np.argsort(-np.isinf(minutes).sum(1), kind="stable")[:3])
        notes.append(f"No path joins {cut_off:,} of {count * (count - 1):,} pairs. Check the links at: {worst}.")
    return Routes(
        list(stations),
        minutes,
        transfers,
        sections,
        [names[i] for i in interchanges],
        np.concatenate([[0], np.bincount(pair, minlength=count**2).cumsum()]),
        place[order],
        (minutes.ravel()[pair] - remaining)[order],
        notes,
    )


def _both_ways(links: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """One row for each direction of each link, with a line and a running time."""
    schema = dict.fromkeys([*_ENDS, "line"], pl.String) | dict.fromkeys(["minutes", "capacity"], pl.Float64)
    links = links.select(
        (pl.col(name) if name in links.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in schema.items()
    ).filter(pl.col("from_station") != pl.col("to_station"))
    if links.is_empty():
        raise DataError("The links join no two stations. Give from_station and to_station for each stretch of track.")
    links = links.with_columns(pl.col("minutes", "capacity").fill_nan(None))
    if links.filter((pl.col("minutes") < 0) | pl.col("minutes").is_infinite() | (pl.col("capacity") < 0)).height:
        raise DataError("A link has negative or endless minutes, or a negative capacity. Correct it or leave it empty.")
    if untimed := links["minutes"].null_count():
        usual = links.select(pl.median("minutes").fill_null(SETTINGS.link)).item()
        notes.append(f"{untimed:,} links have no minutes; each is taken to be {usual:g}.")
        links = links.with_columns(pl.col("minutes").fill_null(usual))
    if (unnamed := links.filter(pl.col("line").is_null())).height:
        inferred = _infer_lines(unnamed)
        notes.append(
            f"{unnamed.height:,} links have no line; they were strung into {inferred['line'].n_unique()} lines, "
            "so transfers are estimates. Add a line column to be sure."
        )
        links = pl.concat([links.drop_nulls("line"), inferred])
    back = links.with_columns(from_station="to_station", to_station="from_station")
    ways = pl.concat([links, back]).with_columns(pl.col("capacity").replace(0, None))
    return ways.unique([*_ENDS, "line"], keep="first", maintain_order=True)


def _infer_lines(links: pl.DataFrame) -> pl.DataFrame:
    """Name a `line` for each link. Lines run on through plain stations; at a junction, links are paired off.

    Stations are mostly numbered along their lines, and files mostly written line by line. So the links that pair are
    those whose far ends have the nearest numbers or, where names have no numbers, those in the nearest rows.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = links.with_columns(track=pl.concat_list(_ENDS).list.sort())
    tracks = links.unique("track", keep="first", maintain_order=True).with_row_index("row")
    ends = pl.concat(tracks.select("row", station=near, far=far) for near, far in (_ENDS, _ENDS[::-1]))
    number = ends["far"].str.extract(r"(\d+)\D*$").cast(pl.Int64, strict=False)
    ends = ends.with_columns(order=ends["row"].cast(pl.Int64) if number.has_nulls() else number)
    choices = ends.join(ends, on="station").filter(pl.col("row") < pl.col("row_right"))
    choices = choices.sort((pl.col("order") - pl.col("order_right")).abs(), "row", "row_right")
    paired = [choices.clear()]
    while not choices.is_empty():
        paired.append(best := choices.unique("station", keep="first"))
        taken = pl.concat(best.select("station", taken=row) for row in ("row", "row_right"))
        for row in ("row", "row_right"):
            choices = choices.join(
                taken, left_on=["station", row], right_on=["station", "taken"], how="anti", maintain_order="left"
            )
    joins = pl.concat(paired).select("row", "row_right").to_numpy().T
    _, line = connected_components(coo_array((np.ones(joins.shape[1]), tuple(joins)), (tracks.height,) * 2), False)
    named = tracks.select("track", line="inferred " + pl.Series(line + 1).cast(pl.String))
    return links.update(named, on="track").drop("track")


def _edges(ways: pl.DataFrame, sections: pl.DataFrame, names: list[str], transfer_penalty: float) -> pl.DataFrame:
    """The graph to search. Each station is a node, and so is each line's platform there; boarding costs the penalty."""
    index = {name: i for i, name in enumerate(names)}
    ways = ways.join(sections.select(_ENDS).with_row_index("place"), on=_ENDS, how="left", maintain_order="left")
    ways = ways.with_columns(pl.col(_ENDS).replace_strict(index), pl.col("line").str.split("|")).explode("line")
    ways = ways.with_columns(pl.col("line").str.strip_chars())
    rides = ways.filter(pl.col("line") != WALK)
    platforms = (
        rides.select("line", station="from_station").unique(maintain_order=True).with_row_index("node", len(names))
    )
    for end, node in zip(_ENDS, ("tail", "head"), strict=True):
        rides = rides.join(platforms.rename({"station": end, "node": node}), on=[end, "line"])
    edges = [
        rides.select("tail", "head", "place", "minutes", kind=_RIDE),
        platforms.select(tail="station", head="node", kind=_BOARD),
        platforms.select(tail="node", head="station", kind=_ALIGHT, place=pl.col("station") + sections.height),
        ways.filter(line=WALK).select("minutes", tail="from_station", head="to_station", kind=_WALK),
    ]
    # The small cost on every edge keeps those of no length in the graph, and settles a tie for the fewer changes.
    cost = pl.col("minutes") + (pl.col("kind") == _BOARD) * transfer_penalty + 1e-6
    graph = pl.concat(edges, how="diagonal_relaxed").fill_null(0).with_columns(cost=cost)
    return graph.sort("tail", "head", "cost").unique(["tail", "head"], keep="first", maintain_order=True)


def _trace(edges: pl.DataFrame, arrives_by: np.ndarray) -> tuple[np.ndarray, ...]:
    """Walk all paths back from their destinations in step, given the edge by which each origin reaches each node.

    Returns each leg's pair, place and minutes left to the exit gate, then each pair's minutes and transfers.
    """
    count = len(arrives_by)
    tails, kinds = edges["tail"].to_numpy(), edges["kind"].to_numpy()
    places, lengths = edges["place"].to_numpy().astype(np.int32), edges["minutes"].to_numpy().astype(np.float32)
    has_path = arrives_by[:, :count] >= 0
    remaining = np.full(count**2, SETTINGS.leaving, np.float32)
    trains = np.zeros(count**2, np.int16)
    pair = np.flatnonzero(has_path).astype(np.int32)
    edge = arrives_by[:, :count][has_path]
    legs = [(pair[:0], places[:0], remaining[:0])]
    while len(pair):
        kind = kinds[edge]
        is_change = (kind == _ALIGHT) & (trains[pair] > 0)
        remaining[pair] += lengths[edge] + is_change * np.float32(SETTINGS.change)
        trains[pair] += kind == _BOARD
        is_leg = is_change | (kind == _RIDE)
        legs.append((pair[is_leg], places[edge[is_leg]], remaining[pair[is_leg]]))
        edge = arrives_by[pair // count, tails[edge]]
        pair, edge = pair[edge >= 0], edge[edge >= 0]
    minutes = np.where(has_path, remaining.reshape(count, count) + SETTINGS.boarding, np.inf)
    transfers = np.where(has_path, np.maximum(trains.reshape(count, count) - 1, 0), -1)
    np.fill_diagonal(minutes, 0)
    np.fill_diagonal(transfers, 0)
    return *map(np.concatenate, zip(*legs, strict=True)), minutes, transfers
