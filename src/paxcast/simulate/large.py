"""Count tables of any size for benchmarks: drawn as counts, a day at a time, with no rides behind them."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from paxcast.core.atomic import replacing
from paxcast.simulate.demand import CLOSES_HOUR, OPENS_HOUR, bell, drift

_START = date(2020, 1, 6)


def large_flows(stations: int = 500, days: int = 1826, slot_minutes: int = 15, seed: int = 0) -> pl.LazyFrame:
    """station, time, inflow, outflow, with zeros written. Collect it, or stream it out with `sink_parquet`."""
    rng = np.random.default_rng(seed)
    names, size, homes = _stations(stations, 12_000, rng)
    outward = np.stack([homes, 1 - homes, np.full(stations, 0.5)]) * size
    frames = []
    for times, timing in _days(days, slot_minutes, stations, rng):
        inflow, outflow = (
            rng.poisson(np.einsum("tsp,ps->ts", timing, outward[order])).astype(np.int32).ravel()
            for order in ([0, 1, 2], [1, 0, 2])
        )
        station = names.gather(np.tile(np.arange(stations), len(times)))
        frames.append(
            pl.DataFrame({"station": station, "time": np.repeat(times, stations), "inflow": inflow, "outflow": outflow})
        )
    return pl.concat(frames).lazy().with_columns(pl.col("station").cast(pl.String))


def write_large_od(
    path: Path | str,
    stations: int = 400,
    days: int = 56,
    slot_minutes: int = 15,
    seed: int = 0,
    daily_entries: float = 12_000,
) -> Path:
    """Write origin, destination, time, trips to one Parquet file, zeros left out, holding a day in memory."""
    rng = np.random.default_rng(seed)
    names, size, homes = _stations(stations, daily_entries, rng)
    place = rng.normal(0, 1, (stations, 2))
    nearness = np.exp(-2 * np.linalg.norm(place[:, None] - place, axis=2)) * (1 - np.eye(stations))
    nearness *= rng.lognormal(0, 0.8, nearness.shape)
    ends = np.stack([homes, 1 - homes, np.full(stations, 0.5)]) * size
    pull = nearness * ends[[1, 0, 2], None, :]
    pull *= (ends / pull.sum(2))[:, :, None]
    with replacing(Path(path)) as scratch, TemporaryDirectory(dir=scratch.parent) as parts:
        for day, (times, timing) in enumerate(_days(days, slot_minutes, stations, rng)):
            trips = rng.poisson((timing.transpose(1, 0, 2) @ pull.transpose(1, 0, 2)).transpose(1, 0, 2))
            slot, origin, destination = np.nonzero(trips)
            columns = {
                "origin": names.gather(origin),
                "destination": names.gather(destination),
                "time": times[slot],
                "trips": trips[slot, origin, destination].astype(np.int32),
            }
            pl.DataFrame(columns).write_ipc(Path(parts) / f"{day:05}.arrow", compression="lz4")
        days_written = pl.scan_ipc(sorted(Path(parts).iterdir()))
        days_written.with_columns(pl.col("origin", "destination").cast(pl.String)).sink_parquet(scratch)
    return Path(path)


def _stations(count: int, daily_entries: float, rng: np.random.Generator) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """Names, twice each station's daily entries, and the share of its commuters who live there."""
    names = [f"Sim {number:03}" for number in range(count)]
    size = rng.lognormal(0, 0.7, count)
    return pl.Series(names, dtype=pl.Enum(names)), 2 * daily_entries * size / size.mean(), rng.beta(2, 2, count)


def _days(
    days: int, slot_minutes: int, stations: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each day's slot starts, and its demand [slot, station, purpose]: to work, home again, and the rest."""
    minutes = np.arange(OPENS_HOUR * 60, CLOSES_HOUR * 60)
    starts, first = np.unique(minutes // slot_minutes * slot_minutes, return_index=True)
    peaks = np.add.reduceat(bell(minutes / 60, np.c_[[8.0, 18.0, 14.5]], np.c_[[0.75, 0.95, 4.5]]), first, axis=1).T
    level = np.exp(drift(rng, (days, 1), 0.8, 0.03) + drift(rng, (days, stations), 0.95, 0.05))
    for day in range(days):
        today = _START + timedelta(days=day)
        shares = (0.3, 0.3, 0.4) if today.weekday() < 5 else (0.06, 0.06, 0.55)
        season = 1 + 0.06 * np.sin(2 * np.pi * day / 365.25) + 0.02 * day / 365.25
        mood = level[day] * season * np.exp(drift(rng, (len(starts), stations), 0.85, 0.07))
        yield np.datetime64(today, "us") + starts.astype("timedelta64[m]"), mood[:, :, None] * (peaks * shares)[:, None]
