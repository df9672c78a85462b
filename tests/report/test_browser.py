"""The pages of real data sets as Chromium shows them, against the results' own rows."""

from datetime import datetime

import polars as pl
import pytest

import paxcast

ODD_NAMES = ("</script><script>alert(1)</script>", "=1+1", "<b>Bold</b> & {a|x}", "人民广场", "서울역", "007")


def search(tab, section, text):
    box = tab.page.locator(f"#{section} [role=combobox]")
    box.click()
    tab.type(text)
    tab.press("Enter")
    return box.input_value()


def assert_sound(tab, sections, name):
    """Every chart has a drawing and a sentence, nothing spills off the screen, and the sections are there."""
    tab.run("paxcast.view.drawAll()")
    assert set(sections.split()) <= set(tab.run("return [...document.querySelectorAll('section')].map(s => s.id)"))
    assert not tab.run("return document.querySelector('.chart:not(:has(path, canvas))')")
    assert not [text for text in tab.texts(".sentence") if "no numbers" in text or "undefined" in text or not text]
    assert tab.fits_across()
    tab.picture(name)


def test_beijing_forecast_shows_the_rows_and_its_controls_work(real_data, tab, tmp_path):
    folder, path = real_data / "beijing", tmp_path / "page.html"
    result = paxcast.forecast(
        folder / "flows_15min.parquet", model="usual-day", links=folder / "links.csv", report=path
    )
    assert path.stat().st_size < 1_500_000
    assert_sound(tab.open(path), "glance stations heat map screen", "beijing")

    assert search(tab, "stations", "042") == "042"
    tab.page.click("#stations button:text('Exits')")
    rows, traces = result.table.filter(station="042", direction="outflow").sort("time"), tab.traces("stations-0")
    assert traces["Forecast"]["y"] == pytest.approx(rows["median"].to_list(), abs=0.51)
    assert traces["90% interval"]["upper"] == pytest.approx(rows["upper"].to_list(), abs=0.51)
    counts = pl.read_parquet(folder / "flows_15min.parquet").filter(station="042").sort("time")
    assert traces["Counted"]["y"] == counts["outflow"].tail(len(traces["Counted"]["y"])).to_list()

    names = tab.layout("heat-0")["y"]["values"]
    assert tab.traces("heat-0")["cells"]["z"][names.index("042")] == pytest.approx(rows["mean"].to_list(), abs=0.51)
    tab.page.locator("#map input[type=range]").fill("52")
    assert tab.text("#map .chosen") == "Mon 4 Apr 18:00"
    circles = tab.traces("map-0")["stations"]
    assert circles["sizes"][circles["names"].index("042")] == pytest.approx(rows["mean"][52], abs=0.51)
    tab.page.click("#map button:text('Play')")
    tab.page.wait_for_selector("#map .chosen:not(:text('18:00'))")
    tab.page.click("#map button:text('Stop')")
    assert len(tab.texts("#map svg text")) > 30
    assert not tab.overprinted("#map")

    plot = tab.page.locator("#heat .chart")
    plot.hover(position={"x": 300, "y": 100})
    tab.wait("#heat .tip")
    hovered = tab.text("#heat .tip b").split(",")[0]
    plot.click(position={"x": 300, "y": 100})
    assert tab.page.input_value("#stations input") == hovered != "042"
    for figure in ("stations-0", "heat-0", "map-0"):
        with tab.page.expect_download() as saved:
            tab.page.click(f"#{figure} [data-save]")
        assert saved.value.path().read_bytes().startswith(b"\x89PNG")


def test_hangzhou_od_shows_any_pair_the_matrix_and_loads(real_data, tab, tmp_path):
    folder, path = real_data / "hangzhou", tmp_path / "page.html"
    links = pl.read_csv(folder / "links.csv", infer_schema=False).with_columns(capacity=12_000)
    result = paxcast.forecast(folder / "od.parquet", model="usual-day", links=links, train_capacity=1400, report=path)
    assert path.stat().st_size < 1_500_000
    assert_sound(tab.open(path, "phone"), "matrix pairs loads heat map", "hangzhou")

    assert search(tab, "pairs", "71 03") == "71 → 03"
    rows = result.table.sort("time")
    pair = rows.filter(origin="71", destination="03")["mean"].to_list()
    assert tab.traces("pairs-0")["Forecast"]["y"] == pytest.approx(pair, abs=0.51)
    for chart, end in ((1, pl.col("origin") == "71"), (2, pl.col("destination") == "03")):
        sums = rows.filter(end).group_by("time", maintain_order=True).agg(pl.col("mean").sum())["mean"]
        assert tab.traces(f"pairs-{chart}")["Forecast"]["y"] == pytest.approx(sums.to_list(), abs=0.51)

    tab.page.locator("#matrix input[type=range]").fill("5")
    names, cells = tab.layout("matrix-0")["y"]["values"], tab.traces("matrix-0")["cells"]["z"]
    expected = rows.filter(origin="15", destination="09")["mean"][5]
    assert cells[names.index("15")][names.index("09")] == pytest.approx(expected, abs=0.51)

    tab.page.locator("#loads input[type=range]").fill("5")
    loads = result.details["loads"].filter(time=rows["time"].unique().sort()[5])
    hourly = {(a, b): 2 * load for a, b, load in loads.select("from_station", "to_station", "passengers").iter_rows()}
    traces = tab.traces("loads-0")
    ends = [tuple(name.split(" – ")) for name in traces["Left to right"]["x"]]
    assert traces["Left to right"]["y"] == pytest.approx([hourly[a, b] for a, b in ends], abs=0.51)
    assert traces["Right to left"]["y"] == pytest.approx([hourly[b, a] for a, b in ends], abs=0.51)
    assert set(traces["Capacity"]["y"]) == {12_000}
    top = result.details["loads"].sort("passengers").row(-1, named=True)
    assert f"over capacity. The fullest is {top['from_station']} to {top['to_station']}," in tab.text("#glance")
    assert f"It needs {top['trains_per_hour']:.0f} trains an hour." in tab.text("#glance")
    hidden = "return [...document.querySelectorAll('td')].filter(c => c.getBoundingClientRect().right > innerWidth)"
    assert not tab.run(hidden)


def test_backtest_page_has_each_models_scores(real_data, tab, tmp_path):
    path, models = tmp_path / "page.html", ["last-week", "usual-day"]
    result = paxcast.backtest(real_data / "hangzhou" / "flows.parquet", start="2019-01-23", model=models, report=path)
    assert_sound(tab.open(path), "leaderboard errors coverage stations misses", "backtest")
    tab.page.click("#errors button:text('WMAPE')")
    assert tab.traces("errors-0")["last-week"]["y"] == pytest.approx(
        result.scores["step"].filter(model="last-week")["wmape"].to_list()
    )
    best = result.table.filter(model=result.scores["overall"]["model"][0])
    worst = best.row((best["median"] - best["actual"]).abs().arg_max(), named=True)
    cells = tab.texts("#misses tbody tr:first-child td")
    assert (cells[0], cells[4]) == (worst["station"], f"{worst['actual']:,.0f}")


def test_bengaluru_new_stations_are_on_the_map_and_ramp_up_beside_their_counts(real_data, tab, tmp_path):
    folder, path = real_data / "bengaluru", tmp_path / "page.html"
    flows = pl.read_parquet(folder / "flows.parquet").filter(pl.col("time") < datetime(2025, 8, 15))
    result = paxcast.forecast(
        flows, "2d", model="usual-day", stations=folder / "stations.csv", links=folder / "links.csv", report=path
    )
    assert_sound(tab.open(path), "stations map new", "bengaluru")
    assert "15 stations opened on Mon 11 Aug 2025" in tab.text("#glance")
    assert {"green", "purple", "yellow", "New station"} <= set(tab.texts("#map .key span"))
    assert sum(tab.traces("map-0")["stations"]["fresh"]) == 15
    station = result.details["new_stations"]["station"][-1]
    assert search(tab, "new", station) == station
    counted = result.details["ramp"].filter(station=station).sort("date")["actual"].drop_nulls().to_list()
    assert [count for count in tab.traces("new-1")["Counted"]["y"] if count is not None] == counted != []
    analogues = result.details["borrowed"].filter(station=station).sort("weight", descending=True)["lender"]
    assert tab.traces("new-2")["bars"]["x"][0] == analogues[0]
    assert sum(count or 0 for count in tab.traces("new-0")["Exits"]["y"]) > 100


def test_annual_pages_have_scenarios_forest_errors_and_boxes(real_data, tab, tmp_path):
    data, hub = real_data / "annual" / "china_rail_hubs.csv", "北京西站"
    scenario = pl.DataFrame({"scenario": ["low", "high"], "year": [2017, 2017], "gdp_per_capita": [48e3, 70e3]})
    result = paxcast.forecast(data, scenario=scenario, report=tmp_path / "fan.html")
    assert_sound(tab.open(tmp_path / "fan.html", "phone"), "hubs indicators figures", "annual")
    assert search(tab, "hubs", "成都") == "成都站"
    high = result.table.filter(hub="成都站", scenario="high").sort("year")
    assert tab.traces("hubs-0")["high"]["y"][1:] == pytest.approx(high["median"].to_list())
    assert set(tab.texts("#figures-0 td:first-child")) == {"成都站"}
    assert f"{high['median'][-1]:,.0f}" in tab.texts("#figures-0 td")
    chart = tab.page.locator("#hubs .chart")
    chart.hover(position={"x": chart.bounding_box()["width"] - 18, "y": 150})
    tab.wait("#hubs .tip")
    (upper,) = high.filter(year=int(tab.text("#hubs .tip b")))["upper"]
    assert f"90% interval, high, upper: {upper:,.0f}" in tab.text("#hubs .tip")

    data = pl.read_csv(data).filter(hub=hub)
    paxcast.backtest(data, "2y", model=["default", "random-forest"], report=tmp_path / "test.html")
    assert_sound(tab.open(tmp_path / "test.html"), "leaderboard errors indicators", "annual-backtest")
    assert set(tab.traces("errors-0")["boxes"]["x"]) == {"default", "random-forest"}
    assert tab.page.locator("h3:text('Out-of-bag error by')").count() == 2


def test_explore_page_of_bengaluru(real_data, tab, tmp_path):
    folder, path = real_data / "bengaluru", tmp_path / "page.html"
    context = {"stations": folder / "stations.csv", "places": folder / "places.parquet"}
    found = paxcast.explore(folder / "od_by_exit_time.parquet", stamp="exit", report=path, widths=False, **context)
    assert_sound(tab.open(path), "quality days stations map types land pairs columns", "explore")
    assert tab.traces("pairs-1")["Silhouette"]["x"] == found.tables["pair_silhouette"]["k"].to_list()
    peak = sum(tab.traces("map-0")["stations"]["sizes"])
    tab.page.click("#map button:text('Day off')")
    assert 0 < sum(tab.traces("map-0")["stations"]["sizes"]) < peak


def test_a_station_named_like_a_script_or_a_formula_stays_text_in_a_page(steady, tab, tmp_path):
    links = pl.DataFrame({"from_station": ODD_NAMES[:-1], "to_station": ODD_NAMES[1:]})
    busy = pl.DataFrame({"station": ODD_NAMES[:3], "start": "2025-03-24 08:00", "end": "2025-03-24 10:00", "factor": 2})
    result = paxcast.forecast(steady(ODD_NAMES), model="usual-day", links=links, adjust=busy)
    tab.open(result.plot().write(tmp_path / "page.html")).run("paxcast.view.drawAll()")
    assert set(tab.texts("#map svg text")) == {ODD_NAMES[0][:28] + "…", *ODD_NAMES[1:]}
    tab.page.click("#heat summary")
    tab.wait("#heat td")
    assert set(tab.texts("#heat td:first-child")) == set(ODD_NAMES)
    tab.page.locator("#glance li", has_text=ODD_NAMES[0]).first.locator("button").click()
    assert tab.page.input_value("#stations input") == ODD_NAMES[0]
    assert search(tab, "stations", "서울") == "서울역"

    notebook = tmp_path / "notebook.html"
    notebook.write_text("<meta charset=utf-8>" + result._repr_html_() + result.plot("heat")._repr_html_(), "utf-8")
    assert ODD_NAMES[0] in tab.open(notebook).text("ul")
    tab.page.locator("iframe").scroll_into_view_if_needed()
    chart = tab.page.frame_locator("iframe").locator(".chart")
    chart.locator("canvas").wait_for()
    assert chart.count() == 1
