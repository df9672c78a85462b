"""How far ahead a forecast goes."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import timedelta

import numpy as np

from paxcast.core.clock import DAY, ServiceClock, stamp
from paxcast.core.errors import OptionError
from paxcast.core.past import Past
from paxcast.core.periods import months_on
from paxcast.core.spans import Span, parse_span, spell
from paxcast.core.steps import Steps, max_steps_of, steps_from
from paxcast.data.load import parse_when
from paxcast.data.options import Options
from paxcast.forecasting.request import Request
from paxcast.forecasting.rows import check_size

Length = int | str | timedelta
LONGEST = timedelta(weeks=12)
LONGEST_DAILY = timedelta(days=400)
"""As far as a model is fitted and tested for."""
LONGEST_AHEAD = timedelta(days=1830)
"""Five years: as far as a forecast of days, weeks or months goes."""


def most_steps(clock: ServiceClock) -> int:
    return max_steps_of(clock, LONGEST_DAILY if clock.daily else LONGEST)


def parse_horizon(value: Length, clock: ServiceClock, daily_limit: timedelta = LONGEST_DAILY) -> Span:
    horizon = parse_span(value, "--horizon")
    if max_steps_of(clock, horizon) > max_steps_of(clock, daily_limit if clock.daily else LONGEST):
        raise OptionError(
            f"That is too far ahead. The limit is {LONGEST.days // 7} weeks, and with --every 1d it is five years, or "
            f"{spell(LONGEST_DAILY)} in a backtest. For longer, give yearly volumes."
        )
    return horizon


def _on_the_calendar(horizon: Length, start: int) -> Length:
    """Months and years end on the same day of the month as they start."""
    if not (match := re.fullmatch(r"\s*(\d{1,3})\s*(?:(mo|months?)|y|years?)\s*", str(horizon).lower())):
        return horizon
    months = int(match[1]) * (1 if match[2] else 12)
    return timedelta(int(months_on(start // DAY, np.array([months]))[0] - start // DAY))


def in_years(value: Length | None, flag: str) -> int | None:
    if value is None:
        return None
    span = parse_span(value, flag)
    if isinstance(span, timedelta) and span.days % 365:
        raise OptionError(f"{flag} {value} does not suit yearly data. Give a number of years, such as 5.")
    return span if isinstance(span, int) else span.days // 365


def steps_ahead(past: Past, request: Request, options: Options) -> tuple[Steps, int]:
    """The slots to forecast, and the most steps to fit for. With --opening-day they start on that day."""
    clock, start = past.clock, past.cutoff
    if "opening_day" in options:
        start = max(start, parse_when(options["opening_day"], "--opening-day", clock.day_starts))
    horizon = request.horizon
    if request.until is not None:
        last = request.last_day(clock.first_day + int(clock.day_of(start)))
        horizon = timedelta(minutes=(last + 1) * DAY + clock.day_starts - start)
    if horizon is not None:
        span = parse_horizon(_on_the_calendar(horizon, start), clock, LONGEST_AHEAD)
    elif clock.daily:
        span = 2 * int(clock.weekly.sum())
    elif past.counts.pairs and past.counts.series * clock.slots > 1_000_000:
        span = max(1, 60 // clock.width)
    else:
        # The rest of today, unless little of it is left, and then the next whole day of service.
        days = steps_from(clock, np.array([start]), 2 * clock.slots).day
        ends = np.flatnonzero(np.diff(days, append=-1)) + 1
        span = int(ends[0] if start <= clock.time(clock.position(start) // clock.slots * clock.slots) else ends[1])
    steps = steps_from(clock, np.array([start]), span)
    if not len(steps):
        following = stamp(int(steps_from(clock, np.array([start]), 1).time[0]))
        raise OptionError(
            f"There is no service within {horizon} of {stamp(start)}; the next slot starts at {following}. "
            "Give a longer --horizon, or a number of slots."
        )
    check_size(past, len(steps))
    skipped = len(clock.open_positions(int(clock.position(past.cutoff)), int(clock.position(start))))
    steps = replace(steps, cutoff=np.full(len(steps), past.cutoff), step=steps.step + skipped)
    return steps, min(max(max_steps_of(clock, span), len(steps)) + skipped, most_steps(clock))
