"""The default model of entries and exits."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.progress import tracked
from paxcast.core.steps import Steps
from paxcast.models.arrays import filled, noise, zeroed
from paxcast.models.base import Model
from paxcast.models.default.features import Features, Outlook
from paxcast.models.default.linear import Linear, fit_linear
from paxcast.models.default.peers import Peers
from paxcast.models.default.training_set import SEASONED_DAYS, TrainingSet, build_training_set, describe
from paxcast.models.expected_day.expected import Expectations, Responses, learn_responses
from paxcast.models.expected_day.profile import Profile
from paxcast.models.trees import Boosting, Trees, as_matrix, grow

FEWEST_DAYS = 6
NEAR_MINUTES = 180
"""Within this, the last slots say a good deal about the next."""
ROWS = 300_000
DAYS_FOR_ALL_ROUNDS = {"near": 30, "far": 2000}
PENALTY = {"near": 2e-5, "far": 1e-4}
SOFTNESS = {"near": 0.7, "far": 0.4}
"""Errors under this many times the noise count as squares, and larger ones as they are."""
CLEAR_GAIN = {"near": 1.01, "far": 1.002}
"""A correction is weakened only if that cuts the error on unseen days by this factor."""
_CELLS_AT_ONCE = 400_000


@dataclass
class Correction:
    linear: Linear
    trees: Trees
    peers: Peers | None
    strength: float = 1.0

    def change(self, features: Features, chosen: np.ndarray) -> np.ndarray:
        """The departure from the expected count, as a share of it plus five."""
        matrix = as_matrix(features, self.trees.names, chosen)
        matrix[:, -1] = straight = self.linear.predict(matrix)
        return self.strength * (straight + self.trees.predict(matrix))


class Default(Model):
    """An expected day times a learned correction: one for the next hours, and one for later."""

    outlook: ClassVar[type[Outlook]] = Outlook
    rows: ClassVar[int] = ROWS
    follows_months = True
    memory: ClassVar[float] = 1

    def __init__(self, near: Boosting | None = None, far: Boosting | None = None) -> None:
        super().__init__()
        self.settings = {
            "near": near or Boosting(rounds=150, learning_rate=0.07, feature_fraction=0.4),
            "far": far or Boosting(rounds=250, num_leaves=31, min_data_in_leaf=300),
        }
        self.responses = Responses()
        self.corrections: dict[str, Correction] = {}
        self.seasoned = False
        self.near_steps = 0

    def fit(self, past: Past, max_steps: int) -> None:
        self._learn(past, max_steps, past.today)

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        return self.learn(past, max_steps, steps)[1]

    def learn(self, past: Past, max_steps: int, held_out: Steps) -> tuple[Default, np.ndarray]:
        """Fit. Returns the model as it was before it saw the days of `held_out`, and its forecasts of them."""
        corrections, expectations = self._learn(past, max_steps, int(held_out.day.min(initial=past.today)))
        early = copy(self)
        early.corrections = corrections
        expected, guesses = early._predict(expectations, held_out)
        actual, near = past.counts.at(held_out.target), held_out.step <= self.near_steps
        for name, correction in corrections.items():
            # A short history can teach more noise than pattern, so the unseen days say how much of it to keep.
            rows, strengths = near == (name == "near"), np.linspace(1, 0, 5)
            change = guesses[rows] - expected[rows]
            errors = np.array(
                [zeroed(np.abs(expected[rows] + share * change - actual[rows])).sum() for share in strengths]
            )
            strength = float(strengths[np.argmax(errors <= CLEAR_GAIN[name] * errors.min())])
            correction.strength = self.corrections[name].strength = strength
            guesses[rows] = expected[rows] + strength * change
        return early, guesses

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        return self._predict(self._expectations(past), steps)[1]

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        return self._expectations(past).reasons(steps)

    def details(self) -> dict[str, pl.DataFrame]:
        tables = [
            correction.trees.importance().select(pl.lit(name).alias("reach"), pl.all())
            for name, correction in self.corrections.items()
        ]
        return {"importance": pl.concat(tables)} if tables else {}

    def _expectations(self, past: Past) -> Expectations:
        return Expectations(past, self.responses, self.memory)

    def _learn(self, past: Past, max_steps: int, held_from: int) -> tuple[dict[str, Correction], Expectations]:
        """Fit, and return the corrections as they were before they saw the days from `held_from` on."""
        days = len(past.days_with_counts)
        self.responses, self.corrections, self.notes = learn_responses(past), {}, []
        self.seasoned = days >= SEASONED_DAYS
        self.near_steps = 0 if past.clock.daily else max(1, NEAR_MINUTES // past.clock.width)
        expectations, early = self._expectations(past), {}
        spans = {"near": (1, min(max_steps, self.near_steps)), "far": (self.near_steps + 1, max_steps)}
        for name, span in spans.items():
            if span[0] > span[1]:
                continue
            enough = days >= FEWEST_DAYS
            training_set = (
                build_training_set(expectations, span, name == "near", self.rows, self.outlook) if enough else None
            )
            if training_set is None:
                self.notes = [
                    f"With {days} days of history there is too little to learn from, so the forecast is the usual day, "
                    "scaled by the latest counts."
                ]
                continue
            early[name], self.corrections[name] = self._grow(training_set, name, training_set.day >= held_from)
        return early, expectations

    def _grow(self, training_set: TrainingSet, max_steps: str, held_out: np.ndarray) -> tuple[Correction, Correction]:
        """A smooth absolute error in passengers, on the departure from the expected count."""
        scale = training_set.expected + 5
        departure, weight = (training_set.actual - training_set.expected) / scale, training_set.weight * scale
        softness = np.square(SOFTNESS[max_steps] * noise(training_set.expected) / scale)

        def gradients(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            error = scores - departure
            curvature = weight / np.sqrt(error * error + softness)
            return curvature * error, curvature

        everything = np.ones_like(held_out)
        early, final = (
            fit_linear(training_set.names, training_set.matrix, gradients, among, PENALTY[max_steps])
            for among in (~held_out, everything)
        )
        start, straight = early.predict(training_set.matrix), final.predict(training_set.matrix)
        # Few rows cannot fill many leaves.
        settings = self.settings[max_steps]
        settings = replace(settings, num_leaves=int(np.clip(len(scale) // 1500, 6, settings.num_leaves)))
        # Trees can tell one day from another, so few days cannot bear many rounds.
        share = np.clip(len(np.unique(training_set.day)) / DAYS_FOR_ALL_ROUNDS[max_steps], 0.2, 1)
        settings = replace(settings, rounds=max(2, int(share * settings.rounds)))
        names, matrix = [*training_set.names, "all ratios together"], np.column_stack([training_set.matrix, start])
        before, after = grow(names, matrix, gradients, settings, held_out, (start, straight))
        return Correction(early, before, training_set.peers), Correction(final, after, training_set.peers)

    def _predict(self, expectations: Expectations, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """The expected counts, and the corrected ones."""
        past = expectations.history.past
        expected, corrected = np.empty((2, len(steps), past.counts.series), np.float32)
        for today, rows in tracked(steps.by_today(), "Forecasting"):
            outlook = self.outlook(expectations, Profile(expectations.history, today), self.seasoned)
            is_near = steps.step[rows] <= self.near_steps
            for name, among in (("near", rows[is_near]), ("far", rows[~is_near])):
                size = max(1, _CELLS_AT_ONCE // past.counts.series)
                for part in (among[start : start + size] for start in range(0, len(among), size)):
                    expected[part], corrected[part] = _corrected(outlook, steps[part], name, self.corrections.get(name))
        return expected, corrected


def _corrected(
    outlook: Outlook, steps: Steps, max_steps: str, correction: Correction | None
) -> tuple[np.ndarray, np.ndarray]:
    expected, features = describe(outlook, steps, max_steps == "near", correction.peers if correction else None)
    change = np.zeros_like(expected)
    if correction is None:
        trend = filled(features.get("last hours", features["last day"]), 0)
        change += np.expm1(0.7 * trend * 0.5 ** ((steps.step[:, None] - 1) / max(2, outlook.clock.slots / 6)))
    elif correction.strength:
        known = ~np.isnan(expected)
        change[known] = correction.change(features, known)
    running = ~outlook.still_shut(steps)
    return expected * running, np.maximum(expected + change * (expected + 5), 0) * running
