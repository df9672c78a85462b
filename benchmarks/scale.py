"""Time and memory of `forecast`, fitting included, from a usual input to a very large one."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from time import perf_counter

from measure import run

import paxcast
from paxcast.data.load import as_of_now
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.horizon import steps_ahead
from paxcast.forecasting.request import Request
from paxcast.simulate import large_flows, write_large_od

CASES = {
    "usual": ("276 stations, 25 days", lambda path: large_flows(276, 25).sink_parquet(path)),
    "wide": ("2,000 stations, 28 days", lambda path: large_flows(2000, 28).sink_parquet(path)),
    "years": ("500 stations, 5 years", lambda path: large_flows(500, 1826).sink_parquet(path)),
    "od": ("400 stations' OD, 8 weeks", write_large_od),
}


def next_hour(path: Path) -> float:
    """Seconds for the matrix of a morning hour, from a model that is fitted already."""
    past = as_of_now(paxcast.load(path).city())
    forecaster = CalibratedModel.fit("default", past, 4)
    past = past.until(past.clock.start_of(past.today - 1) + 6 * 60)
    started = perf_counter()
    forecaster.forecast(past, steps_ahead(past, Request(horizon="1h"), {})[0], 90)
    return perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the simulated inputs between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.cases:
            title, write = CASES[name]
            path = (options.keep or Path(scratch)) / f"{name}.parquet"
            if not path.exists():
                write(path)
            seconds, peak = run("forecast", path, "--out", Path(scratch) / "out.parquet")
            print(f"{title}, 15-minute slots: {seconds:.1f} s, {peak:.2f} GiB", flush=True)
            if name == "od":
                print(f"  the next hour's matrix: {next_hour(path):.2f} s")


if __name__ == "__main__":
    main()
