"""What kind of values each column holds, whatever it is called."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import time
from functools import cached_property

import numpy as np
import polars as pl

from paxcast.read.numbers import rough_numbers
from paxcast.read.settings import SETTINGS
from paxcast.read.values import among, factorise
from paxcast.read.words import BLANK, MONTHS

KINDS = ("empty", "stamp", "date", "month", "clock", "number", "text")
"""A stamp is a date with a time of day, and a clock is a time of day alone."""
DATED = ("stamp", "date", "month")

_MONTH = f"(?:{'|'.join(MONTHS)})"
_YEAR = r"(?:19|20)\d\d"
_NUMBER = r"(?:0?[1-9]|[12]\d|3[01])"
_DATE = (
    rf"^(?:[a-z]+[\s,.]+)?(?:{_YEAR}[-/.年년] ?\d\d?[-/.月월] ?\d\d?|"
    rf"{_NUMBER}[-/.]{_NUMBER}[-/.](?:{_YEAR}|\d\d)(?:\D|$)|"
    rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?(?:de )?{_MONTH}\.?[-/, ]*(?:de )?\d\d|"
    rf"{_MONTH}\.?[- ]\d\d?(?:st|nd|rd|th)?[-, ]+\d\d)"
    rf"|^{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[t ]?\d{{4,6}}z?|[t ]\d\d?:.*)?$|^{_YEAR}-?w\d\d$"
)
_MONTH_OF_YEAR = (
    rf"^(?:{_YEAR} ?[-/年년m] ?(?:0?[1-9]|1[0-2])[月월]?|(?:0?[1-9]|1[0-2])[-/]{_YEAR}|{_YEAR}[- ]{_MONTH}|"
    rf"{_MONTH}\.?[-/ ]*(?:de )?(?:{_YEAR}|\d\d)|{_YEAR}(?:0[1-9]|1[0-2])|"
    rf"{_YEAR}[- ]?q[1-4]|q[1-4][- ]?{_YEAR})$"
)
_CLOCK = (
    r"^(?:\(|(?:1899-12-3[01]|190[04]-01-0[12]) |[上下]午 ?)?"
    r"\d\d?(?::\d\d|h\d\d| ?[ap]m$|[时時시点]|h$|h? ?[-~] ?\d\d?[时時시h])"
)
_TIME_OF_DAY = r"[\dt ]0?[1-9]\d?:\d\d|:0?[1-9]|^\d{8}[t ]?\d*[1-9]|\d[时時시点]"


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    values: pl.Series
    """The top of the column, as it is."""
    numbers: np.ndarray
    """NaN where a cell is no number."""
    codes: np.ndarray
    """Equal for equal cells."""

    @cached_property
    def known(self) -> np.ndarray:
        return self.numbers[np.isfinite(self.numbers)]

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.codes))

    @cached_property
    def labels(self) -> list[str]:
        return self.values.cast(pl.String).str.strip_chars().drop_nulls().unique(maintain_order=True).to_list()

    @cached_property
    def whole(self) -> bool:
        return self.kind == "number" and bool((self.known % 1 == 0).all())

    def between(self, low: float, high: float) -> bool:
        return self.kind == "number" and bool(low <= self.known.min() and self.known.max() <= high)


def profile(head: pl.DataFrame) -> list[Column]:
    """Each distinct cell of the table is looked at once, so that a thousand columns cost little more than ten."""
    head = head.head(max(SETTINGS.sample_cells // max(head.width, 1), 50))
    if not head.width or not head.height:
        return [Column(name, "empty", head[name], np.zeros(0), np.zeros(0)) for name in head.columns]
    typed = {values.name: column for values in head.get_columns() if (column := _typed(values))}
    rest = head.select(name for name in head.columns if name not in typed)
    columns = typed | {column.name: column for column in (_written(rest) if rest.width else ())}
    return [columns[name] for name in head.columns]


def _typed(values: pl.Series) -> Column | None:
    """A column whose type says what it is. Large whole numbers may be dates, such as 20240314."""
    if values.dtype in (pl.Date, pl.Datetime) and values.count():
        kind = "stamp" if values.dtype != pl.Date and (values.dt.time() != time(0)).any() else "date"
        numbers = np.full(len(values), np.nan)
    elif values.dtype.is_float() or (values.dtype.is_integer() and (values.cast(pl.Float64) < 190_000).all()):
        numbers = values.cast(pl.Float64).to_numpy()
        kind = "number" if np.isfinite(numbers).any() else "empty"
    else:
        return None
    return Column(values.name, kind, values, numbers, values.rank("dense").fill_null(0).to_numpy())


def _written(head: pl.DataFrame) -> list[Column]:
    texts = [_text(values) for values in head.get_columns()]
    written, position = factorise(pl.concat(texts, rechunk=True))
    codes = position.to_numpy().reshape(head.width, head.height)
    numbers = rough_numbers(written)
    kinds = cell_kinds(written, numbers)[codes]
    tally = np.stack([(kinds == at).sum(1) for at in range(len(KINDS))], 1)
    columns = []
    for values, text, own, counts in zip(head.get_columns(), texts, codes, tally, strict=True):
        # Midnight is often written as a bare date.
        counts[1:3] = (counts[1:3].sum(), 0) if counts[1] else counts[1:3]
        # The commonest kind holds: a count may look like a date by chance, and a station may be called 19.
        kind = KINDS[1 + counts[1:].argmax()] if counts[1:].any() else "empty"
        columns.append(Column(values.name, kind, text if kind == "empty" else values, numbers[own], own))
    return columns


def _text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
        return pl.Series(values.name, dtype=pl.String).clear(len(values))
    if values.dtype == pl.Duration:
        return values.dt.to_string().str.replace(".*", "0:00")
    return values.cast(pl.String)


def cell_kinds(written: pl.Series, numbers: np.ndarray) -> np.ndarray:
    """Each cell's position in `KINDS`."""
    text = written.str.head(60).str.normalize("NFKD").str.replace_all("[\u0300-\u036f\0]", "").str.normalize("NFC")
    text = text.str.strip_chars(" \t'\"").str.to_lowercase().fill_null("")
    dated, monthly, clock, timed = (
        text.str.contains(pattern).to_numpy() for pattern in (_DATE, _MONTH_OF_YEAR, _CLOCK, _TIME_OF_DAY)
    )
    tests = {"empty": among(text, BLANK).to_numpy(), "clock": clock, "stamp": dated & timed, "date": dated}
    tests |= {"month": monthly, "number": np.isfinite(numbers)}
    return np.select(list(tests.values()), [KINDS.index(kind) for kind in tests], KINDS.index("text"))


def combinations(*columns: Column) -> int:
    """How many different rows these columns have."""
    key = np.zeros(len(columns[0].codes) if columns else 1, np.int64)
    for column in columns:
        key = np.unique(key * (int(column.codes.max()) + 1) + column.codes, return_inverse=True)[1]
    return int(key.max()) + 1
