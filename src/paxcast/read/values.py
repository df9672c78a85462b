"""Cells as names, numbers and directions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.names import BLANK, ENTRY, EXIT, ON_OFF, RAIL, TOTAL, bare
from paxcast.read.options import ReadOptions
from paxcast.read.sheets import ROW, Sheet


def refuse(sheet: Sheet, table: pl.DataFrame, wrong: pl.Series, column: str, problem: str) -> NoReturn:
    """Stop at the first wrong cell, and say where it is."""
    at = int(wrong.arg_true()[0])
    row = table[ROW][at] if ROW in table.columns else at + 1
    value = table[column][at]
    shown = "nothing" if value is None else f"'{str(value)[:60]}'"
    raise DataError(f"{sheet.label}, row {row}, has {shown} under {column}, {problem}")


def as_text(values: pl.Series) -> pl.Series:
    """Trimmed text, where 7.0 from a workbook is 7. `007` and `NA` stay as they are."""
    if values.dtype.is_integer():
        return values.cast(pl.String)
    text = (values.fill_nan(None) if values.dtype.is_float() else values).cast(pl.String)
    if not text.str.contains(r"""^[\s"']|\s$|\.0+$|^$|[\x00\u200b\ufeff]|\p{M}""").any():
        return text
    text = text.str.normalize("NFC").str.replace_all(r"[\x00\u200b\ufeff]", "")
    return (
        text.str.strip_chars()
        .str.replace(r"""^"(.*)"$|^'([=+@-].*)$""", "$1$2")
        .str.replace(r"^(\d+)\.0+$", "$1")
        .replace("", None)
    )


def as_names(values: pl.Series, blank: Iterable[str] = ()) -> pl.Series:
    """`as_text` as a Categorical, at the cost of the distinct values only."""
    if values.dtype == pl.Categorical:
        written = values.unique().drop_nulls().cast(pl.String)
        if _named(written, blank).equals(written):
            return values
    written, position = factorise(values)
    return _named(written, blank).cast(pl.Categorical).gather(position)


def _named(written: pl.Series, blank: Iterable[str]) -> pl.Series:
    names = as_text(written)
    return names.set(names.is_in(list(blank)), None) if blank else names


def factorise(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values, null included, and each row's position among them."""
    hashes = values.hash()
    first = hashes.arg_unique()
    distinct, numbers = hashes.gather(first), pl.int_range(len(first), dtype=pl.UInt32, eager=True)
    # With few values, some stretch of their hashes' bits tells them all apart, and can index a table.
    bits = 2 * len(first).bit_length()
    for shift in range(0, 64 - bits if bits <= 22 else 0, 3):
        slots = (distinct.to_numpy().view(np.int64) >> shift) & ((1 << bits) - 1)
        if len(set(slots.tolist())) == len(slots):
            table = np.zeros(1 << bits, np.uint32)
            table[slots] = numbers.to_numpy()
            rows = hashes.to_numpy().view(np.int64) >> shift
            rows &= (1 << bits) - 1
            return values.gather(first), pl.Series(table.take(rows))
    return values.gather(first), hashes.replace_strict(distinct, numbers)


def among(values: pl.Series, words: frozenset[str]) -> pl.Series:
    """Which cells are one of these words, however they are spelt."""
    distinct = values.unique().drop_nulls()
    return values.is_in(distinct.filter(_among(distinct, words)).implode()).fill_null(False)


def _among(distinct: pl.Series, words: frozenset[str]) -> pl.Series:
    return distinct.cast(pl.String).str.to_lowercase().str.replace_all(r"[\W_]+", "").is_in(list(words))


def without_totals(table: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    """Leave out rows labelled as the total of the others. Where there are no others, they are the data."""
    for column in columns:
        if table.schema[column] in (pl.String, pl.Categorical):
            distinct = table[column].unique().drop_nulls()
            totals = distinct.filter(_among(distinct, TOTAL))
            if 0 < len(totals) < len(distinct):
                table = table.filter(~table[column].is_in(totals.implode()).fill_null(False))
    return table


def labelled(table: pl.DataFrame, labels: list[str], figures: list[str]) -> pl.DataFrame:
    """Leave out headings and unlabelled totals, and repeat a label that is written once for a block of rows."""
    if not any(table[name].has_nulls() for name in labels):
        return table
    filled = pl.sum_horizontal(table[name].is_not_null() for name in labels)
    figured = pl.any_horizontal(False, *(table[name].is_not_null() for name in figures))
    if len(labels) > 1 or not _blocks(table[labels[0]]):
        table = table.filter((filled == len(labels)) | (figured & (filled > 0)))
    if ROW in table.columns:
        table = table.with_columns(table[name].forward_fill() for name in labels if _blocks(table[name]))
    return table


def _blocks(labels: pl.Series) -> bool:
    return labels.null_count() >= 0.4 * len(labels) > 0 and labels[0] is not None


def side_of(word: str | None, reading: ReadOptions) -> str | None:
    """`inflow` or `outflow`, for a value of a direction column."""
    word = word or ""
    for side, code in (("inflow", reading.entry_code), ("outflow", reading.exit_code)):
        if code is not None and word.casefold() in (part.strip() for part in str(code).casefold().split(",")):
            return side
    if word and "other" in (reading.entry_code, reading.exit_code):
        return "inflow" if reading.entry_code == "other" else "outflow"
    return "inflow" if bare(word) in ENTRY | RAIL else "outflow" if bare(word) in EXIT else ON_OFF.get(bare(word))


# A mark followed by three digits, as in 1,234, could be either kind. These spellings can be only one.
_DECIMAL = r"^[-+]?(?:(?:0|\d{4,})?M\d+|\d+M(?:\d{1,2}|\d{4,})|\d{1,3}(?:T\d{3})+M\d+|\d{1,3}(?:T\d{3}){2,})$"
_SOUND = r"^[-+]?(?:\d*|\d{1,3}(?:T\d{2,3})*T\d{3})(?:M\d*)?(?:[eE][-+]?\d+)?$"


def _spelt(pattern: str, mark: str) -> str:
    decimal, thousands = (r"\.", ",") if mark == "point" else (",", r"\.")
    return pattern.replace("M", decimal).replace("T", thousands)


def _digits(values: pl.Series) -> pl.Series:
    text = values.cast(pl.String).str.normalize("NFKC").str.replace_all(r"""[\s\x00'’"%$€£¥]""", "")
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$|^−(.*)", "-$1$2$3")


def mostly_numbers(values: pl.Series) -> bool:
    if values.dtype.is_numeric():
        return True
    if values.dtype not in (pl.String, pl.Categorical):
        return False
    written = values.drop_nulls().head(5000)
    written = _digits(written.filter(~among(written, BLANK)))
    return written.str.contains(r"^[-+]?[\d.,]+(?:[eE][-+]?\d+)?$").sum() > len(written) / 2


def with_numbers(
    sheet: Sheet, table: pl.DataFrame, columns: Iterable[str], reading: ReadOptions, *, counts: bool = False
) -> pl.DataFrame:
    """Turn these columns into numbers. One decimal mark holds for all of them."""
    columns = list(columns)
    numbers = [table[name].fill_nan(None) for name in columns if table.schema[name].is_float()]
    texts = {}
    for name in columns:
        if not table.schema[name].is_numeric():
            whole = table[name].cast(pl.String).cast(pl.Int64, strict=False)
            if whole.null_count() == table[name].null_count():
                numbers.append(whole)
            else:
                texts[name] = _digits(table[name])
    mark = reading.decimal or _decimal_mark(sheet, table, texts, counts)
    for name, text in texts.items():
        plain = text.str.replace_all("," if mark == "point" else ".", "", literal=True).str.replace(",", ".")
        parsed = plain.cast(pl.Float64, strict=False).set(~text.str.contains(_spelt(_SOUND, mark)), None)
        unread = parsed.is_null() & text.is_not_null()
        if (wrong := unread & ~among(text.set(~unread, None), BLANK)).any():
            refuse(sheet, table, wrong, name, "which is not a number. Correct it, or leave the cell empty.")
        numbers.append(parsed)
    table = table.with_columns(numbers)
    table = table.with_columns(table[name].cast(pl.Float64) for name in columns if table.schema[name].is_decimal())
    for name in columns:
        if table.schema[name].is_float() and (wrong := table[name].is_infinite()).any():
            refuse(sheet, table, wrong, name, "which is not a finite number. Correct it, or leave the cell empty.")
        if counts and (table[name].min() or 0) < 0:  # type: ignore[operator]
            refuse(sheet, table, table[name] < 0, name, "a negative count. Correct it, or leave it empty if unknown.")
    return table


def _decimal_mark(sheet: Sheet, table: pl.DataFrame, texts: dict[str, pl.Series], counts: bool) -> str:
    if not texts:
        return "point"
    cells = pl.concat(list(texts.values())).drop_nulls()
    votes = {mark: cells.str.contains(_spelt(_DECIMAL, mark)).sum() for mark in ("point", "comma")}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    either = cells.str.contains(r"\d[.,]\d{3}$")
    dotted = cells.str.contains(r"\d\.\d{3}$").any()
    if not either.any() or (dotted and sheet.separator is None):
        return "point"
    # People come whole: among counts such as 987, both 1,234 and 1.234 are over a thousand.
    if counts and (not dotted or cells.str.contains(r"^[1-9]\d{0,2}$").any()):
        return "comma" if dotted else "point"
    if not counts and sheet.separator != ";":
        return "point"
    name, wrong = next((n, w) for n, text in texts.items() if (w := text.str.contains(r"\d[.,]\d{3}$")).any())
    refuse(
        sheet, table, wrong, name, "which could be thousands or a fraction. Give --decimal point or --decimal comma."
    )
