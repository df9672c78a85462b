"""What the user assumes about the years ahead: indicators, steps in demand, and elasticities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, OptionError, some_of
from paxcast.models.annual import series
from paxcast.models.annual.indicators import FEWEST_FIGURES, log_levels
from paxcast.models.annual.panel import SOLE_HUB, Panel, indicator_columns, one_row_each

UNNAMED = "given"
UPLIFTS = ["uplift_percent", "uplift_passengers"]
_OTHER_UNIT = np.log(8)


@dataclass(frozen=True)
class Scenario:
    """Arrays by hub, year and indicator, NaN where there is no figure.

    The indicators are the panel's, and then any that only the scenario has and that have an elasticity set.
    """

    names: list[str]
    history: np.ndarray
    given: np.ndarray
    factor: np.ndarray | float = 1.0  # by hub and coming year: steps in demand, such as a new line brings
    added: np.ndarray | float = 0.0  # likewise, in passengers

    @classmethod
    def of(cls, past: Panel, given: np.ndarray) -> Self:
        return cls(past.names, past.indicators, given)

    @property
    def gives(self) -> np.ndarray:
        return np.isfinite(self.given).any(axis=(0, 1))

    @property
    def untrended(self) -> np.ndarray:
        """By indicator: no hub has enough figures to project it, so it is taken to stay at today's value."""
        return np.isfinite(self.history).sum(axis=1).max(axis=0) < FEWEST_FIGURES

    @property
    def has_base(self) -> np.ndarray:
        """By hub and indicator: whether there is a path to measure a departure from."""
        enough = np.isfinite(self.history).sum(axis=1) >= FEWEST_FIGURES
        return (enough | self.untrended) & (np.abs(self.history) > 0).any(axis=1)

    @cached_property
    def departure(self) -> np.ndarray:
        """How far each indicator lies above its projected path, in logarithms."""
        if not self.gives.any():
            return np.zeros_like(self.given)
        history = np.where(self.untrended, series.forward_fill(self.history)[:, -1:], self.history)
        given, projected = (log_levels(self.names, history, path)[0] for path in (self.given, self.given * np.nan))
        return np.nan_to_num(given - projected)[:, history.shape[1] :]


def read_scenarios(
    table: pl.DataFrame, past: Panel, horizon: int, with_elasticity: list[str]
) -> tuple[dict[str, Scenario], list[str]]:
    """Each scenario of a table, and notes on what was not used.

    A row with no hub holds for every hub, and one with no scenario name for every scenario.
    """
    cutoff = int(past.years[-1])
    spelling = {_plain(name): name for name in (*with_elasticity, *UPLIFTS, *past.names)}
    table = table.rename(lambda name: name if name in past.names else spelling.get(_plain(name), name))
    columns = indicator_columns(table)
    own = [name for name in columns if name in with_elasticity and name not in (*past.names, *UPLIFTS)]
    names = [*past.names, *own]
    if not (figures := [name for name in columns if name in (*names, *UPLIFTS)]):
        raise DataError(
            f"The scenario has none of the data's indicators ({some_of(past.names) or 'the data has none'}). "
            "Give the same indicators, under the same column names, in both, or set --elasticity NAME=VALUE."
        )
    table, notes = _known_hubs(table, past, figures)
    if unused := [name for name in columns if name not in figures]:
        notes.append(
            f"The scenario's {some_of(unused)} did nothing: the data has no history of that name. "
            f"Add one, or set --elasticity {unused[0]}=VALUE."
        )
    if absent := [name for name in past.names if name not in figures]:
        notes.append(f"The scenario does not give {some_of(absent)}, so these were projected.")
    last = int(table["year"].to_numpy().max())
    if last < cutoff + horizon and set(figures) - set(UPLIFTS):
        notes.append(f"The scenario ends in {last}. Its indicators were projected from there on.")

    # A target year past the horizon still sets the path towards it.
    years, ahead = len(past.years), max(horizon, min(last - cutoff, 100))
    table = table.filter(pl.col("year").is_between(past.first_year, cutoff + ahead))
    scenarios, anywhere = {}, np.full((len(past.hubs), years, len(names)), np.nan)
    _lay(anywhere, table.filter(pl.col("year") <= cutoff).select("hub", "year", *own), past, names)
    for name in [name for name in table["scenario"].unique(maintain_order=True) if name] or [UNNAMED]:
        cells = np.full((len(past.hubs), years + ahead, len(names) + len(UPLIFTS)), np.nan)
        for scope in ("", name):
            _lay(cells, table.filter(scenario=scope), past, [*names, *UPLIFTS])
        history = np.dstack([past.indicators, cells[:, :years, len(past.names) : len(names)]])
        # Today's value of an indicator that only the scenario has need be given just once.
        history = np.where(np.isnan(history), anywhere, history)
        scenarios[name] = Scenario(names, history, cells[:, years:, : len(names)], *_uplifts(cells[..., -2:], years))
        _check_units(scenarios[name], name)
    return scenarios, notes


def fixed_elasticities(wanted: Mapping[str, float], scenarios: list[Scenario], remedy: str) -> np.ndarray:
    """The user's elasticities by indicator, NaN for the rest. One that could have no effect is refused."""
    names = scenarios[0].names
    fixed, spelling = np.full(len(names), np.nan), {_plain(name): name for name in names}
    for name, value in wanted.items():
        if (found := name if name in names else spelling.get(_plain(name))) is None:
            raise OptionError(
                f"--elasticity {name} names no indicator of the data or the scenario. "
                f"They have {some_of(names, 20) or 'none'}."
            )
        fixed[column := names.index(found)] = value
        if not any(scenario.gives[column] for scenario in scenarios):
            raise OptionError(f"--elasticity {name} has no future figures to act on. {remedy}")
        if not any(scenario.has_base[:, column].any() for scenario in scenarios):
            raise DataError(
                f"--elasticity {name} needs today's {found}, above zero, to measure a change from. Give it in a row "
                "for the data's last year. For something that starts from nothing, use --step."
            )
    return fixed


def _plain(name: str) -> str:
    return "_".join(name.casefold().split())


def _known_hubs(table: pl.DataFrame, past: Panel, figures: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """One row for each scenario, hub and year, where an empty name stands for all."""
    labels = {
        key: pl.col(key).cast(pl.String).fill_null("") if key in table.columns else pl.lit("")
        for key in ("scenario", "hub")
    }
    table = one_row_each(table.with_columns(**labels), ["scenario", "hub", "year"], figures, "The scenario")
    ahead = pl.col("year") > int(past.years[-1])
    if table.filter(ahead).is_empty():
        raise DataError(f"The scenario has no figures after {past.years[-1]}, where the data ends. Give later years.")
    if past.hubs == [SOLE_HUB] and table["hub"].n_unique() == 1:
        table = table.with_columns(hub=pl.lit(""))
    known = pl.col("hub").is_in(["", *past.hubs])
    strangers = some_of(table.filter(~known, ahead)["hub"].unique().sort().to_list())
    if table.filter(known, ahead).is_empty():
        raise DataError(f"None of the scenario's hubs ({strangers}) is in the data. Spell them as it does.")
    # A name that only labels past rows, such as "actual", is no scenario, and its figures hold for all.
    table = table.filter(known).with_columns(
        pl.when(ahead.any().over("scenario")).then("scenario").otherwise(pl.lit(""))
    )
    return table, [f"The scenario's rows for {strangers} were not used: no such hub is forecast."] * bool(strangers)


def _lay(cells: np.ndarray, rows: pl.DataFrame, past: Panel, names: list[str]) -> None:
    if not (present := [name for name in names if name in rows.columns]):
        return
    shared, own = rows.filter(hub=""), rows.filter(pl.col("hub") != "")
    places = (np.arange(len(past.hubs))[:, None], own["hub"].cast(pl.Enum(past.hubs)).to_physical().to_numpy())
    for part, hubs in zip((shared, own), places, strict=True):
        where = (
            hubs[..., None],
            part["year"].to_numpy()[:, None] - past.first_year,
            np.array([names.index(name) for name in present], int),
        )
        values = part.select(present).to_numpy()
        cells[where] = np.where(np.isfinite(values), values, cells[where])


def _uplifts(cells: np.ndarray, years: int) -> tuple[np.ndarray, np.ndarray]:
    """Each figure holds until the next. What held in the last year of the data is in its passengers already."""
    percent, passengers = np.moveaxis(np.nan_to_num(series.forward_fill(cells))[:, years - 1 :], 2, 0)
    if (percent < -100).any() or (percent[:, 0] == -100).any():
        raise DataError("The scenario's uplift_percent takes away more than all passengers. Give -100 or more.")
    return (100 + percent[:, 1:]) / (100 + percent[:, :1]), passengers[:, 1:] - passengers[:, :1]


def _check_units(scenario: Scenario, name: str) -> None:
    """Refuse a steady indicator that leaps at the join, as when billions meet millions or a growth rate a level."""
    history, coming = series.log(scenario.history), series.log(np.abs(scenario.given))
    change = series.yearly_growth(history)
    first = series.forward_fill(coming[:, ::-1])[:, -1:]
    wait = np.isfinite(coming).argmax(axis=1, keepdims=True) + 2
    lately = series.median(history[:, -3:])
    could_be_percent = np.maximum(first, lately) < np.log(100)
    leap = np.abs(first - lately) - wait * np.abs(series.median(change)) - could_be_percent * _OTHER_UNIT
    leap = series.median(np.where(series.robust_sd(change) < 0.15, leap, np.nan), axis=0).ravel()
    if (leap > _OTHER_UNIT).any():
        raise DataError(
            f"In the scenario{f' {name}' * (name != UNNAMED)}, {scenario.names[np.nanargmax(leap)]} is "
            "many times larger or smaller than in the last years of the data. Give its level, in the data's unit."
        )
