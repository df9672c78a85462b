"""The live service under load, as a real process on loopback. The load comes from this one, on the same cores.

python benchmarks/service.py taps        taps a second, each batch acknowledged on disk
python benchmarks/service.py refresh     276 stations; with a data folder, Beijing's
python benchmarks/service.py reads       20 clients, as slots close and during a refit
python benchmarks/service.py memory      90 days of taps, with OD and nightly refits
python benchmarks/service.py alerts DATA how often Hangzhou's alerts are right
"""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

import httpx
import numpy as np
import polars as pl
import psutil

import paxcast
from paxcast.forecasting.capacity import with_chance
from paxcast.service.alerts import unusual
from paxcast.simulate import simulate_city
from paxcast.simulate.large import large_flows

TIME = pl.col("time")


@contextmanager
def serving(history, folder, *flags):
    command = [sys.executable, "-m", "paxcast", "serve", history, "--store", folder / "store", "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[1] for line in process.stderr if (found := re.match(r"Serving at (\S+),", line)))
            threading.Thread(target=lambda: sys.stderr.writelines(process.stderr), daemon=True).start()
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client, psutil.Process(process.pid)
        finally:
            process.terminate()


def as_csv(rows):
    return rows.write_csv(datetime_format="%F %T").encode()


def as_json(rows):
    return rows.with_columns(TIME.dt.strftime("%F %T")).write_json().encode()


def post(client, body, **flags):
    return client.post("/batches", content=body, params=flags).raise_for_status().json()


def tapping_city(folder, history_days, days, **size):
    """An ingested history, so that OD and sections are forecast too, and the taps that follow it."""
    city = simulate_city(days=history_days + days, **size)
    taps, live = city.taps(), city.start + timedelta(days=history_days, hours=3)
    paxcast.ingest(taps.filter(live > TIME), folder / "history")
    city.links.write_csv(folder / "links.csv")
    return taps.filter(live <= TIME).sort("time"), ("--links", folder / "links.csv")


def taps(folder, _):
    coming, flags = tapping_city(folder, 7, 1, stations=80, daily_entries=12_000)
    runs = [
        ("CSV", as_csv, 10_000, 500_000),
        ("JSON", as_json, 10_000, 300_000),
        ("CSV", as_csv, 1000, 500_000),
        ("JSON", as_json, 1000, 200_000),
    ]
    with serving(folder / "history", folder, *flags, "--no-refit") as (client, process):
        for name, encode, size, total in runs:
            bodies, coming = [encode(part) for part in coming.head(total).iter_slices(size)], coming.slice(total)
            before, started = client.get("/health").json()["refreshes"], time.perf_counter()
            used = sum(process.cpu_times()[:2])
            sent = sum(post(client, body)["read"] for body in bodies)
            health = client.get("/health").json()  # which counts the records that still wait
            rate, cpu = sent / (time.perf_counter() - started), sum(process.cpu_times()[:2]) - used
            print(f"{name}, batches of {size:,}: {rate:,.0f} taps a second over {sent:,}, ", end="")
            print(f"{sent / cpu:,.0f} for each of the service's CPU seconds, ", end="")
            print(f"with {health['refreshes'] - before} refreshes of {', '.join(health['forecasts'])}")


def counted_city(folder, data):
    """276 stations: the history's file, and a batch for each slot of the last two days."""
    flows = pl.read_parquet(data / "beijing/flows_15min.parquet") if data else large_flows(276, 35).collect()
    live = datetime.combine(flows["time"].max().date() - timedelta(days=1), datetime.min.time()) + timedelta(hours=3)
    flows.filter(live > TIME).write_parquet(folder / "history.parquet")
    slots = flows.filter(live <= TIME).sort("time").partition_by("time")
    return folder / "history.parquet", [as_csv(slot) for slot in slots]


def refresh(folder, data):
    history, slots = counted_city(folder, data)
    with serving(history, folder, "--no-refit") as (client, _):
        inner, whole = [], []
        for body in slots[: len(slots) // 2]:
            started = time.perf_counter()
            post(client, body, wait=True)
            whole.append(time.perf_counter() - started)
            inner.append((health := client.get("/health").json())["refresh_seconds"])
    for name, seconds in (("refresh", inner), ("from posting a slot to its forecasts", whole)):
        median, most = 1000 * np.quantile(seconds, [0.5, 1])
        print(f"{health['stations']} stations, {name}: median {median:.0f} ms, slowest {most:.0f} ms of {len(seconds)}")


async def _read_for(seconds, port, paths):
    """Each client asks again as soon as it has its answer, in bare HTTP so as to leave the cores to the service."""
    waits, deadline = [], time.perf_counter() + seconds

    async def client(number):
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=4 << 20)
        for path in cycle(paths[number * 7 :] + paths[: number * 7]):
            if (started := time.perf_counter()) > deadline:
                break
            writer.write(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            waits.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*map(client, range(20)))
    return 1000 * np.array(waits)


def reads(folder, data):
    history, slots = counted_city(folder, data)
    stations = pl.read_parquet(history)["station"].unique().to_list()
    others = cycle(["/forecasts/stations", "/alerts", "/health", "/accuracy"])
    paths = [path for name in stations for path in (f"/forecasts/stations?station={quote(name)}", next(others))]
    with serving(history, folder) as (client, _):
        day = len(slots) // 2
        for name, first in (("as slots close", 0), ("during a refit", day)):
            for body in slots[max(0, first - day + 5) : first]:
                post(client, body)
            while client.get("/health").json()["refitting"] != bool(first):
                time.sleep(0.1)
            timers = [threading.Timer(2 * at + 1, post, (client, slots[first + at])) for at in range(5)]
            for timer in timers:
                timer.start()
            # A refit may be over in a second or two, so the reads stop with it.
            stretches = []
            while len(stretches) < 20 and client.get("/health").json()["refitting"] == bool(first):
                stretches.append(asyncio.run(_read_for(0.5, client.base_url.port, paths)))
            for timer in timers:
                timer.cancel()
            assert stretches, "the refit ended too soon to be measured"
            waits, seconds = np.concatenate(stretches), len(stretches) / 2
            print(f"{name}: {len(waits):,} reads in {seconds:g} s, median {np.median(waits):.1f} ms, ", end="")
            print(f"99th percentile {np.quantile(waits, 0.99):.1f} ms, slowest {waits.max():.0f} ms")


def memory(folder, _):
    coming, flags = tapping_city(folder, 14, 90, stations=30)
    with serving(folder / "history", folder, *flags) as (client, process):
        days = coming.group_by((TIME - timedelta(hours=3)).dt.date(), maintain_order=True)
        for number, (_, day) in enumerate(days, 1):
            for _, hour in day.group_by(TIME.dt.truncate("1h"), maintain_order=True):
                post(client, as_csv(hour), wait=True)
                for path in ("/page", "/forecasts/od", "/metrics"):
                    client.get(path).raise_for_status()
            if number in (1, 2) or number % 10 == 0:
                disk = sum(file.stat().st_size for file in (folder / "store").iterdir())
                print(
                    f"day {number}: {process.memory_info().rss >> 20} MB in memory, {disk >> 20} MB on disk, ", end=""
                )
                print(f"{client.get('/health').json()['records_with_cards']:,} records with cards", flush=True)
        print(f"{len(coming):,} taps")


def alerts(_, data):
    """Hangzhou lists no capacities, so each series is given the level that it passed in 5% of its earlier slots."""
    flows = pl.read_parquet(data / "hangzhou/flows.parquet")
    rows = paxcast.backtest(flows, 8, start="2019-01-21", stride=1, country="CN").table
    earlier = flows.filter(datetime(2019, 1, 21) > TIME).unpivot(index=["station", "time"], variable_name="direction")
    capacity = earlier.group_by("station", "direction").agg(capacity=pl.col("value").quantile(0.95))
    rows = with_chance(rows.join(capacity, on=["station", "direction"]), 90)
    passed = 100 * (pl.col("actual") > pl.col("capacity")).mean()
    bands = rows.group_by(band=pl.sum_horizontal(pl.col("chance") > edge for edge in (1, 10, 30, 50, 70, 90)))
    print(bands.agg(pl.len(), said=pl.col("chance").mean(), passed=passed).sort("said"))
    next_slot = rows.filter(step=1)
    print(f"{len(unusual(next_slot, 90))} surges and drops in {len(next_slot):,} flows, over 5 days")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    benchmarks = {each.__name__: each for each in (taps, refresh, reads, memory, alerts)}
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("data", nargs="?", type=Path, help="the folder of real data sets")
    arguments = parser.parse_args()
    if arguments.benchmark == "alerts" and not arguments.data:
        parser.error("alerts needs the folder of real data sets")
    os.environ.setdefault("PAXCAST_KEY", "benchmark")
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks[arguments.benchmark](Path(scratch), arguments.data)
