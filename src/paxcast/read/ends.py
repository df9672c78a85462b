"""Rows at the end of a table that would move the forecast: unfilled days, and dates that are slips."""

from __future__ import annotations

from contextlib import suppress
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from paxcast.core.errors import some_of
from paxcast.core.strays import stray_days
from paxcast.read.account import Account
from paxcast.read.options import ReadOptions
from paxcast.read.questions import Question
from paxcast.read.settings import SETTINGS


def without_strays(
    table: pl.DataFrame, slots: pl.DataFrame, values: list[str], label: str, reading: ReadOptions, account: Account
) -> pl.DataFrame:
    """`slots` has each distinct `time` of the table, with its `rows`."""
    some_blank = all(table[name].has_nulls() for name in values)
    last = (table.filter(pl.any_horizontal(pl.col(values).is_not_null())) if some_blank else slots)["time"].max()
    if blank := slots.filter(pl.col("time") > last)["rows"].sum():
        account.count(f"rows after {last!s} are not filled in and are left out", blank)
        table, slots = (rows.filter(pl.col("time") <= last) for rows in (table, slots))
    if reading.strays == "keep":
        return table
    days = slots.group_by(day=pl.col("time").dt.date()).agg(pl.sum("rows")).sort("day")
    numbers = days["day"].to_physical().to_numpy()
    thin, late = stray_days(numbers, days["rows"].to_numpy()), _beyond_a_gap(numbers)
    early = _beyond_a_gap(-numbers[::-1], SETTINGS.wrong_year_days)[::-1]
    real = days.filter(~thin & ~late & ~early)["day"]
    meant = (
        {day: other for day in days.filter(thin | late | early)["day"] if (other := _meant(day, real))}
        if len(real)
        else {}
    )
    # Full days beyond a gap may be service that resumed, so they need more against them.
    odd = days.filter(thin | (late & _suspect(days, late, real, meant)) | (early & _suspect(days, early, real, {})))
    unfilled = _unfilled(table, values, days.join(odd, on="day", how="anti").sort("day"))
    if odd.is_empty() and unfilled.is_empty():
        return table
    meant = {day: other for day, other in meant.items() if day in odd["day"]}
    if reading.strays is None:
        raise _question(label, odd, unfilled, meant)
    moved = meant if reading.strays == "move" else {}
    dropped = pl.concat([odd, unfilled]).filter(~pl.col("day").is_in(list(moved)))
    day = pl.col("time").dt.date()
    account.count(f"rows dated {some_of(dropped['day'].to_list(), 3)} are left out", dropped["rows"].sum())
    table = table.filter(~day.is_in(dropped["day"].implode()))
    if moved:
        account.say(f"dates are moved: {some_of([f'{old} to {new}' for old, new in moved.items()], 3)}")
        table = table.with_columns(pl.col("time") + (day.replace(moved) - day))
    return table


def _suspect(days: pl.DataFrame, apart: np.ndarray, real: pl.Series, meant: dict[date, date]) -> bool:
    """Whether days apart from the rest would fill its holes, or are few and a year off, or come to half a day."""
    own = days.filter(apart)
    if own.is_empty() or real.is_empty():
        return False
    distance = max(own["day"][-1] - real[-1], real[0] - own["day"][0]).days
    few = len(own) <= 3 and distance > SETTINGS.wrong_year_days
    return bool(few or own["day"].is_in(list(meant)).all() or 2 * int(own["rows"].sum()) <= np.median(days["rows"]))


def _beyond_a_gap(days: np.ndarray, least: int = 7) -> np.ndarray:
    """The last runs of days, each after a gap of over `least` days that is longer than the run itself."""
    late, gaps = np.zeros(len(days), bool), np.diff(days)
    starts = np.flatnonzero(gaps > max(least, 3 * np.median(gaps))) + 1 if len(gaps) else np.zeros(0, int)
    end = len(days)
    for start in starts[::-1]:
        if end - start >= gaps[start - 1] or len(days) - start >= start:
            break
        late[start:], end = True, start
    return late


def _meant(day: date, real: pl.Series) -> date | None:
    """The day missing among the real ones, or just after them, that a swap of day and month or another year gives."""
    for year, month, number in (
        (day.year, day.day, day.month),
        *((year, day.month, day.day) for year in {real[0].year, real[-1].year}),
    ):
        with suppress(ValueError):
            other = date(year, month, number)
            if other != day and real[0] <= other <= real[-1] + timedelta(3) and other not in real:
                return other
    return None


def _unfilled(table: pl.DataFrame, values: list[str], days: pl.DataFrame) -> pl.DataFrame:
    """The last days, if they are all zeros in a table where no earlier stretch is."""
    counted = pl.any_horizontal(pl.col(values) > 0)
    last = datetime.combine(days["day"][-1], time(0))
    if table.filter(pl.col("time").is_between(last, last + timedelta(1), "left")).select(counted.any()).item():
        return days.clear()
    busy = np.flatnonzero(days["day"].is_in(table.filter(counted)["time"].dt.date().unique().implode()).to_numpy())
    zeros = days[int(busy[-1]) + 1 :] if len(busy) > 1 else days.clear()
    ends_month = len(zeros) >= 2 and (zeros["day"][-1] + timedelta(1)).day == 1
    unusual = len(zeros) > 0 and len(zeros) > 2 * (np.diff(busy).max() - 1)
    return zeros if unusual and (len(zeros) >= SETTINGS.unfilled_days or ends_month) else days.clear()


def _question(label: str, odd: pl.DataFrame, unfilled: pl.DataFrame, meant: dict[date, date]) -> Question:
    doubts = []
    if len(odd):
        dated = some_of([f"{day} ({meant[day]} is missing)" if day in meant else day for day in odd["day"]])
        rows = odd["rows"].sum()
        doubts.append(f"{label} has {rows:,} row{'s' * (rows > 1)} dated {dated}, far from all the others.")
    if len(unfilled):
        doubts.append(
            f"{label} has only zeros from {unfilled['day'][0]} on, like a template that is not filled in yet."
        )
    moving = "--strays move gives them the missing dates, " * bool(meant)
    return Question(
        f"{' '.join(doubts)} {moving}--strays drop leaves them out, and --strays keep takes them as written.",
        strays="move" if meant else "drop",
    )
