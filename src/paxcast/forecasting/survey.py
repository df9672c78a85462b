"""A first look at counts: their faults, their rhythms, and the types of station and pair."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.checks import likely_renames
from paxcast.core.counts import Counts
from paxcast.core.flags import Job
from paxcast.core.past import Past
from paxcast.models.arrays import divide, zeroed
from paxcast.models.screen import screen_of, screened
from paxcast.models.screen.findings import findings
from paxcast.models.surroundings import PLACE_CLASSES, surroundings
from paxcast.models.types import Peaks, pair_types, station_types

DAY_TYPES = ("workday", "day off")
GAPS = ("no counts", "outage", "shutdown")
RECENT_DAYS, CORRELATED_DAYS = 56, 63


@dataclass
class Survey:
    job: Job
    tables: dict[str, pl.DataFrame]
    notes: list[str] = field(default_factory=list)
    cleaning: dict[str, Any] | None = None
    """For fare records: how many were read, kept and dropped."""
    past: Past | None = field(default=None, repr=False)
    """The counts by station, and their context."""
    profiles: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """The mean recent day of each of the `DAY_TYPES` that the data has, by slot and series."""
    files: list[Path] = field(default_factory=list)


def by_station(past: Past) -> Past:
    """OD gives its gate counts if it has them in both directions, and else its margins."""
    if not past.counts.pairs:
        return past
    both = past.flows is not None and len(past.flows.directions) == 2
    return past.by_station() if both else Past(past.counts.margins(), past.context, past.cutoff)


def survey(whole: Past) -> Survey:
    past = by_station(whole)
    counts = past.counts
    days = np.flatnonzero([np.nansum(day) > 0 for day in counts.values])
    working = past.context.calendar.is_workday(past.clock.first_day + days)
    recent = {name: days[working == works][-RECENT_DAYS:] for name, works in zip(DAY_TYPES, (True, False), strict=True)}
    recent = {name: own[own > days.max(initial=0) - 2 * RECENT_DAYS] for name, own in recent.items()}
    kept = screened(past)
    found = findings(screen_of(kept))
    profiles = {name: _mean_day(kept.counts, own) for name, own in recent.items() if len(own)}
    tables = {"daily": daily_totals(past), "screen": found, "gaps": gaps(found), "renames": likely_renames(counts)}
    # The stub of a day at either end of the data would say nothing.
    slots = np.array([(~np.isnan(counts.values[day])).any(1).sum() for day in days[-CORRELATED_DAYS:]])
    tables["correlation"] = day_correlation(counts, days[-CORRELATED_DAYS:][2 * slots >= slots.max(initial=0)])
    if profiles:
        kind = next(iter(profiles))
        tables |= _station_types(past, profiles[kind])
        if whole.counts.pairs and not past.clock.daily:
            tables |= _pair_types(past, whole.counts, _mean_day(whole.counts, recent[kind]))
    return Survey("od" if whole.counts.pairs else "stations", tables, past=past, profiles=profiles)


def survey_years(history: pl.DataFrame) -> Survey:
    """Yearly volumes have only their history and its gaps."""
    known = history.select("hub", "year", "passengers").filter(pl.col("passengers") > 0).sort("hub", "year")
    before = pl.col("year").shift().over("hub")
    missing = known.select("hub", first_year=before + 1, last_year=pl.col("year") - 1)
    return Survey("annual", {"history": known, "gaps": missing.filter(pl.col("first_year") <= pl.col("last_year"))})


def _mean_day(counts: Counts, days: np.ndarray) -> np.ndarray:
    """A day at a time, since a copy of all the days of a large OD would not fit in memory."""
    total, known = np.zeros((2, *counts.values.shape[1:]), np.float32)
    for day in days:
        total += zeroed(counts.values[day])
        known += ~np.isnan(counts.values[day])
    return divide(total, known)


def _dates(counts: Counts, days: np.ndarray, name: str = "date") -> pl.Series:
    return pl.Series(name, counts.clock.first_day + days, pl.Int32).cast(pl.Date)


def daily_totals(past: Past) -> pl.DataFrame:
    """The network's passengers on each service day, and null on a day with no counts."""
    counts, days = past.counts, np.arange(len(past.counts.values))
    sides = counts.values.reshape(len(days), past.clock.slots, len(counts.directions), -1)
    sums = np.array([np.where(np.isnan(day).all((0, 2)), np.nan, np.nansum(day, (0, 2), float)) for day in sides])
    kinds = pl.Series("day_type", past.context.calendar.describe(past.clock.first_day + days).astype(str))
    table = pl.DataFrame([_dates(counts, days), kinds])
    table = table.with_columns(
        pl.Series(name, sums[:, side], nan_to_null=True) for side, name in enumerate(counts.directions)
    )
    counted = np.flatnonzero(~np.isnan(sums).all(1))
    return table[int(counted[0]) : int(counted[-1]) + 1]


def day_correlation(counts: Counts, days: np.ndarray) -> pl.DataFrame:
    """Pearson's r between each two days, over the slots and stations that both have."""
    values = counts.values[days].reshape(len(days), counts.clock.slots * counts.series)
    known, x = (~np.isnan(values)).astype(float), zeroed(values).astype(float)
    size, sums, squares = known @ known.T, x @ known.T, x**2 @ known.T
    spread = (size * squares - sums**2).clip(0)
    r = np.where(size > 2, divide(size * (x @ x.T) - sums * sums.T, np.sqrt(spread * spread.T)), np.nan)
    first, second = (days[end] for end in np.indices(r.shape).reshape(2, -1))
    return pl.DataFrame(
        [_dates(counts, first), _dates(counts, second, "other"), pl.Series("r", r.ravel(), nan_to_null=True)]
    )


def gaps(found: pl.DataFrame) -> pl.DataFrame:
    """Of the screen's findings, the runs with no counts, or with nobody where riders were due: costliest first."""
    nobody = pl.format("no {}", "direction").fill_null("only zeros")
    rows = found.filter(pl.col("kind").is_in(GAPS))
    rows = rows.with_columns(kind=pl.when(kind="no counts").then("kind").otherwise(nobody))
    rows = rows.sort("usual_passengers", descending=True, maintain_order=True)
    return rows.select("station", "kind", "start", "end", "slots", "usual_passengers")


def _silhouette(scores: dict[int, float], chosen: int) -> pl.DataFrame:
    table = pl.DataFrame(
        {"k": list(scores), "silhouette": list(scores.values())}, {"k": pl.Int64, "silhouette": pl.Float64}
    )
    return table.with_columns(chosen=pl.col("k") == chosen)


def _station_types(past: Past, profile: np.ndarray) -> dict[str, pl.DataFrame]:
    clock, network, directions = past.clock, past.context.network, past.counts.directions
    profile = profile.reshape(clock.slots, len(directions), -1).transpose(0, 2, 1)
    types = station_types(profile, clock.minute_of_day, clock.width, directions, Peaks.of(past.context.peaks))
    table = network.stations.select("station").hstack(types.table)
    if "land_use" in network.stations.columns:
        table = table.with_columns(listed_land_use=network.stations["land_use"])
    if network.places is not None and {"lat", "lon"} <= set(network.stations.columns):
        places = surroundings(network.stations, network.places).select(PLACE_CLASSES).cast(pl.Float64).to_numpy()
        # Every station has shops nearby. What marks one out is the class that it has more than its share of.
        places = zeroed(places)
        share = np.outer(places.sum(1), places.sum(0)) / max(places.sum(), 1)
        lift = divide(places - share, np.sqrt(share), -np.inf)
        around = pl.Series(PLACE_CLASSES).gather(lift.argmax(1)).set(pl.Series(places.sum(1) == 0), None)
        table = table.with_columns(surroundings=around)
    return {"station_types": table, "station_silhouette": _silhouette(types.silhouette, types.k)}


def _pair_types(past: Past, pairs: Counts, profile: np.ndarray) -> dict[str, pl.DataFrame]:
    clock = past.clock
    types = pair_types(profile, clock.minute_of_day, clock.width, Peaks.of(past.context.peaks))
    if not types.names:
        return {}
    names, used = pl.Series(types.names), types.labels >= 0
    curves = zeroed(profile) @ (types.labels[:, None] == np.arange(len(names))).astype(np.float32)
    kind, slot = np.indices(curves.T.shape).reshape(2, -1)
    daily = np.nansum(profile[:, used], 0)
    return {
        "pair_types": pairs.keys.filter(used).with_columns(type=names.gather(types.labels[used]), daily_trips=daily),
        "pair_curves": pl.DataFrame(
            {"type": names.gather(kind), "minute": clock.minute_of_day[slot], "trips": curves.T.ravel()}
        ),
        "pair_silhouette": _silhouette(types.silhouette, len(names)),
    }
