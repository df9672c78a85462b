"""Cells as dates, stamps and times of day, on the local wall clock."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

import polars as pl

from paxcast.core.errors import DataError
from paxcast.core.zones import to_local, zone_names
from paxcast.read.options import ReadOptions
from paxcast.read.questions import Question
from paxcast.read.values import as_text, factorise
from paxcast.read.words import MONTHS, QUARTERS

MOMENT = pl.Datetime("us")

_DAY_ZERO = "1899-12-3[01]|1900-01-01|1904-01-0[12]"
"""The dates that a workbook gives to a time of day, in its 1900 and 1904 systems."""
_CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:h](?P<minute>\d{1,2})(?::(?P<second>\d{1,2}(?:[.,]\d+)?))?)?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?"
)
_STAMP = (
    rf"^(?P<date>.*?\w)(?:(?:[\s,_]+|t)(?:at )?{_CLOCK}"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<east>\d\d):?(?P<more>\d\d)?)?)?$"
)
EITHER_ORDER = r"^(?:[^\W\d]+[\s,.]+)?(\d{1,2})[-/. ](\d{1,2})[-/. ](?:\d{4}|\d\d)(?:\D|$)"
_COMMON = re.compile(
    r"(?:\d{4}(?P<mark>[-/])\d\d?[-/]\d\d?|\d\d?(?P<other>[-/.])\d\d?[-/.]\d{4})(?P<gap>[ T])"
    r"\d\d?:\d\d(?P<second>:\d\d(?P<fraction>\.\d+)?)?(?P<half> [AP]M)?(?P<zone>Z|[-+]\d\d:\d\d)?"
)
_EXCEL_DAY_ZERO = datetime(1899, 12, 30)


def date_order(texts: pl.Series) -> str | None:
    numbers = texts.unique().str.strip_chars().str.extract_groups(EITHER_ORDER).struct.unnest().cast(pl.Int32)
    first, second = numbers.get_columns()
    day_first, month_first = (a.is_between(13, 31) & (b <= 12) for a, b in ((first, second), (second, first)))
    if not day_first.any() and not month_first.any():
        return None
    return "day-first" if day_first.sum() > month_first.sum() else "month-first"


def stamps(values: pl.Series, reading: ReadOptions, label: str) -> pl.DataFrame:
    """`time`, null where unreadable. With it `instant` if stamps have offsets, and `dated` if some are a date alone."""
    if isinstance(values.dtype, pl.Datetime):
        if values.dtype.time_zone is None:
            return pl.DataFrame({"time": values.cast(MOMENT)})
        instant = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(MOMENT)
        own = values.dtype.time_zone if values.dtype.time_zone in zone_names() - {"UTC"} else None
        return pl.DataFrame({"time": local(instant, reading.timezone or own, label), "instant": instant})
    if values.dtype == pl.Date:
        return pl.DataFrame({"time": values.cast(MOMENT)}).with_columns(dated=True)
    text = values.cast(pl.String)
    form, zone = _format(str(text.first(ignore_nulls=True)), reading.dates)
    if form is None:
        return _spelt_out(text, reading, label)
    time = text.str.to_datetime(form, time_unit="us", strict=False, cache=False).alias("time")
    if time.null_count() == text.null_count() and (time.min() or datetime.max) > datetime(1000, 1, 1):  # type: ignore[operator]
        if zone is None:
            return time.to_frame()
        offset = datetime.fromisoformat(f"2000-01-01T00:00{zone}").utcoffset()
        instant = (time - offset).alias("instant")
        return pl.DataFrame(
            [local(instant, reading.timezone, label).alias("time") if reading.timezone or not offset else time, instant]
        )
    if zone:
        return _spelt_out(text, reading, label)
    odd = ((time.is_null() & text.is_not_null()) | (time.dt.year() < 1000)).arg_true()
    others = _spelt_out(text.gather(odd), reading, label)
    if others.columns != ["time"]:
        return _spelt_out(text, reading, label)
    return time.scatter(odd, others["time"]).to_frame()


def _format(stamp: str, order: str | None) -> tuple[str | None, str | None]:
    """The format of a stamp that a machine wrote, which Polars reads many times faster, and its offset."""
    if re.fullmatch(r"(19|20)\d{12}", stamp):
        return "%Y%m%d%H%M%S", None
    hit = _COMMON.fullmatch(stamp)
    if not hit or (hit["other"] and not order):
        return None, None
    day = (
        hit["mark"].join(["%Y", "%m", "%d"])
        if hit["mark"]
        else hit["other"].join(["%d", "%m", "%Y"] if order == "day-first" else ["%m", "%d", "%Y"])
    )
    clock = (
        ("%I" if hit["half"] else "%H") + ":%M" + (":%S" if hit["second"] else "") + ("%.f" if hit["fraction"] else "")
    )
    return day + hit["gap"] + clock + (" %p" if hit["half"] else "") + (hit["zone"] or ""), hit["zone"]


def local(instants: pl.Series, zone: str | None, label: str) -> pl.Series:
    if zone is None:
        raise DataError(
            f"{label} is stamped in UTC. Give the city's zone, like --timezone Asia/Kolkata "
            "(or --timezone UTC, if the stamps are local time after all)."
        )
    return to_local(instants, zone)


def tidied(text: pl.Series) -> pl.Series:
    text = text.str.head(80).str.normalize("NFKD").str.replace_all("[\u0300-\u036f]", "").str.normalize("NFC")
    text = as_text(text).str.to_lowercase().str.strip_chars("'").str.replace(r"^\((.*)\)$|\s*\(\D+\)", "$1")
    text = text.str.replace_many([*"年月日时時点分秒년월일시분"], [*"-- ::::", "", *"-- ::"])
    return (
        text.str.replace(r"(上|下)午\s*([\d:]+)", "$2 $1")
        .str.replace_many(["上", "下"], ["a", "p"])
        .str.strip_chars(": ")
    )


def _seconds() -> pl.Expr:
    """Seconds after midnight from the groups of `_CLOCK`. Hours from 24 on run into the next day."""
    hour, minute = (pl.col(name).cast(pl.Int64) for name in ("hour", "minute"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    minute = minute.fill_null(0)
    return pl.when(hour < pl.when(pl.col("minute").is_null()).then(31).otherwise(48), minute < 60, second < 61).then(
        hour * 3600 + minute * 60 + second
    )


def after(day: pl.Expr, seconds: pl.Expr) -> pl.Expr:
    return day + (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def _spelt_out(text: pl.Series, reading: ReadOptions, label: str) -> pl.DataFrame:
    """Any spelling. Each distinct stamp is split once, and each distinct date read once."""
    distinct, position = factorise(text)
    tidy = tidied(distinct).str.replace(r"^(q[1-4])[- ]?(\d{4})$|^(\d{4})[- ]?(q[1-4])$", "$2$3-$1$4")
    tidy = tidy.str.replace_many(
        {f"-{quarter}": f"-{month:02}" for quarter, month in QUARTERS.items() if "q" in quarter}
    )
    for packed, spread in (
        (r"^((?:19|20)\d{6})[t ]?(\d\d)(\d\d)(\d\d)(z?)$", "$1 $2:$3:$4$5"),
        (r"^((?:19|20)\d{6})[t ]?(\d\d)(\d\d)$", "$1 $2:$3"),
        (r"^(20\d{6})(\d\d)$", "$1 $2:00"),
        (r"^((?:19|20)\d\d)[-m]?(0[1-9]|1[0-2])$|^((?:19|20)\d\d)[-/] ?(\d\d?)-?$", "$1$3-$2$4-01"),  # a month
        (r"^(\d\d?)[-/]((?:19|20)\d\d)$", "$2-$1-01"),
        (r"^([a-z]+)\.?[-/ ]*(?:de )?(\d{4}|\d\d)$|^(\d{4})[- ]([a-z]+)$", "1-$1$4-$2$3"),
        (r"(\d{4} \d{1,2})\.(\d\d)$", "$1:$2"),
        (r"( \d{1,2}:\d\d) ?[-~–] ?\d{1,2}:\d\d$", "$1"),  # a slot with its end, 08:00-09:00
        (r"^(\d{1,2}) ([a-z]+\.?) (\d\d)$|^([a-z]+\.?) (\d{1,2}),? (\d\d)$", "$1$4-$2$5-$3$6"),
    ):
        tidy = tidy.str.replace(packed, spread)
    parts = tidy.str.extract_groups(_STAMP).struct.unnest()
    number = tidy.str.replace(",", ".").cast(pl.Float64, strict=False).alias("number")
    counted = (number.is_between(20_000, 80_000) | (number >= 1e8)).fill_null(False)
    written, which = factorise(parts["date"].set(counted, None))
    order = reading.dates or date_order(written)
    try:
        days = pl.Series([day and date_of(day, order, label) for day in written], dtype=pl.Date).cast(MOMENT)
    except Question as question:
        raise Question(question.doubt, dates=_likelier_order(written.drop_nulls())) from None

    count, midnight = pl.col("number"), pl.col("midnight")
    unix = pl.when(count.is_between(5e8, 4e9)).then(count).when(count.is_between(5e11, 4e12)).then(count / 1000)
    serial = pl.when(count.is_between(20_000, 80_000)).then((count * 86_400).round())
    east = pl.col("east").cast(pl.Int64) * 3600 + pl.col("more").cast(pl.Int64).fill_null(0) * 60
    parts = parts.with_columns(number, midnight=days.gather(which)).select(
        time=pl.coalesce(
            after(midnight, pl.when(pl.col("hour").is_null()).then(0).otherwise(_seconds())),
            after(pl.lit(_EXCEL_DAY_ZERO), serial),
            after(pl.lit(datetime(1970, 1, 1)), unix),
        ),
        offset=pl.coalesce(
            pl.when(pl.col("sign") == "-").then(-east).otherwise(east),
            pl.when(pl.col("utc").is_not_null() | unix.is_not_null()).then(0),
        ),
        dated=pl.col("hour").is_null() & (midnight.is_not_null() | (serial % 86_400 == 0).fill_null(False)),
    )
    if parts["offset"].count():
        instant = parts.select(after(pl.col("time"), -pl.col("offset"))).to_series()
        parts = parts.with_columns(instant=instant)
        # Any other offset than UTC's is the city's own, unless a zone is given.
        if reading.timezone or not parts["offset"].abs().max():
            parts = parts.with_columns(time=pl.coalesce(local(instant, reading.timezone, label), "time"))
    parts = parts.drop("offset", *([] if parts["dated"].any() else ["dated"]))
    return parts[position]


def _likelier_order(written: pl.Series) -> str:
    """The one that leaves no long gap: days that follow each other, or the first of every month."""

    def longest_gap(order: str) -> timedelta:
        days = pl.Series([date_of(text, order, "") for text in written], dtype=pl.Date).drop_nulls().sort()
        return days.diff().max() or timedelta(0)  # type: ignore[return-value]

    return min(("day-first", "month-first"), key=longest_gap)


def date_of(text: str, order: str | None, label: str) -> date | None:
    """A date in lower case, with its month as a number or a name. An ISO week is its Monday."""
    numbers = re.findall(r"\d+", text)
    names = re.findall("[a-z]{3,}", text)
    # `mar` is Tuesday too, but then it comes first.
    months = [MONTHS[word] for word in names if word in MONTHS][::-1]
    if re.fullmatch(r"\d{4}-?w\d\d", text):
        with suppress(ValueError):
            return date.fromisocalendar(int(numbers[0]), int(numbers[1]), 1)
    if len(numbers) == 1 and len(numbers[0]) == 8:
        year, month, day = numbers[0][:4], numbers[0][4:6], numbers[0][6:]
    elif len(numbers) == 2 and months:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        month = months[0]
    elif len(numbers) != 3 or max(map(len, numbers)) > 4:
        return None
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    else:
        day, month, year = numbers
        if order is None and int(day) != int(month) and all(1 <= int(part) <= 12 for part in (day, month)):
            raise Question(
                f"{label} has dates such as {text}, and none that shows whether the day or the month is first. "
                "Give --dates day-first or --dates month-first.",
                dates="day-first",
            )
        if order == "month-first":
            day, month = month, day
    with suppress(ValueError, OverflowError):
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        return date(century + int(year), int(month), int(day)) if len(year) in (2, 4) else None
    return None


def clock_seconds(values: pl.Series) -> pl.Series:
    """Seconds after midnight, from `8`, `H08`, `08:15`, `0815`, `8 pm`, `08:00-09:00`, `8时` or a workbook's time."""
    if values.dtype == pl.Time or isinstance(values.dtype, pl.Duration):
        return (values.cast(pl.Duration("us")).dt.total_microseconds() / 1e6).alias(values.name)
    distinct, position = factorise(values)
    text = tidied(distinct.cast(pl.String))
    number = text.cast(pl.Float64, strict=False).set(~text.str.contains("e", literal=True), None)
    text = as_text(number).fill_null(text).str.replace(r"^(?:h|hr|hour)[ _]?(\d)", "$1")
    text = text.str.replace(r"^(\d{1,2})\s*(?:-|~|–|to)\s*\d{1,2}\s*([ap]m)$", "$1 $2")
    # A workbook keeps 24:33 as 00:33 on the day after its day zero.
    overflow = text.str.contains("^(?:1900-01-01|1904-01-02) ").cast(pl.Int64) * 86_400
    text = text.str.replace(f"^(?:{_DAY_ZERO}) ", "").str.replace(
        r"(?:h?\s*(?:-|~|–|—|to|至| a |bis).*|h|hrs?|uhr|台)$", ""
    )
    text = text.str.strip_chars(": ")
    if text.str.contains(r"^\d{3,6}$").any():
        digits = 6 if text.str.contains(r"^\d{5,6}$").any() else 4
        padded = text.str.zfill(digits).str.pad_end(6, "0").str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3")
        text = padded.zip_with(text.str.contains(r"^\d+$").fill_null(False), text)
    fraction = text.str.extract(r"^(0\.\d+)$").cast(pl.Float64) * 86_400
    parts = text.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    seconds = parts.select(pl.coalesce(_seconds(), fraction.round())).to_series() + overflow
    return seconds.gather(position)
