"""What a release wrote opens whole. Each release made its files in tests/released, from a simulated city."""

import hashlib
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from service.harness import InProcess

import paxcast
from paxcast.storage.model_file import read_model

RELEASED = Path(__file__).parents[1] / "released"
FIRST = RELEASED / "0.1.0"
DIGESTS = {
    "0.1.0/annual": "0385959c1f0ac744",
    "0.1.0/context": "b31326677d4c5550",
    "0.1.0/ingested": "9c73a344ffd610a3",
    "0.1.0/ingested_records": "39cb5a1c3a8a3453",
    "0.1.0/od": "997cf23803d81eeb",
    "0.1.0/stations": "2d9cbfa5db6fe3eb",
    "0.1.0/store": "1872205cb98cd581",
}
"""Of each folder. If a test fails on these files, the code is to change and never the files."""


def test_no_released_file_has_been_edited():
    def digest(folder):
        files = sorted((path.relative_to(folder).as_posix(), path) for path in folder.rglob("*") if path.is_file())
        return hashlib.sha256(b"".join(name.encode() + path.read_bytes() for name, path in files)).hexdigest()

    assert {f"{one.parent.name}/{one.name}": digest(one)[:16] for one in RELEASED.glob("*/*")} == DIGESTS


def then_and_now(name, horizon, model=None):
    result = paxcast.forecast(FIRST / name / "later.csv", horizon, model=model or FIRST / name / "model.paxcast")
    then = pl.read_csv(FIRST / name / "forecast.csv", try_parse_dates=True)
    return then, result.table.select(then.columns).cast(then.schema), " ".join(result.notes)


@pytest.mark.parametrize(("name", "horizon"), [("stations", 6), ("od", 3), ("annual", 3)])
def test_a_model_is_fitted_again_and_gives_nearly_its_numbers(name, horizon, tmp_path):
    then, now, notes = then_and_now(name, horizon)
    assert_frame_equal(*(rows.drop("mean", "lower", "upper") for rows in (then, now)))
    assert (now["mean"] - then["mean"]).abs().sum() < 0.15 * then["mean"].sum()
    assert "fitted again" in notes
    paxcast.Forecaster.load(FIRST / name / "model.paxcast").save(tmp_path / "new")
    assert_frame_equal(then_and_now(name, horizon, tmp_path / "new")[1], now)


def test_only_the_settings_that_the_user_chose_are_kept():
    assert [read_model(FIRST / name / "model.paxcast").settings for name in ("stations", "od")] == [{}, {"rounds": 5}]


def test_context_and_wider_slots_are_kept_and_the_counts_that_were_not_are_named():
    then, now, notes = then_and_now("context", "1d")
    assert_frame_equal(*(rows.select("station", "time", pl.col("mean") == 0) for rows in (then, now)))
    assert now["mean"].sum() == pytest.approx(then["mean"].sum(), rel=0.02)
    assert "kept no counts from before 2025-03-0" in notes
    assert paxcast.Forecaster.load(FIRST / "context/model.paxcast").forecast().table["mean"].sum() > 0


def test_a_store_keeps_its_counts_and_what_it_issued(tmp_path):
    folder = shutil.copytree(FIRST / "store", tmp_path / "store")
    sent, issued = (pl.read_csv(folder / name, try_parse_dates=True) for name in ("sent.csv", "issued.csv"))
    service = InProcess(folder / "live", folder / "history.csv")
    kept = (
        service.table("/counts/stations", day="2025-03-13"),
        service.table("/issued/stations", cutoff=issued["time"].min()),
    )
    service.close()
    for now, then in zip(kept, (sent, issued), strict=True):
        assert_frame_equal(now.select(then.columns), then, check_dtypes=False, check_row_order=False, abs_tol=0.01)
