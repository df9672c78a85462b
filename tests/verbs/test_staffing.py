"""Capacity, shifts, several levels, last year's count, and stations' names."""

from datetime import date

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from toy import flows, on, rate
from verbs.test_periods import daily

import paxcast
from paxcast.cli.main import main

TIME, QUICK = pl.col("time"), {"model": "usual-day"}
STATIONS = pl.DataFrame({"station": list("ABC"), "name": ["Alder", "Birch", "Cedar"], "capacity": [5000, None, 1400]})


def test_the_slots_likely_to_pass_capacity_are_in_the_summary_the_page_and_the_workbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flows(14).write_csv("counts.csv")
    STATIONS.write_csv("stations.csv")
    over = paxcast.forecast("counts.csv", stations=STATIONS, **QUICK).details["over_capacity"]
    # C expects 1,500 at 08:00, and under 1,250 in any other hour.
    assert (
        over.select("station", "station_name", TIME.dt.hour(), pl.col("chance") > 85).rows()
        == [("C", "Cedar", 8, True)] * 2
    )
    said = (
        CliRunner()
        .invoke(main, "forecast counts.csv --stations stations.csv --model usual-day --out f.xlsx --report f.html")
        .output
    )
    assert "may pass capacity" in said and "Cedar · C" in said
    assert "1 station may pass capacity" in (tmp_path / "f.html").read_text("utf-8")
    assert len(pl.read_excel("f.xlsx", sheet_name="over capacity")) == 2


def test_shifts_add_up_their_slots_also_past_midnight():
    result = paxcast.forecast(flows(35, hours=(0, 24)), "2d", shifts="06-14,14-22,22-06", day_starts="03:00", **QUICK)
    shifts = result.details["totals"].filter(period="shift", scope="station", name="B", direction="inflow")
    rows = result.table.filter(station="B", direction="inflow")
    night = shifts.filter(shift="22:00-06:00", start=date(2024, 5, 6)).row(0, named=True)
    hours = rows.filter(TIME.is_between(pl.datetime(2024, 5, 6, 22), pl.datetime(2024, 5, 7, 5)))
    assert (night["slots"], night["mean"]) == (8, pytest.approx(hours["mean"].sum()))
    truth = 2 * sum(map(rate, hours["time"]))
    assert 0.8 * truth < night["lower"] < truth < night["upper"] < 1.2 * truth
    assert shifts["mean"].sum() == pytest.approx(rows["mean"].sum())


@pytest.mark.parametrize("verb", [paxcast.forecast, paxcast.backtest])
def test_several_levels_are_those_of_separate_runs(verb):
    both = verb(flows(14), level="50,90", **QUICK)
    for level in (50, 90):
        alone = verb(flows(14), level=level, **QUICK)
        bounds = {side: f"{side}_{level}" for side in ("lower", "upper")}
        assert_frame_equal(both.table.select(**bounds), alone.table["lower", "upper"])
    assert_frame_equal(both.table["lower", "upper"], alone.table["lower", "upper"])
    if both.scores:
        assert both.scores["overall"]["coverage_50"][0] == pytest.approx(50, abs=12)


def test_last_year_is_the_same_weekday_or_the_same_holiday():
    days = daily(2019, 2020).filter(TIME < date(2020, 4, 1))
    rows = paxcast.forecast(days, 21, country="DE", **QUICK).table.filter(station="Alder")
    counted = dict(days.filter(station="Alder").select(TIME.dt.date(), "inflow").rows())
    then = dict(rows.select(TIME.dt.date(), "last_year").rows())
    good_fridays, plain = (date(2020, 4, 10), date(2019, 4, 19)), (date(2020, 4, 2), date(2019, 4, 4))
    assert [then[now] for now, _ in (good_fridays, plain)] == [counted[before] for _, before in (good_fridays, plain)]
    assert then[date(2020, 4, 17)] == counted[date(2019, 4, 12)]


def test_notes_name_a_station_and_not_only_its_code():
    counts = flows(16).filter(~on(15) | (pl.col("station") != "B"))
    assert any(
        "Birch · B has sent nothing" in note for note in paxcast.forecast(counts, stations=STATIONS, **QUICK).notes
    )
