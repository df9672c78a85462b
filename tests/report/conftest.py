import shutil
from datetime import datetime

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="module")
def chromium():
    """Playwright keeps an event loop running, which must be gone before other tests start theirs."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def browse(chromium):
    """Opens a file with every chart drawn. The test fails on any console error, dialog or network request."""
    faults, tabs = [], []

    def open_page(path, width=1280):
        tab = chromium.new_page(viewport={"width": width, "height": 800}, offline=True)
        tabs.append(tab)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        local = (path.as_uri(), "data:", "blob:")
        tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        tab.goto(path.as_uri())
        tab.evaluate("window.paxcast?.ready.then(() => paxcast.drawRest())")
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert not faults


@pytest.fixture(scope="session")
def steady():
    """Makes hourly counts, 06:00 to 22:00 from Monday 3 March 2025, that are the same every day."""

    def counts(stations=("A", "B", "C", "D", "E"), days=21):
        times = pl.DataFrame({"time": np.datetime64(datetime(2025, 3, 3), "us") + np.arange(24 * days).astype("m8[h]")})
        table = pl.DataFrame({"station": stations}).with_row_index("rank").join(times, how="cross")
        hour = pl.col("time").dt.hour().cast(pl.Int64)
        level = (400 + 100 * pl.col("rank") + 300 * hour.is_in([8, 18])) * hour.is_between(6, 21)
        return table.select("station", "time", inflow=level, outflow=level // 2)

    return counts
