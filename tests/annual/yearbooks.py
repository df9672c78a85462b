"""Made-up yearbooks whose truth is known."""

import numpy as np
import polars as pl

FIRST = 2000


def yearbook(hubs=1, years=15, growth=0.05, noise=0.01, elasticity=0.0, seed=0, first=FIRST):
    """Passengers follow their own growth and, by `elasticity`, the swings of GDP. Rainfall has no effect."""
    random = np.random.default_rng(seed)
    shape = (hubs, years)
    swings = random.normal(0, 0.04, shape).cumsum(axis=1)
    trend = np.reshape(growth, (-1, 1)) * np.arange(years)
    return pl.DataFrame(
        {
            "hub": np.repeat([f"hub {number:02}" for number in range(hubs)], years),
            "year": np.tile(first + np.arange(years), hubs),
            "passengers": 1e6
            * np.exp(trend + elasticity * swings + random.normal(0, noise, shape).cumsum(axis=1)).ravel(),
            "gdp": 500 * np.exp(0.05 * np.arange(years) + swings).ravel(),
            "rainfall": random.normal(800, 60, shape).ravel(),
        }
    )


def scaled(table, factors, column="passengers"):
    """Multiply a column in the given years."""
    return table.with_columns(pl.col(column) * pl.col("year").replace_strict(factors, default=1.0, return_dtype=float))


def gdp_path(history, rate, years=5):
    last = history.filter(pl.col("year") == pl.col("year").max())
    steps = pl.DataFrame({"step": range(1, years + 1)})
    return last.join(steps, how="cross").select(
        "hub", pl.col("year") + pl.col("step"), pl.col("gdp") * (1 + rate) ** pl.col("step")
    )
