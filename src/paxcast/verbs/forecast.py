"""`paxcast.forecast`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from paxcast.core.errors import OptionError
from paxcast.core.flags import Source
from paxcast.core.result import Result, check_level
from paxcast.data.dataset import Dataset, SlotDataset, open_dataset, paths_in, refuse_other_jobs
from paxcast.data.load import as_of_now
from paxcast.data.options import Options, listed
from paxcast.data.read_keywords import read_options
from paxcast.forecasting.assignments import Assignments
from paxcast.forecasting.forecast import forecast_city
from paxcast.forecasting.horizon import Length, in_years, steps_ahead
from paxcast.forecasting.planning import adjustments
from paxcast.forecasting.rows import chosen_series
from paxcast.forecasting.spec import ModelSpec
from paxcast.forecasting.trainer import SettingsSource, Trainer
from paxcast.read import read_data, read_table
from paxcast.report.files import check_outputs
from paxcast.verbs.choice import Choice, choose
from paxcast.verbs.forecaster import Forecaster
from paxcast.verbs.keywords import FORECAST, documented
from paxcast.verbs.results import Forecast


@documented(FORECAST)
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
    elasticity: Assignments = None,
    step: Assignments = None,
    counts: Source | None = None,
    peaking_factor: float | None = None,
    peak_hour_share: float | None = None,
    tune: Length | None = None,
    settings: SettingsSource | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
    report: str | Path | None = None,
    **options: Unpack[Options],
) -> Forecast:
    """Forecast from where `data` ends: entries and exits, OD or yearly volumes, as its columns say."""
    check_outputs(out, report)
    level, only, chosen = check_level(level), listed(only), choose(model)
    training: dict[str, Any] = {"tune": tune, "settings": settings, "cluster": cluster}
    if isinstance(chosen, Forecaster) and any(training.values()):
        raise OptionError("A saved model is fitted already. Give --tune, --settings and --cluster to paxcast fit.")
    dataset = open_dataset(data, options, chosen.reading if isinstance(chosen, Forecaster) else {})
    own = {"adjust": adjust, "train_capacity": train_capacity, "scenario": scenario, "counts": counts}
    annual = {
        "elasticity": elasticity,
        "step": step,
        "peaking_factor": peaking_factor,
        "peak_hour_share": peak_hour_share,
    }
    refuse_other_jobs(dataset.job, FORECAST, own | annual | training)
    check_outputs(out, report, dataset.files + paths_in(model, *own.values()))
    if not isinstance(dataset, SlotDataset):
        return Forecast.of(_years(dataset, horizon, chosen, level, only, scenario, counts, annual)).write(out, report)

    city, shown = chosen.continued(dataset) if isinstance(chosen, Forecaster) else (dataset.city(), [])
    options, trainer = dataset.options, Trainer(**training)
    # A large table would otherwise stay in memory beside its arrays.
    del dataset
    past = as_of_now(city)
    series, (steps, max_steps) = chosen_series(past, only or shown), steps_ahead(past, horizon, options)
    if isinstance(chosen, Forecaster) and horizon is None and steps.step[0] <= chosen.fitted.max_steps:
        steps = steps[steps.step <= chosen.fitted.max_steps]
    factors = None if adjust is None else adjustments(adjust, city, steps, options)
    if isinstance(chosen, Forecaster):
        fitted, notes = chosen.model_for(past, int(steps.step.max())), chosen.remarks
    else:
        fitted, notes = trainer.prepared(chosen, past, max_steps, steps).fit(past, max_steps), trainer.notes
    result = forecast_city(city, past, fitted, steps, level, series, factors, train_capacity)
    result.notes += notes
    return Forecast.of(result).write(out, report)


def _years(
    dataset: Dataset,
    horizon: Length | None,
    model: ModelSpec | Forecaster,
    level: float,
    only: list[str],
    scenario: Source | None,
    counts: Source | None,
    assumptions: dict[str, Any],
) -> Result:
    from paxcast.forecasting.annual import forecast_annual

    reading, notes = read_options(dataset.options), dataset.notes
    if isinstance(model, Forecaster):
        model.check_kind(dataset)
        notes += model.remarks
    slots = None if counts is None else read_data(counts, replace(reading, sheet=None))
    if slots is not None and slots.job != "stations":
        raise OptionError("--counts needs the hub's counts by slot or day: station, time, and inflow or outflow.")
    plans = None if scenario is None else read_table(scenario, "scenario", reading)
    result = forecast_annual(
        dataset.table,
        horizon=in_years(horizon, "--horizon"),
        model=model.fitted if isinstance(model, Forecaster) else model,
        level=level,
        scenario=plans.frame if plans else None,
        only=only,
        counts=slots.table if slots else None,
        **assumptions,
    )
    result.notes[:0] = notes + [note for read in (plans, slots) if read for note in read.notes]
    return result
