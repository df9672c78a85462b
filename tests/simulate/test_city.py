from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from paxcast.core.errors import OptionError
from paxcast.simulate import large_flows, simulate_city, write_large_od

DAY, HOUR = pl.col("time").dt.date(), pl.col("time").dt.hour()


@pytest.fixture(scope="module")
def city():
    return simulate_city()


def total(flows, *conditions, column="inflow"):
    return flows.filter(*conditions)[column].sum()


def test_a_seed_gives_one_city():
    first, again, other = (simulate_city(seed, 2, stations=12, daily_entries=200).flows for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(12, 40), st.sampled_from([5, 15, 60, 1440]))
def test_flows_and_od_are_counts_of_the_fare_records(seed, stations, slot_minutes):
    city = simulate_city(seed, 2, stations=stations, daily_entries=100, slot_minutes=slot_minutes, opening_day=1)
    slot = pl.col("time").dt.truncate(f"{slot_minutes}m")
    assert city.stations["station"].n_unique() == stations
    for gate, direction, od in (("entry", "inflow", city.od), ("exit", "outflow", city.od_by_exit)):
        trips = city.trips().select(origin="entry_station", destination="exit_station", time=f"{gate}_time")
        counted = trips.filter(pl.col("time") < city.end).group_by("origin", "destination", slot).len("trips")
        assert_frame_equal(counted, od, check_row_order=False, check_dtypes=False)
        taps = city.taps().filter(pl.col("time") < city.end, direction=gate).group_by("station", slot).len(direction)
        flows = city.flows.select("station", "time", direction).filter(pl.col(direction) > 0)
        assert_frame_equal(taps, flows, check_row_order=False, check_dtypes=False)


def test_a_card_is_on_one_train_at_a_time(city):
    trips = city.trips(1).sort("card", "entry_time")
    assert trips.filter(pl.col("entry_time") < pl.col("exit_time").shift().over("card")).is_empty()
    assert trips.filter(pl.col("entry_station") == pl.col("exit_station")).is_empty()


def test_homes_empty_in_the_morning_and_offices_fill(city):
    morning = city.flows.filter(HOUR.is_in([7, 8]), city.start.date() == DAY).join(city.stations, on="station")
    balance = dict(morning.group_by("land_use").agg(pl.col("inflow").sum() / pl.col("outflow").sum()).rows())
    assert balance["residential"] > 3 > balance["mixed"] > 0.4 > balance["office"]


def test_the_holiday_has_no_rush_hour(city):
    holiday = city.calendar["date"].item()
    assert holiday.weekday() < 5
    assert total(city.flows, holiday == DAY, HOUR == 7) < 0.4 * total(city.flows, city.start.date() == DAY, HOUR == 7)


def test_crowds_come_before_an_event_and_leave_after(city):
    assert city.events["start"][-1].date() == city.end.date()
    venue = city.flows.filter(station=city.venue)
    day = city.events["start"][0].date()
    for hour, column in ((18, "outflow"), (21, "inflow")):
        crowded, usual = (total(venue, d == DAY, hour == HOUR, column=column) for d in (day, day - timedelta(1)))
        assert crowded - usual > 0.1 * city.events["attendance"][0]


def test_rain_lowers_demand(city):
    hourly = city.flows.filter(HOUR < 17).group_by(pl.col("time").dt.truncate("1h")).agg(pl.col("inflow").sum())
    usual = pl.col("inflow").median().over(HOUR, pl.col("time").dt.weekday())
    ratios = hourly.with_columns(ratio=pl.col("inflow") / usual).join(city.weather, on="time")
    assert ratios.filter(pl.col("precipitation") > 2)["ratio"].median() < 0.93


def test_a_closure_moves_riders_to_the_neighbours(city):
    station, start, end = city.closures.row(0)
    shut, before = DAY.is_between(start, end), DAY.is_between(start - timedelta(7), end - timedelta(7))
    ends = city.links.filter(pl.any_horizontal(pl.col("from_station", "to_station") == station))
    near = pl.col("station").is_in([*ends["from_station"], *ends["to_station"]]) & (pl.col("station") != station)
    assert total(city.flows.filter(station=station), shut) == 0
    moved = total(city.flows, near, shut) - total(city.flows, near, before)
    assert 0.3 < moved / total(city.flows.filter(station=station), before) < 1


def test_the_new_line_has_no_rows_until_it_opens_and_then_grows(city):
    assert city.opening > city.end.date()
    assert set(city.stations["station"]) - set(city.flows["station"]) == set(city.new_stations)
    opened = simulate_city(days=35, stations=12, daily_entries=1000, opening_day=7)
    new = opened.flows.filter(pl.col("station").is_in(opened.new_stations))
    assert new["time"].min().date() == opened.opening
    weeks = new.group_by_dynamic("time", every="1w").agg(pl.col("inflow").sum())["inflow"]
    assert weeks[-1] > 1.3 * weeks[0]


def test_written_tables_read_back(tmp_path):
    city = simulate_city(days=7, stations=12, daily_entries=100)
    paths = city.write(tmp_path)
    assert pl.read_parquet(paths["flows"]).equals(city.flows)
    assert pl.read_csv(paths["events"], try_parse_dates=True).equals(city.events)


@pytest.mark.parametrize("options", [{"stations": 3}, {"days": 0}, {"slot_minutes": 7}])
def test_impossible_cities_are_refused(options):
    with pytest.raises(OptionError):
        simulate_city(**options)


def test_large_tables_have_the_size_asked_for(tmp_path):
    flows = large_flows(stations=20, days=3, slot_minutes=30).collect()
    assert flows.height == flows.select("station", "time").n_unique() == 20 * 3 * 34
    od = pl.read_parquet(write_large_od(tmp_path / "od.parquet", stations=40, days=2, daily_entries=1000))
    assert [path.name for path in tmp_path.iterdir()] == ["od.parquet"]
    assert od["trips"].min() == 1
    assert od.height < 0.5 * 40 * 40 * 2 * 68
    assert np.isclose(od["trips"].sum(), 40 * 2 * 1000, rtol=0.15)
