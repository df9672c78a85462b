"""The objects that users hold, and options that do not apply."""

import inspect
import pydoc
import subprocess
import sys
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from toy import MONDAY, flows

import paxcast
from paxcast import OptionError
from paxcast.core.context_kinds import CONTEXT_KINDS, table
from paxcast.data.options import FLAGS
from paxcast.read.names import NAMES
from paxcast.simulate import simulate_city
from paxcast.verbs import keywords

YEARS = pl.DataFrame({"year": range(2005, 2020), "passengers": np.geomspace(1e6, 2e6, 15).round()})
OD = flows(8).select("time", origin="station", destination=pl.lit("A"), trips="inflow")
QUICK = {"model": "usual-day"}


def test_every_verb_takes_a_dataset_whose_files_are_gone(tmp_path):
    flows(9).write_csv(tmp_path / "flows.csv")
    (tmp_path / "shut.csv").write_text("station,start,end\nA,2024-04-10,2024-04-10\n")
    given = {"closures": tmp_path / "shut.csv", "country": "DE"}
    direct = [verb(tmp_path / "flows.csv", **given, **QUICK).table for verb in (paxcast.forecast, paxcast.backtest)]
    data = paxcast.load(tmp_path / "flows.csv", **given)
    for path in tmp_path.iterdir():
        path.unlink()
    for _ in range(2):
        assert_frame_equal(paxcast.forecast(data, **QUICK).table, direct[0])
        assert_frame_equal(paxcast.backtest(data, **QUICK).table, direct[1])
    assert_frame_equal(paxcast.fit(data, **QUICK).forecast().table, direct[0])
    assert paxcast.explore(data, widths=False).tables["daily"]["inflow"].sum() == flows(9)["inflow"].sum()
    assert direct[0].filter(station="A")["mean"].sum() == 0


def test_options_add_to_a_dataset_and_leave_it_as_it_was():
    data = paxcast.load(flows(8))
    assert paxcast.load(data, every="1d").past.clock.daily and not data.past.clock.daily
    with pytest.raises(OptionError, match="has been read already"):
        paxcast.forecast(data, dates="day-first")


def test_a_dataset_of_fare_records_serves_stations_and_od():
    city = simulate_city(days=3, stations=12, daily_entries=300, slot_minutes=60)
    data = paxcast.load(city.trips(), every="1h")
    pairs = paxcast.load(data, od=True)
    assert (data.job, pairs.job, paxcast.load(pairs, od=False).job) == ("stations", "od", "stations")
    assert pairs.table["trips"].sum() == data.table["inflow"].sum() == len(city.trips())


def test_results_are_of_the_exported_classes_and_turn_into_pandas():
    data = paxcast.load(flows(8).to_pandas().set_index(["station", "time"]))
    ahead, tested = paxcast.forecast(data, **QUICK), paxcast.backtest(data, **QUICK)
    assert [type(one) for one in (ahead, tested)] == [paxcast.Forecast, paxcast.Backtest]
    assert isinstance(data, paxcast.Dataset) and isinstance(paxcast.fit(data, **QUICK), paxcast.Forecaster)
    for one in (data, ahead, tested):
        assert_frame_equal(pl.from_pandas(one.to_pandas()), one.table, check_dtypes=False)


def test_dir_and_help_show_the_verbs_and_every_parameter():
    assert {"load", "forecast", "Dataset", "Forecaster", "Model", "Forecast", "Backtest"} <= set(dir(paxcast))
    assert "backtest(data" in pydoc.plain(pydoc.render_doc(paxcast))
    for verb, own in {"forecast": keywords.FORECAST, "backtest": keywords.BACKTEST, "fit": keywords.FIT}.items():
        function = getattr(paxcast, verb)
        assert set(inspect.signature(function).parameters) == {"data", *own, *FLAGS}
        assert all(f"\n    {name}: " in function.__doc__ for name in [*own, *FLAGS])


def test_importing_a_module_hides_no_verb_and_the_package_alone_loads_nothing_heavy():
    script = "import sys, paxcast, paxcast.cli.main; assert not {'numpy', 'polars'} & set(sys.modules)\n"
    script += "import paxcast.records.store, paxcast.verbs.ingest; assert callable(paxcast.ingest)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("verb", "data", "option"),
    [
        ("forecast", YEARS, {"events": "nope.csv"}),
        ("forecast", YEARS, {"country": "ZZ"}),
        ("forecast", YEARS, {"adjust": "nope.csv"}),
        ("backtest", YEARS, {"refit": "banana"}),
        ("explore", YEARS, {"every": "1h"}),
        ("fit", YEARS, {"tune": 3}),
        ("forecast", flows(2), {"train_capacity": -3}),
        ("forecast", flows(2), {"delay": "1h"}),
        ("forecast", flows(2), {"step": "2030=+5%"}),
        ("backtest", flows(2), {"known_indicators": True}),
    ],
)
def test_an_option_for_another_kind_of_data_is_refused(verb, data, option):
    with pytest.raises(OptionError, match=f"--{next(iter(option)).replace('_', '-')} is for .*Leave it out"):
        getattr(paxcast, verb)(data, **option)


def test_a_train_must_hold_somebody():
    links = pl.DataFrame({"from_station": ["A", "B"], "to_station": ["B", "C"]})
    with pytest.raises(OptionError, match="capacity"):
        paxcast.forecast(OD, 1, links=links, train_capacity=-3, **QUICK)


def test_one_config_serves_every_kind_and_says_what_it_leaves_out(tmp_path):
    (tmp_path / "city.toml").write_text('country = "DE"\ndelay = "2h"\n')
    assert paxcast.load(OD, config=tmp_path / "city.toml").past.delay == 120
    assert (
        "Not used from --config, with station counts: delay."
        in paxcast.load(flows(2), config=tmp_path / "city.toml").notes
    )


def test_how_each_file_was_understood_is_told_with_the_columns_not_used(tmp_path):
    (tmp_path / "games.csv").write_text("Station Name,start,ticket price\nA,2024-04-02,30\n")
    notes = paxcast.load(flows(3).with_columns(fare=2.5), events=tmp_path / "games.csv").notes
    assert "games.csv: events (start, station=Station Name; not used: ticket price)." in notes
    assert "fare" in notes[0]


def test_a_new_kind_of_context_is_one_entry_and_a_model(monkeypatch, tmp_path):
    entry = table("station start", "end buses", "buses")
    for entries in (CONTEXT_KINDS, FLAGS):
        monkeypatch.setitem(entries, "shuttles", entry)
    assert "buses" not in NAMES

    class Buses(paxcast.Model):
        def fit(self, past, max_steps):
            self.buses = past.context.tables["shuttles"].filter(station="Alpha")["buses"].sum()

        def predict(self, past, steps):
            return np.full((len(steps), past.counts.series), self.buses)

    given = pl.DataFrame({"station": ["ALPHA"], "start": [MONDAY], "Buses": ["70"]})
    data = paxcast.load(flows(8, names=["Alpha", "Beta"]), shuttles=given)
    assert set(paxcast.forecast(data, 1, model=Buses).table["mean"]) == {70}
    paxcast.fit(data, out=tmp_path / "m", **QUICK)
    assert paxcast.Forecaster.load(tmp_path / "m").dataset.context["shuttles"]["buses"].to_list() == [70]


@pytest.mark.parametrize("out", ["flows.csv", "shut.csv", "more/a.csv", "plan.csv"])
def test_no_output_takes_the_place_of_an_input(out, tmp_path):
    (tmp_path / "more").mkdir()
    flows(2).write_csv(tmp_path / "flows.csv")
    flows(2, start=datetime(2024, 4, 3)).write_csv(tmp_path / "more/a.csv")
    (tmp_path / "shut.csv").write_text("station,start\nA,2024-04-02\n")
    (tmp_path / "plan.totals.csv").write_text("station,start,factor\nA,2024-04-05,2\n")
    (tmp_path / "city.toml").write_text('closures = "shut.csv"')
    given = {"config": tmp_path / "city.toml", "adjust": tmp_path / "plan.totals.csv"}
    with pytest.raises(OptionError, match="would overwrite"):
        paxcast.forecast([tmp_path / "fl*.csv", tmp_path / "more"], out=tmp_path / out, **given)


def test_lists_of_models_are_split_and_keep_no_repeats():
    def models(data, *given):
        return sorted(paxcast.backtest(data, model=given).scores["overall"]["model"])

    assert models(flows(9), "usual-day", "usual-day, last-week") == ["last-week", "usual-day"]
    assert models(YEARS, "last-year,regression", "regression") == ["last-year", "regression"]


def test_the_level_reaches_the_bounds_of_new_stations_in_a_backtest():
    city = simulate_city(days=9, stations=12, daily_entries=500, slot_minutes=120, opening_day=8)
    data = paxcast.load(city.flows, stations=city.stations)
    narrow, wide = (paxcast.backtest(data, level=level, **QUICK).details["new_stations"] for level in (50, 99))
    upper = next(name for name in wide.columns if "upper" in name)
    assert (wide[upper] > narrow[upper]).all()
