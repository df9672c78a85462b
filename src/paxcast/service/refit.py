"""The nightly refit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from paxcast.core.errors import PaxcastError
from paxcast.core.past import Past
from paxcast.core.steps import steps_from
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.spec import ModelSpec
from paxcast.models.arrays import mean

TRIAL_CELLS = 4_000_000


@dataclass
class Fitted:
    spec: ModelSpec
    forecaster: CalibratedModel
    until: int
    """It has learned from the counts before this time."""


def challenge(past: Past, old: Fitted, max_steps: int) -> dict[str, Any]:
    """Fit anew without the last whole day, and try both models on it. The new one is `fitted` only if no worse."""
    clock, days = past.clock, past.days_with_counts
    start = max(clock.start_of(int(days[-1])), old.until)
    first, end = int(clock.position(start)), (int(days[-1]) + 1) * clock.slots
    cutoffs = clock.time(clock.open_positions(first, end))
    if not len(cutoffs):
        return {"outcome": "kept the old model: there are no new counts to try a new one on"}
    steps = steps_from(clock, cutoffs[:: -(-len(cutoffs) * max_steps * past.counts.series // TRIAL_CELLS)], max_steps)
    steps = steps[steps.target < end]
    new = old.spec.fit(past.until(start), max_steps)
    actual = past.counts.at(steps.target)
    before, after = (
        float(mean(np.abs(each.forecast(past, steps, 90).median - actual).ravel())) for each in (old.forecaster, new)
    )
    errors = f"MAE on {clock.date(int(days[-1]))} was {after:.2f}, against {before:.2f} for the old one"
    if not after <= before:
        return {"outcome": f"kept the old model: the new one's {errors}"}
    return {"outcome": f"took the new model: its {errors}", "fitted": Fitted(old.spec, new, start)}


def failed(cause: object) -> dict[str, Any]:
    return {"outcome": f"kept the old model: the refit failed ({cause})", "failed": True}


def challenge_each(pasts: dict[str, Past], models: dict[str, Fitted], max_steps: int) -> dict[str, dict[str, Any]]:
    results = {}
    for job, past in pasts.items():
        try:
            results[job] = challenge(past, models[job], max_steps)
        except PaxcastError as error:
            results[job] = failed(error)
    return results
