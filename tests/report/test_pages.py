import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paxcast
from paxcast.report.maps import along_links, schematic


def test_a_long_forecast_is_summarised(steady):
    page = paxcast.forecast(steady([f"S{n}" for n in range(60)], days=14), "84d", model="last-week").plot()
    body = page.body()
    assert len(body) < 2_000_000
    assert "of 1,344 slots" in body
    assert "Totals by day" in body


def test_160_000_pairs_are_summarised():
    origin, destination, day = np.indices((400, 400, 3)).reshape(3, -1)
    od = pl.DataFrame({"origin": origin.astype(str), "destination": destination.astype(str)})
    od = od.with_columns(time=np.datetime64("2025-03-03") + day, trips=np.random.default_rng(0).poisson(9, len(od)))
    body = paxcast.forecast(od, 2, model="usual-day").plot().body()
    assert len(body) < 2_000_000
    assert "10,000 busiest of 160,000 pairs" in body
    assert "The 100 busiest of 400 stations" in body


@settings(max_examples=12)
@given(
    stations=st.integers(1, 3),
    days=st.integers(4, 9),
    hours=st.sampled_from([1, 6, 24]),
    level=st.sampled_from([0, 0.2, 300]),
    od=st.booleans(),
    horizon=st.integers(1, 30),
)
def test_any_small_city_gets_its_pages(stations, days, hours, level, od, horizon):
    first = date(2025, 3, 3)
    times = pl.datetime_range(first, first + timedelta(days), f"{hours}h", closed="left", eager=True).to_frame("time")
    names = pl.Series(list("ABC")[:stations])
    table = times.join(names.to_frame("origin" if od else "station"), how="cross")
    table = table.join(names.to_frame("destination"), how="cross") if od else table
    table = table.with_columns(
        pl.Series("trips" if od else "inflow", np.random.default_rng(0).poisson(level, len(table)))
    )
    options = {"links": pl.DataFrame({"from_station": ["A"], "to_station": ["B"]})} if stations > 1 else {}
    for result in (
        paxcast.forecast(table, horizon, model="usual-day", **options),
        paxcast.backtest(table, min(horizon, 2), stride=3, model="usual-day", **options),
        paxcast.explore(table, **options),
    ):
        assert "<h2>" in result.plot().body()
        assert "nan" not in result._repr_html_()


def test_a_schematic_keeps_neighbours_near_and_branches_apart():
    # Three arms of four stops from station 0.
    linked = np.zeros((13, 13), bool)
    for stop in range(1, 13):
        linked[stop, stop - 1 if stop % 4 != 1 else 0] = True
    linked |= linked.T
    points = schematic(linked)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    assert apart[linked].max() < apart[~linked & ~np.eye(13, dtype=bool)].min()
    order = along_links(linked)
    assert sorted(order) == list(range(13))
    assert linked[order[:-1], order[1:]].sum() == 11


def test_plot_takes_the_names_of_charts(steady):
    result = paxcast.forecast(steady(), model="usual-day")
    assert [section.key for section in result.plot("heat").sections] == ["heat"]
    with pytest.raises(paxcast.OptionError, match="It has: stations, heat"):
        result.plot("map")


def test_chart_and_template_libraries_are_imported_only_for_a_page():
    code = "import sys, paxcast; paxcast.forecast, paxcast.backtest, paxcast.explore; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "paxcast.verbs.results" in loaded
    assert not {"plotly", "jinja2", "xlsxwriter"} & set(loaded)
