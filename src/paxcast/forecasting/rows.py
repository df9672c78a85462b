"""Forecast arrays as the rows that users get."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from paxcast.core.errors import OptionError
from paxcast.core.names import nearest_names
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.intervals import FLOOR, Estimates
from paxcast.forecasting.long_range import further_ahead
from paxcast.forecasting.request import Request
from paxcast.forecasting.what_if import WhatIf
from paxcast.models.arrays import normal_bound, zeroed
from paxcast.models.baselines import UsualDay

MOST_ROWS = 100_000_000


def check_names(only: Sequence[str], stations: Sequence[str]) -> None:
    if unknown := set(only) - set(stations):
        raise OptionError(f"--only names no station of the data: {nearest_names(unknown, stations)}.")


def chosen_series(past: Past, only: Sequence[str]) -> np.ndarray:
    """Flags by series. A pair is chosen by either of its ends."""
    check_names(only, past.counts.stations)
    return past.counts.by_series(np.isin(past.counts.stations, list(only)) | (not only))


def check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise OptionError(
            f"That would be {rows:,} forecasts, and the limit is {MOST_ROWS:,}. "
            "Shorten --horizon or the test period, or widen --stride or --every."
        )


def check_size(past: Past, steps: int) -> None:
    check_rows(steps * past.counts.series)


def grid_rows(
    keys: pl.DataFrame, when: pl.DataFrame, model: str, columns: Mapping[str, np.ndarray], chosen: np.ndarray
) -> pl.DataFrame:
    """One row for each chosen row of `keys` and each row of `when`. The `columns` are by `when` and `keys`."""
    series = np.flatnonzero(chosen)
    which, row = np.divmod(np.arange(len(series) * len(when), dtype=np.uint32), np.uint32(len(when)))
    values = [pl.Series(name, array.T[series].ravel(), nan_to_null=True) for name, array in columns.items()]
    return keys[series][which].hstack(when[row]).with_columns(pl.lit(model).alias("model"), *values)


def to_rows(
    past: Past, steps: Steps, model: str, columns: Mapping[str, np.ndarray], chosen: np.ndarray
) -> pl.DataFrame:
    """A station that is not listed has no rows until it has been counted."""
    series, table = np.flatnonzero(chosen), grid_rows(past.counts.keys, steps.table(), model, columns, chosen)
    unheard_of = past.counts.by_series(steps.known[:, None] <= _first_counted(past))
    return table.filter(~unheard_of.T[series].ravel()) if unheard_of.any() else table


def estimate_columns(
    estimates: Mapping[float, Estimates], request: Request, log_sd: np.ndarray, factors: np.ndarray | None
) -> dict[str, np.ndarray]:
    """From the estimates at each level, with a further error that the model could not know of, times the `factors`."""

    def bounds(level: float) -> tuple[np.ndarray, np.ndarray]:
        own = estimates[level]
        if not log_sd.any():
            return own.lower, own.upper
        middle, more = own.median + FLOOR, normal_bound(level) * log_sd * (own.mean > 0)
        below, above = (np.hypot(np.log((end.clip(0) + FLOOR) / middle), more) for end in (own.lower, own.upper))
        return middle * np.exp(-below) - FLOOR, middle * np.exp(above) - FLOOR

    columns = vars(estimates[request.level]) | request.bounds(bounds)
    return columns if factors is None else {name: values * factors for name, values in columns.items()}


def rows_to_score(
    model: CalibratedModel, past: Past, steps: Steps, request: Request, chosen: np.ndarray
) -> pl.DataFrame:
    """With each row's `actual` count, where `past` has it, and the `baseline` that skill is measured against."""
    what_if = WhatIf.at(past, int(steps.cutoff[0]))
    level_past = what_if.removed(past) if what_if else past
    estimates = {level: model.forecast(level_past, steps, level) for level in request.levels}
    factors, error = what_if.factors(past.counts, steps.target) if what_if else (None, np.float32(0))
    columns = estimate_columns(estimates, request, np.hypot(further_ahead(level_past, steps), error), factors)
    baseline = zeroed(UsualDay().predict(past.until(int(steps.cutoff.max())), steps))
    return to_rows(
        past, steps, model.name, columns | {"actual": past.counts.at(steps.target), "baseline": baseline}, chosen
    )


def _first_counted(past: Past) -> np.ndarray:
    counts = past.flows or past.counts
    size = len(counts.stations)
    first = np.where(past.context.network.numbers("listed") == 1, -1, np.iinfo(np.int64).max)
    for day, values in enumerate(counts.values):
        if (first < day * counts.clock.slots).all():
            break
        counted = ~np.isnan(values).reshape(len(values), -1, size).all(1)
        first = np.minimum(first, np.where(counted.any(0), day * counts.clock.slots + counted.argmax(0), first))
    return first
