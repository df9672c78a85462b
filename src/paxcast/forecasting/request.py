"""What is asked of a forecast, beyond its data and its model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamp
from paxcast.core.errors import OptionError
from paxcast.core.result import check_level
from paxcast.core.spans import Span
from paxcast.data.load import When, parse_when
from paxcast.forecasting.budget import YearStart

Levels = float | str | Sequence[float]
MOST_LEVELS = 5


def parse_levels(given: Levels) -> list[float]:
    """In rising order."""
    try:
        each = given if isinstance(given, list | tuple) else str(given).split(",")
        levels = sorted({check_level(float(level)) for level in each})
    except ValueError:
        levels = []
    if not 0 < len(levels) <= MOST_LEVELS:
        raise OptionError(f"--level {given} is not possible. Give a percent, or up to {MOST_LEVELS} such as 50,90.")
    return levels


@dataclass
class Request:
    levels: list[float] = field(default_factory=lambda: [90.0])
    only: Sequence[str] = ()
    horizon: Span | str | None = None
    until: When | None = None
    year_starts: YearStart = (1, 1)
    shifts: list[tuple[int, int]] = field(default_factory=list)
    scenarios: pl.DataFrame | None = None
    adjust: pl.DataFrame | None = None
    train_capacity: float | None = None

    def __post_init__(self) -> None:
        if self.horizon is not None and self.until is not None:
            raise OptionError("--horizon and --until both say where the forecast ends. Give one of them.")

    @property
    def level(self) -> float:
        """That of `lower` and `upper`: the widest."""
        return self.levels[-1]

    def one_level(self) -> float:
        if len(self.levels) > 1:
            raise OptionError("Yearly volumes take one --level. Give one.")
        return self.level

    def last_day(self, first: int) -> int:
        """The day of --until, counted from 1970, for a forecast that starts on the day `first`."""
        last = parse_when(str(self.until), "--until") // DAY
        if last < first:
            raise OptionError(
                f"--until {self.until} is before the forecast starts, on {stamp(first * DAY):%F}. Give a later "
                "date, or --as-of."
            )
        return last

    def bounds(self, at: Callable[[float], tuple[np.ndarray, np.ndarray]]) -> dict[str, np.ndarray]:
        """`lower` and `upper` and, where several levels are asked for, `lower_50` and so on for each."""
        lower, upper = at(self.level)
        columns = {"lower": lower, "upper": upper}
        for level in self.levels[::-1] if len(self.levels) > 1 else ():
            if level < self.level:
                lower, upper = (bound.clip(lower.clip(0), upper) for bound in at(level))
            columns |= {f"lower_{level:g}": lower.clip(0), f"upper_{level:g}": upper}
        return columns

    def stacked(self, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """Each scenario's table under its name, if there are scenarios."""
        if self.scenarios is None:
            return pl.concat(tables.values())
        return pl.concat(table.select(pl.lit(name).alias("scenario"), pl.all()) for name, table in tables.items())
