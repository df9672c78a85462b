"""Forecasts and backtests of yearly volumes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, OptionError, some_of
from paxcast.core.result import Result, check_level
from paxcast.forecasting.annual_backtest import replay, score_annual, yearly_errors
from paxcast.forecasting.spec import ModelSpec
from paxcast.models.annual.base import AnnualModel
from paxcast.models.annual.design import design_factors, with_design_figures
from paxcast.models.annual.fitted import FittedAnnual, require_history
from paxcast.models.annual.panel import FEWEST_YEARS, Panel
from paxcast.models.annual.scenarios import scenario_indicators
from paxcast.models.registry import ANNUAL_MODELS

USUAL_HORIZON = 5
LONGEST_HORIZON = 50
_CHECKED_HORIZON = 20


def forecast_annual(
    history: pl.DataFrame,
    *,
    horizon: int | None = None,
    model: str | ModelSpec | FittedAnnual = "default",
    level: float = 90,
    scenario: pl.DataFrame | None = None,
    only: Sequence[str] = (),
    counts: pl.DataFrame | None = None,
) -> Result:
    """The years after the history, under each scenario. The horizon is the scenario's, or else five years."""
    level, panel = check_level(level), Panel.from_table(history)
    cutoff = panel.last_year
    if horizon is None:
        horizon = _default_horizon(panel, scenario)
    _check_horizon(horizon)
    hubs, notes = _hubs_to_show(panel.until(cutoff), only)
    if isinstance(model, FittedAnnual):
        fitted = _matching(model, panel, hubs)
    else:
        spec = ModelSpec(model) if isinstance(model, str) else model
        fitted = FittedAnnual.fit(spec.name, _needed(panel, [spec.annual()], hubs), cutoff, spec.annual())
    past = fitted.past

    # Rows of the history that have indicators but no passengers yet are the user's own outlook.
    listed = _listed_outlook(panel, past, horizon)
    if scenario is None:
        scenarios = {"given" if np.isfinite(listed).any() else "projected": listed}
    else:
        scenarios, remarks = scenario_indicators(scenario, past, horizon)
        for given in scenarios.values():
            np.copyto(given[:, :horizon], listed, where=np.isnan(given[:, :horizon]))
        notes += remarks
    if not fitted.model.uses_indicators:
        notes += [] if scenario is None else [f"{fitted.name} uses no indicators, so the scenario does not move it."]
    elif scenario is None and past.names:
        source = "taken from the data's later rows" if "given" in scenarios else "projected from their own past"
        notes.append(f"Future indicators were {source}. Give --scenario FILE to set them.")
    if horizon > _CHECKED_HORIZON:
        notes.append(f"Intervals have been checked up to {_CHECKED_HORIZON} years ahead, and no further.")

    table = pl.concat(
        fitted.forecast(given, level).insert_column(2, pl.lit(name).alias("scenario"))
        for name, given in scenarios.items()
    ).filter(pl.col("step") <= horizon, pl.col("hub").is_in(hubs))
    details = _details(panel, [fitted], hubs)
    result = Result("annual", table, level, notes + _discount_notes(details), details)
    if counts is not None:
        result.details["design"] = factors = design_factors(counts, hubs, panel.hubs)
        result.table = with_design_figures(result.table, factors)
        result.notes += _design_notes(factors, hubs)
    return result


def backtest_annual(
    history: pl.DataFrame,
    *,
    start: int | None = None,
    end: int | None = None,
    horizon: int | None = None,
    stride: int | None = None,
    models: Sequence[str] | Mapping[str, ModelSpec] = (),
    level: float = 90,
    known_indicators: bool = False,
    only: Sequence[str] = (),
) -> Result:
    """Forecast the years from `start` up to but not including `end`, `horizon` years at a time.

    By default the last five years are held back, and the default model stands beside the three baselines.
    """
    level, panel = check_level(level), Panel.from_table(history)
    names = models or [name for name in ANNUAL_MODELS if name != "random-forest"]
    kinds = {name: (names[name] if isinstance(names, Mapping) else ModelSpec(name)).annual() for name in names}
    spans = _spans(panel, start, end, horizon, stride)
    hubs, notes = _hubs_to_show(panel.until(spans[-1][0]), only)
    rows, fitted = replay(_needed(panel, kinds.values(), hubs), kinds, spans, level, known_indicators)
    if panel.names:
        notes.append(
            "The test years' indicators were taken as known."
            if known_indicators
            else "Indicators were projected from the years before each cutoff. --known-indicators uses the true ones."
        )
    details = _details(panel, fitted, hubs)
    result = Result("annual", rows.filter(pl.col("hub").is_in(hubs)), level, notes + _discount_notes(details), details)
    if not result.table["actual"].count():
        raise DataError("There are no passenger figures to score in the test years. Change --from, --to or --only.")
    result.scores = score_annual(result.table)
    result.details["errors"] = yearly_errors(result.table)
    result.table = result.table.drop("baseline")
    return result


def _default_horizon(panel: Panel, scenario: pl.DataFrame | None) -> int:
    years = panel.years if scenario is None else scenario["year"].drop_nulls().to_numpy()
    return min(int(years.max(initial=panel.last_year)) - panel.last_year, LONGEST_HORIZON) or USUAL_HORIZON


def _check_horizon(horizon: int) -> None:
    if not 1 <= horizon <= LONGEST_HORIZON:
        raise OptionError(f"--horizon {horizon} is not possible for annual data. Give 1 to {LONGEST_HORIZON} years.")


def _spans(
    panel: Panel, start: int | None, end: int | None, horizon: int | None, stride: int | None
) -> list[tuple[int, int]]:
    """Each cutoff year, and how many years are forecast from it."""
    require_history(panel)
    if horizon is not None:
        _check_horizon(horizon)
    if stride is not None and stride < 1:
        raise OptionError(f"--stride {stride} is not possible for annual data. Give 1 year or more.")
    earliest = int(panel.years[((panel.volume > 0).cumsum(axis=1) >= FEWEST_YEARS).any(axis=0)][0]) + 1
    if earliest > panel.last_year:
        raise DataError(f"A backtest needs {FEWEST_YEARS} years to learn from and one to test on. Add earlier years.")
    end = panel.last_year + 1 if end is None else min(end, panel.last_year + 1)
    if start is None:
        start = max(end - (horizon or USUAL_HORIZON), earliest)
    if start < earliest:
        raise OptionError(f"--from {start} leaves under {FEWEST_YEARS} years to learn from. Give {earliest} or later.")
    if start >= end:
        raise OptionError(
            f"There is no year to test from {start} to before {end}. "
            f"The years {earliest} to {panel.last_year} can be tested, and --to is exclusive."
        )
    horizon = horizon or min(end - start, USUAL_HORIZON)
    return [(year - 1, min(horizon, end - year)) for year in range(start, end, stride or horizon)]


def _hubs_to_show(past: Panel, only: Sequence[str]) -> tuple[list[str], list[str]]:
    if unknown := [hub for hub in only if hub not in past.hubs]:
        raise OptionError(f"--only {unknown[0]} is not a hub in the data. It has {some_of(past.hubs)}.")
    if only:
        past = past.take(np.isin(past.hubs, list(only)))
    require_history(past)
    short, notes = past.years_known < FEWEST_YEARS, []
    if short.any():
        notes.append(f"Left out, with under {FEWEST_YEARS} years of figures: {some_of(past.take(short).hubs)}.")
    if (stale := ~short & ~(past.volume[:, -1] > 0)).any():
        hubs = some_of(past.take(stale).hubs)
        notes.append(
            f"No figure above zero for {past.years[-1]}, so forecast from earlier years as if still open: {hubs}."
        )
    return past.take(~short).hubs, notes


def _needed(panel: Panel, kinds: Iterable[type[AnnualModel]], hubs: list[str]) -> Panel:
    """Only the hubs asked for, where no model learns one hub from another."""
    return panel if any(kind.pools_hubs for kind in kinds) else panel.take(np.isin(panel.hubs, hubs))


def _matching(fitted: FittedAnnual, panel: Panel, hubs: list[str]) -> FittedAnnual:
    """A saved annual model carries its history, so other figures would be silently ignored."""
    usable = panel.take(panel.years_known >= FEWEST_YEARS).table()
    if len(new := usable.join(fitted.past.table(), on=usable.columns, how="anti")):
        raise DataError(
            f"The model was fitted without the data's figure for {new['hub'][0]} in {new['year'][0]}. "
            "Fit it again on this data."
        )
    if fitted.past.take(np.isin(fitted.past.hubs, hubs)).last_year > panel.last_year:
        raise DataError(
            f"The model has seen years after {panel.last_year}, where the data ends. Fit it again on this data."
        )
    return fitted


def _listed_outlook(panel: Panel, past: Panel, horizon: int) -> np.ndarray:
    outlook = np.full((len(past.hubs), horizon, len(past.names)), np.nan)
    _, hubs, rows = np.intersect1d(past.hubs, panel.hubs, return_indices=True)
    _, names, columns = np.intersect1d(past.names, panel.names, return_indices=True)
    steps = np.arange(horizon)
    listed = panel.indicators_after(int(past.years[-1]), horizon)
    outlook[np.ix_(hubs, steps, names)] = listed[np.ix_(rows, steps, columns)]
    return outlook


def _details(panel: Panel, fitted: Sequence[FittedAnnual], hubs: list[str]) -> dict[str, pl.DataFrame]:
    parts = {"history": [panel.table()]}
    for model in fitted:
        for name, table in model.details().items():
            parts.setdefault(name, []).append(table)
    return {name: pl.concat(part, how="diagonal").filter(pl.col("hub").is_in(hubs)) for name, part in parts.items()}


def _discount_notes(details: dict[str, pl.DataFrame]) -> list[str]:
    if "discounted" not in details or details["discounted"].is_empty():
        return []
    hub = pl.col("hub") + " " if details["history"]["hub"].n_unique() > 1 else pl.lit("")
    years = details["discounted"].sort("year", descending=True, maintain_order=True)
    listed = years.select(pl.format("{}{} ({})", hub, "year", "reason")).to_series().to_list()
    return [f"Discounted years: {some_of(listed, 8)}."]


def _design_notes(factors: pl.DataFrame, hubs: list[str]) -> list[str]:
    notes = []
    if (days := factors["days"].to_numpy().min()) < 300:
        notes.append(f"The design day rests on {days} days of counts, which may miss the busy season. A year is best.")
    if factors["peak_hour_share"].has_nulls():
        notes.append("There is no peak hour, because the counts' slots are longer than an hour.")
    if missing := sorted(set(hubs) - set(factors["hub"])):
        notes.append(f"No design day for hubs without a week of counts: {some_of(missing)}.")
    return notes
