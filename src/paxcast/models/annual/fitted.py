"""A fitted annual model, together with the history it stands on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, some_of
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.intervals import estimates
from paxcast.models.annual.panel import FEWEST_YEARS, Panel, long_table
from paxcast.models.registry import annual_model


@dataclass(frozen=True)
class FittedAnnual:
    name: str
    past: Panel
    model: AnnualModel

    @classmethod
    def fit(cls, name: str, panel: Panel, until: int, own: type[AnnualModel] | None = None) -> FittedAnnual:
        """Fit on the years up to `until`, for the hubs that have enough of them."""
        kind, past = own or annual_model(name), panel.until(until)
        require_history(past)
        past = past.take(past.years_known >= FEWEST_YEARS)
        return cls(name, past, kind.fit(past))

    def forecast(self, given: np.ndarray, level: float) -> pl.DataFrame:
        """A row for each hub and coming year. `given` has those years' indicators, NaN where they are not known."""
        cutoff = int(self.past.years[-1])
        axes = {"hub": self.past.hubs, "year": cutoff + 1 + np.arange(given.shape[1])}
        bounds = estimates(self.past, self.model.predict(self.past, given).clip(0), level, self.model.pools_hubs)
        rows = long_table(axes, **bounds).with_columns(
            base_year=pl.lit(cutoff, pl.Int64), step=pl.col("year") - cutoff, model=pl.lit(self.name)
        )
        return rows.select("hub", "year", "base_year", "step", "model", *bounds)

    def details(self) -> dict[str, pl.DataFrame]:
        return {
            name: table.select(pl.lit(self.name).alias("model"), pl.all())
            for name, table in self.model.details(self.past).items()
        }


def require_history(past: Panel) -> None:
    """Refuse a panel in which no hub has enough years."""
    if (most := past.years_known.max()) < FEWEST_YEARS:
        whose = "The data has" if len(past.hubs) == 1 else f"No hub ({some_of(past.hubs)}) has more than"
        raise DataError(
            f"{whose} {most} year{'' if most == 1 else 's'} of passenger figures. "
            f"An annual forecast needs at least {FEWEST_YEARS} years: add earlier ones."
        )
