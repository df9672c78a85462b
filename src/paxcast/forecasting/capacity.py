"""The chance that a flow passes its capacity."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.forecasting.intervals import FLOOR

TAIL = 4
"""Degrees of freedom of the t distribution that is laid through an interval. Errors have heavier tails than normal."""
LEAST_CHANCE = 10
"""In percent: slots with less are not listed."""


def apart(high: str, low: str) -> pl.Expr:
    return ((pl.col(high) + FLOOR) / (pl.col(low) + FLOOR)).log()


def half_width() -> pl.Expr:
    return pl.max_horizontal(apart("upper", "median"), apart("median", "lower"), 0.01)


def with_chance(rows: pl.DataFrame, level: float) -> pl.DataFrame:
    """Adds the `chance`, in percent, that each flow passes its `capacity`, which is passengers in the slot."""
    from scipy.special import stdtr, stdtrit

    distance = rows.select(apart("capacity", "median") / half_width()).to_series().to_numpy()
    chance = pl.Series(100 * stdtr(TAIL, -distance * stdtrit(TAIL, 0.5 + level / 200)), nan_to_null=True)
    return rows.with_columns(chance=(chance * (rows["mean"] > 0)).round(1))


def with_station_capacity(rows: pl.DataFrame, past: Past, level: float) -> pl.DataFrame:
    """Unchanged if no station has one. It is by the hour, which says nothing of a whole day."""
    hourly = past.context.network.numbers("capacity")
    if np.isnan(hourly).all() or past.clock.daily or past.counts.pairs:
        return rows
    capacity = hourly[past.context.network.index(rows["station"])] * past.clock.width / 60
    return with_chance(rows.with_columns(pl.Series("capacity", capacity, nan_to_null=True)), level)


def over_capacity(rows: pl.DataFrame) -> pl.DataFrame:
    """The slots that may pass their capacity, the likeliest first."""
    columns = pl.selectors.by_name(
        "scenario", "station", "direction", "time", "median", "upper", "capacity", "chance", require_all=False
    )
    return (
        rows.filter(pl.col("chance") >= LEAST_CHANCE)
        .sort("chance", descending=True, maintain_order=True)
        .select(columns)
    )
