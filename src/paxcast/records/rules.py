"""How records are cleaned and counted."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from paxcast.core.errors import OptionError
from paxcast.core.spans import spell

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Rules:
    """Each is the flag of the same name. `service_hours` are minutes after midnight; empty `stations` allows any."""

    every: timedelta = timedelta(minutes=15)
    shortest_ride: timedelta = timedelta(minutes=1)
    longest_ride: timedelta = timedelta(hours=3)
    service_hours: tuple[int, int] | None = None
    stations: tuple[str, ...] = ()
    exclude_ticket: tuple[str, ...] = ()
    by_ticket: bool = False
    timezone: str | None = None
    keep_cards: timedelta = timedelta(days=7)
    keep_strays: bool = False
    infer_exits: bool = False

    def __post_init__(self) -> None:
        if not self.every or DAY % self.every or self.every % timedelta(minutes=1):
            raise OptionError(
                f"--every {spell(self.every)} does not split a day into slots of whole minutes. Try 15min, 1h or 1d."
            )
        if not self.shortest_ride < self.longest_ride <= DAY:
            raise OptionError("--longest-ride must be above --shortest-ride, and at most 1d.")
        if self.keep_cards < DAY or self.keep_cards % DAY:
            raise OptionError(f"--keep-cards {spell(self.keep_cards)} must be a whole number of days, such as 7d.")

    @property
    def needs_tickets(self) -> bool:
        return self.by_ticket or bool(self.exclude_ticket)
