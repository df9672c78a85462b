"""The default model of entries and exits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.progress import tracked
from paxcast.core.steps import Steps
from paxcast.models.arrays import filled, zeroed
from paxcast.models.base import Model
from paxcast.models.default.features import Outlook, noise
from paxcast.models.default.lessons import SEASONED_DAYS, Lessons, describe, gather_lessons
from paxcast.models.default.peers import Peers
from paxcast.models.trees import Boosting, Trees, as_matrix, grow
from paxcast.models.usual.expected import Expectations, Responses, learn_responses
from paxcast.models.usual.profile import Profile

FEWEST_DAYS = 6
NEAR_MINUTES = 180
"""Within this, the last slots say a good deal about the next."""
ROWS = 300_000
_CELLS_AT_ONCE = 400_000


@dataclass
class Correction:
    trees: Trees
    peers: Peers | None
    strength: float = 1.0


class Default(Model):
    """An expected day times a learned correction: one for the next hours, and one for later."""

    def __init__(self, near: Boosting | None = None, far: Boosting | None = None) -> None:
        super().__init__()
        self.settings = {"near": near or Boosting(), "far": far or Boosting(rounds=250, num_leaves=31)}
        self.responses = Responses()
        self.corrections: dict[str, Correction] = {}
        self.seasoned = False
        self.near_steps = 0

    def fit(self, past: Past, reach: int) -> None:
        self._learn(past, reach, past.today)

    def rehearse(self, past: Past, reach: int, steps: Steps) -> np.ndarray:
        early = self._learn(past, reach, int(steps.day.min()))
        expected, guesses = self._predict(past, steps, early)
        far = steps.step > self.near_steps
        if "far" in self.corrections and far.any():
            # Days ahead, a short history can teach more noise than pattern, so the unseen days say how much to keep.
            actual, change = past.counts.at(steps.target[far]), (guesses - expected)[far]
            strengths = np.linspace(0, 1, 5)
            errors = [zeroed(np.abs(expected[far] + strength * change - actual)).sum() for strength in strengths]
            self.corrections["far"].strength = strength = float(strengths[np.argmin(errors)])
            guesses[far] = expected[far] + strength * change
        return guesses

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        return self._predict(past, steps, self.corrections)[1]

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        return Expectations(past, self.responses).reasons(steps)

    def details(self) -> dict[str, pl.DataFrame]:
        tables = [
            correction.trees.importance().select(pl.lit(name).alias("reach"), pl.all())
            for name, correction in self.corrections.items()
        ]
        return {"importance": pl.concat(tables)} if tables else {}

    def _learn(self, past: Past, reach: int, held_from: int) -> dict[str, Correction]:
        """Fit, and return the corrections as they were before they saw the days from `held_from` on."""
        days = len(past.days_with_counts)
        self.responses, self.corrections, self.notes = learn_responses(past), {}, []
        self.seasoned = days >= SEASONED_DAYS
        self.near_steps = 0 if past.clock.daily else max(1, NEAR_MINUTES // past.clock.width)
        expectations, early = Expectations(past, self.responses), {}
        spans = {"near": (1, min(reach, self.near_steps)), "far": (self.near_steps + 1, reach)}
        for name, span in spans.items():
            if span[0] > span[1]:
                continue
            lessons = gather_lessons(expectations, span, name == "near", ROWS) if days >= FEWEST_DAYS else None
            if lessons is None:
                self.notes = [
                    f"With {days} days of history there is too little to learn from, so the forecast is the usual day, "
                    "scaled by the latest counts."
                ]
                continue
            before, after = self._grow(lessons, self.settings[name], lessons.day >= held_from)
            early[name], self.corrections[name] = Correction(before, lessons.peers), Correction(after, lessons.peers)
        return early

    def _grow(self, lessons: Lessons, settings: Boosting, held_out: np.ndarray) -> tuple[Trees, Trees]:
        """A smooth absolute error in passengers, on the departure from the expected count."""
        scale = lessons.expected + 5
        departure, weight = (lessons.actual - lessons.expected) / scale, lessons.weight * scale
        softness = np.square(noise(lessons.expected) / scale)

        def gradients(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            error = scores - departure
            curvature = weight / np.sqrt(error * error + softness)
            return curvature * error, curvature

        # Few rows cannot fill many leaves.
        settings = replace(settings, num_leaves=int(np.clip(len(scale) // 1500, 6, settings.num_leaves)))
        return grow(lessons.names, lessons.matrix, gradients, settings, held_out)

    def _predict(self, past: Past, steps: Steps, corrections: dict[str, Correction]) -> tuple[np.ndarray, np.ndarray]:
        """The expected counts, and the corrected ones."""
        expectations = Expectations(past, self.responses)
        expected, corrected = np.empty((2, len(steps), past.counts.series), np.float32)
        for today, rows in tracked(steps.by_today(), "Forecasting"):
            outlook = Outlook(expectations, Profile(expectations.history, today), self.seasoned)
            is_near = steps.step[rows] <= self.near_steps
            for name, among in (("near", rows[is_near]), ("far", rows[~is_near])):
                size = max(1, _CELLS_AT_ONCE // past.counts.series)
                for part in (among[start : start + size] for start in range(0, len(among), size)):
                    expected[part], corrected[part] = _corrected(outlook, steps[part], name, corrections.get(name))
        return expected, corrected


def _corrected(
    outlook: Outlook, steps: Steps, reach: str, correction: Correction | None
) -> tuple[np.ndarray, np.ndarray]:
    expected, features = describe(outlook, steps, reach == "near", correction.peers if correction else None)
    change = np.zeros_like(expected)
    if correction is None:
        trend = filled(features.get("last hours", features["last day"]), 0)
        change += np.expm1(0.7 * trend * 0.5 ** ((steps.step[:, None] - 1) / max(2, outlook.clock.slots / 6)))
    elif correction.strength:
        known = ~np.isnan(expected)
        change[known] = correction.strength * correction.trees.predict(
            as_matrix(features, correction.trees.names, known)
        )
    running = ~outlook.still_shut(steps)
    return expected * running, np.maximum(expected + change * (expected + 5), 0) * running
