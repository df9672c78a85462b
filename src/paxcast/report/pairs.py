"""Charts of origin-destination forecasts: the matrix, single pairs, and loads along the lines."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, moments
from paxcast.models.arrays import zeroed
from paxcast.report import charts
from paxcast.report.charts import BLUE, COLOURS, INK, axes, bars, iso, line, names_axis, rounded, shades
from paxcast.report.grids import CELLS, Ahead, last_served, lay_out, pooled, run_means
from paxcast.report.maps import along_links, station_labels
from paxcast.report.page import Chart, Control, Pick, Section, Table
from paxcast.report.stations import forecast_chart
from paxcast.report.words import counted, per, slot_names

MATRIX_STATIONS, MOST_PAIRS, PAIR_SLOTS = 100, 10_000, 96


def matrix_section(ahead: Ahead) -> Section:
    past, size = ahead.past, len(ahead.past.counts.stations)
    trips = lay_out(ahead.result.table, past, ahead.times, ["mean"])["mean"].reshape(-1, size, size)
    totals = np.nansum(trips, 0)
    volumes = totals.sum(0) + totals.sum(1)
    order = along_links(past.context.network.linked)
    order = order[np.isin(order, np.argsort(-volumes)[:MATRIX_STATIONS])]
    starts, width = pooled(ahead.times, past.clock, min(200, 2 * CELLS // len(order) ** 2))
    matrix = rounded(run_means(trips[:, order[:, None], order], starts))
    labels = np.array(list(station_labels(past.context.network).values()))
    unit = f"Trips {per(past.clock.width)}"
    heat = charts.heat_map(
        "",
        names_axis("Destination", labels=labels[order], tickfont={"size": 10}),
        names_axis("Origin", labels=labels[order], tickfont={"size": 10}),
        Pick(matrix, "slot"),
        shades(unit, 0, float(np.nanquantile(np.fmax.reduce(matrix), 0.99)) or 1),
        "%{y} → %{x}",
        height=620,
    )
    origin, destination = np.divmod(np.argsort(-totals, None, kind="stable")[:15], size)
    busiest: charts.Spec = {"origin": labels[origin], "destination": labels[destination]}
    busiest |= {"trips_in_the_forecast": totals[origin, destination].round()}
    own = zeroed(trips[:, origin, destination])
    busiest |= {
        "busiest_slot": slot_names(ahead.times[own.argmax(0)], past.clock.width),
        "trips_then": own.max(0).round(),
    }
    note = f"The {len(order)} busiest of {size} stations. " * (len(order) < size)
    note += f"Slots are averaged, to {counted(len(starts), 'step')}." * (width != past.clock.width)
    names = slot_names(ahead.times[starts], width)
    slider = Control("slot", "Time", names, "slider", int(np.nansum(matrix, (1, 2)).argmax()))
    return Section("matrix", "OD matrix", [heat, Table("The busiest pairs", pl.DataFrame(busiest))], [slider], note)


def pair_section(ahead: Ahead, rows: pl.DataFrame) -> Section:
    """In a backtest the counts run beside the forecast; otherwise they lead up to it."""
    past, clock, size = ahead.past, ahead.past.clock, len(ahead.past.counts.stations)
    testing = "actual" in rows.columns
    shown = slice(-PAIR_SLOTS, None) if testing else slice(PAIR_SLOTS)
    times = ahead.times[shown]
    history = 28 if clock.daily else min(clock.slots, PAIR_SLOTS)
    before = times[:0] if testing else clock.time(last_served(past, past.cutoff, history))
    seen = clock.position(times if testing else before)
    values = lay_out(rows, past, times, ["mean", "lower", "upper"])
    values |= {"forecast": values.pop("mean"), "actual": past.counts.at(seen)}
    listed = np.flatnonzero(~np.isnan(values["forecast"]).all(0))
    most = min(MOST_PAIRS, 5 * CELLS // (3 * len(times) + len(seen)))
    pairs = listed[np.argsort(-np.nansum(values["forecast"][:, listed], 0), kind="stable")[:most]]
    picks = {name: Pick(rounded(grid[:, pairs].T), "pair") for name, grid in values.items()}
    unit = per(clock.width)
    blocks: list[Chart | Table] = [forecast_chart(past, ahead.result.level, before, times, picks, f"Trips {unit}")]
    labels = pl.Series(list(station_labels(past.context.network).values()))
    ends = np.divmod(pairs, size)
    matrices = values["actual"].reshape(-1, size, size)
    for side, title in enumerate(("All trips from the origin", "All trips to the destination")):
        counts = np.where(np.isnan(matrices).all(2 - side), np.nan, np.nansum(matrices, 2 - side))
        # Entries are known at once, though their destinations are not.
        if side == 0 and past.flows is not None and past.flows.directions[0] == "inflow":
            counts = past.flows.at(seen)[:, :size]
        forecast = np.full((size, len(times)), np.nan)
        forecast[ahead.stations.order] = ahead.grids["mean"][side][:, shown]
        traces = [
            line(iso(clock.time(seen)), Pick(counts.T, "pair", via=ends[side]), "Counted", INK, width=1.4),
            line(iso(times), Pick(rounded(forecast), "pair", via=ends[side]), "Forecast"),
        ]
        x = charts.time_axis(np.concatenate([before, times]), clock.width)
        blocks.append(Chart(title, traces, axes(x, f"{('Entries', 'Exits')[side]} {unit}"), height=260, half=True))
    options = (labels.gather(ends[0]) + " → " + labels.gather(ends[1])).to_list()
    note = "Type part of the origin, a space, and part of the destination."
    note += f" These are the {len(pairs):,} busiest of {len(listed):,} pairs; for others, add --only." * (
        most < len(listed)
    )
    note += f" The {'last' if testing else 'first'} {len(times)} slots are drawn." * (len(times) < len(ahead.times))
    return Section("pairs", "Pairs", blocks, [Control("pair", "Pair", options)], note)


def loads_section(ahead: Ahead) -> list[Section]:
    loads, clock = ahead.result.details.get("loads"), ahead.past.clock
    if loads is None or loads.is_empty():
        return []
    keys = ["line", "from_station", "to_station"]
    loads = loads.with_columns(pl.col(keys).cast(pl.String)).with_columns(pl.col("line").fill_null("All sections"))
    if "capacity" not in loads.columns:
        loads = loads.with_columns(capacity=pl.lit(None, pl.Float64))
    loads = loads.with_columns(pl.col("passengers") * (1 if clock.daily else 60 / clock.width))
    lines = {str(name): part for (name,), part in loads.group_by("line", maintain_order=True)}
    starts, width = pooled(ahead.times, clock, min(200, max(1, CELLS * len(ahead.times) // len(loads))))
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
        traces.append(line(x, Pick(limits, "line"), "Capacity", INK, "dash"))
        traces[-1]["line"]["shape"] = "hvh"
    layout = axes(names_axis(tickfont={"size": 10}), charts.titled(unit, range=Pick(tops, "line")))
    by = "load_factor" if "load_factor" in loads.columns else "passengers"
    fullest = loads.sort(by, descending=True, nulls_last=True).unique(keys, keep="first", maintain_order=True).head(10)
    table = fullest.select(
        *keys,
        "time",
        pl.col("passengers").round().alias(unit),
        *([(100 * pl.col(by)).round().alias("% of capacity")] if by == "load_factor" else []),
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
    note = "" if by == "load_factor" else "To see loads against capacity, add a capacity column to --links. "
    note += "Each step shows its fullest slot." * (width != clock.width)
    blocks: list[Chart | Table] = [Chart("", traces, layout, height=420), Table("The fullest sections", table)]
    return [Section("loads", "Section loads", blocks, controls, note)]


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
    return (near + " –\n" + far).to_list(), grid, capacity
