"""A planner's tables, for the summary, the page and the workbook: the budget, scenarios, shifts and capacity."""

from __future__ import annotations

import polars as pl

from paxcast.core.result import Result
from paxcast.report.page import Finding, Section, Table
from paxcast.report.words import FLOWS, about, counted, day_name

_SHOWN = 12
_BUDGET_DAYS = 28
"""A shorter forecast shows no budget, though its totals have one."""


def planning_tables(result: Result) -> dict[str, tuple[str, pl.DataFrame]]:
    """By key, each with its title."""
    if result.job == "annual" or "totals" not in result.details:
        return {}
    totals, tables = result.details["totals"].filter(scope="network"), {}
    base = result.base.details["totals"].filter(scope="network")
    if _days(result) >= _BUDGET_DAYS:
        for period in ("year", "quarter"):
            rows = base.filter(period=period).drop_nulls("total")
            rows = rows.select(
                "start",
                "direction",
                pl.col("so_far").round().cast(pl.Int64),
                pl.col("mean").alias("to_come"),
                "total",
                pl.col("total_lower", "total_upper").name.replace("total_", ""),
                pl.selectors.by_name("workday", require_all=False),
                pl.col("change").alias("change_%"),
            )
            tables[f"{period}s"] = f"The whole network, by {period}", rows.head(2 * _SHOWN)
    if "scenario" in totals.columns:
        period = "year" if _days(result) > 366 else "month" if _days(result) > 15 or result.history else "day"
        rows = totals.filter(period=period).select("start", "direction", "scenario", "mean", "lower", "upper")
        change = 100 * (pl.col("mean") / pl.col("mean").first().over("start", "direction") - 1)
        tables["scenarios"] = (
            f"Scenarios, by {period}",
            rows.with_columns(change.fill_nan(None).alias("against_base_%"))
            .sort("start", maintain_order=True)
            .head(6 * _SHOWN),
        )
    if "shift" in base.columns:
        rows = base.filter(period="shift").sort("start", maintain_order=True)
        tables["shifts"] = (
            "The whole network, by shift",
            rows.select("start", "shift", "direction", "mean", "lower", "upper").head(2 * _SHOWN),
        )
    if "over_capacity" in result.details:
        tables["capacity"] = (
            "Slots that may pass capacity",
            result.base.details["over_capacity"].rename({"chance": "chance_%"}).head(_SHOWN),
        )
    return {key: (title, result.labelled(table)) for key, (title, table) in tables.items() if len(table)}


def _days(result: Result) -> int:
    return result.table.select((pl.max("time") - pl.min("cutoff")).dt.total_days() + 1).item() + 28 * bool(
        result.history
    )


def planning_sections(result: Result) -> list[Section]:
    return [Section(key, title, [Table("", table)]) for key, (title, table) in planning_tables(result).items()]


def planning_findings(result: Result) -> list[Finding]:
    tables, found = planning_tables(result), []
    if "capacity" in tables:
        every, worst = result.base.details["over_capacity"], tables["capacity"][1].row(0, named=True)
        text = (
            f"The likeliest is {worst['station']}'s {FLOWS[worst['direction']]} on {day_name(worst['time'])} at "
            f"{worst['time']:%H:%M}: {about(worst['median'])} expected, room for {about(worst['capacity'])}, and a "
            f"{min(worst['chance_%'], 99):.0f}% chance of more."
        )
        found.append(
            Finding(f"{counted(every['station'].n_unique(), 'station')} may pass capacity", text, warning=True)
        )
    if "years" in tables:
        years = tables["years"][1]
        for row in years.filter(direction=years["direction"][0]).head(3).iter_rows(named=True):
            change = "" if row["change_%"] is None else f" That is {row['change_%']:+z.1f}% on the year before."
            flow = "trips" if result.job == "od" else FLOWS[row["direction"]]
            text = f"{about(row['total'])} {flow}, between {about(row['lower'])} and {about(row['upper'])}.{change}"
            found.append(Finding(f"The year from {row['start'].day} {row['start']:%B %Y}", text))
    return found
