"""What a user can say about a file, and what reading one gives back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from paxcast.core.errors import OptionError
from paxcast.read.names import NAMES

if TYPE_CHECKING:
    import polars as pl

Source = str | os.PathLike[str] | Sequence[Any] | Any
"""A path, folder or pattern, a Polars or pandas frame, the bytes of a CSV file, or a list of those."""

Job = Literal["stations", "od", "annual", "records"]


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file cannot say for itself. Each is the flag of the same name."""

    columns: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    dates: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    counters: bool | None = None
    entry_code: str | None = None
    exit_code: str | None = None

    def __post_init__(self) -> None:
        if self.dates not in (None, "day-first", "month-first"):
            raise OptionError(f"--dates {self.dates} is not an order. Give day-first or month-first.")
        if self.decimal not in (None, "point", "comma"):
            raise OptionError(f"--decimal {self.decimal} is not a decimal mark. Give point or comma.")
        for plain in self.columns:
            if plain not in NAMES:
                raise OptionError(
                    f"--column {plain} is not a column that paxcast reads. Use one of: {', '.join(NAMES)}."
                )
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise OptionError(f"--encoding {self.encoding} is unknown. Write it like utf-8 or gb18030.") from error
        if self.timezone is not None:
            try:
                ZoneInfo(self.timezone)
            except (ZoneInfoNotFoundError, ValueError, OSError) as error:
                raise OptionError(
                    f"--timezone {self.timezone} is not a time zone. Write it like Asia/Kolkata or America/New_York."
                ) from error


def parse_columns(flags: Iterable[str]) -> dict[str, str]:
    """`--column station=站名`, repeated, as `ReadOptions.columns`."""
    columns = {}
    for flag in flags:
        plain, _, written = (part.strip() for part in flag.partition("="))
        if not plain or not written:
            raise OptionError(f"--column {flag} needs both names. Write it like --column station=站名.")
        columns[plain] = written
    return columns


@dataclass(frozen=True)
class Data:
    """The main input. For fare records `table` is empty: they are read in batches when ingested."""

    job: Job
    table: pl.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class Table:
    """A context table, under plain column names."""

    frame: pl.DataFrame
    notes: list[str]
