"""The screen's chosen numbers."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ScreenSettings:
    """All were set by hand, far enough out that ordinary days of the benchmark cities do not reach them."""

    record_days: int = 64
    """A series' record is its second largest of this many days, so one accident sets none. A power of two."""
    first_days: int = 7
    """The first days have no past, so they are judged against each other."""
    least_passengers: float = 50
    """A departure of fewer passengers may be chance, and is never a fault."""
    spike: float = 4
    """A slot this many times the record slot is a glitch or a crowd that nobody listed."""
    one_off: float = 1.75
    """A day this many times the record day is a one-off. It is under 2 to catch a day that was loaded twice."""
    festival_days: int = 7
    """A run of such days that ends within so many is set aside whole. Until it ends, it is a shift from its third."""
    impossible: float = 10
    """A slot this many times the network's usual busiest, and over `most_per_hour`, is a glitch even at an event."""
    most_per_hour: float = 60_000
    """Slots of over three hours count as three."""
    shut: float = 0.1
    """A day under this share of the typical one is a shutdown."""
    test_taps: float = 0.02
    """A day under this share of the series' long-run level, and under twice `least_passengers`, had only staff."""
    enough_slots: float = 0.8
    """A day has a total only if this share of its slots is counted."""
    doubtful: float = 1.5
    """Days this many times above or below the typical one are reported, though they are kept."""
    shift_days: int = 3
    """So many such days in a row are a lasting shift."""
    doubt_lasts: float = 2
    """A silent station may stay so for this many times as long as it has been."""
    late_minutes: int = 360
    """Zeros at one station may be rows that are late, for up to this long."""
    presumed_shut_days: int = 4
    """A series that was shut for longer than a long weekend is forecast shut."""
    closed_days: int = 28
    """A station with no passengers for so long, and no listed closure, is closed."""


SETTINGS = ScreenSettings()
