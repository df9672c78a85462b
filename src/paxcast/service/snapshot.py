"""Everything that is served for one cutoff. Readers get a finished snapshot, so they never wait for a refresh."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from paxcast.core.clock import stamps
from paxcast.core.past import Past
from paxcast.core.result import ESTIMATES, Result
from paxcast.core.steps import Steps, steps_from
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.capacity import with_chance, with_station_capacity
from paxcast.forecasting.counted_od import loads_ahead
from paxcast.forecasting.estimated_od import with_estimated_od
from paxcast.forecasting.request import Request
from paxcast.forecasting.rows import to_rows
from paxcast.models.arrays import zeroed
from paxcast.models.baselines import UsualDay
from paxcast.service.alerts import Alert, crowding, latest_positions, silent, unusual
from paxcast.service.issued import Issued, accuracy, with_actual

FORGOTTEN_DAYS = 7
"""A station with no counts for this long is taken to be out of use, and no longer stale."""


@dataclass
class Snapshot:
    pasts: dict[str, Past]
    """By job: stations, and perhaps od."""
    steps: Steps
    level: float
    forecasts: dict[str, pl.DataFrame]
    """stations and, where they can be made, od and sections."""
    stale: pl.DataFrame
    alerts: list[Alert]
    issued: dict[str, dict[int, pl.DataFrame]]
    _accuracy: dict[str, pl.DataFrame] = field(default_factory=dict)
    _scoring: threading.Lock = field(default_factory=threading.Lock)

    @property
    def past(self) -> Past:
        return self.pasts["stations"]

    def accuracy(self) -> dict[str, pl.DataFrame]:
        """By job. It is worked out when first asked for."""
        with self._scoring:
            self._accuracy = self._accuracy or {job: accuracy(self.issued[job], own) for job, own in self.pasts.items()}
        return self._accuracy


def take_snapshot(
    pasts: dict[str, Past],
    forecasters: dict[str, CalibratedModel],
    issued: dict[str, Issued],
    *,
    max_steps: int,
    level: float,
    alert_chance: float,
    fed_from: int,
    factors: Callable[[Past, Steps], np.ndarray] | None,
    estimates_od: bool,
) -> Snapshot:
    """Forecast each job, and keep the forecasts as issued. Slots before `fed_from` are history, and never stale."""
    past = pasts["stations"]
    steps = steps_from(past.clock, np.array([past.cutoff]), max_steps)
    stale, forecasts = stale_stations(past, fed_from), {}
    for job, own in pasts.items():
        forecaster = forecasters[job]
        estimates = forecaster.forecast(own, steps, level)
        if factors:
            scale = factors(own, steps)
            estimates = replace(estimates, **{name: getattr(estimates, name) * scale for name in ESTIMATES})
        columns = vars(estimates) | {"baseline": zeroed(UsualDay().predict(own, steps))}
        rows = to_rows(own, steps, forecaster.name, columns, np.ones(own.counts.series, bool))
        rows = Result(job, rows, level).table  # type: ignore[arg-type]
        issued[job].add(rows, own)
        forecasts[job] = rows.drop("baseline")
        if job == "od" and (loads := loads_ahead(own, forecaster, steps, estimates, Request([level]))[0]):
            forecasts["sections"] = _sections(loads["loads"], steps, level)
    if estimates_od:
        shared = with_estimated_od(Result("stations", forecasts["stations"], level, past=past), Request([level]))
        forecasts |= {"od": shared.table, "sections": _sections(shared.details["loads"], steps, level)}
    forecasts["stations"] = _stations(forecasts["stations"], past, stale, level)
    alerts = [alert for rows in forecasts.values() for alert in crowding(rows, alert_chance)]
    alerts += unusual(_last_slot(issued["stations"], past), level, past.clock.daily) + silent(stale)
    return Snapshot(pasts, steps, level, forecasts, stale, alerts, {job: issued[job].recent for job in pasts})


def stale_stations(past: Past, fed_from: int) -> pl.DataFrame:
    """The open stations that have no count for the last slot, and `since` when."""
    clock, counts = past.clock, past.counts
    positions = latest_positions(past, FORGOTTEN_DAYS)
    if not len(positions) or clock.time(positions[-1]) < fed_from:
        return pl.DataFrame(schema={"station": pl.String, "since": pl.Datetime("us")})
    counted = ~np.isnan(counts.at(positions)).reshape(len(positions), -1, len(counts.stations)).all(1)
    stale = counted.any(0) & ~counted[-1] & ~counts.closed_stations(positions[-1:])[0]
    since = clock.time(positions[::-1][counted[::-1].argmax(0)]) + clock.width
    return pl.DataFrame({"station": counts.stations, "since": stamps(since)}).filter(stale)


def _last_slot(issued: Issued, past: Past) -> pl.DataFrame:
    """The latest slot's counts, beside the last forecast that was made of it."""
    last = past.clock.time(latest_positions(past, 15)[-1:])
    before = [rows for first, rows in issued.recent.items() if len(last) and first <= last[0]]
    rows = (before[-1] if before else next(iter(issued.recent.values())).clear()).filter(
        pl.col("time").is_in(stamps(last).implode())
    )
    return with_actual(rows, past).hstack(past.counts.keys[rows["series"]])


def _stations(rows: pl.DataFrame, past: Past, stale: pl.DataFrame, level: float) -> pl.DataFrame:
    rows = rows.with_columns(stale=pl.col("station").is_in(stale["station"].implode()))
    return with_station_capacity(rows, past, level)


def _sections(loads: pl.DataFrame, steps: Steps, level: float) -> pl.DataFrame:
    loads = loads.join(steps.table(), on="time", maintain_order="left")
    loads = loads.with_columns(mean="passengers", median="passengers")
    rows = loads.select("from_station", "to_station", "line", "cutoff", "time", "step", *ESTIMATES, "estimated")
    if "capacity" not in loads.columns or steps.clock.daily:
        return rows
    rows = rows.with_columns(loads["load_factor"], capacity=loads["capacity"] * steps.clock.width / 60)
    return with_chance(rows, level)
