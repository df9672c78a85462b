"""What is unusual ahead, in words: where, when, by how much and why."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from paxcast.core.calendar import Calendar
from paxcast.core.clock import DAY, stamp
from paxcast.core.result import Result
from paxcast.models.arrays import divide, zeroed
from paxcast.report.grids import Ahead
from paxcast.report.loads import load_findings
from paxcast.report.maps import station_labels
from paxcast.report.odd_days import current_findings
from paxcast.report.page import Finding
from paxcast.report.settings import REPORT
from paxcast.report.words import FLOWS, about, counted, day_name, some

CAUSES = ("calendar", "events", "weather", "closures", "opening", "adjusted", "trend")
COLUMNS = ("mean", "usual", *CAUSES)


def findings(result: Result) -> list[Finding]:
    """For a forecast of stations or OD."""
    return findings_ahead(Ahead.of(result, COLUMNS))


def findings_ahead(ahead: Ahead) -> list[Finding]:
    clock, network = ahead.past.clock, ahead.past.context.network
    grids = {name: zeroed(grid) for name, grid in ahead.grids.items()}
    own = ahead.stations.order
    shut = ahead.past.counts.closed_stations(clock.position(ahead.times))[:, own].T
    # A station with no usual day, or one still to open, is news of another kind.
    new = (network.epoch_days("opened")[own] >= clock.first_day + ahead.past.today) | ~grids["usual"].any((0, 2))
    comparable = ~shut & ~new[:, None]
    grids = {name: grid * comparable for name, grid in grids.items()}
    days, tide = _network_days(ahead, grids)
    found = [*days, *_station_spells(ahead, grids, tide), *_closures(ahead, shut & ~new[:, None])]
    found += [*_openings(ahead, new), *_other_openings(ahead)]
    found += current_findings(ahead.result.details.get("screen"), ahead.past)
    loads = load_findings(ahead)
    if not found and not any(finding.warning for finding in loads):
        found = [Finding("Nothing unusual ahead", "No station is forecast far enough from its usual day to matter.")]
    return sorted([*found, *loads], key=lambda finding: -finding.passengers)


def _when(ahead: Ahead, first: int, last: int) -> str:
    """From the start of one slot to the end of another."""
    clock = ahead.past.clock
    begins, ends = (day_name(clock.date(int(day))) for day in ahead.days[[first, last]])
    if clock.daily:
        return begins if begins == ends else f"{begins} to {ends}"
    start, end = stamp(ahead.times[first]), stamp(ahead.times[last] + clock.width)
    return f"{begins} {start:%H:%M}" + ("–" if begins == ends else f" to {ends} ") + f"{end:%H:%M}"


def _against(mean: float, usual: float) -> str:
    if mean >= 2 * usual:
        return (
            f"{mean / usual:.{int(mean < 10 * usual)}f} times the usual {about(usual)}"
            if usual >= 1
            else "where there are usually none"
        )
    return f"{abs(mean / usual - 1):.0%} {'above' if mean > usual else 'below'} the usual {about(usual)}"


def _why(ahead: Ahead, parts: dict[str, float], first: int, last: int, station: str | None = None) -> str:
    """The causes that push the same way as the whole, and make up a quarter of it or more."""
    whole = sum(parts.values())
    causes = sorted((name for name in parts if parts[name] * whole >= 0.25 * whole**2), key=lambda n: -abs(parts[n]))
    words = {
        "calendar": date_reason(
            ahead.past.context.calendar, ahead.past.clock.first_day + int(ahead.days[first]), whole
        ),
        "events": _events(ahead, first, last, station),
        "weather": "the weather",
        "closures": "a closure nearby",
        "opening": "a new line",
        "adjusted": "your adjustment",
        "trend": "recent counts, with no listed cause",
    }
    return f" Why: {'; '.join(words[cause] for cause in causes[:2])}." if causes else ""


def date_reason(calendar: Calendar, day: int, change: float) -> str:
    """The day's own name, or else the nearest holiday's, or else what earlier years showed."""
    if name := calendar.holidays.get(day) or calendar.named.get(day):
        return name
    if day in calendar.runs_as:
        return "the calendar has it run as another day of the week"
    nearest = min(calendar.holidays, key=lambda holiday: abs(holiday - day), default=None)
    if nearest is not None and (apart := abs(nearest - day)) <= REPORT.holiday_days:
        side = "before" if day < nearest else "after"
        return f"{'the day' if apart == 1 else f'{apart} days'} {side} {calendar.holidays[nearest] or 'a holiday'}"
    return f"this time of year was {'busier' if change > 0 else 'quieter'} in earlier years"


def _events(ahead: Ahead, first: int, last: int, station: str | None) -> str:
    events = ahead.past.context.events
    if events is None:
        return "an event"
    start, end = stamp(ahead.times[first] - 180), stamp(ahead.times[last] + min(DAY, ahead.past.clock.width + 180))
    events = events.filter(pl.col("start") < end, pl.col("end") > start)
    here = events.filter(pl.col("station").cast(pl.String).eq_missing(station))
    name = pl.coalesce(pl.selectors.by_name("name", "kind", require_all=False), pl.lit("an event")).cast(pl.String)
    if here.is_empty():
        name = pl.format("{} at {}", name, "station")
    names = (here if len(here) else events).with_columns(said=name)["said"].unique(maintain_order=True)
    return some(names.to_list(), 2) if len(names) else "an event"


def _network_days(ahead: Ahead, grids: dict[str, np.ndarray]) -> tuple[list[Finding], np.ndarray]:
    """Days that are unusual everywhere, and by slot the network's factor on those days."""
    _, starts, day = np.unique(ahead.days, return_index=True, return_inverse=True)
    ends = np.append(starts[1:], len(day)) - 1
    totals = {name: np.add.reduceat(grid[0].sum(0, dtype=float), starts) for name, grid in grids.items()}
    # An event's crowd is told at its station, however large a part of the network's day it is.
    apart = np.abs(divide(totals["mean"] - totals.get("events", 0), totals["usual"], 1) - 1)
    # The last thin slots of an evening are no day.
    whole_day = grids["usual"][0].sum(0).mean() * ahead.past.clock.slots
    apart *= np.abs(totals["mean"] - totals["usual"]) > REPORT.least_of_day * whole_day
    # With a handful of stations, one station's day would pass for everybody's.
    odd = (apart > REPORT.network_share) & (len(ahead.stations.order) > 3)
    everywhere = len(ahead.stations.order) == len(ahead.past.counts.stations)
    found = []
    change = totals["mean"] - totals["usual"]
    ranked = np.flatnonzero(odd)[np.argsort(-np.abs(change[odd]), kind="stable")]
    for at in ranked[: REPORT.days_told]:
        mean, usual = totals["mean"][at], totals["usual"][at]
        why = _why(ahead, {name: totals[name][at] for name in CAUSES if name in totals}, starts[at], ends[at])
        text = f"{about(mean)} {FLOWS[ahead.stations.directions[0]]}, {_against(mean, usual)}.{why}"
        head = f"{'The whole network' if everywhere else 'All stations shown'}, {_when(ahead, starts[at], ends[at])}"
        found.append(Finding(head, text, mean > usual, passengers=abs(change[at])))
    if len(rest := ranked[REPORT.days_told :]):
        dates = [day_name(ahead.past.clock.date(int(day))) for day in ahead.days[starts]]
        told = [f"{dates[at]} ({change[at] / totals['usual'][at]:+.0%})" for at in rest]
        head = f"{counted(len(rest), 'more day')} across the network"
        found.append(Finding(head, f"{some(told, 6)}.", passengers=abs(change[rest[0]])))
    shared = sum(grids[name] for name in ("calendar", "weather", "trend") if name in grids) + grids["usual"]
    factor = divide(shared.sum(1, keepdims=True), grids["usual"].sum(1, keepdims=True), 1)
    if "adjusted" in grids:
        # An adjustment that most stations share is the network's too.
        factor += np.median(divide(grids["adjusted"], grids["usual"], 0), 1, keepdims=True)
    return found, np.where(odd[day], factor, 1)


def _station_spells(ahead: Ahead, grids: dict[str, np.ndarray], tide: np.ndarray) -> list[Finding]:
    """Runs of slots that stand apart from the usual day, from the rest of the network, and from chance."""
    mean, usual = grids["mean"], grids["usual"]
    low, high = usual * np.minimum(tide, 1), usual * np.maximum(tide, 1)
    excess = mean - mean.clip(low, high)
    sign = np.sign(excess) * (np.abs(excess) > np.maximum(REPORT.station_share * usual, 2 * np.sqrt(usual + 1)))
    begins = np.diff(sign, prepend=0) != 0
    if not ahead.past.clock.daily:
        begins |= np.diff(ahead.days, prepend=-1) != 0
    side, station, slot = np.nonzero(sign)
    cells = pl.DataFrame({"side": side, "station": station, "slot": slot, "day": ahead.days[slot]})
    cells = cells.with_columns(
        *(pl.Series(name, grid[side, station, slot], pl.Float64) for name, grid in (grids | {"gap": excess}).items()),
        spell=begins[side, station, slot].cumsum(),
    )
    spells = cells.group_by("spell", maintain_order=True).agg(
        pl.col("side", "station", "day").first(),
        pl.col(*grids, "gap").sum(),
        first=pl.col("slot").min(),
        last=pl.col("slot").max(),
    )
    # A run must also matter beside the station's whole day, or every quiet dawn would be news.
    whole_day = usual.mean(2) * ahead.past.clock.slots
    size = whole_day[spells["side"].to_numpy(), spells["station"].to_numpy()]
    spells = spells.filter(pl.col("gap").abs() > np.maximum(REPORT.least_of_day * size, REPORT.fewest_passengers))
    return _spell_findings(ahead, spells.sort(pl.col("gap").abs(), descending=True, maintain_order=True))


def _spell_findings(ahead: Ahead, spells: pl.DataFrame) -> list[Finding]:
    """A line for each of the series with the largest spells, which gives the dates of its other spells too."""
    found, stations, series = [], ahead.stations, ["station", "side"]
    told = spells.unique(series, keep="first", maintain_order=True).head(REPORT.stations_told)

    def brief(row: dict[str, Any]) -> str:
        return (
            f"{_when(ahead, row['first'], row['last'])} ({about(row['mean'])}, {_against(row['mean'], row['usual'])})"
        )

    for row in told.iter_rows(named=True):
        label, flow = stations.labels[row["station"]], stations.flows[row["side"]]
        parts = {name: row[name] for name in CAUSES if name in row}
        why = _why(ahead, parts, row["first"], row["last"], stations.names[row["station"]])
        text = f"{about(row['mean'])} {flow.lower()}, {_against(row['mean'], row['usual'])}.{why}"
        if len(others := spells.filter(station=row["station"], side=row["side"])[1:]):
            text += f" Also {_first_of([brief(other) for other in others.head(3).to_dicts()], len(others))}."
        head = f"{_named(label)}, {_when(ahead, row['first'], row['last'])}"
        found.append(Finding(head, text, row["gap"] > 0, {"station": label, "direction": flow}, abs(row["gap"])))
    if len(rest := spells.join(told, on=series, how="anti", maintain_order="left")):
        largest = [
            f"{_named(stations.labels[row['station']])} {stations.flows[row['side']].lower()}, {brief(row)}"
            for row in rest.head(3).to_dicts()
        ]
        text = f"{_first_of(largest, len(rest))}. See the heat map."
        found.append(Finding(counted(len(rest), "smaller change"), text, passengers=abs(rest["gap"][0])))
    return found


def _named(label: str) -> str:
    return f"Station {label}" if label.isdigit() else label


def _first_of(items: list[str], many: int) -> str:
    return "; ".join(items + [f"and {many - len(items):,} more"] * (many > len(items)))


def _closures(ahead: Ahead, shut: np.ndarray) -> list[Finding]:
    closed, riders = np.flatnonzero(shut.any(1)), (zeroed(ahead.grids["usual"][0]) * shut).sum(1)
    if len(closed) > REPORT.days_told:
        names, slots = some([ahead.stations.labels[index] for index in closed], 6), np.flatnonzero(shut.any(0))
        head = f"{len(closed)} stations are closed for some or all of {_when(ahead, slots[0], slots[-1])}"
        return [Finding(head, f"{names}.", passengers=riders.sum())]
    found = []
    for index in closed:
        first = int(shut[index].argmax())
        last = first + int(np.append(shut[index, first:], False).argmin()) - 1
        again = " It closes again later." * bool(shut[index, last + 1 :].any())
        head = f"{ahead.stations.labels[index]}, {_when(ahead, first, last)}"
        found.append(Finding(head, f"Closed.{again}", passengers=riders[index]))
    return found


def _openings(ahead: Ahead, new: np.ndarray) -> list[Finding]:
    means = zeroed(ahead.grids["mean"][0])
    # A station that shut long ago has no usual day either, but next to nobody is forecast there.
    means = means * (new & (means.sum(1) >= 10))[:, None]
    if not means.any():
        return []
    names = [ahead.stations.labels[index] for index in np.flatnonzero(means.any(1))]
    day = ahead.days[means.any(0).argmax()]
    flow, first = FLOWS[ahead.stations.directions[0]], day_name(ahead.past.clock.date(int(day)))
    text = f"{some(names, 4)}: about {about(means[:, ahead.days == day].sum())} {flow} in the forecast for {first}."
    return [Finding(counted(len(names), "new station"), text, passengers=means.sum())]


def _other_openings(ahead: Ahead) -> list[Finding]:
    """The last opening, if it was lately, and the next one after the forecast, which is in none of its numbers."""
    clock, network, today, end = ahead.past.clock, ahead.past.context.network, ahead.past.today, int(ahead.days[-1])
    days, labels = network.epoch_days("opened") - clock.first_day, np.array(list(station_labels(network).values()))

    def opening(day: int, verbs: tuple[str, str], remark: str) -> Finding:
        names = labels[days == day].tolist()
        head = f"{counted(len(names), 'station')} {verbs[len(names) > 1]} on {day_name(clock.date(day), year=True)}"
        return Finding(head, f"{some(names, 4)}. {remark}")

    found = []
    if len(lately := days[(days > max(0, today - REPORT.new_days)) & (days < today)]):
        found.append(opening(int(lately.max()), ("opened", "opened"), "Ridership is still building up."))
    if len(later := days[days > end]):
        remark = f"That is {counted(int(later.min()) - end, 'day')} after this forecast ends: lengthen --horizon."
        found.append(opening(int(later.min()), ("opens", "open"), remark))
    return found
