"""Every verb on every job, through each interface, on a tiny input, a usual one and one ten times as large.

python benchmarks/verbs.py [stations] [od] [records] [annual]
"""

from __future__ import annotations

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from measure import run
from service import as_csv, post, serving

import paxcast
from paxcast.simulate import large_flows, simulate_city, write_large_od


def write_flows(path: Path, stations: int, days: int) -> None:
    large_flows(stations, days).sink_csv(path)


def write_od(path: Path, stations: int, days: int) -> None:
    pl.scan_parquet(write_large_od(path.with_suffix(".parquet"), stations, days, 30)).sink_csv(path)


def write_records(path: Path, daily_entries: int, days: int) -> None:
    simulate_city(days=days, stations=30, daily_entries=daily_entries).trips().write_csv(path)


def write_years(path: Path, hubs: int, years: int) -> None:
    growth = np.random.default_rng(0).normal(0.04, 0.03, (11, hubs, years)).cumsum(2).reshape(11, -1)
    columns = {"hub": np.repeat(np.arange(hubs), years), "year": np.tile(np.arange(2025 - years, 2025), hubs)}
    indicators = {f"indicator_{number}": 100 * np.exp(path) for number, path in enumerate(growth[1:])}
    pl.DataFrame(columns | {"passengers": (1e6 * np.exp(growth[0])).round()} | indicators).write_csv(path)


JOBS = {
    "stations": (write_flows, {"5 stations, 8 days": (5, 8), "200, 28 days": (200, 28), "2,000": (2000, 28)}),
    "od": (write_od, {"25 pairs, 8 days": (5, 8), "6,400, 28 days": (80, 28), "64,000": (253, 28)}),
    "records": (write_records, {"20,000 trips": (100, 8), "1.4 million": (2000, 28), "14 million": (20_000, 28)}),
    "annual": (write_years, {"1 hub, 15 years": (1, 15), "170, 30 years": (170, 30), "1,700": (1700, 30)}),
}


def seconds(call: Callable[..., object], *arguments: object, **keywords: object) -> float:
    started = perf_counter()
    call(*arguments, **keywords)
    return perf_counter() - started


def calls(job: str, data: Path) -> Iterator[tuple[str, str, dict[str, Path]]]:
    """A name, its verb and its flags."""
    model, rows = data.with_name("model.paxcast"), data.with_name("out.parquet")
    if job == "records":
        yield "ingest", "ingest", {"out": data.with_name("ingested")}
    yield "forecast", "forecast", {"out": rows}
    if job != "records":
        yield "backtest", "backtest", {"out": rows}
        yield "fit", "fit", {"out": model}
        yield "forecast, saved model", "forecast", {"model": model, "out": rows}
        yield "explore", "explore", {"report": data.with_name("explore.html")}


def over_http(job: str, data: Path) -> Iterator[tuple[str, str]]:
    """The history ends at noon of the last day, and the next slots come one batch each."""
    table, time = pl.read_csv(data, try_parse_dates=True), "entry_time" if job == "records" else "time"
    noon = table[time].sort()[-len(table) // 20].replace(hour=12, minute=0, second=0)
    table.filter(pl.col(time) < noon).write_parquet(history := data.with_name("history.parquet"))
    later = table.filter(pl.col(time) >= noon).sort(time)
    slots = [slot for _, slot in later.group_by(pl.col(time).dt.truncate("15m"), maintain_order=True)][:9]
    del table, later
    started = perf_counter()
    with serving(history, data.parent, "--no-refit") as (client, _):
        yield "serve: start", f"{perf_counter() - started:.1f}"
        posts = [seconds(post, client, as_csv(slot), wait=True) for slot in slots]
        yield "HTTP: a slot, to its forecasts", f"{np.median(posts):.2f}"
        path = f"/forecasts/{'od' if job == 'od' else 'stations'}"
        yield "HTTP: read all the forecasts", f"{seconds(lambda: client.get(path).raise_for_status()):.3f}"


def measured(job: str, data: Path) -> Iterator[tuple[str, str]]:
    for name, verb, flags in calls(job, data):
        whole, peak = run(verb, data, *(word for flag, value in flags.items() for word in (f"--{flag}", value)))
        shutil.rmtree(data.with_name("ingested"), ignore_errors=True)
        yield name, f"{whole:.1f} / {seconds(getattr(paxcast, verb), data, **flags):.1f} ({peak:.1f})"
    if job != "annual":
        yield from over_http(job, data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    os.environ.setdefault("PAXCAST_KEY", "benchmark")
    paxcast.forecast(large_flows(3, 8).collect())  # Python's figures are those of a session that has its imports.
    print("Seconds on the command line / in Python (GiB on the command line)")
    for job in parser.parse_args().jobs:
        write, sizes = JOBS[job]
        columns = []
        for size in sizes.values():
            with tempfile.TemporaryDirectory() as scratch:
                write(data := Path(scratch) / "data.csv", *size)
                columns.append(dict(measured(job, data)))
        print(f"\n| {job} | {' | '.join(sizes)} |\n|---|---|---|---|")
        print(*(f"| {name} | {' | '.join(column[name] for column in columns)} |" for name in columns[0]), sep="\n")


if __name__ == "__main__":
    main()
