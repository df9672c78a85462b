"""The page of a forecast or a backtest of weeks or months."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.periods import PeriodCounts, dates
from paxcast.core.result import Result
from paxcast.forecasting.budget import Members
from paxcast.forecasting.leaderboard import leaderboard
from paxcast.report import charts
from paxcast.report.backtest import (
    MEASURES,
    by_model,
    coverage_charts,
    interval_verdict,
    lead_findings,
    score_figures,
    winner,
)
from paxcast.report.page import Chart, Control, Figure, Finding, Page, Pick, Section, Table
from paxcast.report.words import FLOWS, about, counted

_YEARS_SHOWN = 6


def period_page(result: Result, title: str, subtitle: str) -> Page:
    assert result.history is not None
    unit = result.history.periods.unit
    if not result.scores:
        rows = result.details["totals"].filter(scope="network", period=unit)
        table = Table("", rows.select("start", "direction", "mean", "lower", "upper", "year_before", "change"))
        first = rows.filter(direction=rows["direction"][0])
        figures = [Figure(about(float(first["mean"].sum())), f"{_flow(result.job, first['direction'][0])} in all")]
        return Page(
            title,
            subtitle,
            [
                _by_member(result.history, result.details["totals"], result.level),
                Section("totals", f"The whole network, by {unit}", [table]),
            ],
            [],
            figures,
        )
    overall, steps = result.scores["overall"], result.scores["step"]
    axis = charts.titled(f"{unit.capitalize()}s ahead", whole=True)
    errors: list[Chart | Table] = [
        Chart(
            "By step",
            by_model(steps, overall["model"], "step", "wmape"),
            charts.axes(axis, "WMAPE, %"),
        ),
        *coverage_charts(result, {"step": f"{unit.capitalize()}s ahead"}),
    ]
    miss = (pl.col("median") - pl.col("actual")).abs()
    worst = result.table.filter(model=overall["model"][0]).drop_nulls("actual").sort(miss, descending=True).head(15)
    worst = worst.select(*result.history.keys.columns, "time", "step", "actual", "median", "lower", "upper")
    sections = [
        Section("leaderboard", "Leaderboard", [Table("", overall, MEASURES)]),
        Section("errors", "Errors", errors),
        Section("misses", "Worst misses", [Table("", result.labelled(worst))]),
    ]
    return Page(
        title, subtitle, sections, period_findings(result), score_figures(overall.row(0, named=True), result.level)
    )


def period_findings(result: Result) -> list[Finding]:
    if not result.scores:
        return []
    best = result.scores["overall"].row(0, named=True)
    text = f"Its forecasts were out by {best['wmape'] or 0:.1f}% of all passengers."
    if best["skill"] is not None:
        way = "less" if best["skill"] >= 0 else "more"
        text += f" That is {abs(best['skill']):.0f}% {way} error than repeating last year."
    verdict = [] if best["coverage"] is None else [interval_verdict(best["coverage"], result.level)]
    # Each period is one case of the test, as each day is for slots.
    verdicts = leaderboard(result.scores["overall"].select("model"), result.table, 0)
    lead = lead_findings(verdicts, "period")
    return [Finding(winner(result), text), *lead, *verdict]


def _flow(job: str, direction: str) -> str:
    return "trips" if job == "od" else FLOWS[direction]


def history_page(history: PeriodCounts, notes: list[str]) -> Page:
    first, last = dates(history.periods.starts[[0, -1]])
    subtitle = f"{counted(len(history.network), 'station')} by {history.periods.unit}, {first} to {last}."
    seen = ~np.isnan(history.values)
    gaps = (~seen & np.logical_or.accumulate(seen)).sum(0)
    lacking = history.keys.with_columns(missing=gaps).filter(pl.col("missing") > 0).sort("missing", descending=True)
    finding = Finding("No gaps", f"Each station has a count for every {history.periods.unit} since its first.")
    sections = [_by_member(history, None, 0)]
    if len(lacking):
        finding = Finding(counted(int(gaps.sum()), "missing count"), f"Most are at {lacking[0, 0]}.", warning=True)
        sections.append(Section("gaps", "Gaps", [Table("", lacking.head(50))]))
    return Page("A look at the data", subtitle, sections, [finding], notes=notes)


def _by_member(history: PeriodCounts, totals: pl.DataFrame | None, level: float) -> Section:
    """The network, each line and each station: its counts, then any forecast."""
    members = Members(history.network, history.keys)
    names = members.names
    sides, unit = names["direction"].unique(maintain_order=True), history.periods.unit
    shown = slice(None if totals is None else -round(_YEARS_SHOWN * history.periods.per_year), None)
    values = history.values[shown]

    def pick(values: np.ndarray) -> Pick:
        by_member = values.reshape(-1, len(names)).T.reshape(len(sides), len(names) // len(sides), -1)
        return Pick(charts.rounded(by_member), "direction", "station")

    sums = np.where(~np.isnan(values) @ members, np.nan_to_num(values) @ members, np.nan)
    traces = [charts.line(dates(history.periods.starts[shown]), pick(sums), "Counted", charts.INK)]
    if totals is not None:
        rows = totals.filter(period=unit)
        coming, (lower, upper, mean) = (
            rows["start"].unique().sort(),
            (pick(rows[name].to_numpy()) for name in ("lower", "upper", "mean")),
        )
        traces += [*charts.band(coming, lower, upper, f"{level:g}% interval"), charts.line(coming, mean, "Forecast")]
    own = names.filter(direction=sides[0]).rows()
    labels = [
        {"network": "The whole network", "line": f"Line {name}"}.get(scope, history.network.label(name))
        for scope, name, _ in own
    ]
    flows = [_flow(history.job, side).capitalize() for side in sides]
    controls = [Control("station", "Station", labels), Control("direction", "Direction", flows, "buttons")]
    layout = charts.axes(charts.days_axis(unit), f"Passengers a {unit}")
    return Section("stations", f"By {unit}", [Chart("", traces, layout, height=380)], controls)
