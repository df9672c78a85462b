from datetime import date, datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from toy import MONDAY, flows

import paxcast

# A-B-C-D-E is a line, and B-F-D a slower way round its middle.
LINKS = pl.DataFrame(
    [
        (a, b, line, minutes)
        for line, stops, minutes in (("red", "ABCDE", 2), ("blue", "BFD", 5))
        for a, b in pairwise(stops)
    ],
    ["from_station", "to_station", "line", "minutes"],
    orient="row",
)
HOURLY = {"AE": 100, "AC": 30, "EA": 10, "BF": 5, "DB": 1}
OD = pl.DataFrame(
    [
        (*pair, MONDAY + timedelta(day, hours=hour), trips)
        for pair, trips in HOURLY.items()
        for day in range(7)
        for hour in range(6, 22)
    ],
    ["origin", "destination", "time", "trips"],
    orient="row",
)


def shut(first, second, start="2024-04-08 10:00", end="2024-04-08 14:00"):
    return pl.DataFrame({"from_station": [first], "to_station": [second], "start": [start], "end": [end]})


def forecast(closures, **options):
    return paxcast.forecast(OD, model="usual-day", links=LINKS, closures=closures, **options).details


def at(table, hour):
    rows = table.filter(pl.col("passengers") > 0.01, time=datetime(2024, 4, 8, hour))
    return {a + b: round(riders, 1) for a, b, riders in rows.select("from_station", "to_station", "passengers").rows()}


def test_riders_go_round_where_they_can_and_the_rest_need_a_shuttle():
    details = forecast(shut("B", "D"))
    assert at(details["loads"], 11) == {
        "AB": 130,
        "BF": 105,
        "FD": 100,
        "DE": 100,
        "ED": 10,
        "DF": 11,
        "FB": 11,
        "BA": 10,
    }
    assert at(details["shuttle"], 11) == {"BC": 30}
    assert details["shuttle"]["buses_per_hour"].max() == 1
    assert at(details["loads"], 15) == at(forecast(None)["loads"], 15)
    disrupted = {(a + b, outcome): round(trips) for a, b, outcome, trips, _ in details["disrupted"].rows()}
    assert disrupted == {("AE", "rerouted"): 400, ("AC", "shuttle"): 120, ("EA", "rerouted"): 40, ("DB", "rerouted"): 4}
    assert details["disrupted"]["extra_minutes"][0] == pytest.approx(6 + 2 * 4)
    assert details["loads"].filter(from_station="B", to_station="C")["without_closure"].median() == pytest.approx(130)


def test_part_of_a_slot_counts_in_proportion_but_the_shuttle_runs_at_the_full_rate():
    details = forecast(shut("E", "D", "2024-04-08 11:30", "2024-04-08 12:00"))
    assert (at(details["loads"], 11)["DE"], at(details["shuttle"], 11)["DE"]) == (50, 50)
    assert details["shuttle"].filter(from_station="D").select(pl.col("per_hour").round(), "buses_per_hour").rows() == [
        (100, 2)
    ]


def test_one_file_shuts_stations_and_sections_and_a_saved_model_keeps_both(tmp_path):
    (path := tmp_path / "closures.csv").write_text("station,From,To,start,end\nF,,,2024-04-08,\n,d,e,2024-04-08,\n")
    direct = forecast(path)
    assert at(direct["shuttle"], 11) == {"DE": 100, "ED": 10} and "BF" not in at(direct["loads"], 11)
    paxcast.fit(OD, model="usual-day", links=LINKS, closures=path).save(tmp_path / "model")
    assert_frame_equal(paxcast.forecast(OD, model=tmp_path / "model").details["shuttle"], direct["shuttle"])


def test_counts_alone_give_a_shuttle_with_od_and_a_note_without():
    options = {"model": "usual-day", "links": LINKS, "closures": shut("D", "E")}
    result = paxcast.forecast(flows(7, names="ABCDEF"), od=True, **options)
    entries = result.counted.table.filter(station="E", direction="inflow", time=datetime(2024, 4, 8, 12))["mean"].item()
    assert at(result.details["shuttle"], 12)["ED"] == pytest.approx(entries, rel=0.1)
    assert any(
        "acts on the loads alone" in note for note in paxcast.forecast(flows(7, names="ABCDEF"), **options).notes
    )


@pytest.mark.parametrize(
    ("closures", "words"), [(shut("A", "Z"), "No open track joins"), (shut("A", None), "both ends")]
)
def test_a_section_that_is_not_there_is_refused(closures, words):
    with pytest.raises(paxcast.DataError, match=words):
        forecast(closures)


def test_a_station_that_has_yet_to_open_is_no_gap_in_the_links():
    links = pl.concat([LINKS, LINKS[:1].with_columns(from_station=pl.lit("N"))])
    stations = pl.DataFrame({"station": ["N"], "opened": [date(2025, 1, 1)]})
    notes = paxcast.forecast(OD, model="usual-day", links=links, stations=stations).notes
    assert not any("No path" in note for note in notes)
