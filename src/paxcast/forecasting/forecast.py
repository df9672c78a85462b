"""One forecast from the end of the counts, with its reasons, totals and loads."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from paxcast.core.past import Past
from paxcast.core.result import Result
from paxcast.core.steps import Steps
from paxcast.data.load import City
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.intervals import Estimates
from paxcast.forecasting.planning import loads_ahead
from paxcast.forecasting.remarks import odd_days
from paxcast.forecasting.rows import to_rows
from paxcast.forecasting.totals import totals
from paxcast.models.screen import screened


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
    seen = screened(past)
    prediction = forecaster.predict(seen, steps)
    estimates = forecaster.intervals(seen, steps, prediction, level)
    reasons = forecaster.reasons(seen, steps, prediction)
    if factors is not None:
        reasons |= {"adjusted": estimates.mean * (factors - 1), "factor": factors}
        prediction = replace(prediction, if_open=prediction.if_open * factors)
        estimates = Estimates(*(values * factors for values in vars(estimates).values()))
    table = to_rows(past, steps, forecaster.name, vars(estimates) | reasons, chosen)
    notes, details = odd_days(seen.by_station(), steps)
    notes, details = (
        city.notes + notes + forecaster.notes(seen, steps),
        forecaster.details(seen, steps, level) | details,
    )
    if past.counts.pairs:
        loads, remarks = loads_ahead(seen, forecaster, steps, estimates.mean, train_capacity)
        notes, details = notes + remarks, details | loads
    details["totals"] = totals(seen, steps, prediction, level)
    return Result("od" if past.counts.pairs else "stations", table, level, notes, details, past=past)
