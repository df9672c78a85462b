"""Charts of stations: one at a time, all in a heat map, and on the network."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import DAY
from paxcast.core.past import Past
from paxcast.models.arrays import divide
from paxcast.report import charts
from paxcast.report.charts import BLUE, GREY, INK, axes, band, iso, line, names_axis, rounded, shades
from paxcast.report.grids import Ahead, last_served, pooled, run_means, usual_on
from paxcast.report.maps import network_map
from paxcast.report.page import Chart, Control, Pick, Section, Table
from paxcast.report.settings import REPORT
from paxcast.report.words import counted, per, slot_names

_APART = 50
"""The percent from usual at which the colours end."""


def forecast_chart(
    past: Past, level: float, before: np.ndarray, times: np.ndarray, picks: dict[str, Pick], unit: Any, **more: Any
) -> Chart:
    """`actual` runs from the times `before` as far as it goes, `usual` over all, and the estimates over `times`."""
    width, every = past.clock.width, np.concatenate([before, times])
    x, ahead = iso(every), iso(times)
    testing = not len(before)
    traces = [
        line(x, picks["actual"], "Counted", INK, width=1.4, told=testing),
        *([line(x, picks["usual"], "Usual day", GREY, "dot", 1.6, told=False)] if "usual" in picks else []),
        line(ahead, picks["forecast"], "Forecast", BLUE, dots=len(times) <= 31),
        *band(ahead, picks["lower"], picks["upper"], f"{level:g}% interval"),
    ]
    layout = axes(charts.time_axis(every, width), charts.titled(unit), rules=[charts.marked(ahead[0])] * (not testing))
    return Chart(more.pop("title", ""), traces, layout, **more)


def history_length(past: Past, steps: int) -> int:
    """Slots of history to draw before a forecast: enough to judge it by, and not so many as to squeeze it."""
    if past.clock.daily:
        return int(np.clip(2 * steps, 56, 364))
    return int(past.clock.slots * np.clip(steps // past.clock.slots + 1, 1, 2))


def station_section(ahead: Ahead, start: dict[str, str]) -> Section:
    past, stations = ahead.past, ahead.stations
    clock, room = past.clock, max(24, REPORT.cells // ahead.grids["mean"][..., 0].size)
    positions = last_served(past, past.cutoff, min(history_length(past, len(ahead.times)), room // 2))
    shown = min(len(ahead.times), room - len(positions), room if clock.daily else REPORT.line_days * clock.slots)
    values = {name: ahead.grids[name][..., :shown] for name in ("median", "lower", "upper", "usual")}
    values["forecast"] = values.pop("median")
    values["actual"] = stations.shaped(past.counts.at(positions))
    values["usual"] = np.concatenate([stations.shaped(usual_on(past, positions)), values["usual"]], 2)
    picks = {name: Pick(rounded(array), "direction", "station") for name, array in values.items()}
    cut = f"The first {shown:,} of {len(ahead.times):,} slots. --out writes them all." * (shown < len(ahead.times))
    unit, before = flow_unit(ahead, clock.width), clock.time(positions)
    blocks: list[Chart | Table] = [
        forecast_chart(past, ahead.result.level, before, ahead.times[:shown], picks, unit, note=cut, height=380)
    ]
    if not clock.daily and ahead.days[-1] - ahead.days[0] >= 3:
        blocks.append(_daily_totals(ahead, room))
    return Section("stations", "Stations", blocks, station_controls(ahead, start))


def station_controls(ahead: Ahead, start: dict[str, str]) -> list[Control]:
    """They start on the station that is most in the news, or else the busiest."""
    stations = ahead.stations
    if not start:
        return [stations.search(int(np.nansum(ahead.grids["mean"], (0, 2)).argmax())), stations.direction()]
    side = stations.flows.index(start["direction"])
    return [stations.search(stations.labels.index(start["station"])), stations.direction(side)]


def flow_unit(ahead: Ahead, width: int) -> Pick:
    return Pick([f"{flow} {per(width)}" for flow in ahead.stations.flows], "direction")


def _daily_totals(ahead: Ahead, room: int) -> Chart:
    totals = ahead.result.details["totals"].filter(scope="station")
    period = "day" if totals["start"].n_unique() <= room else "month"
    totals, stations = totals.filter(pl.col("name").is_in(ahead.stations.names), period=period), ahead.stations
    if period == "day":
        # Part of a day would look like a fall.
        clock = ahead.past.clock
        served = clock.is_open(int(ahead.days[0]), int(ahead.days[-1]) + 1).sum(1)
        day = totals["start"].to_physical().to_numpy() - clock.first_day - ahead.days[0]
        totals = totals.filter(pl.col("slots") >= 0.9 * served[day])
    starts = totals["start"].unique().sort()
    place = (
        (totals["direction"] != stations.directions[0]).to_numpy().astype(int),
        totals["name"].cast(pl.Enum(stations.names)).to_physical().to_numpy(),
        starts.search_sorted(totals["start"]).to_numpy(),
    )
    picks = {}
    for name in ("mean", "lower", "upper"):
        grid = np.full((len(stations.directions), len(stations.names), len(starts)), np.nan)
        grid[place] = totals[name].to_numpy()
        picks[name] = Pick(grid.round(), "direction", "station")
    traces = band(starts, picks["lower"], picks["upper"], f"{ahead.result.level:g}% interval")
    traces.append(line(starts, picks["mean"], "Forecast", dots=True))
    unit = Pick([f"{flow} per {period}" for flow in stations.flows], "direction")
    layout = axes(charts.days_axis(), charts.titled(unit))
    return Chart(
        f"Totals by {period}", traces, layout, "The first and last may be parts of a month." * (period == "month"), 280
    )


def overview_sections(ahead: Ahead) -> list[Section]:
    """The heat map and the map, which share their numbers."""
    past, stations, clock = ahead.past, ahead.stations, ahead.past.clock
    starts, width = pooled(ahead.times, clock, min(240, max(24, REPORT.cells // 2 // ahead.grids["mean"][..., 0].size)))
    mean, usual = (run_means(ahead.grids[name].T, starts).transpose(2, 1, 0) for name in ("mean", "usual"))
    # A few passengers either way are no departure, whatever their percent.
    apart = np.where(usual > 0, 100 * divide(mean - usual, np.maximum(usual, 20)), np.nan).round()
    mean, times = rounded(mean), ahead.times[starts]
    pooling = "" if width == clock.width else f" Slots are averaged, to {counted(len(starts), 'step')}."
    unit, versus = flow_unit(ahead, clock.width), "% above or below the usual day"
    most = float(np.nanquantile(mean, 0.995)) or 1
    colours = Pick([shades(unit, 0, most), shades(versus, -_APART, _APART, charts.LESS_OR_MORE)], "measure")
    heat = charts.heat_map(
        "",
        {"kind": "dates" if width >= DAY else "slots", "title": "", "values": iso(times)},
        names_axis("Station", values=stations.labels),
        Pick(np.stack([mean, apart]), "measure", "direction"),
        colours,
        height=int(np.clip(110 + 14 * len(stations.names), 220, 640)),
        click="station",
    )
    measure = Control("measure", "Measure", ["Passengers", "Against usual"], "buttons")
    ordered = "in order along the lines" if past.context.network.linked.any() else "busiest first"
    note = f"A row for each station, {ordered}.{pooling}" + " Click one to see it alone." * (not past.counts.pairs)
    sections = [Section("heat", "Heat map", [heat], [stations.direction(), measure], note)]
    by_time = np.stack([mean, apart]).transpose(0, 1, 3, 2)
    sizes, tints = Pick(by_time[0], "direction", "time"), Pick(by_time, "measure", "direction", "time")
    if chart := network_map(past, stations.names, sizes, np.nanmax(mean), tints, colours, unit):
        slider = Control("time", "Time", slot_names(times, width), "slider", int(np.nansum(mean[0], 0).argmax()))
        note = f"A circle's area is its passengers: the largest is {np.nanmax(mean):,.0f} {per(clock.width)}.{pooling}"
        sections.append(Section("map", "Map", [chart], [stations.direction(), measure, slider], note))
    return sections
