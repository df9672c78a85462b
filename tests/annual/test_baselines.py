import numpy as np
import polars as pl
import pytest
from annual.yearbooks import gdp_path, yearbook

from paxcast.forecasting.annual import forecast_annual


def brown(figures, alpha):
    """The textbook recurrence: the sum of squared one-year errors, and the next five years."""
    s1 = s2 = s3 = np.mean(figures[:3])

    def ahead(m):
        b = alpha / (2 * (1 - alpha) ** 2) * ((6 - 5 * alpha) * s1 - 2 * (5 - 4 * alpha) * s2 + (4 - 3 * alpha) * s3)
        return 3 * s1 - 3 * s2 + s3 + b * m + alpha**2 / (1 - alpha) ** 2 * (s1 - 2 * s2 + s3) * m**2 / 2

    error = 0
    for figure in figures:
        error += (figure - ahead(1)) ** 2
        s1 = alpha * figure + (1 - alpha) * s1
        s2 = alpha * s1 + (1 - alpha) * s2
        s3 = alpha * s2 + (1 - alpha) * s3
    return error, [ahead(m) for m in range(1, 6)]


def test_triple_smoothing_is_browns_for_hubs_that_start_in_different_years():
    table = yearbook(hubs=2, noise=0.04)[3:]
    rows = forecast_annual(table, model="triple-smoothing").table
    for (hub,), history in table.group_by("hub"):
        _, expected = min(brown(history["passengers"].to_list(), alpha / 20) for alpha in range(1, 19))
        assert rows.filter(hub=hub)["median"].to_list() == pytest.approx(expected)


def test_triple_smoothing_continues_a_parabola():
    years = np.arange(45)
    volume = 1000.0 + 20 * years + 3 * years**2
    table = pl.DataFrame({"year": 1970 + years, "passengers": volume}).head(40)
    assert forecast_annual(table, model="triple-smoothing").table["median"].to_numpy() == pytest.approx(volume[40:])


def test_regression_recovers_a_linear_law():
    table = yearbook().with_columns(passengers=5e4 + 2000 * pl.col("gdp") - 100 * pl.col("rainfall"))
    scenario = gdp_path(table, 0.1).with_columns(rainfall=700)
    result = forecast_annual(table, model="regression", scenario=scenario)
    assert result.table["median"].to_numpy() == pytest.approx(5e4 + 2000 * scenario["gdp"].to_numpy() - 7e4)


def test_regression_keeps_few_terms_when_indicators_outnumber_years():
    random = np.random.default_rng(0)
    table = yearbook().with_columns(**{f"noise {number}": random.normal(size=15) for number in range(30)})
    assert 1 <= len(forecast_annual(table, model="regression").details["coefficients"]) <= 3


def test_last_year_repeats_each_hubs_last_figure():
    table = yearbook(hubs=2).head(-2)
    expected = [table["passengers"][14]] * 2 + [table["passengers"][-1]] * 2
    assert forecast_annual(table, model="last-year", horizon=2).table["median"].to_list() == expected
