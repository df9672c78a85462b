from datetime import datetime

import polars as pl
import pytest
from annual.yearbooks import yearbook

from paxcast.core.errors import DataError
from paxcast.forecasting.annual import forecast_annual


def counts(days=28, station="north gate", every="15m"):
    """Open 06:00 to 22:00 at 10 a slot each way, and 30 from 07:30 to 08:30. Weekends are half as busy."""
    time = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 1 + days), "15m", closed="left", eager=True)
    minute = pl.col("time").dt.hour().cast(pl.Int32) * 60 + pl.col("time").dt.minute()
    flow = pl.when(minute.is_between(450, 509)).then(30).when(minute.is_between(360, 1319)).then(10).otherwise(0)
    flow = flow / pl.when(pl.col("time").dt.weekday() > 5).then(2).otherwise(1)
    slots = pl.DataFrame({"time": time}).with_columns(station=pl.lit(station), inflow=flow, outflow=flow)
    return slots.group_by("station", pl.col("time").dt.truncate(every)).sum().sort("time")


@pytest.mark.parametrize(
    "table",
    [
        counts(),
        counts(days=9),
        counts(every="30m"),
        counts().head(-40),
        counts().filter(pl.col("inflow") > 0).drop("outflow"),
        counts().with_columns(pl.col("inflow", "outflow") * (pl.col("time").dt.day() != 10)),
        pl.concat([counts(), counts(station="south gate")]),
    ],
    ids=["four weeks", "nine days", "half hours", "ends midday", "no zeros", "shut a day", "two gates"],
)
def test_design_day_and_peak_hour_follow_the_counts(table):
    row = forecast_annual(yearbook(), counts=table).table.row(0, named=True)
    workday = row["median"] / 365.25 * 7 / 6
    assert row["design_day"] == pytest.approx(workday)
    assert row["peak_hour"] == pytest.approx(workday * 120 / 720)
    assert row["peak_hour_upper"] / row["peak_hour"] == pytest.approx(row["upper"] / row["median"])


def test_daily_counts_give_a_design_day_and_say_why_there_is_no_peak_hour():
    result = forecast_annual(yearbook(), counts=counts(every="1d"))
    assert result.details["design"].row(0) == ("hub 00", 28, pytest.approx(7 / 6), None)
    assert "no peak hour" in result.notes[-1]


def test_counts_go_to_the_hub_of_the_same_name():
    result = forecast_annual(yearbook(hubs=2), counts=counts(station="hub 01"))
    assert set(result.table.drop_nulls("design_day")["hub"]) == {"hub 01"}
    assert "hub 00" in result.notes[-1]
    with pytest.raises(DataError, match="named like a hub"):
        forecast_annual(yearbook(hubs=2), counts=counts())


def test_counts_named_for_another_hub_are_not_borrowed():
    with pytest.raises(DataError, match="named like a hub"):
        forecast_annual(yearbook(hubs=2), counts=counts(station="hub 01"), only=["hub 00"])


def test_under_a_week_of_counts_is_refused():
    with pytest.raises(DataError, match="a week at least"):
        forecast_annual(yearbook(), counts=counts(days=5))
