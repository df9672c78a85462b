"""The few numbers at the head of a forecast's page."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import moments
from paxcast.report.grids import Ahead
from paxcast.report.page import Figure
from paxcast.report.words import about, per, slot_names, some


def key_figures(ahead: Ahead) -> list[Figure]:
    """They are sums of the result's own rows, so they agree with its table under --only too."""
    rows, stations, width = ahead.result.table, ahead.stations, ahead.past.clock.width
    gates, pairs = stations.flows[0].lower(), "origin" in rows.columns
    flow = "trips" if pairs else gates
    rows = rows if pairs else rows.filter(direction=stations.directions[0])
    slots = rows.group_by("time").agg(pl.col("mean", "usual").cast(pl.Float64).fill_nan(0).sum()).sort("time")
    mean, usual = slots["mean"].to_numpy(), slots["usual"].to_numpy()
    narrowed = pairs and len(stations.names) < len(ahead.past.counts.stations)
    figures = [
        Figure(about(mean.sum()), f"{flow} to or from {some(stations.labels)}" if narrowed else f"{flow} in all")
    ]
    if usual.any():
        figures.append(Figure(f"{mean.sum() / usual.sum() - 1:+z.1%}", "against the usual day"))
    peak = slot_names(moments(slots["time"]), width)[mean.argmax()]
    volumes = np.nansum(ahead.grids["mean"][0], 1, dtype=float)
    which = "the busiest station, " * (len(volumes) > 1) + stations.labels[volumes.argmax()]
    return [
        *figures,
        Figure(about(mean.max()), f"{flow} {per(width)} at the peak, {peak}"),
        Figure(about(volumes.max()), f"{gates} at {which}"),
    ]
