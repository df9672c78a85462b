"""The one result type."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from paxcast.core.errors import OptionError
from paxcast.core.flags import Job
from paxcast.core.network import Network
from paxcast.core.past import Past
from paxcast.core.periods import PeriodCounts

ESTIMATES = ("mean", "median", "lower", "upper")
BASE = "base"
_STATIONS = {"station", "origin", "destination", "from_station", "to_station", "divert_to", "lender"}


@dataclass
class Result:
    """Forecast rows with `0 <= lower <= median <= upper`, and what is known about them.

    In a backtest `table` also has `actual`, and `scores` has the errors: overall, and by group.
    `details` holds further tables by name, such as totals, loads or feature importance.
    """

    job: Job
    table: pl.DataFrame
    level: float
    notes: list[str] = field(default_factory=list)
    details: dict[str, pl.DataFrame] = field(default_factory=dict)
    scores: dict[str, pl.DataFrame] = field(default_factory=dict)
    past: Past | None = field(default=None, repr=False)
    """The counts and context that it was made from; None for yearly volumes."""
    files: list[Path] = field(default_factory=list)
    """Where it has been written."""
    history: PeriodCounts | None = field(default=None, repr=False)
    """In place of `past`, for counts by week or month."""
    counted: Result | None = field(default=None, repr=False)
    """For OD that was estimated: the forecast of entries and exits that it was shared out from."""

    def __post_init__(self) -> None:
        finite = pl.all_horizontal(pl.col(ESTIMATES).is_finite().fill_null(False).all())
        if not self.table.select(finite).item():
            raise ArithmeticError("a model gave a forecast that is not a number")
        median = pl.col("median").clip(0)
        self.table = self.table.with_columns(
            pl.col("mean").clip(0), median, pl.col("lower").clip(0, median), pl.col("upper").clip(median)
        )

    @property
    def base(self) -> Result:
        """Without the rows of a forecast's other scenarios."""
        if self.job == "annual" or "scenario" not in self.table.columns:
            return self

        def own(table: pl.DataFrame) -> pl.DataFrame:
            return table.filter(scenario=BASE).drop("scenario") if "scenario" in table.columns else table

        return replace(self, table=own(self.table), details={name: own(table) for name, table in self.details.items()})

    @property
    def network(self) -> Network | None:
        return self.past.context.network if self.past else self.history.network if self.history else None

    def named(self, table: pl.DataFrame) -> pl.DataFrame:
        """With each station's name after its code, as `station_name` and so on, if any has one."""
        if not (names := self.network and self.network.names):
            return table
        if "scope" in table.columns:
            name = pl.when(scope="station").then(pl.col("name").replace_strict(names, default=None))
            return table.clone().insert_column(table.columns.index("name") + 1, name.alias("station_name"))
        columns = []
        for column in table.columns:
            columns.append(pl.col(column))
            if column in _STATIONS:
                columns.append(pl.col(column).cast(pl.String).replace_strict(names, default=None).name.suffix("_name"))
        return table.select(columns)

    def labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        """For reading: each station's name and code in one cell."""
        columns = _STATIONS.intersection(table.columns)
        table = table.drop((f"{name}_name" for name in columns), strict=False)
        return self.network.labelled(table, columns) if self.network else table


def check_level(level: float) -> float:
    """The interval's level in percent."""
    if 0 < level < 1:
        raise OptionError(f"--level is in percent. For a {100 * level:g}% interval, write --level {100 * level:g}.")
    if not 1 < level < 100:
        raise OptionError(f"--level {level:g} is not possible. Give a percent above 1 and below 100, such as 90.")
    return float(level)
