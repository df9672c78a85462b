"""Charts of new stations: what each is taken to be like, its expected day, and how it ramps up."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.report import charts
from paxcast.report.charts import INK, axes, band, iso, line, lists_by, rounded
from paxcast.report.grids import Ahead
from paxcast.report.maps import station_labels
from paxcast.report.page import Chart, Control, Pick, Section, Table
from paxcast.report.words import day_name, per

_SHOWN = 8


def opening_sections(ahead: Ahead, model: str | None = None) -> list[Section]:
    """`model` chooses among the models of a backtest."""
    details = {
        name: table.filter(pl.col("model") == model).drop("model") if model else table
        for name in ("new_stations", "borrowed", "ramp")
        if (table := ahead.result.details.get(name)) is not None
    }
    details = {name: table.filter(pl.col("station").is_in(ahead.stations.names)) for name, table in details.items()}
    if "new_stations" not in details or details["new_stations"].is_empty():
        return []
    names = details["new_stations"]["station"].cast(pl.String).to_list()
    places = [ahead.stations.names.index(name) for name in names]
    blocks: list[Chart | Table] = [*_expected_day(ahead, places)]
    if len(details.get("ramp", ())):
        ramp = lists_by(details["ramp"].sort("date"), "station", names, "new")
        traces = [
            line(ramp["date"], ramp["expected"], "Expected"),
            line(ramp["date"], ramp["actual"], "Counted", INK, width=1, dots=True),
        ]
        layout = axes(charts.days_axis(), "Entries per day")
        blocks.append(Chart("Ramp-up", traces, layout, height=300, half=True))
    if len(details.get("borrowed", ())):
        analogues = details["borrowed"].sort("weight", descending=True).group_by("station").head(_SHOWN)
        top = lists_by(analogues.select("station", "lender", weight=100 * pl.col("weight")), "station", names, "new")
        title = "The stations it borrows from"
        blocks.append(charts.ranking(title, top["lender"], top["weight"], "Weight, %", _SHOWN, half=True))
        if "correlation" in analogues.columns and analogues["correlation"].count():
            note = "Each analogue's counts, scaled to the same total, beside the new station's own."
            matches = analogues.drop_nulls("correlation").sort("station", "weight", descending=[False, True])
            labels = station_labels(ahead.past.context.network)
            matches = matches.with_columns(pl.col("station", "lender").cast(pl.String).replace(labels))
            blocks.append(Table("How well they match", matches.rename({"station": "new"}), note, by="new"))
    listed = details["new_stations"].rename({"daily_lower": "lower", "daily_upper": "upper"}, strict=False)
    blocks.append(Table("Type, and entries a day once mature", listed))
    control = Control("new", "New station", [ahead.stations.labels[place] for place in places])
    unopened = not (ahead.grids["mean"][:, places] > 0).any()
    note = "They open after this forecast ends. For their expected day, lengthen --horizon or give --opening-day."
    return [Section("new", "New stations", blocks, [control], note * unopened)]


def _expected_day(ahead: Ahead, places: list[int]) -> list[Chart]:
    """Each station's first whole day of the forecast, or its longest part of one."""
    clock, mean = ahead.past.clock, ahead.grids["mean"][:, places]
    if clock.daily or not (mean > 0).any():
        return []
    days, starts = np.unique(ahead.days, return_index=True)
    is_open = np.add.reduceat((mean > 0).any(0), starts, 1, dtype=int)
    chosen = days[(is_open >= 0.9 * is_open.max(1, keepdims=True)).argmax(1)]
    wanted = clock.time(chosen[:, None] * clock.slots + np.arange(clock.slots))
    at = np.searchsorted(ahead.times, wanted).clip(max=len(ahead.times) - 1)

    def day(column: str, side: int) -> Pick:
        values = ahead.grids[column][side][np.array(places)[:, None], at]
        return Pick(rounded(np.where(ahead.times[at] == wanted, values, np.nan)), "new")

    x, traces = iso(clock.minute_of_day), []
    for side, flow in enumerate(ahead.stations.flows):
        if "lower" in ahead.grids:
            traces += band(
                x,
                day("lower", side),
                day("upper", side),
                f"{ahead.result.level:g}% interval, {flow.lower()}",
                charts.colour(side),
            )
        traces.append(charts.nth_line(side, x, day("mean", side), flow))
    dates = Pick([day_name(clock.date(int(one))) for one in chosen], "new")
    layout = axes(charts.hours_axis(dates), f"Passengers {per(clock.width)}")
    return [Chart("The expected day", traces, layout, height=300, half=True)]
