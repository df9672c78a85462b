"""How long pages take to write and to open, and how large they are.

python benchmarks/report.py DATA_FOLDER
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

from playwright.sync_api import Browser, sync_playwright

import paxcast
from paxcast.simulate import large_flows, write_large_od
from paxcast.verbs.explore import Exploration
from paxcast.verbs.results import Forecast


def results(data: Path, scratch: Path) -> Iterator[tuple[str, Forecast | Exploration]]:
    """A page costs the same whichever model made the rows, so the quickest stands in."""
    beijing = {"data": data / "beijing" / "flows_15min.parquet", "links": data / "beijing" / "links.csv"}
    yield "Beijing, 276 stations, next day", paxcast.forecast(**beijing, model="usual-day")
    yield "Beijing, backtest of 5 days", paxcast.backtest(**beijing, model="usual-day")
    hangzhou = {"data": data / "hangzhou" / "od.parquet", "links": data / "hangzhou" / "links.csv"}
    yield "Hangzhou, 6,400 pairs, next day", paxcast.forecast(**hangzhou, model="usual-day")
    large_flows(stations=500, days=365).sink_parquet(year := scratch / "year.parquet")
    yield "Simulated, 500 stations, 4 weeks ahead", paxcast.forecast(year, "28d", model="usual-day")
    began = perf_counter()
    found = paxcast.explore(year, widths=False)
    yield f"Simulated, explore a year of them ({perf_counter() - began:.1f} s)", found
    write_large_od(pairs := scratch / "od.parquet", stations=400, days=7)
    yield "Simulated, 160,000 pairs, next hour", paxcast.forecast(pairs, model="usual-day")


def seconds_to_open(browser: Browser, path: Path) -> tuple[float, float]:
    """In a new tab with nothing cached, until the first chart is drawn: on the clock, and of the tab's own CPU."""
    tab = browser.new_page(viewport={"width": 1280, "height": 1400})
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable")
    began = perf_counter()
    tab.goto(path.as_uri())
    tab.wait_for_function("() => document.querySelector('.chart svg path, .chart canvas')")
    took = perf_counter() - began
    spent = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
    tab.close()
    return took, spent["ProcessTime"]


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        print("| result | write, s | size, MB | open, s | open, CPU s |\n|---|---|---|---|---|")
        for name, result in results(data, Path(folder)):
            began = perf_counter()
            path = result.plot().write(Path(folder) / "page.html")
            took = perf_counter() - began
            clock, cpu = map(median, zip(*(seconds_to_open(browser, path) for _ in range(3)), strict=True))
            print(f"| {name} | {took:.1f} | {path.stat().st_size / 1e6:.2f} | {clock:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
