"""Forecasts remade at past cutoffs, and their errors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamps
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.forecasting.forecaster import Forecaster
from paxcast.forecasting.metrics import score
from paxcast.forecasting.rows import to_rows
from paxcast.models.arrays import zeroed
from paxcast.models.baselines import UsualDay

BASELINE = "usual-day"


@dataclass
class Trial:
    rows: pl.DataFrame
    forecaster: Forecaster
    """As last fitted."""
    seconds: float


def replay(
    past: Past, fit: Callable[[Past], Forecaster], steps: Steps, refits: np.ndarray, level: float, chosen: np.ndarray
) -> Trial:
    """Fit at each of the `refits`, on what was known then, and forecast from the cutoffs up to the next."""
    started, parts = perf_counter(), []
    period = np.searchsorted(refits, steps.cutoff, "right") - 1
    for index in np.unique(period):
        forecaster, own = fit(past.until(int(refits[index]))), steps[period == index]
        estimates = forecaster.forecast(past, own, level)
        baseline = zeroed(UsualDay().predict(past.until(int(own.cutoff.max())), own))
        columns = vars(estimates) | {"actual": past.counts.at(own.target), "baseline": baseline}
        parts.append(to_rows(past, own, forecaster.name, columns, chosen))
    return Trial(pl.concat(parts), forecaster, perf_counter() - started)


def scores(rows: pl.DataFrame, past: Past, steps: Steps) -> dict[str, pl.DataFrame]:
    """Overall, and by step, station (the origin, for OD), peak hours and type of day."""
    targets = np.unique(steps.target)
    times, context = past.clock.time(targets), past.context
    peak = np.any([(times % DAY + past.clock.width > start) & (times % DAY < end) for start, end in context.peaks], 0)
    groups = {
        "hours": np.where(peak, "peak", "off-peak"),
        "day_type": context.calendar.describe(past.clock.first_day + targets // past.clock.slots).astype(str),
    }
    by = {"step": pl.col("step"), "station": pl.col("origin" if past.counts.pairs else "station")}
    if len(past.counts.directions) > 1:
        by["direction"] = pl.col("direction")
    for name, labels in groups.items():
        if name != "hours" or not past.clock.daily:
            by[name] = pl.col("time").replace_strict(stamps(times), pl.Series(labels)).alias(name)
    return {"overall": score(rows).sort("mae")} | {name: score(rows, group) for name, group in by.items()}
