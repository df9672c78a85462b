"""Lays a table of future indicators over a panel's hubs and coming years."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, some_of
from paxcast.models.annual import series
from paxcast.models.annual.panel import SOLE_HUB, Panel, indicator_columns, one_row_each

_UNNAMED = "given"
_OTHER_UNIT = np.log(8)


def scenario_indicators(table: pl.DataFrame, past: Panel, horizon: int) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each scenario's indicators by hub and coming year, NaN where it is silent, and notes on what was not used.

    A row with no hub holds for every hub, and one with no scenario name for every scenario.
    """
    cutoff = int(past.years[-1])
    spelling = {name.casefold(): name for name in past.names}
    table = table.rename(lambda name: name if name in past.names else spelling.get(name.casefold(), name))
    columns = indicator_columns(table)
    if not (names := [name for name in columns if name in past.names]):
        raise DataError(
            f"The scenario has none of the data's indicators ({some_of(past.names) or 'the data has none'}). "
            "Give the same indicators, under the same column names, in both."
        )
    labels = {
        key: pl.col(key).cast(pl.String).fill_null("") if key in table.columns else pl.lit("")
        for key in ("scenario", "hub")
    }
    table = one_row_each(table.with_columns(**labels), ["scenario", "hub", "year"], names, "The scenario")
    table = table.filter(pl.col("year") > cutoff)
    if table.is_empty():
        raise DataError(f"The scenario has no figures after {cutoff}, where the data ends. Give the years ahead.")
    if past.hubs == [SOLE_HUB] and table["hub"].n_unique() == 1:
        table = table.with_columns(hub=pl.lit(""))
    known = pl.col("hub").is_in(["", *past.hubs])
    strangers, table = table.filter(~known)["hub"].unique().sort().to_list(), table.filter(known)
    if table.is_empty():
        raise DataError(f"None of the scenario's hubs ({some_of(strangers)}) is in the data. Spell them as it does.")

    notes = []
    if strangers:
        notes.append(f"The scenario's rows for {some_of(strangers)} were not used: no such hub is forecast.")
    if unused := [name for name in columns if name not in names]:
        notes.append(f"The scenario's {some_of(unused)} could not be used: the data has no history of that name.")
    if absent := [name for name in past.names if name not in names]:
        notes.append(f"The scenario does not give {some_of(absent)}, so these were projected.")
    last = int(table["year"].to_numpy().max())
    if last < cutoff + horizon:
        notes.append(f"The scenario ends in {last}. Its indicators were projected from there on.")

    # A target year past the horizon still sets the path towards it.
    shape = (len(past.hubs), max(horizon, min(last - cutoff, 100)), len(past.names))
    scenarios = {}
    for name in [name for name in table["scenario"].unique(maintain_order=True) if name] or [_UNNAMED]:
        given = np.full(shape, np.nan)
        for scope in ("", name):
            _lay(given, table.filter(pl.col("year") <= cutoff + shape[1], scenario=scope), past, names)
        _check_units(given, past, name)
        scenarios[name] = given
    return scenarios, notes


def _lay(given: np.ndarray, rows: pl.DataFrame, past: Panel, names: list[str]) -> None:
    columns = [past.names.index(name) for name in names]
    shared, own = rows.filter(hub=""), rows.filter(pl.col("hub") != "")
    places = (np.arange(len(past.hubs))[:, None], own["hub"].cast(pl.Enum(past.hubs)).to_physical().to_numpy())
    for part, hubs in zip((shared, own), places, strict=True):
        cells = (hubs[..., None], part["year"].to_numpy()[:, None] - past.years[-1] - 1, columns)
        values = part.select(names).to_numpy()
        given[cells] = np.where(np.isfinite(values), values, given[cells])


def _check_units(given: np.ndarray, past: Panel, scenario: str) -> None:
    """Refuse a steady indicator that leaps at the join, as when billions meet millions or a growth rate a level."""
    history, coming = series.log(past.indicators), series.log(np.abs(given))
    change = series.yearly_growth(history)
    first = series.forward_fill(coming[:, ::-1])[:, -1:]
    wait = np.isfinite(coming).argmax(axis=1, keepdims=True) + 2
    lately = series.median(history[:, -3:])
    could_be_percent = np.maximum(first, lately) < np.log(100)
    leap = np.abs(first - lately) - wait * np.abs(series.median(change)) - could_be_percent * _OTHER_UNIT
    leap = series.median(np.where(series.robust_sd(change) < 0.15, leap, np.nan), axis=0).ravel()
    if (leap > _OTHER_UNIT).any():
        raise DataError(
            f"In the scenario{'' if scenario == _UNNAMED else f' {scenario}'}, {past.names[np.nanargmax(leap)]} is "
            "many times larger or smaller than in the last years of the data. Give its level, in the data's unit."
        )
