"""A new line's pseudo-history, corrected by its counts: those of earlier days, then those of today."""

from __future__ import annotations

import numpy as np

from paxcast.models.arrays import blurred, zeroed
from paxcast.models.new_stations.settings import SETTINGS


def correct_by_earlier_days(
    pseudo: np.ndarray, seen: np.ndarray, then: np.ndarray, weights: np.ndarray, alike: np.ndarray
) -> np.ndarray:
    """`seen` is by day, slot, direction and station. Its pseudo-history `then`, and that of the day wanted, `pseudo`,
    come in two parts: leisure riders and commuters.

    `weights` says how recent each day is, and `alike` whether it is of the same kind as the one wanted.
    """
    known = ~np.isnan(seen + then[0])
    seen, then = (np.where(known, part, 0) for part in (seen, then))
    level = (weights * np.where(alike, 1, 0.25))[:, None, None, None]
    # Each kind of rider has its own pace on the whole line, found by sharing out every count between the two.
    pace = np.ones((2, 1, 1, 1))
    for _ in range(8):
        share = level * seen / ((then * pace[:, None]).sum(0) + 1e-6)
        ours, theirs = ((part * then).sum((1, 2, 3, 4)).reshape(pace.shape) for part in (share * pace[:, None], level))
        pace = (ours + 0.05 * ours.sum() + 10) / (theirs + 0.05 * theirs.sum() + 10)
    pseudo, then = (pseudo * pace).sum(0), (then * pace[:, None]).sum(0)

    def ratio(weight: np.ndarray, axes: tuple[int, ...], prior: float) -> np.ndarray:
        ours, theirs = ((weight * part).sum((0, *axes), keepdims=True) for part in (seen, then))
        return (ours + prior) / (theirs + prior)

    for axes, prior in (((1, 2, 3), 20), ((1, 2), 20), ((1,), 200)):
        factor = ratio(level, axes, prior)
        pseudo, then = pseudo * factor[0], then * factor
    # Each day at its own level, so that only its shape is left to learn from.
    ours, theirs = (part.sum((1, 2, 3), keepdims=True) + SETTINGS.prior_count for part in (seen, then))
    then = then * ours / theirs
    shape = (weights * np.where(alike, 1, 0.12))[:, None, None, None]
    evidence = shape.sum()
    factor = ratio(shape, (3,), 3) ** (evidence / (evidence + 0.08))
    pseudo, then = pseudo * factor[0], then * factor
    ours, theirs = ((shape * part).sum(0) for part in (seen, then))
    for slots, prior, shrinkage in ((len(ours) / 20, 10, 0.25), (0.01, 30, 0.8)):
        around = (blurred(part.reshape(len(part), -1), slots).reshape(part.shape) for part in (ours, theirs))
        factor = np.divide(*(part + prior * evidence for part in around)) ** (evidence / (evidence + shrinkage))
        pseudo, theirs = pseudo * factor, theirs * factor
    return pseudo


class KalmanFilter:
    """A Kalman filter on the logs of today's counts over the expected ones, for the stations of one new line.

    The line, and each station, has a level, a score on each principal component of shape, and a drift by direction.
    """

    def __init__(self, level_log_sd: np.ndarray, shape_log_sd: float, shapes: np.ndarray, width: int) -> None:
        """`shapes` is by slot, direction and component."""
        self.shapes, self.stations = shapes, len(level_log_sd)
        sides, components = shapes.shape[1:]
        variance = np.column_stack(
            [np.square(level_log_sd), np.full((self.stations, components + sides), shape_log_sd**2)]
        )
        variance[:, 1 : 1 + components] /= SETTINGS.shape_log_sd**2
        variance[:, 1 + components :] += SETTINGS.drift_log_sd**2
        shared = SETTINGS.line_variance_share
        self.prior = np.vstack([(1 - shared) * variance, shared * variance.mean(0)]).ravel()
        keep = np.exp(-width / 60 / SETTINGS.drift_hours)
        self.keep = np.tile(np.r_[np.ones(1 + components), np.full(sides, keep)], self.stations + 1)
        self.state, self.covariance = np.zeros(len(self.prior)), np.diag(self.prior)

    def _loadings(self, slot: int) -> np.ndarray:
        """From the state to each direction and station."""
        sides = self.shapes.shape[1]
        own = np.column_stack([np.ones(sides), self.shapes[slot], np.eye(sides)])
        whose = np.column_stack([np.eye(self.stations), np.ones(self.stations)])
        return np.einsum("dk,sw->dswk", own, whose).reshape(sides * self.stations, -1)

    def update(self, slot: int, seen: np.ndarray, expected: np.ndarray) -> None:
        """Take in one slot's counts, and move on to the next."""
        seen, expected = seen.ravel(), expected.ravel()
        known = np.flatnonzero(~np.isnan(seen) & (expected > 0))
        loadings, seen, expected = self._loadings(slot)[known], seen[known], expected[known]
        # A zero may only mean that the first train has not come, so the smaller of the two counts sets the noise.
        noise = 4 / (np.minimum(seen, expected) + 0.3) + 0.1**2
        across = self.covariance @ loadings.T
        gain = np.linalg.solve(loadings @ across + np.diag(noise), across.T).T
        self.state = self.keep * (self.state + gain @ (np.log((seen + 1) / (expected + 1)) - loadings @ self.state))
        self.covariance = (self.covariance - gain @ across.T) * np.outer(self.keep, self.keep)
        self.covariance += np.diag(self.prior * (1 - self.keep**2))

    def predict(self, slot: int, slots_on: int) -> tuple[np.ndarray, np.ndarray]:
        """The factor on the expected count, and the standard deviation of its log, by direction and station."""
        keep = self.keep**slots_on
        loadings = self._loadings(slot)
        carried = loadings * keep
        variance = ((carried @ self.covariance) * carried).sum(1) + np.square(loadings) @ (self.prior * (1 - keep**2))
        shape = (self.shapes.shape[1], self.stations)
        return np.exp(carried @ self.state).reshape(shape), np.sqrt(variance).reshape(shape)


def shape_components(days: np.ndarray, most: int = 3) -> np.ndarray:
    """The principal components of old stations' daily shapes, in logs. `days` is by slot, direction and station."""
    days = zeroed(days)
    shares = days / np.maximum(days.sum((0, 1)), 1)
    typical = shares.mean(2, keepdims=True)
    floor = 0.1 * typical.mean() + 1e-9
    logs = np.log((shares + floor) / (typical + floor)).reshape(-1, days.shape[2])
    logs -= logs.mean(1, keepdims=True)
    components, singular, _ = np.linalg.svd(logs, full_matrices=False)
    return (components * singular)[:, :most].reshape(*days.shape[:2], -1) * 0.8 / np.sqrt(days.shape[2])
