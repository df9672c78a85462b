"""Faults in counts that look like passenger behaviour: a half-counted last slot, a renamed station."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.calendar import Calendar
from paxcast.core.counts import Counts


@dataclass(frozen=True)
class CheckSettings:
    """Set by hand, on the benchmark cities."""

    partial: float = 0.7
    """The last slot is partly counted if, against like days, it is under this share of the slot before."""
    least_passengers: float = 200
    """Slots are judged only if their like days had so many in all."""
    thin_slot: float = 0.05
    """A slot under this share of the day's busiest is too erratic to judge."""
    rename_level: float = 0.5
    """A renamed station's share of the network stays within this, in logs."""


SETTINGS = CheckSettings()


def last_slot_is_partial(counts: Counts, calendar: Calendar) -> bool:
    """Whether the network's last slot fell far below its earlier days, when the slot before it did not."""
    clock = counts.clock
    known = int(clock.ended(counts.end))
    recent = clock.open_positions(max(0, known - 8 * clock.slots), known)[-2:]
    if len(recent) < 2:
        return False
    today = recent[-1] // clock.slots
    earlier = np.arange(max(0, today - 28), today)
    epoch = clock.first_day + np.append(earlier, today)
    kinds = calendar.describe(epoch)
    if kinds[-1] == "holiday" and (clock.daily or recent[0] // clock.slots < today):
        return False
    back = (today - earlier[kinds[:-1] == kinds[-1]]) * clock.slots
    if clock.daily:
        back = back[back % 7 == 0]
    now, then = counts.at(recent), counts.at(recent[:, None] - back[-5:])
    both = ~np.isnan(then + now[:, None])
    usual, seen = np.where(both, then, 0).sum((1, 2)), np.where(both, now[:, None], 0).sum((1, 2))
    day = np.nansum(counts.day(today - 1) if today else now, axis=1).max()
    if usual.min() < SETTINGS.least_passengers or usual[1] < SETTINGS.thin_slot * day * both[1].any(1).sum():
        return False
    before, last = seen / usual
    return bool(last < SETTINGS.partial * min(before, 1.1))


def likely_renames(counts: Counts) -> pl.DataFrame:
    """Stations whose counts stop just as another's start, at about the same level: old, new and the date."""
    size = len(counts.stations)
    daily = np.array([np.nansum(day, axis=0) for day in counts.values]).reshape(len(counts.values), -1, size).sum(1)
    days = np.flatnonzero(daily.any(1))
    if not len(days):
        return pl.DataFrame(schema={"old": pl.String, "new": pl.String, "date": pl.Date})
    daily = daily[days]
    used = daily > 0
    first, last = used.argmax(0), len(days) - 1 - used[::-1].argmax(0)
    share = daily.sum(0) / np.maximum(used.T @ daily.sum(1), 1)
    stops, starts = (np.flatnonzero(used.any(0) & ends) for ends in (last < len(days) - 1, first > 0))
    handover = np.abs(first[starts] - last[stops, None] - 1) <= 1
    handover &= (first[starts] > first[stops, None]) & (last[starts] > last[stops, None])
    apart = np.where(handover, np.abs(np.log(share[starts] / share[stops, None])), np.inf)
    near = apart.min(1, initial=np.inf) < SETTINGS.rename_level
    old, new = stops[near], starts[apart[near].argmin(1)] if near.any() else starts[:0]
    names = pl.Series(counts.stations)
    dates = pl.Series(counts.clock.first_day + days[first[new]], dtype=pl.Int32).cast(pl.Date)
    return pl.DataFrame({"old": names.gather(old), "new": names.gather(new), "date": dates})
