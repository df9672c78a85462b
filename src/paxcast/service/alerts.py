"""What a control room should look at: likely crowding, flows far from their forecast, and silence."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import stamp
from paxcast.core.past import Past
from paxcast.forecasting.capacity import apart, half_width
from paxcast.forecasting.intervals import normal_bound
from paxcast.service.store import Store

Alert = dict[str, Any]

FAR_OUTSIDE = 6.0
"""In standard deviations of a normal error that has the same interval."""
FEWEST_PASSENGERS = 50
KEPT_SECONDS = 35 * 86_400
_NAMES = ("station", "direction", "from_station", "to_station", "line")
_WORDS = {"inflow": "entries", "outflow": "exits"}


def crowding(rows: pl.DataFrame, least_chance: float) -> list[Alert]:
    """One for each station and direction, or section: when it `starts`, and the `time` at which it is worst."""
    if "chance" not in rows.columns:
        return []
    names = [name for name in _NAMES if name in rows.columns]
    likely = rows.filter(pl.col("chance") >= least_chance).with_columns(starts=pl.col("time").min().over(names))
    # Far above capacity every slot's chance is 100%, and the load tells them apart.
    load = pl.col("median") / pl.col("capacity")
    ranked = likely.sort("chance", load, "time", descending=[True, True, False])
    worst = ranked.unique(names, keep="first", maintain_order=True)
    return [
        _alert(
            "crowding",
            row,
            f"From {row['starts']:%H:%M}, worst at {row['time']:%H:%M}: {min(row['chance'], 99):.0f}% chance of "
            f"passing capacity, with {row['median']:,.0f} {_WORDS.get(row.get('direction', ''), 'passengers')} "
            f"expected and room for {row['capacity']:,.0f}.",
        )
        for row in worst.select(*names, "time", "starts", "chance", "median", "capacity").iter_rows(named=True)
    ]


def unusual(scored: pl.DataFrame, level: float, daily: bool = False) -> list[Alert]:
    """Of the latest slot's forecasts, those whose `actual` was far outside the interval."""
    far = apart("actual", "median").abs() > half_width() * FAR_OUTSIDE / normal_bound(level)
    when = "on %a %d %b" if daily else "at %H:%M"
    rows = scored.filter(far, (pl.col("actual") - pl.col("median")).abs() >= FEWEST_PASSENGERS)
    return [
        _alert(
            "surge" if row["actual"] > row["median"] else "drop",
            row,
            f"{row['actual']:,.0f} {_WORDS[row['direction']]} {row['time']:{when}}, where {row['lower']:,.0f} "
            f"to {row['upper']:,.0f} were expected.",
        )
        for row in rows.select("station", "direction", "time", "actual", "median", "lower", "upper").to_dicts()
    ]


def silent(stale: pl.DataFrame) -> list[Alert]:
    return [
        _alert("stale", row, f"No counts since {row['since']:%a %H:%M}. Its forecast rests on the counts before.")
        for row in stale.iter_rows(named=True)
    ]


def silent_feed(clock: datetime) -> Alert:
    text = f"No new counts since {clock:%a %H:%M}. The forecasts rest on the counts before."
    return {"kind": "stale", "place": "The feed", "text": text, "since": clock.isoformat()}


def _alert(kind: str, row: dict[str, Any], text: str) -> Alert:
    place = row.get("station") or f"{row['from_station']} → {row['to_station']}"
    plain = {
        name: value.isoformat()
        if isinstance(value, datetime)
        else round(value, 1)
        if isinstance(value, float)
        else value
        for name, value in row.items()
    }
    return {"kind": kind, "place": place, "text": text, **plain}


def for_want_of_a_sender(alerts: list[Alert], past: Past, in_parts: bool) -> list[Alert]:
    """Those that one sender would cause by being a moment late with the last slot."""
    last_slot = past.clock.time(latest_positions(past, 15)[-2:])
    since = stamp(last_slot[0] + past.clock.width).isoformat() if len(last_slot) else ""
    return [
        alert
        for alert in alerts
        if (alert["kind"] == "drop" and in_parts) or (alert["kind"] == "stale" and alert["since"] >= since)
    ]


def latest_positions(past: Past, days: int) -> np.ndarray:
    known = int(past.clock.ended(past.cutoff))
    return past.clock.open_positions(max(0, known - days * past.clock.slots), known)


def record(store: Store, alerts: list[Alert], now: datetime, unsure: Sequence[Alert] = ()) -> list[Alert]:
    """Raise the new ones and clear those that are over. An alert keeps its `id` while its cause lasts.

    Those that are `unsure` stay if they are up already, but are not raised yet.
    """
    current = {json.dumps([alert.get(name) for name in ("kind", *_NAMES)]): alert for alert in alerts}
    with store.transaction():
        active = dict(store.rows("SELECT subject, id FROM alerts WHERE cleared IS NULL"))
        for subject in active.keys() - current.keys():
            store.rows("UPDATE alerts SET cleared = ? WHERE id = ?", now.isoformat(), active[subject])
        for subject, alert in current.items():
            if subject in active:
                store.rows("UPDATE alerts SET alert = ? WHERE id = ?", json.dumps(alert), active[subject])
            elif alert not in unsure:
                row = subject, json.dumps(alert), time.time(), now.isoformat()
                store.rows("INSERT INTO alerts (subject, alert, noticed, raised) VALUES (?, ?, ?, ?)", *row)
        store.rows("DELETE FROM alerts WHERE noticed < ? AND cleared IS NOT NULL", time.time() - KEPT_SECONDS)
    return listed(store, "WHERE cleared IS NULL ORDER BY subject")


def listed(store: Store, clause: str, *values: Any) -> list[Alert]:
    rows = store.rows(f"SELECT id, alert, raised, cleared FROM alerts {clause}", *values)
    return [
        {"id": id_, **json.loads(alert), "raised": raised, "cleared": cleared} for id_, alert, raised, cleared in rows
    ]


class Acknowledgements:
    """When each alert was acknowledged, by the feed's clock. They are held in memory too, so readers never wait."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.times: dict[str, str] = store.get("acknowledged", {})

    def add(self, alert_id: int, now: datetime) -> Alert | None:
        """The alert, if there is one of that id. The first acknowledgement stands."""
        with self.store.transaction():
            found = listed(self.store, "WHERE id = ?", alert_id)
            kept = {str(id_) for (id_,) in self.store.rows("SELECT id FROM alerts")}
            times = {id_: at for id_, at in ({str(alert_id): now.isoformat()} | self.times).items() if id_ in kept}
            self.store.put("acknowledged", times)
            self.times = times
        return next(iter(self.marked(found)), None)

    def marked(self, alerts: list[Alert]) -> list[Alert]:
        return [alert | {"acknowledged": self.times.get(str(alert["id"]))} for alert in alerts]
