"""What is unusual ahead, in words: where, when, by how much and why."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamp
from paxcast.core.result import Result
from paxcast.models.arrays import divide, zeroed
from paxcast.report.grids import Ahead
from paxcast.report.page import Finding
from paxcast.report.words import FLOWS, about, counted, day_name, some

CAUSES = ("calendar", "events", "weather", "closures", "adjusted", "trend")
COLUMNS = ("mean", "usual", *CAUSES)
STATION_SHARE, NETWORK_SHARE = 0.2, 0.08
"""How far from the usual day a station's slot, or the network's day, must be to be worth a line."""
_LEAST_OF_DAY, _FEWEST = 0.02, 50
_MOST_DAYS, _MOST_STATIONS = 3, 5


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
    found = [
        *_over_capacity(ahead.result),
        *_station_spells(ahead, grids, tide),
        *days,
        *_closures(ahead, shut & ~new[:, None]),
        *_openings(ahead, new),
    ]
    return found or [
        Finding("Nothing unusual ahead", "No station is forecast far enough from its usual day to matter.")
    ]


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
    context, day = ahead.past.context, ahead.past.clock.first_day + int(ahead.days[first])
    holiday = context.calendar.holidays.get(day) or context.calendar.named.get(day)
    words = {
        "calendar": holiday or "the date (the season, or a holiday nearby)",
        "events": _events(ahead, first, last, station),
        "weather": "the weather",
        "closures": "a closure nearby",
        "adjusted": "your adjustment",
        "trend": "recent counts, with no listed cause",
    }
    return f" Why: {'; '.join(words[cause] for cause in causes[:2])}." if causes else ""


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
    apart = np.abs(divide(totals["mean"], totals["usual"], 1) - 1)
    # The last thin slots of an evening are no day.
    whole_day = grids["usual"][0].sum(0).mean() * ahead.past.clock.slots
    apart *= np.abs(totals["mean"] - totals["usual"]) > _LEAST_OF_DAY * whole_day
    # With a handful of stations, one station's day would pass for everybody's.
    odd = (apart > NETWORK_SHARE) & (len(ahead.stations.order) > 3)
    everywhere = len(ahead.stations.order) == len(ahead.past.counts.stations)
    found = []
    for at in np.sort(np.argsort(-apart)[: min(_MOST_DAYS, odd.sum())]):
        mean, usual = totals["mean"][at], totals["usual"][at]
        why = _why(ahead, {name: totals[name][at] for name in CAUSES if name in totals}, starts[at], ends[at])
        text = f"{about(mean)} {FLOWS[ahead.stations.directions[0]]}, {_against(mean, usual)}.{why}"
        head = f"{'The whole network' if everywhere else 'All stations shown'}, {_when(ahead, starts[at], ends[at])}"
        found.append(Finding(head, text, warning=mean > usual))
    if (rest := odd.sum() - len(found)) > 0:
        found.append(Finding(counted(rest, "more day"), f"Over {NETWORK_SHARE:.0%} from usual across the network."))
    shared = sum(grids[name] for name in ("calendar", "weather", "trend") if name in grids) + grids["usual"]
    factor = divide(shared.sum(1, keepdims=True), grids["usual"].sum(1, keepdims=True), 1)
    return found, np.where(odd[day], factor, 1)


def _station_spells(ahead: Ahead, grids: dict[str, np.ndarray], tide: np.ndarray) -> list[Finding]:
    """Runs of slots that stand apart from the usual day, from the rest of the network, and from chance."""
    mean, usual = grids["mean"], grids["usual"]
    low, high = usual * np.minimum(tide, 1), usual * np.maximum(tide, 1)
    excess = mean - mean.clip(low, high)
    sign = np.sign(excess) * (np.abs(excess) > np.maximum(STATION_SHARE * usual, 2 * np.sqrt(usual + 1)))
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
    spells = spells.filter(pl.col("gap").abs() > np.maximum(_LEAST_OF_DAY * size, _FEWEST))
    spells = spells.sort(pl.col("gap").abs(), descending=True, maintain_order=True)
    told = spells.unique(["station", "side"], keep="first", maintain_order=True).head(_MOST_STATIONS)
    found, stations = [], ahead.stations
    for row in told.iter_rows(named=True):
        label, flow = stations.labels[row["station"]], stations.flows[row["side"]]
        parts = {name: row[name] for name in CAUSES if name in row}
        why = _why(ahead, parts, row["first"], row["last"], stations.names[row["station"]])
        text = f"{about(row['mean'])} {flow.lower()}, {_against(row['mean'], row['usual'])}.{why}"
        head = f"{'Station ' * label.isdigit()}{label}, {_when(ahead, row['first'], row['last'])}"
        found.append(Finding(head, text, row["gap"] > 0, {"station": label, "direction": flow}))
    rest = spells.join(told, on="spell", how="anti", maintain_order="left")
    if len(rest):
        names = [stations.labels[index] for index in rest["station"].unique(maintain_order=True)]
        found.append(Finding(counted(len(rest), "smaller change"), f"At {some(names, 4)}. See the heat map."))
    return found


def _closures(ahead: Ahead, shut: np.ndarray) -> list[Finding]:
    closed = np.flatnonzero(shut.any(1))
    if len(closed) > _MOST_DAYS:
        names = some([ahead.stations.labels[index] for index in closed], 6)
        return [Finding(f"{len(closed)} stations are closed for some or all of the time", f"{names}.")]
    found = []
    for index in closed:
        first = int(shut[index].argmax())
        last = first + int(np.append(shut[index, first:], False).argmin()) - 1
        again = " It closes again later." * bool(shut[index, last + 1 :].any())
        found.append(Finding(f"{ahead.stations.labels[index]}, {_when(ahead, first, last)}", f"Closed.{again}"))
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
    return [Finding(counted(len(names), "new station"), text)]


def _over_capacity(result: Result) -> list[Finding]:
    loads = result.details.get("loads")
    if loads is None or "load_factor" not in loads.columns:
        return []
    over = loads.filter(pl.col("load_factor") > 1).sort("load_factor", descending=True)
    if over.is_empty():
        return []
    worst = over.row(0, named=True)
    text = (
        f"The fullest is {worst['from_station']} to {worst['to_station']}, at {worst['load_factor']:.0%} "
        f"on {day_name(worst['time'])} at {worst['time']:%H:%M}."
    )
    return [Finding(f"{counted(over.n_unique(['from_station', 'to_station']), 'section')} over capacity", text, True)]
