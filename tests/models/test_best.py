import numpy as np
import polars as pl
import pytest
import toy

import paxcast
from paxcast.core.errors import OptionError
from paxcast.simulate import simulate_city

pytest.importorskip("torch")


def test_the_blend_keeps_up_with_the_default_near_and_far():
    flows = simulate_city(days=20, stations=12, slot_minutes=60).flows
    result = paxcast.backtest(flows, 6, model=["best", "default"], settings={"best": {"updates": 100}})
    errors = dict(result.scores["overall"].select("model", "mae").rows())
    assert errors["best"] < 1.02 * errors["default"] and errors["best"] != errors["default"]
    weights = result.details["blend"].drop("model", "reach").to_numpy()
    assert weights.shape == (2, 2) and weights.sum(1) == pytest.approx(1)


def test_fitting_learns_a_habit_that_no_other_city_has():
    """Here each hour undoes the last one's departure."""
    flows = toy.flows(30, names="ABCDEF", exact=True, exits=False)
    day = flows.select(pl.struct("station", pl.col("time").dt.date()).rank("dense") - 1).to_series().to_numpy()
    swing = np.random.default_rng(0).normal(0, 0.15, day.max() + 1)[day] * (-1.0) ** flows["time"].dt.hour().to_numpy()
    flows = toy.scaled(flows, pl.lit(True), pl.lit(pl.Series(1 + swing)))
    plain, fitted = (
        paxcast.backtest(flows, 1, settings={"default": {"updates": updates, "step_size": 0.001}}).scores["overall"][
            "mae"
        ][0]
        for updates in (0, 60)
    )
    assert fitted < 0.8 * plain


def test_the_settings_of_the_former_trees_are_refused_with_the_remedy():
    with pytest.raises(OptionError, match=r"no setting 'rounds'.*run --tune without them"):
        paxcast.forecast(toy.flows(7), settings={"default": {"rounds": 100}})
