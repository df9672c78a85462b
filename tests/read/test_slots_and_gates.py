"""Counts whose slots, gates or last days are not what they seem."""

from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from toy import MONDAY, flows, on, past_of

import paxcast
from paxcast import DataError
from paxcast.read import ReadOptions, read_data, read_table


def rows(table):
    return table.with_columns(pl.col("station").cast(pl.String)).sort("station", "time").rows()


def summed(table, every):
    return table.group_by("station", pl.col("time").dt.truncate(every)).sum()


@pytest.mark.parametrize(
    ("every", "coarse"),
    [
        ("1h", pl.col("time") < MONDAY + timedelta(8)),
        ("30m", pl.col("time") >= MONDAY + timedelta(8, hours=12)),
        ("1d", pl.col("time") < MONDAY + timedelta(8)),
        ("1h", pl.col("station") == "B"),
    ],
)
def test_slots_of_two_widths_are_summed_to_the_wider(every, coarse):
    fine = flows(12, minutes=15)
    mixed = pl.concat([summed(fine.filter(coarse), every), fine.filter(~coarse)])
    assert rows(read_data(mixed).table) == rows(summed(fine, every))


def test_unequal_periods_are_split_evenly():
    periods = [(6, 7, 10), (7, 10, 90), (10, 11, 20), (11, 12, 20)]
    table = pl.DataFrame(
        [
            ("A", MONDAY + timedelta(day, hours=a), MONDAY + timedelta(day, hours=b), n)
            for day in (0, 1)
            for a, b, n in periods
        ],
        ["stop_id", "time_period_start", "time_period_end", "total_entries"],
        orient="row",
    )
    assert read_data(table).table["inflow"].to_list() == [10, 30, 30, 30, 20, 20] * 2


def test_slots_may_be_numbered_within_an_hour_or_a_day():
    truth = flows(2, minutes=15, hours=(0, 24), exits=False)
    clock = pl.col("time").dt
    by_hour = truth.select(
        "station", "inflow", date=clock.date(), hour=clock.hour(), quarter_of_hour=clock.minute() // 15
    )
    by_day = by_hour.select(
        "station", "inflow", "date", timeslot=pl.col("hour").cast(int) * 4 + pl.col("quarter_of_hour") + 1
    )
    assert rows(read_data(by_hour).table) == rows(read_data(by_day).table) == rows(truth)


def test_a_counter_that_misses_a_reading_still_holds_its_riders():
    readings = [("A", gate, MONDAY + timedelta(hours=4 * at), 50_000 + 100 * at) for gate in "12" for at in range(20)]
    table = pl.DataFrame([*readings[:5], *readings[7:]], ["station", "gate", "time", "entries"], orient="row")
    assert read_data(table).table["inflow"].to_list() == [200] * 19
    slip = table.head(1).with_columns(time=datetime(1970, 1, 1))
    assert read_data(pl.concat([slip, table])).table["inflow"].to_list() == [200] * 19


@pytest.mark.parametrize("moved", [False, True])
def test_a_gate_with_no_rows_for_a_day_does_not_halve_its_station(moved):
    gates = flows(28, names="AB", exits=False, exact=True).rename({"station": "gate"}).with_columns(station=pl.lit("S"))
    left = gates.filter(~(on(9) & (pl.col("gate") == "B")))
    left = left.with_columns(pl.col("inflow") * pl.when(on(9) & moved).then(3).otherwise(1))
    table = read_data(left).table
    assert table.filter(on(9))["inflow"].null_count() == table["inflow"].null_count() == (0 if moved else 17)


def test_stations_of_one_name_are_two_only_in_different_places():
    table = flows(3, names="AB", exits=False).rename({"station": "line"}).with_columns(station=pl.lit("Park"))
    for step, names in ((0.02, {"Park (A)", "Park (B)"}), (0.001, {"Park"})):
        placed = table.with_columns(lat=40.7123 + step * (pl.col("line") == "B"), lon=-73.9123)
        assert set(read_data(placed).table["station"]) == names


def test_one_stray_zero_does_not_make_absent_rows_missing():
    table = flows(14, exits=False).with_columns(pl.col("inflow") // 250)
    sparse = pl.concat([table.filter(pl.col("inflow") > 0), table.filter(inflow=0).head(1)])
    without = past_of(table.filter(pl.col("inflow") > 0)).counts.values
    assert np.array_equal(past_of(sparse).counts.values, without, equal_nan=True) and (without == 0).sum() > 50


def test_unfilled_rows_do_not_move_the_forecast():
    table = flows(21).with_columns(pl.when(pl.col("time") < MONDAY + timedelta(14)).then(pl.col("inflow", "outflow")))
    assert paxcast.forecast(table, 1, model="usual-day").table["time"][0] == MONDAY + timedelta(14, hours=6)


def test_service_that_resumes_after_a_gap_is_no_stray():
    table = flows(40).filter(~pl.col("time").is_between(MONDAY + timedelta(20), MONDAY + timedelta(39)))
    assert len(read_data(table).table) == len(table)


def test_an_entry_code_that_matches_no_row_is_refused():
    text = b"station,date,way,count\nA,2024-03-14,1,5\nA,2024-03-14,2,6\n"
    reading = {"columns": {"direction": "way"}, "exit_code": "other"}
    assert read_data(text, ReadOptions(entry_code="1.0", **reading)).table.row(0)[2:] == (5, 6)
    with pytest.raises(DataError, match=r"--entry-code 0 matches no row.*1, 2"):
        read_data(text, ReadOptions(entry_code="0", **reading))


def test_a_workbook_in_the_1904_date_system(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": True}) as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["station", "date", "time", "in"])
        for row in (1, 2):
            page.write_row(row, 0, ["A", None, None, row])
            page.write(row, 1, MONDAY.date(), book.add_format({"num_format": "yyyy-mm-dd"}))
            page.write(row, 2, time(7 + row), book.add_format({"num_format": "hh:mm"}))
    assert read_data(tmp_path / "a.xlsx").table["time"].to_list() == [datetime(2024, 4, 1, 8), datetime(2024, 4, 1, 9)]


def test_stamps_in_utc_follow_the_installed_zones():
    reading = ReadOptions(timezone="America/Vancouver")
    assert read_data(b"station,time,inflow\nA,2026-12-01T15:00Z,1\n", reading).table["time"][0].hour == 8


def test_open_meteo_with_current_weather_first():
    text = (
        "latitude,longitude,utc_offset_seconds,timezone\n52.5,13.4,7200,Europe/Berlin\n\n"
        "time,temperature_2m (°C)\n2024-07-07T10:15,21.5\n\n"
        "time,temperature_2m (°C)\n2024-07-01T00:00,1\n2024-07-01T01:00,2\n\n"
        "time,rain_sum (mm)\n2024-07-01,9\n"
    )
    assert read_table(text.encode(), "weather").frame["temperature_2m"].to_list() == [1, 2]
