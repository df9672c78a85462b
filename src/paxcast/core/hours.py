"""Slot width, the start of the service day and service hours, as the data shows them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from paxcast.core.calendar import Calendar
from paxcast.core.clock import DAY, ServiceClock, moment, stamp, weekday_of
from paxcast.core.errors import DataError
from paxcast.core.spans import spell


@dataclass(frozen=True)
class HoursSettings:
    """Set by hand, on the benchmark cities."""

    recent_days: int = 56
    """Service hours are those of the last so many days."""
    stray_taps: float = 2e-4
    """A slot with less than this share of the busiest slot's passengers has only staff and test taps."""
    often: float = 1 / 3
    """A slot is served if it is busy on this share of those days."""
    extension: float = 20
    """A slot that had only stray taps is newly served if it has this many times as many on two of the last 7 days."""
    shortest_night: int = 120
    """Minutes. A shorter quiet spell is part of a service that never stops."""
    friday_off: float = 0.75
    """Friday is a day off if it is under this share of both Wednesday and Sunday."""


SETTINGS = HoursSettings()


def slot_width(times: np.ndarray) -> int:
    """Minutes in a slot, from the sorted distinct times of a table."""
    if len(times) == 1:
        if times[0] % DAY == 0:
            return DAY
        raise DataError(f"The counts are all for one time, {stamp(times[0])}. Give at least a day of them.")
    gaps = np.diff(times)
    width = int(np.gcd.reduce(gaps))
    if width % DAY == 0:
        if gaps.min() >= 7 * DAY and len(gaps) > 1:
            raise DataError("The counts are a week or more apart. Give daily or finer counts, or yearly volumes.")
        return DAY
    width = int(np.gcd(width, DAY))
    lengths, often = np.unique(gaps, return_counts=True)
    usual = int(lengths[often.argmax()])
    if usual > width and DAY % usual == 0 and often.max() > 0.8 * len(gaps):
        phases = times % usual
        odd = times[phases != np.bincount(phases).argmax()][0]
        raise DataError(
            f"The counts come every {spell(timedelta(minutes=usual))}, but one is stamped {stamp(odd)}. "
            "Stamp each row with the start of its slot."
        )
    return width


def quietest_hour(times: np.ndarray, totals: np.ndarray) -> int:
    """Minutes after midnight. Of equally quiet hours, the one nearest to 03:00."""
    hours = np.array([3, 4, 2, 1, 5, 0])
    load = np.bincount(times % DAY // 60, totals, 24)[hours]
    return 60 * int(hours[np.argmax(load <= load.min() + 1e-6 * totals.sum())])


def infer_clock(
    times: np.ndarray, totals: np.ndarray, width: int, *, day_starts: int | None, timezone: str | None
) -> ServiceClock:
    """The clock of a network that had `totals` passengers at the sorted `times`."""
    if width == DAY:
        day_starts = 0
    else:
        day_starts = quietest_hour(times, totals) if day_starts is None else day_starts % DAY
        day_starts = int(day_starts - (day_starts - times[0]) % width) % DAY
    days, offsets = np.divmod(times - day_starts, DAY)
    grid = np.full((days[-1] - days[0] + 1, DAY // width), np.nan)
    grid[days - days[0], offsets // width] = totals
    # A first or last day that the export cut short says nothing about hours.
    whole = np.ones(len(grid), bool)
    if len(grid) > 2 and width < DAY:
        whole[[0, -1]] = False
    weekdays = weekday_of(days[0] + np.arange(len(grid)))
    clock = ServiceClock(width, day_starts, int(days[0]), np.ones((7, DAY // width), bool), timezone=timezone)
    return _with_extension(replace(clock, weekly=_weekly_hours(grid, weekdays, whole, width)), grid)


def _weekly_hours(grid: np.ndarray, weekdays: np.ndarray, whole: np.ndarray, width: int) -> np.ndarray:
    written = ~np.isnan(grid)
    busy = np.nan_to_num(grid) > SETTINGS.stray_taps * np.nanquantile(grid, 0.99)
    if not busy.any():
        return np.tile(written.any(0), (7, 1))
    running = busy.any(1)
    recent = running & (np.cumsum(running[::-1])[::-1] <= SETTINGS.recent_days)
    sample = recent & whole if (recent & whole).any() else recent
    common = _span(busy[sample], written.any(0), width)
    weekly = np.tile(common, (7, 1))
    for weekday in range(7):
        its = weekdays == weekday
        own = its & sample
        if own.any():
            # One day may be a holiday or an outage, so it can only add hours.
            weekly[weekday] = _span(busy[own], written.any(0), width) | (common & (own.sum() < 2))
        elif not (its & running).any() and its.sum() >= (1 if weekday >= 5 else 2):
            weekly[weekday] = False
    return weekly


def _with_extension(clock: ServiceClock, grid: np.ndarray) -> ServiceClock:
    """Hours that began to be served lately. They count as shut on earlier days, whose zeros say nothing of demand."""
    stray = SETTINGS.stray_taps * np.nanquantile(grid, 0.99)
    days = np.flatnonzero((grid > stray).any(1))[-SETTINGS.recent_days :]
    if clock.daily or len(days) < 10:
        return clock
    busy, weekdays = grid[days] > SETTINGS.extension * stray, clock.weekday(days)
    since = busy.argmax(0)
    earlier = np.arange(len(days))[:, None] < since
    # Each weekday must have been seen without it, or a weekly late night would pass for new.
    new = (busy[-7:].sum(0) >= 2) & (since >= 7) & (((grid[days] > stray) & earlier).sum(0) < SETTINGS.often * since)
    if not new.any():
        return clock
    weekly = clock.weekly.copy()
    weekly[weekdays[-7:]] |= busy[-7:] & new
    # The last day may be unfinished.
    daily = busy[-4:-1].all(0) | busy[-3:].all(0)
    weekly[np.setdiff1d(weekdays, weekdays[-7:][~earlier[-7:, new].any(1)][:-1])] |= daily & new
    before = range(max(0, days[0] - SETTINGS.recent_days), days[since[new].max()])
    hours = {clock.first_day + day: weekly[clock.weekday(day)] & ~(new & (day < days[since])) for day in before}
    return replace(clock, weekly=weekly, special=hours)


def _span(busy: np.ndarray, written: np.ndarray, width: int) -> np.ndarray:
    """From the first to the last slot that is often busy."""
    often = np.flatnonzero(busy.mean(0) >= min(SETTINGS.often, busy.mean(0).max()))
    hours = np.zeros(busy.shape[1], bool)
    hours[often[0] : often[-1] + 1] = True
    if (~hours).sum() * width < SETTINGS.shortest_night:
        hours |= written
    # Hours that no day has a row for, such as those between two surveyed peaks, are not served.
    run = np.cumsum(written)
    return hours & (written | (np.bincount(run, ~written)[run] * width < SETTINGS.shortest_night))


def infer_weekend(clock: ServiceClock, times: np.ndarray, totals: np.ndarray) -> tuple[int, ...]:
    """Saturday and Sunday, unless Sunday is plainly worked and Friday is not."""
    days = clock.day_of(times)
    daily = np.bincount(days, totals)
    weekdays = clock.weekday(np.arange(len(daily)))
    typical = [np.median(own) if len(own := daily[(weekdays == day) & (daily > 0)]) else np.nan for day in range(7)]
    return (4, 5) if typical[4] < SETTINGS.friday_off * min(typical[2], typical[6]) else (5, 6)


def with_planned_hours(clock: ServiceClock, calendar: Calendar, own: pl.DataFrame | None) -> ServiceClock:
    """Make-up days keep a workday's hours, and the user's days their own."""
    special = clock.special | {day: clock.weekly[weekday] for day, weekday in calendar.runs_as.items()}
    for row in own.iter_rows(named=True) if own is not None and not clock.daily else ():
        day = moment(row["date"]) // DAY
        usual = special.get(day, clock.weekly[weekday_of(np.array(day))])
        served = np.flatnonzero(usual if usual.any() else clock.weekly.any(0)) * clock.width + clock.day_starts
        opens, closes = row.get("opens"), row.get("closes")
        if opens is None and closes is None:
            continue
        opens = served[0] if opens is None else opens
        closes = served[-1] + clock.width if closes is None else closes
        closes += DAY * (closes <= opens)
        # Service that runs past either end of the service day belongs to the day beside it.
        for beside in (-1, 0, 1):
            starts = np.arange(DAY // clock.width) * clock.width + clock.day_starts + beside * DAY
            planned = (starts + clock.width > opens) & (starts < closes)
            if not beside:
                special[day] = planned
            elif planned.any():
                special[day + beside] = planned | special.get(
                    day + beside, clock.weekly[weekday_of(np.array(day + beside))]
                )
    return replace(clock, special=special)
