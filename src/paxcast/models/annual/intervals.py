"""Intervals around any annual model's median, from how unevenly each hub has grown."""

from __future__ import annotations

import numpy as np

from paxcast.models.annual import series
from paxcast.models.annual.panel import Panel
from paxcast.models.annual.settings import INTERVALS
from paxcast.models.annual.shocks import screen


def estimates(past: Panel, median: np.ndarray, level: float, pooled: bool) -> dict[str, np.ndarray]:
    """Shocks count here though the forecast discounts them: a hub that has had one can have another."""
    from scipy.special import stdtrit

    clean = screen(past)
    level_seen = np.where(clean.is_typo, np.nan, series.log(past.volume))
    growth = series.yearly_growth(level_seen)
    years = np.isfinite(growth).sum(axis=1, keepdims=True)
    own = series.recent_mean(np.abs(growth - series.median(growth)).clip(max=INTERVALS.largest_deviation), 0.9)
    usual, prior_years = INTERVALS.usual_deviation, INTERVALS.prior_years
    typical = (len(own) * np.median(own) + usual) / (len(own) + 1) if pooled else (own + usual) / 2
    deviation = (years * own + prior_years * typical) / (years + prior_years) * (1 + 2 / years)
    scale = INTERVALS.scale * deviation * series.years_ahead(clean.level, median.shape[1]) ** INTERVALS.widening

    # A last figure that was set aside may yet prove to be the new level.
    quantile = stdtrit(INTERVALS.degrees_of_freedom, 0.5 + level / 200)
    down, up = (quantile * np.hypot(scale, side / 2) for side in (clean.residual.clip(max=0), clean.residual.clip(0)))
    # A straight line can run down to zero, and that is no reason for certainty.
    size = np.where(median > 0, median, np.exp(series.forward_fill(clean.level)[:, -1:]))
    upper = median + size * np.expm1(up.clip(max=20))
    return {"mean": median, "median": median, "lower": median * np.exp(-down), "upper": upper}
