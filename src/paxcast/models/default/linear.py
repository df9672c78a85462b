"""The straight-line part of the correction, which trees would need many rounds for and could not extrapolate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paxcast.models.arrays import zeroed
from paxcast.models.default.features import CONDITIONS, SURGE
from paxcast.models.trees import Gradients

_ROWS = 120_000
_PEAK_MINUTES = (8 * 60, 18 * 60)


@dataclass
class Linear:
    names: list[str]
    slopes: np.ndarray
    """By feature, and by the condition that its slope varies with."""

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        ratios, conditions = _terms(self.names, matrix)
        return np.einsum("rc,rc->r", ratios @ self.slopes, conditions)


def _terms(names: list[str], matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ratios = zeroed(matrix[:, [index for index, name in enumerate(names) if name not in CONDITIONS]]).clip(-1, 1)

    def column(name: str) -> np.ndarray:
        return zeroed(matrix[:, names.index(name)])

    busy = 1 / (1 + 100 * np.exp(-column("expected count")))
    conditions = [np.ones_like(busy), busy, 1 / column("steps ahead"), column("direction"), column("day off")]
    conditions.append(column("spread of like days").clip(0, 2))
    if "last slot" in names:
        # A large departure lasts where a small one is chance, and each peak has its own riders.
        conditions.append(3 * np.abs(column("last hours")).clip(0, 0.3))
        conditions.append(10 * np.abs(column("last half hour, network")).clip(0, 0.1))
        conditions += [np.exp(-np.square((column("time of day") - peak) / 120)) for peak in _PEAK_MINUTES]
    return ratios, np.column_stack(conditions)


def fit_linear(names: list[str], matrix: np.ndarray, gradients: Gradients, among: np.ndarray, penalty: float) -> Linear:
    """Two Newton steps of ridge regression on the rows `among`."""
    rows = np.flatnonzero(among)
    rows = rows[:: len(rows) // _ROWS + 1]
    ratios, conditions = _terms(names, matrix[rows])
    design = (ratios[:, :, None] * conditions[:, None]).reshape(len(rows), ratios.shape[1] * conditions.shape[1])
    prior, scores = np.zeros((ratios.shape[1], conditions.shape[1]), np.float32), np.zeros(len(matrix), np.float32)
    # A short history may hold no large surge to learn from, so half of one is taken to last into the next slot.
    prior[[name == SURGE for name in names if name not in CONDITIONS], :3] = (0.9, 0, 0.6)
    slopes = prior.flatten()
    scores[rows] = design @ slopes
    for _ in range(2 if len(rows) else 0):
        slope, curvature = (part[rows] for part in gradients(scores))
        ridge = (penalty + 1 / len(rows)) * curvature.sum()
        # A matrix times its own transpose takes half the work of any other product.
        weighted = design * np.sqrt(curvature, dtype=np.float32)[:, None]
        hessian = weighted.T @ weighted + ridge * np.eye(len(slopes))
        slopes -= np.linalg.solve(hessian, design.T @ slope + ridge * (slopes - prior.ravel()))
        scores[rows] = design @ slopes
    return Linear(names, slopes.reshape(ratios.shape[1], -1))
