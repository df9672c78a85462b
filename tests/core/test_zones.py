from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from paxcast.core.strays import stray_days
from paxcast.core.zones import to_local, to_utc, zone_info


@pytest.mark.parametrize("zone", ["America/Vancouver", "Africa/Casablanca", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_zones_agree_with_the_standard_library(zone):
    utc = pl.datetime_range(datetime(2025, 9, 1), datetime(2027, 4, 30), "30m", eager=True)
    aware = [time.replace(tzinfo=UTC).astimezone(zone_info(zone)) for time in utc]
    local, second_pass = to_local(utc, zone), pl.Series([bool(time.fold) for time in aware])
    assert local.to_list() == [time.replace(tzinfo=None) for time in aware]
    assert to_utc(local, zone, "latest").zip_with(second_pass, to_utc(local, zone)).equals(utc)
    assert to_utc(local, zone, "null").is_null().equals(local.is_duplicated())


def test_vancouver_stays_on_summer_time_from_2026():
    noon = pl.Series([datetime(2025, 12, 1, 20), datetime(2026, 12, 1, 19), None])
    assert to_local(noon, "America/Vancouver").dt.hour().to_list() == [12, 12, None]


def test_a_skipped_time_has_no_instant():
    times = pl.Series([datetime(2024, 3, 10, 1, 59) + timedelta(minutes=step) for step in (0, 1, 60, 61)])
    assert to_utc(times, "America/New_York").is_null().to_list() == [False, True, True, False]
    assert to_utc(times.clear(), "UTC").is_empty()


@pytest.mark.parametrize(
    ("others", "strays"),
    [
        ({400: 3, -19_000: 30}, [-19_000, 400]),
        ({32: 2}, [32]),
        ({30: 2}, []),
        ({34: 50}, []),
        ({90: 1000}, []),
        ({-3: 1}, []),
        (dict.fromkeys(range(60, 90), 20), []),
    ],
)
def test_strays_are_thin_and_beyond_a_gap(others, strays):
    days, rows = np.array(sorted((dict.fromkeys(range(30), 1000) | others).items())).T
    assert days[stray_days(days, rows)].tolist() == strays


def test_weekends_and_months_are_no_gaps():
    weekdays = np.array([day for day in range(29) if day % 7 < 5])
    assert not stray_days(weekdays, np.where(weekdays < 28, 1000, 1)).any()
    assert not stray_days(np.arange(12) * 30, np.array([100] * 11 + [5])).any()
