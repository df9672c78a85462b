"""How the indicators move a year's growth: a Bayesian regression shared by all hubs.

A yearbook has more indicators than years, and they all rise together. So the prior does much of the work, and
gives way as evidence mounts: with many hubs, or with one indicator that clearly leads.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from paxcast.models.annual import series
from paxcast.models.annual.settings import INDICATORS


@dataclass(frozen=True)
class Drivers:
    """A term is an indicator's change, or, in the second half of the terms, a rate's level."""

    is_amount: np.ndarray  # indicator
    usual: np.ndarray  # hub, 1, term
    scale: np.ndarray  # term; infinite for one that is not used
    evidence: np.ndarray  # cross-products of the terms and, last, growth, in units of the noise
    variance: np.ndarray  # of growth
    years: np.ndarray  # degrees of freedom

    @classmethod
    def fit(cls, values: np.ndarray, is_amount: np.ndarray, growth: np.ndarray, weight: np.ndarray) -> Self:
        raw = _raw_terms(values, is_amount)
        usual, scale = series.median(raw), series.median(series.robust_sd(raw), axis=0).ravel()
        scale = np.maximum(scale, INDICATORS.least_sd * _logged(is_amount))
        enough = np.isfinite(raw).sum(axis=(0, 1)) >= INDICATORS.fewest_changes
        scale = np.where((scale > 0) & enough, scale, np.inf)

        known = np.isfinite(growth)
        rows = np.where(known[..., None], np.dstack([_standard(raw, usual, scale), growth]), np.nan)
        rows = np.nan_to_num(rows - series.recent_mean(rows, 1))
        # What all hubs do in one year is one observation, however many hubs there are.
        weight = weight * known
        shared = np.einsum("hy,hyk->yk", weight, rows) / weight.sum(axis=0).clip(1e-12)[:, None]
        own = ((rows - shared) * np.sqrt(weight)[..., None])[known]
        parts = [shared[known.any(axis=0)], own]
        noises = [(part[:, -1] ** 2).mean() + 1e-6 for part in parts]
        evidence = np.sum([part.T @ part / noise for part, noise in zip(parts, noises, strict=True)], axis=0)
        return cls(is_amount, usual, scale, evidence, np.array([sum(noises)]), np.array([known.sum() - len(known)]))

    def terms(self, values: np.ndarray) -> np.ndarray:
        return _standard(_raw_terms(values, self.is_amount), self.usual, self.scale)

    @property
    def trend(self) -> np.ndarray:
        """The typical hub's yearly growth of each amount, in the term's units."""
        return np.nan_to_num(_logged(self.is_amount) * series.median(self.usual, axis=0).ravel() / self.scale)

    @property
    def economy(self) -> float | None:
        """The middle yearly growth among the amounts that clearly grow, if any does."""
        growing = self.trend > INDICATORS.clear_trend
        return float(np.median(self.trend[growing] * self.scale[growing])) if growing.any() else None

    def effects(self, indicators: np.ndarray | None = None) -> np.ndarray:
        """Growth per unit of each term, averaged over the priors by how well each explains the history.

        Where only some `indicators` are used, they also stand in for the others that move with them.
        """
        effects = np.zeros(len(self.scale))
        used = np.flatnonzero(np.isfinite(self.scale) & (True if indicators is None else np.tile(indicators, 2)))
        if not (count := len(used)):
            return effects
        growing = self.trend[used] > INDICATORS.clear_trend
        expected = INDICATORS.elasticity * self.scale[used] * growing / max(growing.sum(), 1)
        gram, cross = self.evidence[np.ix_(used, used)], self.evidence[used, -1]
        total = self.evidence[-1, -1] - 2 * expected @ cross + expected @ gram @ expected
        cross = cross - gram @ expected

        (variances, chances), (lead_variance, lead_chance) = np.transpose(INDICATORS.priors), INDICATORS.one_leads
        spread = np.outer(variances, np.full(count, 1 / count))
        spread = self.variance * np.vstack([spread, spread[0] + lead_variance * np.eye(count)])
        chance = np.r_[chances, np.full(count, lead_chance / count)]
        precision = gram + np.eye(count) / spread[:, None]
        answers = np.linalg.solve(precision, cross[:, None])[..., 0]
        complexity = np.linalg.slogdet(precision)[1] + np.log(spread).sum(axis=1)
        support = np.log(chance) - (complexity + self.years * np.log((total - answers @ cross).clip(1e-9))) / 2
        effects[used] = expected + np.average(answers, axis=0, weights=np.exp(support - support.max()))
        return effects


def _logged(is_amount: np.ndarray) -> np.ndarray:
    return np.r_[is_amount, np.zeros_like(is_amount)]


def _raw_terms(values: np.ndarray, is_amount: np.ndarray) -> np.ndarray:
    change = np.diff(np.where(is_amount, series.log(values), values), axis=1)
    return np.dstack([change, np.where(is_amount, np.nan, values[:, 1:])])


def _standard(raw: np.ndarray, usual: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Wild years are softened but never capped, so a higher scenario always moves the forecast further."""
    parts = np.broadcast_arrays(raw - usual, usual - series.median(usual, axis=0))
    return INDICATORS.softening * np.arcsinh(np.nan_to_num(parts) / scale / INDICATORS.softening).sum(axis=0)
