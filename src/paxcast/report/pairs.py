"""Charts of origin-destination forecasts: the matrix, single pairs, and loads along the lines."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.models.arrays import zeroed
from paxcast.report import charts
from paxcast.report.charts import INK, axes, iso, line, names_axis, rounded, shades
from paxcast.report.grids import Ahead, last_served, lay_out, pooled, run_means
from paxcast.report.maps import along_links, station_labels
from paxcast.report.page import Chart, Control, Pick, Section, Table
from paxcast.report.settings import REPORT
from paxcast.report.stations import forecast_chart
from paxcast.report.words import counted, per, slot_names


def matrix_section(ahead: Ahead) -> Section:
    past, size = ahead.past, len(ahead.past.counts.stations)
    trips = lay_out(ahead.result.table, past, ahead.times, ["mean"])["mean"].reshape(-1, size, size)
    totals = np.nansum(trips, 0)
    volumes = totals.sum(0) + totals.sum(1)
    order = along_links(past.context.network.linked)
    order = order[np.isin(order, np.argsort(-volumes)[: REPORT.matrix_stations])]
    starts, width = pooled(ahead.times, past.clock, min(200, 3 * REPORT.cells // len(order) ** 2))
    matrix = rounded(run_means(trips[:, order[:, None], order], starts))
    labels = np.array(list(station_labels(past.context.network).values()))
    unit = f"Trips {per(past.clock.width)}"
    heat = charts.heat_map(
        "",
        names_axis("Destination", values=labels[order]),
        names_axis("Origin", values=labels[order]),
        Pick(matrix, "slot"),
        shades(unit, 0, float(np.nanquantile(np.fmax.reduce(matrix), 0.99)) or 1),
        " → ",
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
    shown = slice(-REPORT.pair_slots, None) if testing else slice(REPORT.pair_slots)
    times = ahead.times[shown]
    history = 28 if clock.daily else min(clock.slots, REPORT.pair_slots)
    before = times[:0] if testing else clock.time(last_served(past, past.cutoff, history))
    seen = clock.position(times if testing else before)
    values = lay_out(rows, past, times, ["mean", "lower", "upper"])
    values |= {"forecast": values.pop("mean"), "actual": past.counts.at(seen)}
    listed = np.flatnonzero(~np.isnan(values["forecast"]).all(0))
    most = min(REPORT.most_pairs, REPORT.pair_cells // (3 * len(times) + len(seen)))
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
            line(
                iso(clock.time(seen)), Pick(counts.T, "pair", via=ends[side]), "Counted", INK, width=1.4, told=testing
            ),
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
