import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import paxcast
from paxcast.cli.main import main
from paxcast.report.maps import along_links, schematic
from paxcast.report.page import Figure


def test_a_long_forecast_is_summarised(steady):
    page = paxcast.forecast(steady([f"S{n}" for n in range(60)], days=14), "84d", model="last-week").plot()
    body = page.body()
    assert len(page.html().encode()) < 1_500_000
    assert "of 1,344 slots" in body
    assert "Totals by day" in body


def test_160_000_pairs_are_summarised():
    origin, destination, day = np.indices((400, 400, 3)).reshape(3, -1)
    od = pl.DataFrame({"origin": origin.astype(str), "destination": destination.astype(str)})
    od = od.with_columns(time=np.datetime64("2025-03-03") + day, trips=np.random.default_rng(0).poisson(9, len(od)))
    body = paxcast.forecast(od, 2, model="usual-day").plot().html()
    assert len(body.encode()) < 1_500_000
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


def test_template_libraries_are_imported_only_for_a_page():
    code = "import sys, paxcast; paxcast.forecast, paxcast.backtest, paxcast.explore; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "paxcast.verbs.results" in loaded
    assert not {"jinja2", "xlsxwriter"} & set(loaded)


def test_the_total_of_od_narrowed_to_a_station_is_that_of_its_table(steady):
    od = steady().select(origin="station", time="time", trips="inflow")
    result = paxcast.forecast(
        od.join(pl.DataFrame({"destination": list("ABCDE")}), how="cross"), model="usual-day", only="B"
    )
    # A day is 8,600 trips from B to each of five, and 7,000, 10,200, 11,800 and 13,400 to B from the others.
    assert result.table["mean"].sum() == pytest.approx(85_400, rel=1e-3)
    assert result.plot().figures[0] == Figure("85,400", "trips to or from B")


@pytest.mark.parametrize(("days", "head"), [(7, "The lead is beyond chance"), (2, "The lead may be chance")])
def test_a_backtest_says_whether_the_lead_is_beyond_chance(steady, days, head):
    counts = steady(days=28).select("station", "time", "inflow")
    counts = counts.with_columns(inflow=np.random.default_rng(0).poisson(counts["inflow"].to_numpy()))
    result = paxcast.backtest(counts, start=date(2025, 3, 31) - timedelta(days), model=["usual-day", "last-week"])
    assert result.plot().findings[1].head == head


def test_explore_tells_a_shutdown_once_however_its_stations_stopped(steady):
    hour, day = pl.col("time").dt.hour(), pl.col("time").dt.date() == date(2025, 3, 12)
    # Three stations never open that day, and the others stop at their own hours.
    stops = pl.col("station").replace_strict({"G": 9, "H": 12, "I": 15}, default=0)
    counts = steady(list("ABCDEFGHI")).with_columns(pl.col("inflow", "outflow") * ~(day & (hour >= stops)))
    page = paxcast.explore(counts, widths=False).plot()
    told = [f"{one.head}. {one.text}" for one in page.findings if "12 Mar" in one.text and "odd day" not in one.head]
    assert told == ["1 shutdown. Wed 12 Mar 2025 at all stations."]


def test_read_writes_a_page_of_the_columns_and_totals(steady, tmp_path):
    steady(days=2).with_columns(remark=pl.lit("<b>")).write_csv(data := tmp_path / "counts.csv")
    assert CliRunner().invoke(main, ["read", str(data), "--report", str(tmp_path / "read.html")]).exit_code == 0
    page = (tmp_path / "read.html").read_text()
    assert "1 column not used.</strong> remark." in page
    assert f"<b>{steady(days=2)['inflow'].sum():,}</b>entries in all" in page
