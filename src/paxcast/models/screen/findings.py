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
    started = np.logical_or.accumulate(screen.by_station(screen.counted_totals > 0).any(1))
    watched = started[served // clock.slots] & ~counts.closed_stations(served)
    slots = _by_slot(screen, _flagged(screen, served, watched), served, watched)
    run = pl.any_horizontal(pl.col("row").diff() != 1, pl.col("kind", "station", "side").diff() != 0).fill_null(True)
    table = (
        slots.sort("kind", "station", "side", "row")
        .group_by(run.cum_sum().alias("run"), maintain_order=True)
        .agg(
            pl.first("kind", "station", "side"),
            pl.sum("passengers", "usual_passengers"),
            pl.col("own").any(),
            first=pl.min("row"),
            last=pl.max("row"),
        )
        # A station's run is listed only if it goes beyond the network's.
        .filter("own")
        .sort("last", "usual_passengers", descending=True, maintain_order=True)
    )
    kinds = (pl.Series(list(names)).gather(table["kind"]) for names in (TREATMENTS, TREATMENTS.values()))
    table = table.with_columns(kind=next(kinds), treatment=next(kinds))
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


def _flagged(screen: Screen, served: np.ndarray, watched: np.ndarray) -> list[np.ndarray]:
    """The cells of each kind, in the order of `TREATMENTS`."""
    slots, width, size = screen.clock.slots, screen.counts.series, len(screen.counts.stations)

    def of_days(flags: np.ndarray) -> np.ndarray:
        day, series = np.divmod(np.flatnonzero(flags), width)
        return (((day * slots)[:, None] + np.arange(slots)) * width + series[:, None]).ravel()

    def of_slots(cells: np.ndarray) -> np.ndarray:
        return cells[~(screen.shut | screen.one_off)[cells // (slots * width), cells % width]]

    shift = _lasting(screen, (screen.doubtful > 0) & ~screen.festivals) | _lasting(screen, screen.doubtful < 0)
    blank = screen.in_all_directions(np.isnan(screen.counts.flat[: screen.known]))[served] & watched
    row, station = np.divmod(np.flatnonzero(blank), size)
    return [
        of_slots(np.append(screen.glitches, screen.spikes)),
        of_days(screen.one_off & ~shift),
        of_days(screen.shut),
        of_slots(screen.outages),
        ((served[row] * width + station)[:, None] + np.arange(0, width, size)).ravel(),
        of_days((screen.doubtful != 0) & ~shift & ~np.isnan(screen.totals)),
        of_days(shift),
    ]


def _by_slot(screen: Screen, flagged: list[np.ndarray], served: np.ndarray, watched: np.ndarray) -> pl.DataFrame:
    """Findings by served slot (`row`) and station. A station or side of -1 is all of them."""
    counts = screen.counts
    position, series = np.divmod(np.concatenate(flagged), counts.series)
    (day, slot), (side, station) = np.divmod(position, screen.clock.slots), np.divmod(series, len(counts.stations))
    row = np.searchsorted(served, position).clip(max=len(served) - 1)
    hours = zeroed(counts.values[screen.counted[-7:]]).sum((0, 2))
    cells = {
        "kind": np.repeat(np.arange(len(flagged)), [len(own) for own in flagged]),
        "row": row,
        "station": station,
        "side": side,
        "passengers": zeroed(counts.flat[position, series]).astype(float),
        "usual_passengers": zeroed(screen.typical[day, series] * divide(hours, hours.sum(), 0)[slot]).astype(float),
        "watched": watched.sum(1)[row],
    }
    riders, sides = pl.col("passengers", "usual_passengers"), pl.col("side")
    stations = (
        pl.DataFrame(cells)
        .filter((served[row] == position) & watched[row, station])
        .group_by("kind", "row", "station")
        .agg(
            pl.when(pl.len() < len(counts.directions)).then(sides.first()).otherwise(-1),
            riders.mean(),
            pl.first("watched"),
        )
        .with_columns(own=pl.len().over("kind", "row") < (_EVERYWHERE * pl.col("watched")).clip(2))
    )
    network = stations.filter(~pl.col("own")).group_by("kind", "row")
    everywhere = network.agg(pl.when(sides.min() == sides.max()).then(sides.min()).otherwise(-1), riders.sum())
    return pl.concat([stations, everywhere.with_columns(station=-1, own=True)], how="diagonal_relaxed")
