"""Accuracy and speed of the annual models: python benchmarks/annual.py DATA_FOLDER [PART]

DATA_FOLDER holds annual/china_rail_hubs.csv and annual/air_by_country.csv. PART is accuracy, development,
intervals or speed.
"""

import argparse
import time
from pathlib import Path

import polars as pl

from paxcast.forecasting.annual import backtest_annual, forecast_annual

HISTORY = 15
BASELINES = ["last-year", "triple-smoothing", "regression"]
TESTS = [("china_rail_hubs", 2004, 0), ("china_rail_hubs", 2009, 0), ("air_by_country", 2014, 1e6)]


def load(folder, name):
    return pl.read_csv(folder / "annual" / f"{name}.csv", infer_schema_length=None)


def window(table, last, horizon, smallest):
    """The hubs that have every year of the history and of the test."""
    table = table.filter(pl.col("year").is_between(last - HISTORY + 1, last + horizon), pl.col("passengers") > 0)
    large = pl.col("passengers").filter(pl.col("year") == last).max() >= smallest
    return table.filter(((pl.len() == table["year"].n_unique()) & large).over("hub"))


def hub_scores(tables, last, models, known):
    runs = [backtest_annual(table, start=last + 1, models=models, known_indicators=known) for table in tables]
    return pl.concat(run.scores["hub"] for run in runs)


def accuracy(folder, forest):
    """The median over hubs of each hub's MAPE over five years. Only the default differs when a hub is alone."""
    rows = []
    for name, last, smallest in TESTS:
        table = window(load(folder, name), last, 5, smallest)
        for known in (True, False):
            together = hub_scores([table], last, ["default", *BASELINES, *["random-forest"] * forest], known)
            alone = hub_scores(table.partition_by("hub"), last, ["default"], known)
            both = pl.concat([together, alone.with_columns(model=pl.lit("default, each hub alone"))])
            case = f"{name} after {last}, indicators {'known' if known else 'projected'}"
            rows.append(both.with_columns(case=pl.lit(case)))
    rows = pl.concat(rows)
    print("Median MAPE", rows.pivot("model", index="case", values="mape", aggregate_function="median"))
    print("Percent inside", rows.pivot("model", index="case", values="coverage", aggregate_function="mean"))


def development(folder, _):
    """The base years on which settings are chosen. Their targets end before the same data set's tests begin."""
    rail, air = load(folder, "china_rail_hubs"), load(folder, "air_by_country")
    cases = {
        "rail": [(window(rail, last, min(5, 2004 - last), 0), last) for last in range(1995, 2003)],
        "air": [(window(air, last, 5, 7e5), last) for last in range(1984, 2010)],
    }
    for name, windows in cases.items():
        for known in (True, False):
            scores = [hub_scores([table], last, ["default"], known) for table, last in windows]
            mape = sum(score["mape"].median() for score in scores) / len(scores)
            inside = pl.concat(scores)["coverage"].mean()
            print(f"{name}, indicators {'known' if known else 'projected'}: MAPE {mape:.1f}, {inside:.0f}% inside")


def intervals(folder, _):
    """How often the 90% interval holds up to 20 years ahead, with indicators projected."""
    air = load(folder, "air_by_country")
    for years in ([1984, 1987, 1990, 1994], [1999]):
        runs = [backtest_annual(window(air, y, 20, 3e5), start=y + 1, horizon=20, models=["default"]) for y in years]
        steps = pl.concat(run.scores["step"] for run in runs).filter(pl.col("step").is_in([1, 5, 10, 20]))
        print(years, steps.group_by("step").agg(pl.col("coverage").mean()).sort("step"))


def speed(folder, forest):
    air = load(folder, "air_by_country")
    tenfold = pl.concat(air.with_columns(pl.col("hub") + str(copy)) for copy in range(10))
    one = air.filter(hub="Japan")
    for model in ["default", *["random-forest"] * forest]:
        for table in [one.tail(HISTORY), one, air.filter(pl.col("year") > 2020 - HISTORY), air, tenfold]:
            if model == "random-forest" and len(table) > len(air) / 2:
                continue
            began = time.perf_counter()
            forecast_annual(table, model=model)
            size = f"{table['hub'].n_unique()} hubs, {table['year'].n_unique()} years"
            print(f"{model}, {size}: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, development, intervals, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", nargs="?", choices=parts, default="accuracy")
    parser.add_argument("--forest", action="store_true", help="include random-forest, which takes about a minute")
    options = parser.parse_args()
    pl.Config(float_precision=1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=80)
    parts[options.part](options.folder, options.forest)
