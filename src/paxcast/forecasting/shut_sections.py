"""Sections that are shut: when, whose trips that disturbs, and the shuttle that it takes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.clock import ServiceClock
from paxcast.core.errors import DataError
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.data.context import service_times
from paxcast.models.routing import Routes, route

Sections = frozenset[tuple[str, str]]
_ENDS = ("from_station", "to_station")


@dataclass(frozen=True)
class ShutSettings:
    """Set by judgement, since no data here has a section shut."""

    bus_capacity: float = 80  # passengers
    diverted_log_sd: float = 0.3  # of the number of riders who go round, or take the shuttle
    along_a_line: float = 60  # the transfer penalty in finding the track between a closure's two stations


SETTINGS = ShutSettings()


def shut_states(past: Past, steps: Steps, links: pl.DataFrame) -> list[tuple[np.ndarray, Sections]]:
    """Each set of sections that is shut at some time, with the share of each step's slot for which it is."""
    closures, width = past.context.tables.get("shut_sections"), past.clock.width
    if closures is None:
        return []
    start, end = service_times(closures, past.clock)
    bearing = (start < steps.time[-1] + width) & (end > steps.time[0])
    if not bearing.any():
        return []
    start, end = start[bearing], end[bearing]
    sections, covers = _track(closures.filter(bearing), links)
    edges = np.unique(np.concatenate([steps.time, steps.time + width, start, end]))
    step = np.searchsorted(steps.time, edges[:-1], "right") - 1
    inside = (step >= 0) & (edges[:-1] < steps.time[step] + width)
    begins, step, length = edges[:-1][inside, None], step[inside], np.diff(edges)[inside]
    states, which = np.unique(((begins >= start) & (begins < end)) @ covers, axis=0, return_inverse=True)
    return [
        (np.bincount(step, length * (which == index), len(steps)) / width, frozenset(sections.filter(shut).rows()))
        for index, shut in enumerate(states)
        if shut.any()
    ]


def _track(closures: pl.DataFrame, links: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """The sections, and by closure and section whether it lies between the closure's two stations, either way."""
    names = pl.concat(closures[end] for end in _ENDS).unique().sort()
    routes = route(links, names.to_list(), SETTINGS.along_a_line, nearly_as_quick=0)
    one, other = (names.search_sorted(closures[end]).to_numpy() for end in _ENDS)
    sections, passing = routes.sections.select(_ENDS), routes.by_place()
    covers = (passing[one * len(names) + other] + passing[other * len(names) + one]).toarray()[:, : len(sections)] > 0
    # A link of their own is the one that is meant, even if another way is quicker.
    near, far = (sections[end].replace_strict(names, range(len(names)), default=-1).to_numpy() for end in _ENDS)
    direct = ((near == one[:, None]) & (far == other[:, None])) | ((far == one[:, None]) & (near == other[:, None]))
    covers = np.where(direct.any(1, keepdims=True), direct, covers)
    if not covers.any(1).all():
        first, second = closures.select(_ENDS).row(int(covers.any(1).argmin()))
        raise DataError(f"No open track joins {first!r} and {second!r}, in --closures. Give two stations of one line.")
    return sections, covers


def shuttle_table(riding: pl.DataFrame, share_shut: np.ndarray, clock: ServiceClock) -> pl.DataFrame:
    """The shut sections' rows of `riding`. Slots under a day add the hourly rate while shut, and its buses."""
    riding = riding.filter(share_shut > 0)
    if clock.daily:
        return riding
    hourly = riding["passengers"] * 60 / (clock.width * share_shut[share_shut > 0])
    buses = (hourly / SETTINGS.bus_capacity).round(4).ceil().cast(pl.Int64)
    return riding.with_columns(per_hour=hourly, buses_per_hour=buses)


def disrupted_trips(usual: Routes, states: list[tuple[np.ndarray, Routes]], trips: np.ndarray) -> pl.DataFrame:
    """By pair, the trips that go round by train and those that cannot. `trips` is by step, origin and destination."""
    names, parts = pl.Series(usual.stations), []
    for share, routes in states:
        blocked, stranded = (
            each.by_place()[:, np.flatnonzero(routes.shut)].max(1).toarray().ravel() for each in (usual, routes)
        )
        riders = np.tensordot(share, trips, 1).ravel()
        for outcome, part in (("shuttle", stranded), ("rerouted", blocked - stranded)):
            pair = np.flatnonzero((part > 1e-4) & (riders > 0))
            origin, destination = np.divmod(pair, len(names))
            rows = {"origin": names.gather(origin), "destination": names.gather(destination)}
            extra = routes.minutes.flat[pair] - usual.minutes.flat[pair]
            table = pl.DataFrame(rows | {"trips": riders[pair] * part[pair], "extra_minutes": extra})
            parts.append(table.with_columns(outcome=pl.lit(outcome)))
    minutes = (pl.col("extra_minutes") * pl.col("trips")).sum() / pl.sum("trips")
    table = pl.concat(parts).group_by("origin", "destination", "outcome").agg(pl.sum("trips"), minutes)
    return table.sort("trips", "origin", "destination", "outcome", descending=[True, False, False, False])


def disruption_note(disrupted: pl.DataFrame, shuttle: pl.DataFrame) -> str:
    rerouted, stranded = (disrupted.filter(outcome=outcome)["trips"].sum() for outcome in ("rerouted", "shuttle"))
    note = f"With the sections shut, {rerouted:,.0f} trips go round by train and {stranded:,.0f} need a shuttle."
    if "per_hour" in shuttle.columns and stranded:
        top = shuttle.row(shuttle["per_hour"].arg_max() or 0, named=True)
        note += (
            f" Its peak is {top['per_hour']:,.0f} passengers an hour from {top['from_station']} to {top['to_station']}"
            f", or {top['buses_per_hour']} buses of {SETTINGS.bus_capacity:g}."
        )
    return note + " No rider is taken to stay at home."
