"""Chronos-2, a pretrained model that forecasts a series from its own past."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from paxcast.core.errors import OptionError
from paxcast.core.past import Past
from paxcast.core.progress import tracked
from paxcast.core.steps import Steps
from paxcast.models.base import Model
from paxcast.models.windows import last_positions

SOURCE = "amazon/chronos-2"
CONTEXT_DAYS = 8
_CONTEXT = (512, 2048)
_REHEARSED_SERIES = 8
_SECONDS_A_SLOT = 2e-4
"""For one series and each slot of its context, on two cores."""


@cache
def _pipeline(source: str) -> Any:
    import torch
    from chronos import Chronos2Pipeline
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        return Chronos2Pipeline.from_pretrained(source, device_map="cuda" if torch.cuda.is_available() else "cpu")
    except (OSError, ValueError) as error:
        raise OptionError(
            f"Cannot load the weights of {source}. Go online once, or set PAXCAST_CHRONOS to their folder."
        ) from error


@dataclass
class Calibration:
    rehearsals: int = 32
    """The past forecasts, of a few series each, that give the intervals. The usual number would take too long."""


class Chronos(Model):
    """Nothing is learned. The forecast is the model's median."""

    def __init__(self) -> None:
        super().__init__()
        self.settings = Calibration()

    def fit(self, past: Past, max_steps: int) -> None:
        self.max_steps = max_steps

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        self.fit(past, max_steps)
        random, guesses = np.random.default_rng(0), np.full((len(steps), past.counts.series), np.nan, np.float32)
        for row in tracked(random.permutation(len(steps))[: self.settings.rehearsals], "Calibrating"):
            series = random.permutation(past.counts.series)[:_REHEARSED_SERIES]
            guesses[row, series] = self._from_cutoff(past, steps[row : row + 1], series)[0]
        return guesses

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        guesses = np.empty((len(steps), past.counts.series), np.float32)
        for cutoff in tracked(np.unique(steps.cutoff), "Forecasting"):
            rows = steps.cutoff == cutoff
            guesses[rows] = self._from_cutoff(past, steps[rows], np.arange(past.counts.series))
        return guesses

    def seconds(self, past: Past, steps: Steps) -> float:
        series = len(np.unique(steps.cutoff)) * past.counts.series + self.settings.rehearsals * _REHEARSED_SERIES
        return _SECONDS_A_SLOT * series * (_context(past) + int(steps.step.max()))

    def _from_cutoff(self, past: Past, steps: Steps, series: np.ndarray) -> np.ndarray:
        positions = last_positions(past, steps[:1], _context(past))[0]
        context = past.counts.at(positions[positions >= 0])[:, series].T
        guesses = np.full((len(steps), len(series)), np.nan, np.float32)
        if (counted := ~np.isnan(context).all(1)).any():
            # Its forecast of a slot depends a little on how many are asked for, so that number is fixed.
            medians, _ = _pipeline(os.environ.get("PAXCAST_CHRONOS", SOURCE)).predict_quantiles(
                context[counted, None], max(self.max_steps, int(steps.step.max())), [0.5], batch_size=32
            )
            guesses[:, counted] = np.stack([median[0, :, 0].numpy() for median in medians], 1)[steps.step - 1]
        return guesses


def _context(past: Past) -> int:
    return int(np.clip(CONTEXT_DAYS * past.clock.slots, *_CONTEXT))
