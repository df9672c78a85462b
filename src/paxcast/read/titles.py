"""What a table's titles say of all its rows: their date, their direction and their unit."""

from __future__ import annotations

import re
from dataclasses import replace

import polars as pl

from paxcast.read.names import unaccented, words_of
from paxcast.read.options import ReadOptions
from paxcast.read.sheets import Sheet
from paxcast.read.stamps import date_of, date_order
from paxcast.read.words import MONTHS, side_in, unit_in

_YEAR = r"(?<!\d)((?:19|20)\d\d)"
_MONTH = rf"(?<![a-z])(?:{'|'.join(name for name in MONTHS if name not in ('out', 'set', 'ago'))})(?![a-z])"
_DAYS = (
    rf"{_YEAR}[-_/.年년] ?\d\d?[-_/.月월] ?\d\d?(?!\d)|{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d(?!\d)|"
    rf"(?<!\d)\d\d?[-_/.]\d\d?[-_/.](?:19|20)\d\d(?!\d)|"
    rf"(?<!\d)\d\d?(?:th|st|nd|rd|\.)?[-_ ]?(?:de )?{_MONTH}[-_, ]*(?:de )?\d{{4}}|"
    rf"{_MONTH}[-_ ]\d\d?(?:th|st|nd|rd)?[-_, ]+\d{{4}}"
)
_NOT_OF_THE_COUNTS = r"generated|exported|printed|created|updated|published|extracted|source|copyright|©|导出|制表|打印"


def titled_date(sheet: Sheet, reading: ReadOptions) -> dict[str, int]:
    """Any of year, month and day. A sheet's own name and titles come before its file's name."""
    found: dict[str, int] = {}
    own = [sheet.title] if sheet.in_workbook else []
    for title in (*own, *(" ".join(row) for row in sheet.above), sheet.file, sheet.folder):
        text = unaccented(title[:500]).lower()
        parts = {} if re.search(_NOT_OF_THE_COUNTS, text) else _date_in(text, reading, sheet.label)
        if all(found.get(part, number) == number for part, number in parts.items()):
            found |= parts
    return found


def with_titled_order(sheets: list[Sheet], reading: ReadOptions) -> ReadOptions:
    """One file named 13-03-2024 settles the order for another named 01-03-2024."""
    titles = pl.Series([f"{sheet.title} {sheet.file}" for sheet in sheets])
    written = titles.str.extract(r"(?:^|\D)(\d\d?[-_.]\d\d?[-_.]\d{4})").str.replace_all("_", "-")
    return replace(reading, dates=reading.dates or date_order(written)) if written.count() else reading


def _date_in(text: str, reading: ReadOptions, label: str) -> dict[str, int]:
    """Nothing where there are two dates, which are a span and not the date of every row."""
    if written := {hit[0] for hit in re.finditer(_DAYS, text)}:
        days = {date_of(each, reading.dates, label) for each in written}
        day = days.pop() if len(days) == 1 else None
        return {"year": day.year, "month": day.month, "day": day.day} if day else {}
    years = set(re.findall(rf"{_YEAR}(?:0[1-9]|1[0-2])?(?!\d)", text))
    months = {MONTHS[name] for name in re.findall(_MONTH, text)}
    months |= {int(month) for month in re.findall(r"(?<!\d)(0?[1-9]|1[0-2]) ?[月월]", text)}
    months |= {int(month) for _, month in re.findall(rf"{_YEAR}[-_.]?(0[1-9]|1[0-2])(?!\d)", text)}
    found = {"year": int(years.pop())} if len(years) == 1 else {}
    return found | ({"month": months.pop()} if len(months) == 1 else {})


def titled_side(sheet: Sheet) -> str | None:
    """A sheet or file named for one direction. `in` and `out` inside a longer name are only words."""
    for title in (sheet.title, *(" ".join(row) for row in sheet.above)):
        if side := side_in(title)[0]:
            return side
    return None


def unit_of(sheet: Sheet, heading: str, reading: ReadOptions) -> float:
    """The passengers that 1 stands for in a column."""
    if reading.unit is not None:
        return float(reading.unit)
    # A title's cell that is a whole sentence may mention millions without counting in them.
    titles = [cell for row in sheet.above for cell in row if 0 < len(words_of(cell)) <= 15]
    return next((unit for text in (heading, *titles, sheet.title) if (unit := unit_in(text))), 1)
