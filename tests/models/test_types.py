import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import paxcast
from paxcast.core.errors import OptionError
from paxcast.core.spans import parse_hours
from paxcast.models.types import LAND_USES, Peaks, pair_types, station_types
from paxcast.simulate import simulate_city

HOURS = np.arange(24) * 60


@pytest.fixture(scope="module")
def workday():
    """The mean workday [hour, station, direction] of a simulated city, and its true land uses."""
    city = simulate_city(seed=7, days=19, stations=45, slot_minutes=60, opening_day=-365)
    flows = city.flows.filter(pl.col("time").dt.weekday() <= 5)
    station = flows["station"].cast(pl.Enum(city.stations["station"])).to_physical()
    profiles = np.zeros((24, 45, 2))
    np.add.at(profiles, (flows["time"].dt.hour(), station), flows.select("inflow", "outflow").to_numpy() / 15)
    return profiles, city.stations["land_use"]


def test_names_match_the_simulated_land_uses(workday):
    profiles, truth = workday
    types = station_types(profiles, HOURS, 60)
    assert (types.table["land_use"] == truth).mean() > 0.9
    assert set(types.table["land_use"]) == set(LAND_USES)
    assert list(types.silhouette) == list(range(2, 11))


@pytest.mark.parametrize(("index", "direction"), [(0, "inflow"), (1, "outflow")])
def test_one_direction_still_tells_homes_from_offices(workday, index, direction):
    profiles, truth = workday
    found = station_types(profiles[:, :, [index]], HOURS, 60, [direction]).table["land_use"]
    for use in ("residential", "office"):
        assert set(found.filter(truth == use)) == {use}


def peaks(text):
    return Peaks.of(parse_hours(text, "--peaks"))


@pytest.mark.parametrize(
    ("text", "hours"), [("17-19,12-13,7-10", [3, 2]), ("7-10", [3, 0]), ("16-20", [0, 4]), ("17-19,7-10", [3, 2])]
)
def test_any_number_of_peaks_gives_a_morning_and_an_evening(text, hours):
    assert peaks(text).overlap(HOURS, 60).sum(1).tolist() == hours


@pytest.mark.parametrize("text", ["7-9,12-13,17-19", "7-9"])
def test_models_that_use_types_take_any_number_of_peaks(text):
    city = simulate_city(days=9, stations=12, slot_minutes=60, opening_day=9)
    settings = {"od-lightgbm": {"rounds": 3}}
    result = paxcast.forecast(city.od, 2, model="od-lightgbm", settings=settings, peaks=text, stations=city.stations)
    assert result.table["mean"].sum() > 0
    assert set(result.details["new_stations"]["land_use"]) <= set(LAND_USES)


def test_peaks_can_be_moved_for_a_later_city(workday):
    profiles, _ = workday
    later = station_types(np.roll(profiles, 2, axis=0), HOURS, 60, peaks=peaks("09:00-11:00, 19-21"))
    assert later.table["land_use"].equals(station_types(profiles, HOURS, 60).table["land_use"])


def test_a_slot_that_straddles_a_peak_counts_in_part():
    types = station_types(np.ones((24, 1, 2)), HOURS, 60, peaks=peaks("07:30-09:00,17:00-17:15"))
    assert types.table.select("morning_in", "evening_out").row(0) == pytest.approx((1.5 / 24, 0.25 / 24))


@pytest.mark.parametrize("text", ["9-7,17-19", "7-18,17-19", "morning"])
def test_unusable_peaks_are_refused(text):
    with pytest.raises(OptionError, match="--peaks"):
        peaks(text)


def test_daily_data_gets_scale_alone_and_a_station_without_counts_no_type():
    totals = np.array([100, 110, 120, 9000, 9100, 9200, 0, np.nan]).reshape(1, -1, 1)
    table = station_types(totals, [0], 1440, ["inflow"]).table
    expected = [("unknown", "small", 0)] * 3 + [("unknown", "large", 1)] * 3 + [(None, None, None)] * 2
    assert table.select("land_use", "scale", "group").rows() == expected


def test_pair_types_recover_three_planted_shapes():
    rng = np.random.default_rng(0)
    shapes = np.ones((3, 24))
    shapes[0, 7:9] = shapes[2, 17:19] = 15
    truth = rng.integers(0, 3, (20, 20))
    profiles = rng.poisson(20 * shapes[truth].transpose(2, 0, 1))
    profiles[:, 0], truth[0] = 0, -1
    types = pair_types(profiles, HOURS, 60)
    assert types.names == ["morning", "off-peak", "evening"]
    assert (types.labels == truth).all()
    assert list(types.silhouette) == list(range(2, 16))


@settings(max_examples=15)
@given(st.integers(1, 6).flatmap(lambda count: arrays(int, (24, count, 2), elements=st.integers(0, 3))))
def test_tiny_or_empty_networks_type_exactly_those_with_counts(profiles):
    table = station_types(profiles, HOURS, 60).table
    assert table["group"].is_not_null().to_list() == profiles.any((0, 2)).tolist()
    pairs = pair_types(profiles, HOURS, 60)
    assert ((pairs.labels >= 0) == profiles.any(0)).all()
    assert pairs.labels.max() < len(pairs.names)


def test_hangzhous_commuter_stations_are_found(real_data):
    flows = pl.read_parquet(real_data / "hangzhou" / "flows.parquet").filter(pl.col("time").dt.weekday() <= 5)
    profiles = np.zeros((24, 81, 2))
    at = flows["time"].dt.hour(), flows["station"].cast(pl.String).cast(int)
    np.add.at(profiles, at, flows.select("inflow", "outflow").to_numpy())
    table = station_types(profiles, HOURS, 60).table
    assert (table.filter(land_use="residential").select(pl.col("morning_in") / pl.col("morning_out")).min().item()) > 2
    assert (table.filter(land_use="office").select(pl.col("morning_out") / pl.col("morning_in")).min().item()) > 2
