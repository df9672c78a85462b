"""Drivers and scenarios, against a known truth in the simulated city."""

from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from toy import MONDAY, flows

import paxcast
from paxcast.simulate import simulate_city

TIME, QUICK = pl.col("time"), {"model": "usual-day"}


@cache
def city():
    rows = simulate_city(days=420, stations=12, daily_entries=4000, slot_minutes=240).flows
    old = pl.col("station").is_in(rows.filter(TIME == TIME.min())["station"].implode())
    return rows.filter(old).group_by("station", TIME.dt.truncate("1d")).agg(pl.sum("inflow")).sort("station", "time")


def day(number):
    return city()["time"].min() + timedelta(number)


def steps(name, *changes, **labels):
    return pl.DataFrame(
        {"date": [day(number) for number, _ in changes], name: [value for _, value in changes], **labels}
    )


def under(driver, elasticity, where=True):
    """The city's counts, had its riders answered the driver so."""
    name = driver.columns[1]
    rows = city().sort("time").join_asof(driver.select(name, time="date"), on="time")
    factor = pl.when(where).then((pl.col(name) / driver[name][0]) ** elasticity).otherwise(1)
    return rows.select("station", "time", (pl.col("inflow") * factor).round())


FARES = (0, 2.0), (130, 3.0), (300, 4.2), (425, 5.0)


def test_an_effect_in_the_history_is_learned_and_applied_to_the_planned_change():
    fares = steps("fare", *FARES)
    result = paxcast.forecast(under(fares, -0.4), "14d", drivers=fares, **QUICK)
    (found,) = result.details["drivers"].rows(named=True)
    assert (found["source"], found["elasticity"]) == ("learned", pytest.approx(-0.4, abs=0.08))
    before, after = (result.table.filter(rows) for rows in (TIME < day(425), TIME >= day(425)))
    assert before["drivers"].abs().max() < 0.01
    assert after["mean"].sum() / (after["mean"] - after["drivers"]).sum() == pytest.approx((5 / 4.2) ** -0.4, abs=0.015)
    assert any("learned from the history" in note for note in result.notes)


def test_an_effect_at_some_stations_is_learned_against_the_others():
    names = sorted(city()["station"].unique())[:3]
    trains = steps("trains", (0, 10.0), (200, 14.0))
    counts = under(trains, 0.3, pl.col("station").is_in(names))
    lines = pl.DataFrame({"station": city()["station"].unique()}).with_columns(
        line=pl.col("station").is_in(names).cast(pl.Int8)
    )
    found = paxcast.forecast(counts, drivers=trains.with_columns(line=1), stations=lines, **QUICK).details["drivers"]
    assert found.select("source", "elasticity").row(0) == ("learned", pytest.approx(0.3, abs=0.08))


@pytest.mark.parametrize("seed", range(5))
def test_a_driver_with_no_effect_does_nothing_and_says_so(seed):
    prices = np.exp(np.random.default_rng(seed).normal(0, 0.08, 16).cumsum())
    result = paxcast.forecast(city(), 7, drivers=steps("fuel", *zip(range(0, 480, 30), prices, strict=True)), **QUICK)
    assert_frame_equal(result.table.drop("drivers"), paxcast.forecast(city(), 7, **QUICK).table)
    assert any("fuel did nothing" in note and "--elasticity fuel=" in note for note in result.notes)


@pytest.mark.parametrize("every", ["1d", "1w"])
def test_scenarios_stand_beside_the_base_under_the_elasticity_that_was_set(every):
    plans = steps("fare", (400, 3.0), (400, 2.0), scenario=["rise", "freeze"])
    given = {
        "drivers": steps("fare", (0, 2.0), (434, 2.2)),
        "elasticity": "Fare=-0.3",
        "scenario": plans,
        "every": every,
    }
    result = paxcast.forecast(city(), "6w", **given, **(QUICK if every == "1d" else {}))
    sums = dict(result.table.filter(TIME >= day(441)).group_by("scenario").agg(pl.sum("mean")).rows())
    assert [sums[name] / sums["freeze"] for name in ("base", "rise")] == pytest.approx([1.1**-0.3, 1.5**-0.3], rel=1e-4)
    assert result.details["drivers"]["source"].to_list() == ["set"]
    totals = result.details["totals"].filter(scope="network", period="month", scenario="rise")
    assert totals["mean"].sum() == pytest.approx(result.table.filter(scenario="rise")["mean"].sum(), rel=1e-4)
    assert "freeze" in result.plot("scenarios").html()


def test_a_change_of_days_ago_is_not_counted_twice_nor_in_a_backtest():
    fares = steps("fare", (0, 2.0), (416, 4.0))
    given = {"drivers": fares, "elasticity": {"fare": -0.5}, **QUICK}
    ahead = paxcast.forecast(under(fares, -0.5), 7, **given).table["mean"].sum()
    assert ahead / paxcast.forecast(city(), 7, **QUICK).table["mean"].sum() == pytest.approx(2**-0.5, rel=0.001)
    tested, plain = (
        paxcast.backtest(data, 7, start=day(406), **own) for data, own in ((under(fares, -0.5), given), (city(), QUICK))
    )
    assert tested.scores["overall"]["wmape"][0] == pytest.approx(plain.scores["overall"]["wmape"][0], rel=0.2)


def test_a_timetable_that_stops_short_repeats_its_last_week():
    counts = flows(14)
    trains = counts.select(TIME.unique()).with_columns(trains=pl.when(TIME.dt.hour() < 22).then(20).otherwise(4))
    result = paxcast.forecast(counts, drivers=trains, elasticity="trains=0.4", **QUICK).table
    assert_frame_equal(result["mean", "usual"], paxcast.forecast(counts, **QUICK).table["mean", "usual"], rel_tol=1e-4)


def test_a_pair_takes_the_mean_of_its_ends_and_a_saved_model_keeps_its_drivers(tmp_path):
    pairs = flows(8).select("time", origin="station", destination=pl.lit("A"), trips="inflow")
    fares = pl.DataFrame({"time": [MONDAY, MONDAY + timedelta(8)], "station": "B", "fare": [1, 4]})
    paxcast.fit(pairs, drivers=fares, elasticity="fare=-1", out=tmp_path / "m", **QUICK)
    plain, dearer = (
        paxcast.forecast(pairs, model=model).table.filter(destination="A", step=5)["mean"]
        for model in ("usual-day", tmp_path / "m")
    )
    assert (dearer / plain).to_list() == pytest.approx([1, 0.5, 1], rel=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"elasticity": "fare=-0.3"}, "Give --drivers"),
        ({"elasticity": "fare"}, "like fare=-0.3"),
        ({"drivers": pl.DataFrame({"date": [MONDAY], "fare": ["dear"]})}, "no drivers"),
    ],
)
def test_mistakes_are_refused_with_the_remedy(options, words):
    with pytest.raises(paxcast.PaxcastError, match=words):
        paxcast.forecast(flows(3), **options, **QUICK)


def test_a_drivers_name_is_the_same_in_any_letter_case_and_a_total_row_is_left_out(tmp_path):
    (tmp_path / "fares.csv").write_text("Date,FARE\n2024-03-01,2\nTotal,2\n")
    plans = pl.DataFrame({"scenario": ["double"], "date": [MONDAY], "Fare": [4]})
    rows = paxcast.forecast(
        flows(3), 1, drivers=tmp_path / "fares.csv", scenario=plans, elasticity="fare=-1", **QUICK
    ).table
    assert rows.filter(scenario="double")["mean"].sum() == pytest.approx(rows.filter(scenario="base")["mean"].sum() / 2)
