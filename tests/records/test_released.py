"""A folder that release 0.1.0 made from the first two days of taps and the trips beside it."""

import hmac
import shutil
from pathlib import Path

import polars as pl
import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from hypothesis import given
from hypothesis import strategies as st

import paxcast
from paxcast.core.errors import DataError
from paxcast.records.key import hash_cards

RELEASED = Path(__file__).parents[1] / "released/0.1.0"
TAPS = sorted((RELEASED / "ingested_records").glob("taps_*.csv"))
TRIPS = RELEASED / "ingested_records/trips.csv"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PAXCAST_KEY", "test")
    return shutil.copytree(RELEASED / "ingested", tmp_path / "released")


def counts(result):
    return result.flows().collect().rows(), result.od().collect().rows(), result.cleaning["kept"]


def test_it_takes_a_new_day_with_the_rides_across_midnight_and_knows_its_old_records(folder, tmp_path):
    expected = counts(paxcast.ingest([*TAPS, TRIPS], tmp_path / "afresh", every="1h"))
    assert counts(paxcast.ingest(TAPS[2], folder)) == expected
    again = paxcast.ingest([*TAPS, TRIPS], folder)
    assert counts(again) == expected and again.already_there == again.read


def test_a_trip_that_it_holds_as_under_way_is_finished(folder, tmp_path):
    finished = TRIPS.read_bytes().replace(b",,", b",2025-03-04 08:40:00,B")
    expected = counts(paxcast.ingest([*TAPS[:2], finished], tmp_path / "afresh", every="1h"))
    assert counts(paxcast.ingest(finished, folder)) == expected


def test_under_another_key_its_old_records_are_refused(folder, monkeypatch):
    monkeypatch.setenv("PAXCAST_KEY", "another")
    with pytest.raises(DataError, match="PAXCAST_KEY"):
        paxcast.ingest(TAPS[1], folder)


@given(st.lists(st.text(max_size=50) | st.text("01", min_size=15, max_size=17), max_size=8))
def test_a_card_is_hashed_as_the_library_hashes_it(cards):
    def cmac(card):
        code = CMAC(AES(hmac.digest(b"secret", b"cards", "sha256")[:16]))
        code.update(card.encode())
        return int.from_bytes(code.finalize()[:8], "little")

    assert hash_cards(b"secret", pl.Series(cards, dtype=pl.String)).to_list() == list(map(cmac, cards))
