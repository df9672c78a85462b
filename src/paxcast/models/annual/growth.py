"""The default: damped growth, pooled across hubs and moved by the indicators.

A year's growth is the indicators' effect, plus a drift that all hubs share, plus the hub's own departure from it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from paxcast.models.annual import series
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.drivers import Drivers
from paxcast.models.annual.indicators import project
from paxcast.models.annual.panel import Panel, long_table
from paxcast.models.annual.settings import GROWTH
from paxcast.models.annual.shocks import screen


@dataclass(frozen=True)
class Growth(AnnualModel):
    description = "damped growth, pooled across hubs and moved by the indicators; discounts typos and shock years"
    pools_hubs = True

    level: np.ndarray  # hub, year: the logarithm of the volume, NaN where discounted
    gap: np.ndarray  # hub, 1
    shared_drift: np.ndarray  # 1, 1
    own_drift: np.ndarray  # hub, 1
    momentum: np.ndarray  # hub, 1: what the last year's own surprise goes on to add
    lag_share: np.ndarray  # 1: the further share of an indicator's effect that comes in later years
    drivers: Drivers

    @classmethod
    def fit(cls, past: Panel) -> Self:
        clean, paths = screen(past), project(past.indicators)
        usual, sd = series.median(clean.growth), series.robust_sd(clean.growth)
        sd = (sd + np.median(sd)) / 2 + 0.003
        growth = clean.growth.clip(usual - 3 * sd, usual + 3 * sd)
        present = np.isfinite(paths.path[:, :1])
        is_amount = 2 * (paths.is_amount & present).sum(axis=(0, 1)) > present.sum(axis=(0, 1))
        values = np.where(paths.covered, paths.values, np.nan)
        drivers = Drivers.fit(values, is_amount, growth, sd**-2 / np.mean(sd**-2))

        explained = drivers.terms(values) @ drivers.effects()
        lagged = _lagged(explained, explained.shape[1])
        lag_share = _lag_share(growth - explained, lagged)
        rest = growth - explained - lag_share * lagged

        economy = drivers.economy
        prior = GROWTH.usual_growth
        if economy is not None:
            prior = GROWTH.base_growth + GROWTH.economy_share * min(economy, GROWTH.economy_cap)
        shared = series.median(rest, axis=0)
        weight = _shrinkage(series.robust_sd(shared) ** 2, shared, GROWTH.network_sd**2 + GROWTH.hub_sd**2 / len(rest))
        shared_drift = prior + weight * (series.recent_mean(shared, GROWTH.decay) - prior)
        own, noise = series.recent_mean(rest - shared, GROWTH.own_decay), _variance(rest - shared)
        own_drift = (own - np.median(own)) * _shrinkage((noise + np.median(noise)) / 2, rest, GROWTH.hub_sd**2)
        return cls(clean.level, clean.gap, shared_drift, own_drift, _momentum(rest - shared), lag_share, drivers)

    def predict(self, past: Panel, given: np.ndarray) -> np.ndarray:
        horizon, effects = given.shape[1], self.drivers.effects()
        projected = self.drivers.terms(project(past.indicators, np.full_like(given, np.nan)).values)
        departure = self.drivers.terms(project(past.indicators, given).values) - projected
        explained = projected @ effects + departure @ self.drivers.effects(np.isfinite(given).any(axis=(0, 1)))
        explained += self.lag_share * _lagged(explained, explained.shape[1] - horizon)
        since_last = series.positions(explained) >= series.latest(self.level)[:, -1:]

        # Growth that the indicators account for lasts as long as they grow. Only the rest fades.
        lasting, steps = self.drivers.trend @ effects, series.years_ahead(self.level, horizon)
        return np.exp(
            series.forward_fill(self.level)[:, -1:]
            + np.cumsum((explained + lasting) * since_last, axis=1)[:, -horizon:]
            + (self.shared_drift - lasting) * series.damped(steps, GROWTH.damping)
            + self.own_drift * series.damped(steps, GROWTH.own_damping)
            + self.momentum
            + self.gap * GROWTH.shock_persistence ** series.years_ahead(past.volume, horizon)
        )

    def details(self, past: Panel) -> dict[str, pl.DataFrame]:
        details = {"discounted": screen(past).table(past)}
        if count := len(past.names):
            effects = self.drivers.effects()
            parts = self.drivers.terms(project(past.indicators).values) * effects
            spread = (parts[..., :count] + parts[..., count:]).std(axis=1)
            elasticity = np.where(self.drivers.is_amount, (effects / self.drivers.scale)[:count], np.nan)
            details["importance"] = long_table(
                {"hub": past.hubs, "indicator": past.names},
                importance=100 * spread / spread.sum(axis=1, keepdims=True).clip(1e-9),
                elasticity=np.tile(elasticity, len(spread)),
            ).sort("hub", "importance", descending=[False, True], maintain_order=True)
        return details


def _lagged(explained: np.ndarray, history: int) -> np.ndarray:
    """A fading mean of the indicators' unusual effects in earlier years."""
    years = np.arange(explained.shape[1])
    age = years - years[:, None] - 1
    unusual = explained - explained[:, :history].mean(axis=1, keepdims=True)
    return unusual @ ((age >= 0) * (1 - GROWTH.lag_decay) * GROWTH.lag_decay ** age.clip(0))


def _lag_share(rest: np.ndarray, lagged: np.ndarray) -> np.ndarray:
    """Learnt from differences between hubs alone, so it is zero for one hub, or where all share their indicators."""
    x, y = (np.nan_to_num(part - series.recent_mean(part, 1)) for part in (lagged, rest))
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    return np.array([(x * y).sum() / ((x * x).sum() + ((y * y).mean() + 1e-6) / GROWTH.lag_sd**2)])


def _momentum(own: np.ndarray) -> np.ndarray:
    """A good year tends to be followed by another, as far as all hubs' years show."""
    surprise = np.nan_to_num(own - series.recent_mean(own, 1))
    # Taking out each hub's mean lowers the correlation by about one over the years.
    carried = (surprise[:, 1:] * surprise[:, :-1]).sum() / (np.square(surprise).sum() + 1e-9) + 1 / own.shape[1]
    carried = np.clip(carried, -0.5, 0.5) * len(own) / (len(own) + 3)
    return surprise[:, -1:] * carried / (1 - carried)


def _variance(values: np.ndarray) -> np.ndarray:
    return series.recent_mean((values - series.recent_mean(values, 1)) ** 2, 1)


def _shrinkage(noise: np.ndarray, growth: np.ndarray, prior_variance: float) -> np.ndarray:
    """The weight of a mean of noisy years against its prior. Fading caps how many years count."""
    years = np.isfinite(growth).sum(axis=1, keepdims=True).clip(max=(1 + GROWTH.decay) / (1 - GROWTH.decay))
    return prior_variance / (prior_variance + noise / years)
