"""The paths between every two stations, and when a rider reaches each part of them."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, OptionError
from paxcast.models.paths import ALIGHT, BOARD, RIDE, WALK_EDGE, find_paths, trace

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WALK = "walk"
"""The line of a link that is a footpath between two stations."""
MOST_STATIONS = 2000
MOST_STATIONS_SHARED = 1000
"""Above this, each pair has only its quickest path."""

_ENDS = ["from_station", "to_station"]
_SHUTTLE = "\0shuttle"


@dataclass
class RoutingSettings:
    """In minutes, set by judgement."""

    transfer_penalty: float = 6.0  # of riding that a rider would accept to avoid one change, its own time included
    nearly_as_quick: float = 6.0  # a path that takes up to this much longer gets some of the riders
    link: float = 2.5  # where no link has a running time
    boarding: float = 4.0  # from the gate until the train leaves
    change: float = 4.0
    leaving: float = 1.0  # from the train to the gate
    longest_detour: float = 30.0  # that a rider makes by train before taking the shuttle past a shut section
    shuttle_slowness: float = 2.0  # a shuttle's running time over the train's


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
    """[origin, destination]: from gate to gate by the quickest path, with waits and changes. Infinite with none."""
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
    leg_share: np.ndarray
    """Of the pair's riders."""
    shut: np.ndarray
    """By section: whether a shuttle carries its riders."""
    notes: list[str]

    def by_place(self) -> csr_array:
        """[pair, place]: the share of the pair's riders who pass the place."""
        from scipy.sparse import csr_array

        shape = self.minutes.size, self.sections.height + len(self.interchanges)
        return csr_array((self.leg_share, self.leg_place, self.first_leg.astype(np.int32)), shape)

    def gaps(self, among: np.ndarray | None = None) -> list[str]:
        """A note on the pairs that no path joins, among all the stations or the flagged ones."""
        chosen = np.flatnonzero(np.ones(len(self.stations)) if among is None else among)
        lacking, pairs = np.isinf(self.minutes[np.ix_(chosen, chosen)]).sum(1), len(chosen) * (len(chosen) - 1)
        worst = ", ".join(self.stations[i] for i in chosen[np.argsort(-lacking, kind="stable")[:3]])
        return [f"No path joins {lacking.sum():,} of {pairs:,} pairs. Check the links at: {worst}."] * bool(
            lacking.any()
        )

    def journey_minutes(self, measured: np.ndarray | None = None) -> np.ndarray:
        """Gate to gate for each pair: as measured, where that is a number above zero, or else as routed."""
        routed = np.where(np.isinf(self.minutes), 0, self.minutes)
        if measured is None:
            return routed
        return np.where(np.isfinite(measured) & (measured > 0) & (routed > 0), measured, routed)

    def slots_under_way(self, slot_minutes: float, measured: np.ndarray | None = None) -> int:
        """How many slots apart a trip's stamp and its load can lie."""
        return 0 if slot_minutes >= 1440 else math.ceil(self.journey_minutes(measured).max() / slot_minutes)


def route(
    links: pl.DataFrame,
    stations: Sequence[str],
    transfer_penalty: float = TRANSFER_PENALTY,
    *,
    nearly_as_quick: float = SETTINGS.nearly_as_quick,
    shut: Collection[tuple[str, str]] = (),
) -> Routes:
    """Route all pairs of `stations` over `links`: from_station, to_station, and any of line, minutes, capacity.

    A link runs both ways unless the other way has a row of its own. Trains pass through stations that only `links` has.
    With `nearly_as_quick` at 0, all riders take the quickest path. A shuttle runs in place of the `shut` sections.
    """
    if not 0 <= transfer_penalty < math.inf:
        raise OptionError(f"The transfer penalty is {transfer_penalty}. Give it in minutes, zero or more.")
    return _routed(links.serialize(), tuple(stations), transfer_penalty, nearly_as_quick, frozenset(shut))


@lru_cache(4)
def _routed(
    links: bytes, stations: tuple[str, ...], penalty: float, nearly_as_quick: float, shut: frozenset[tuple[str, str]]
) -> Routes:
    """Kept, since a backtest and the service ask for the same routes at every cutoff."""
    notes: list[str] = []
    ways = _both_ways(pl.DataFrame.deserialize(BytesIO(links)), notes)
    names, count = list(dict.fromkeys([*stations, *ways["from_station"]])), len(stations)
    if len(names) > MOST_STATIONS:
        raise DataError(f"Loads can be routed for {MOST_STATIONS:,} stations, not {len(names):,}. Give fewer links.")
    if len(names) > MOST_STATIONS_SHARED and nearly_as_quick:
        notes.append(f"With over {MOST_STATIONS_SHARED:,} stations, all riders are put on their quickest path.")
        nearly_as_quick = 0
    is_shut = pl.concat_str(_ENDS, separator="\0").is_in(["\0".join(ends) for ends in shut]) & (pl.col("line") != WALK)
    ways = ways.with_columns(shut=is_shut)
    sections = (
        ways.filter(pl.col("line") != WALK)
        .group_by(_ENDS, maintain_order=True)
        .agg(
            pl.col("line").str.join("|"),
            pl.min("minutes"),
            capacity=pl.when(pl.col("capacity").null_count() == 0).then(pl.sum("capacity")),
            shut=pl.any("shut"),
        )
    )
    edges = _edges(ways, sections, names, penalty)
    nodes = max(len(names), edges["tail"].to_numpy().max() + 1)
    paths = find_paths(edges, count, nodes, nearly_as_quick)
    path, place, remaining, riding, changes = trace(edges, paths, count, SETTINGS.change)

    whole, quickest = SETTINGS.boarding + riding + SETTINGS.leaving, np.diff(paths.pair, prepend=-1) > 0
    minutes, transfers = np.where(np.eye(count), np.float32(0), np.float32(np.inf)), np.eye(count, dtype=np.int16) - 1
    minutes.flat[paths.pair[quickest]], transfers.flat[paths.pair[quickest]] = whole[quickest], changes[quickest]
    is_change = place >= sections.height
    interchanges, which = np.unique(place[is_change] - sections.height, return_inverse=True)
    place[is_change] = sections.height + which
    order = np.argsort(path, kind="stable")
    path, remaining = path[order], remaining[order]
    return Routes(
        list(stations),
        minutes,
        transfers,
        sections.drop("shut"),
        [names[i] for i in interchanges],
        np.concatenate([[0], np.bincount(paths.pair[path], minlength=count**2).cumsum()]),
        place[order],
        # Each of a pair's paths is timed to end when its quickest does.
        ((SETTINGS.boarding + riding)[path] - remaining) * (minutes.flat[paths.pair] / whole)[path],
        paths.share[path],
        sections["shut"].to_numpy(),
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
    ways = ways.with_columns(
        line=pl.when("shut").then(pl.lit(_SHUTTLE)).otherwise(pl.col("line").str.strip_chars()),
        minutes=pl.col("minutes") * pl.when("shut").then(SETTINGS.shuttle_slowness).otherwise(1),
    )
    rides = ways.filter(pl.col("line") != WALK)
    platforms = (
        rides.select("line", station="from_station").unique(maintain_order=True).with_row_index("node", len(names))
    )
    for end, node in zip(_ENDS, ("tail", "head"), strict=True):
        rides = rides.join(platforms.rename({"station": end, "node": node}), on=[end, "line"])
    edges = [
        rides.select("tail", "head", "place", "minutes", "line", kind=RIDE),
        platforms.select("line", tail="station", head="node", kind=BOARD),
        platforms.select(tail="node", head="station", kind=ALIGHT, place=pl.col("station") + sections.height),
        ways.filter(line=WALK).select("minutes", tail="from_station", head="to_station", kind=WALK_EDGE),
    ]
    # The small cost on every edge keeps those of no length in the graph, and settles a tie for the fewer changes.
    boarding = transfer_penalty + pl.col("line").eq_missing(_SHUTTLE) * SETTINGS.longest_detour
    cost = pl.col("minutes") + (pl.col("kind") == BOARD) * boarding + 1e-6
    graph = pl.concat(edges, how="diagonal_relaxed").fill_null(0).with_columns(cost=cost)
    return graph.sort("tail", "head", "cost").unique(["tail", "head"], keep="first", maintain_order=True)
