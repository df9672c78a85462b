import numpy as np
import pytest

import paxcast
from paxcast.simulate import simulate_city

pytest.importorskip("torch")


def test_the_weight_is_the_one_with_the_least_error():
    from paxcast.models.best import best_share

    first, second = np.random.default_rng(0).normal(size=(2, 20_000)) * [[1], [2]]
    # Independent errors are best weighted by the inverse of their variances.
    assert best_share(first, second - first, 2) == pytest.approx(0.2)
    assert best_share(first, np.full_like(first, np.nan), 1) == pytest.approx(0.5)


def test_the_blend_keeps_up_with_the_default_near_and_far():
    flows = simulate_city(days=20, stations=12, slot_minutes=60).flows
    result = paxcast.backtest(flows, 6, model=["best", "default"])
    errors = dict(result.scores["overall"].select("model", "mae").rows())
    assert errors["best"] < 1.02 * errors["default"] and errors["best"] != errors["default"]
    assert result.details["blend"]["networks"].is_between(0.1, 0.9).all()
