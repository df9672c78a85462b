"""A forecast of trips as loads on sections and interchanges, with intervals, and with any section that is shut."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from paxcast.core.clock import stamps
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.forecasting.request import Request
from paxcast.forecasting.shut_sections import SETTINGS as SHUT
from paxcast.forecasting.shut_sections import disrupted_trips, disruption_note, shut_states, shuttle_table
from paxcast.models.arrays import divide
from paxcast.models.loads import Loads, section_loads
from paxcast.models.network_priors import network_priors
from paxcast.models.routing import Routes, route

Counted = Literal["od", "both", "one"]


@dataclass(frozen=True)
class Demand:
    """The trips of one forecast, with those under way at its ends."""

    steps: Steps
    links: pl.DataFrame
    times: np.ndarray
    """Consecutive slots, which take in those of `steps`."""
    trips: np.ndarray
    """[slot, origin, destination]"""
    ends_log_sd: np.ndarray
    """[origin or destination, step, station]: the forecast's error there, beyond chance."""
    counted: Counted
    stamp: Literal["entry", "exit"] = "entry"
    measured_minutes: np.ndarray | None = None

    @property
    def rows(self) -> np.ndarray:
        return np.searchsorted(self.times, self.steps.time)

    def loads(self, routes: Routes) -> Loads:
        """By step."""
        width, rows = self.steps.clock.width, self.rows
        loads = section_loads(routes, self.trips, width, stamp=self.stamp, measured_minutes=self.measured_minutes)
        return Loads(routes, width, loads.passengers[rows], loads.transfers[rows], loads.unrouted[rows])

    def place_log_sd(self, routes: Routes) -> np.ndarray:
        """[step, place]: the mean of `ends_log_sd` over the riders who pass, at whichever end it is larger."""
        from scipy.sparse import csr_array

        size, total, passing = len(routes.stations), self.trips.sum(0).ravel(), routes.by_place()
        found = []
        for log_sd, station in zip(self.ends_log_sd, np.divmod(np.arange(size**2), size), strict=True):
            riders = (csr_array((total, (station, np.arange(size**2))), (size, size**2)) @ passing).toarray()
            found.append(divide(log_sd @ riders, riders.sum(0), 0))
        return np.maximum(*found)


def open_links(past: Past, steps: Steps) -> pl.DataFrame | None:
    """Without those of stations that open after the forecast."""
    network = past.context.network
    if network.links is None:
        return None
    unopened = network.stations["station"].filter(_unopened(past, steps))
    return network.links.filter(~pl.any_horizontal(pl.col("from_station", "to_station").is_in(unopened.implode())))


def _unopened(past: Past, steps: Steps) -> np.ndarray:
    return past.context.network.epoch_days("opened") > past.clock.first_day + steps.day.max()


def window(steps: Steps, slots_under_way: int, stamp: str) -> np.ndarray:
    """The times of the steps, and of the other slots whose trips load them."""
    width = steps.clock.width
    before, after = (0, slots_under_way) if stamp == "exit" else (slots_under_way, 0)
    return np.arange(steps.time[0] - before * width, steps.time[-1] + (after + 1) * width, width)


def load_tables(past: Past, demand: Demand, request: Request) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """`loads` and `transfers` and, while a section is shut, `shuttle` and `disrupted`; and notes."""
    steps, links, stations = demand.steps, demand.links, past.counts.stations
    times, routes = stamps(steps.time), route(links, stations)
    loads = usual = replace(demand.loads(routes), is_open=~_unopened(past, steps))
    states = [(share, route(links, stations, shut=shut)) for share, shut in shut_states(past, steps, links)]
    at_sections, at_interchanges = np.split(demand.place_log_sd(routes), [routes.sections.height], 1)
    if states:
        loads, by_shuttle = _while_shut(demand, usual, states)
        # Riders now change where none did, so those stations take the network's mean.
        added = len(loads.routes.interchanges) - len(routes.interchanges)
        at_interchanges = np.hstack([at_interchanges, at_sections.mean(1, keepdims=True).repeat(added, 1)])

    def bounded(table: pl.DataFrame, of: str, mean: np.ndarray, normally: np.ndarray) -> pl.DataFrame:
        ends = at_sections if of == "sections" else at_interchanges
        diverted = SHUT.diverted_log_sd * divide(mean - normally, mean, 0).clip(0)
        bounds = request.bounds(lambda level: network_priors().bounds(demand.counted, of, mean, ends, level, diverted))
        columns = {name: bound.T.ravel() for name, bound in bounds.items()}
        return table.with_columns(**columns, estimated=demand.counted != "od")

    changing = np.pad(usual.transfers, ((0, 0), (0, loads.transfers.shape[1] - usual.transfers.shape[1])))
    sections = loads.section_table(times, request.train_capacity)
    tables = {
        "loads": bounded(sections, "sections", loads.passengers, usual.passengers),
        "transfers": bounded(loads.transfer_table(times), "transfers", loads.transfers, changing),
    }
    if not states:
        return tables, usual.notes
    tables["loads"] = tables["loads"].with_columns(without_closure=usual.passengers.T.ravel())
    riding = sections.select("from_station", "to_station", "time", passengers=by_shuttle.T.ravel())
    share_shut = np.sum([np.outer(shut.shut, share) for share, shut in states], 0).ravel()
    tables["shuttle"] = shuttle_table(bounded(riding, "sections", by_shuttle, 0 * by_shuttle), share_shut, past.clock)
    tables["disrupted"] = disrupted_trips(routes, states, demand.trips[demand.rows])
    return tables, [*usual.notes, disruption_note(tables["disrupted"], tables["shuttle"])]


def _while_shut(demand: Demand, usual: Loads, states: list[tuple[np.ndarray, Routes]]) -> tuple[Loads, np.ndarray]:
    """The loads on trains, and those on the shuttle. Each state of the network counts for its share of a slot."""
    names = list(dict.fromkeys(name for _, routes in [(0, usual.routes), *states] for name in routes.interchanges))
    by_train, by_shuttle = np.zeros((2, *usual.passengers.shape))
    transfers, undisturbed = np.zeros((len(by_train), len(names))), 1 - np.sum([share for share, _ in states], 0)
    for share, routes in [(undisturbed.round(6), usual.routes), *states]:
        loads = usual if routes is usual.routes else demand.loads(routes)
        by_train += share[:, None] * loads.passengers * ~routes.shut
        by_shuttle += share[:, None] * loads.passengers * routes.shut
        transfers[:, list(map(names.index, routes.interchanges))] += share[:, None] * loads.transfers
    with_changes = replace(usual.routes, interchanges=names)
    return replace(usual, routes=with_changes, passengers=by_train, transfers=transfers), by_shuttle
