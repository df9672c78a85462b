"""Intervals around any annual model's median, from how unevenly each hub has grown."""

from __future__ import annotations

import numpy as np

from paxcast.models.annual import series
from paxcast.models.annual.panel import Panel
from paxcast.models.annual.shocks import discount

_TYPICAL_SCATTER = 0.08
_PRIOR_YEARS = 8
_LARGEST_SURPRISE = 0.5
_SCALE = 1.08
_WIDENING = 0.65


def estimates(past: Panel, median: np.ndarray, level: float, pooled: bool) -> dict[str, np.ndarray]:
    """Errors in the logarithm are taken as Student's t with 4 degrees of freedom.

    Shocks count here though the forecast discounts them: a hub that has had one can have another.
    """
    clean = discount(past)
    level_seen = np.where(clean.is_typo, np.nan, series.log(past.volume))
    growth = series.yearly_growth(level_seen)
    years = np.isfinite(growth).sum(axis=1, keepdims=True)
    own = series.recent_mean(np.abs(growth - series.median(growth)).clip(max=_LARGEST_SURPRISE), 0.9)
    typical = (
        (len(own) * np.median(own) + _TYPICAL_SCATTER) / (len(own) + 1) if pooled else (own + _TYPICAL_SCATTER) / 2
    )
    scatter = (years * own + _PRIOR_YEARS * typical) / (years + _PRIOR_YEARS) * (1 + 2 / years)
    scale = _SCALE * scatter * series.years_ahead(clean.level, median.shape[1]) ** _WIDENING

    # A last figure that was set aside may yet prove to be the new level.
    down, up = (
        _t4_quantile(0.5 + level / 200) * np.hypot(scale, log_sd / 2)
        for log_sd in (clean.log_sd.clip(max=0), clean.log_sd.clip(0))
    )
    # A straight line can run down to zero, and that is no reason for certainty.
    size = np.where(median > 0, median, np.exp(series.carry(clean.level)[:, -1:]))
    upper = median + size * np.expm1(up.clip(max=20))
    return {"mean": median, "median": median, "lower": median * np.exp(-down), "upper": upper}


def _t4_quantile(share: float) -> float:
    """The closed form for shares of a half or more, which spares importing SciPy."""
    root = np.sqrt(4 * share * (1 - share))
    return float(2 * np.sqrt(np.cos(np.arccos(root) / 3) / root - 1))
