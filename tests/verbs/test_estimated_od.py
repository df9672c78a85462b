from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from toy import scaled

import paxcast
from paxcast.core.network import Network
from paxcast.models.gravity import Journeys, fit_deterrence
from paxcast.models.network_priors import network_priors
from paxcast.models.od_estimation import ODEstimator
from paxcast.simulate import simulate_city

SECTION = ["from_station", "to_station", "time"]


@pytest.fixture(scope="module")
def city():
    return simulate_city(days=10, stations=16, slot_minutes=30, opening_day=0)


def last_day(city):
    return datetime.combine(city.end.date() - timedelta(1), time())


def ahead(city, *dropped, **options):
    history = city.flows.filter(pl.col("time") < last_day(city)).drop(dropped)
    return paxcast.forecast(history, **{"od": True, "links": city.links, "model": "usual-day"} | options)


def against_truth(city, result):
    """The loads' WMAPE, and the share of them inside their intervals."""
    rows = result.details["loads"].join(city.section_loads, on=SECTION, suffix="_true")
    true = pl.col("passengers_true")
    error = (pl.col("passengers") - true).abs().sum() / true.sum()
    return rows.select(error, true.is_between("lower", "upper").mean()).row(0)


def test_trips_add_up_to_the_entries_and_load_the_sections(city):
    result = ahead(city, train_capacity=500)
    entries = result.counted.table.filter(direction="inflow")
    both = result.table.group_by("time", station="origin").agg(pl.sum("mean")).join(entries, on=["station", "time"])
    assert len(both) == len(entries) and np.allclose(both["mean"], both["mean_right"], rtol=1e-3, atol=0.01)
    error, inside = against_truth(city, result)
    assert error < 0.3 and inside > 0.75
    assert result.table["estimated"].all() and result.details["loads"]["estimated"].all()
    assert result.details["loads"]["trains_needed"].max() > 0
    assert any("estimated from entries, exits and links" in note for note in result.notes)


@pytest.mark.parametrize(("dropped", "words"), [("outflow", "evening's entries"), ("inflow", "evening's exits")])
def test_one_direction_is_enough_and_says_so(city, dropped, words):
    result = ahead(city, dropped)
    assert against_truth(city, result)[0] < 0.4
    assert any(words in note for note in result.notes)


def test_a_survey_brings_the_pairs_nearer_the_truth(city):
    earlier = city.od.filter(pl.col("time") < last_day(city)).group_by("origin", "destination").agg(pl.sum("trips"))
    sample = earlier.with_columns(
        trips=np.random.default_rng(0).binomial(earlier["trips"].sort(), 0.1)[earlier["trips"].rank("ordinal") - 1]
    )
    true = city.od.filter(pl.col("time") >= last_day(city)).group_by("origin", "destination").agg(pl.sum("trips"))

    def error(**options):
        rows = ahead(city, **options).table.group_by("origin", "destination").agg(pl.sum("mean"))
        return (
            rows.join(true, on=["origin", "destination"]).select((pl.col("mean") - pl.col("trips")).abs().sum()).item()
        )

    assert error(survey=sample) < 0.8 * error()
    with pytest.raises(paxcast.DataError, match="--survey has no trips"):
        ahead(city, survey=sample.with_columns(origin=pl.lit("elsewhere")))
    assert any("--survey is not used" in note for note in ahead(city, survey=sample, od=None).notes)


def test_a_backtest_sees_no_future_and_scores_only_what_was_counted(city):
    noon = last_day(city) + timedelta(hours=12)
    first, second = (
        paxcast.backtest(
            table,
            2,
            start=noon - timedelta(hours=2),
            end=noon + timedelta(hours=2),
            od=True,
            links=city.links,
            model="usual-day",
        )
        for table in (city.flows, scaled(city.flows, pl.col("time") >= noon, 1000))
    )
    for rows in (lambda result: result.table, lambda result: result.details["loads"]):
        assert_frame_equal(*(rows(result).filter(pl.col("cutoff") <= noon) for result in (first, second)))
    assert "actual" not in first.table.columns and "direction" in first.scores


def test_only_narrows_the_rows_and_moves_no_number(city):
    name = city.stations["station"][3]
    whole = ahead(city, horizon=4).table.filter((pl.col("origin") == name) | (pl.col("destination") == name))
    assert_frame_equal(ahead(city, horizon=4, only=name).table, whole)


def test_daily_counts_a_saved_model_and_every_output_work(city, tmp_path):
    options = {"od": True, "links": city.links, "every": "1d", "model": "usual-day"}
    paxcast.fit(city.flows, "2d", **options).save(tmp_path / "city.paxcast")
    saved = paxcast.forecast(city.flows, "2d", model=tmp_path / "city.paxcast", out=tmp_path / "od.csv")
    direct = paxcast.forecast(city.flows, "2d", out=tmp_path / "od.xlsx", report=tmp_path / "od.html", **options)
    assert_frame_equal(saved.table, direct.table)
    assert pl.read_csv(tmp_path / "od.loads.csv")["estimated"].all()
    assert "Section loads" in (tmp_path / "od.html").read_text(encoding="utf-8")


def test_counts_without_links_are_refused_with_the_remedy(city):
    with pytest.raises(paxcast.OptionError, match="add --links"):
        paxcast.forecast(city.flows, od=True)
    with pytest.raises(paxcast.OptionError, match="--train-capacity"):
        ahead(city, od=None, train_capacity=500)


def one_line(size):
    names = [f"{number:02}" for number in range(size)]
    links = pl.DataFrame({"from_station": names[:-1], "to_station": names[1:], "line": "red", "minutes": 3})
    return Journeys.of(Network(pl.DataFrame({"station": names}), links))


def test_the_pull_of_time_is_recovered_from_trips():
    journeys, sizes = one_line(30), np.random.default_rng(0).uniform(20, 200, 30)
    trips = np.outer(sizes, sizes[::-1]) * np.exp(-0.06 * journeys.minutes) * (1 - np.eye(30))
    assert fit_deterrence(journeys, trips, np.zeros(4))[:2] == pytest.approx([-0.6, 0], abs=0.05)


@pytest.mark.parametrize("decay", [0.015, 0.04])
def test_the_trip_length_is_found_from_the_lag(decay):
    journeys, priors = one_line(25), network_priors()
    matrix = np.exp(-decay * journeys.minutes) * (1 - np.eye(25))
    minute, day = np.arange(1440), np.zeros((1440, 2, 25))
    rate = np.exp(-(((minute - 400) / 60) ** 2)) + np.exp(-(((minute - 950) / 90) ** 2))
    for origin, destination in np.ndindex(matrix.shape):
        day[:, 0, origin] += rate * matrix[origin, destination]
        lag = round(journeys.minutes[origin, destination] * priors.lag_over_routed)
        day[:, 1, destination] += np.roll(rate, lag) * matrix[origin, destination]
    day = day.reshape(48, 30, 2, 25).sum(1)
    trips = ODEstimator.fit(journeys, day[None], 30, priors).balance(day[:, 0], day[:, 1]).total()
    assert np.average(journeys.minutes, weights=trips) == pytest.approx(
        np.average(journeys.minutes, weights=matrix), rel=0.02
    )


def test_exits_that_cannot_follow_the_entries_give_finite_trips():
    journeys, day = one_line(10), np.zeros((24, 2, 10))
    day[15:18, 0], day[6:8, 1, 0] = 1000, 5
    estimator = ODEstimator.fit(journeys, day[None], 60, network_priors())
    assert estimator.trip_minutes is None
    assert estimator.balance(day[:, 0], day[:, 1]).total().sum(1) == pytest.approx(3000, rel=1e-3)
