"""The default: damped growth, pooled across hubs and moved by the indicators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from paxcast.models.annual import series
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.panel import Panel
from paxcast.models.annual.shocks import discount


@dataclass(frozen=True)
class Growth(AnnualModel):
    description = "damped growth, pooled across hubs and moved by the indicators; discounts typos and shock years"
    pools_hubs = True

    level: np.ndarray
    drift: np.ndarray

    @classmethod
    def fit(cls, past: Panel) -> Self:
        clean = discount(past)
        own = np.nan_to_num(series.recent_mean(clean.growth, 0.9))
        return cls(clean.level, (own + np.median(own)) / 2)

    def predict(self, past: Panel, given: np.ndarray) -> np.ndarray:
        steps = series.years_ahead(self.level, given.shape[1])
        return np.exp(series.carry(self.level)[:, -1:] + self.drift * series.damped(steps, 0.95))

    def details(self, past: Panel) -> dict[str, pl.DataFrame]:
        return {"discounted": discount(past).table(past)}
