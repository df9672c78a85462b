"""The one result type."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from paxcast.core.errors import OptionError
from paxcast.core.flags import Job
from paxcast.core.past import Past

ESTIMATES = ("mean", "median", "lower", "upper")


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

    def __post_init__(self) -> None:
        finite = pl.all_horizontal(pl.col(ESTIMATES).is_finite().fill_null(False).all())
        if not self.table.select(finite).item():
            raise ArithmeticError("a model gave a forecast that is not a number")
        median = pl.col("median").clip(0)
        self.table = self.table.with_columns(
            pl.col("mean").clip(0), median, pl.col("lower").clip(0, median), pl.col("upper").clip(median)
        )


def check_level(level: float) -> float:
    """The interval's level in percent."""
    if 0 < level < 1:
        raise OptionError(f"--level is in percent. For a {100 * level:g}% interval, write --level {100 * level:g}.")
    if not 1 < level < 100:
        raise OptionError(f"--level {level:g} is not possible. Give a percent above 1 and below 100, such as 90.")
    return float(level)
