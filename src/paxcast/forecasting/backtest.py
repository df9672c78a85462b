"""Forecasts remade at past cutoffs, and their errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from time import perf_counter

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamp, stamps
from paxcast.core.errors import DataError, OptionError
from paxcast.core.past import Past
from paxcast.core.result import Result
from paxcast.core.spans import parse_span
from paxcast.core.steps import Steps, cutoffs_between, max_steps_of, steps_from
from paxcast.data.load import City, When, parse_when
from paxcast.data.sources import Tables
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.horizon import Length, parse_horizon
from paxcast.forecasting.leaderboard import leaderboard
from paxcast.forecasting.metrics import score
from paxcast.forecasting.request import Request
from paxcast.forecasting.rows import check_size, chosen_series, rows_to_score
from paxcast.models.screen import screen_of, screened
from paxcast.models.screen.findings import findings

BASELINE = "usual-day"


@dataclass
class Plan:
    city: City
    steps: Steps
    max_steps: int
    refits: np.ndarray
    """The times at which to fit."""
    chosen: np.ndarray


@dataclass
class Trial:
    plan: Plan
    rows: pl.DataFrame
    model: CalibratedModel
    """As last fitted."""
    seconds: float


def usual_start(tables: Tables) -> When:
    """The last fifth of the days is held back: at most four weeks, or a year of daily counts."""
    times = tables.counts["time"].unique()
    days = times.dt.date().unique().sort()
    if len(days) < 2:
        raise DataError("A backtest needs at least two days of counts: one to learn from, and one to test on.")
    most = 364 if len(times) == len(days) or tables.width == DAY else 28
    return days[-int(np.clip(len(days) // 5, 1, most))]


def plan_backtest(
    city: City,
    only: Sequence[str],
    start: When,
    end: When | None,
    horizon: Length | None,
    stride: Length | None,
    refit: Length | None,
) -> Plan:
    past = city.past
    clock, days = past.clock, past.days_with_counts
    first = int(clock.ceil(parse_when(start, "--from", clock.day_starts)))
    last = past.cutoff if end is None else min(past.cutoff, parse_when(end, "--to", clock.day_starts))
    if not len(days) or not clock.start_of(days[0] + 1) <= first < past.cutoff:
        begins = clock.date(days[0] if len(days) else 0)
        raise OptionError(
            f"--from {start} is outside the data, which runs from {begins} to {stamp(past.cutoff)}. "
            "Give a time inside it, with at least one day before it to learn from."
        )
    if last <= first:
        raise OptionError(
            f"--to {end} is not after --from {start}. --to is exclusive: give the day after the last one."
        )
    span = parse_horizon(horizon or (timedelta(days=7) if clock.daily else max(1, 60 // clock.width)), clock)
    cutoffs = cutoffs_between(clock, first, last, span if stride is None else parse_span(stride, "--stride"))
    check_size(past, len(cutoffs) * max_steps_of(clock, span))
    steps = steps_from(clock, cutoffs, span) if len(cutoffs) else None
    if steps is None or not (steps.time < last).any():
        raise OptionError(
            f"There is no service to forecast from {stamp(first)} to {stamp(last)}. Widen --from and --to."
        )
    later = () if refit is None else cutoffs_between(clock, first, last, parse_span(refit, "--refit"))[1:]
    return Plan(
        city,
        steps[steps.time < last],
        max_steps_of(clock, span),
        np.array([first, *later]),
        chosen_series(past, () if city.estimates_od else only),
    )


def replay(plan: Plan, fit: Callable[[Past, int], CalibratedModel], label: str, request: Request) -> Trial:
    """Fit at each of the plan's times, on what was known then, and forecast from the cutoffs up to the next."""
    started, parts, past = perf_counter(), [], plan.city.past
    period = np.searchsorted(plan.refits, plan.steps.cutoff, "right") - 1
    for index in np.unique(period):
        model = replace(fit(past.until(int(plan.refits[index])), plan.max_steps), name=label)
        parts.append(rows_to_score(model, past, plan.steps[period == index], request, plan.chosen))
    return Trial(plan, pl.concat(parts), model, perf_counter() - started)


def compare(trials: list[Trial], level: float) -> Result:
    notes: list[str] = []
    details: dict[str, list[pl.DataFrame]] = {}
    for trial in trials:
        model, past, steps = trial.model, trial.plan.city.past, trial.plan.steps
        notes += trial.plan.city.notes + model.notes(past.until(int(trial.plan.refits[0])), steps)
        for name, table in model.details(past.until(int(steps.cutoff.max())), steps, level).items():
            details.setdefault(name, []).append(table.select(pl.lit(model.name).alias("model"), pl.all()))
    rows = pl.concat([trial.rows for trial in trials])
    if any(trial.plan is not trials[0].plan for trial in trials):
        # Each has its own closures and hours.
        rows = on_shared_counts(rows, [*past.counts.keys.columns, "cutoff", "time"])
    result = scored(rows, past, steps, level, notes)
    result.details = {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in details.items()}
    result.details["screen"] = findings(screen_of(screened(past).by_station()))
    seconds = {trial.model.name: trial.seconds for trial in trials}
    overall = result.scores["overall"]
    overall.insert_column(overall.columns.index("skill") + 1, overall["model"].replace_strict(seconds).alias("seconds"))
    return result


def on_shared_counts(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Rivals are scored only on the counts that all of them have forecast."""
    models = pl.col("model").filter(pl.col("actual").is_not_null()).n_unique().over(keys)
    return rows.with_columns(pl.when(models == rows["model"].n_unique()).then("actual"))


def scored(rows: pl.DataFrame, past: Past, steps: Steps, level: float, notes: list[str]) -> Result:
    if not rows["actual"].count():
        raise DataError("The test period has no counts to score. Change --from, --to or --only.")
    notes = [*dict.fromkeys(notes), f"Skill is the percent of the error of {BASELINE} that a model saves."]
    result = Result("od" if past.counts.pairs else "stations", rows, level, notes, past=past)
    result.scores = scores(result.table, past, steps)
    result.scores["overall"] = leaderboard(result.scores["overall"], result.table, past.clock.day_starts)
    return result


def scores(rows: pl.DataFrame, past: Past, steps: Steps) -> dict[str, pl.DataFrame]:
    """Overall, and by step, station (the origin, for OD), peak hours and type of day."""
    targets = np.unique(steps.target)
    times, context = past.clock.time(targets), past.context
    peak = np.any([(times % DAY + past.clock.width > start) & (times % DAY < end) for start, end in context.peaks], 0)
    groups = {
        "hours": np.where(peak, "peak", "off-peak"),
        "day_type": context.calendar.describe(past.clock.first_day + targets // past.clock.slots).astype(str),
    }
    by = {"step": pl.col("step"), "station": pl.col("origin" if past.counts.pairs else "station")}
    if len(past.counts.directions) > 1:
        by["direction"] = pl.col("direction")
    for name, labels in groups.items():
        if name != "hours" or not past.clock.daily:
            by[name] = pl.col("time").replace_strict(stamps(times), pl.Series(labels), default=None).alias(name)
    return {"overall": score(rows).sort("mae")} | {name: score(rows, group) for name, group in by.items()}
