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
from paxcast.models.arrays import zeroed
from paxcast.models.baselines import UsualDay

MOST_ROWS = 100_000_000


def chosen_series(past: Past, only: Sequence[str]) -> np.ndarray:
    """Flags by series. A pair is chosen by either of its ends."""
    stations = past.counts.stations
    if unknown := set(only) - set(stations):
        raise OptionError(f"--only names no station of the data: {nearest_names(unknown, stations)}.")
    return past.counts.by_series(np.isin(stations, list(only)) | (not only))


def check_size(past: Past, steps: int) -> None:
    if steps * past.counts.series > MOST_ROWS:
        raise OptionError(
            f"That would be {steps * past.counts.series:,} forecasts, and the limit is {MOST_ROWS:,}. "
            "Shorten --horizon or the test period, or widen --stride or --every."
        )


def to_rows(
    past: Past, steps: Steps, model: str, columns: Mapping[str, np.ndarray], chosen: np.ndarray
) -> pl.DataFrame:
    """One row for each chosen series and step. A station that is not listed has none until it has been counted."""
    series = np.flatnonzero(chosen)
    which, row = np.divmod(np.arange(len(series) * len(steps), dtype=np.uint32), np.uint32(len(steps)))
    values = [pl.Series(name, array.T[series].ravel(), nan_to_null=True) for name, array in columns.items()]
    table = (
        past.counts.keys[series][which].hstack(steps.table()[row]).with_columns(pl.lit(model).alias("model"), *values)
    )
    unheard_of = past.counts.by_series(steps.known[:, None] <= _first_counted(past))
    return table.filter(~unheard_of.T[series].ravel()) if unheard_of.any() else table


def rows_to_score(model: CalibratedModel, past: Past, steps: Steps, level: float, chosen: np.ndarray) -> pl.DataFrame:
    """With each row's `actual` count, where `past` has it, and the `baseline` that skill is measured against."""
    baseline = zeroed(UsualDay().predict(past.until(int(steps.cutoff.max())), steps))
    columns = vars(model.forecast(past, steps, level)) | {"actual": past.counts.at(steps.target), "baseline": baseline}
    return to_rows(past, steps, model.name, columns, chosen)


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
