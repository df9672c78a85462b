"""The default model of OD: each origin's forecast entries, shared out among the destinations."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.progress import tracked
from paxcast.core.steps import Steps, sample_steps
from paxcast.models.arrays import divide, zeroed
from paxcast.models.base import Model
from paxcast.models.expected_day.expected import Expectations
from paxcast.models.expected_day.profile import Profile
from paxcast.models.learned.model import Default
from paxcast.models.od.matrix import DestinationShares
from paxcast.models.od.settings import SETTINGS
from paxcast.models.trees import Boosting, Trees, as_matrix, grow, stacked

_CELLS_AT_ONCE = 1_500_000


class Shares(Model):
    """Forecasts agree with those of stations, because the entries come from the same model."""

    follows_months = True

    def __init__(self, boosting: Boosting | None = None) -> None:
        super().__init__()
        self.settings = boosting or Boosting(rounds=100, learning_rate=0.1, num_leaves=31, lambda_l2=300)
        self.entries = Default()
        self.trees: Trees | None = None
        self.complete = np.ones(0, np.float32)  # by origin, the share of entries that become a complete trip

    def fit(self, past: Past, max_steps: int) -> None:
        self._fit_entries(past, max_steps)
        self.trees = self._grow(past, max_steps)

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        """The trees are grown once, without the days of `steps`. A few more days would hardly move them."""
        self.fit(past.until(past.clock.start_of(int(steps.day.min()))), max_steps)
        guesses = self.predict(past, steps)
        self._fit_entries(past, max_steps)
        return guesses

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        size, od = len(past.counts.stations), past.counts.od
        leaving = zeroed(self.entries.predict(past.by_station(), steps)[:, :size]) * self.complete
        trips = np.empty((len(steps), len(od)), np.float32)
        for view, rows in self._views(past, steps):
            shares = view.shares(steps.target[rows])
            if self.trees is not None:
                expected = shares * od.of_origin(_usual_entries(view, steps[rows]))
                row, pair = np.nonzero(expected >= SETTINGS.least_corrected)
                features = view.features(steps[rows], expected[row, pair], row, pair)
                matrix = as_matrix(features, self.trees.names, np.ones(len(row), bool))
                shares[row, pair] *= np.exp(self.trees.predict(matrix))
            trips[rows] = view.normalised(shares) * od.of_origin(leaving[rows])
        return trips

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        """Each origin's reasons, shared out as usual. What a destination's own context draws is added to them."""
        size, od = len(past.counts.stations), past.counts.od
        at_origins = self.entries.reasons(past.by_station(), steps)
        at_both = Expectations(past.by_margin(), self.entries.responses).reasons(steps)
        leaving = {name: zeroed(part[:, :size]) * self.complete for name, part in at_origins.items()}
        arriving = {name: zeroed(part[:, size:]) for name, part in at_both.items()}
        shares = np.empty((len(steps), len(od)), np.float32)
        for view, rows in self._views(past, steps):
            shares[rows] = view.shares(steps.target[rows])
        reasons = {name: shares * od.of_origin(part) for name, part in leaving.items() if name == "usual" or part.any()}
        for name in ("events", "closures"):
            if arriving[name].any():
                drawn = reasons["usual"] * od.of_destination(divide(arriving[name], sum(arriving.values()), 0))  # type: ignore[arg-type]
                reasons[name], reasons["usual"] = reasons.get(name, 0) + drawn, reasons["usual"] - drawn
        return reasons

    def details(self) -> dict[str, pl.DataFrame]:
        tables = list(self.entries.details().values())
        if self.trees is not None:
            tables.append(self.trees.importance().select(pl.lit("destinations").alias("reach"), pl.all()))
        return {"importance": pl.concat(tables, how="vertical_relaxed")} if tables else {}

    def _views(self, past: Past, steps: Steps) -> Iterator[tuple[DestinationShares, np.ndarray]]:
        margins = Expectations(past.by_margin(), self.entries.responses)
        size = max(1, _CELLS_AT_ONCE // past.counts.series)
        for today, rows in tracked(steps.by_today(past.delay), "Sharing out"):
            view = DestinationShares(past, margins, Profile(margins.history, today))
            for start in range(0, len(rows), size):
                yield view, rows[start : start + size]

    def _fit_entries(self, past: Past, max_steps: int) -> None:
        self.entries.fit(past.by_station(), max_steps)
        self.notes, self.complete = self.entries.notes, past.complete_share()

    def _grow(self, past: Past, max_steps: int) -> Trees | None:
        """Poisson boosting with each origin's true total as the exposure, so that only the shares are learned."""
        clock, pairs = past.clock, past.counts.series
        if len(past.days_with_counts) < SETTINGS.fewest_days:
            return None
        # The first days have too few before them for their usual shares to be like those of a real forecast.
        days = past.days_with_counts[len(past.days_with_counts) // 3 :][
            -int(np.clip(2e8 / (clock.slots * pairs), 14, 120)) :
        ]
        end, size = past.today * clock.slots, int(np.clip(8e6 // pairs, 100, 4000))
        near = min(max_steps, max(1, 180 // clock.width))
        steps = sample_steps(clock, days, (1, near), size, end)
        if max_steps > near:
            steps += sample_steps(clock, days, (near + 1, max_steps), size // 3, end)
        steps = steps[np.isin(steps.day, past.days_with_counts)]
        margins, random = Expectations(past.by_margin(), self.entries.responses), np.random.default_rng(0)
        parts, columns = [], []
        for today, rows in tracked(steps.by_today(past.delay), "Reading the past"):
            view, own = DestinationShares(past, margins, Profile(margins.history, today)), steps[rows]
            shares, actual = view.shares(own.target), past.counts.at(own.target)
            due = shares * view.od.of_origin(view.od.leaving(zeroed(actual)))
            expected = shares * view.od.of_origin(_usual_entries(view, own))
            size_of = np.where((expected >= SETTINGS.least_corrected) & (due > 0) & ~np.isnan(actual), expected, 0)
            chance = np.minimum(1, SETTINGS.training_rows * len(own) / len(steps) * size_of / max(size_of.sum(), 1))
            row, pair = np.nonzero(random.random(chance.shape, np.float32) < chance)
            features = view.features(own, expected[row, pair], row, pair)
            parts.append((list(features), np.array(list(features.values()), np.float32).T))
            columns.append((due[row, pair], actual[row, pair], 1 / chance[row, pair]))
        if sum(len(matrix) for _, matrix in parts) < 2000:
            return None
        due, actual, weight = map(np.concatenate, zip(*columns, strict=True))

        def gradients(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            mean = due * np.exp(scores)
            return weight * (mean - actual), weight * (mean + actual) / 2

        return grow(*stacked(parts), gradients, self.settings)


def _usual_entries(view: DestinationShares, steps: Steps) -> np.ndarray:
    entries = np.empty((len(steps), view.size), np.float32)
    for day in np.unique(steps.day).tolist():
        entries[steps.day == day] = view.margins.day(view.profile, day).total[steps.slot[steps.day == day], : view.size]
    return zeroed(entries)
