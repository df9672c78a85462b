"""A fitted annual model, together with the history it stands on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, some_of
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.elasticities import Elasticities
from paxcast.models.annual.intervals import estimates
from paxcast.models.annual.panel import FEWEST_YEARS, Panel, long_table
from paxcast.models.annual.scenarios import Scenario
from paxcast.models.registry import annual_model

_LARGEST_EFFECT = 50
"""In logarithms. It keeps the forecast of an absurd scenario finite."""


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

    def elasticities(self, scenarios: Sequence[Scenario], fixed: np.ndarray) -> Elasticities:
        """One set for all the scenarios, so that they differ by their figures alone."""
        found, known = Elasticities.of(fixed), len(self.past.names)
        given = np.any([scenario.gives[:known] for scenario in scenarios], axis=0)
        if given.any() or np.isnan(fixed).all():
            own = self.model.elasticities(given, fixed[:known])
            found.value[:known], found.source[:known] = own.value, own.source
        return found

    def median(self, scenario: Scenario, elasticities: Elasticities) -> np.ndarray:
        """By hub and coming year, before any step. This is the one place where elasticities act on a scenario."""
        rest = np.where(np.isnan(elasticities.value), scenario.given, np.nan)[..., : len(self.past.names)]
        effect = scenario.departure @ np.nan_to_num(elasticities.value)
        return self.model.predict(self.past, rest).clip(0) * np.exp(effect.clip(max=_LARGEST_EFFECT))

    def rows(self, scenario: Scenario, median: np.ndarray, level: float) -> pl.DataFrame:
        """A row for each hub and coming year. A step's size is taken as known."""
        cutoff = int(self.past.years[-1])
        axes = {"hub": self.past.hubs, "year": cutoff + 1 + np.arange(median.shape[1])}
        bounds = {
            name: (estimate * scenario.factor + scenario.added).clip(0)
            for name, estimate in estimates(self.past, median, level, self.model.pools_hubs).items()
        }
        rows = long_table(axes, **bounds).with_columns(
            base_year=pl.lit(cutoff, pl.Int64), step=pl.col("year") - cutoff, model=pl.lit(self.name)
        )
        return rows.select("hub", "year", "base_year", "step", "model", *bounds)

    def details(self, names: list[str], elasticities: Elasticities) -> dict[str, pl.DataFrame]:
        tables = self.model.details(self.past)
        if any(elasticities.source):
            applied = pl.DataFrame(
                {"indicator": names, "elasticity": elasticities.value, "source": elasticities.source.tolist()}
            )
            tables["elasticities"] = applied = applied.fill_nan(None).drop_nulls("source")
            if "importance" in tables:
                tables["importance"] = tables["importance"].join(
                    applied.drop("source"), on="indicator", how="left", maintain_order="left"
                )
        return {name: table.select(pl.lit(self.name).alias("model"), pl.all()) for name, table in tables.items()}


def require_history(past: Panel) -> None:
    """Refuse a panel in which no hub has enough years."""
    if (most := past.years_known.max()) < FEWEST_YEARS:
        whose = "The data has" if len(past.hubs) == 1 else f"No hub ({some_of(past.hubs)}) has more than"
        raise DataError(
            f"{whose} {most} year{'' if most == 1 else 's'} of passenger figures. "
            f"An annual forecast needs at least {FEWEST_YEARS} years: add earlier ones."
        )
