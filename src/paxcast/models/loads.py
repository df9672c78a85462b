"""Passengers on each section and at each interchange, from trips by origin and destination."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
import polars as pl

from paxcast.core.errors import OptionError
from paxcast.models.routing import Routes

Times = Sequence[datetime] | np.ndarray | pl.Series


@dataclass(frozen=True)
class Loads:
    routes: Routes
    slot_minutes: float
    passengers: np.ndarray
    """[slot, section]: riders whose train leaves the section's first station in the slot."""
    transfers: np.ndarray
    """[slot, interchange]: riders who get off there to change."""
    unrouted: np.ndarray
    """[slot]: trips between stations that no path joins, which load nothing."""
    is_open: np.ndarray | None = None
    """By station. One that has yet to open needs no path."""

    @property
    def notes(self) -> list[str]:
        lost = float(self.unrouted.sum())
        notes = self.routes.notes + self.routes.gaps(self.is_open)
        return notes + [f"{lost:,.0f} trips have no path and are not in the loads."] * (lost >= 0.5)

    def section_table(self, times: Times, train_capacity: float | None = None) -> pl.DataFrame:
        """from_station, to_station, line, time, passengers, for the slots that start at `times`.

        Links with a capacity add it and `load_factor`. `train_capacity` adds `trains_needed` and `trains_per_hour`.
        """
        if train_capacity is not None and not 0 < train_capacity < math.inf:
            raise OptionError(
                f"--train-capacity {train_capacity:g} cannot be used. Give passengers a train, like 1200."
            )
        table = _by_slot(self.routes.sections.drop("minutes", "capacity"), times, passengers=self.passengers)
        slots_an_hour = 60 / self.slot_minutes
        if (capacity := self.routes.sections["capacity"]).count():
            table = table.with_columns(capacity.gather(np.arange(table.height) // len(self.passengers)))
            table = table.with_columns(load_factor=pl.col("passengers") * slots_an_hour / pl.col("capacity"))
        if train_capacity is not None:
            # Rounding first, so that a train filled exactly does not call for a second.
            needed = (pl.col("passengers") / train_capacity).round(4).ceil().cast(pl.Int64)
            table = table.with_columns(trains_needed=needed, trains_per_hour=needed * slots_an_hour)
        return table

    def transfer_table(self, times: Times) -> pl.DataFrame:
        """station, time, transfers."""
        stations = pl.DataFrame({"station": self.routes.interchanges}, {"station": pl.String})
        return _by_slot(stations, times, transfers=self.transfers)


def section_loads(
    routes: Routes,
    trips: np.ndarray,
    slot_minutes: float,
    *,
    stamp: Literal["entry", "exit"] = "entry",
    measured_minutes: np.ndarray | None = None,
) -> Loads:
    """Load the network with `trips` [slot, origin, destination], on consecutive slots. NaN counts as no trips.

    The loads cover the same slots. With entry stamps, the first `routes.slots_under_way(...)` of them lack the
    trips that began earlier; with exit stamps, as many at the end lack the trips that end later.
    `measured_minutes` [origin, destination] stretches each path to its real time from gate to gate (NaN if unknown).
    """
    from scipy.sparse import csr_array

    if trips.shape[1:] != routes.minutes.shape:
        raise ValueError(f"trips has shape {trips.shape}, but {len(routes.stations)} stations were routed")
    slots, places = len(trips), routes.sections.height + len(routes.interchanges)
    trips = np.nan_to_num(trips.astype(np.float32), copy=False)
    legs = np.diff(routes.first_leg)
    journey = routes.journey_minutes(measured_minutes).ravel().astype(np.float32)
    after = routes.leg_minutes * np.repeat(journey / np.maximum(routes.minutes.ravel(), 1e-6), legs)
    # Exit stamps are the same problem with time running backwards.
    order = slice(None, None, -1 if stamp == "exit" else 1)
    apart = np.repeat(journey, legs) - after if stamp == "exit" else after
    # A day's trips are all ridden within that day.
    apart = np.minimum(apart / slot_minutes, slots) * (slot_minutes < 1440)

    # A slot's stamps are spread over it, so each leg straddles two slots: more of it the later as demand rises.
    whole = apart.astype(np.int32)
    late = (apart - whole).astype(np.float32)
    lags = int(whole.max(initial=0)) + 1
    legs_by_pair = whole * places + routes.leg_place, routes.first_leg.astype(np.int32)

    def spread(by_pair: np.ndarray, share: np.ndarray) -> np.ndarray:
        matrix = csr_array((share * routes.leg_share, *legs_by_pair), (len(legs), lags * places))
        return (by_pair.reshape(slots, len(legs)) @ matrix).reshape(slots, lags, places)

    timed = trips[order]
    rise = _rise(timed.sum(1 if stamp == "exit" else 2, keepdims=True))
    tilt = spread(timed * rise, late * (1 - late))
    sooner, later = spread(timed, 1 - late) - tilt, spread(timed, late) + tilt
    loads = np.zeros((slots + lags, places))
    for lag in range(lags):
        loads[lag : lag + slots] += sooner[:, lag]
        loads[lag + 1 : lag + 1 + slots] += later[:, lag]
    passengers, transfers = np.split(loads[:slots][order].clip(0), [routes.sections.height], axis=1)
    return Loads(routes, slot_minutes, passengers, transfers, trips[:, np.isinf(routes.minutes)].sum(1))


def _rise(totals: np.ndarray) -> np.ndarray:
    """The slope of demand within each slot, from the slots either side: from -1 to 1, where it climbs from zero."""
    rise = np.zeros_like(totals)
    rise[1:-1] = np.clip((totals[2:] - totals[:-2]) / np.maximum(4 * totals[1:-1], 1e-6), -1, 1)
    return rise


def _by_slot(places: pl.DataFrame, times: Times, **values: np.ndarray) -> pl.DataFrame:
    stamps = pl.DataFrame({"time": np.asarray(times, "datetime64[us]")})
    table = places.join(stamps, how="cross", maintain_order="left_right")
    return table.with_columns(pl.Series(name, by_slot.T.ravel()) for name, by_slot in values.items())
