"""What the screen set aside or doubts, as a table."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import stamps
from paxcast.models.arrays import divide, zeroed
from paxcast.models.screen.screen import Screen
from paxcast.models.screen.settings import SETTINGS

TREATMENTS = {
    "glitch": "set aside",
    "one-off day": "set aside",
    "shutdown": "set aside",
    "outage": "set aside",
    "no counts": "missing",
    "odd day": "kept, with little weight",
    "lasting shift": "followed",
}
_EVERYWHERE = 0.75


def findings(screen: Screen) -> pl.DataFrame:
    """One row for each run of slots, the latest first. `passengers` and `usual_passengers` are means of its directions.

    A run that the whole network shares is listed once, with no station, and one of all directions with no direction.
    Listed closures are no finding, and nor is the time before a station's first passenger.
    """
    counts, clock = screen.counts, screen.clock
    served = np.flatnonzero(screen.served.ravel()[: screen.known])
    day = served // clock.slots
    started = np.logical_or.accumulate(screen.by_station(screen.counted_totals > 0).any(1))
    watched = started[day] & ~counts.closed_stations(served)

    def of_cells(*cells: np.ndarray) -> np.ndarray:
        flags = np.zeros((screen.known, counts.series), bool)
        flags.put(np.concatenate(cells), True)
        return flags[served] & ~(screen.shut | screen.one_off)[day]

    shift = _lasting(screen, screen.doubtful > 0) | _lasting(screen, screen.doubtful < 0)
    blank = screen.in_all_directions(np.isnan(counts.flat[: screen.known]))[served]
    flags = {
        "glitch": of_cells(screen.glitches, screen.spikes),
        "one-off day": (screen.one_off & ~shift)[day],
        "shutdown": screen.shut[day],
        "outage": of_cells(screen.outages),
        "no counts": counts.by_series(blank),
        "odd day": ((screen.doubtful != 0) & ~shift & ~np.isnan(screen.totals))[day],
        "lasting shift": shift[day],
    }
    runs = _Runs(screen, served, watched)
    table = pl.concat(
        runs.of(screen.by_station(own)).with_columns(kind=pl.lit(kind), treatment=pl.lit(TREATMENTS[kind]))
        for kind, own in flags.items()
        if own.any() or kind == "glitch"
    ).sort("last", "usual_passengers", descending=True, maintain_order=True)
    first, last = (clock.time(served[table[end].to_numpy()]) for end in ("first", "last"))
    return table.select(
        pl.Series("station", [*counts.stations, None], pl.String).gather(table["station"]),
        pl.Series("direction", [*counts.directions, None], pl.String).gather(table["side"]),
        # A glitch is over in one slot.
        pl.when(pl.col("last") > pl.col("first"), kind="glitch").then(pl.lit("surge")).otherwise("kind").alias("kind"),
        stamps(first, "start"),
        stamps(last + clock.width, "end"),
        (pl.col("last") - pl.col("first") + 1).alias("slots"),
        pl.col("passengers", "usual_passengers").round(),
        "treatment",
    )


def _lasting(screen: Screen, flags: np.ndarray) -> np.ndarray:
    """The flags that are part of a run of `shift_days` counted days or more."""
    span, lasting = SETTINGS.shift_days, np.zeros_like(flags)
    padded = np.pad(flags[screen.counted], ((span, span), (0, 0)))
    starts = np.logical_and.reduce([np.roll(padded, -ahead, 0) for ahead in range(span)])
    lasting[screen.counted] = np.logical_or.reduce([np.roll(starts, back, 0) for back in range(span)])[span:-span]
    return lasting


class _Runs:
    """Of flags by served slot, direction and station. A station or side of -1 is all of them."""

    def __init__(self, screen: Screen, served: np.ndarray, watched: np.ndarray) -> None:
        self.screen, self.served, self.watched = screen, served, watched
        hours = zeroed(screen.counts.values[screen.counted[-7:]]).sum((0, 2))
        self.share_of_day = divide(hours, hours.sum(), 0)

    def of(self, flags: np.ndarray) -> pl.DataFrame:
        flags = flags & self.watched[:, None]
        sides, size = flags.shape[1:]
        anywhere = flags.any(1)
        many = anywhere.sum(1)
        shared = (many > 1) & (many >= _EVERYWHERE * self.watched.sum(1))
        whole = flags.all(1)
        parts = [(-1, whole), *((side, flags[:, side] & ~whole) for side in range(sides if sides > 1 else 0))]
        tables = [self._network(flags & shared[:, None, None])]
        for side, own in parts:
            row, station = np.divmod(np.flatnonzero(own), size)
            cells = self._cells(row, station, range(sides) if side < 0 else [side]).with_columns(own=~shared[row])
            # A station's run is listed only if it goes beyond the network's.
            tables.append(_joined(cells.sort("station", "row"), side))
        return pl.concat(tables)

    def _network(self, flags: np.ndarray) -> pl.DataFrame:
        sides = np.flatnonzero(flags.any((0, 2))).tolist()
        row, station = np.divmod(np.flatnonzero(flags.any(1)), flags.shape[2])
        cells = self._cells(row, station, sides or [0]).group_by("row").sum().sort("row")
        side = sides[0] if len(sides) == 1 < flags.shape[1] else -1
        return _joined(cells.with_columns(station=pl.lit(-1, pl.Int64), own=True), side)

    def _cells(self, row: np.ndarray, station: np.ndarray, sides: range | list[int]) -> pl.DataFrame:
        screen = self.screen
        day, slot = np.divmod(self.served[row], screen.clock.slots)
        series = np.array(sides)[:, None] * len(screen.counts.stations) + station
        seen = screen.counts.values[day, slot, series].mean(0, dtype=float)
        usual = screen.typical[day, series].mean(0, dtype=float) * self.share_of_day[slot]
        return pl.DataFrame({"row": row, "station": station, "passengers": zeroed(seen), "usual": zeroed(usual)})


def _joined(cells: pl.DataFrame, side: int) -> pl.DataFrame:
    run = ((pl.col("row").diff() != 1) | (pl.col("station").diff() != 0)).fill_null(True).cum_sum().alias("run")
    runs = cells.group_by(run, maintain_order=True).agg(
        pl.first("station"),
        pl.sum("passengers"),
        pl.col("own").any(),
        usual_passengers=pl.sum("usual"),
        first=pl.min("row"),
        last=pl.max("row"),
    )
    return runs.filter("own").drop("run", "own").with_columns(side=pl.lit(side))
