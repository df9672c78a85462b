"""A blend of the default's trees and of small networks, weighted on validation days."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import zeroed
from paxcast.models.base import Model
from paxcast.models.default.model import NEAR_MINUTES, Default
from paxcast.models.forecaster import rehearsal_steps
from paxcast.models.neural.perceptron import Perceptron
from paxcast.models.od.model import Shares
from paxcast.models.settings import Training

PRIOR_DAYS = 2
"""Equal weights count as this many validation days."""


class Best(Model):
    def __init__(self, settings: Training | None = None) -> None:
        super().__init__()
        self.settings = settings or Training(epochs=7, patience=3, units=64, learning_rate=0.004, weight_decay=0.2)
        self.members: list[Model] = []
        self.shares = np.full(2, 0.5)
        """The networks' weight, in the next hours and later."""

    def fit(self, past: Past, reach: int) -> None:
        if len(steps := rehearsal_steps(past, reach)):
            self.rehearse(past, reach, steps)
        else:
            for member in self._gather(past):
                member.fit(past, reach)
            self.notes = self.members[0].notes

    def rehearse(self, past: Past, reach: int, steps: Steps) -> np.ndarray:
        trees, networks = (member.rehearse(past, reach, steps) for member in self._gather(past))
        misses, later = trees - past.counts.at(steps.target), _later(steps)
        for index in np.unique(later):
            rows = later == index
            found = best_share(misses[rows], (networks - trees)[rows], 2 if past.counts.pairs else 1)
            days = len(np.unique(steps.day[rows]))
            self.shares[index] = (days * found + PRIOR_DAYS / 2) / (days + PRIOR_DAYS)
        self.notes = self.members[0].notes
        return self._blend(steps, trees, networks)

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        return self._blend(steps, *(member.predict(past, steps) for member in self.members))

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        return self.members[0].reasons(past, steps)

    def details(self) -> dict[str, pl.DataFrame]:
        blend = pl.DataFrame({"reach": ["near", "far"], "trees": 1 - self.shares, "networks": self.shares})
        return self.members[0].details() | {"blend": blend}

    def _gather(self, past: Past) -> list[Model]:
        networks = Perceptron(self.settings, (past.flows or past.counts).series)
        self.members = [Default(), networks]
        if past.counts.pairs:
            shares = Shares()
            shares.entries = networks
            self.members = [Shares(), shares]
        return self.members

    def _blend(self, steps: Steps, trees: np.ndarray, networks: np.ndarray) -> np.ndarray:
        return trees + self.shares.astype(np.float32)[_later(steps), None] * (networks - trees)


def _later(steps: Steps) -> np.ndarray:
    return (steps.step * steps.clock.width > NEAR_MINUTES).astype(int)


def best_share(misses: np.ndarray, change: np.ndarray, power: int) -> float:
    """How much of `change` leaves the least error. Where it makes no difference, half."""
    shares = np.array(sorted(np.linspace(0, 1, 21), key=lambda share: abs(share - 0.5)))
    return float(shares[np.argmin([zeroed(np.abs(misses + share * change) ** power).sum() for share in shares])])
