"""The numbers that were chosen for telling records apart."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class RecordSettings:
    """All are set by judgement, and none was fitted to data."""

    shared_card_records: int = 20
    """A number like 0000 with this many records in a day is on paper tickets. It is ten return taps of one card."""
    shared_card_copies: int = 3
    """So is one with this many records at one moment in one file."""
    alike_share: float = 0.95
    """Two files without cards may be one export twice if this share of their rows match, in the hours of both."""
    telling_rows: int = 20
    """This many different matching rows, stamped to the second, cannot be two gates' coincidence."""
    longest_night: timedelta = timedelta(hours=12)
    """Where nobody enters anywhere for longer, the records are missing or the system was shut: no zeros are written."""


SETTINGS = RecordSettings()
