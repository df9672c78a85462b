"""Time `paxcast ingest` on simulated fare records with a known answer.

    python benchmarks/ingest.py --days 15 --layout taps
    python benchmarks/ingest.py --days 150 --daily-files

One day is drawn at random, with repeats, lost exits and impossible rides, and written under each date.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from measure import run

FIRST = date(2024, 1, 1)


def one_day(trips: int, stations: int, layout: str) -> tuple[bytes, bytes]:
    """The header and rows of a CSV file."""
    random, odd = np.random.default_rng(0), trips // 100
    size = trips + 2 * odd
    seconds = random.choice([8.5, 13, 18], size) * 3600 + random.normal(0, 5400, size)
    entry = pl.lit(datetime(2024, 1, 1)) + pl.duration(seconds=pl.Series(seconds.clip(19_800, 86_000).astype(int)))
    origin, destination = (stations * random.random((2, size)) ** 1.5).astype(int)
    ride = 240 + abs(origin - destination) * 2400 // stations + random.integers(0, 600, size)
    ride[trips : trips + odd] = 20
    rides = pl.select(
        card_id=pl.format("C{}", pl.Series(random.permutation(size) + 10**9)),
        entry_time=entry,
        entry_station=pl.format("S{}", pl.Series(origin)),
        exit_time=entry + pl.duration(seconds=pl.Series(ride)),
        exit_station=pl.format("S{}", pl.Series(destination)),
    )
    rows = pl.concat([rides.head(-odd), rides.tail(odd).drop("exit_time", "exit_station")], how="diagonal")
    if layout == "taps":
        taps = (
            rows.select("card_id", time=f"{side}_time", station=f"{side}_station", direction=pl.lit(side))
            for side in ("entry", "exit")
        )
        rows = pl.concat(taps).drop_nulls()
    rows = pl.concat([rows, rows.sample(fraction=0.02, seed=0)]).sample(fraction=1, shuffle=True, seed=0)
    header, _, body = rows.write_csv(datetime_format="%Y-%m-%d %H:%M:%S").encode().partition(b"\n")
    return header + b"\n", body


def write(folder: Path, options: argparse.Namespace) -> None:
    header, body = one_day(options.trips, options.stations, options.layout)
    for number in range(options.days):
        today, tomorrow = (str(FIRST + timedelta(number + ahead)).encode() for ahead in (0, 1))
        with (folder / f"{number * options.daily_files:03}.csv").open("ab") as file:
            file.write(b"" if file.tell() else header)
            file.write(body.replace(b"2024-01-02", tomorrow).replace(b"2024-01-01", today))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, default=15)
    parser.add_argument("--trips", type=int, default=1_125_000, help="complete trips a day")
    parser.add_argument("--stations", type=int, default=80)
    parser.add_argument("--layout", choices=["trips", "taps"], default="trips")
    parser.add_argument("--daily-files", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        records, out = Path(scratch, "records"), Path(scratch, "city")
        records.mkdir()
        write(records, options)
        seconds, memory = run("ingest", records, "--out", out, "--every", "30min")
        read = json.loads((out / "cleaning.json").read_text())["read"]
        counted = pl.scan_parquet(out / "od.parquet").select(pl.col("trips").cast(pl.Int64).sum()).collect().item()
        size, state = (sum(file.stat().st_size for file in top.rglob("*")) / 2**30 for top in (records, out))
    print(f"{read / 1e6:.1f}M records, {size:.1f} GiB: {seconds:.1f} s, {read / seconds / 1e6:.1f}M a second")
    print(f"peak memory {memory:.2f} GiB, output folder {state:.2f} GiB")
    if wrong := counted - options.days * options.trips:
        sys.exit(f"the OD is off by {wrong} trips")


if __name__ == "__main__":
    main()
