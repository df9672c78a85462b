"""One LightGBM over all pairs (Zhang Heng and others), with entries and exits as last known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import moments
from paxcast.core.past import Past
from paxcast.core.steps import Steps, sample_steps
from paxcast.models.arrays import mean
from paxcast.models.base import Model
from paxcast.models.trees import Boosting, Trees, as_matrix
from paxcast.models.types import Peaks, pair_types
from paxcast.models.windows import in_parts

ROWS = 2_000_000
_CATEGORIES = ("origin", "destination", "pair type")


@dataclass
class _Weather:
    """The last reading of each column before a cutoff. Words are numbered, as in the paper."""

    words: dict[str, list[str] | None]

    def at(self, past: Past, cutoffs: np.ndarray) -> dict[str, np.ndarray]:
        weather, features = past.context.weather, {}
        for name, words in self.words.items():
            if weather is not None and name in weather.columns:
                seen = weather.filter(pl.col("issued").is_null()).drop_nulls(name).sort("time")
                column = seen[name] if words is None else seen[name].cast(pl.Enum(words), strict=False).to_physical()
                values = np.append(np.nan, column.cast(pl.Float64).to_numpy())
                features[f"weather: {name}"] = values[np.searchsorted(moments(seen["time"]), cutoffs), None]
        return features


class ODLightGBM(Model):
    def __init__(self, boosting: Boosting | None = None) -> None:
        super().__init__()
        self.settings = boosting or Boosting(200, 0.15, 127, min_data_in_leaf=20, feature_fraction=0.95, lambda_l2=1)
        self.types = np.zeros(0, np.int64)
        self.weather = _Weather({})
        self.trees = Trees([], "")

    def fit(self, past: Past, max_steps: int) -> None:
        clock, days, weather = past.clock, past.days_with_counts[-56:], past.context.weather
        usual = np.array([mean(past.counts.values[days[-14:], slot]) for slot in range(clock.slots)])
        self.types = pair_types(usual, clock.minute_of_day, clock.width, Peaks.of(past.context.peaks)).labels
        columns = [] if weather is None else weather.drop("time", "issued").get_columns()
        self.weather = _Weather(
            {c.name: None if c.dtype.is_numeric() else sorted(c.drop_nulls().unique()) for c in columns}
        )
        size = max(200, 3 * ROWS // past.counts.series)
        steps = sample_steps(clock, days, (1, max_steps), size, past.today * clock.slots)
        actual = past.counts.at(steps.target)
        chosen = ~np.isnan(actual) & (np.random.default_rng(0).random(actual.shape, np.float32) < ROWS / actual.size)
        features = self._features(past, steps)
        names = list(features)
        matrix, categories = as_matrix(features, names, chosen), [names.index(name) for name in _CATEGORIES]
        self.trees = Trees.least_squares(
            names, matrix, self.settings, label=actual[chosen], categorical_feature=categories
        )

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        trips = []
        for part in in_parts(past, steps):
            cells = np.ones((len(part), past.counts.series), bool)
            trips.append(self.trees.predict(as_matrix(self._features(past, part), self.trees.names, cells)))
        return np.concatenate(trips).reshape(len(steps), -1)

    def details(self) -> dict[str, pl.DataFrame]:
        """The paper ranks features by how often the trees split on them."""
        return {"importance": self.trees.importance("split").select(pl.lit("pairs").alias("reach"), pl.all())}

    def _features(self, past: Past, steps: Steps) -> dict[str, Any]:
        assert past.flows is not None
        clock, size = past.clock, len(past.counts.stations)
        origin, destination = past.counts.od.ends
        days = clock.first_day + steps.day
        if len(past.flows.directions) == 2:
            exits = past.flows.at(steps.known - 1)[:, size:]
        else:
            exits = past.by_margin().counts.at(clock.ended(steps.cutoff - past.delay) - 1)[:, size:]
        return {
            "origin": origin,
            "destination": destination,
            "date": days[:, None],
            "slot": clock.minute_of_day[steps.slot, None],
            "workday": past.context.calendar.is_workday(days)[:, None],
            "pair type": self.types + 1,
            "origin entries": past.flows.at(steps.known - 1)[:, origin],
            "destination exits": exits[:, destination],
            "steps ahead": steps.step[:, None],
        } | self.weather.at(past, steps.cutoff)
