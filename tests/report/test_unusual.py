from datetime import datetime

import polars as pl

import paxcast
from paxcast.report.unusual import findings
from paxcast.simulate import simulate_city


def told(counts, horizon=None, model="usual-day", **options):
    return [f"{one.head}. {one.text}" for one in findings(paxcast.forecast(counts, horizon, model=model, **options))]


def adjust(stations, start, end, factor):
    return pl.DataFrame({"station": stations}).with_columns(start=pl.lit(start), end=pl.lit(end), factor=factor)


def test_a_plain_day_is_said_to_be_plain(steady):
    assert [line.split(".")[0] for line in told(steady())] == ["Nothing unusual ahead"]


def test_a_departure_says_where_when_how_much_and_why(steady):
    lines = told(steady(), adjust=adjust(["B"], "2025-03-24 07:00", "2025-03-24 09:00", 1.5))
    # B's usual entries are 500 at 07:00 and 800 at 08:00.
    assert lines == [
        "B, Mon 24 Mar 07:00–09:00. 1,950 entries, 50% above the usual 1,300. Why: your adjustment.",
        "B, Mon 24 Mar 07:00–09:00. 975 exits, 50% above the usual 650. Why: your adjustment.",
    ]


def test_a_holiday_is_one_line_for_the_network_and_is_named(steady):
    quiet = pl.when(pl.col("time").dt.weekday() > 5).then(2).otherwise(1)
    counts = steady().with_columns(pl.col("inflow", "outflow") // quiet)
    calendar = pl.DataFrame({"date": ["2025-03-24"], "kind": ["holiday"], "name": ["Founders' Day"]})
    (line,) = told(counts, model="default", calendar=calendar)
    assert line.startswith("The whole network, Mon 24 Mar")
    assert "below the usual" in line
    assert line.endswith("Why: Founders' Day.")


def test_a_closure_is_told_as_one_and_not_as_a_fall(steady):
    closures = pl.DataFrame(
        {"station": ["C"], "start": [datetime(2025, 3, 24, 10)], "end": [datetime(2025, 3, 24, 14)]}
    )
    assert told(steady(), closures=closures) == ["C, Mon 24 Mar 10:00–14:00. Closed."]


def test_a_match_comes_first_and_new_stations_are_named():
    city = simulate_city(days=21, stations=12, daily_entries=2000, slot_minutes=60)
    lines = told(city.flows, "3d", "default", events=city.events, stations=city.stations)
    assert lines[0].startswith(city.venue)
    assert city.events.sort("start")["name"][-1] in lines[0]
    assert "new station" in lines[-1]
    assert all(name in lines[-1] for name in city.new_stations)


def test_od_narrowed_to_a_station_reports_on_that_station_alone(steady):
    od = steady().select(origin="station", time="time", trips="inflow")
    od = od.join(pl.DataFrame({"destination": list("ABCDE")}), how="cross")
    lines = told(od, only="B", adjust=adjust(["B"], "2025-03-24 07:00", "2025-03-24 08:00", 2))
    assert {line.split(",")[0] for line in lines} == {"B"}
    assert any("5,000 entries, 2.0 times the usual 2,500" in line for line in lines)
