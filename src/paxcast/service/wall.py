"""The wall display: where, when and how badly it will be crowded next."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import moments, stamp
from paxcast.core.network import Network
from paxcast.report.charts import Spec
from paxcast.report.grids import pooled
from paxcast.report.maps import map_layout, places, station_labels, tracks
from paxcast.report.page import Chart, Control, Page, Pick, Section
from paxcast.report.words import FLOWS, about, counted, day_name, per, some, time_name
from paxcast.service.alerts import Alert
from paxcast.service.live import Live
from paxcast.service.snapshot import Snapshot


@dataclass(frozen=True)
class WallSettings:
    """All are judgements of what can be read from across a room."""

    strip_minutes: int = 120
    strip_cells: int = 8
    """Narrower slots are pooled."""
    alerts_shown: int = 6
    name_letters: int = 32
    """The room for a place in an alert. Names are cut, so that the direction or the other end still shows."""
    watch_share: float = 1 / 3
    """A place is coloured from this share of --alert-chance, so that crowding is seen coming."""
    very_likely: float = 70
    """The chance, in percent, from which a place has the strongest colour."""


WALL = WallSettings()


@dataclass
class Card:
    """An alert as the wall shows it."""

    id: int
    place: str
    when: str
    what: str
    tone: str
    choose: dict[str, str]
    acknowledged: bool
    crowding: bool


@dataclass
class Cell:
    """A part of the strip."""

    time: str
    figure: str
    remark: str
    tone: str


def section_names(labels: dict[str, str]) -> pl.Expr:
    ends = (pl.col(end).cast(pl.String).replace(labels) for end in ("from_station", "to_station"))
    return pl.concat_str(pl.format("{} → {}", *ends), pl.format(" ({})", "line"), ignore_nulls=True)


def _classes(alert_chance: float) -> list[Spec]:
    """The colours of the chance of crowding. An alert begins with the third."""
    starts = 0, round(alert_chance * WALL.watch_share), alert_chance, max(WALL.very_likely, (alert_chance + 100) / 2)
    names = [f"under {starts[1]:g}%", *(f"from {start:g}%" for start in starts[1:])]
    tones = "calm", "watch", "likely", "severe"
    return [
        {"from": start, "name": name, "color": tone} for start, name, tone in zip(starts, names, tones, strict=True)
    ]


def _short(name: str, letters: int) -> str:
    return name if len(name) <= letters else f"{name[: letters - 1].rstrip()}…"


def alert_cards(alerts: list[Alert], snapshot: Snapshot) -> list[Card]:
    """Crowding, the soonest first, and then surges and drops. Those that have been acknowledged give way."""
    labels, today = station_labels(snapshot.past.context.network), stamp(snapshot.past.cutoff).date()
    cards, told = [], [alert for alert in alerts if alert["kind"] != "stale"]
    told.sort(key=lambda a: (bool(a["acknowledged"]), "starts" not in a, a.get("starts", ""), -a.get("chance", 0)))
    for alert in told:
        if "station" in alert:
            choose = {
                "station": labels.get(alert["station"]) or alert["station"],
                "direction": FLOWS[alert["direction"]].title(),
            }
            place = f"{_short(choose['station'], WALL.name_letters - 8)} {FLOWS[alert['direction']]}"
        else:
            name = (
                pl.DataFrame([alert]).with_columns(pl.col("line").cast(pl.String)).select(section_names(labels)).item()
            )
            ends = (labels.get(alert[end]) or alert[end] for end in ("from_station", "to_station"))
            choose, place = {"section": name}, " → ".join(_short(end, WALL.name_letters // 2 - 1) for end in ends)
        at, tone = time_name(datetime.fromisoformat(alert["time"]), today), "odd"
        if crowding := alert["kind"] == "crowding":
            when = f"from {time_name(datetime.fromisoformat(alert['starts']), today)}, worst at {at}"
            what = f"{min(alert['chance'], 99):.0f}% chance"
            what += f" · {alert['median'] / alert['capacity']:.0%} full" if alert["capacity"] else ""
            tone = "severe" if alert["chance"] >= WALL.very_likely else "likely"
        else:
            when = f"{alert['kind']} " + ("yesterday" if snapshot.past.clock.daily else f"at {at}")
            what = f"{alert['actual']:,.0f}, for {about(alert['median'])} expected"
        cards.append(Card(alert["id"], place, when, what, tone, choose, bool(alert["acknowledged"]), crowding))
    return cards


def wall_body(live: Live, alerts: list[Alert], simulated: bool) -> str:
    snapshot, classes = live.snapshot, _classes(live.choices.alert_chance)
    labels, clock = station_labels(snapshot.past.context.network), snapshot.past.clock
    rows, times = _by_cell(snapshot, labels)
    watched = rows["chance"].count() > 0
    cells = _strip(rows, times, snapshot, classes if watched else None)
    control = Control("time", "Time", [cell.time for cell in cells], "buttons")
    chart = _map(rows, len(cells), snapshot, labels, classes if watched else None)
    # The service's own clock runs on when a feed that keeps to real time dies.
    heard = stamp(min(live.feed.progress.now, snapshot.past.cutoff))
    silent = [labels[alert["station"]] for alert in alerts if alert["kind"] == "stale" and "station" in alert]
    unwatched = rows.filter(pl.col("station").is_not_null(), pl.col("chance").is_null())["station"].n_unique()
    cards = alert_cards(alerts, snapshot)
    values: dict[str, Any] = {
        "feed": live.feed.state(),
        "heard": day_name(heard) + f" {heard:%H:%M}" * (not clock.daily),
        "until": _time_names(snapshot.steps.time[-1:] + clock.width, snapshot)[0],
        "failure": live.failure,
        "problems": live.health()["problems"],
        "watched": watched,
        "daily": clock.daily,
        "unwatched": counted(unwatched, "station") if watched and unwatched else "",
        "silent": f"{counted(len(silent), 'station')} silent: {some(silent, 4)}" if silent else "",
        "cards": cards,
        "next": next(iter(alert_cards([a | {"acknowledged": None} for a in alerts if "starts" in a], snapshot)), None),
        "shown": WALL.alerts_shown,
        "cells": cells,
    }
    return Page("", "", [Section("map", "Map", [chart], [control])], simulated=simulated).body("wall.html", **values)


def _time_names(times: np.ndarray, snapshot: Snapshot) -> list[str]:
    today, daily = stamp(snapshot.past.cutoff).date(), snapshot.past.clock.daily
    return [day_name(stamp(time)) if daily else time_name(stamp(time), today) for time in times]


def _by_cell(snapshot: Snapshot, labels: dict[str, str]) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows of stations and sections by `cell` of the strip, and the cells' times. Cell 0 is the whole forecast."""
    clock, times = snapshot.past.clock, snapshot.steps.time
    near = times[: WALL.strip_cells] if clock.daily else times[: max(1, WALL.strip_minutes // clock.width)]
    starts = near[pooled(near, clock, WALL.strip_cells + 1)[0]]
    parts = [snapshot.forecasts["stations"].with_columns(place=pl.col("station").cast(pl.String).replace(labels))]
    if "sections" in snapshot.forecasts:
        parts.append(snapshot.forecasts["sections"].with_columns(place=section_names(labels)))
    rows = pl.concat([*parts, pl.DataFrame(schema={"chance": pl.Float64})], how="diagonal_relaxed")
    soon = rows.filter(moments(rows["time"]) <= near[-1])
    soon = soon.with_columns(cell=np.searchsorted(starts, moments(soon["time"]), "right"))
    return pl.concat([rows.with_columns(cell=0), soon], how="vertical_relaxed"), starts


def _strip(rows: pl.DataFrame, times: np.ndarray, snapshot: Snapshot, classes: list[Spec] | None) -> list[Cell]:
    """The worst chance in each cell or, with no capacities, the passengers."""
    cells, flow = [], snapshot.past.counts.directions[0]
    for index, time in enumerate(["Worst ahead" if classes else "Busiest ahead", *_time_names(times, snapshot)]):
        own = rows.filter(cell=index)
        if classes is None:
            most = own.filter(direction=flow).group_by("time").agg(pl.sum("mean"))["mean"].to_numpy().max()
            cells.append(Cell(time, about(most), f"{FLOWS[flow]} {per(snapshot.past.clock.width)}", "unknown"))
            continue
        place, chance = own.sort("chance", descending=True, nulls_last=True).select("place", "chance").row(0)
        tone = next(each["color"] for each in reversed(classes) if chance >= each["from"])
        crowded = own.filter(pl.col("chance") >= classes[2]["from"])["place"].n_unique()
        remark = "unlikely" if tone == "calm" else counted(crowded, "place") if crowded > 1 else place
        cells.append(Cell(time, f"{min(chance, 99):.0f}%", remark, tone))
    return cells


def _points(network: Network) -> np.ndarray:
    """With no coordinates and no links, the stations stand in rows."""
    if placed := places(network):
        return placed[0]
    row, column = np.divmod(np.arange(len(network)), int(np.ceil(np.sqrt(len(network)))))
    return np.c_[1.3 * column, -row]


def _map(
    rows: pl.DataFrame, cells: int, snapshot: Snapshot, labels: dict[str, str], classes: list[Spec] | None
) -> Chart:
    past, network = snapshot.past, snapshot.past.context.network
    points, names = _points(network), np.array(list(labels.values()))

    def highest(own: pl.DataFrame, column: str, place: np.ndarray, size: int) -> np.ndarray:
        grid = np.full((cells, size), np.nan)
        np.fmax.at(grid, (own["cell"].to_numpy(), place), own[column].to_numpy())
        return grid.round()

    stations = rows.drop_nulls("station")
    chance, riders = (
        highest(stations, name, network.index(stations["station"]), len(network)) for name in ("chance", "mean")
    )
    closed = past.counts.closed_stations(snapshot.steps.target[:1])[0]
    silent = np.isin(past.counts.stations, snapshot.stale["station"].to_numpy())
    # A silent feed has the headline.
    silent &= not silent[~closed].all()
    marks = np.char.add(names, np.where(closed, " (closed)", np.where(silent, " (silent)", "")))
    circles = {"kind": "stations", "names": names, "labels": marks, "points": points, "opens": "station"}
    ends = tracks(network).select("start", "end").to_numpy()
    traces: list[Spec] = [{"kind": "links", "color": "track", "ends": points[ends].reshape(-1, 4), "weight": 0.3}]
    if "from_station" in rows.columns:
        # The two ways share a track, so each is drawn on the half that it sets out from.
        sections = rows.drop_nulls("from_station").filter(
            pl.all_horizontal(pl.col("from_station", "to_station").is_in(list(labels)))
        )
        ways = sections.unique("place", keep="first", maintain_order=True)
        place = sections["place"].cast(pl.Enum(ways["place"])).to_physical().to_numpy()
        start, end = (points[network.index(ways[name])] for name in ("from_station", "to_station"))
        tints = Pick(highest(sections, "chance" if classes else "mean", place, len(ways)), "time")
        links = {"kind": "links", "names": ways["place"], "tints": tints, "opens": "section", "weight": 0.45}
        traces.append(links | {"ends": np.hstack([start, (start + end) / 2])})
    widest = float(np.clip(16 / np.sqrt(len(network)), 1.4, 2.6))
    if classes is None:
        colours = {"title": f"Passengers {per(past.clock.width)}", "classes": [{"from": 0, "color": "unknown"}]}
        traces.append(circles | {"sizes": Pick(riders, "time"), "tints": Pick(riders, "time")})
        return Chart("", traces, map_layout(points, colours, None, np.nanmax(riders), widest))
    # The larger circle keeps its name where two would overprint.
    sizes = np.fmax(chance, np.where(closed | silent, 13, 12))
    traces.append(circles | {"sizes": Pick(sizes, "time"), "tints": Pick(chance, "time")})
    colours = {"title": "Chance of crowding, %", "classes": classes, "stressed": classes[2]["from"]}
    return Chart("", traces, map_layout(points, colours, None, 100, widest))
