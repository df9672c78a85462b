"""The columns that give a row its time, one or several."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import polars as pl

from paxcast.read.numbers import mostly_numbers
from paxcast.read.options import ReadOptions
from paxcast.read.sheets import Sheet
from paxcast.read.stamps import EITHER_ORDER, MOMENT, after, clock_seconds, date_order, stamps, tidied
from paxcast.read.values import among, as_text, factorise, refuse
from paxcast.read.words import BLANK, MONTHS, QUARTERS

__all__ = ["MOMENT", "TIME_PARTS", "moments", "settle_dates", "strict_moments", "time_columns"]

TIME_PARTS = ("time", "date", "hour", "minute", "year", "month", "week", "day", "slot", "subslot")


def settle_dates(reading: ReadOptions, sheets: Sequence[tuple[Sheet, Iterable[str]]]) -> ReadOptions:
    """Fill in `dates` from the first date, in any of these sheets' columns, that can be read only one way."""
    if reading.dates:
        return reading
    doubtful = []
    for sheet, columns in sheets:
        texts = [name for name in columns if sheet.head[name].dtype in (pl.String, pl.Categorical)]
        if texts and sheet.head.select(pl.any_horizontal(_leading(texts).is_not_null().any())).item():
            doubtful.append((sheet, texts))
    for sheet, texts in doubtful:
        for batch in sheet.batches():
            if order := date_order(pl.concat([batch[name].cast(pl.String) for name in texts])):
                return replace(reading, dates=order)
    return reading


def _leading(columns: list[str]) -> pl.Expr:
    return pl.col(columns).cast(pl.String).str.strip_chars().str.extract(EITHER_ORDER)


def is_clock(values: pl.Series) -> bool:
    """Whether a column holds times of day, with no date."""
    values = values.drop_nulls().head(200)
    if values.dtype in (pl.Date, pl.Datetime) or not len(values):
        return False
    dated = values.dtype != pl.Time and values.dtype != pl.Duration and values.cast(pl.String).str.contains(
        r"^\s*(?:\d{1,2}[-/.]\w+[-/.]\d|19[1-9]\d[-/.年]|20\d\d[-/.年]|\d{7})"
    ).any()  # fmt: skip
    return not dated and clock_seconds(values).count() > len(values) / 2


def lacks_year(values: pl.Series) -> bool:
    """Whether a column holds dates such as `14/03`, `14 Mar` or `3月14日`."""
    text = values.drop_nulls().head(200).cast(pl.String)
    return bool(
        text.str.contains(r"^\s*(?:\d\d?[-/.月월] ?\d\d?[.日일]?|\d\d?[- ]\p{L}{3,}|\p{L}{3,} \d\d?)\s*$").sum()
        > len(text) / 2
    )


def month_numbers(values: pl.Series) -> pl.Series:
    """From `3`, `March`, `Marzo` or `3月`."""
    written, position = factorise(values)
    text = tidied(written.cast(pl.String)).str.strip_chars("-.")
    numbers = text.cast(pl.Int64, strict=False).fill_null(
        text.replace_strict(MONTHS | QUARTERS, default=None, return_dtype=pl.Int64)
    )
    return numbers.set(~numbers.is_between(1, 12), None).gather(position)


def is_monthly(table: pl.DataFrame, parts: Mapping[str, str]) -> bool:
    """Whether these columns give only a month."""
    whole = parts.get("time") or parts.get("date")
    if whole is None:
        return not parts.keys() & {"day", "week"}
    text = tidied(table[whole].drop_nulls().head(20).cast(pl.String))
    return (
        len(text) > 0
        and text.str.contains(
            r"^(?:(?:19|20)\d\d(?:[-/m ]\d\d?|\d\d|[- ]?[a-z]+\d?)-?|(?:\d\d?[-/]|[a-z]+\W*)\d{4}|[a-z]+\W*\d\d)$"
        ).all()
        and "year" not in parts
    )


def time_columns(head: pl.DataFrame, found: Mapping[str, str], across: str | None = None) -> dict[str, str]:
    """The columns that together give a row's time, by the part each plays. Empty if none holds a date."""
    parts = {part: found[part] for part in TIME_PARTS if part in found}
    if across == "dates":
        return next(
            ({"hour": parts[part]} for part in ("hour", "time") if part in parts and is_clock(head[parts[part]])), {}
        )
    # With no date beside it, 45365 is a spreadsheet's day number and not 04:53:65.
    timed = "time" in parts and (parts.keys() & {"date", "day"} or not mostly_numbers(head[parts["time"]]))
    if timed and is_clock(head[parts["time"]]):
        parts["hour"] = parts.pop("time")
    clock = {part: parts[part] for part in ("hour", "minute", "slot", "subslot") if part in parts}
    if "hour" in clock and not is_clock(head[clock["hour"]]):
        clock = {}
    if "hour" in clock:
        clock.pop("slot", None)
    if "year" in parts and "date" in parts and lacks_year(head[parts["date"]]):
        return {"year": parts["year"], "date": parts["date"]} | clock
    if "year" in parts and not {"time", "date"} & parts.keys():
        if "month" in parts and month_numbers(head[parts["month"]]).count():
            day = {"day": parts["day"]} | clock if "day" in parts and mostly_numbers(head[parts["day"]]) else {}
            return {"year": parts["year"], "month": parts["month"]} | day
        if "week" in parts:
            return {"year": parts["year"], "week": parts["week"]}
        if across == "months":
            return {"year": parts["year"]}
    whole = next(
        (
            part
            for part in ("time", "date", "day", "hour", "month")
            if part in parts and not (part in ("day", "hour") and is_clock(head[parts[part]]))
        ),
        None,
    )
    if whole is None or (whole == "month" and not is_monthly(head, {"time": parts[whole]})):
        return {}
    if whole == "hour" or ("hour" in parts and not clock and _has_clock(head[parts["hour"]])):
        return {"time": parts["hour"]}
    if clock and not _has_clock(head[parts[whole]]) and not is_monthly(head, {"time": parts[whole]}):
        return {"date": parts[whole]} | clock
    return {"time": parts[whole]}


def _has_clock(values: pl.Series) -> bool:
    if values.dtype == pl.Duration:
        return False
    return bool(values.cast(pl.String).str.contains(r"(?:[ T]0?[1-9]\d?:\d\d|:0?[1-9])").any())


def moments(table: pl.DataFrame, parts: Mapping[str, str], reading: ReadOptions, label: str) -> pl.DataFrame:
    """`stamps`, for a time that may be spread over several columns."""
    if "time" in parts:
        return stamps(table[parts["time"]], reading, label)
    if "date" in parts:
        written = table[parts["date"]]
        if "year" in parts:
            year, text = as_text(table[parts["year"]]), as_text(written).str.strip_chars_end(".")
            written = (year + "-" + text).zip_with(text.str.contains("[月월]").fill_null(False), text + "/" + year)
        days = stamps(written, replace(reading, timezone=reading.timezone or "UTC"), label)["time"]
    else:
        year = _whole(table[parts["year"]])
        month = month_numbers(table[parts["month"]]) if "month" in parts else 1
        day = _whole(table[parts["day"]]) if "day" in parts else 1
        written, position = factorise(year * 10_000 + month * 100 + day)
        days = (
            written.cast(pl.String)
            .str.to_datetime("%Y%m%d", time_unit="us", strict=False)
            .gather(position)
            .alias("time")
        )
    if "week" in parts:  # ISO weeks: the first holds 4 January
        days = (days + timedelta(3)).dt.truncate("1w") + (_whole(table[parts["week"]]) - 1) * timedelta(7)
    if "slot" in parts:
        seconds = _numbered(table[parts["slot"]], 86_400)
    elif "hour" in parts:
        seconds = clock_seconds(table[parts["hour"]])
    else:
        return days.to_frame()
    if "minute" in parts:
        seconds += 60 * _whole(table[parts["minute"]])
    if "subslot" in parts:
        seconds += _numbered(table[parts["subslot"]], 3600)
    return pl.select(time=after(pl.lit(days.dt.truncate("1d")), pl.lit(seconds)))


def _whole(values: pl.Series) -> pl.Series:
    written, position = factorise(values)
    return as_text(written).str.extract(r"^(\d{1,4})[年日년일]?$").cast(pl.Int64, strict=False).gather(position)


def _numbered(values: pl.Series, seconds: int) -> pl.Series:
    """The start of each of the equal slots of an hour or a day, which are numbered from 0 or from 1."""
    numbers = _whole(values)
    numbers -= int(numbers.min() != 0)
    return numbers * (seconds // (int(numbers.max() or 0) + 1))  # type: ignore[arg-type]


def strict_moments(sheet: Sheet, table: pl.DataFrame, parts: Mapping[str, str], reading: ReadOptions) -> pl.DataFrame:
    """`moments`, where a cell that is filled must be readable."""
    times = moments(table, parts, reading, sheet.label)
    if times["time"].has_nulls():
        unread = times["time"].is_null()
        for column in parts.values():
            unread &= table[column].is_not_null() & ~among(table[column].cast(pl.String).set(~unread, None), BLANK)
        if unread.any():
            refuse(sheet, table, unread, *unreadable_time(table, parts, unread, reading))
    return times


def unreadable_time(
    table: pl.DataFrame, parts: Mapping[str, str], wrong: pl.Series, reading: ReadOptions
) -> tuple[str, str]:
    """The column at fault in the first wrong row, and what is wrong with it."""
    row = table.filter(wrong).head(1)
    if blank := next((name for name in parts.values() if row[name].has_nulls()), None):
        return blank, "but has counts. Give its time."
    if "hour" in parts and clock_seconds(row[parts["hour"]]).has_nulls():
        return parts["hour"], "which is not a time of day. Write it like 08:15."
    order = f" with --dates {reading.dates}" if reading.dates else ""
    column = next(parts[part] for part in ("time", "date", "day", "month", "year") if part in parts)
    return column, f"which is not a date{order}. Write it like 2024-03-31 08:15."


def heading_years(names: Sequence[str]) -> dict[str, int]:
    """The columns that are each a year: `1988`, or failing those, `Passengers 1988` and `Apr 1988 to Mar 1989`."""
    headings = pl.Series(names, dtype=pl.String)
    found = years(headings)
    if not holds_years(headings.filter(headings.str.contains(r"\d{4}")), 2):
        within = headings.str.extract(r"(?:^|[^\d-])((?:19|20)\d\d)(?:\D|$)").cast(pl.Int64)
        stems = headings.filter(within.is_not_null()).str.replace_all(r"(?:19|20)\d\d(?:[/-]\d\d\b)?", "")
        # Twelve stems, each with the same few years, are months.
        yearly = within.drop_nulls().n_unique() >= max(2, stems.n_unique()) and stems.n_unique() <= 3
        found = within if yearly and not stems.str.contains(r"\d|^\W*\w{3}\W*$|^$").any() else found.clear(len(found))
    return {name: year for name, year in zip(names, found, strict=True) if year}


def holds_years(values: pl.Series, least: int = 1) -> bool:
    if values.dtype.is_nested() or values.dtype in (pl.Time, pl.Duration, pl.Binary, pl.Object):
        return False
    text = as_text(values).drop_nulls()
    found = years(text)
    # 2011-12 may be a financial year, but not beside 2011-11.
    end = text.str.extract(r"^\d{4}[/–-](\d\d)$").cast(pl.Int64, strict=False)
    found = found.filter((end == (found + 1) % 100).fill_null(True)).drop_nulls()
    # 2001-01-01 stands for its year only among other new years.
    return len(found) > max(0.7 * len(text), least - 1) and (
        found.n_unique() > 2 or not text.str.contains(r"-\d\d-\d\d").any()
    )


def years(values: pl.Series) -> pl.Series:
    """Years from `1988`, `1988年`, `FY1988`, `1988/89` or `1988 [YR1988]`; null for anything else."""
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.year().cast(pl.Int64)
    pattern = (
        r"(?i)^(?:fy|cy|yr?|x)? ?((?:18|19|20|21)\d\d)"
        r"(?: ?[年년][度도]?|[/–-](?:\d\d)?\d\d| ?[*\[(].*|-01-01.*|-12-31.*)?$"
    )
    return as_text(values).str.extract(pattern).cast(pl.Int64, strict=False)
