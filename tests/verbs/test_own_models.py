"""A researcher's own model, and the check that it does not read the future."""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from toy import flows

import paxcast
from paxcast.cli.main import main
from paxcast.models.annual.base import AnnualModel
from paxcast.models.baselines import LastWeek
from paxcast.simulate import simulate_city

OD = flows(9).select("time", origin="station", destination=pl.lit("A"), trips="inflow")


class Mine(paxcast.Model):
    hands_over = False

    def fit(self, past, max_steps):
        pass

    def predict(self, past, steps):
        return LastWeek().predict(past, steps)


class Reads(paxcast.Model):
    """The total of the target slot, in one part of the past."""

    def __init__(self, part):
        self.part = part

    def fit(self, past, max_steps):
        pass

    def predict(self, past, steps):
        values = getattr(past, self.part).values.reshape(-1, getattr(past, self.part).series)
        seen = [np.nansum(values[target : target + 1]) for target in steps.target]
        return np.repeat(np.array(seen)[:, None], past.counts.series, 1)


@pytest.mark.parametrize("data", [flows(12), OD], ids=["stations", "od"])
def test_it_gets_the_same_intervals_scores_and_leaderboard(data):
    result = paxcast.backtest(data, model={"ours": Mine(), "stock": "last-week", "plain": "usual-day"})
    assert_frame_equal(*(result.table.filter(model=label).drop("model") for label in ("ours", "stock")))
    assert set(result.scores["overall"]["model"]) == {"ours", "stock", "plain"}
    assert "verdict" in result.scores["overall"].columns


def test_the_command_imports_it_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    flows(8).write_csv("flows.csv")
    source = "import numpy, paxcast\nclass Seven(paxcast.Model):\n def fit(self, past, max_steps): pass\n"
    source += " def predict(self, past, steps): return numpy.full((len(steps), past.counts.series), 7)"
    (tmp_path / "sevens.py").write_text(source)
    assert CliRunner().invoke(main, "forecast flows.csv --model sevens:Seven --out f.csv").exit_code == 0
    assert pl.read_csv("f.csv").select("model", "mean").unique().rows() == [("Seven", 7)]
    assert "Cannot import" in CliRunner().invoke(main, "forecast flows.csv --model sevens:Eight").output
    assert "cannot be saved" in CliRunner().invoke(main, "fit flows.csv --model sevens:Seven --out m").output


@pytest.mark.parametrize("part", ["counts", "flows", "margins"])
def test_the_future_is_not_there_in_a_backtest_and_the_check_names_who_looks(part):
    assert paxcast.backtest(OD, 2, stride=1, model=Reads(part)).table["mean"].max() == 0
    with pytest.raises(paxcast.LeakError, match=f"in past.{part}[.]"):
        paxcast.check_leaks(Reads(part), OD)


@pytest.mark.parametrize("model", [Mine, "usual-day"])
def test_an_honest_model_passes_the_check(model):
    assert paxcast.check_leaks(model, OD) is None


def test_a_cut_past_holds_no_trip_that_ends_later():
    past = paxcast.load(simulate_city(days=2, stations=12, daily_entries=300).trips(), od=True).past
    noon = past.clock.start_of(1) + 540
    assert past.until(noon).ended[2].max() <= noon < past.ended[2].max()


def test_it_cannot_alter_the_counts_and_a_wrong_shape_is_named():
    class Wipes(Mine):
        def fit(self, past, max_steps):
            past.counts.values[:] = 0

    class Flat(Mine):
        def predict(self, past, steps):
            return np.zeros(len(steps))

    with pytest.raises(ValueError, match="read-only"):
        paxcast.forecast(flows(8), model=Wipes)
    with pytest.raises(paxcast.OptionError, match=r"Flat\.predict gave the shape"):
        paxcast.forecast(flows(8), model=Flat)


def test_a_model_of_years_stands_beside_the_others():
    @dataclass(frozen=True)
    class Still(AnnualModel):
        @classmethod
        def fit(cls, past):
            return cls()

        def predict(self, past, given):
            return np.repeat(past.volume[:, -1:], given.shape[1], 1)

    years = pl.DataFrame({"year": range(2005, 2020), "passengers": np.geomspace(1e6, 2e6, 15).round()})
    ours, stock = paxcast.backtest(years, model={"ours": Still, "stock": "last-year"}).scores["overall"]["mae"]
    assert ours == stock > 0
    with pytest.raises(paxcast.OptionError, match="is for counts by slot"):
        paxcast.forecast(years, model=Mine)
