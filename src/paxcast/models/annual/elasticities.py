"""How the indicators move passengers: a Bayesian regression on yearly changes, shared by all hubs.

A yearbook has more indicators than years, and they all rise together, so least squares gives some the wrong sign.
An indicator whose sign is known has a gamma prior, which keeps its elasticity on the right side of zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from paxcast.models.annual import series
from paxcast.models.annual.settings import ELASTICITIES

SET, LEARNED, ASSUMED = "set", "learned", "mostly assumed"
CONTRADICTED, NO_HISTORY, NOT_GIVEN = "history disagrees", "no history", "not given"


@dataclass(frozen=True)
class Elasticities:
    """By indicator. NaN is one that is not applied."""

    value: np.ndarray
    source: np.ndarray

    @classmethod
    def of(cls, fixed: np.ndarray) -> Self:
        """Only those that the user set."""
        return cls(fixed.copy(), np.array([None if np.isnan(value) else SET for value in fixed], object))


@dataclass(frozen=True)
class ElasticityRegression:
    """Arrays by indicator, whose changes are in logarithms."""

    prior: np.ndarray  # the sign and the most that is expected of its kind of indicator; 0 where either is possible
    size: np.ndarray  # of the elasticity before any evidence, if it were the only indicator; 0 if it never varied
    evidence: np.ndarray  # cross-products of the changes and, last, growth, in units of the noise

    @classmethod
    def fit(cls, changes: np.ndarray, prior: np.ndarray, growth: np.ndarray) -> Self:
        """`changes` is by hub, year and indicator, and `growth` by hub and year."""
        moved = np.abs(np.where(changes == 0, np.nan, changes))
        typical = series.median(series.median(moved), axis=0).ravel()
        usable = np.isfinite(typical) & (np.isfinite(changes).sum(axis=(0, 1)) >= ELASTICITIES.fewest_changes)
        # An indicator in current prices grows faster than one in constant prices, and means no more.
        most = np.where(prior == 0, ELASTICITIES.market, np.abs(prior))
        size = np.where(usable, np.minimum(ELASTICITIES.explained_growth / typical, most), 0)

        known = np.isfinite(growth)
        rows = np.nan_to_num(series.centred(np.where(known[..., None], np.dstack([changes, growth]), np.nan)))
        rows *= np.sqrt(ELASTICITIES.decay) ** np.arange(rows.shape[1])[::-1, None]
        # What all hubs do in one year is one observation, however many hubs there are, and has many other causes.
        shared = rows.sum(axis=0) / known.sum(axis=0).clip(1)[:, None]
        weight = ELASTICITIES.shared_weight if len(rows) > 1 else 1
        return cls(prior, size, weight * _evidence(shared[known.any(axis=0)]) + _evidence((rows - shared)[known]))

    def estimate(self, used: np.ndarray, fixed: np.ndarray) -> Elasticities:
        """For the `used` indicators together, of which those that are `fixed` (not NaN) are taken as they are."""
        found, free = Elasticities.of(fixed), used & np.isnan(fixed)
        found.value[free], found.source[free], found.source[~used] = 0, NO_HISTORY, NOT_GIVEN
        if not len(free := np.flatnonzero(free & (self.size > 0))):
            return found
        # Measures of the market all tell one story, so they share one prior. So do costs, and so do the rest.
        sign = np.sign(self.prior[free])
        peers = (self.prior[free, None] == self.prior[used & (self.size > 0)]).sum(axis=1)
        flip = np.where(sign < 0, -1, 1)
        gram = self.evidence[np.ix_(free, free)] * np.outer(flip, flip)
        cross = flip * (self.evidence[free, -1] - self.evidence[free, :-1] @ np.nan_to_num(fixed))
        mode, prior_share = posterior_mode(gram, cross, self.size[free], peers, sign != 0)
        against = (sign != 0) & (cross < -ELASTICITIES.clear_evidence * np.sqrt(gram.diagonal()))
        found.value[free] = flip * mode
        found.source[free] = np.select([against, prior_share > 0.5], [CONTRADICTED, ASSUMED], LEARNED).tolist()
        return found


def _evidence(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows / ((rows[:, -1] ** 2).mean() + 1e-6)


def posterior_mode(
    gram: np.ndarray, cross: np.ndarray, size: np.ndarray, peers: np.ndarray, positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and the share of each one's precision that comes from its prior.

    A `positive` one has a gamma prior whose mode is `size / peers`, and any other a normal prior about zero.
    The problem is convex, so Newton's method solves it, with steps that stop short of zero.
    """
    mode, shape = size / peers, positive * ELASTICITIES.prior_weight / peers
    ridge = ~positive * peers / (ELASTICITIES.unsigned_sd * size) ** 2
    found = mode * positive
    for _ in range(100):
        inverse = np.divide(1, found, out=np.zeros_like(found), where=positive)
        prior = shape * inverse**2 + ridge
        slope = gram @ found - cross + shape * (1 / mode - inverse) + ridge * found
        covariance = np.linalg.inv(gram + np.diag(prior))
        step = covariance @ slope
        found = found - step / max(1, (step * inverse).max() / 0.9)
        if step @ slope < 1e-14:
            break
    return found, prior * covariance.diagonal()
