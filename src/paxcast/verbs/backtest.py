"""`paxcast.backtest`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamp
from paxcast.core.errors import DataError, OptionError
from paxcast.core.flags import Source
from paxcast.core.forecast import Forecast, check_level
from paxcast.core.past import Past
from paxcast.core.spans import parse_span
from paxcast.core.steps import Steps, cutoffs_between, max_steps_of, steps_from
from paxcast.data.load import When, parse_when
from paxcast.data.options import Options, listed, resolve_options
from paxcast.data.sources import Tables, read_tables
from paxcast.forecasting.backtest import BASELINE, Trial, scores
from paxcast.forecasting.horizon import Length, in_years, parse_horizon
from paxcast.forecasting.leaderboard import leaderboard
from paxcast.forecasting.rows import check_size, chosen_series
from paxcast.forecasting.trainer import SettingsSource, Trainer
from paxcast.report.files import check_out, check_report
from paxcast.storage.model_file import Choice, load_for, names_and_saved
from paxcast.verbs.results import Result, deliver


def backtest(
    data: Source,
    horizon: Length | None = None,
    *,
    start: When | int | None = None,
    end: When | int | None = None,
    stride: Length | None = None,
    refit: Length | None = None,
    model: Choice | Sequence[Choice] = (),
    level: float = 90,
    only: str | Sequence[str] = (),
    known_indicators: bool = False,
    tune: Length | None = None,
    settings: SettingsSource | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
    report: str | Path | None = None,
    **options: Unpack[Options],
) -> Result:
    """Fit on what precedes `start`, forecast up to `end` as the counts arrive, and score the forecasts.

    `start` and `end` are the flags --from and --to. Every other argument is the flag of the same name.
    """
    level, options, only = check_level(level), resolve_options(options), listed(only)
    names, saved = names_and_saved(model)
    for each in saved:
        options = each.options(options)
    if start is None and saved and saved[0].slots:
        start = stamp(max(each.for_slots().until for each in saved))
    check_out(out, data)
    check_report(report, data)
    trainer = Trainer(tune, settings, cluster)
    is_year = str(start).strip().isdigit() and len(str(start).strip()) <= 4
    tables = read_tables(
        data, options, None if start is None or is_year else stamp(parse_when(str(start), "--from")).date()
    )
    if tables.annual:
        from paxcast.forecasting.annual import backtest_annual

        trainer.check_annual()
        if saved:
            name = saved[0].for_years().name
            raise OptionError(f"A saved annual model holds all its years, the test's too. Give --model {name}.")
        result = backtest_annual(
            tables.counts,
            start=_year(start, "--from"),
            end=_year(end, "--to"),
            horizon=in_years(horizon, "--horizon"),
            stride=in_years(stride, "--stride"),
            models=names,
            level=level,
            known_indicators=known_indicators,
            only=only,
        )
        result.notes[:0] = tables.notes
    else:
        start = str(_usual_start(tables) if start is None else start)
        city, shown = load_for(next(iter(saved), None), tables, options, start)
        del tables
        past = city.past
        steps, max_steps, refits = plan_backtest(past, start, None if end is None else str(end), horizon, stride, refit)
        plan = past, steps, max_steps, refits, level, chosen_series(past, only or shown)
        trials = [each.trial(*plan) for each in saved]
        if names or not saved:
            trials += trainer.replay(names or ["default"], *plan)
        result = _backtest_city(past, trials, steps, refits, level)
        result.notes[:0] = city.notes + trainer.notes
    return deliver(result, out, report)


def plan_backtest(
    past: Past, start: When, end: When | None, horizon: Length | None, stride: Length | None, refit: Length | None
) -> tuple[Steps, int, np.ndarray]:
    """The forecasts to make, the reach to fit for, and the times at which to fit."""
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
    return steps[steps.time < last], max_steps_of(clock, span), np.array([first, *later])


def _backtest_city(past: Past, trials: list[Trial], steps: Steps, refits: np.ndarray, level: float) -> Forecast:
    names = [trial.forecaster.name for trial in trials]
    seen = past.until(int(steps.cutoff.max()))
    notes = [note for trial in trials for note in trial.forecaster.notes(past.until(int(refits[0])), steps)]
    details: dict[str, list[pl.DataFrame]] = {}
    for trial in trials:
        for name, table in trial.forecaster.details(seen, steps).items():
            details.setdefault(name, []).append(table.select(pl.lit(trial.forecaster.name).alias("model"), pl.all()))
    result = Forecast(
        "od" if past.counts.pairs else "stations",
        pl.concat([trial.rows for trial in trials]),
        level,
        [*dict.fromkeys(notes), f"Skill is the percent of the error of {BASELINE} that a model saves."],
        {name: pl.concat(tables, how="diagonal_relaxed") for name, tables in details.items()},
        past=past,
    )
    if not result.table["actual"].count():
        raise DataError("The test period has no counts to score. Change --from, --to or --only.")
    result.scores = scores(result.table, past, steps)
    seconds = pl.DataFrame({"model": names, "seconds": [trial.seconds for trial in trials]})
    overall = result.scores["overall"].join(seconds, on="model", maintain_order="left")
    result.scores["overall"] = leaderboard(overall, result.table, past.clock.day_starts)
    return result


def _usual_start(tables: Tables) -> When:
    """The last fifth of the days is held back: at most four weeks, or a year of daily counts."""
    times = tables.counts["time"].unique()
    days = times.dt.date().unique().sort()
    if len(days) < 2:
        raise DataError("A backtest needs at least two days of counts: one to learn from, and one to test on.")
    most = 364 if len(times) == len(days) or tables.width == DAY else 28
    return days[-int(np.clip(len(days) // 5, 1, most))]


def _year(value: When | int | None, flag: str) -> int | None:
    if value is None:
        return None
    return int(str(value)) if str(value).strip().isdigit() else stamp(parse_when(str(value), flag)).year
