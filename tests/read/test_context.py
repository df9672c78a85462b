from datetime import date, datetime

import pytest

from paxcast.core.errors import DataError
from paxcast.read import ReadOptions, read_table


def frame(text, kind, **reading):
    return read_table(text.encode(), kind, ReadOptions(**reading)).frame


def test_stations_are_typed_under_plain_names():
    text = (
        "stop_id;Stop Name;Line;Latitude;Longitude;Opening date\n007;Opéra;3|7;48,871;2,33;13.07.2020\nNA;N;;;;1904\n"
    )
    assert frame(text, "stations").rows(named=True) == [
        {"station": "007", "name": "Opéra", "line": "3|7", "lat": 48.871, "lon": 2.33, "opened": date(2020, 7, 13)},
        {"station": "NA", "name": "N", "line": None, "lat": None, "lon": None, "opened": date(1904, 1, 1)},
    ]


def test_dates_alone_are_whole_days_with_the_end_included():
    text = "station,start,end\nA,2024-03-01,2024-03-02\nA,2024-03-05 19:00,2024-03-06 00:00\nA,2024-03-09,\n"
    assert frame(text, "events").drop("station").rows() == [
        (datetime(2024, 3, 1), datetime(2024, 3, 3), True),
        (datetime(2024, 3, 5, 19), datetime(2024, 3, 6), False),
        (datetime(2024, 3, 9), datetime(2024, 3, 10), True),
    ]


def test_an_event_may_have_a_date_and_two_times_of_day():
    events = frame("station,date,start,end\nA,2024-03-01,22:00,01:00\n", "events")
    assert events.row(0) == ("A", datetime(2024, 3, 1, 22), datetime(2024, 3, 2, 1), False)


def test_a_list_with_no_closures_is_fine():
    assert frame("station,start,end\n", "closures").columns == ["station", "start", "end", "whole_days"]


def test_a_calendar_gives_hours_in_minutes():
    text = "Date,Event,opens,closes\n2024-12-31,Eve,5:30,26:00\n2025-01-01,,,\n"
    assert frame(text, "calendar").rows() == [(date(2024, 12, 31), "Eve", 330, 1560), (date(2025, 1, 1), *[None] * 3)]


def test_open_meteo_has_a_header_block_units_and_one_fixed_offset():
    text = (
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "40.7,-74.0,32.0,-14400,America/New_York,EDT\n\n"
        "time,temperature_2m (°C),rain (mm)\n2024-01-15T09:00,-3.5,0.00\n2024-07-15T09:00,28.1,\n\n"
        "time,rain_sum (mm)\n2024-01-15,2.0\n"
    )
    weather = frame(text, "weather")
    assert weather.columns == ["time", "temperature_2m", "rain"]
    assert weather.rows() == [(datetime(2024, 1, 15, 8), -3.5, 0), (datetime(2024, 7, 15, 9), 28.1, None)]


def test_weather_may_be_words_and_forecasts():
    weather = frame("日期,issued,天气,AQI\n2024-03-02,2024-03-01 18:00,小雨,55\n", "weather")
    assert weather.row(0) == (datetime(2024, 3, 2), datetime(2024, 3, 1, 18), "小雨", 55)


@pytest.mark.parametrize(
    "text", ["lat,lon,category\n1,2,shop=mall", "lat,lon,key,value\n1,2,shop,mall", "@lat,@lon,amenity,shop\n1,2,,mall"]
)
def test_places_take_a_category_or_a_tag(text):
    assert frame(text, "places").rows() == [(1, 2, "shop=mall")]


def test_scenarios_may_have_years_across():
    scenarios = frame("scenario,indicator,2030,2031\nlow,gdp,1,2\nhigh,gdp,3,4\n", "scenario")
    assert scenarios.sort("gdp").rows() == [("low", 2030, 1), ("low", 2031, 2), ("high", 2030, 3), ("high", 2031, 4)]


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("links", "from,line\nA,1\n", "no to_station column"),
        ("links", "from,to\nA,B\nB,\nB,C\n", "row 3.*every row needs"),
        ("stations", "station,lat,lon\nA,121.4,31.2\n", "beyond 90"),
        ("events", "station,start,end\nA,2024-03-02,2024-03-01\n", "before its start"),
        ("adjust", "station,start,end,factor\nA,2024-03-02,2024-03-02,-1\n", "negative"),
        ("places", "lat,lon\n1,2\n", "category"),
        ("calendar", "date,opens\n2024-03-02,dawn\n", "not a time of day"),
    ],
)
def test_bad_context_is_told_its_cause(kind, text, message):
    with pytest.raises(DataError, match=message):
        frame(text, kind)
