"""A forecast of entries and exits, shared out as OD and routed as loads, for a system that has no OD."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, moments
from paxcast.core.errors import DataError
from paxcast.core.past import Past
from paxcast.core.result import ESTIMATES, Result
from paxcast.core.steps import Steps
from paxcast.forecasting.counted_od import excess_variance
from paxcast.forecasting.intervals import Estimates
from paxcast.forecasting.loads import Demand, load_tables, open_links, window
from paxcast.forecasting.request import Request
from paxcast.forecasting.rows import check_size, chosen_series, to_rows
from paxcast.models.arrays import divide, filled, mean, zeroed
from paxcast.models.baselines import UsualDay
from paxcast.models.gravity import Journeys, trip_matrix
from paxcast.models.network_priors import NetworkPriors, network_priors
from paxcast.models.od_estimation import SETTINGS, ODEstimator
from paxcast.models.routing import route


def with_estimated_od(result: Result, request: Request) -> Result:
    """From a forecast or backtest of all the stations, which it keeps as `counted`."""
    past = result.past
    assert past is not None
    pairs, keys = _as_pairs(past), [name for name in ("scenario", "model", "cutoff") if name in result.table.columns]
    check_size(pairs, result.table.select(*keys, "time").n_unique())
    chosen, sharing = chosen_series(pairs, request.only), Sharing.fit(past, result.table, network_priors())
    notes, parts = sharing.notes, dict[str, list[pl.DataFrame]]()
    for number, forecast in enumerate(result.table.partition_by(keys)):
        demand, model = sharing.demand(forecast, request.level), forecast["model"][0]
        columns = _pair_estimates(demand, request)
        columns |= {"usual": sharing.as_usual(forecast, demand)} if "usual" in forecast.columns else {}
        tables, remarks = load_tables(past, demand, request)
        if result.scores:
            tables = {name: _as_issued(table, demand.steps, model) for name, table in tables.items()}
        tables["rows"] = to_rows(pairs, demand.steps, model, columns, chosen).with_columns(estimated=True)
        scenario = [pl.lit(forecast["scenario"][0]).alias("scenario")] if "scenario" in keys else []
        for name, table in tables.items():
            parts.setdefault(name, []).append(table.select(*scenario, pl.all()))
        notes += remarks * (number == 0)
    if result.scores:
        notes.append("No OD was counted, so the scores are those of the entries and exits, at all the stations.")
    details = {name: pl.concat(tables, how="diagonal_relaxed") for name, tables in parts.items()}
    rows = details.pop("rows")
    counted = replace(result, notes=result.notes + notes, details=result.details | details)
    return replace(counted, job="od", table=rows, counted=counted)


def _as_pairs(past: Past) -> Past:
    """The stations' past, with series for their pairs, of which none has been counted."""
    values = np.empty((0, past.clock.slots, len(past.counts.stations) ** 2), np.float32)
    return replace(past, counts=replace(past.counts, directions=(), values=values), flows=past.counts)


def _as_issued(table: pl.DataFrame, steps: Steps, model: str) -> pl.DataFrame:
    issued = steps.table().select(pl.lit(model).alias("model"), pl.all())
    if "time" not in table.columns:
        return table.join(issued.select("model", "cutoff")[0], how="cross")
    return table.join(issued, on="time", maintain_order="left")


@dataclass
class Sharing:
    past: Past
    estimator: ODEstimator
    notes: list[str]

    @classmethod
    def fit(cls, past: Past, forecasts: pl.DataFrame, priors: NetworkPriors) -> Sharing:
        """On the whole days before the first cutoff of the `forecasts`."""
        clock, counts, network = past.clock, past.counts, past.context.network
        steps = _steps_of(past, forecasts)
        known = past.days_with_counts[past.days_with_counts < steps.known.min() // clock.slots][-SETTINGS.days :]
        survey = past.context.tables.get("survey")
        if survey is not None and not survey["trips"].sum():
            raise DataError(
                "--survey has no trips between stations of the data. Use the stations' names of the counts."
            )
        estimator = ODEstimator.fit(
            Journeys.of(replace(network, links=open_links(past, steps))),
            _round_the_clock(past, zeroed(counts.values[known])),
            clock.width,
            priors,
            None if survey is None else trip_matrix(network, survey),
        )
        return cls(past, estimator, [_how(past, estimator, survey is not None)])

    def demand(self, forecast: pl.DataFrame, level: float) -> Demand:
        """Of the rows of one cutoff."""
        past, clock, size = self.past, self.past.clock, len(self.past.counts.stations)
        steps, sides = _steps_of(past, forecast), past.counts.directions
        links, estimates = (
            open_links(past, steps),
            Estimates(*(self._grid(forecast, steps, name) for name in ESTIMATES)),
        )
        assert links is not None
        stamp: Literal["entry", "exit"] = "entry" if "inflow" in sides else "exit"
        measured = self.estimator.minutes if self.estimator.trip_minutes else None
        times = window(steps, route(links, past.counts.stations).slots_under_way(clock.width, measured), stamp)
        first, last = (int(day) for day in clock.day_of(times[[0, -1]]))
        days = _round_the_clock(past, self._whole_days(first, last + 1, steps, estimates.mean))
        if len(sides) == 1:
            fitted = self.estimator.from_one_side(days[:, :, 0])
        else:
            fitted = self.estimator.balance(*np.concatenate(days).swapaxes(0, 1))
        trips = fitted.trips((times - clock.start_of(first)) // clock.width)
        log_sd = np.sqrt(excess_variance(estimates, level).clip(0)) * (estimates.mean > 0)
        ends = np.stack([log_sd[:, :size], log_sd[:, -size:]])
        trips = trips if stamp == "entry" else trips.swapaxes(1, 2)
        return Demand(steps, links, times, trips, ends, "both" if len(sides) == 2 else "one", stamp, measured)

    def as_usual(self, forecast: pl.DataFrame, demand: Demand) -> np.ndarray:
        """By step and pair: the trips, if the end that they are stamped at had its usual count."""
        usual, ahead = (
            self._grid(forecast, demand.steps, name)[:, : demand.trips.shape[1]] for name in ("usual", "mean")
        )
        ratio = np.expand_dims(divide(usual, ahead, 0), 2 if demand.stamp == "entry" else 1)
        return (demand.trips[demand.rows] * ratio).reshape(len(usual), -1)

    def _grid(self, forecast: pl.DataFrame, steps: Steps, column: str) -> np.ndarray:
        """By step and series."""
        counts, grid = self.past.counts, np.zeros((len(steps), self.past.counts.series), np.float32)
        side = (forecast["direction"].cast(pl.String) != counts.directions[0]).to_numpy()
        series = side * len(counts.stations) + self.past.context.network.index(forecast["station"].cast(pl.String))
        grid[np.searchsorted(steps.time, moments(forecast["time"])), series] = forecast[column].to_numpy()
        return grid

    def _whole_days(self, first: int, end: int, steps: Steps, forecast: np.ndarray) -> np.ndarray:
        """By day, slot and series: counted up to the cutoff, then forecast, and elsewhere the usual day, rescaled."""
        past, clock = self.past, self.past.clock
        positions = np.arange(first * clock.slots, end * clock.slots)
        values = np.where((positions < steps.known[0])[:, None], past.counts.at(positions), np.nan)
        values[steps.target - positions[0]] = forecast
        around = Steps(clock, np.full(len(positions), steps.cutoff[0]), positions, np.ones_like(positions))
        usual = UsualDay().predict(past, around)
        # A station with no usual day yet follows the network's.
        usual = zeroed(filled(usual, mean(usual, 1)[:, None]))
        age = np.abs(clock.time(positions) - steps.time[-1])[:, None] / SETTINGS.level_minutes
        weight, prior = np.exp(-age) * ~np.isnan(values), SETTINGS.level_prior_count
        level = ((weight * zeroed(values)).sum(0) + prior) / ((weight * usual).sum(0) + prior)
        running = clock.is_open(first, end).reshape(-1, 1) & ~past.counts.by_series(
            past.counts.closed_stations(positions)
        )
        return filled(values, usual * level * running).reshape(end - first, clock.slots, -1)


def _steps_of(past: Past, forecasts: pl.DataFrame) -> Steps:
    rows = forecasts.select("cutoff", "time", "step").unique().sort("cutoff", "time")
    return Steps(
        past.clock, moments(rows["cutoff"]), past.clock.holding(moments(rows["time"])), rows["step"].to_numpy()
    )


def _round_the_clock(past: Past, days: np.ndarray) -> np.ndarray:
    """From the served slots and the series, to all the slots of the 24 hours, the direction and the station."""
    clock, counts = past.clock, past.counts
    spread = np.zeros((len(days), DAY // clock.width, counts.series), np.float32)
    spread[:, clock.served] = days
    return spread.reshape(*spread.shape[:2], len(counts.directions), len(counts.stations))


def _how(past: Past, estimator: ODEstimator, surveyed: bool) -> str:
    if surveyed:
        length = "Who goes where starts from --survey."
    elif estimator.trip_minutes:
        length = f"The mean trip takes {estimator.trip_minutes:.0f} minutes, by the lag from entries to exits."
    else:
        length = "These counts do not show how long trips are, so that is taken from other cities; --survey would help."
    if len(past.counts.directions) == 2:
        return f"The OD and loads are estimated from entries, exits and links: no trip was counted. {length}"
    counted, other = ("entries", "destinations") if "inflow" in past.counts.directions else ("exits", "origins")
    mirror = f"the evening's {counted} are taken as the morning's {other}, and the morning's as the evening's"
    mirror = f"each day's {counted} are taken as its {other} too" if past.clock.daily else mirror
    return f"The OD and loads are estimated from {counted} and links alone: {mirror}. {length}"


def _pair_estimates(demand: Demand, request: Request) -> dict[str, np.ndarray]:
    trips, (origins, destinations) = demand.trips[demand.rows], demand.ends_log_sd
    mean, ends = (
        part.reshape(len(trips), -1) for part in (trips, np.maximum(origins[:, :, None], destinations[:, None]))
    )
    at = {level: network_priors().pair_quantiles(demand.counted, mean, ends, level) for level in request.levels}
    return {"mean": mean, "median": at[request.level][0]} | request.bounds(lambda level: (at[level][1], at[level][2]))
