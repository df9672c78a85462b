"""The page of a forecast or backtest of yearly volumes."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.result import Result
from paxcast.models.annual.design import DIRECTIONS, FIGURES
from paxcast.report import charts
from paxcast.report.backtest import (
    MEASURES,
    by_model,
    coverage_charts,
    interval_verdict,
    score_figures,
    whole_axis,
    winner,
)
from paxcast.report.charts import INK, ORANGE, Spec, axes, band, colour, line, lists_by, names_axis, nth_line
from paxcast.report.page import Chart, Control, Figure, Finding, Page, Section, Table
from paxcast.report.words import about

VOLUME = charts.titled("Passengers per year", hoverformat=",.4r")
_RMSE = pl.col("oob_mse").sqrt().alias("rmse")
_SHOWN_INDICATORS, _TOLD = 12, 5


def annual_page(result: Result, title: str, subtitle: str) -> Page:
    hubs, findings = _largest_first(result), annual_findings(result)
    control = Control("hub", "Hub", hubs)
    explained = _indicators(result, hubs)
    sections = [Section("hubs", "Hubs" if len(hubs) > 1 else "Passengers", [_fan(result, hubs)], [control])]
    note = "--model random-forest adds its out-of-bag errors." * ("oob_by_trees" not in result.details)
    sections += [Section("indicators", "Indicators", explained, [control], note)] * bool(explained)
    if not result.scores:
        return Page(title, subtitle, [*sections, _figures(result, hubs)], findings)
    best = result.scores["overall"].row(0, named=True)
    figures = score_figures(best, result.level)
    if (typical := best["median_hub_mape"]) is not None:
        figures.insert(0, Figure(f"{typical:.1f}%", "MAPE of the median hub"))
    leaderboard = Section("leaderboard", "Leaderboard", [Table("", result.scores["overall"], MEASURES)])
    groups = {"step": "Years ahead"} | ({"year": "Year"} if result.table["base_year"].n_unique() > 1 else {})
    coverage = Section("coverage", "Intervals", coverage_charts(result, groups))
    return Page(title, subtitle, [leaderboard, _errors(result), coverage, *sections], findings, figures)


def annual_findings(result: Result) -> list[Finding]:
    if not result.scores:
        return _growth(result, _largest_first(result))
    best = result.scores["overall"].row(0, named=True)
    found = [interval_verdict(best["coverage"], result.level)]
    if (typical := best["median_hub_mape"]) is not None:
        found.insert(0, Finding(winner(result), f"It missed the median hub's passengers by {typical:.1f}% on average."))
    return found


def _largest_first(result: Result) -> list[str]:
    sizes = result.table.group_by(pl.col("hub").cast(pl.String)).agg(pl.col("median").mean())
    return sizes.sort("median", "hub", descending=[True, False])["hub"].to_list()


def history_line(history: pl.DataFrame, hubs: list[str]) -> Spec:
    """Years without a figure are gaps."""
    years = history.group_by("hub").agg(year=pl.int_range(pl.col("year").min(), pl.col("year").max() + 1))
    history = years.explode("year").join(history, on=["hub", "year"], how="left").sort("year")
    own = lists_by(history.select("hub", "year", "passengers"), "hub", hubs)
    return line(own["year"], own["passengers"], "Counted", INK, width=1.4, mode="lines+markers", marker={"size": 4})


def _fan(result: Result, hubs: list[str]) -> Chart:
    table, key = result.table, "model" if result.scores else "scenario"
    names = result.scores["overall"]["model"] if result.scores else table[key].unique(maintain_order=True)
    if result.scores:
        table = table.filter(pl.col("step") == pl.col("step").min().over("hub", "year", "model"))
    # The fan opens from the last count.
    hinge = result.details["history"].filter(pl.col("year") == table["year"].min() - 1)  # type: ignore[operator]
    hinge = hinge.select("hub", "year", **dict.fromkeys(("median", "lower", "upper"), "passengers"))
    shades, lines = [], []
    for index, name in enumerate(names):
        rows = table.filter(pl.col(key) == name).sort("year").select("hub", "year", "median", "lower", "upper")
        own = lists_by(pl.concat([hinge, rows], how="vertical_relaxed"), "hub", hubs)
        label = "Forecast" if len(names) == 1 else name
        lines.append(nth_line(index, own["year"], own["median"], label, mode="lines+markers", marker={"size": 4}))
        if not result.scores or index == 0:
            label = f"{result.level:g}% interval" + f", {name}" * (len(names) > 1)
            shades += band(own["year"], own["lower"], own["upper"], label, colour(index), legendrank=2000)
    traces = [*shades, history_line(result.details["history"], hubs), *lines]
    if len(discounted := result.details.get("discounted", pl.DataFrame())):
        odd = lists_by(discounted.select("hub", "year", "passengers", "reason").unique().sort("year"), "hub", hubs)
        marker = {"symbol": "circle-open", "size": 11, "color": ORANGE, "line": {"width": 2}}
        dots: Spec = {"mode": "markers", "marker": marker, "text": odd["reason"], "hovertemplate": "%{text}"}
        traces.append(line(odd["year"], odd["passengers"], "Discounted", **dots))
    return Chart("", traces, axes(charts.titled("Year", tickformat="d"), VOLUME), height=400)


def _growth(result: Result, hubs: list[str]) -> list[Finding]:
    counted = result.details["history"].filter(pl.col("passengers") > 0).sort("year").group_by("hub").last()
    last = result.table.filter(pl.col("year") == pl.col("year").max()).join(counted, on="hub", suffix="_counted")
    last = last.with_columns(pl.col("hub").cast(pl.Enum(hubs))).sort("hub", maintain_order=True)
    found = []
    for row in last.head(max(_TOLD, last["scenario"].n_unique())).iter_rows(named=True):
        growth = (row["median"] / row["passengers"]) ** (1 / (row["year"] - row["year_counted"])) - 1
        head = row["hub"] + f", {row['scenario']}" * (last["scenario"].n_unique() > 1)
        text = (
            f"{about(row['median'])} passengers in {row['year']} ({about(row['lower'])} to {about(row['upper'])}), "
            f"from {about(row['passengers'])} in {row['year_counted']}: {growth:+.1%} a year."
        )
        found.append(Finding(head, text, choose={"hub": row["hub"]} if len(hubs) > 1 else {}))
    return found


def _figures(result: Result, hubs: list[str]) -> Section:
    table = result.table.drop("base_year", "step", "model", "mean").rename({"median": "passengers"})
    note = "The last year. --out writes them all." * (len(table) > 60)
    if note:
        table = table.filter(pl.col("year") == pl.col("year").max())
    table = table.sort(pl.col("hub").cast(pl.Enum(hubs)), maintain_order=True).head(1000)
    design, keys = pl.selectors.starts_with(*FIGURES), ("hub", "year", "scenario")
    by_direction = pl.selectors.ends_with(*DIRECTIONS)
    parts = {"Design figures": design - by_direction, "By direction": by_direction}
    extra = [Table(title, table.select(*keys, part)) for title, part in parts.items() if table.select(part).width]
    return Section("figures", "Figures", [Table("", table.drop(design), note), *extra])


def _indicators(result: Result, hubs: list[str]) -> list[Chart | Table]:
    blocks: list[Chart | Table] = []
    details = {name: table for name, table in result.details.items() if len(table)}
    tables = details["importance"].group_by("model", maintain_order=True) if "importance" in details else ()
    for (model,), table in tables:
        top = table.sort("importance", descending=True, nulls_last=True).group_by("hub").head(_SHOWN_INDICATORS)
        own = lists_by(top.select("hub", "indicator", "importance"), "hub", hubs)
        unit = "Rise in out-of-bag error if shuffled, %" if model == "random-forest" else "Share of their effect, %"
        rows = min(_SHOWN_INDICATORS, table["indicator"].n_unique())
        blocks.append(charts.ranking(f"Importance, {model}", own["indicator"], own["importance"], unit, rows))
    if "elasticities" in details:
        note = "The percent change in passengers when the indicator is 1% above its projected path."
        blocks.append(Table("Elasticities", details["elasticities"].drop_nulls("elasticity"), note))
    error = charts.titled("Out-of-bag RMSE, passengers", hoverformat=",.4r", rangemode="normal")
    if "oob_by_trees" in details:
        table = details["oob_by_trees"].sort("features_per_split", "trees")
        tried = table["features_per_split"].unique().sort()
        traces = []
        for index, features in enumerate(tried.gather_every(-(-len(tried) // 5))):
            own = lists_by(table.filter(features_per_split=features).select("hub", "trees", _RMSE), "hub", hubs)
            traces.append(nth_line(index, own["trees"], own["rmse"], f"{features} per split"))
        blocks.append(Chart("Out-of-bag error by trees", traces, axes("Trees", error, showlegend=True), half=True))
    if "oob_by_indicators" in details:
        table = details["oob_by_indicators"].sort("indicators").select("hub", "indicators", "added", _RMSE, "chosen")
        own, chosen = (lists_by(rows, "hub", hubs) for rows in (table, table.filter("chosen")))
        star: Spec = {"mode": "markers", "marker": {"symbol": "star", "size": 14, "color": ORANGE}, "hoverinfo": "skip"}
        traces = [
            line(own["indicators"], own["rmse"], "Error", mode="lines+markers", hovertext=own["added"]),
            line(chosen["indicators"], chosen["rmse"], "Chosen", **star),
        ]
        layout = axes(whole_axis("Indicators kept", table["indicators"]), error)
        blocks.append(Chart("Out-of-bag error by indicators kept", traces, layout, half=True))
    return blocks


def _errors(result: Result) -> Section:
    errors, models = result.details["errors"], result.scores["overall"]["model"]
    boxes = [
        {"type": "box", "y": errors.filter(model=model)["error"].to_numpy(), "name": model}
        | {"marker": {"color": colour(index), "size": 3}, "hoverinfo": "y"}
        for index, model in enumerate(models)
    ]
    # One hub that is out tenfold would flatten every box.
    cut = {"range": np.quantile(errors["error"], [0.02, 0.98]) + np.array([-5, 5])} if len(errors) > 100 else {}
    y = charts.titled("Forecast above or below the count, %", **cut)
    layout = axes(names_axis(), y, hovermode="closest", showlegend=False)
    note = "A box holds the middle half of the errors." + " The furthest are off the scale." * bool(cut)
    steps = result.scores["step"]
    by_step = axes(whole_axis("Years ahead", steps["step"]), "WMAPE, %", showlegend=True)
    blocks: list[Chart | Table] = [
        Chart("Each model's errors", boxes, layout, note, half=True),
        Chart("By years ahead", by_model(steps, models, "step", "wmape"), by_step, half=True),
    ]
    return Section("errors", "Errors", blocks)
