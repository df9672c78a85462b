import numpy as np
import pytest

import paxcast
from paxcast.simulate import simulate_city

pytest.importorskip("torch")


def test_the_weights_are_those_with_the_least_error():
    from paxcast.models.best import best_weights

    misses = np.random.default_rng(0).normal(size=(3, 20_000)) * [[1], [2], [20]]
    # Independent errors are best weighted by the inverse of their variances.
    assert best_weights(misses, 2) == pytest.approx([0.8, 0.2, 0])
    assert best_weights(np.zeros((4, 5)), 1) == pytest.approx([0.25] * 4)


def test_the_blend_keeps_up_with_the_default_near_and_far():
    flows = simulate_city(days=20, stations=12, slot_minutes=60).flows
    result = paxcast.backtest(flows, 6, model=["best", "default"])
    errors = dict(result.scores["overall"].select("model", "mae").rows())
    assert errors["best"] < 1.02 * errors["default"] and errors["best"] != errors["default"]
    weights = result.details["blend"].drop("model", "reach").to_numpy()
    assert weights.shape == (2, 4) and weights.sum(1) == pytest.approx(1) and weights.min() > 0.1
