"""How close section loads come to the simulated city's true loads, and how long a large network takes."""

from __future__ import annotations

from itertools import pairwise
from time import perf_counter

import numpy as np
import polars as pl

from paxcast.models.loads import section_loads
from paxcast.models.routing import TRANSFER_PENALTY, route
from paxcast.simulate import simulate_city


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
    table = section_loads(route(city.links, names, penalty), trips, slot_minutes, stamp=stamp).section_table(times)
    both = table.join(city.section_loads, on=["from_station", "to_station", "time"], how="left").fill_null(0)
    return 100 * (both["passengers"] - both["passengers_right"]).abs().sum() / city.section_loads["passengers"].sum()


def time_grid(side: int) -> None:
    """A square of stations, with a line along every row and every fourth column."""
    grid = np.arange(side**2).astype(str).reshape(side, side)
    rows = [
        (str(a), str(b), str(line), 2.0) for line, stops in enumerate([*grid, *grid.T[::4]]) for a, b in pairwise(stops)
    ]
    links = pl.DataFrame(rows, ["from_station", "to_station", "line", "minutes"], orient="row")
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


if __name__ == "__main__":
    cases = [{"slot_minutes": minutes, "stamp": stamp} for minutes in (15, 30, 60) for stamp in ("entry", "exit")]
    cases += [{"slot_minutes": 15, **change} for change in ({"entries": 12_000}, {"penalty": 5}, {"penalty": 10})]
    for case in cases:
        errors = [error(seed, **case) for seed in range(5)]
        print(f"{case}: WMAPE {np.mean(errors):.2f}, from {min(errors):.2f} to {max(errors):.2f} over five cities")
    time_grid(20)
    time_grid(32)
