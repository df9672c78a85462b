"""The numbers that were chosen for the service."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ServiceSettings:
    """All are set by judgement, and none was fitted to data."""

    quorum: float = 1 / 3
    """The clock stands at the time that this share of the reporting stations has reached."""
    clock_error_minutes: int = 15
    """By how much a gate's clock may be ahead of the real one."""
    jump_minutes: int = 180
    """A longer gap in service moves the clock only once a second batch confirms it. Wrong zones are further off."""
    receipt_seconds: int = 7 * 86_400
    """For how long a batch, or its Idempotency-Key, is known again."""
    counting_seconds: float = 1.0
    """Records are paired and counted this often, all batches together, unless somebody asks sooner."""
    revision_seconds: float = 5.0
    """Late counts revise the forecasts this often at most."""
    rest_between_refreshes: float = 4.0
    """While a backlog closes slots one on another, this many times a refresh's length is left for taking it in."""
    grace_seconds: float = 20.0
    """For how long after a slot closes its other senders are awaited, before their absence is an alert."""
    grace_minutes: int = 2
    """They are not awaited once the feed's clock is this far past the slot."""
    refit_seconds: float = 2 * 3600
    """A refit that takes longer is stopped, so that it is over well before the morning's peak."""
    news_seconds: int = 3600
    """For how long an alert is offered to the webhook."""
    kept_station_counts: int = 30_000_000
    """Memory holds as many days as the history had or, if that is more, as fit in this many numbers of 4 bytes."""
    kept_od_counts: int = 4_000_000
    """The same with OD, whose days are large enough to show as growth."""
    kept_days: tuple[int, int] = (28, 730)
    """The fewest and most days that those two give."""
    usual_ride_minutes: int = 60
    """Where trips are sent once they end, entries are not all known until this has passed."""


SETTINGS = ServiceSettings()
