"""The pages as Chromium shows them. `browse` also checks that each is silent and asks nothing of the network."""

from datetime import datetime

import polars as pl
import pytest

import paxcast
from paxcast.report.page import Chart, Control, Page, Pick, Section
from paxcast.simulate import simulate_city

ODD_NAMES = ("</script><script>alert(1)</script>", "=1+1", "<b>Bold</b> & %{x}", "人民广场", "서울역", "007")


def trace(tab, section, name, chart=0):
    figure = tab.locator(f"#{section} .chart").nth(chart)
    return figure.evaluate("(node, name) => node.data.find(t => t.name === name) ?? node.data.at(name)", name)


def search(tab, section, text):
    box = tab.locator(f"#{section} input[type=search]")
    box.fill(text)
    box.press("Enter")
    return box.input_value()


def assert_sound(tab, sections):
    """Every chart has something drawn and a unit, nothing spills off the screen, and the sections are there."""
    assert set(sections.split()) <= set(tab.eval_on_selector_all("section", "all => all.map(one => one.id)"))
    drawn = "all => all.map(node => node.querySelectorAll('.js-line[d], .point, .hm image, .box').length)"
    assert all(tab.eval_on_selector_all(".chart", drawn))
    titled = "all => all.map(node => !!node.querySelector('.xtitle, .ytitle, .cbtitle text')?.textContent)"
    assert all(tab.eval_on_selector_all(".chart", titled))
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_beijing_forecast_shows_the_rows_and_its_controls_work(real_data, browse, tmp_path):
    folder, path = real_data / "beijing", tmp_path / "page.html"
    result = paxcast.forecast(
        folder / "flows_15min.parquet", model="usual-day", links=folder / "links.csv", report=path
    )
    assert path.stat().st_size < 10_000_000
    tab = browse(path)
    assert_sound(tab, "glance stations heat map")

    assert search(tab, "stations", "042") == "042"
    tab.click("#stations button:text('Exits')")
    rows = result.table.filter(station="042", direction="outflow").sort("time")
    assert trace(tab, "stations", "Forecast")["y"] == pytest.approx(rows["median"].to_list(), abs=0.51)
    assert trace(tab, "stations", "90% interval")["y"] == pytest.approx(rows["upper"].to_list(), abs=0.51)
    counts = pl.read_parquet(folder / "flows_15min.parquet").filter(station="042").sort("time")
    counted = trace(tab, "stations", "Counted")["y"]
    assert counted == counts["outflow"].tail(len(counted)).to_list()
    assert search(tab, "stations", "no such place") == "042"

    heat = trace(tab, "heat", 0)
    assert heat["z"][heat["y"].index("042")] == pytest.approx(rows["mean"].to_list(), abs=0.51)
    tab.locator("#map input[type=range]").fill("52")
    assert tab.inner_text("#map .slider output") == "Mon 4 Apr 18:00"
    circles = trace(tab, "map", 1)
    assert circles["marker"]["size"][circles["text"].index("042")] == pytest.approx(rows["mean"][52], abs=0.51)
    tab.click("#map button:text('Play')")
    tab.wait_for_selector("#map output:text('18:15'), #map output:text('18:30'), #map output:text('19:')")
    tab.click("#map button:text('Stop')")

    plot = tab.locator("#heat .nsewdrag")
    plot.scroll_into_view_if_needed()
    plot.hover(position={"x": 300, "y": 100}, force=True)
    tab.wait_for_selector("#heat .hovertext")
    hovered = tab.locator("#heat .hovertext tspan").first.text_content()
    plot.click(position={"x": 300, "y": 100}, force=True)
    assert tab.input_value("#stations input") == hovered != "042"


def test_hangzhou_od_shows_any_pair_the_matrix_and_loads(real_data, browse, tmp_path):
    folder, path = real_data / "hangzhou", tmp_path / "page.html"
    links = pl.read_csv(folder / "links.csv", infer_schema=False).with_columns(capacity=12_000)
    result = paxcast.forecast(folder / "od.parquet", "12h", model="usual-day", links=links, report=path)
    tab = browse(path, width=390)
    assert_sound(tab, "matrix pairs loads heat map")

    assert search(tab, "pairs", "71 03") == "71 → 03"
    rows = result.table.sort("time")
    pair = rows.filter(origin="71", destination="03")["mean"].to_list()
    assert trace(tab, "pairs", "Forecast")["y"] == pytest.approx(pair, abs=0.51)
    for chart, end in ((1, pl.col("origin") == "71"), (2, pl.col("destination") == "03")):
        sums = rows.filter(end).group_by("time", maintain_order=True).agg(pl.col("mean").sum())["mean"]
        assert trace(tab, "pairs", "Forecast", chart)["y"] == pytest.approx(sums.to_list(), abs=0.51)

    tab.locator("#matrix input[type=range]").fill("5")
    matrix = trace(tab, "matrix", 0)
    expected = rows.filter(origin="15", destination="09")["mean"][5]
    assert matrix["z"][matrix["y"].index("15")][matrix["x"].index("09")] == pytest.approx(expected, abs=0.51)

    tab.locator("#loads input[type=range]").fill("5")
    loads = result.details["loads"].filter(time=rows["time"].unique().sort()[5])
    hourly = {(a, b): 2 * load for a, b, load in loads.select("from_station", "to_station", "passengers").iter_rows()}
    onward, back = trace(tab, "loads", "Left to right"), trace(tab, "loads", "Right to left")
    ends = [tuple(name.split(" –<br>")) for name in onward["x"]]
    assert onward["y"] == pytest.approx([hourly[a, b] for a, b in ends], abs=0.51)
    assert back["y"] == pytest.approx([hourly[b, a] for a, b in ends], abs=0.51)
    assert set(trace(tab, "loads", "Capacity")["y"]) == {12_000}
    assert "over capacity" in tab.inner_text("#glance")


def test_backtest_page_has_each_models_scores(real_data, browse, tmp_path):
    path, models = tmp_path / "page.html", ["last-week", "usual-day"]
    result = paxcast.backtest(real_data / "hangzhou" / "flows.parquet", start="2019-01-23", model=models, report=path)
    tab = browse(path)
    assert_sound(tab, "leaderboard errors coverage stations misses")
    tab.click("#errors button:text('WMAPE')")
    assert trace(tab, "errors", "last-week")["y"] == pytest.approx(
        result.scores["step"].filter(model="last-week")["wmape"].to_list()
    )
    best = result.table.filter(model=result.scores["overall"]["model"][0])
    worst = best.row((best["median"] - best["actual"]).abs().arg_max(), named=True)
    cells = tab.locator("#misses tbody tr").first.locator("td").all_inner_texts()
    assert (cells[0], cells[4]) == (worst["station"], f"{worst['actual']:,.0f}")


def test_bengaluru_new_stations_ramp_up_beside_their_counts(real_data, browse, tmp_path):
    folder, path = real_data / "bengaluru", tmp_path / "page.html"
    flows = pl.read_parquet(folder / "flows.parquet").filter(pl.col("time") < datetime(2025, 8, 15))
    result = paxcast.forecast(flows, "2d", model="usual-day", stations=folder / "stations.csv", report=path)
    tab = browse(path)
    assert_sound(tab, "stations map new")
    station = result.details["new_stations"]["station"][-1]
    assert search(tab, "new", station) == station
    counted = result.details["ramp"].filter(station=station).sort("date")["actual"].drop_nulls().to_list()
    assert [count for count in trace(tab, "new", "Counted", 1)["y"] if count is not None] == counted != []
    analogues = result.details["borrowed"].filter(station=station).sort("weight", descending=True)["lender"]
    assert trace(tab, "new", 0, 2)["y"][0] == analogues[0]
    assert sum(count or 0 for count in trace(tab, "new", -1)["y"]) > 100


def test_annual_pages_have_scenarios_forest_errors_and_boxes(real_data, browse, tmp_path):
    data, hub = real_data / "annual" / "china_rail_hubs.csv", "北京西站"
    scenario = pl.DataFrame({"scenario": ["low", "high"], "year": [2017, 2017], "gdp_per_capita": [48e3, 70e3]})
    result = paxcast.forecast(data, scenario=scenario, report=tmp_path / "fan.html")
    tab = browse(tmp_path / "fan.html", width=390)
    assert_sound(tab, "hubs indicators figures")
    assert search(tab, "hubs", "成都") == "成都站"
    high = result.table.filter(hub="成都站", scenario="high").sort("year")["median"].to_list()
    assert trace(tab, "hubs", "high")["y"][1:] == pytest.approx(high)

    data = pl.read_csv(data).filter(hub=hub)
    paxcast.backtest(data, "2y", model=["default", "random-forest"], report=tmp_path / "test.html")
    tab = browse(tmp_path / "test.html")
    assert_sound(tab, "leaderboard errors indicators")
    assert tab.locator("#errors path.box").count() == 2
    assert tab.locator("h3:text('Out-of-bag error by')").count() == 2


def test_explore_page_of_bengaluru(real_data, browse, tmp_path):
    folder, path = real_data / "bengaluru", tmp_path / "page.html"
    context = {"stations": folder / "stations.csv", "places": folder / "places.parquet"}
    found = paxcast.explore(folder / "od_by_exit_time.parquet", stamp="exit", report=path, **context)
    tab = browse(path, width=390)
    assert_sound(tab, "quality days stations map types land pairs")
    assert trace(tab, "pairs", "Silhouette", 1)["x"] == found.tables["pair_silhouette"]["k"].to_list()
    peak = sum(trace(tab, "map", 1)["marker"]["size"])
    tab.click("#map button:text('Day off')")
    assert 0 < sum(trace(tab, "map", 1)["marker"]["size"]) < peak


def test_a_station_named_like_a_script_or_a_formula_stays_text_in_a_page(steady, browse, tmp_path):
    links = pl.DataFrame({"from_station": ODD_NAMES[:-1], "to_station": ODD_NAMES[1:]})
    busy = pl.DataFrame({"station": ODD_NAMES[:3], "start": "2025-03-24 08:00", "end": "2025-03-24 10:00", "factor": 2})
    result = paxcast.forecast(steady(ODD_NAMES), model="usual-day", links=links, adjust=busy)
    tab = browse(result.plot().write(tmp_path / "page.html"))
    assert set(tab.locator("#heat .ytick text").all_text_contents()) == set(ODD_NAMES)
    assert set(tab.locator("#map .textpoint").all_text_contents()) == set(ODD_NAMES)
    tab.locator("#glance li", has_text=ODD_NAMES[0]).first.locator("button").click()
    assert tab.input_value("#stations input") == ODD_NAMES[0]
    assert search(tab, "stations", "서울") == "서울역"

    notebook = tmp_path / "notebook.html"
    notebook.write_text("<meta charset=utf-8>" + result._repr_html_() + result.plot("heat")._repr_html_(), "utf-8")
    tab = browse(notebook)
    assert ODD_NAMES[0] in tab.inner_text("ul")
    tab.locator("iframe").scroll_into_view_if_needed()
    chart = tab.frame_locator("iframe").locator(".chart")
    chart.locator(".hm image").wait_for()
    assert chart.count() == 1


def test_a_live_page_takes_new_content_and_keeps_the_readers_choice(browse, tmp_path):
    def page(names, values):
        chart = Chart("", [{"y": Pick(values, "station")}], {"xaxis": {}, "yaxis": {}})
        return Page("Live", "", [Section("now", "Now", [chart], [Control("station", "Station", names)])])

    tab = browse(page(["A", "B"], [[1], [2]]).write(tmp_path / "page.html"))
    search(tab, "now", "B")
    tab.evaluate(
        "html => paxcast.show(html).then(() => paxcast.drawRest())", page(["C", "A", "B"], [[5], [6], [7]]).body()
    )
    assert (tab.input_value("#now input"), trace(tab, "now", 0)["y"]) == ("B", [7])


def test_the_simulated_citys_backtest_shows_feature_importance(browse, tmp_path):
    city = simulate_city(days=14, stations=12, daily_entries=1000, slot_minutes=60)
    result = paxcast.backtest(city.flows, report=tmp_path / "page.html")
    tab = browse(tmp_path / "page.html", width=390)
    assert_sound(tab, "importance")
    assert trace(tab, "importance", 0)["x"][0] == pytest.approx(result.details["importance"]["importance"].max())
