"""Yearbook figures as arrays by hub and year."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.errors import DataError

FEWEST_YEARS = 5
MOST_YEARS = 300
MOST_INDICATORS = 150
SOLE_HUB = "hub"
_KEYS = ("hub", "year", "passengers", "scenario")


@dataclass(frozen=True)
class Panel:
    """Every year from the first to the last has a column. NaN is a figure that is not known."""

    hubs: list[str]
    names: list[str]
    first_year: int
    volume: np.ndarray  # hub, year
    indicators: np.ndarray  # hub, year, indicator

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> Panel:
        if "hub" not in table.columns:
            table = table.with_columns(hub=pl.lit(SOLE_HUB))
        names = [name for name in indicator_columns(table) if table[name].count()]
        if len(names) > MOST_INDICATORS:
            raise DataError(f"The data has {len(names)} indicators. Keep the {MOST_INDICATORS} or fewer that matter.")
        table = one_row_each(table, ["hub", "year"], ["passengers", *names], "The data")
        if not table["passengers"].count():
            raise DataError(f"The data has no passenger figures. A forecast needs {FEWEST_YEARS} years or more.")
        if len(negative := table.filter(pl.col("passengers") < 0)):
            hub, year = negative.select("hub", "year").row(0)
            raise DataError(f"Passengers of {hub} in {year} are below zero. Correct the figure, or leave it empty.")
        years = table["year"].to_numpy()
        first, last = int(years.min()), int(years.max())
        if last - first >= MOST_YEARS:
            raise DataError(f"The years run from {first} to {last}, over {MOST_YEARS} years. Correct the mistyped one.")
        hubs = table["hub"].unique().sort().to_list()
        values = np.full((len(hubs), last - first + 1, 1 + len(names)), np.nan)
        values[table["hub"].cast(pl.Enum(hubs)).to_physical(), years - first] = table.drop("hub", "year").to_numpy()
        return cls(hubs, names, first, values[..., 0].copy(), values[..., 1:].copy())

    @property
    def years(self) -> np.ndarray:
        return self.first_year + np.arange(self.volume.shape[1])

    @property
    def last_year(self) -> int:
        """The last year in which any hub has a passenger figure."""
        return int(self.years[np.isfinite(self.volume).any(axis=0)][-1])

    @property
    def years_known(self) -> np.ndarray:
        return (self.volume > 0).sum(axis=1)

    def until(self, year: int) -> Panel:
        """All that a model may see at the end of `year`."""
        width = max(year - self.first_year + 1, 0)
        return Panel(self.hubs, self.names, self.first_year, self.volume[:, :width], self.indicators[:, :width])

    def take(self, rows: np.ndarray) -> Panel:
        hubs = np.array(self.hubs)[rows].tolist()
        return Panel(hubs, self.names, self.first_year, self.volume[rows], self.indicators[rows])

    def indicators_after(self, year: int, horizon: int) -> np.ndarray:
        known = self.indicators[:, year - self.first_year + 1 :][:, :horizon]
        return np.pad(known, ((0, 0), (0, horizon - known.shape[1]), (0, 0)), constant_values=np.nan)

    def table(self) -> pl.DataFrame:
        return long_table({"hub": self.hubs, "year": self.years}, passengers=self.volume).drop_nulls()


def indicator_columns(table: pl.DataFrame) -> list[str]:
    return [name for name, kind in table.schema.items() if name not in _KEYS and kind.is_numeric()]


def one_row_each(table: pl.DataFrame, keys: list[str], figures: list[str], what: str) -> pl.DataFrame:
    """Merge rows that share their keys, and refuse those that disagree."""
    values = pl.col(figures).cast(pl.Float64)
    labels = [pl.col(key).cast(pl.Int64 if key == "year" else pl.String) for key in keys]
    table = table.select(*labels, pl.when(values.is_finite()).then(values))
    table = table.filter(pl.any_horizontal(pl.col(figures).is_not_null()))
    for key in keys:
        if table[key].has_nulls():
            raise DataError(f"{what} has figures in a row with no {key}. Fill it in, or remove the row.")
    groups = table.group_by(keys, maintain_order=True)
    merged = groups.max()
    if len(differing := merged.join(groups.min(), on=merged.columns, how="anti", nulls_equal=True)):
        where = ", ".join(f"{key} {differing[key][0]}" for key in keys)
        raise DataError(f"{what} has rows that disagree for {where}. Keep one of them.")
    return merged


def long_table(axes: dict[str, Any], **arrays: np.ndarray) -> pl.DataFrame:
    """One row for each cell of arrays that share these axes, with null for NaN."""
    cells = np.indices([len(labels) for labels in axes.values()]).reshape(len(axes), -1)
    keys = [
        pl.Series(name, labels, dtype=pl.Int64 if isinstance(labels, np.ndarray) else pl.String).gather(index)
        for (name, labels), index in zip(axes.items(), cells, strict=True)
    ]
    return pl.DataFrame([*keys, *(pl.Series(name, array.ravel(), nan_to_null=True) for name, array in arrays.items())])
