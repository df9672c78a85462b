"""How far ahead a forecast goes."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

import numpy as np

from paxcast.core.clock import ServiceClock, stamp
from paxcast.core.errors import OptionError
from paxcast.core.past import Past
from paxcast.core.spans import Span, parse_span, spell
from paxcast.core.steps import Steps, max_steps_of, steps_from
from paxcast.data.load import parse_when
from paxcast.data.options import Options
from paxcast.forecasting.rows import check_size

Length = int | str | timedelta
LONGEST = timedelta(weeks=12)
LONGEST_DAILY = timedelta(days=400)


def most_steps(clock: ServiceClock) -> int:
    return max_steps_of(clock, LONGEST_DAILY if clock.daily else LONGEST)


def parse_horizon(value: Length, clock: ServiceClock) -> Span:
    horizon = parse_span(value, "--horizon")
    if max_steps_of(clock, horizon) > most_steps(clock):
        raise OptionError(
            f"--horizon {value} is too far. The limit is {spell(LONGEST)}, and {spell(LONGEST_DAILY)} with --every 1d. "
            "For years ahead, give yearly volumes."
        )
    return horizon


def in_years(value: Length | None, flag: str) -> int | None:
    if value is None:
        return None
    span = parse_span(value, flag)
    if isinstance(span, timedelta) and span.days % 365:
        raise OptionError(f"{flag} {value} does not suit yearly data. Give a number of years, such as 5.")
    return span if isinstance(span, int) else span.days // 365


def steps_ahead(past: Past, horizon: Length | None, options: Options) -> tuple[Steps, int]:
    """The slots to forecast, and the reach to fit for. With --opening-day they start on that day."""
    clock, start = past.clock, past.cutoff
    if "opening_day" in options:
        start = max(start, parse_when(options["opening_day"], "--opening-day", clock.day_starts))
    if horizon is not None:
        span = parse_horizon(horizon, clock)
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
