"""Raw departures from the expected day, which a network can combine where trees need them summed up."""

from __future__ import annotations

import numpy as np

from paxcast.core.steps import Steps
from paxcast.models.arrays import filled, log_ratio, noise, zeroed
from paxcast.models.default.features import Features, Outlook

RAW = "raw: "
"""Marks the features that are in units of noise already."""
SERIES = "series"
LAGS, LIKE_DAYS, LIKE_DAYS_SHOWN = 6, 12, 5


class RawOutlook(Outlook):
    """The default's features, and for the next hours the departures of today and of like days, one by one."""

    def features(self, steps: Steps, expected: np.ndarray, near: bool) -> Features:
        features = super().features(steps, expected, near) | {SERIES: np.arange(expected.shape[1])}
        if not near:
            return features
        padded = np.vstack([np.zeros((LAGS, expected.shape[1]), np.float32), self.departures])
        latest = padded[self.fresh(steps) + LAGS - 1 - np.arange(LAGS)[:, None]]
        raw = self._of_today(latest) | self._of_like_days(steps, latest)
        return features | {RAW + name: values for name, values in raw.items()}

    def _of_today(self, latest: np.ndarray) -> Features:
        features = {f"own, lag {lag}": moves for lag, moves in enumerate(latest)}
        stations = len(self.history.counts.stations)
        for lag, moves in enumerate(latest[:3]):
            network = np.repeat(moves.reshape(len(moves), -1, stations).mean(2), stations, 1)
            features[f"network, lag {lag}"] = network
            features[f"other direction, lag {lag}"] = np.roll(moves, stations, 1)
            features[f"network, other direction, lag {lag}"] = np.roll(network, stations, 1)
        return features

    def _of_like_days(self, steps: Steps, latest: np.ndarray) -> Features:
        weekday = self.profile.weekday(self.today)
        usual, like = self.profile.usual(weekday), self.profile.like_days(weekday, LIKE_DAYS)
        days = np.zeros((LIKE_DAYS, *usual.shape), np.float32)
        days[: len(like)] = zeroed((filled(like, usual) - usual) / noise(usual)).clip(-6, 6)

        def slot(shift: np.ndarray | int) -> np.ndarray:
            return (steps.slot + shift).clip(0, self.clock.slots - 1)

        slots = {"target": steps.slot, "last slot": slot(-steps.step), "next slot": slot(1)}
        variance = np.square(days).mean(0)
        features = {f"shape {shift}": log_ratio(usual[slot(shift)], usual[steps.slot]) for shift in (-3, -2, -1, 1, 2)}
        for name, own in slots.items():
            features[f"variance, {name}"] = np.log(variance[own] + 0.2)
            features |= {f"like day {day}, {name}": days[day, own] for day in range(LIKE_DAYS_SHOWN)}
        ordered = np.sort(days[: max(1, len(like))], 0)
        for quarter in range(5):
            features[f"quartile {quarter}"] = ordered[round(quarter * (len(ordered) - 1) / 4), steps.slot]
        # A train that falls just either side of a slot's edge moves riders between the same two slots every day.
        for lag in (0, 1):
            then = slot(-steps.step - lag)
            slope = (days[:, steps.slot] * days[:, then]).mean(0) / (variance[then] + 0.3)
            features |= {f"slope, lag {lag}": slope, f"carried over, lag {lag}": slope * latest[lag]}
        return features
