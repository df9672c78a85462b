"""The default fitted to the city, blended with models that err in other ways."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import divide, zeroed
from paxcast.models.base import Model, QuantileModel
from paxcast.models.learned.model import Default
from paxcast.models.learned.settings import MEDIAN, QUANTILES, FineTuning
from paxcast.models.neural.stnn import MtlCnnLstm
from paxcast.models.od.model import Shares
from paxcast.models.settings import Training
from paxcast.models.validation import occasions


@dataclass(frozen=True)
class BlendSettings:
    """Set by hand."""

    weights: tuple[float, float, float] = (0.25, 0.55, 0.2)
    """Of the `MEMBERS`. The few validation days of most histories tell them apart no better."""
    updates: int = 800
    near_minutes: int = 180
    """How far ahead the window network serves."""
    most_apart: float = 0.5
    """Where it differs from the default by more than this share, the default stands in for it."""


BLEND = BlendSettings()
MEMBERS = ("default", "fitted", "mtl-cnn-lstm")


class Best(QuantileModel):
    levels = QUANTILES
    follows_months = True

    def __init__(self, settings: FineTuning | None = None) -> None:
        super().__init__()
        self.settings = settings or FineTuning(updates=BLEND.updates)
        self.default, self.fitted = Default(), Default()
        self.windows: Model | None = None

    def fit(self, past: Past, max_steps: int) -> None:
        self.fitted = Default(self.settings)
        training = Training(epochs=1 + self.settings.updates // 40, seed=self.settings.seed)
        self.windows = None if past.clock.daily else MtlCnnLstm(training)
        self.default.fit(past, max_steps)
        self.fitted.fit(past, max_steps)
        if self.windows:
            self.windows.fit(past, min(max_steps, max(1, BLEND.near_minutes // past.clock.width)))
        self.notes = self.default.notes

    def validated(self, past: Past, max_steps: int, steps: Steps, sample: Past) -> np.ndarray:
        """The default's errors stand in for the blend's, which are a little smaller. That saves a second fit."""
        guesses = self.default.validated(past, max_steps, steps, sample)
        self.fit(past, max_steps)
        return guesses

    def quantiles(self, past: Past, steps: Steps) -> np.ndarray:
        default = self.default.quantiles(past, steps)
        blend = default + BLEND.weights[1] * (self.fitted.quantiles(past, steps) - default)
        near = steps.step * past.clock.width <= BLEND.near_minutes
        if self.windows and near.any():
            # It knows no holidays, events or closures, so it serves on ordinary days alone.
            apart = self.windows.predict(past, steps[near]) - default[MEDIAN, near]
            ordinary = occasions(past, steps[near]) < 2
            ordinary &= np.abs(divide(apart, default[MEDIAN, near] + 20)) < BLEND.most_apart
            blend[:, near] += BLEND.weights[2] * zeroed(apart) * (ordinary & (default[0, near] > 0))
        return blend.clip(0)

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        return self.default.reasons(past, steps)

    def details(self) -> dict[str, pl.DataFrame]:
        default, fitted, windows = BLEND.weights
        far = (default + windows, fitted, 0.0)
        rows = [("near", *(BLEND.weights if self.windows else far)), ("far", *far)]
        return self.default.details() | {"blend": pl.DataFrame(rows, ["reach", *MEMBERS], orient="row")}


class BestShares(Model):
    """The default of OD, with its origins' entries from the network as fitted to the city."""

    follows_months = True

    def __init__(self, settings: FineTuning | None = None) -> None:
        super().__init__()
        self.settings = settings or FineTuning(updates=BLEND.updates)
        self.shares = Shares()

    def fit(self, past: Past, max_steps: int) -> None:
        self.shares = Shares()
        self.shares.fit(past, max_steps)
        self._fit_entries(past, max_steps)

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        self.shares = Shares()
        guesses = self.shares.fit_and_validate(past, max_steps, steps)
        self._fit_entries(past, max_steps)
        return guesses

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        return self.shares.predict(past, steps)

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        return self.shares.reasons(past, steps)

    def details(self) -> dict[str, pl.DataFrame]:
        return self.shares.details()

    def _fit_entries(self, past: Past, max_steps: int) -> None:
        self.shares.entries, self.notes = Default(self.settings), self.shares.notes
        self.shares.entries.fit(past.by_station(), max_steps)
