from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from toy import flows, on, past_of, scaled, total

import paxcast
from paxcast.core.calendar import make_calendar


def days(*dates):
    return np.array(dates, "datetime64[D]").astype(int)


def test_make_up_days_are_workdays():
    calendar, notes = make_calendar("CN", None, range(2015, 2021), (5, 6))
    assert calendar.is_workday(days("2019-04-28", "2018-12-29", "2016-09-18")).all()
    assert not calendar.is_workday(days("2019-05-01", "2019-04-27")).any()
    assert notes == []


def test_a_year_without_known_make_up_days_is_named():
    table = flows(3, start=datetime(2041, 4, 1))
    assert any("2041" in note and "--calendar" in note for note in paxcast.forecast(table, 1, country="CN").notes)
    assert not any("--calendar" in note for note in paxcast.forecast(table, 1, country="US").notes)


def test_a_make_up_sunday_is_forecast_as_a_workday():
    table = flows(20, start=datetime(2019, 4, 8), exact=True)
    result = paxcast.forecast(table, "1d", country="CN", model="usual-day")
    assert total(result, direction="inflow") == table.filter(on(date(2019, 4, 24)))["inflow"].sum()


def test_the_users_days_override_the_countrys():
    own = pl.DataFrame({"date": [date(2019, 5, 1), date(2019, 5, 8)], "kind": ["Workday", "holiday"]})
    calendar, _ = make_calendar("CN", own, range(2018, 2021), (5, 6))
    assert calendar.is_workday(days("2019-05-01", "2019-05-08")).tolist() == [True, False]


def test_a_friday_weekend_is_seen_in_the_counts():
    table = flows(21, minutes=1440).with_columns(pl.col("time").dt.offset_by("-1d"))
    assert past_of(scaled(table, pl.col("time").dt.weekday().is_in([5, 6]), 0.4)).context.calendar.weekend == (4, 5)


def test_an_unknown_country_is_refused():
    with pytest.raises(paxcast.OptionError, match="name or code"):
        paxcast.forecast(flows(3), country="Atlantis")


@pytest.mark.parametrize("country", ["de-augsburg", "Germany_BY", "US-New York", "gb-scotland"])
def test_a_region_goes_by_any_spelling_of_its_code_or_name(country):
    calendar, notes = make_calendar(country, None, range(2023, 2027), (5, 6))
    assert calendar.regional and not notes


def test_an_unknown_region_is_refused_with_the_known_ones():
    with pytest.raises(paxcast.OptionError, match="ENG, NIR, SCT, WLS"):
        make_calendar("GB-London", None, range(2023, 2027), (5, 6))


def test_a_country_that_needs_a_region_or_lacks_a_year_says_so():
    assert "--country GB-ENG" in make_calendar("GB", None, range(2023, 2027), (5, 6))[1][0]
    assert "1996, 1997" in make_calendar("TW", None, range(1995, 2001), (5, 6))[1][0]
    assert not make_calendar("Timor-Leste", None, range(2021, 2025), (5, 6))[1]


def test_the_weekend_goes_by_date_and_region():
    fridays, sundays = days("2021-03-05", "2022-03-04"), days("2021-03-07", "2022-03-06")
    emirates = make_calendar("AE", None, range(2020, 2025), (5, 6))[0]
    assert emirates.is_workday(fridays).tolist() == [False, True] == (~emirates.is_workday(sundays)).tolist()
    assert make_calendar("MY-KTN", None, range(2020, 2025), (5, 6))[0].weekend == (4, 5)
