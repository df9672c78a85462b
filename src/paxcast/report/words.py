"""Numbers, times and tables as a planner would write them."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamps
from paxcast.core.errors import some_of
from paxcast.core.spans import spell

FLOWS = {"inflow": "entries", "outflow": "exits"}
_HEADINGS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "mape": "MAPE %",
    "wmape": "WMAPE %",
    "r2": "R²",
    "new": "New station",
    "bias": "Bias %",
    "coverage": "Inside interval %",
    "skill": "Skill %",
    "median_hub_mape": "Median hub's MAPE %",
}


def heading(column: str) -> str:
    return _HEADINGS.get(column, column[:1].upper() + column[1:].replace("_", " "))


def about(number: float) -> str:
    """Three significant figures, which is as much as a forecast knows."""
    if abs(number) >= 1e6:
        return f"{number / 1e9:.3g} billion" if abs(number) >= 999.5e6 else f"{number / 1e6:.3g} million"
    return f"{float(f'{number:.3g}'):,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most:
        return some_of(names, most)
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def day_name(day: date, year: bool = False) -> str:
    return f"{day:%a} {day.day} {day:%b}" + f" {day.year}" * year


def slot_names(times: np.ndarray, width: int) -> list[str]:
    return stamps(times).dt.strftime("%a %-d %b %Y" if width >= DAY else "%a %-d %b %H:%M").to_list()


def time_name(time: datetime, today: date) -> str:
    """The hour alone, with the weekday if it is not today's."""
    return f"{time:%H:%M}" if time.date() == today else f"{time:%a %H:%M}"


def per(width: int) -> str:
    """`per 15 min`, `per hour` or `per day`."""
    return "per " + {60: "hour", DAY: "day"}.get(width, spell(timedelta(minutes=width)).replace("min", " min"))


def cells(column: pl.Series) -> list[str]:
    if column.dtype.is_numeric() and not column.name.endswith("year"):
        sizes = column.abs().drop_nulls().drop_nans().to_numpy()
        size = np.median(sizes) if len(sizes) else 0
        whole = size >= 200 or (sizes % 1 == 0).all()
        places = 3 if column.name == "r2" else 0 if whole else 1 if size >= 50 else 2
        return ["" if value is None or value != value else f"{value:z,.{places}f}" for value in column]
    if column.dtype == pl.Datetime:
        column = column.dt.strftime("%Y-%m-%d %H:%M").str.strip_suffix(" 00:00" * bool((column.dt.hour() == 0).all()))
    return column.cast(pl.String).fill_null("").to_list()
