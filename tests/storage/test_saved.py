import importlib.util
import io
import json
import zipfile
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import paxcast
from paxcast.cli.main import main
from paxcast.models.annual.fitted import MODELS as ANNUAL
from paxcast.models.registry import MODELS, make_model
from paxcast.simulate import simulate_city
from paxcast.storage.archive import read_archive, write_archive
from paxcast.storage.model_file import SavedModel

FITTED_UNTIL, LATER = datetime(2025, 3, 13, 3), datetime(2025, 3, 14, 10)
ESTIMATES = ["mean", "median", "lower", "upper"]


@cache
def city():
    return simulate_city(days=13, stations=12, daily_entries=1500, slot_minutes=60)


@cache
def names():
    return sorted(city().flows["station"].unique())[:4]


def flows(end=FITTED_UNTIL, stations=3):
    return city().flows.filter(pl.col("time") < end, pl.col("station").is_in(names()[:stations]))


def od(end=FITTED_UNTIL, stations=3):
    chosen = pl.all_horizontal(pl.col("origin", "destination").is_in(names()[:stations]))
    return city().od.filter(pl.col("time") < end, chosen)


def years():
    income = 100 * 1.05 ** np.arange(16) * np.random.default_rng(0).uniform(0.97, 1.03, 16)
    return pl.DataFrame({"year": 2000 + np.arange(16), "passengers": 1000 * income**1.2, "income": income})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return paxcast.fit(flows(), 6, out=tmp_path_factory.mktemp("saved") / "city.paxcast").path


def quick_settings(name, pairs):
    """The round trip does not depend on how long a model has learned."""
    own = getattr(make_model(name, pairs), "settings", None)
    return {name: {key: 2 for key in ("epochs", "rounds") if hasattr(own, key)}}


@pytest.mark.parametrize(
    ("name", "job"),
    [(name, job) for name, entry in MODELS.items() for job in ("stations", "od") if getattr(entry, job)],
)
def test_every_model_gives_the_same_numbers_after_loading(name, job, tmp_path):
    if (extra := MODELS[name].extra) and not importlib.util.find_spec(extra[0]):
        pytest.skip(f"{extra[0]} is not installed")
    data = {"stations": flows, "od": od}[job]
    try:
        fitted = paxcast.fit(data(), 2, model=name, out=tmp_path / "m", settings=quick_settings(name, job == "od"))
        expected = paxcast.forecast(data(LATER), 2, model=fitted).table
    except paxcast.PaxcastError as error:
        if name != "chronos-2":
            raise
        pytest.skip(str(error))
    assert_frame_equal(paxcast.forecast(data(LATER), 2, model=tmp_path / "m").table, expected, check_exact=True)
    assert expected["mean"].sum() > 0


@pytest.mark.parametrize("name", ANNUAL)
def test_every_annual_model_gives_the_same_numbers_after_loading(name, tmp_path):
    paxcast.fit(years(), model=name, out=tmp_path / "m")
    assert_frame_equal(
        paxcast.forecast(years(), model=tmp_path / "m").table, paxcast.forecast(years(), model=name).table
    )


@pytest.mark.parametrize("data", [flows, od])
def test_a_saved_model_forecasts_as_a_fresh_fit_does(data, tmp_path):
    paxcast.fit(data(), out=tmp_path / "m")
    assert_frame_equal(paxcast.forecast(data(), model=tmp_path / "m").table, paxcast.forecast(data()).table)


def test_the_context_and_the_slots_of_the_fit_are_kept(tmp_path):
    venue = pl.DataFrame({"station": [names()[0]], "start": ["2025-03-13"], "end": ["2025-03-13"]})
    context = {"closures": venue, "weather": city().weather, "country": "US", "every": "2h", "day_starts": "02:00"}
    paxcast.fit(flows(), "1d", out=tmp_path / "m", **context)
    loaded = paxcast.forecast(flows(), "1d", model=tmp_path / "m").table
    assert_frame_equal(loaded, paxcast.forecast(flows(), "1d", **context).table)
    assert loaded.filter(station=names()[0])["mean"].sum() == 0
    moved = paxcast.forecast(
        flows(), "1d", model=tmp_path / "m", closures=venue.with_columns(station=pl.lit(names()[1]))
    )
    assert (
        moved.table.filter(station=names()[0])["mean"].sum() > 0 == moved.table.filter(station=names()[1])["mean"].sum()
    )


def test_one_station_alone_gets_the_numbers_that_it_has_in_the_full_batch(model):
    third = names()[2]
    full = paxcast.forecast(flows(), model=model).table.filter(station=third)
    assert_frame_equal(paxcast.forecast(flows(), model=model, only=third).table, full)
    assert_frame_equal(paxcast.forecast(flows().filter(station=third), model=model).table, full)


def test_only_the_counts_since_the_fit_are_needed(model):
    since = flows(LATER).filter(pl.col("time") >= FITTED_UNTIL).reverse()
    assert_frame_equal(paxcast.forecast(since, model=model).table, paxcast.forecast(flows(LATER), model=model).table)


def test_a_station_added_since_is_forecast_and_leaves_the_others_as_they_were(model):
    first = flows(LATER, 4).with_columns(pl.col("station").cast(pl.String).replace(names()[3], "0 sorts first"))
    result = paxcast.forecast(first, model=model)
    old, new = (result.table.filter((pl.col("station") == "0 sorts first") == added) for added in (False, True))
    assert_frame_equal(old, paxcast.forecast(flows(LATER), model=model).table)
    assert new["mean"].min() > 0
    assert any("0 sorts first" in note for note in result.notes)


def test_od_with_a_station_added_since_has_all_its_pairs(tmp_path):
    fitted = paxcast.fit(od(), 2)
    rows = paxcast.forecast(od(LATER, 4), model=fitted).table
    assert len(rows) == 2 * 16
    came = od(datetime(2025, 3, 14, 12), 4).filter(pl.col("time") >= LATER)
    added = (pl.col("origin") == names()[3]) | (pl.col("destination") == names()[3])
    assert rows.filter(added)["mean"].sum() == pytest.approx(came.filter(added)["trips"].sum(), rel=0.35)
    # Riders bound for the new station pass the old ones' gates, and must not swell the old pairs.
    without = paxcast.forecast(od(LATER), model=fitted).table["mean"].sum()
    assert rows.filter(~added)["mean"].sum() == pytest.approx(without, rel=0.15)


def test_a_backtest_takes_a_saved_model_but_not_on_days_that_it_has_learned(model):
    tested = paxcast.backtest(flows(LATER), 6, start="2025-03-13", model=[model, "default"]).table
    saved, fresh = (tested.filter(model=name).drop("model") for name in ("city.paxcast", "default"))
    assert_frame_equal(saved, fresh)
    assert paxcast.backtest(flows(LATER), 2, model=model).table["time"].min() == saved["time"].min()
    with pytest.raises(paxcast.OptionError, match="knows days of the test period"):
        paxcast.backtest(flows(LATER), 2, start="2025-03-12", model=model)
    with pytest.raises(paxcast.OptionError, match="holds all its years"):
        paxcast.backtest(years(), model=paxcast.fit(years()))


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (flows, {"horizon": 7}, "fit again with --horizon 7"),
        (flows, {"every": "2h"}, "fitted with --every 1h"),
        (flows, {"day_starts": "01:00"}, "without --day-starts"),
        (lambda: flows().drop("outflow"), {}, "fitted on inflow and outflow"),
        (lambda: flows().filter(pl.col("time").dt.hour() % 2 == 0), {}, "slots of 1h"),
        (od, {}, "the data has OD"),
        (years, {}, "yearly volumes"),
    ],
)
def test_data_or_flags_that_the_model_does_not_fit_are_refused(model, data, options, words):
    with pytest.raises(paxcast.PaxcastError, match=words):
        paxcast.forecast(data(), model=model, **options)


def rewritten(model, target, old, new):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(target, "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            assert name != "model.json" or old in content
            copy.writestr(name, content.replace(old, new) if name == "model.json" else content)
    return target


def test_a_cut_off_file_or_one_of_format_999_gets_a_plain_message(model, tmp_path):
    flows().write_csv(tmp_path / "flows.csv")
    (tmp_path / "cut.paxcast").write_bytes(model.read_bytes()[:-200])
    rewritten(model, tmp_path / "later.paxcast", b'"paxcast_format": 1', b'"paxcast_format": 999')
    cases = {
        "cut.paxcast": "cut off",
        "later.paxcast": "format 999",
        "flows.csv": "not a paxcast",
        "no.paxcast": "path",
    }
    for name, words in cases.items():
        result = CliRunner().invoke(main, ["forecast", str(tmp_path / "flows.csv"), "--model", str(tmp_path / name)])
        assert (result.exit_code, result.output[:6], words in result.output) == (1, "Error:", True), result.output


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_a_changed_byte_is_noticed_or_changes_nothing(model, where, flip):
    content = bytearray(model.read_bytes())
    content[int(where * len(content))] ^= flip
    try:
        read = read_archive(io.BytesIO(content), "it")
    except paxcast.DataError:
        return
    write_archive(again := io.BytesIO(), read)
    assert again.getvalue() == model.read_bytes()


@pytest.mark.parametrize(
    "name", ["subprocess:Popen", "paxcast.core.past:Past", "paxcast.models.forecaster:Past", "paxcast.models.no:Such"]
)
def test_only_the_models_own_classes_are_built(model, tmp_path, name):
    changed = rewritten(model, tmp_path / "m", b"paxcast.forecasting.intervals:IntervalCalibration", name.encode())
    with pytest.raises(paxcast.DataError, match="no part of a model"):
        SavedModel.load(changed)


def test_the_file_holds_no_pickle_and_will_take_none(model, tmp_path):
    with zipfile.ZipFile(model) as archive:
        assert {Path(name).suffix for name in archive.namelist()} <= {".json", ".npy", ".txt", ".parquet"}
    with pytest.raises(ValueError, match="allow_pickle"):
        write_archive(io.BytesIO(), {"a": np.array([{}], object)})
    with zipfile.ZipFile(tmp_path / "m", "w") as archive, archive.open("0.npy", "w") as member:
        np.save(member, np.array([{}], object))
    with zipfile.ZipFile(tmp_path / "m", "a") as archive:
        archive.writestr("model.json", json.dumps({"paxcast_format": 1, "a": {"array": "0.npy"}}))
    with pytest.raises(paxcast.DataError, match="damaged"):
        read_archive(tmp_path / "m", "it")


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()


@settings(max_examples=20)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(LEAVES, inner)))
def test_plain_data_comes_back_as_it_was(value):
    write_archive(file := io.BytesIO(), {"value": value})
    assert repr(read_archive(file, "it")["value"]) == repr(value)


def test_a_save_that_fails_leaves_the_earlier_file_whole(model, tmp_path):
    saved = SavedModel.load(model)
    saved.save(tmp_path / "m")
    saved.slots.forecaster.model.unsavable = object()
    with pytest.raises(TypeError):
        saved.save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [model.read_bytes()]


def test_the_command_fits_saves_and_never_writes_over_data(tmp_path):
    data, out = str(tmp_path / "flows.csv"), str(tmp_path / "city.paxcast")
    flows().write_csv(data)
    summary = json.loads(CliRunner().invoke(main, ["fit", data, "--out", out, "--model", "usual-day", "--json"]).output)
    assert (summary["job"], summary["files"]) == ("stations", [out])
    assert "Forecast of 3 stations" in CliRunner().invoke(main, ["forecast", data, "--model", out]).output
    assert CliRunner().invoke(main, ["fit", data, "--out", data]).exit_code == 1
    assert len(pl.read_csv(data)) == len(flows())


def test_a_file_of_format_1_still_gives_its_numbers():
    folder = Path(__file__).parent / "format-1"
    rows = paxcast.forecast(folder / "later.csv", model=folder / "model.paxcast").table
    expected = pl.read_csv(folder / "forecast.csv", try_parse_dates=True)
    assert_frame_equal(rows.select(expected.columns), expected, check_dtypes=False, abs_tol=0.05, rel_tol=1e-3)
