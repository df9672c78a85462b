from datetime import datetime

import polars as pl

import paxcast
from paxcast.core.calendar import Calendar
from paxcast.report.unusual import date_reason, findings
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
    (opening,) = [line for line in lines if "new station" in line]
    assert all(name in opening for name in city.new_stations)


def test_od_narrowed_to_a_station_reports_on_that_station_alone(steady):
    od = steady().select(origin="station", time="time", trips="inflow")
    od = od.join(pl.DataFrame({"destination": list("ABCDE")}), how="cross")
    lines = told(od, only="B", adjust=adjust(["B"], "2025-03-24 07:00", "2025-03-24 08:00", 2))
    assert {line.split(",")[0] for line in lines} == {"B"}
    assert any("5,000 entries, 2.0 times the usual 2,500" in line for line in lines)


def test_findings_are_ranked_by_passengers_and_a_stations_other_nights_have_their_dates(steady):
    nights = [adjust(["A"], f"2025-03-{day} 20:00", f"2025-03-{day} 22:00", 11.0) for day in (24, 25)]
    shut_day = adjust(list("ABCDE"), "2025-03-26 00:00", "2025-03-27 00:00", 0.2)
    small = adjust(["D"], "2025-03-24 07:00", "2025-03-24 08:00", 1.5)
    lines = told(steady(), "3d", adjust=pl.concat([small, *nights, shut_day]))
    assert lines[0].startswith("The whole network, Wed 26 Mar")
    assert "80% below" in lines[0]
    (entries,) = [line for line in lines if line.startswith("A, Mon 24 Mar 20:00–22:00. 8,800 entries")]
    assert "Also Tue 25 Mar 20:00–22:00 (8,800, 11 times the usual 800)" in entries
    assert lines.index(entries) < min(at for at, line in enumerate(lines) if line.startswith("D,"))


def test_stations_that_open_after_the_forecast_are_news(steady):
    stations = pl.DataFrame({"station": ["F", "G"], "opened": "2025-03-27"})
    assert told(steady(), stations=stations) == [
        "2 stations open on Thu 27 Mar 2025. F and G. That is 3 days after this forecast ends: lengthen --horizon."
    ]


def test_a_date_is_explained_by_the_nearest_holiday_or_by_earlier_years():
    calendar = Calendar(holidays={100: "Christmas Day"})
    assert [date_reason(calendar, day, -1) for day in (100, 99, 103, 150)] == [
        "Christmas Day",
        "the day before Christmas Day",
        "3 days after Christmas Day",
        "this time of year was quieter in earlier years",
    ]


def test_a_station_that_has_just_fallen_silent_is_told_first(steady):
    counts = steady().filter((pl.col("station") != "B") | (pl.col("time") < datetime(2025, 3, 22)))
    assert "In the latest counts: gap in the counts. Sat 22 Mar 2025 to Sun 23 Mar 2025 at B." in told(counts)[0]
