"""A planner's own adjustments to a forecast."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import overlap
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.data.context import service_times


def adjustments(table: pl.DataFrame, past: Past, steps: Steps) -> np.ndarray:
    """Factors by step and series. A slot that is partly covered gets that part, and factors that overlap multiply."""
    start, end = service_times(table, past.clock)
    time, width = steps.time[:, None], past.clock.width
    covered = overlap(start, end, time, time + width) / width
    factors = np.ones((len(past.counts.stations), len(steps)), np.float32)
    np.multiply.at(
        factors, past.context.network.index(table["station"]), (1 + covered * (table["factor"].to_numpy() - 1)).T
    )
    if not past.counts.pairs:
        return np.tile(factors.T, len(past.counts.directions))
    origin, destination = past.counts.od.of_origin(factors.T), past.counts.od.of_destination(factors.T)
    return np.where(origin == destination, origin, origin * destination)
