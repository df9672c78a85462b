"""The page of a backtest of stations or OD."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import moment
from paxcast.core.result import Result
from paxcast.forecasting.backtest import BASELINE
from paxcast.forecasting.leaderboard import FEWEST_DAYS, gaps
from paxcast.forecasting.metrics import score
from paxcast.report import charts
from paxcast.report.charts import Spec, axes, bars, marked, names_axis, nth_line, rounded
from paxcast.report.grids import Ahead
from paxcast.report.maps import station_labels
from paxcast.report.openings import opening_sections
from paxcast.report.page import Chart, Control, Figure, Finding, Page, Pick, Section, Table
from paxcast.report.pairs import pair_section
from paxcast.report.settings import REPORT
from paxcast.report.stations import flow_unit, forecast_chart, station_controls
from paxcast.report.words import FLOWS, per, slot_names, some

MEASURES = (
    "MAE and RMSE are in passengers. WMAPE is all the error over all the passengers. "
    "Bias above zero means that forecasts ran high."
)
_NOISE = " Gap is the MAE above the best model's, and noise its 95% margin."
_SHOWN_STATIONS, _SHOWN_FEATURES = 40, 15


def backtest_page(result: Result, title: str, subtitle: str) -> Page:
    overall = result.scores["overall"]
    best = overall.row(0, named=True)
    rows = result.table.filter(model=best["model"])
    misses = _worst_misses(result, rows)
    sections = [
        Section("leaderboard", "Leaderboard", [Table("", overall, MEASURES + _NOISE * ("noise" in overall.columns))]),
        _errors(result),
        Section("coverage", "Intervals", coverage_charts(result, {"step": "Slots ahead", "day_type": "Type of day"})),
        *_beside_counts(result, rows, best["model"]),
        Section(
            "misses", "Worst misses", [Table("", misses)], note=f"Of {best['model']}; one for each series and day."
        ),
        *_importance(result),
    ]
    figures = [Figure(f"{best['mae']:,.2f}", f"MAE, passengers {per(result.past.clock.width)}")]  # type: ignore[union-attr]
    figures += score_figures(best, result.level)
    return Page(title, subtitle, sections, backtest_findings(result), figures)


def score_figures(best: dict[str, Any], level: float) -> list[Figure]:
    labels = {"wmape": "WMAPE", "coverage": f"inside the {level:g}% interval", "bias": "bias"}
    return [Figure(f"{best[name]:z.1f}%", label) for name, label in labels.items() if best[name] is not None]


def winner(result: Result) -> str:
    models = result.scores["overall"]["model"]
    return f"The {models[0]} model" + f" did best of {len(models)}" * (len(models) > 1)


def interval_verdict(coverage: float, level: float) -> Finding:
    text = f"{coverage:.1f}% of the counts fell inside the {level:g}% interval."
    if coverage < level - 5:
        return Finding("The intervals were too narrow", text, warning=True)
    return Finding("The intervals were cautious" if coverage > level + 5 else "The intervals held", text)


def lead_findings(verdicts: pl.DataFrame, case: str) -> list[Finding]:
    """Whether the first model's lead is beyond chance, from `leaderboard.gaps` over the cases: days or hubs."""
    if "verdict" not in verdicts.columns:
        return []
    rivals = dict(verdicts[1:].group_by("verdict").agg("model").iter_rows())
    said = {
        "worse": ("The lead is beyond chance", "Its lead over {} is larger than the noise from {} to {} (95% level)."),
        "within noise": ("Too close to call", "Its lead over {} is within the noise from {} to {}, and may be chance."),
        "better": ("The lead is in doubt", "On the mean of all, {} did better, beyond the noise from {} to {}."),
        "too few days": (
            "The lead may be chance",
            f"To tell it from {{}}, test on {FEWEST_DAYS} {{}}s or more.",
        ),
    }
    return [
        Finding(head, text.format(some(rivals[verdict]), case, case))
        for verdict, (head, text) in said.items()
        if verdict in rivals
    ]


def _verdicts(result: Result) -> pl.DataFrame:
    """The leaderboard or, for one model that beat the usual day, the same test against that."""
    overall = result.scores["overall"]
    if len(overall) > 1 or overall["model"][0] == BASELINE or (overall["skill"][0] or 0) <= 0:
        return overall
    assert result.past is not None
    day = (pl.col("time") - pl.duration(minutes=result.past.clock.day_starts)).dt.date().alias("day")
    own = score(result.table, day).filter(pl.col("skill") < 100).with_columns(error=pl.col("mae") * pl.col("rows"))
    usual = own.with_columns(pl.col("error") / (1 - pl.col("skill") / 100), model=pl.lit("the usual day"))
    verdicts = gaps(pl.concat([own, usual], how="vertical_relaxed"), overall["model"][0])
    return verdicts.sort(pl.col("model") == "the usual day")


def backtest_findings(result: Result) -> list[Finding]:
    best = result.scores["overall"].row(0, named=True)
    misses = _worst_misses(result, result.table.filter(model=best["model"]))
    text = f"It missed by {best['mae']:,.1f} passengers a slot on average"
    if best["model"] != BASELINE and abs(best["skill"] or 0) >= 0.5:
        text += f", {abs(best['skill']):.0f}% {'less' if best['skill'] > 0 else 'more'} than the usual day alone"
    found = [
        Finding(winner(result), f"{text}.", best["model"] != BASELINE and (best["skill"] or 0) <= -0.5),
        *([] if best["coverage"] is None else [interval_verdict(best["coverage"], result.level)]),
    ]
    found[1:1] = lead_findings(_verdicts(result), "day")
    steps = result.scores["step"].filter(model=best["model"])
    if len(steps) > 1:
        text = (
            f"MAE is {steps['mae'][0]:,.1f} for the next slot and {steps['mae'][-1]:,.1f} at {steps['step'][-1]} slots."
        )
        found.append(Finding("Looking further ahead", text))
    first, second, time, _, actual, forecast, *_ = misses.row(0)
    place = f"{first} to {second}" if result.job == "od" else f"{first} {second}"
    when = slot_names(np.array([moment(time)]), result.past.clock.width)[0]  # type: ignore[union-attr]
    return [*found, Finding("The worst miss", f"{place}, {when}: {actual:,.0f} counted, {forecast:,.0f} forecast.")]


def by_model(table: pl.DataFrame, models: pl.Series, x: str, y: Any, as_bars: bool = False) -> list[Spec]:
    """A trace for each model, in its own colour on every chart. `y` is a column, or several for the `error` control."""
    traces = []
    for index, model in enumerate(models):
        own = table.filter(model=model)
        values = own[y] if isinstance(y, str) else Pick([own[name] for name in y], "error")
        if as_bars:
            traces.append(bars(own[x], values, model, charts.colour(index)))
        else:
            traces.append(nth_line(index, own[x], values, model, dots=len(own) <= 40))
    return traces


def _errors(result: Result) -> Section:
    assert result.past is not None
    clock, models, measures = result.past.clock, result.scores["overall"]["model"], ("mae", "wmape", "bias")
    unit = charts.titled(Pick([f"MAE, passengers {per(clock.width)}", "WMAPE, %", "Bias, %"], "error"))

    def chart(title: str, table: pl.DataFrame, x: str, axis: Spec, half: bool = True) -> Chart:
        traces = by_model(table, models, x, measures, as_bars=axis["kind"] == "names")
        return Chart(title, traces, axes(axis, unit), height=280 if half else 440, half=half)

    steps = result.scores["step"]
    blocks: list[Chart | Table] = []
    if steps["step"].n_unique() > 1:
        blocks.append(chart("By step", steps, "step", charts.titled("Slots ahead", whole=True)))
    if not clock.daily:
        hours = score(result.table, pl.col("time").dt.hour().alias("hour"))
        # The small hours end the service day.
        hours = hours.with_columns(
            hour=(pl.col("hour").cast(pl.Int32) - clock.day_starts // 60) % 24 + clock.day_starts // 60
        )
        hours = hours.sort("hour").with_columns(
            hour=(pl.col("hour").cast(pl.Int64) * 3_600_000).cast(pl.Datetime("ms"))
        )
        blocks.append(chart("By hour", hours, "hour", charts.hours_axis()))
    days = score(result.table, (pl.col("time") - pl.duration(minutes=clock.day_starts)).dt.date().alias("day"))
    blocks.append(chart("By day", days, "day", charts.days_axis()))
    if result.scores["day_type"]["day_type"].n_unique() > 1:
        blocks.append(chart("By type of day", result.scores["day_type"], "day_type", names_axis("Type of day")))
    stations = result.scores["station"]
    key, labels = stations.columns[1], station_labels(result.past.context.network)
    stations = stations.with_columns(pl.col(key).cast(pl.String).replace(labels))
    worst = stations.filter(model=models[0]).sort("mae", descending=True).head(_SHOWN_STATIONS).select(key)
    title = f"By {key}" + f": the {len(worst)} with the largest MAE" * (len(worst) < stations[key].n_unique())
    blocks.append(
        chart(title, worst.join(stations, on=key, maintain_order="left"), key, names_axis(key.capitalize()), half=False)
    )
    return Section("errors", "Errors", blocks, [Control("error", "Measure", ["MAE", "WMAPE", "Bias"], "buttons")])


def coverage_charts(result: Result, groups: dict[str, str]) -> list[Chart | Table]:
    blocks: list[Chart | Table] = []
    for group, label in groups.items():
        table = result.scores[group]
        numeric = table[group].dtype.is_numeric() and table[group].n_unique() > 1
        traces = by_model(table, result.scores["overall"]["model"], group, "coverage", as_bars=not numeric)
        x = (
            charts.years_axis()
            if group == "year"
            else charts.titled(label, whole=True)
            if numeric
            else names_axis(label)
        )
        rule = marked(y=result.level, label=f"Promised: {result.level:g}%")
        layout = axes(x, charts.titled("Inside the interval, %", range=[0, 103]), "lowest", rules=[rule])
        blocks.append(Chart(f"Coverage by {label.lower()}", traces, layout, height=280, half=True))
    return blocks


def _beside_counts(result: Result, rows: pl.DataFrame, model: str) -> list[Section]:
    """Each slot's latest forecast."""
    latest = pl.col("cutoff") == pl.col("cutoff").max().over("time")
    rows = rows.filter(latest)
    if result.job == "od":
        ahead = Ahead.of(result, ["mean"], rows)
        return [pair_section(ahead, rows), *opening_sections(ahead, model)]
    ahead = Ahead.of(result, ["mean", "median", "lower", "upper"], rows)
    past, clock = ahead.past, ahead.past.clock
    room = max(24, REPORT.cells // ahead.grids["mean"][..., 0].size)
    # Slots between forecasts stay on the axis, as gaps.
    served = clock.open_positions(*(int(end) for end in clock.position(ahead.times[[0, -1]]) + np.arange(2)))
    served = served[-min(room, room if clock.daily else REPORT.line_days * clock.slots) :]
    times = clock.time(served)
    at = np.searchsorted(ahead.times, times)
    columns = {"forecast": "median", "lower": "lower", "upper": "upper"}
    values = {
        name: np.where(ahead.times[at] == times, ahead.grids[own][..., at], np.nan) for name, own in columns.items()
    }
    values["actual"] = ahead.stations.shaped(past.counts.at(served))
    picks = {name: Pick(rounded(array), "direction", "station") for name, array in values.items()}
    chart = forecast_chart(past, result.level, times[:0], times, picks, flow_unit(ahead, clock.width), height=380)
    note = f"The latest forecast that {model} made of each slot"
    note += f", for the last {len(times):,} slots." if times[0] > ahead.times[0] else "."
    return [
        Section("stations", "Stations", [chart], station_controls(ahead, {}), note),
        *opening_sections(ahead, model),
    ]


def _worst_misses(result: Result, rows: pl.DataFrame) -> pl.DataFrame:
    assert result.past is not None
    keys = ["origin", "destination"] if result.job == "od" else ["station", "direction"]
    day = (pl.col("time") - pl.duration(minutes=result.past.clock.day_starts)).dt.date()
    size = (pl.col("median") - pl.col("actual")).abs()
    worst = rows.drop_nulls("actual").top_k(5000, by=size).sort(size, descending=True).with_columns(day=day)
    worst = worst.unique([*keys, "day"], keep="first", maintain_order=True).head(15)
    labels = station_labels(result.past.context.network)
    return worst.select(
        *(pl.col(key).cast(pl.String).replace(FLOWS if key == "direction" else labels) for key in keys),
        "time",
        "step",
        pl.col("actual", "median", "lower", "upper").round(),
    ).rename({"actual": "counted", "median": "forecast"})


def _importance(result: Result) -> list[Section]:
    if "importance" not in result.details:
        return []
    table, blocks = result.details["importance"], []
    groups = [name for name in ("model", "reach") if name in table.columns]
    for key, own in table.group_by(groups, maintain_order=True):
        top = own.sort("importance", descending=True).head(_SHOWN_FEATURES)
        max_steps = {"near": "the next slots", "far": "further ahead"}
        title = ", ".join(max_steps.get(str(part), str(part)) for part in key if part)
        names = top["feature"].str.replace_all("_", " ")
        blocks.append(charts.ranking(title, names, top["importance"], "Share of the gain, %", len(top), half=True))
    note = "What the model leans on when it corrects the usual day."
    return [Section("importance", "Feature importance", [*blocks], note=note)]
