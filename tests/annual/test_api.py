import polars as pl
import pytest
from annual.yearbooks import gdp_path, scaled, yearbook
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import paxcast
from paxcast.core.errors import DataError, OptionError
from paxcast.forecasting.annual import backtest_annual, forecast_annual
from paxcast.models.registry import ANNUAL_MODELS as MODELS
from paxcast.read import read_data, read_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_model = pytest.mark.parametrize("model", MODELS)


def test_named_scenarios_stand_side_by_side_in_the_order_of_their_growth():
    history = yearbook(hubs=2)
    rates = {"low": 0.01, "middle": 0.05, "high": 0.09}
    scenario = pl.concat(gdp_path(history, rate, 8).with_columns(scenario=pl.lit(name)) for name, rate in rates.items())
    history = yearbook(hubs=2, elasticity=1)
    wide = forecast_annual(history, scenario=scenario).table.pivot("scenario", index=["hub", "year"], values="median")
    assert wide.columns[2:] == list(rates)
    assert len(wide) == 16
    assert ((wide["low"] < wide["middle"]) & (wide["middle"] < wide["high"])).all()
    assert wide["high"][-1] / wide["low"][-1] == pytest.approx((1.09 / 1.01) ** 8, rel=0.15)


def test_a_scenario_of_target_years_is_filled_in_between():
    history = yearbook(elasticity=1)
    path = gdp_path(history, 0.08, 10)
    for horizon in (3, 10):
        every, target = (forecast_annual(history, scenario=rows, horizon=horizon) for rows in (path, path.tail(1)))
        assert_frame_equal(every.table, target.table)


def test_scenario_rows_without_a_hub_hold_for_all_and_a_hubs_own_rows_win():
    history = yearbook(hubs=3, elasticity=1)
    shared, own = gdp_path(history.head(15), 0.05).drop("hub"), gdp_path(history.tail(15), 0.1)
    spelt_out = pl.concat([*(shared.select(pl.lit(hub).alias("hub"), pl.all()) for hub in ("hub 00", "hub 01")), own])
    assert_frame_equal(
        forecast_annual(history, scenario=pl.concat([own, shared], how="diagonal")).table,
        forecast_annual(history, scenario=spelt_out).table,
    )


def test_one_hubs_scenario_leaves_the_others_alone():
    history = yearbook(hubs=3, elasticity=1)
    moved = forecast_annual(history, scenario=gdp_path(history.tail(15), 0.1)).table["median"]
    plain = forecast_annual(history).table["median"]
    assert moved[:10].to_list() == pytest.approx(plain[:10].to_list())
    assert (moved[10:] > plain[10:]).all()


def test_later_rows_with_indicators_and_no_passengers_are_the_scenario():
    history = yearbook(elasticity=1)
    path = gdp_path(history, 0.08, 7)
    inline = forecast_annual(pl.concat([history, path], how="diagonal"))
    assert_frame_equal(inline.table, forecast_annual(history, scenario=path).table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.rename({"gdp": "output"}), "none of the data's indicators"),
        (lambda path: path.with_columns(pl.col("year") - 10), "no figures after 2014"),
        (lambda path: path.with_columns(pl.col("hub") + "x"), "None of the scenario's hubs"),
        (lambda path: path.with_columns(pl.col("gdp") * 1000), "in the data's unit"),
        (lambda path: path.with_columns(gdp=6.5), "in the data's unit"),
        (lambda path: path.with_columns(gdp=-2.0), "in the data's unit"),
        (lambda path: pl.concat([path, scaled(path, {2016: 1.1}, "gdp")]), "disagree.*2016"),
    ],
)
def test_a_scenario_that_cannot_be_used_is_refused(change, message):
    history = yearbook(hubs=2)
    with pytest.raises(DataError, match=message):
        forecast_annual(history, scenario=change(gdp_path(history, 0.05)))


@every_model
def test_fewer_than_five_years_is_refused_and_five_are_enough(model):
    with pytest.raises(DataError, match=r"has 4 years.*at least 5"):
        forecast_annual(yearbook(years=4), model=model)
    assert forecast_annual(yearbook(years=5), model=model).table["year"].to_list() == list(range(2005, 2010))


def test_a_short_hub_among_long_ones_is_named_and_left_out():
    table = yearbook(hubs=2).head(18)
    result = forecast_annual(table)
    assert set(result.table["hub"]) == {"hub 00"}
    assert "hub 01" in result.notes[0]
    with pytest.raises(DataError, match="at least 5"):
        forecast_annual(table, only=["hub 01"])


def test_row_order_and_repeated_rows_change_nothing():
    table = yearbook(hubs=3)
    messy = pl.concat([table, table.head(9)]).sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(forecast_annual(messy).table, forecast_annual(table).table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (scaled(yearbook(), {2003: -1}), "2003 are below zero"),
        (pl.concat([yearbook(), scaled(yearbook(), {2003: 2})]), "disagree.*2003"),
        (yearbook().with_columns(pl.col("year").replace(2003, 20003)), "mistyped"),
        (yearbook().with_columns(passengers=0), "0 years"),
        (yearbook().with_columns(**{f"x{number}": 1 for number in range(149)}), "151 indicators"),
        (yearbook().clear(), "no passenger figures"),
    ],
)
def test_a_history_that_cannot_be_used_is_refused(table, message):
    with pytest.raises(DataError, match=message):
        forecast_annual(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "1 to 50"),
        ({"horizon": 51}, "1 to 50"),
        ({"stride": 0}, "1 year or more"),
        ({"start": 2003}, "2005 or later"),
        ({"start": 2015}, "no year to test"),
        ({"models": ["oracle"]}, "triple-smoothing"),
        ({"only": ["nowhere"]}, "hub 00"),
        ({"level": 0.9}, "in percent"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(OptionError, match=message):
        backtest_annual(yearbook(), **options)


@every_model
def test_a_saved_model_gives_the_same_numbers_also_for_one_hub_alone(model, tmp_path):
    history = yearbook(hubs=3, elasticity=1)
    paxcast.fit(history, model=model, out=tmp_path / "m")
    loaded = paxcast.Forecaster.load(tmp_path / "m").fitted
    scenario = gdp_path(history, 0.03)
    expected = forecast_annual(history, model=model, scenario=scenario).table
    assert_frame_equal(forecast_annual(history, model=loaded, scenario=scenario).table, expected, check_exact=True)
    last = expected.filter(hub="hub 02")
    assert_frame_equal(forecast_annual(history.tail(15), model=loaded, scenario=scenario).table, last)
    assert_frame_equal(forecast_annual(history, model=model, scenario=scenario, only=["hub 02"]).table, last)


def test_a_saved_model_refuses_figures_it_has_not_seen():
    table = yearbook(years=16)
    fitted = paxcast.fit(table.head(15)).fitted
    with pytest.raises(DataError, match="2015"):
        forecast_annual(table, model=fitted)
    with pytest.raises(DataError, match="2013"):
        forecast_annual(table.head(14), model=fitted)


@pytest.mark.parametrize("known", [False, True])
def test_nothing_after_the_base_year_moves_a_backtest(known):
    table, later = yearbook(hubs=2, years=20, elasticity=1), dict.fromkeys(range(2015, 2020), 1000.0)
    altered = scaled(table, later) if known else scaled(scaled(table, later), later, "gdp")
    first, second = (backtest_annual(t, models=list(MODELS), known_indicators=known) for t in (table, altered))
    assert_frame_equal(first.table.drop("actual"), second.table.drop("actual"), check_exact=True)
    assert_frame_equal(first.details["oob_by_indicators"], second.details["oob_by_indicators"], check_exact=True)


def test_a_rolling_backtest_is_a_forecast_from_each_base_year():
    table = yearbook(hubs=2)
    result = backtest_annual(table, start=2009, end=2014, horizon=3, stride=2, models=["default"])
    for base_year, horizon in [(2008, 3), (2010, 3), (2012, 1)]:
        expected = forecast_annual(table.filter(pl.col("year") <= base_year), horizon=horizon).table
        assert_frame_equal(result.table.filter(base_year=base_year).drop("actual"), expected.drop("scenario"))
    assert len(result.table) == 14


def test_scores_give_each_years_error_for_each_model():
    table = yearbook()
    result = backtest_annual(table)
    assert list(result.scores) == ["overall", "year", "step", "hub"]
    assert len(result.scores["year"]) == 4 * 5
    miss = 100 * (table["passengers"][9] / table["passengers"][12] - 1)
    assert result.scores["year"].filter(model="last-year", year=2012)["mape"].item() == pytest.approx(abs(miss))
    assert result.details["errors"].filter(model="last-year", year=2012)["error"].item() == pytest.approx(miss)
    assert result.scores["overall"].select("model", "skill").row(-1) == ("last-year", 0)


figures = st.one_of(st.none(), st.sampled_from([0.0, 1.0, 100.0]), st.floats(1, 1e9))
indicators = st.one_of(figures, st.floats(-1e6, 1e6))


@every_model
@given(st.lists(st.tuples(figures, indicators), min_size=16, max_size=16), st.lists(indicators, min_size=4, max_size=4))
def test_any_figures_give_finite_ordered_estimates_or_a_clear_refusal(model, rows, coming):
    schema = {"passengers": pl.Float64, "gdp": pl.Float64}
    table = yearbook(hubs=2, years=8).with_columns(pl.DataFrame(rows, schema, orient="row"))
    scenario = pl.DataFrame({"year": range(2008, 2012), "gdp": pl.Series(coming, dtype=pl.Float64), "rainfall": 800})
    try:
        result = forecast_annual(table, model=model, horizon=20, scenario=scenario).table
    except DataError as error:
        assert any(words in str(error) for words in ("5 years", "unit", "needs indicators"))
    else:
        assert result["median"].is_between(result["lower"], result["upper"]).all()
        assert result["upper"].is_finite().all()


def test_yearbook_layouts_give_the_same_forecast(tmp_path):
    table = yearbook().drop("hub", "rainfall").with_columns(pl.col("passengers", "gdp").round())
    years = [f"{year}年" for year in table["year"]]
    passengers, gdp = ([f'"{figure:,.0f}"' for figure in table[name]] for name in ("passengers", "gdp"))
    rows = [["年份", *years], ["passengers", *passengers], ["gdp", *gdp]]
    (tmp_path / "scenario.csv").write_text(
        'indicator,2015年,2016年,2017年\ngdp,"1,100","1,200","1,250"', encoding="utf-8"
    )
    scenario = read_table(tmp_path / "scenario.csv", "scenario").frame
    expected = forecast_annual(
        table, scenario=pl.DataFrame({"year": [2015, 2016, 2017], "gdp": [1100, 1200, 1250]})
    ).table
    for lines in ([["指标", *years], *rows[1:]], zip(*rows, strict=True)):
        (tmp_path / "yearbook.csv").write_text("\n".join(map(",".join, lines)), encoding="utf-8")
        result = forecast_annual(read_data(tmp_path / "yearbook.csv").table, scenario=scenario)
        assert_frame_equal(result.table.drop("hub"), expected.drop("hub"))


@pytest.mark.parametrize("name", ["china_yearbook_hubs.csv", "air_passengers_carried.csv"])
def test_on_published_yearbooks_the_default_beats_last_year(real_data, name):
    table = read_data(real_data / "as_published" / name).table
    scores = backtest_annual(table, start=2005, end=2010, models=["last-year", "default"]).scores["overall"]
    assert scores["model"].to_list() == ["default", "last-year"]
