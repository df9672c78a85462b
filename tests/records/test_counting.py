import json
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import paxcast
from paxcast.cli.ingest import ingest as command
from paxcast.core.errors import DataError, OptionError
from paxcast.records.pairing import _by_card
from paxcast.simulate import simulate_city

TAPS = "card,time,station,direction\n"
TRIPS = "card,entry_time,entry_station,exit_time,exit_station\n"


def on_friday(text):
    return text.replace("@", "2012-10-05 ").replace("%", "2012-10-06 ").encode()


def at(hour, minute=0, day=5):
    return datetime(2012, 10, day, hour, minute)


@pytest.fixture
def run(tmp_path):
    return lambda *texts, **flags: paxcast.ingest([on_friday(text) for text in texts], tmp_path / "city", **flags)


def passages(result, side):
    rows = result.flows().filter(pl.col(side) > 0).select("station", "time", side).collect().rows()
    return {(station, time): count for station, time, count in rows}


def od(result):
    return {tuple(key): trips for *key, trips in result.od().collect().rows()}


def ledger(result):
    saved = json.loads((result.folder / "cleaning.json").read_text())
    assert saved["read"] == saved["kept"] + sum(saved["dropped"].values())
    return {"kept": saved["kept"], **saved["dropped"]}


def test_a_top_up_an_entry_and_two_exits_are_one_trip_with_every_row_accounted_for(run, tmp_path):
    text = TAPS + "c,@07:59,5,top-up\nc,@08:00,5,entry\n\nc,@08:20,6,exit\nc,@08:50,7,exit\n"
    result = run(text, rejects=tmp_path / "rejects.csv")
    assert od(result) == {("5", "6", at(8)): 1}
    assert ledger(result) == {"kept": 2, "not_at_a_gate": 1, "no_entry": 1}
    assert passages(result, "outflow") == {("6", at(8, 15)): 1, ("7", at(8, 45)): 1}
    assert pl.read_csv(tmp_path / "rejects.csv").rows() == [("table 1", 2, "not_at_a_gate"), ("table 1", 6, "no_entry")]


@pytest.mark.parametrize("runs", [[(0, 1)], [(0,), (1,)], [(1,), (0,)]])
def test_a_ride_across_midnight_in_two_files_is_one_friday_trip(run, runs):
    files = [TAPS + "c,@23:50,A,in\n", TAPS + "c,%00:20,B,out\n"]
    for chosen in runs:
        result = run(*(files[number] for number in chosen))
    assert od(result) == {("A", "B", at(23, 45)): 1}
    assert passages(result, "outflow") == {("B", at(0, 15, day=6)): 1}
    assert ledger(result) == {"kept": 2}


@pytest.mark.parametrize("end", ["24:20:00", "00:20:00"])
def test_one_date_may_serve_both_ends_of_a_night_ride(run, end):
    result = run(f"card,date,entry_time,origin,exit_time,destination\nc,2012-10-05,23:50:00,A,{end},B\n")
    assert passages(result, "outflow") == {("B", at(0, 15, day=6)): 1} and ledger(result) == {"kept": 1}


def test_a_lost_exit_or_an_odd_ride_is_in_the_flows_and_not_the_od(run):
    rows = "a,@08:00,A,,\nb,@08:00,A,@08:00:59,A\nc,@08:00,A,@11:00:01,B\nd,@08:00,A,@11:00,B\ne,@08:00,A,@08:01,B\n"
    result = run(TRIPS + rows + "f,@08:00,A,1900-01-01 00:00,B\ng,soon,A,@08:01,B\nh,,,@08:01,B\n")
    assert ledger(result) == dict(kept=2, no_exit=1, ride_too_short=1, ride_too_long=1, missing_field=2, no_entry=1)  # noqa: C408
    assert passages(result, "inflow") == {("A", at(8)): 6}
    assert passages(result, "outflow") == {("A", at(8)): 1, ("B", at(8)): 3, ("B", at(11)): 2}
    assert od(result) == {("A", "B", at(8)): 2}


@pytest.mark.parametrize("runs", [[(0, 0, 1)], [(0,), (1,), (0,)], [(1,), (0,)]])
def test_a_repeated_file_and_overlapping_exports_count_once(run, runs):
    # The first export was made while b was still riding.
    files = [TRIPS + "a,@08:00,A,@08:10,B\nb,@08:05,A,,\n", TRIPS + "a,@08:00,A,@08:10,B\nb,@08:05,A,@08:40,B\n"]
    for chosen in runs:
        result = run(*(files[number] for number in chosen))
    assert passages(result, "inflow") == {("A", at(8)): 2} and od(result) == {("A", "B", at(8)): 2}
    assert ledger(result).keys() == {"kept", "duplicate"}


def test_equal_rows_without_cards_are_different_people_but_not_twice(run):
    text = "time,station\n@08:01,A\n@08:01,A\n@08:02,A\n"
    result = run(text, text)
    assert passages(result, "inflow") == {("A", at(8)): 3} and (ledger(result), result.already_there) == (
        {"kept": 3},
        3,
    )


def test_a_number_that_all_paper_tickets_share_is_no_card(run):
    result = run(TAPS + "0000,@08:00,A,in\n0000,@08:20,B,out\n" * 30)
    assert ledger(result) == {"kept": 0, "no_exit": 30, "no_entry": 30}


def test_an_entry_only_system_has_flows_and_no_od(run):
    result = run("card,time,station,type\na,@08:01,A,Subway\nb,@08:01,M15,Bus\na,@18:00,B,Subway\n")
    assert ledger(result) == {"kept": 2, "not_at_a_gate": 1}
    assert not (result.folder / "od.parquet").exists() and "outflow" not in result.flows().collect().columns
    with pytest.raises(DataError, match="no exits"):
        result.od()


def test_tides_fare_transactions(run):
    result = run(
        "transaction_id,service_date,event_timestamp,fare_action,vehicle_id,stop_id,num_riders,token_id\n"
        "1,2012-10-05,2012-10-05T12:00:00Z,Add,,A,,t\n2,2012-10-05,2012-10-05T12:01:00Z,Enter,,A,2,t\n"
        "3,2012-10-05,2012-10-05T12:20:00Z,Transfer exit,,B,2,t\n4,2012-10-05,2012-10-05T12:30:00Z,Enter,9,,1,t\n",
        timezone="America/New_York",
    )
    assert od(result) == {("A", "B", at(8)): 2} and ledger(result) == {"kept": 2, "not_at_a_gate": 2}


def test_a_tap_on_a_vehicle_counts_where_it_names_its_stop(run):
    result = run("token_id,event_timestamp,fare_action,vehicle_id,stop_id\nt,@08:00,Enter,7,A\nt,@08:09,Exit,7,B\n")
    assert od(result) == {("A", "B", at(8)): 1}


def test_coded_directions_are_asked_about(run):
    text = "time,lineID,stationID,deviceID,status,userID\n@08:00:05,B,27,1,1,u\n@08:20:05,B,5,2,0,u\n"
    with pytest.raises(DataError, match="--entry-code"):
        run(text)
    assert od(run(text, entry_code="1", exit_code="0")) == {("27", "5", at(8)): 1}


@pytest.mark.parametrize(
    ("column", "entry", "left", "code"), [("kind", "E", "X", "X"), ("费用", "0.00", "4.00", "other")]
)
def test_exits_in_an_unknown_code_are_not_taken_for_entries(run, column, entry, left, code):
    text = f"card,time,station,{column}\na,@08:00:05,A,{entry}\na,@08:20:05,B,{left}\n"
    with pytest.raises(DataError, match=f"--column direction={column} --entry-code {entry[0]} --exit-code {code}"):
        run(text)
    assert od(run(text, column={"direction": column}, entry_code=entry[0], exit_code=code)) == {("A", "B", at(8)): 1}
    assert passages(run(text, column={"direction": "none"}, replace=True), "inflow").keys() == {
        ("A", at(8)),
        ("B", at(8, 15)),
    }


def test_trips_with_no_exit_time_give_od_and_entries(run):
    result = run("card,time,origin,destination\na,@08:00:05,A,B\n")
    assert od(result) == {("A", "B", at(8)): 1} and passages(result, "inflow") == {("A", at(8)): 1}


def test_night_service_stays_unless_hours_are_given_and_late_exits_stay_even_then(run):
    text = TAPS + "a,@03:00,A,in\na,@03:20,B,out\nb,%00:50,A,in\nb,%01:30,B,out\n"
    assert ledger(run(text)) == {"kept": 4}
    result = run(text, service_hours="05:00-01:00", replace=True)
    assert ledger(result) == {"kept": 2, "outside_service_hours": 2}
    assert passages(result, "outflow") == {("B", at(1, 30, day=6)): 1}


def test_stations_tickets_and_ride_limits_are_adjustable(run):
    rows = "a,@08:00,A,@08:10,Depot,adult\nb,@08:00,A,@08:10,B,Staff\n"
    rows += "c,@08:00,Old,@08:40,B,child\nd,@08:00,A,@08:04,B,adult\n"
    flags = {"exclude_ticket": "staff", "by_ticket": True, "shortest_ride": "5min", "longest_ride": "30min"}
    result = run(TRIPS.strip() + ",票种\n" + rows, stations=b"station,alias\nA,Old\nB,\n", every="1h", **flags)
    assert ledger(result) == dict(kept=0, excluded_ticket=1, unknown_station=1, ride_too_short=1, ride_too_long=1)  # noqa: C408
    by_ticket = pl.read_parquet(result.folder / "flows_by_ticket.parquet").drop("time").rows()
    assert by_ticket == [("A", "adult", 2, 0), ("B", "adult", 0, 1), ("B", "child", 0, 1), ("Old", "child", 1, 0)]


@pytest.mark.parametrize(
    ("entry", "left"), [("2024-11-03 01:50", "2024-11-03 01:10"), ("2024-03-10 01:50", "2024-03-10 03:10")]
)
def test_a_ride_through_a_clock_change_has_its_true_length(run, entry, left):
    result = run(TRIPS + f"a,{entry},A,{left},B\n", timezone="America/New_York")
    assert result.ride_times().collect().rows() == [("A", "B", 20.5, 1)]
    assert result.ended().collect()["exit_time"].to_list() == [datetime.fromisoformat(left).replace(minute=0)]


def test_a_gate_with_a_reset_clock_does_not_stretch_the_data_over_years(run):
    rows = "".join(f"c{n},@08:00,A,@08:10,B\n" for n in range(200))
    result = run(TRIPS + rows + "x,2000-01-01 00:05,A,2000-01-01 00:25,B\n")
    assert ledger(result) == {"kept": 200, "stray_date": 1} and result.first_record == at(8)


def test_zeros_are_written_but_not_for_a_missing_day_or_after_the_last_record(run):
    days = "".join(
        f"a,2012-10-0{day} {hour}:50,A,2012-10-0{day} {hour + 1}:10,B\n" for day in (5, 7) for hour in (20, 23)
    )
    flows = run(TRIPS + days, every="1h").flows().filter(station="B").collect()
    evening = [(20, 0, 0), (21, 0, 1), (22, 0, 0), (23, 0, 0)]
    expected = [(5, *row) for row in evening] + [(6, 0, 0, 1)] + [(7, *row) for row in evening] + [(8, 0, None, 1)]
    assert [(time.day, time.hour, *counts) for _, time, *counts in flows.rows()] == expected


def one_tap_at_a_time(taps):
    """The rules, slowly and plainly."""
    by_card, trips = defaultdict(list), Counter()
    for card, time, station, enters in sorted(set(taps), key=lambda tap: (tap[1], tap[3])):
        by_card[card].append((time, station, enters))
    for own in by_card.values():
        for (start, origin, enters), (end, destination, again) in zip(own, own[1:], strict=False):  # noqa: RUF007
            if enters and not again and timedelta(minutes=1) <= end - start <= timedelta(hours=3):
                trips[origin, destination, start.replace(minute=0, second=0)] += 1
    flows = [
        Counter((s, t.replace(minute=0, second=0)) for _, t, s, e in set(taps) if e == side) for side in (True, False)
    ]
    return trips, *flows


taps_near_midnight = st.lists(
    st.tuples(st.sampled_from("abc"), st.integers(0, 16), st.sampled_from([0, 30]), st.booleans()).map(
        lambda tap: (tap[0], at(20) + timedelta(minutes=30 * tap[1], seconds=tap[2]), "XYZ"[tap[1] % 3], tap[3])
    ),
    max_size=30,
)


@given(taps_near_midnight, st.integers(0, 16))
def test_taps_in_any_order_count_as_a_plain_loop_does_in_one_run_or_two(tmp_path_factory, taps, cut):
    taps = [*taps, ("y", at(19), "X", True), ("y", at(19, 5), "Y", False), ("z", at(5, day=6), "X", True)]
    frame = pl.DataFrame([(*tap[:3], "in" if tap[3] else "out") for tap in taps], TAPS.strip().split(","), orient="row")
    early = pl.col("time") < at(20) + timedelta(minutes=30 * cut)
    for batches in ([frame], [frame.filter(early), frame.filter(~early)]):
        folder = tmp_path_factory.mktemp("city")
        for batch in batches:
            result = paxcast.ingest(batch, folder, every="1h")
        assert (od(result), passages(result, "inflow"), passages(result, "outflow")) == one_tap_at_a_time(taps)
        assert sum(ledger(result).values()) == len(taps) and ledger(result)["kept"] == 2 * sum(od(result).values())


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9)), min_size=1, max_size=60))
def test_cards_whose_hashes_share_their_leading_bits_stay_apart(taps):
    cards, moments = np.array(taps, np.uint64)[:, 0], np.array(taps)[:, 1]
    order, same_card, _ = _by_card(cards, moments, np.arange(len(taps)))
    assert [taps[at] for at in order] == sorted(taps)
    assert same_card.tolist() == (np.diff(cards[order]) == 0).tolist()


@pytest.mark.parametrize("layout", ["trips", "taps"])
def test_a_simulated_city_is_counted_back_exactly(tmp_path, layout):
    city = simulate_city(days=14, stations=12, daily_entries=300)
    trips = city.trips()
    result = paxcast.ingest(getattr(city, layout)().sample(fraction=1, shuffle=True, seed=0), tmp_path)
    slot = pl.col("entry_time", "exit_time").dt.truncate("15m")
    ended = Counter(trips.select("entry_station", "exit_station", slot).rows())
    counted = result.ended().group_by(pl.exclude("trips")).sum().collect()
    assert {tuple(key): count for *key, count in counted.rows()} == ended
    assert od(result) == {tuple(key): n for *key, n in city.od.select("origin", "destination", "time", "trips").rows()}

    ride = (pl.col("exit_time") - pl.col("entry_time")).dt.total_seconds() / 60
    week = trips.filter(pl.col("entry_time") < date(2025, 3, 10))
    medians = week.group_by(origin="entry_station", destination="exit_station").agg(truth=ride.median(), n=pl.len())
    names = pl.col("origin", "destination").cast(pl.String)
    both = (
        result.ride_times(date(2025, 3, 10))
        .with_columns(names)
        .collect()
        .join(medians.with_columns(names), on=["origin", "destination"])
    )
    assert both["trips"].sum() == len(week)
    assert both.filter(pl.col("n") > 50).select((pl.col("minutes") - pl.col("truth")).abs().max()).item() < 0.75


def test_the_command_summarises_for_people_and_for_scripts(tmp_path):
    (tmp_path / "a.csv").write_bytes(on_friday(TRIPS + "a,@08:00,A,@08:10,B\nb,@08:05,A,,\n"))
    arguments = [str(tmp_path / "a.csv"), "--out", str(tmp_path / "city")]
    assert "1   50.0%  an entry with no exit" in CliRunner().invoke(command, arguments).output
    again = json.loads(CliRunner().invoke(command, [*arguments, "--json"]).output)
    assert (again["read"], again["already_there"], again["dropped"]) == (2, 2, {"no_exit": 1})


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (TRIPS + "a,@08:00,A,@08:10,B\n", {"every": "7min"}, "--every 7min"),
        (TRIPS + "a,@08:00,A,@08:10,B\n", {"by_ticket": True}, "--column ticket=NAME"),
        (TRIPS + "a,dawn,A,dusk,B\n", {}, "row 2.*not a time"),
        (TAPS + "6.21E+15,@08:00,A,in\n", {}, "rounded the card numbers"),
        (TAPS + "".join(f"6011000990139{n}0,@08:00,A,in\n" for n in range(10, 30)), {}, "15 digits"),
        (TAPS + "a,@08:00,A,bus\n", {}, "No record is a passage"),
        ("station,time,inflow\nA,@08:00,5\n", {}, "not fare records"),
        ("card,time\na,@08:00\n", {}, "--column station=NAME"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(run, tmp_path, text, flags, message):
    with pytest.raises((DataError, OptionError), match=message):
        run(text, **flags)
    assert not list(tmp_path.iterdir())
