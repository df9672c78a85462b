"""What the cities that have OD taught about those that have none. `python -m training.loads` writes the file."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from paxcast.models.arrays import normal_bound

FILE = Path(__file__).with_suffix(".json")
FLOOR = 3
"""Errors are logs of ratios with this added above and below, so that zeros have one."""
_MEANS = np.geomspace(0.001, 300_000, 600, dtype=np.float32)
_ENDS_LOG_SD = np.linspace(0, 1.2, 9, dtype=np.float32)


@dataclass(frozen=True)
class NetworkPriors:
    deterrence: list[float]
    """The usual weights of `gravity.TERMS`."""
    lag_over_routed: float
    """The lag from a network's entries to its exits, over the mean trip's time as routed."""
    errors: dict[str, dict[str, list[float]]]
    """By what is counted (`od`, `both` directions or `one`), then for `sections`, `transfers` and `pairs`:
    the variance of chance over a Poisson count's, the method's own log_sd, and the log_sd at which half cancels."""

    def bounds(
        self,
        counted: str,
        of: str,
        mean: np.ndarray,
        ends_log_sd: np.ndarray,
        level: float,
        more: np.ndarray | float = 0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of loads. `more` is any further log_sd."""
        errors = self.errors[counted][of]
        log_sd = np.sqrt(errors[0] / (mean + FLOOR) + np.square(beyond_chance(errors, ends_log_sd)) + np.square(more))
        factor = np.exp(normal_bound(level) * log_sd)
        return ((mean + FLOOR) / factor - FLOOR).clip(0), ((mean + FLOOR) * factor - FLOOR) * (mean > 0)

    def pair_quantiles(self, counted: str, mean: np.ndarray, ends_log_sd: np.ndarray, level: float) -> np.ndarray:
        """The median and both bounds of negative binomial counts, looked up on a grid."""
        size = np.log(mean.clip(_MEANS[0], _MEANS[-1]) / _MEANS[0]) / np.log(_MEANS[1] / _MEANS[0])
        spread = np.minimum(ends_log_sd / _ENDS_LOG_SD[1], len(_ENDS_LOG_SD) - 1)
        cell = (spread + 0.5).astype(np.int32) * len(_MEANS) + (size + 0.5).astype(np.int32)
        return _count_quantiles(level, tuple(self.errors[counted]["pairs"])).take(cell, 1, mode="clip")


@lru_cache(4)
def _count_quantiles(level: float, errors: tuple[float, ...]) -> np.ndarray:
    from scipy.special import nbdtrik

    shape = 1 / np.square(beyond_chance(errors, _ENDS_LOG_SD.astype(float)))[:, None]
    tails = np.array([0.5, 0.5 - level / 200, 0.5 + level / 200])[:, None, None]
    return np.ceil(nbdtrik(tails, shape, shape / (shape + _MEANS))).astype(np.float32).reshape(3, -1)


def beyond_chance(errors: Sequence[float], ends_log_sd: np.ndarray) -> np.ndarray:
    """The error of the method itself, with that of the forecasts at the trips' ends.

    Small errors at the ends mostly cancel out over a section. Large ones, as on a new line, go together.
    """
    _, method, cancelling = errors
    return np.hypot(method, ends_log_sd**3 / (np.square(ends_log_sd) + cancelling**2))


@cache
def network_priors() -> NetworkPriors:
    return NetworkPriors(**json.loads(FILE.read_text(encoding="utf-8")))
