import json
import sqlite3
import time
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from service.harness import at, counts, history, names, plain_flows, taps

import paxcast
from paxcast.read.records import open_records
from paxcast.records import format_1
from paxcast.records.key import card_key, hash_cards
from paxcast.records.records import Records
from paxcast.records.rules import Rules
from paxcast.service.batches import MOST_BYTES
from paxcast.service.cards import Cards

TAPS = "card,station,time,direction\n"
COUNTS = "station,time,inflow,outflow\n"


def test_taps_in_any_order_and_sent_twice_count_as_ingest_counts_them(start, ingested, tmp_path):
    morning = taps(at(6), at(9))
    service = start(ingested)
    shuffled = morning.sample(fraction=1, shuffle=True, seed=1)
    for part in [*shuffled.iter_slices(1500), morning.head(2000)]:
        service.send(part, wait=False)
    paxcast.ingest(morning, tmp_path / "whole")
    assert service.counted().rows() == plain_flows(morning)
    od = pl.read_parquet(tmp_path / "whole" / "od.parquet")
    assert_frame_equal(service.counted("od"), od, check_dtypes=False, check_row_order=False, check_column_order=False)
    cleaning = json.loads((tmp_path / "whole" / "cleaning.json").read_text())
    assert service.get("/health")["records"] == {name: cleaning[name] for name in ("read", "kept", "dropped")}


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from("12"), st.sampled_from("ABC"), st.integers(0, 400), st.booleans(), st.integers(0, 3)),
        min_size=1,
        max_size=14,
        unique_by=lambda tap: (tap[0], tap[2]),
    )
)
def test_trips_do_not_depend_on_which_batch_a_tap_is_in(rows):
    expected = {}
    ordered = sorted(rows, key=lambda tap: (tap[0], tap[2]))
    for one, other in zip(ordered, ordered[1:], strict=False):  # noqa: RUF007
        if one[0] == other[0] and one[3] and not other[3] and other[2] - one[2] <= 180:
            key = (at(6, one[2] // 15 * 15), one[1], other[1])
            expected[key] = expected.get(key, 0) + 1
    cards, found = Cards(Rules(), with_od=True), dict.fromkeys(expected, 0)
    for batch in sorted({tap[4] for tap in rows}):
        own = [(c, s, at(6, minute), "entry" if enters else "exit") for c, s, minute, enters, b in rows if b == batch]
        frame = pl.DataFrame(own, ["card", "station", "time", "direction"], orient="row")
        (file,), _ = open_records(frame, None)
        read = pl.concat(file.normalise(batch, partial(hash_cards, b"key")) for batch in file.sheet.batches())
        cards.hold(Records.of(read))
        change = cards.change((), ())
        cards.counted()
        for *key, trips in change.tallies["od"].iter_rows():
            found[tuple(key)] = found.get(tuple(key), 0) + trips
    assert {key: trips for key, trips in found.items() if trips} == expected


def test_json_and_csv_as_people_write_them_give_the_same_counts(start):
    service, station = start(), names()[0]
    rows = [
        {"Card": 12345678901234567890123, "Station": station.upper(), "Time": "2025-03-11T08:01:00", "Direction": "in"}
    ]
    assert service.send(json.dumps(rows).encode())["accepted"] == 1
    same = f"card;station;time;direction\n\n12345678901234567890123;{station};2025/03/11 08:01;entry\n"
    assert service.send(same.encode("utf-8-sig"))["dropped"] == {"duplicate": 1}
    assert service.send(json.dumps({"taps": [rows[0] | {"Card": 2}]}).encode())["accepted"] == 1
    assert service.send(json.dumps(rows[0] | {"Card": None}).encode())["accepted"] == 1
    assert service.counted().rows() == [(at(8), station, 3, 0)]


def test_a_trip_sent_under_way_and_again_when_it_ends_is_one_trip(start, ingested):
    service, (here, there, *_) = start(ingested), names()
    header = "card,origin,entry_time,destination,exit_time\n"
    service.send(f"{header}7,{here},2025-03-11 08:01:00,,\n".encode())
    assert service.counted().rows() == [(at(8), here, 1, 0)]
    service.send(f"{header}7,{here},2025-03-11 08:01:00,{there},2025-03-11 08:20:00\n".encode())
    assert service.counted().rows() == [(at(8), here, 1, 0), (at(8, 15), there, 0, 1)]
    assert service.counted("od").rows() == [(at(8), here, there, 1)]


def test_a_correction_of_one_direction_leaves_the_other_and_outlasts_a_retry(start):
    service, first = start(), counts(at(6), at(6, 15))
    service.send(first, key="1")
    service.send(first.head(1).with_columns(inflow=999).drop("outflow"))
    corrected = service.counted()
    assert corrected.filter(inflow=999)["outflow"].to_list() == [first["outflow"][0]]
    assert service.send(first, key="1")["repeat"]
    assert_frame_equal(service.counted(), corrected)


def test_late_taps_correct_their_slots_and_the_forecast(start, tmp_path):
    morning = taps(at(6), at(8, 20))
    late = (pl.col("time") < at(8, 15)) & (pl.col("station") == names()[0])
    model = paxcast.fit(history(), 1)
    service = start(model=model)
    service.send(morning.filter(~late))
    without = service.table("/forecasts/stations")
    service.send(morning.filter(late))
    corrected = service.table("/forecasts/stations")
    direct = paxcast.forecast(pl.concat([history(), counts(at(6), at(8, 15))]), 1, model=model).table
    assert np.allclose(corrected["mean"], direct["mean"], atol=0.01)
    assert not np.allclose(corrected["mean"], without["mean"], atol=0.5)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            TAPS + "1,{A},2025-03-11 08:00:00,entry\n2,{A},2025-03-11 08:00:05,entry\n3,{A},noon,entry\n",
            ["row 4", "time"],
        ),
        (TAPS + "1,{A},2025-03-11 08:00:00,entry\n2,,2025-03-11 08:00:00,entry\n", ["row 3", "station"]),
        (
            TAPS + "1,{A},2025-03-11 08:00:00,entry\n2,{A}x,2025-03-11 08:00:00,entry\n",
            ["row 3", "nearest", "--stations"],
        ),
        (COUNTS + "{A},2025-03-11 08:00,5,5\n{A},2025-03-11 08:15,-5,5\n", ["row 3", "-5"]),
        (COUNTS + "{A},2025-03-11 08:00,5,5\n{A},2025-03-11 08:15,many,5\n", ["row 3", "many"]),
        (COUNTS + "{A},2025-03-11 08:00,5,5\n{A},2025-03-11 08:15,1e30,5\n", ["row 3"]),
        (COUNTS + "{A},2025-03-11 08:00,5,5\n{A},2025-03-11 08:07,5,5\n", ["row 3", "inside a slot"]),
        (COUNTS + "{A},2025-03-11 08:00,5,5\n{A},2025-03-11 08:00,6,5\n", ["row 3", "another count"]),
        (COUNTS + "{A},2025-03-11 08:00,5,5\nNowhere,2025-03-11 08:00,6,5\n", ["row 3", "Nowhere"]),
        ('[{"station": "{A}", "time": "2025-03-11 08:00", "inflow": 5}, {"inflow": [1]}]', ["row 2"]),
        ('[{"station": "{A}", "time": "2025-03-11 08:00", "inflow": 5}, 7]', ["row 2"]),
        ('[{"station": "\\ud800", "time": "2025-03-11 08:00", "inflow": 5}]', ["Unicode"]),
        ('[{"station": "{A}", "time"', ["not valid JSON", "line 1"]),
        ("[" * 100_000, ["not valid JSON"]),
        (json.dumps([{f"field {number}": 1} for number in range(200)]), ["fields"]),
        ("origin,destination,time,trips\n{A},{A},2025-03-11 08:00,5\n", ["trips", "inflow"]),
        ("year,passengers\n2001,5\n2002,6\n", ["yearly"]),
        ("", ["empty"]),
        ("[]", ["empty"]),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, list) else "",
)
def test_a_bad_batch_is_rejected_whole_with_its_row_and_reason(start, body, words):
    service = start()
    error = service.send(body.replace("{A}", names()[0]).encode(), 422)["error"]
    assert all(word in error for word in words), error
    assert service.counted().is_empty()


def test_without_strict_bad_records_are_dropped_and_counted(start):
    rows = "1,{0},2025-03-11 08:00:00,entry\n2,,2025-03-11 08:00:00,entry\n3,Depot,2025-03-11 08:00:00,exit\n"
    receipt = start().send((TAPS + rows.format(names()[0])).encode(), strict=False)
    assert (receipt["read"], receipt["accepted"]) == (3, 1)
    assert receipt["dropped"] == {"missing_field": 1, "unknown_station": 1}


def test_a_batch_over_the_limit_is_refused_with_or_without_its_length(start):
    service = start()
    assert "16 MB" in service.send(b"x" * (MOST_BYTES + 1), 413)["error"]
    service.send(iter([b"x" * MOST_BYTES, b"x"]), 413)


@pytest.mark.parametrize("ahead", [timedelta(hours=5), timedelta(days=30), timedelta(days=365 * 70)])
def test_a_record_far_in_the_future_does_not_move_the_clock(start, ahead):
    service = start()
    service.send(taps(at(6), at(7)))
    before = service.get("/health")
    service.send(taps(at(7), at(7, 1)).head(1).with_columns(pl.col("time") + ahead))
    assert [service.get("/health")[name] for name in ("clock", "cutoff")] == [before["clock"], before["cutoff"]]
    assert service.send(taps(at(7), at(7, 20)))["clock"].startswith("2025-03-11T07:1")


def test_strays_at_every_station_do_not_add_up_to_a_quorum(start):
    service, morning = start(), taps(at(7), at(8))
    strays = morning.unique("station", keep="first", maintain_order=True).with_row_index()
    strays = strays.with_columns(pl.col("time") + pl.duration(hours=pl.col("index") + 3)).drop("index")
    assert service.send(pl.concat([morning, strays]))["clock"].startswith("2025-03-11T07:5")


def test_a_whole_slot_weeks_ahead_moves_the_clock_only_if_the_sender_vouches_for_it(start):
    service, later = start(), counts(at(6), at(6, 15)).with_columns(pl.col("time") + timedelta(days=21))
    receipt = service.send(later)
    assert (receipt["dropped"], receipt["clock"][:10]) == ({"future": len(later)}, "2025-03-11")
    assert service.send(later, leap=True)["clock"] == "2025-04-01T06:15:00"


def test_records_that_the_history_has_are_not_added_to_it(start):
    service, evening = start(), taps(at(18, day=-1), at(19, day=-1))
    assert service.send(evening)["dropped"] == {"in_history": len(evening)}


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_cards_are_kept_only_as_hashes_and_only_for_the_stated_time(start, tmp_path):
    service, card = start(keep_cards="4h"), "6011000990139424"
    tap = f"{TAPS}{card},{names()[0]},2025-03-11 06:05:00,entry\n"
    service.send(tap.encode())
    hashed = hash_cards(card_key(), pl.Series([card])).to_numpy().tobytes()
    assert card.encode() not in stored_bytes(tmp_path / "store")
    assert hashed in stored_bytes(tmp_path / "store")
    service.send(counts(at(6, 15), at(10, 30)))
    service.live.feed.forget()
    assert hashed not in stored_bytes(tmp_path / "store")
    assert service.get("/health")["records_with_cards"] == 0
    # With its hash gone, the tap cannot be told from a new one, so it must not count.
    assert service.send(f"{tap}\n".encode())["dropped"] == {"too_late": 1}
    assert service.counted().filter(time=at(6))["inflow"].to_list() == [1]


def test_cards_are_forgotten_in_time_even_if_the_feed_stops(start, monkeypatch):
    service = start()
    service.send(taps(at(6), at(6, 30)))
    service.live.feed.forget()
    assert service.get("/health")["records_with_cards"] == len(taps(at(6), at(6, 30)))
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    service.live.feed.forget()
    assert service.get("/health")["records_with_cards"] == 0


def test_a_new_key_does_not_let_records_count_twice(start, monkeypatch):
    morning = taps(at(6), at(6, 30))
    start().send(morning)
    monkeypatch.setenv("PAXCAST_KEY", "another")
    service = start()
    assert service.send(morning)["accepted"] == 0
    assert service.counted().rows() == plain_flows(morning)


def test_a_full_disk_acknowledges_nothing_and_the_batch_can_be_sent_again(start):
    service, morning = start(), taps(at(6), at(9))
    store = service.live.store
    store.rows(f"PRAGMA max_page_count = {store.rows('PRAGMA page_count')[0][0] + 2}")
    assert "Send it again" in service.send(morning, 503)["error"]
    assert service.counted().is_empty() and service.get("/health")["status"] == "degraded"
    store.rows("PRAGMA max_page_count = 1000000")
    assert service.send(morning)["accepted"] == len(morning.unique())
    assert service.counted().rows() == plain_flows(morning) and service.get("/health")["status"] == "ok"


def test_the_store_is_in_wal_mode_and_a_later_schema_is_refused(start, tmp_path):
    start().close()
    with sqlite3.connect(tmp_path / "store" / "paxcast.sqlite") as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        database.execute("PRAGMA user_version = 999")
    database.close()
    with pytest.raises(paxcast.DataError, match="schema 999"):
        start()


def test_cards_that_a_store_holds_under_the_hash_of_schema_1_find_their_exits_and_their_copies(start, ingested):
    service, (here, there) = start(ingested), names()[:2]
    entries = f"{TAPS}a,{here},2025-03-11 06:05:00,entry\nb,{here},2025-03-11 06:06:00,entry\n"
    service.send(entries.encode())
    service.live.feed.count()
    store = service.live.feed.store
    ((data,),) = store.rows("SELECT data FROM records")
    hashes = pl.Series(["a", "b"]).hash(int.from_bytes(card_key()[:8]))
    held = pl.read_ipc(data).sort("entry_time").with_columns(card=hashes, fingerprint=hashes)
    store.rows("UPDATE records SET data = ?", held.write_ipc(None).getvalue())
    store.put("key", format_1.key_check(card_key()))
    service = start(ingested)
    assert service.send(f"{entries}a,{there},2025-03-11 06:25:00,exit\n".encode())["dropped"] == {"duplicate": 2}
    assert service.counted("od").select("origin", "destination", "trips").rows() == [(here, there, 1)]
