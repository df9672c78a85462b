"""One forecast from the end of the counts, with its reasons, totals and loads."""

from __future__ import annotations

import numpy as np

from paxcast.core.past import Past
from paxcast.core.result import Result
from paxcast.core.steps import Steps
from paxcast.data.load import City
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.intervals import Estimates
from paxcast.forecasting.planning import loads_ahead
from paxcast.forecasting.rows import to_rows
from paxcast.forecasting.totals import totals


def forecast_city(
    city: City,
    past: Past,
    forecaster: CalibratedModel,
    steps: Steps,
    level: float,
    chosen: np.ndarray,
    factors: np.ndarray | None = None,
    train_capacity: float | None = None,
) -> Result:
    """`factors` are a planner's adjustments, by step and series."""
    mean, log_sd = forecaster.predict(past, steps)
    estimates, reasons = forecaster.intervals(past, steps, mean, log_sd, level), forecaster.reasons(past, steps, mean)
    if factors is not None:
        reasons |= {"adjusted": mean * (factors - 1), "factor": factors}
        estimates = Estimates(*(values * factors for values in vars(estimates).values()))
    table = to_rows(past, steps, forecaster.name, vars(estimates) | reasons, chosen)
    notes, details = city.notes + forecaster.notes(past, steps), forecaster.details(past, steps, level)
    if past.counts.pairs:
        loads, remarks = loads_ahead(past, forecaster, steps, estimates.mean, train_capacity)
        notes, details = notes + remarks, details | loads
    details["totals"] = totals(past, steps, estimates.mean, log_sd, level)
    return Result("od" if past.counts.pairs else "stations", table, level, notes, details, past=past)
