"""Backtests of annual models: each is fitted afresh at every cutoff year."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from paxcast.forecasting.metrics import score
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.fitted import FittedAnnual
from paxcast.models.annual.panel import Panel
from paxcast.models.annual.scenarios import Scenario, fixed_elasticities

BASELINE = "last-year"


def replay(
    panel: Panel,
    models: Mapping[str, type[AnnualModel]],
    spans: Sequence[tuple[int, int]],
    level: float,
    known_indicators: bool,
    elasticity: Mapping[str, float],
) -> tuple[pl.DataFrame, list[dict[str, pl.DataFrame]]]:
    """Forecasts beside what happened, for each (cutoff, horizon), and each model's details at the last cutoff."""
    parts, details = [], []
    for cutoff, horizon in spans:
        plain = FittedAnnual.fit(BASELINE, panel, cutoff)
        given = panel.take(np.isin(panel.hubs, plain.past.hubs)).indicators_after(cutoff, horizon)
        scenario = Scenario.of(plain.past, given if known_indicators else given * np.nan)
        fixed = fixed_elasticities(elasticity, [scenario], "Give --known-indicators, on data with the test years'.")
        baseline = pl.Series(plain.model.predict(plain.past, given).ravel())
        for name, kind in models.items():
            fitted = FittedAnnual.fit(name, panel, cutoff, kind)
            applied = fitted.elasticities([scenario], fixed)
            parts.append(fitted.rows(scenario, fitted.median(scenario, applied), level).with_columns(baseline=baseline))
            details += [fitted.details(scenario.names, applied)] if cutoff == spans[-1][0] else []
    actual = panel.table().rename({"passengers": "actual"})
    rows = pl.concat(parts).join(actual, on=["hub", "year"], how="left", maintain_order="left")
    return rows, details


def score_annual(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The usual measures, best model first. Hubs differ hugely in size, so the ranking is by the median hub's MAPE."""
    by_hub = score(rows, "hub")
    typical = by_hub.group_by("model").agg(median_hub_mape=pl.col("mape").median())
    overall = score(rows).join(typical, on="model").sort("median_hub_mape", "model", nulls_last=True)
    return {"overall": overall, "year": score(rows, "year"), "step": score(rows, "step"), "hub": by_hub}


def yearly_errors(rows: pl.DataFrame) -> pl.DataFrame:
    """Each forecast's signed error in percent."""
    error = 100 * (pl.col("median") / pl.col("actual") - 1)
    return rows.filter(pl.col("actual") > 0).select(
        "model", "hub", "base_year", "year", "actual", "median", error=error
    )
