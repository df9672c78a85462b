"""Lengths of time as users write them: `4` slots, `90min`, `1h`, `7d`."""

from __future__ import annotations

import re
from datetime import timedelta

from paxcast.core.errors import OptionError

Span = int | timedelta
"""A number of slots, or wall-clock time."""

MONTH = timedelta(days=365.25 / 12)
_UNITS = {
    ("s", "sec", "second", "seconds"): 1,
    ("m", "min", "mins", "minute", "minutes"): 60,
    ("h", "hr", "hour", "hours"): 3600,
    ("d", "day", "days"): 86_400,
    ("w", "week", "weeks"): 7 * 86_400,
    ("mo", "month", "months"): MONTH.total_seconds(),
    ("y", "year", "years"): 365 * 86_400,
}
_SECONDS = {name: seconds for names, seconds in _UNITS.items() for name in names}


def parse_duration(value: str | timedelta, flag: str) -> timedelta:
    """Wall-clock time, zero included."""
    if isinstance(value, timedelta) and value >= timedelta(0):
        return value
    text = str(value).strip().lower()
    if text == "0":
        return timedelta(0)
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)\s*([a-z]+)", text)
    if not match or match[2] not in _SECONDS:
        raise OptionError(f"{flag} {value} is not a length of time. Write it like 15min, 1h, 7d, 8w or 18mo.")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def parse_span(value: str | Span, flag: str) -> Span:
    """A positive number of slots, or positive wall-clock time."""
    span = int(str(value)) if re.fullmatch(r"\s*-?\d{1,9}\s*", str(value)) else parse_duration(value, flag)  # type: ignore[arg-type]
    if not span or (isinstance(span, int) and span < 0):
        raise OptionError(f"{flag} must be above zero. Give a number of slots (4) or a length of time (1h, 7d).")
    return span


def parse_time_of_day(value: str, flag: str) -> int:
    """Minutes after midnight. Hours from 24 on are the small hours of the same service day."""
    match = re.fullmatch(r"(\d{1,2})(?::([0-5]\d))?(?::00)?", str(value).strip())
    if not match or int(match[1]) >= 48:
        raise OptionError(f"{flag} {value} is not a time of day. Write it like 04:00.")
    return int(match[1]) * 60 + int(match[2] or 0)


def spell(length: timedelta) -> str:
    """The shortest spelling that `parse_duration` reads back."""
    seconds = int(length.total_seconds())
    unit, size = next(pair for pair in (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)) if seconds % pair[1] == 0)
    return f"{seconds // size}{unit}"


def parse_hours(value: str, flag: str) -> list[tuple[int, int]]:
    """Ranges such as `07:00-09:00,17-19`, in minutes after midnight."""
    ranges = [re.split(r"\s*[-–]\s*", part.strip()) for part in str(value).split(",")]
    if any(len(ends) != 2 for ends in ranges):
        raise OptionError(f"{flag} {value} is not a range of hours. Write it like 06:00-23:00.")
    return [(parse_time_of_day(start, flag), parse_time_of_day(end, flag)) for start, end in ranges]
