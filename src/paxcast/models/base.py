"""The one model interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.steps import Steps


class Model(ABC):
    """Gives one number for each step and series. Intervals, closures and new stations are added around it.

    Subclass it with `fit` and `predict`, and give the class or an instance as a verb's `model`.

    Attributes:
        batch_cutoffs: Your own model is asked for one cutoff at a time, and so cannot see the future. Set this to be
            asked for all of a backtest's at once, which is faster, when `paxcast.check_leaks` passes.
        notes: What the model has to tell the user.
    """

    batch_cutoffs: ClassVar[bool] = False

    follows_months: ClassVar[bool] = False
    """Whether days that are months ahead are scaled to the model of months."""
    hands_over: ClassVar[bool] = True
    """Whether new stations are forecast from like ones at first. If not, that fills only what the model leaves NaN."""

    any_stations: ClassVar[bool] = False
    """Whether, once fitted, it can forecast any stations, and so be calibrated on a few."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    @abstractmethod
    def fit(self, past: Past, max_steps: int) -> None:
        """Learn to forecast up to `max_steps` steps ahead."""

    @abstractmethod
    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        """By step and series; NaN for a series that the model knows nothing of.

        `past` is cut at the last cutoff. Each row must be what it would be with the past cut at its own.
        """

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        """Fit, and return forecasts of the past `steps` that were made before their days were learned from."""
        self.fit(past.until(past.clock.start_of(int(steps.day.min()))), max_steps)
        guesses = self.predict(past, steps)
        self.fit(past, max_steps)
        return guesses

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        """Whichever of `usual`, `calendar`, `events`, `weather` and `closures` the model can tell, in passengers."""
        return {}

    def details(self) -> dict[str, pl.DataFrame]:
        """Tables about the fitted model, such as `importance`."""
        return {}


class QuantileModel(Model):
    """Gives each forecast a spread of its own, which is then scaled to fit the city's recent errors."""

    levels: ClassVar[tuple[float, ...]]
    """Of its quantiles: rising, and symmetric about 0.5, which is one of them."""

    @abstractmethod
    def quantiles(self, past: Past, steps: Steps) -> np.ndarray:
        """The mean and then each of the `levels`, by step and series. The rules are those of `predict`."""

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        return self.quantiles(past, steps)[0]

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        return self.validated(past, max_steps, steps, past)[0]

    def validated(self, past: Past, max_steps: int, steps: Steps, sample: Past) -> np.ndarray:
        """As `fit_and_validate`, with the `quantiles` of `sample`: the past itself, or of some of its stations."""
        self.fit(past.until(past.clock.start_of(int(steps.day.min()))), max_steps)
        guesses = self.quantiles(sample, steps)
        self.fit(past, max_steps)
        return guesses
