"""What every annual model offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl

from paxcast.models.annual.elasticities import Elasticities
from paxcast.models.annual.panel import Panel


@dataclass(frozen=True)
class AnnualModel(ABC):
    """A fitted model. Every field is an array or a dataclass of arrays, so saving one needs no code of its own."""

    description: ClassVar[str]
    uses_indicators: ClassVar[bool] = True
    pools_hubs: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, past: Panel) -> Self: ...

    @abstractmethod
    def predict(self, past: Panel, given: np.ndarray) -> np.ndarray:
        """Median passengers by hub and coming year. `given` has those years' indicators, NaN where not known."""

    def elasticities(self, given: np.ndarray, fixed: np.ndarray) -> Elasticities:
        """By indicator: `given` marks those in the scenarios, and `fixed` has the user's own, NaN for the rest.

        An indicator that has an elasticity moves the forecast by it alone, and `predict` is not given its future.
        """
        return Elasticities.of(fixed)

    def details(self, past: Panel) -> dict[str, pl.DataFrame]:
        return {}
