"""Loads and inferred exits against the simulated city's truth, and how long a large network takes.

python benchmarks/loads.py [accuracy] [exits] [routing] [counts]
"""

from __future__ import annotations

import sys
from itertools import pairwise
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import polars as pl

import paxcast
from paxcast.models.loads import section_loads
from paxcast.models.routing import TRANSFER_PENALTY, route
from paxcast.simulate import simulate_city
from paxcast.simulate.large import large_flows
from paxcast.simulate.riders import rider_days


def error(
    seed: int, slot_minutes: int, stamp: str = "entry", penalty: float = TRANSFER_PENALTY, entries: int = 4000
) -> float:
    """WMAPE over every section, direction and slot."""
    city = simulate_city(seed, days=14, slot_minutes=slot_minutes, daily_entries=entries)
    names = city.stations["station"].to_list()
    times = np.arange(city.start, city.end, np.timedelta64(slot_minutes, "m"))
    od = city.od if stamp == "entry" else city.od_by_exit
    trips = np.zeros((len(times), len(names), len(names)))
    ends = (od[end].cast(pl.Enum(names)).to_physical() for end in ("origin", "destination"))
    trips[np.searchsorted(times, od["time"]), *ends] = od["trips"]
    table = section_loads(
        route(city.links, names, penalty, nearly_as_quick=0), trips, slot_minutes, stamp=stamp
    ).section_table(times)
    both = table.join(city.section_loads, on=["from_station", "to_station", "time"], how="left").fill_null(0)
    return 100 * (both["passengers"] - both["passengers_right"]).abs().sum() / city.section_loads["passengers"].sum()


def grid_links(grid: np.ndarray) -> pl.DataFrame:
    """A square of stations, with a line along every row and every fourth column."""
    rows = [
        (str(a), str(b), str(line), 2.0) for line, stops in enumerate([*grid, *grid.T[::4]]) for a, b in pairwise(stops)
    ]
    return pl.DataFrame(rows, ["from_station", "to_station", "line", "minutes"], orient="row")


def time_grid(side: int) -> None:
    grid = np.arange(side**2).astype(str).reshape(side, side)
    links = grid_links(grid)
    began = perf_counter()
    routes = route(links, grid.ravel().tolist())
    routing = perf_counter() - began
    under_way = routes.slots_under_way(15)
    trips = np.random.default_rng(0).random((under_way + 4, side**2, side**2), np.float32)
    began = perf_counter()
    section_loads(routes, trips, 15)
    print(
        f"{side**2} stations: routed in {routing:.2f} s; 4 + {under_way} slots loaded in {perf_counter() - began:.2f} s"
    )


def from_counts() -> None:
    """A day of OD and loads for 400 stations, from four weeks of 15-minute counts, fitting included."""
    flows = large_flows(400, 28).collect()
    links = grid_links(flows["station"].unique().sort().to_numpy().reshape(20, 20))
    began = perf_counter(), process_time()
    result = paxcast.forecast(flows, od=True, links=links)
    wall, cpu = perf_counter() - began[0], process_time() - began[1]
    print(f"{len(result.table):,} rows of pairs, and their loads: {wall:.1f} s, and {cpu:.1f} s of CPU")


def inferred_exits() -> None:
    """WMAPE against the hidden OD: of the pairs by day, and of the loads by section and hour."""
    city = simulate_city(days=5, opening_day=0)
    rides, names = rider_days(city, 5), city.stations["station"].to_list()
    entries = rides.select("card", station="entry_station", time="entry_time")
    with TemporaryDirectory() as folder:
        ingested = paxcast.ingest(entries, folder, every="1h", infer_exits=True)
        inferred, ways = ingested.od().collect(), ingested.cleaning["inferred"]
    true = rides.select(origin="entry_station", destination="exit_station", time="entry_time", trips=1)
    trips = np.zeros((2, 5 * 24, len(names), len(names)))
    for matrix, od in zip(trips, (inferred, true), strict=True):
        ends = (
            od[end].cast(pl.String).cast(pl.Enum(names)).to_physical().to_numpy() for end in ("origin", "destination")
        )
        np.add.at(matrix, ((od["time"] - city.start).dt.total_hours().to_numpy(), *ends), od["trips"].to_numpy())
    loads = np.array([section_loads(route(city.links, names), matrix, 60).passengers for matrix in trips])
    print({way: f"{count / len(rides):.1%}" for way, count in ways.items()}, f"of {len(rides):,} simulated rides")
    for name, (ours, truth) in {"pairs by day": trips.reshape(2, 5, 24, -1).sum(2), "loads by hour": loads}.items():
        print(f"{name}: WMAPE {np.abs(ours - truth).sum() / truth.sum():.1%}")


def accuracy() -> None:
    cases = [{"slot_minutes": minutes, "stamp": stamp} for minutes in (15, 30, 60) for stamp in ("entry", "exit")]
    cases += [{"slot_minutes": 15, **change} for change in ({"entries": 12_000}, {"penalty": 5}, {"penalty": 10})]
    for case in cases:
        errors = [error(seed, **case) for seed in range(5)]
        print(f"{case}: WMAPE {np.mean(errors):.2f}, from {min(errors):.2f} to {max(errors):.2f} over five cities")


def routing() -> None:
    time_grid(20)
    time_grid(32)


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "exits": inferred_exits, "routing": routing, "counts": from_counts}
    for name in sys.argv[1:] or parts:
        parts[name]()
