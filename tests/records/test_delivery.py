"""The counts depend on the records, and not on how they were split, ordered, repeated or corrected."""

import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from records.feeds import corrected, counted_in_sql, cut, random_taps

import paxcast
from paxcast.core.errors import DataError, OptionError
from paxcast.records import open_ingested, run, store
from paxcast.records.key import card_key, hash_cards

TAPS = "card,time,station,direction\n"
STATIONS = ["A", "B", "C", "D"]


def counts(folder):
    ingested = open_ingested(folder)
    flows = ingested.flows().select("time", "station", pl.col("inflow", "outflow").fill_null(0))
    flows = flows.filter(pl.col("inflow") + pl.col("outflow") > 0)
    return sorted(flows.collect().rows()), sorted(ingested.od().select("time", pl.exclude("time")).collect().rows())


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


def killed(monkeypatch, committed, *arguments, **flags):
    """As under SIGKILL, nothing is tidied: the run ends before its commit, or with its files not yet in place."""

    def commit(*given):
        patch.setattr(store, "_move_in", die)
        (store.commit if committed else die)(*given)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(store, "_sweep", lambda _: None)
        patch.setattr(run, "commit", commit)
        paxcast.ingest(*arguments, **flags)


@pytest.mark.parametrize("seed", range(2))
def test_files_split_shuffled_repeated_corrected_and_removed_equal_a_count_in_sql(tmp_path, monkeypatch, seed):
    random, out = np.random.default_rng(seed), tmp_path / "city"
    files = dict(enumerate(cut(random, random_taps(random, STATIONS, datetime(2024, 3, 4, 12), 60), 5)))
    held = {}
    for _ in range(12):
        chosen, flags = random.choice(5, random.integers(1, 3), replace=False).tolist(), {"overlap": "separate"}
        if (action := random.random()) < 0.3 and chosen[0] in held:
            files[chosen[0]] = corrected(random, files[chosen[0]], STATIONS)
            flags["replaces"] = f"{chosen[0]}.csv"
        elif action > 0.85 and held:
            flags["remove"] = day = datetime(2024, 3, random.integers(5, 7)).date()
            held = {number: taps.filter(pl.col("time").dt.date() != day) for number, taps in held.items()}
        for number in chosen:
            files[number].sample(fraction=1, shuffle=True, seed=seed).write_csv(tmp_path / f"{number}.csv")
        paths = [tmp_path / f"{number}.csv" for number in chosen]
        if random.random() < 0.3:
            killed(monkeypatch, random.random() < 0.5, paths, out, **flags)
        paxcast.ingest(paths, out, **flags)
        held |= {number: files[number] for number in chosen}
        assert counts(out) == counted_in_sql(held.values())

    paxcast.ingest(sorted(tmp_path.glob("*.csv")), out, overlap="separate")
    paxcast.ingest(sorted(tmp_path.glob("*.csv")), tmp_path / "at once", overlap="separate")
    assert (out / "cleaning.json").read_text() == (tmp_path / "at once/cleaning.json").read_text()


@pytest.fixture
def give(tmp_path):
    """Writes files, given as name=text, and ingests them."""

    def ingest(files, **flags):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return paxcast.ingest([tmp_path / name for name in files] or None, tmp_path / "city", **flags)

    return ingest


def entries(result):
    return result.flows().select(pl.col("inflow").sum()).collect().item()


def trips(result):
    return dict(
        result.od().group_by(pl.concat_str("origin", "destination")).agg(pl.col("trips").sum()).collect().rows()
    )


def taps(day, clock, station, direction, cards=range(20)):
    return "".join(f"card{card},2024-03-{day:02} {clock},{station},{direction}\n" for card in cards)


def rides(day, cards=range(20)):
    return taps(day, "08:00", "A", "in", cards) + taps(day, "08:20", "B", "out", cards)


def days(numbers):
    """A file for each, with a ride across every midnight."""
    night = {day: taps(day, "00:10", "D", "out", [99]) + taps(day, "23:50", "C", "in", [99]) for day in numbers}
    return {f"{day}.csv": TAPS + rides(day) + night[day] for day in numbers}


def gate(each_minute, minutes=range(60), second=lambda minute: 0):
    rows = (f"A,2024-03-12 08:{minute:02}:{second(minute):02},entry\n" * each_minute(minute) for minute in minutes)
    return "station,time,direction\n" + "".join(rows)


def uneven(minute):
    return 1 + minute * 7 % 5


def test_a_file_for_each_line_invents_no_trip(give):
    give({"1.csv": TAPS + taps(12, "10:00", "A", "in") + taps(12, "12:20", "A", "out")})
    assert trips(give({"2.csv": TAPS + taps(12, "10:20", "B", "out") + taps(12, "12:00", "B", "in")})) == {
        "AB": 20,
        "BA": 20,
    }


def test_exits_find_entries_that_were_taken_for_a_system_with_no_exits(give):
    first = give({"in.csv": TAPS + taps(12, "06:00", "A", "in") + taps(12, "18:00", "B", "in", [50])})
    assert first.cleaning["kept"] == 21
    result = give({"out.csv": TAPS + taps(12, "06:20", "B", "out")})
    assert trips(result) == {"AB": 20} and result.cleaning["dropped"] == {"no_exit": 1}


def test_two_gates_without_cards_add_up_and_one_resent_or_moved_does_not(give, tmp_path):
    give({"1.csv": gate(lambda _: 5)})
    assert entries(give({"2.csv": gate(lambda _: 4)})) == 540
    assert entries(give({"1.csv": gate(lambda _: 5)})) == 540
    (tmp_path / "2.csv").unlink()
    assert entries(give({"done/2.csv": gate(lambda _: 4)})) == 540


@pytest.mark.parametrize(("answer", "due"), [("same", 180), ("separate", 240)])
def test_overlapping_exports_without_cards_are_asked_about_and_the_answer_is_kept(give, answer, due):
    give({"early.csv": gate(uneven, range(40))})
    late = {"late.csv": gate(uneven, range(20, 60))}
    with pytest.raises(DataError, match=r"early\.csv and .*late\.csv.*--overlap same.*--overlap separate"):
        give(late)
    assert entries(give(late, overlap=answer)) == due
    assert entries(give({"other.csv": "station,time,direction\nB,2024-03-12 08:01,entry\n"})) == due + 1


def test_rows_that_agree_to_the_second_and_a_file_that_grows_need_no_asking(give):
    early, late = (gate(uneven, minutes, lambda minute: 1 + minute % 50) for minutes in (range(45), range(15, 60)))
    assert entries(give({"early.csv": early, "late.csv": late})) == 180
    give({"today.csv": gate(uneven, range(20))}, replace=True)
    grown = give({"today.csv": gate(uneven)})
    assert (entries(grown), grown.cleaning["read"]) == (180, 180)
    assert entries(give({"today.csv": gate(uneven, range(20))})) == 180


def test_a_shared_number_is_found_wherever_it_is_and_holds_for_quiet_days(give):
    paper = "0000,2024-03-12 09:00,A,in\n0000,2024-03-12 09:20,B,out\n"
    assert trips(give({"quiet.csv": TAPS + paper.replace("-12", "-11") + rides(11)})) == {"AB": 21}
    result = give({"busy.csv": TAPS + rides(12, range(1500)) + paper * 30})
    assert trips(result) == {"AB": 1520} and entries(result) == 1551


def test_a_station_that_is_listed_later_gets_its_records(give):
    file = {"d.csv": TAPS + rides(12, range(10)) + taps(12, "09:00", "N", "in", range(10))}
    assert entries(give(file, stations=b"station\nA\nB\n")) == 10
    assert entries(give(file, stations=b"station\nA\nB\nN\n")) == 20


def test_under_a_new_key_a_file_is_known_again_and_one_of_the_same_hours_is_refused(give, monkeypatch):
    first, other = {"a.csv": TAPS + rides(12)}, {"b.csv": TAPS + rides(12, range(10, 30))}
    give(first)
    monkeypatch.setenv("PAXCAST_KEY", "another")
    give({"c.csv": TAPS + taps(12, "23:00", "A", "in", [50])})
    assert entries(give(first)) == 21
    with pytest.raises(DataError, match=r"PAXCAST_KEY.*a\.csv"):
        give(other)
    assert entries(give(first | other)) == 31


def test_a_correction_is_asked_about_and_replaces_only_its_own_version(give):
    give({"today.csv": TAPS + rides(11)})
    give({"today.csv": TAPS + rides(12)})
    mended = {"today.csv": TAPS + rides(12).replace(",B,", ",C,")}
    with pytest.raises(DataError, match=r"--replaces today\.csv"):
        give(mended)
    assert trips(give(mended, replaces="today.csv")) == {"AB": 20, "AC": 20}
    with pytest.raises(OptionError, match="no such file"):
        give(mended, replaces="toady.csv")


def test_past_the_window_cards_are_erased_and_a_late_file_needs_its_days_other_files(give, tmp_path):
    week, late = days(range(1, 13)), {"late.csv": TAPS + rides(2, range(15, 25))}
    give({"first.csv": TAPS + rides(1, [777]) + taps(1, "23:55", "A", "in", [777])})
    hashed = hash_cards(card_key(), pl.Series(["card777"]))[0]

    def is_held():
        tables = map(pl.read_ipc, (tmp_path / "city/.paxcast/parts").iterdir())
        return any(hashed in table["card"] for table in tables if "card" in table.columns)

    assert is_held()
    assert trips(give(week)) == {"AB": 241, "CD": 11} and not is_held()
    assert (again := give(week)).already_there == again.read
    with pytest.raises(DataError, match=r"2024-03-02 is past the 7d.*\(2\.csv\).*--remove 2024-03-02.*--skip-late"):
        give(late)
    assert "Left out 20 late" in give(late, skip_late=True).notes[1]
    with pytest.raises(DataError, match=r"across midnight.*1\.csv"):
        give(late | days([2]))
    assert trips(give(late | days([1, 2, 3]) | {"first.csv": (tmp_path / "first.csv").read_text()})) == {
        "AB": 246,
        "CD": 11,
    }


def test_a_day_past_the_window_is_removed_with_its_night_rides_and_redone(give, tmp_path):
    whole = json.dumps(give(days(range(1, 13))).cleaning)
    assert trips(give({}, remove="2024-03-02")) == {"AB": 220, "CD": 9}
    kept = [pl.read_csv(tmp_path / name, try_parse_dates=True) for name in days([1, *range(3, 13)])]
    direction = pl.col("direction").replace({"in": "entry", "out": "exit"})
    assert counts(tmp_path / "city") == counted_in_sql(taps.with_columns(direction) for taps in kept)
    assert json.dumps(give(days([1, 2, 3])).cleaning) == whole


def test_earlier_months_are_filled_in_day_by_day(give):
    give(days([30]))
    for day in (3, 2, 4):
        result = give(days([day]))
    assert trips(result) == {"AB": 80, "CD": 2}


def test_a_stray_date_is_one_whenever_it_came_and_stops_being_one_when_its_day_fills(give):
    give({"clock.csv": TAPS + rides(28, [1])})
    result = give(days([1, 2, 3]))
    assert result.cleaning["dropped"]["stray_date"] == 2 and result.last_record < datetime(2024, 3, 4)
    assert trips(give({"28.csv": TAPS + rides(28, range(2, 30))}))["AB"] == 89


def test_a_reset_clock_in_every_file_never_stops_a_run(give):
    for day in (1, 10, 20):
        result = give({f"{day}.csv": TAPS + rides(day) + f"x,2000-01-01 00:05,A,in\ny{day},,A,in\n"})
    assert trips(result) == {"AB": 60} and result.cleaning["read"] == 126


def test_spellings_of_a_station_are_one_and_the_same_rows_under_both_count_once(give):
    give({"a.csv": TAPS + rides(11).replace(",A,", ",Old Town,") + rides(12).replace(",A,", ",OLD TOWN,")})
    result = give({"b.csv": TAPS + rides(12, range(30)).replace(",A,", ",Old Town,")})
    assert trips(result) == {"Old TownB": 50} and result.ride_times().collect()["trips"].to_list() == [50]
