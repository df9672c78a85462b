"""Intervals around any annual model's median, from how unevenly each hub has grown."""

from __future__ import annotations

import numpy as np

from paxcast.models.annual import series
from paxcast.models.annual.panel import Panel
from paxcast.models.annual.shocks import discount

_TYPICAL_SCATTER = 0.07
_PRIOR_YEARS = 5
_SCALE = 0.8
_WIDENING = 0.7


def estimates(past: Panel, median: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """Errors in the logarithm are taken as Student's t with 4 degrees of freedom."""
    clean = discount(past)
    years = np.isfinite(clean.growth).sum(axis=1, keepdims=True)
    own = np.nan_to_num(series.recent_mean(np.abs(clean.growth - series.median(clean.growth)), 0.9))
    typical = (own.sum() + _TYPICAL_SCATTER) / (len(own) + 1)
    scatter = (years * own + _PRIOR_YEARS * typical) / (years + _PRIOR_YEARS)
    scale = _SCALE * scatter * series.years_ahead(clean.level, median.shape[1]) ** _WIDENING
    reach = _t4_quantile(0.5 + level / 200) * scale
    return {"mean": median, "median": median, "lower": median * np.exp(-reach), "upper": median * np.exp(reach)}


def _t4_quantile(share: float) -> float:
    """The closed form for shares of a half or more, which spares importing SciPy."""
    root = np.sqrt(4 * share * (1 - share))
    return float(2 * np.sqrt(np.cos(np.arccos(root) / 3) / root - 1))
