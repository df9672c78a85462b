"""How far ahead a forecast goes."""

from __future__ import annotations

from datetime import timedelta

from paxcast.core.clock import ServiceClock
from paxcast.core.errors import OptionError
from paxcast.core.spans import Span, parse_span, spell
from paxcast.core.steps import max_steps_of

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
