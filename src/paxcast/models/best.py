"""A blend of models that err in different ways, weighted on validation days."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import divide, filled, zeroed
from paxcast.models.base import Model
from paxcast.models.default.model import NEAR_MINUTES, Default
from paxcast.models.neural.perceptron import Perceptron
from paxcast.models.neural.stnn import MtlCnnLstm
from paxcast.models.od.model import Shares
from paxcast.models.settings import Training
from paxcast.models.validation import occasions, validation_steps

PRIOR_DAYS = 4
"""Equal weights count as this many validation days."""
PICKS = 20
WINDOWS = "mtl-cnn-lstm"


class ShortMemory(Default):
    """The default on a usual day that is mostly the last three like days."""

    memory = 0.3


class Best(Model):
    follows_months = True

    def __init__(self, settings: Training | None = None) -> None:
        super().__init__()
        self.settings = settings or Training(epochs=7, patience=3, units=64, learning_rate=0.004, weight_decay=0.2)
        self.members: dict[str, Model] = {}
        self.weights = np.zeros((2, 0), np.float32)
        """In the next hours and later, by member."""

    def fit(self, past: Past, max_steps: int) -> None:
        if len(steps := validation_steps(past, max_steps)):
            self.fit_and_validate(past, max_steps, steps)
        else:
            for member in self._gather(past):
                member.fit(past, max_steps)
            self.notes = self.members["default"].notes

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        guesses = self._side_by_side(
            past, steps, [member.fit_and_validate(past, max_steps, steps) for member in self._gather(past)]
        )
        misses, later = zeroed(guesses - past.counts.at(steps.target)), _later(steps)
        for index in np.unique(later):
            found = best_weights(misses[:, later == index], 2 if past.counts.pairs else 1)
            days = len(np.unique(steps.day[later == index]))
            self.weights[index] = (days * found + PRIOR_DAYS * self.weights[index]) / (days + PRIOR_DAYS)
        self.notes = self.members["default"].notes
        return self._blend(steps, guesses)

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        guesses = [member.predict(past, steps) for member in self.members.values()]
        return self._blend(steps, self._side_by_side(past, steps, guesses))

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        return self.members["default"].reasons(past, steps)

    def details(self) -> dict[str, pl.DataFrame]:
        blend = pl.DataFrame({"reach": ["near", "far"], **dict(zip(self.members, self.weights.T, strict=True))})
        return self.members["default"].details() | {"blend": blend}

    def _gather(self, past: Past) -> list[Model]:
        networks = Perceptron(self.settings, (past.flows or past.counts).series)
        if past.counts.pairs:
            shares = Shares()
            shares.entries = networks
            self.members = {"default": Shares(), "perceptrons": shares}
        else:
            windows = MtlCnnLstm(Training(epochs=3 * self.settings.epochs, seed=self.settings.seed))
            self.members = {"default": Default(), "short memory": ShortMemory(), "perceptrons": networks}
            self.members |= {} if past.clock.daily else {WINDOWS: windows}
        self.weights = np.full((2, len(self.members)), 1 / len(self.members), np.float32)
        return list(self.members.values())

    def _side_by_side(self, past: Past, steps: Steps, guesses: list[np.ndarray]) -> np.ndarray:
        """By member, step and series. The window network knows no holidays, events or closures, so it serves only in
        the next hours of an ordinary day, and the default stands in for it elsewhere."""
        if WINDOWS in self.members:
            default, windows = guesses[0], guesses[-1]
            ordinary = (occasions(past, steps) < 2) & (_later(steps) == 0)[:, None]
            ordinary &= np.abs(divide(windows - default, default + 20)) < 0.5
            guesses[-1] = np.where(ordinary, windows, default)
        return np.array([filled(guess, guesses[0]) for guess in guesses], np.float32)

    def _blend(self, steps: Steps, guesses: np.ndarray) -> np.ndarray:
        return (self.weights[_later(steps)].T[..., None] * guesses).sum(0)


def _later(steps: Steps) -> np.ndarray:
    return (steps.step * steps.clock.width > NEAR_MINUTES).astype(int)


def best_weights(misses: np.ndarray, power: int) -> np.ndarray:
    """Add whichever member most lowers the error of the mean, again and again. Ties go to the one picked least."""
    picked, total = np.zeros(len(misses)), np.zeros_like(misses[0])
    for _ in range(PICKS):
        errors = np.array([(np.abs(total + miss) ** power).sum(dtype=float) for miss in misses])
        best = np.lexsort((picked, errors))[0]
        picked[best] += 1
        total += misses[best]
    return picked / PICKS
