"""Everything known about a city besides its counts."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import polars as pl

from paxcast.core.calendar import Calendar
from paxcast.core.clock import DAY, stamp
from paxcast.core.network import Network


@dataclass(frozen=True)
class Context:
    network: Network
    calendar: Calendar = field(default_factory=Calendar)
    events: pl.DataFrame | None = None
    weather: pl.DataFrame | None = None
    """Rows with `issued` are forecasts, known from then on. The rest are observations, known from their `time`."""
    peaks: tuple[tuple[int, int], ...] = ((420, 540), (1020, 1140))
    """Peak hours, in minutes after midnight."""
    trips: pl.DataFrame | None = None
    """An OD table beside station counts, summed by calendar day."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Every table of what is planned, by kind, with the stations' names as the counts spell them."""
    closures: pl.DataFrame | None = None
    """Station, start, end, divert_to and share."""

    def until(self, time: int) -> Context:
        """Calendars, events and closures are planned, so only weather and trips have a part not yet known."""
        trips = None if self.trips is None else self.trips.filter(pl.col("time") <= stamp(time - DAY))
        if self.weather is None:
            return replace(self, trips=trips)
        known = pl.when(pl.col("issued").is_null()).then(pl.col("time") < stamp(time))
        return replace(self, trips=trips, weather=self.weather.filter(known.otherwise(pl.col("issued") <= stamp(time))))
