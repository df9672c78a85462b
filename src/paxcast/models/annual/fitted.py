"""The table of annual models, and a fitted one together with the history it stands on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, OptionError
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.baselines import LastYear, Regression, TripleSmoothing
from paxcast.models.annual.forest import RandomForest
from paxcast.models.annual.growth import Growth
from paxcast.models.annual.intervals import estimates
from paxcast.models.annual.panel import FEWEST_YEARS, Panel, long_table, some_of

MODELS: dict[str, type[AnnualModel]] = {
    "default": Growth,
    "random-forest": RandomForest,
    "triple-smoothing": TripleSmoothing,
    "regression": Regression,
    "last-year": LastYear,
}


def model_named(name: str) -> type[AnnualModel]:
    if name not in MODELS:
        raise OptionError(f"--model {name} is not a model for annual data. Choose from {', '.join(MODELS)}.")
    return MODELS[name]


@dataclass(frozen=True)
class FittedAnnual:
    name: str
    past: Panel
    model: AnnualModel

    @classmethod
    def fit(cls, name: str, panel: Panel, until: int) -> FittedAnnual:
        """Fit on the years up to `until`, for the hubs that have enough of them."""
        kind, past = model_named(name), panel.until(until)
        require_history(past)
        past = past.take(past.years_known >= FEWEST_YEARS)
        return cls(name, past, kind.fit(past))

    def forecast(self, given: np.ndarray, level: float) -> pl.DataFrame:
        """A row for each hub and coming year. `given` has those years' indicators, NaN where they are not known."""
        cutoff = int(self.past.years[-1])
        axes = {"hub": self.past.hubs, "year": cutoff + 1 + np.arange(given.shape[1])}
        bounds = estimates(self.past, self.model.predict(self.past, given).clip(0), level)
        return long_table(axes, **bounds).select(  # type: ignore[arg-type]
            "hub", "year", pl.lit(cutoff, pl.Int64).alias("cutoff"), (pl.col("year") - cutoff).alias("step"),
            pl.lit(self.name).alias("model"), *bounds,
        )  # fmt: skip

    def details(self) -> dict[str, pl.DataFrame]:
        return {
            name: table.select(pl.lit(self.name).alias("model"), pl.all())
            for name, table in self.model.details(self.past).items()
        }

    def state(self) -> dict[str, Any]:
        """A flat dictionary of JSON values and numeric arrays."""
        parts = {"past": vars(self.past), "model": vars(self.model)}
        state = {f"{part}.{key}": value for part, values in parts.items() for key, value in values.items()}
        arrays = {key: np.ascontiguousarray(value) for key, value in state.items() if isinstance(value, np.ndarray)}
        return {"name": self.name} | state | arrays

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> FittedAnnual:
        try:
            kind = MODELS[state["name"]]
            past = Panel(**{field.name: state[f"past.{field.name}"] for field in fields(Panel)})
            return cls(
                state["name"], past, kind(**{field.name: state[f"model.{field.name}"] for field in fields(kind)})
            )
        except KeyError as error:
            raise DataError(f"The saved annual model is incomplete ({error}). Fit it again.") from error


def require_history(past: Panel) -> None:
    """Refuse a panel in which no hub has enough years."""
    if (most := past.years_known.max()) < FEWEST_YEARS:
        whose = "The data has" if len(past.hubs) == 1 else f"No hub ({some_of(past.hubs)}) has more than"
        raise DataError(
            f"{whose} {most} year{'' if most == 1 else 's'} of passenger figures. "
            f"An annual forecast needs at least {FEWEST_YEARS} years: add earlier ones."
        )
