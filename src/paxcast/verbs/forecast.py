"""`paxcast.forecast`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from paxcast.core.clock import stamp
from paxcast.core.errors import OptionError
from paxcast.core.flags import Source
from paxcast.core.forecast import Forecast, check_level
from paxcast.core.past import Past
from paxcast.core.steps import Steps, max_steps_of, steps_from
from paxcast.data.load import City, as_of_now, parse_when
from paxcast.data.options import Options, listed, resolve_options
from paxcast.data.read_keywords import read_options
from paxcast.data.sources import Tables, read_tables
from paxcast.forecasting.forecaster import Forecaster
from paxcast.forecasting.horizon import Length, in_years, most_steps, parse_horizon
from paxcast.forecasting.intervals import Estimates
from paxcast.forecasting.planning import adjustments, loads_ahead
from paxcast.forecasting.rows import check_size, chosen_series, to_rows
from paxcast.forecasting.totals import totals
from paxcast.forecasting.trainer import SettingsSource, Trainer
from paxcast.read import read_data, read_table
from paxcast.report.files import check_out, check_report
from paxcast.storage.model_file import Choice, SavedModel, load_for, saved_model
from paxcast.verbs.results import Result, deliver


def forecast(
    data: Source,
    horizon: Length | None = None,
    *,
    model: Choice = "default",
    level: float = 90,
    only: str | Sequence[str] = (),
    adjust: Source | None = None,
    train_capacity: float | None = None,
    scenario: Source | None = None,
    counts: Source | None = None,
    tune: Length | None = None,
    settings: SettingsSource | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
    report: str | Path | None = None,
    **options: Unpack[Options],
) -> Result:
    """Forecast from where `data` ends: entries and exits, OD or yearly volumes, as its columns say.

    Each argument is the flag of the same name. `Options` lists those for reading and context.
    """
    level, options, only = check_level(level), resolve_options(options), listed(only)
    check_out(out, data)
    check_report(report, data)
    saved = saved_model(model)
    if saved and (tune or settings):
        raise OptionError("A saved model is fitted already. Give --tune and --settings to paxcast fit.")
    trainer, options = Trainer(tune, settings, cluster), saved.options(options) if saved else options
    tables = read_tables(data, options)
    if tables.annual:
        trainer.check_annual()
        result = _annual(tables, options, horizon, saved or str(model), level, only, scenario, counts)
    elif scenario is not None or counts is not None:
        raise OptionError(
            "--scenario and --counts are for yearly volumes, and these are counts by slot. Leave them out."
        )
    else:
        city, shown = load_for(saved, tables, options)
        del tables
        past = as_of_now(city)
        chosen = chosen_series(past, only or shown)
        steps, max_steps = steps_ahead(past, horizon, options)
        if saved:
            forecaster, steps = saved.for_slots().ahead(past, steps, cut=horizon is None)
        factors = None if adjust is None else adjustments(adjust, city, steps, options)
        if not saved:
            forecaster = trainer.fit(str(model), past, max_steps, steps)
        result = forecast_city(city, past, forecaster, steps, level, chosen, factors, train_capacity)
        result.notes += trainer.notes
    return deliver(result, out, report)


def steps_ahead(past: Past, horizon: Length | None, options: Options) -> tuple[Steps, int]:
    """The slots to forecast, and the reach to fit for. With --opening-day they start on that day."""
    clock, start = past.clock, past.cutoff
    if "opening_day" in options:
        start = max(start, parse_when(options["opening_day"], "--opening-day", clock.day_starts))
    if horizon is not None:
        span = parse_horizon(horizon, clock)
    elif clock.daily:
        span = 2 * int(clock.weekly.sum())
    elif past.counts.pairs and past.counts.series * clock.slots > 1_000_000:
        span = max(1, 60 // clock.width)
    else:
        # The rest of today, unless little of it is left, and then the next whole day of service.
        days = steps_from(clock, np.array([start]), 2 * clock.slots).day
        ends = np.flatnonzero(np.diff(days, append=-1)) + 1
        span = int(ends[0] if start <= clock.time(clock.position(start) // clock.slots * clock.slots) else ends[1])
    steps = steps_from(clock, np.array([start]), span)
    if not len(steps):
        following = stamp(int(steps_from(clock, np.array([start]), 1).time[0]))
        raise OptionError(
            f"There is no service within {horizon} of {stamp(start)}; the next slot starts at {following}. "
            "Give a longer --horizon, or a number of slots."
        )
    check_size(past, len(steps))
    skipped = len(clock.open_positions(int(clock.position(past.cutoff)), int(clock.position(start))))
    steps = replace(steps, cutoff=np.full(len(steps), past.cutoff), step=steps.step + skipped)
    return steps, min(max(max_steps_of(clock, span), len(steps)) + skipped, most_steps(clock))


def forecast_city(
    city: City,
    past: Past,
    forecaster: Forecaster,
    steps: Steps,
    level: float,
    chosen: np.ndarray,
    factors: np.ndarray | None = None,
    train_capacity: float | None = None,
) -> Forecast:
    """One forecast with its reasons, totals and loads. `factors` are a planner's adjustments, by step and series."""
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
    return Forecast("od" if past.counts.pairs else "stations", table, level, notes, details, past=past)


def _annual(
    tables: Tables,
    options: Options,
    horizon: Length | None,
    model: str | SavedModel,
    level: float,
    only: list[str],
    scenario: Source | None,
    counts: Source | None,
) -> Forecast:
    from paxcast.forecasting.annual import forecast_annual

    reading = read_options(options)
    slots = None if counts is None else read_data(counts, replace(reading, sheet=None))
    if slots is not None and slots.job != "stations":
        raise OptionError("--counts needs the hub's counts by slot or day: station, time, and inflow or outflow.")
    result = forecast_annual(
        tables.counts,
        horizon=in_years(horizon, "--horizon"),
        model=model if isinstance(model, str) else model.for_years(),
        level=level,
        scenario=None if scenario is None else read_table(scenario, "scenario", reading).frame,
        only=only,
        counts=slots.table if slots else None,
    )
    result.notes[:0] = tables.notes
    return result
