"""A year ahead from daily counts, as a whole process: python benchmarks/planning.py [STATIONS]"""

import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl


def daily_counts(stations: int) -> pl.DataFrame:
    """Five simulated years, in both directions."""
    days, random = pl.date_range(date(2020, 1, 1), date(2024, 12, 31), eager=True), np.random.default_rng(0)
    season = 1 + 0.1 * np.sin(2 * np.pi * days.dt.ordinal_day().to_numpy() / 365)
    rates = np.outer(random.lognormal(8, 0.8, stations), np.where(days.dt.weekday() > 5, 0.5, 1) * season).ravel()
    keys = pl.DataFrame({"station": [f"S{number}" for number in range(stations)]}).join(
        days.to_frame("time"), how="cross"
    )
    return keys.with_columns(inflow=random.poisson(rates), outflow=random.poisson(rates))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        daily_counts(int(sys.argv[1]) if len(sys.argv) > 1 else 500).write_parquet(Path(folder, "days.parquet"))
        for flags in ("--horizon 1y", "--horizon 5y", "--horizon 1y --every 1mo"):
            started = time.perf_counter()
            command = ["forecast", "days.parquet", "--country", "DE", "--out", "ahead.parquet", *flags.split()]
            subprocess.run([sys.executable, "-m", "paxcast", *command], cwd=folder, check=True, capture_output=True)
            print(f"{flags}: {time.perf_counter() - started:.1f} s", flush=True)
