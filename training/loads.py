"""python -m training.loads DATA: learns the usual gravity model and the errors of loads, from the cities with OD.

It takes about two minutes on one core, learns from no day of a test period, and prints each city's errors under the
other's priors. With --test it then scores the test periods, under the other's priors and the shipped ones.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.stats import nbinom

import paxcast
from paxcast.core.clock import moment
from paxcast.core.past import Past
from paxcast.core.steps import cutoffs_between, max_steps_of, steps_from
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.forecasting.counted_od import counted_demand
from paxcast.forecasting.estimated_od import Sharing
from paxcast.forecasting.loads import Demand, open_links
from paxcast.models.arrays import normal_bound, zeroed
from paxcast.models.gravity import TERMS, Journeys, fit_deterrence
from paxcast.models.loads import section_loads
from paxcast.models.network_priors import FILE, FLOOR, NetworkPriors, beyond_chance
from paxcast.models.routing import route

LEVEL, HORIZON, STRIDE = 90, timedelta(hours=8), timedelta(hours=7)
COUNTED = ("od", "both", "one")
RANGES = ((0.1, 400), (0.01, 2), (0.01, 0.5))
"""Of the three errors. These days are ordinary, so the last is bounded: a new line's wide interval must carry over."""


@dataclass(frozen=True)
class Period:
    """Forecasts run from `start`, and nothing from `end` on is read."""

    city: str
    od: str
    stamp: str
    every: str
    country: str
    start: str
    end: str


LEARNING = (
    Period("hangzhou", "od", "entry", "30min", "CN", "2019-01-14", "2019-01-21"),
    Period("bengaluru", "od_by_exit_time", "exit", "1h", "IN-KA", "2025-08-06", "2025-08-11"),
)
TEST = (
    replace(LEARNING[0], start="2019-01-21", end="2019-01-26"),
    replace(LEARNING[1], start="2025-08-12", end="2025-08-19"),
)


class City:
    def __init__(self, data: Path, period: Period) -> None:
        folder, before = data / period.city, pl.col("time") < datetime.fromisoformat(period.end)
        self.period, self.flows = period, pl.read_parquet(folder / "flows.parquet").filter(before)
        self.options: dict[str, Any] = {"links": folder / "links.csv", "every": period.every, "country": period.country}
        self.options |= {"stations": path} if (path := folder / "stations.csv").exists() else {}
        od = pl.read_parquet(folder / f"{period.od}.parquet").filter(before)
        self.past: Past = paxcast.load(od, stamp=period.stamp, **self.options).past
        self.size = len(self.past.counts.stations)

    @cached_property
    def gravity(self) -> tuple[np.ndarray, float]:
        """The weights of the deterrence, and the lag from entries to exits over the mean trip's routed time."""
        trips, journeys = (
            np.nansum(self.past.counts.flat, 0).reshape(self.size, -1),
            Journeys.of(self.past.context.network),
        )
        minute = (pl.col("time") - timedelta(hours=3)).dt.time().cast(pl.Int64) / 60e9
        entries, exits = self.flows.select(
            (pl.col(side) * minute).sum() / pl.sum(side) for side in ("inflow", "outflow")
        ).row(0)
        routed = (trips * journeys.minutes).sum() / trips.sum()
        return fit_deterrence(journeys, trips, np.zeros(len(TERMS))), float((exits - entries) / routed)

    @cached_property
    def backtests(self) -> dict[str, paxcast.Backtest]:
        """Of the stations, by what is counted."""
        tables = {"both": self.flows, "one": self.flows.drop("outflow")}
        options: dict[str, Any] = self.options | {"start": self.period.start, "stride": STRIDE}
        return {counted: paxcast.backtest(table, HORIZON, **options) for counted, table in tables.items()}

    def estimated(self, counted: str, priors: NetworkPriors) -> Iterator[Demand]:
        result = self.backtests[counted]
        assert result.past is not None and result.past.counts.stations == self.past.counts.stations
        sharing = Sharing.fit(result.past, result.table, priors)
        return (sharing.demand(rows, LEVEL) for rows in result.table.partition_by("cutoff"))

    @cached_property
    def from_od(self) -> list[Demand]:
        past, demands = self.past, []
        first = moment(datetime.fromisoformat(self.period.start)) + past.clock.day_starts
        model = CalibratedModel.fit("default", past.until(first), max_steps_of(past.clock, HORIZON))
        for cutoff in cutoffs_between(past.clock, first, past.cutoff, STRIDE).tolist():
            known, steps = past.until(cutoff), steps_from(past.clock, np.array([cutoff]), HORIZON)
            if len(steps := steps[steps.time < past.cutoff]) and (links := open_links(known, steps)) is not None:
                demands.append(counted_demand(known, model, steps, model.forecast(known, steps, LEVEL), LEVEL, links))
        return demands

    def samples(self, priors: NetworkPriors) -> pl.DataFrame:
        """Each forecast of a load beside the load that is routed from the true OD."""
        parts, clock = [], self.past.clock
        for counted in COUNTED:
            for demand in self.from_od if counted == "od" else self.estimated(counted, priors):
                routes = route(demand.links, self.past.counts.stations)
                margin = routes.slots_under_way(clock.width) * clock.width
                times = np.arange(demand.times[0] - margin, demand.times[-1] + margin + 1, clock.width)
                trips, rows = (
                    zeroed(self.past.counts.at(clock.holding(times))),
                    np.searchsorted(times, demand.steps.time),
                )
                true = section_loads(
                    routes, trips.reshape(len(times), self.size, -1), clock.width, stamp=self.past.stamp
                )
                loads, ends = demand.loads(routes), np.split(demand.place_log_sd(routes), [routes.sections.height], 1)
                found = {
                    "sections": (loads.passengers, ends[0], true.passengers[rows]),
                    "transfers": (loads.transfers, ends[1], true.transfers[rows]),
                }
                if counted != "od" and self.past.stamp == demand.stamp:
                    pair_ends = np.maximum(demand.ends_log_sd[0][:, :, None], demand.ends_log_sd[1][:, None])
                    found["pairs"] = (demand.trips[demand.rows], pair_ends, trips[rows])
                for of, arrays in found.items():
                    table = pl.DataFrame([part.ravel().astype(float) for part in arrays], ["mean", "ends", "true"])
                    parts.append(
                        table.with_columns(city=pl.lit(self.period.city), counted=pl.lit(counted), of=pl.lit(of))
                    )
        return pl.concat(parts).filter(pl.col("mean") + pl.col("true") > 0.01)


def gravity_priors(cities: list[City]) -> NetworkPriors:
    weights, lags = zip(*(city.gravity for city in cities), strict=True)
    return NetworkPriors(np.mean(weights, 0).tolist(), float(np.mean(lags)), {})


def fit_errors(rows: pl.DataFrame) -> list[float]:
    """Loads by the interval score of their logs, with the cities alike. Pairs by their negative binomial likelihood."""
    rows = rows.sample(min(len(rows), 60_000), seed=0)
    mean, ends, true = (rows[name].to_numpy() for name in ("mean", "ends", "true"))
    weight = rows.select(1 / pl.len().over("city")).to_series().to_numpy()
    miss = np.abs(np.log((true + FLOOR) / (mean + FLOOR)))

    def loss(logs: np.ndarray) -> float:
        errors = np.exp(logs).tolist()
        if rows["of"][0] == "pairs":
            shape = 1 / np.square(beyond_chance(errors, ends))
            return float(-weight @ nbinom.logpmf(true.round(), shape, shape / (shape + mean + 1e-3)))
        width = normal_bound(LEVEL) * np.sqrt(errors[0] / (mean + FLOOR) + np.square(beyond_chance(errors, ends)))
        return float(weight @ (width + (miss - width).clip(0) / (1 - LEVEL / 100)))

    return np.exp(minimize(loss, np.log([1, 0.1, 0.2]), method="Powell", bounds=np.log(RANGES), tol=1e-4).x).tolist()


def with_errors(priors: NetworkPriors, samples: pl.DataFrame) -> NetworkPriors:
    errors: dict[str, dict[str, list[float]]] = {counted: {} for counted in COUNTED}
    for (counted, of), rows in samples.group_by("counted", "of", maintain_order=True):
        dispersion, *rest = fit_errors(rows)
        # A pair is a count, whose chance is Poisson.
        errors[str(counted)][str(of)] = [1 if of == "pairs" else dispersion, *rest]
    return replace(priors, errors=errors)


def report(label: str, samples: pl.DataFrame, priors: NetworkPriors) -> None:
    for (city, counted, of), rows in samples.group_by("city", "counted", "of", maintain_order=True):
        if of not in priors.errors[str(counted)]:
            continue
        mean, ends, true = (rows[name].to_numpy() for name in ("mean", "ends", "true"))
        if of == "pairs":
            _, lower, upper = priors.pair_quantiles(str(counted), mean, ends, LEVEL)
        else:
            lower, upper = priors.bounds(str(counted), str(of), mean, ends, LEVEL)
        error, inside = np.abs(mean - true).sum() / true.sum(), ((lower <= true) & (true <= upper)).mean()
        width = (upper - lower).sum() / true.sum()
        print(
            f"{label}: {city}, {counted}, {of}: WMAPE {error:.1%}, inside {inside:.1%}, width {width:.0%}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.loads", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each city")
    parser.add_argument("--test", action="store_true")
    given = parser.parse_args()
    cities = [City(given.data, period) for period in LEARNING]
    # The errors are to be those in a city whose gravity model is not known.
    samples = [city.samples(gravity_priors([other])) for city, other in zip(cities, cities[::-1], strict=True)]
    priors = with_errors(gravity_priors(cities), pl.concat(samples))
    rounded = json.loads(json.dumps(asdict(priors)), parse_float=lambda text: round(float(text), 3))
    FILE.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")
    for own, others, other, test in zip(samples, samples[::-1], cities[::-1], TEST, strict=True):
        unseen = with_errors(gravity_priors([other]), others)
        report("left out", own, unseen)
        report("shipped", own, priors)
        if given.test:
            city = City(given.data, test)
            report("test, left out", city.samples(unseen), unseen)
            report("test, shipped", city.samples(priors), priors)


if __name__ == "__main__":
    main()
