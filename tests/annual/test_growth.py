import numpy as np
import polars as pl
import pytest
from annual.yearbooks import gdp_path, scaled, yearbook

from paxcast.forecasting.annual import backtest_annual, forecast_annual


def medians(history, **options):
    return forecast_annual(history, **options).table["median"].to_numpy()


def discounted(history):
    return dict(forecast_annual(history).details["discounted"].select("year", "reason").iter_rows())


@pytest.mark.parametrize("growth", [-0.04, 0.0, 0.08])
def test_steady_growth_or_decline_goes_on_past_the_range_seen(growth):
    table = yearbook(years=20, growth=growth, noise=0.003)
    assert medians(table.head(15)) == pytest.approx(table["passengers"][15:].to_numpy(), rel=0.06)


def test_steady_hubs_keep_their_own_growth_when_pooled():
    table = yearbook(hubs=3, years=18, growth=[-0.02, 0.03, 0.08], noise=0.003)
    rows = backtest_annual(table, horizon=3, models=["default"]).table
    assert rows["median"].to_numpy() == pytest.approx(rows["actual"].to_numpy(), rel=0.04)


def test_noisy_hubs_are_forecast_better_together_than_alone():
    table = yearbook(hubs=40, years=13, growth=0.07, noise=0.09).drop("gdp", "rainfall")
    alone = pl.concat(backtest_annual(hub, models=["default"]).scores["overall"] for hub in table.partition_by("hub"))
    assert backtest_annual(table, models=["default"]).scores["overall"]["mape"][0] < alone["mape"].mean()


@pytest.mark.parametrize("year", [2000, 2001, 2007, 2013, 2014])
@pytest.mark.parametrize("factor", [10, 0.1, 1e-4, 0])
def test_a_slipped_digit_in_any_year_is_named_and_moves_nothing(year, factor):
    clean = yearbook()
    typo = scaled(clean, {year: factor})
    assert discounted(typo) == {year: "likely typo" if factor else "no passengers"}
    assert medians(typo) == pytest.approx(medians(clean), rel=0.03)
    assert str(year) in forecast_annual(typo).notes[-1]


@pytest.mark.parametrize("factors", [{2008: 0.6}, {2013: 0.5}, {2010: 0.4, 2011: 0.5, 2012: 0.7}])
def test_a_shock_that_has_passed_is_discounted(factors):
    clean = yearbook()
    assert discounted(scaled(clean, factors)) == dict.fromkeys(factors, "shock")
    assert medians(scaled(clean, factors)) == pytest.approx(medians(clean), rel=0.03)


@pytest.mark.parametrize("factors", [{2020: 0.4}, {2020: 0.4, 2021: 0.5}, {2020: 0.5, 2021: 0.7, 2022: 0.4}])
def test_a_history_that_ends_in_the_pandemic_recovers_and_allows_for_no_recovery(factors):
    clean = yearbook(first=max(factors) - 14)
    rows = forecast_annual(scaled(clean, factors)).table
    share = rows["median"].to_numpy() / medians(clean)
    assert 0.5 < share[0] < 0.9 < share[-1] < 1.05
    assert rows["lower"][0] < factors[max(factors)] * clean["passengers"][-1] * 1.05


def test_a_last_year_fall_is_a_shock_if_most_hubs_share_it_and_else_a_new_level():
    clean = yearbook(hubs=5, noise=0.003)
    fallen = scaled(clean, {2014: 0.75})
    assert medians(fallen)[4::5] == pytest.approx(medians(clean)[4::5], rel=0.04)
    assert medians(pl.concat([fallen.head(15), clean.tail(60)]))[4] == pytest.approx(0.75 * medians(clean)[4], rel=0.03)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_lasting_step_sets_the_level_but_not_the_growth(factor):
    clean = yearbook()
    stepped = scaled(clean, dict.fromkeys(range(2009, 2015), factor))
    assert discounted(stepped) == {2009: "step to a new level"}
    assert medians(stepped) == pytest.approx(factor * medians(clean), rel=0.03)


def test_gaps_count_as_time_passing():
    clean = yearbook()
    assert medians(clean.filter(pl.col("year") % 3 != 0)) == pytest.approx(medians(clean), rel=0.03)
    assert medians(clean.filter(pl.col("year") % 2 == 0)) == pytest.approx(medians(clean), rel=0.03)


def test_a_hub_that_ends_early_is_forecast_from_its_own_last_year():
    clean = yearbook(hubs=4, noise=0.003)
    result = forecast_annual(clean.filter((pl.col("hub") != "hub 00") | (pl.col("year") <= 2011)))
    assert result.table["median"].to_numpy() == pytest.approx(medians(clean), rel=0.05)
    assert "hub 00" in result.notes[0]


@pytest.mark.parametrize("year", [2000, 2006, 2014])
def test_a_typo_or_gap_in_an_indicator_moves_little(year):
    clean = yearbook(elasticity=1)
    options = {"scenario": gdp_path(clean, 0.05)}
    for factor in (100, float("nan")):
        assert medians(scaled(clean, {year: factor}, "gdp"), **options) == pytest.approx(
            medians(clean, **options), rel=0.08
        )


@pytest.mark.parametrize("hubs", [1, 20])
def test_the_indicator_that_drives_passengers_is_found_with_its_elasticity(hubs):
    first = forecast_annual(yearbook(hubs, elasticity=1.2)).details["importance"].row(0, named=True)
    assert first["indicator"] == "gdp"
    assert first["importance"] > 85
    assert first["elasticity"] == pytest.approx(1.2, abs=0.25)


def test_known_indicators_beat_projected_ones_where_they_drive_passengers():
    table = yearbook(hubs=20, years=20, elasticity=1.2)
    known, projected = (backtest_annual(table, models=["default"], known_indicators=flag) for flag in (True, False))
    assert known.scores["overall"]["mape"][0] < projected.scores["overall"]["mape"][0] / 2
    assert "taken as known" in known.notes[0]
    assert "projected" in projected.notes[0]


def test_intervals_widen_for_twenty_years_and_with_the_level():
    wide, narrow = (forecast_annual(yearbook(noise=0.05), horizon=20, level=level).table for level in (90, 50))
    assert (np.diff(wide["upper"] / wide["lower"]) > 0).all()
    assert (wide["upper"] > narrow["upper"]).all()
    assert (wide["lower"] < narrow["lower"]).all()
