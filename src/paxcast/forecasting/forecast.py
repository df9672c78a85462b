"""One forecast from the end of the counts, with its reasons, totals and loads."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.result import BASE, ESTIMATES, Result
from paxcast.core.steps import Steps
from paxcast.data.load import City
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.capacity import over_capacity, with_station_capacity
from paxcast.forecasting.counted_od import loads_ahead
from paxcast.forecasting.intervals import Estimates
from paxcast.forecasting.long_range import further_ahead
from paxcast.forecasting.planning import adjustments
from paxcast.forecasting.remarks import odd_days
from paxcast.forecasting.request import Request
from paxcast.forecasting.rows import check_size, estimate_columns, to_rows
from paxcast.forecasting.totals import Totals
from paxcast.forecasting.what_if import WhatIf
from paxcast.models.screen import screened


def forecast_city(
    city: City, past: Past, model: CalibratedModel, steps: Steps, request: Request, chosen: np.ndarray
) -> Result:
    what_if, level = WhatIf.at(past, past.cutoff, request.scenarios), request.level
    seen, scenarios = screened(what_if.removed(past) if what_if else past), what_if.plans if what_if else [BASE]
    check_size(past, len(steps) * len(scenarios))
    plain, totals = model.predict(seen, steps), Totals(seen, past, steps, request)
    reasons, beside, far = model.reasons(seen, steps, plain), _last_year(past, steps), further_ahead(seen, steps)
    estimates = {each: model.intervals(seen, steps, plain, each) for each in request.levels}
    adjusted = None if request.adjust is None else adjustments(request.adjust, past, steps)
    notes, details = odd_days(seen.by_station(), steps)
    notes += ["No row of --adjust falls within the forecast."] * bool(adjusted is not None and (adjusted == 1).all())
    notes, details = city.notes + notes + model.notes(seen, steps), model.details(seen, steps, level) | details
    tables: dict[str, dict[str, pl.DataFrame]] = defaultdict(dict)
    for scenario in scenarios:
        factors, prediction, more, further = None, plain, {}, far
        if what_if:
            factors, error = what_if.factors(past.counts, steps.target, scenario)
            prediction, further = replace(plain, log_sd=np.hypot(plain.log_sd, error)), np.hypot(far, error)
            more = {"drivers": plain.mean * (factors - 1)}
        if adjusted is not None:
            before = 1 if factors is None else factors
            factors = before * adjusted
            more |= {"adjusted": plain.mean * before * (adjusted - 1), "factor": adjusted}
        columns = estimate_columns(estimates, request, further, factors)
        if factors is not None:
            prediction = replace(prediction, if_open=prediction.if_open * factors)
        rows = to_rows(past, steps, model.name, columns | reasons | more | beside, chosen)
        own = {"rows": with_station_capacity(rows, past, level), "totals": totals.table(prediction, columns)}
        if past.counts.pairs:
            loads, remarks = loads_ahead(seen, model, steps, Estimates(*map(columns.__getitem__, ESTIMATES)), request)
            own, notes = own | loads, notes + remarks * (scenario == BASE)
        for name, table in own.items():
            tables[name][scenario] = table
    details |= {name: request.stacked(parts) for name, parts in tables.items()}
    result = Result("od" if past.counts.pairs else "stations", details.pop("rows"), level, notes, details, past=past)
    if "chance" in result.table.columns:
        details["over_capacity"] = over_capacity(result.table)
    if what_if:
        details["drivers"] = what_if.table()
        result.notes += what_if.notes()
    return result


def _last_year(past: Past, steps: Steps) -> dict[str, np.ndarray]:
    """The count on the same holiday a year earlier or, for another day, on the nearest same weekday that was none."""
    clock, holidays = past.clock, past.context.calendar.holidays
    if steps.day[-1] < 364:
        return {}

    def earlier(day: int) -> int:
        name = holidays.get(day)
        # A holiday of several days is matched day for day.
        runs = [
            [other for other in range(end - 45, end + 45) if holidays.get(other) == name]
            for end in (day, day - 364)
            if name
        ]
        if name and runs[1]:
            return runs[1][min(runs[0].index(day), len(runs[1]) - 1)]
        return next((day - back for back in (364, 371, 357, 378) if day - back not in holidays), day - 364)

    days, which = np.unique(clock.first_day + steps.day, return_inverse=True)
    then = np.array([earlier(day) for day in days.tolist()])[which] - clock.first_day
    return {"last_year": past.counts.at(then * clock.slots + steps.slot)}


def doubts(result: Result, city: City) -> list[str]:
    """What is wrong with the latest counts."""
    assert result.past is not None
    cutoff = result.past.cutoff
    latest = result.labelled(result.details["screen"].filter("current", pl.col("kind") != "lasting shift"))
    found = [
        f"{kind} at {station or 'all stations'} from {start}"
        for kind, station, start in latest["kind", "station", "start"].rows()
    ]
    return ["the last slot looks only partly counted"] * (cutoff < city.past.cutoff) + found
