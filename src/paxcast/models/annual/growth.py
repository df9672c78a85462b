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
from paxcast.models.annual.indicators import complete
from paxcast.models.annual.panel import Panel, long_table
from paxcast.models.annual.shocks import discount

_FADE, _OWN_FADE = 0.92, 0.8
# Before any evidence: with no indicators to go by, or a base plus a share of the economy's growth.
_USUAL_GROWTH = 0.03
_BASE_GROWTH, _SHARE_OF_ECONOMY, _FASTEST_ECONOMY = 0.02, 0.5, 0.09
# How far lasting growth differs from network to network, and from hub to hub.
_NETWORK_SPREAD, _HUB_SPREAD = 0.013, 0.016
_SHARED_DAMPING, _OWN_DAMPING = 0.96, 0.87
_SHOCK_LEFT_EACH_YEAR = 0.5
_ECHO_FADE, _ECHO_SPREAD = 0.5, 0.3


@dataclass(frozen=True)
class Growth(AnnualModel):
    description = "damped growth, pooled across hubs and moved by the indicators; discounts typos and shock years"
    pools_hubs = True

    level: np.ndarray  # hub, year: the logarithm of the volume, NaN where discounted
    gap: np.ndarray  # hub, 1
    shared_drift: np.ndarray  # 1, 1
    own_drift: np.ndarray  # hub, 1
    momentum: np.ndarray  # hub, 1: what the last year's own surprise goes on to add
    echo: np.ndarray  # 1: the further share of an indicator's effect that comes in later years
    drivers: Drivers

    @classmethod
    def fit(cls, past: Panel) -> Self:
        clean, outlook = discount(past), complete(past.indicators)
        usual, scatter = series.median(clean.growth), series.scatter(clean.growth)
        scatter = (scatter + np.median(scatter)) / 2 + 0.003
        growth = clean.growth.clip(usual - 3 * scatter, usual + 3 * scatter)
        present = np.isfinite(outlook.path[:, :1])
        is_amount = 2 * (outlook.is_amount & present).sum(axis=(0, 1)) > present.sum(axis=(0, 1))
        values = np.where(outlook.covered, outlook.values, np.nan)
        drivers = Drivers.fit(values, is_amount, growth, scatter**-2 / np.mean(scatter**-2))

        pushed = drivers.terms(values) @ drivers.effects()
        delayed = _delayed(pushed, pushed.shape[1])
        echo = _echo(growth - pushed, delayed)
        rest = growth - pushed - echo * delayed

        economy = drivers.economy
        prior = _USUAL_GROWTH if economy is None else _BASE_GROWTH + _SHARE_OF_ECONOMY * min(economy, _FASTEST_ECONOMY)
        shared = series.median(rest, axis=0)
        trust = _trust(series.scatter(shared) ** 2, shared, _NETWORK_SPREAD**2 + _HUB_SPREAD**2 / len(rest))
        shared_drift = prior + trust * (series.recent_mean(shared, _FADE) - prior)
        own, noise = series.recent_mean(rest - shared, _OWN_FADE), _variance(rest - shared)
        own_drift = (own - np.median(own)) * _trust((noise + np.median(noise)) / 2, rest, _HUB_SPREAD**2)
        return cls(clean.level, clean.gap, shared_drift, own_drift, _momentum(rest - shared), echo, drivers)

    def predict(self, past: Panel, given: np.ndarray) -> np.ndarray:
        horizon, effects = given.shape[1], self.drivers.effects()
        projected = self.drivers.terms(complete(past.indicators, np.full_like(given, np.nan)).values)
        departure = self.drivers.terms(complete(past.indicators, given).values) - projected
        pushed = projected @ effects + departure @ self.drivers.effects(np.isfinite(given).any(axis=(0, 1)))
        pushed += self.echo * _delayed(pushed, pushed.shape[1] - horizon)
        since_last = series.positions(pushed) >= series.latest(self.level)[:, -1:]

        # Growth that the indicators account for lasts as long as they grow. Only the rest fades.
        lasting, steps = self.drivers.trend @ effects, series.years_ahead(self.level, horizon)
        return np.exp(
            series.carry(self.level)[:, -1:]
            + np.cumsum((pushed + lasting) * since_last, axis=1)[:, -horizon:]
            + (self.shared_drift - lasting) * series.damped(steps, _SHARED_DAMPING)
            + self.own_drift * series.damped(steps, _OWN_DAMPING)
            + self.momentum
            + self.gap * _SHOCK_LEFT_EACH_YEAR ** series.years_ahead(past.volume, horizon)
        )

    def details(self, past: Panel) -> dict[str, pl.DataFrame]:
        details = {"discounted": discount(past).table(past)}
        if count := len(past.names):
            effects = self.drivers.effects()
            pushes = self.drivers.terms(complete(past.indicators).values) * effects
            pull = (pushes[..., :count] + pushes[..., count:]).std(axis=1)
            elasticity = np.where(self.drivers.is_amount, (effects / self.drivers.scale)[:count], np.nan)
            details["importance"] = long_table(
                {"hub": past.hubs, "indicator": past.names},
                importance=100 * pull / pull.sum(axis=1, keepdims=True).clip(1e-9),
                elasticity=np.tile(elasticity, len(pull)),
            ).sort("hub", "importance", descending=[False, True], maintain_order=True)
        return details


def _delayed(pushed: np.ndarray, history: int) -> np.ndarray:
    """A fading mean of the indicators' unusual effects in earlier years."""
    years = np.arange(pushed.shape[1])
    age = years - years[:, None] - 1
    unusual = pushed - pushed[:, :history].mean(axis=1, keepdims=True)
    return unusual @ ((age >= 0) * (1 - _ECHO_FADE) * _ECHO_FADE ** age.clip(0))


def _echo(rest: np.ndarray, delayed: np.ndarray) -> np.ndarray:
    """Learnt from differences between hubs alone, so it is zero for one hub, or where all share their indicators."""
    x, y = (np.nan_to_num(part - series.recent_mean(part, 1)) for part in (delayed, rest))
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    return np.array([(x * y).sum() / ((x * x).sum() + ((y * y).mean() + 1e-6) / _ECHO_SPREAD**2)])


def _momentum(own: np.ndarray) -> np.ndarray:
    """A good year tends to be followed by another, as far as all hubs' years show."""
    surprise = np.nan_to_num(own - series.recent_mean(own, 1))
    # Taking out each hub's mean lowers the correlation by about one over the years.
    carried = (surprise[:, 1:] * surprise[:, :-1]).sum() / (np.square(surprise).sum() + 1e-9) + 1 / own.shape[1]
    carried = np.clip(carried, -0.5, 0.5) * len(own) / (len(own) + 3)
    return surprise[:, -1:] * carried / (1 - carried)


def _variance(values: np.ndarray) -> np.ndarray:
    return series.recent_mean((values - series.recent_mean(values, 1)) ** 2, 1)


def _trust(noise: np.ndarray, growth: np.ndarray, prior_variance: float) -> np.ndarray:
    """The weight of a mean of noisy years against its prior. Fading caps how many years count."""
    years = np.isfinite(growth).sum(axis=1, keepdims=True).clip(max=(1 + _FADE) / (1 - _FADE))
    return prior_variance / (prior_variance + noise / years)
