"""Loads along the lines: their chart, and the fullest section in words."""

from __future__ import annotations

import math

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, moments
from paxcast.report import charts
from paxcast.report.charts import BLUE, COLOURS, INK, axes, bars, line, names_axis
from paxcast.report.grids import Ahead, pooled
from paxcast.report.maps import along_links, station_labels
from paxcast.report.page import Chart, Control, Finding, Pick, Section, Table
from paxcast.report.settings import REPORT
from paxcast.report.words import about, counted, per, slot_names

_ENDS = ("from_station", "to_station")


def _hourly(ahead: Ahead) -> pl.DataFrame | None:
    """The loads by the hour, as capacities are, and under the stations' names."""
    loads, clock = ahead.result.details.get("loads"), ahead.past.clock
    if loads is None or loads.is_empty():
        return None
    slots = 1 if clock.daily else 60 / clock.width
    loads = loads.with_columns(
        pl.col(_ENDS).cast(pl.String).replace(station_labels(ahead.past.context.network)),
        pl.col("line").cast(pl.String).fill_null("All sections"),
        pl.selectors.by_name("passengers", "lower", "upper", require_all=False) * slots,
    )
    return loads if "capacity" in loads.columns else loads.with_columns(capacity=pl.lit(None, pl.Float64))


def _fullest(loads: pl.DataFrame) -> pl.DataFrame:
    """Each section at its fullest slot, the fullest first."""
    by = "load_factor" if "load_factor" in loads.columns else "passengers"
    ranked = loads.sort(by, descending=True, nulls_last=True, maintain_order=True)
    return ranked.unique([*_ENDS, "line"], keep="first", maintain_order=True)


def load_findings(ahead: Ahead) -> list[Finding]:
    """The fullest section, and the trains that it needs."""
    if (loads := _hourly(ahead)) is None:
        return []
    clock, fullest = ahead.past.clock, _fullest(loads)
    top = fullest.row(0, named=True)
    text = f"{top['from_station']} to {top['to_station']}, {slot_names(moments(fullest['time'][:1]), clock.width)[0]}: "
    text += f"{about(top['passengers'])} passengers {per(DAY if clock.daily else 60)}"
    if top.get("upper") is not None:
        text += f" ({about(top['lower'])} to {about(top['upper'])})"
    if top.get("load_factor") is not None:
        text += f", {top['load_factor']:.0%} of its capacity"
    if "trains_per_hour" not in top:
        text += ". For the trains that it needs, add --train-capacity."
    elif clock.daily:
        text += f". It needs {counted(top['trains_needed'], 'train')} that day."
    else:
        text += f". It needs {counted(math.ceil(top['trains_per_hour']), 'train')} an hour."
    over = loads.filter(pl.col("load_factor") > 1) if "load_factor" in top else loads.clear()
    if over.is_empty():
        return [Finding("The fullest section", text, choose={"line": top["line"]})]
    excess = float((over["passengers"] * (1 - 1 / over["load_factor"])).sum()) * (
        1 if clock.daily else clock.width / 60
    )
    head = f"{counted(over.n_unique(_ENDS), 'section')} over capacity"
    return [Finding(head, f"The fullest is {text}", True, {"line": top["line"]}, excess)]


def loads_section(ahead: Ahead) -> list[Section]:
    if (loads := _hourly(ahead)) is None:
        return []
    clock = ahead.past.clock
    lines = {str(name): part for (name,), part in loads.group_by("line", maintain_order=True)}
    starts, width = pooled(ahead.times, clock, min(200, max(1, REPORT.cells * len(ahead.times) // len(loads))))
    unit = f"Passengers {per(DAY if clock.daily else 60)}"
    names, flows, limits, tops = [], [], [], []
    for part in lines.values():
        sections, grid, capacity = _along_line(part, ahead.times)
        # Trains are planned for the fullest slot, so that stands for a run of them.
        grid = np.fmax.reduceat(grid, starts).round()
        names.append(sections)
        flows.append(grid)
        limits.append(np.full_like(capacity, np.nan) if clock.daily else capacity)
        tops.append([0, 1.08 * max(1, np.nanmax(np.append(grid, limits[-1])))])
    x = Pick(names, "line")
    traces = [
        bars(x, Pick([grid[:, way] for grid in flows], "line", "loaded"), name, tint)
        for way, (name, tint) in enumerate((("Left to right", BLUE), ("Right to left", COLOURS[1])))
    ]
    if any(np.isfinite(limit).any() for limit in limits):
        traces.append(line(x, Pick(limits, "line"), "Capacity", INK, "dash", step=True, told=False))
    layout = axes(names_axis("Section"), charts.titled(unit, range=Pick(tops, "line")))
    fullest, has_capacity = _fullest(loads).head(10), "load_factor" in loads.columns
    table = fullest.select(
        *_ENDS,
        "line",
        "time",
        pl.col("passengers").round().alias(unit),
        pl.selectors.by_name("lower", "upper", require_all=False).round(),
        *([(100 * pl.col("load_factor")).round().alias("% of capacity")] if has_capacity else []),
        pl.selectors.by_name("trains_per_hour", require_all=False),
    )
    peak = np.searchsorted(ahead.times[starts], moments(fullest["time"])[0], "right") - 1
    controls = [
        Control(
            "line",
            "Line",
            list(lines),
            "buttons" if len(lines) <= 8 else "search",
            list(lines).index(fullest["line"][0]),
        ),
        Control("loaded", "Time", slot_names(ahead.times[starts], width), "slider", peak),
    ]
    note = "" if has_capacity else "To see loads against capacity, add a capacity column to --links. "
    note += "Each step shows its fullest slot." * (width != clock.width)
    blocks: list[Chart | Table] = [Chart("", traces, layout, height=420), Table("The fullest sections", table)]
    if "estimated" in loads.columns and loads["estimated"].any():
        note = f"Estimated from entries and exits, with no OD counted. {note}"
    return [Section("loads", "Section loads", blocks, controls, note), *_shuttle_section(ahead)]


def _shuttle_section(ahead: Ahead) -> list[Section]:
    """With a section shut: the buses that it needs at its busiest, and the trips that it upsets most."""
    details, labels = ahead.result.details, station_labels(ahead.past.context.network)
    names = pl.selectors.by_name(*_ENDS, "origin", "destination", require_all=False).cast(pl.String).replace(labels)
    blocks: list[Chart | Table] = []
    if len(shuttle := details.get("shuttle", pl.DataFrame())):
        busiest = shuttle.sort("passengers", descending=True).unique(_ENDS, keep="first", maintain_order=True)
        blocks.append(Table("The shuttle at its busiest", busiest.with_columns(names)))
    if len(trips := details.get("disrupted", pl.DataFrame())):
        largest = trips.sort("trips", descending=True).head(REPORT.table_rows)
        blocks.append(Table("The trips that it upsets most", largest.with_columns(names)))
    return [Section("shuttle", "A section shut", blocks)] * bool(blocks)


def _along_line(loads: pl.DataFrame, times: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """One line's sections from end to end: their names, passengers [time, way, section], and capacity."""
    stations = pl.concat([loads["from_station"], loads["to_station"]]).unique(maintain_order=True)
    start, end = (
        loads[name].cast(pl.Enum(stations)).to_physical().to_numpy() for name in ("from_station", "to_station")
    )
    linked = np.zeros((len(stations), len(stations)), bool)
    linked[start, end] = linked[end, start] = True
    order = along_links(linked)
    start, end = np.argsort(order)[start], np.argsort(order)[end]
    sections, section = np.unique(np.maximum(start, end) * len(order) + np.minimum(start, end), return_inverse=True)
    grid, capacity = np.full((len(times), 2, len(sections)), np.nan), np.full(len(sections), np.nan)
    grid[np.searchsorted(times, moments(loads["time"])), (start > end).astype(int), section] = loads["passengers"]
    np.fmin.at(capacity, section, loads["capacity"].cast(pl.Float64).to_numpy())
    far, near = (stations.gather(order[ends]) for ends in np.divmod(sections, len(order)))
    return (near + " – " + far).to_list(), grid, capacity
