from datetime import datetime
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paxcast.core.errors import DataError, OptionError
from paxcast.models.loads import section_loads
from paxcast.models.routing import route
from paxcast.simulate import simulate_city

TIMES = [datetime(2025, 3, 3, 8, minute) for minute in range(0, 60, 10)]


def network(**lines):
    """Each line is (its stations as letters, minutes a link)."""
    rows = [(a, b, line, minutes) for line, (stops, minutes) in lines.items() for a, b in pairwise(stops)]
    return pl.DataFrame(rows, ["from_station", "to_station", "line", "minutes"], orient="row")


CROSS = network(red=("ABC", 5), blue=("DBE", 5))


def one_flow(slot, origin, destination):
    trips = np.zeros((6, 5, 5))
    trips[slot, "ABCDE".index(origin), "ABCDE".index(destination)] = 100
    return trips


def loaded(loads):
    rows = loads.section_table(TIMES).filter(pl.col("passengers") > 1e-3).rows()
    return {(a + b, time.minute): round(passengers) for a, b, _, time, passengers in rows}


def test_a_trip_loads_a_section_when_it_gets_there():
    # Minutes from the gate: leaves A at 4, reaches B at 9, leaves B at 13.
    loads = section_loads(route(CROSS, "ABCDE"), one_flow(1, "A", "E"), 10)
    assert loaded(loads) == {("AB", 10): 60, ("AB", 20): 40, ("BE", 20): 70, ("BE", 30): 30}
    assert loads.transfer_table(TIMES)["station"].unique().to_list() == ["B"]
    assert loads.transfers[:, 0] == pytest.approx([0, 10, 90, 0, 0, 0], abs=1e-3)


def test_exit_stamps_load_earlier_slots():
    # The trip takes 19 minutes, so it left A 15 minutes before its stamp and B 6 before.
    loads = section_loads(route(CROSS, "ABCDE"), one_flow(4, "A", "E"), 10, stamp="exit")
    assert loaded(loads) == {("AB", 20): 50, ("AB", 30): 50, ("BE", 30): 60, ("BE", 40): 40}


def test_rising_demand_enters_late_in_its_slot():
    # Entries at 2t a minute leave A 4 minutes on, so those of minutes 16 to 26 load the slot from 20.
    trips = sum(one_flow(slot, "A", "B") * (2 * slot + 1) for slot in range(6))
    assert loaded(section_loads(route(CROSS, "ABCDE"), trips, 10))["AB", 20] == pytest.approx(26**2 - 16**2, abs=1)


def test_measured_ride_times_stretch_the_path():
    routes, measured = route(CROSS, "ABCDE"), np.full((5, 5), np.nan)
    measured[0, 4] = 38
    loads = section_loads(routes, one_flow(0, "A", "E") + one_flow(0, "C", "B"), 10, measured_minutes=measured)
    assert loaded(loads) == {("AB", 0): 20, ("AB", 10): 80, ("BE", 20): 40, ("BE", 30): 60} | {
        ("CB", 0): 60,
        ("CB", 10): 40,
    }
    assert (routes.slots_under_way(10), routes.slots_under_way(10, measured)) == (2, 4)


def test_daily_trips_stay_in_their_day():
    assert loaded(section_loads(route(CROSS, "ABCDE"), one_flow(1, "A", "C"), 1440)) == {
        ("AB", 10): 100,
        ("BC", 10): 100,
    }


def test_the_penalty_decides_between_a_change_and_a_longer_ride():
    links = network(slow=("AXC", 6), first=("AB", 4), second=("BC", 4))
    assert [route(links, "AC", penalty).transfers[0, 1] for penalty in (0, 3.9, 4.1)] == [1, 1, 0]


@pytest.mark.parametrize(("longer", "share"), [(0, 1 / 2), (2, 1 / 3), (4, 1 / 5), (7, 0)])
def test_a_path_that_is_nearly_as_quick_gets_some_of_the_riders(longer, share):
    routes = route(network(north=("ABC", 10), south=("ADC", 10 + longer / 2)), "ABCDE")
    by_section = section_loads(routes, one_flow(0, "A", "C"), 1440).section_table(TIMES)
    riders = dict(by_section.filter(from_station="A").group_by("to_station").agg(pl.sum("passengers")).rows())
    assert riders == pytest.approx({"B": 100 * (1 - share), "D": 100 * share}, abs=0.01)


def test_two_lines_on_one_track_are_not_two_paths():
    routes = route(network(red=("ABC", 10), pink=("ABC", 10), south=("ADC", 10)), "ABCDE")
    assert loaded(section_loads(routes, one_flow(0, "A", "C"), 1440))["AD", 0] == 50


def test_capacity_gives_load_factor_and_trains_needed():
    links = CROSS.with_columns(capacity=pl.when(line="red").then(720))
    loads = section_loads(route(links, "ABCDE"), one_flow(1, "A", "E"), 10)
    table = loads.section_table(TIMES, train_capacity=30).filter(pl.col("passengers") > 0)
    assert table["load_factor"].round(3).to_list() == [0.5, 0.333, None, None]
    assert table.select("trains_needed", "trains_per_hour").rows() == [(2, 12), (2, 12), (3, 18), (1, 6)]
    with pytest.raises(OptionError, match="--train-capacity"):
        loads.section_table(TIMES, train_capacity=0)


def test_lines_that_share_track_are_one_section():
    routes = route(network(red=("ABC", 2), blue=("BCD", 2)).with_columns(capacity=100), "ABCD")
    assert routes.sections.filter(from_station="C", to_station="B").select("line", "capacity").rows() == [
        ("red|blue", 200)
    ]
    assert (routes.transfers[1, 3], routes.transfers[0, 3]) == (0, 1)


def test_a_footpath_is_a_change_and_no_section():
    routes = route(network(red=("AB", 2), walk=("BC", 3), blue=("CD", 2)), "ABCD")
    assert routes.sections.height == 4
    assert routes.transfers[[0, 1], 3].tolist() == [1, 0]


def test_trips_with_no_path_are_reported():
    routes = route(network(red=("ABCD", 2)), "ABCDE")
    loads = section_loads(routes, one_flow(2, "E", "A"), 10)
    assert np.isinf(routes.minutes).sum() == 8
    assert (routes.minutes[4, 0], routes.transfers[4, 0]) == (np.inf, -1)
    assert loads.unrouted.tolist() == [0, 0, 100, 0, 0, 0]
    assert "links at: E" in loads.notes[0]
    assert "100 trips have no path" in loads.notes[1]


def test_links_that_match_no_station_load_nothing():
    loads = section_loads(route(network(red=("XY", 2)), "ABCDE"), one_flow(2, "E", "A"), 10)
    assert (loads.passengers.sum(), loads.unrouted.sum()) == (0, 100)


def test_lines_are_inferred_from_the_order_of_rows_or_from_numbers():
    truth = route(CROSS, "ABCDE").transfers
    assert (route(CROSS.drop("line", "minutes"), "ABCDE").transfers == truth).all()
    numbers = dict(zip("ABCDE", ("01", "02", "03", "10", "11"), strict=True))
    shuffled = CROSS.select(pl.col("from_station", "to_station").replace(numbers))[[0, 2, 1, 3]]
    assert (route(shuffled, list(numbers.values())).transfers == truth).all()


@pytest.mark.parametrize("links", [CROSS.clear(), CROSS.with_columns(minutes=-1)])
def test_unusable_links_are_refused(links):
    with pytest.raises(DataError):
        route(links, "ABCDE")


lines = st.tuples(st.lists(st.sampled_from("ABCDEFG"), min_size=2, max_size=6, unique=True), st.integers(1, 9))


@given(st.lists(lines, min_size=1, max_size=4))
def test_paths_are_as_quick_as_a_plain_search_finds(drawn):
    # With the penalty at the four minutes that a change takes, the cheapest path is also the quickest.
    links = network(**{f"line {i}": line for i, line in enumerate(drawn)})
    routes = route(links, "ABCDEFG", transfer_penalty=4)
    best = np.full((7, 7), np.inf)
    for stops, minutes in drawn:
        for i, a in enumerate(stops):
            for j, b in enumerate(stops):
                cell = "ABCDEFG".index(a), "ABCDEFG".index(b)
                best[cell] = min(best[cell], 4 + abs(i - j) * minutes)
    for via in range(7):
        best = np.minimum(best, best[:, [via]] + best[[via]])
    assert routes.minutes == pytest.approx(np.where(np.eye(7), 0, best + 1))

    trips = np.zeros((routes.slots_under_way(5) + 1, 7, 7))
    trips[0] = np.arange(49).reshape(7, 7)
    loads, quickest = (
        section_loads(each, trips, 5) for each in (routes, route(links, "ABCDEFG", 4, nearly_as_quick=0))
    )
    assert quickest.transfers.sum() == pytest.approx((trips[0] * routes.transfers.clip(0)).sum(), rel=1e-5)
    routed = trips[0] * np.isfinite(routes.minutes)
    for i, station in enumerate("ABCDEFG"):
        leaving, arriving = (
            loads.passengers[:, (routes.sections[end] == station).to_numpy()].sum()
            for end in ("from_station", "to_station")
        )
        assert leaving - arriving == pytest.approx(routed[i].sum() - routed[:, i].sum(), abs=1e-2)


@pytest.mark.parametrize("stamp", ["entry", "exit"])
@pytest.mark.parametrize("minutes", [15, 60])
def test_loads_from_the_true_od_are_within_five_percent_of_the_true_loads(stamp, minutes):
    city = simulate_city(seed=1, days=7, opening_day=3, slot_minutes=minutes)
    names = city.stations["station"].to_list()
    times = np.arange(city.start, city.end, np.timedelta64(minutes, "m"))
    od = city.od if stamp == "entry" else city.od_by_exit
    trips = np.zeros((len(times), len(names), len(names)))
    ends = (od[end].cast(pl.Enum(names)).to_physical() for end in ("origin", "destination"))
    trips[np.searchsorted(times, od["time"]), *ends] = od["trips"]
    # The simulated riders all take the quickest path.
    table = section_loads(route(city.links, names, nearly_as_quick=0), trips, minutes, stamp=stamp).section_table(times)
    both = table.join(city.section_loads, on=["from_station", "to_station", "line", "time"], how="left").fill_null(0)
    assert (both["passengers"] - both["passengers_right"]).abs().sum() < 0.05 * city.section_loads["passengers"].sum()
