"""The table of annual models, and a fitted one together with the history it stands on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, get_type_hints

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, OptionError, some_of
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.baselines import LastYear, Regression, TripleSmoothing
from paxcast.models.annual.forest import RandomForest
from paxcast.models.annual.growth import Growth
from paxcast.models.annual.intervals import estimates
from paxcast.models.annual.panel import FEWEST_YEARS, Panel, long_table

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

    def state(self) -> dict[str, Any]:
        """A flat dictionary of JSON values and numeric arrays."""
        return _flattened(self)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> FittedAnnual:
        try:
            return cls(state["name"], _rebuilt(Panel, state, "past."), _rebuilt(MODELS[state["name"]], state, "model."))
        except KeyError as error:
            raise DataError(f"The saved annual model is incomplete ({error}). Fit it again.") from error


def _flattened(record: object, prefix: str = "") -> dict[str, Any]:
    state: dict[str, Any] = {}
    for name, value in vars(record).items():
        if is_dataclass(value):
            state |= _flattened(value, f"{prefix}{name}.")
        else:
            state[prefix + name] = np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value
    return state


def _rebuilt(kind: Any, state: Mapping[str, Any], prefix: str) -> Any:
    types, values = get_type_hints(kind), {}
    for name in (field.name for field in fields(kind)):
        nested = is_dataclass(types[name])
        values[name] = _rebuilt(types[name], state, f"{prefix}{name}.") if nested else state[prefix + name]
    return kind(**values)


def require_history(past: Panel) -> None:
    """Refuse a panel in which no hub has enough years."""
    if (most := past.years_known.max()) < FEWEST_YEARS:
        whose = "The data has" if len(past.hubs) == 1 else f"No hub ({some_of(past.hubs)}) has more than"
        raise DataError(
            f"{whose} {most} year{'' if most == 1 else 's'} of passenger figures. "
            f"An annual forecast needs at least {FEWEST_YEARS} years: add earlier ones."
        )
