from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from paxcast.forecasting.leaderboard import daily_errors, gaps


def daily(**errors):
    tables = (
        pl.DataFrame({"model": name, "day": range(len(own)), "error": own, "rows": 10}) for name, own in errors.items()
    )
    return pl.concat(table.cast({"error": pl.Float64}) for table in tables)


@given(st.integers(0, 1000), st.integers(3, 20), st.floats(-3, 3))
def test_the_margin_is_that_of_a_paired_t_test(seed, days, shift):
    first, second = 100 + np.random.default_rng(seed).normal(size=(2, days)) + [[0], [shift]]
    row = gaps(daily(a=first, b=second), "a").row(1, named=True)
    test = ttest_rel(second / 10, first / 10)
    assert (row["gap"] - row["noise"], row["gap"] + row["noise"]) == pytest.approx(tuple(test.confidence_interval()))
    assert row["verdict"] == ("within noise" if test.pvalue > 0.05 else "worse" if test.statistic > 0 else "better")


def test_a_steady_lead_counts_and_one_bad_day_does_not():
    table = gaps(daily(a=[10, 50, 20, 90], steady=[11, 51, 21, 91], once=[10, 50, 20, 190]), "a")
    assert dict(table.select("model", "verdict").rows()) == {
        "a": "lowest error",
        "once": "within noise",
        "steady": "worse",
    }


def test_two_days_settle_nothing():
    assert gaps(daily(a=[1, 1], b=[9, 9]), "a").row(1) == ("b", 0.8, None, "too few days")


def test_the_small_hours_count_with_the_day_before():
    times = [datetime(2025, 3, 3, 23), datetime(2025, 3, 4, 1), datetime(2025, 3, 4, 2)]
    rows = pl.DataFrame({"model": "a", "time": times, "median": 5.0, "actual": [2, 9, None]})
    assert daily_errors(rows, 180).rows() == [("a", date(2025, 3, 3), 7, 2)]
