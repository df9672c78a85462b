"""Files in their publishers' own layouts, against counts made without the reader."""

import csv
import io
import zipfile
from collections import Counter

import polars as pl
import pytest

from paxcast.read import read_data, read_table
from paxcast.records import ingest_records


@pytest.fixture
def folder(real_data):
    return real_data / "as_published"


def plain(path, **dialect):
    data = zipfile.ZipFile(path).read("station-hourly.csv") if path.suffix == ".zip" else path.read_bytes()
    return list(csv.DictReader(io.StringIO(data.decode(dialect.pop("encoding", "utf-8"))), **dialect))


@pytest.mark.parametrize(
    ("name", "separator", "theirs", "ours"),
    [
        ("air_passengers_carried.csv", ",", "Air transport, passengers carried", "passengers"),
        ("bengaluru_od_one_hour.csv", ";", "Ridership", "trips"),
        ("bengaluru_station_hourly.csv.zip", ";", "Ridership", "inflow"),
        ("chicago_daily_totals.csv", ",", "rides", "inflow"),
    ],
)
def test_long_tables_keep_every_count(folder, name, separator, theirs, ours):
    expected = [float(row[theirs]) for row in plain(folder / name, delimiter=separator)]
    assert read_data(folder / name).table[ours].to_list() == expected


def test_the_workbook_agrees_with_the_tidy_copy_hour_by_hour(folder, real_data):
    tidy = pl.read_parquet(real_data / "bengaluru/flows.parquet").filter(pl.col("time").dt.month() == 9)
    tables = (read_data(folder / "bengaluru_september.xlsx").table, tidy)
    ours, theirs = (table.group_by("time").agg(pl.len(), pl.sum("inflow", "outflow")).sort("time") for table in tables)
    assert ours.rows() == theirs.rows()


def test_the_yearbook_has_a_hub_for_each_column(folder):
    cells = plain(folder / "china_yearbook_hubs.csv")
    expected = {(hub[:-5], int(row[""][:4]), float(n)) for row in cells for hub, n in row.items() if hub and n}
    assert set(read_data(folder / "china_yearbook_hubs.csv").table.rows()) == expected


def test_the_station_list_names_the_stations_of_the_trips(folder, tmp_path):
    stations = read_table(folder / "contest_stations_gbk.csv", "stations").frame
    cells = plain(folder / "contest_stations_gbk.csv", encoding="gbk")
    assert stations.rows() == [(row["站点名称"], row["线路"]) for row in cells]
    flows = ingest_records(folder / "contest_trips.xls", tmp_path).flows().collect()
    trips = pl.read_excel(folder / "contest_trips.xls")
    entries = flows.group_by("station").agg(pl.sum("inflow")).filter(pl.col("inflow") > 0)
    assert dict(entries.rows()) == Counter(trips["进站名称"])


def test_every_metro_tap_with_a_station_is_counted(folder, tmp_path):
    cells = [row for name in "ab" for row in plain(folder / f"shenzhen_taps_{name}.csv")]
    taps = {tuple(row[key] for key in ("deal_type", "station", "card_no", "deal_date")) for row in cells}
    expected = Counter(kind for kind, station, *_ in taps if station not in ("", "-"))
    result = ingest_records(folder / "shenzhen_taps_*.csv", tmp_path)
    totals = result.flows().select(pl.sum("inflow", "outflow")).collect().row(0)
    assert totals == (expected["地铁入站"], expected["地铁出站"])
    assert result.cleaning["read"] == len(cells)
