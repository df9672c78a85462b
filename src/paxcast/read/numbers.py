"""Cells as numbers, and as counts of passengers."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import polars as pl

from paxcast.read.account import Account
from paxcast.read.names import listed
from paxcast.read.options import ReadOptions
from paxcast.read.questions import Question
from paxcast.read.settings import SETTINGS
from paxcast.read.sheets import Sheet
from paxcast.read.values import among, factorise, refuse, where_is
from paxcast.read.words import BLANK

# A mark followed by three digits, as in 1,234, could be either kind. These spellings can be only one.
_DECIMAL = r"^[-+]?(?:(?:0|\d{4,})?M\d+|\d+M(?:\d{1,2}|\d{4,})|\d{1,3}(?:T\d{3})+M\d+|\d{1,3}(?:T\d{3}){2,})$"
_SOUND = r"^[-+]?(?:\d*|\d{1,3}(?:T\d{2,3})*T\d{3})(?:M\d*)?(?:[eE][-+]?\d+)?$"
_SMALL = r"(?i)^(?:<=?|≤|lessthan|under|fewerthan|moinsde|menosde|unter|wenigerals)(\d+)$|^(\d+)(?:未満|以下|미만)$"
_NO_COUNT = BLANK | {"x", "c", "z", "div0", "value", "ref"}
"""With the marks of statistical offices and the errors of spreadsheets."""


def _spelt(pattern: str, mark: str) -> str:
    decimal, thousands = (r"\.", ",") if mark == "point" else (",", r"\.")
    return pattern.replace("M", decimal).replace("T", thousands)


def _digits(values: pl.Series) -> pl.Series:
    text = values.cast(pl.String).str.normalize("NFKC").str.replace_all(r"""[\s\x00'’"%$€£¥]""", "")
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$|^−(.*)", "-$1$2$3")


def _parsed(text: pl.Series, mark: str) -> pl.Series:
    plain = text.str.replace_all("," if mark == "point" else ".", "", literal=True).str.replace(",", ".")
    return plain.cast(pl.Float64, strict=False).set(~text.str.contains(_spelt(_SOUND, mark)), None)


def _below(text: pl.Series) -> pl.Series:
    """`<5` as 2, the middle of what it may be."""
    return (text.str.replace(_SMALL, "$1$2").cast(pl.Float64, strict=False) // 2).set(~text.str.contains(_SMALL), None)


def rough_numbers(written: pl.Series) -> np.ndarray:
    """Each cell on its own, with 1,234 and 1.234 both over a thousand: enough to tell what a column is."""
    text = _digits(written)
    point, comma = _parsed(text, "point"), _parsed(text, "comma")
    grouped = comma.set(~text.str.contains(r"^[1-9]\d{0,2}\.\d{3}$"), None)
    return grouped.fill_null(point).fill_null(comma).fill_null(_below(text)).to_numpy()


def mostly_numbers(values: pl.Series) -> bool:
    if values.dtype.is_numeric():
        return True
    if values.dtype not in (pl.String, pl.Categorical):
        return False
    written = values.drop_nulls().head(5000)
    written = _digits(written.filter(~among(written, BLANK)))
    return written.str.contains(r"^[-+]?[\d.,]+(?:[eE][-+]?\d+)?$").sum() > len(written) / 2


def with_numbers(
    sheet: Sheet, table: pl.DataFrame, columns: Iterable[str], reading: ReadOptions, account: Account | None = None
) -> pl.DataFrame:
    """Turn these columns into numbers. One decimal mark holds for all of them.

    With an `account` they are counts: codes for missing and small counts are read, and told there.
    """
    columns = list(columns)
    numbers = [table[name].fill_nan(None) for name in columns if table[name].dtype.is_float()]
    numbers += [table[name].cast(pl.Float64) for name in columns if table[name].dtype.is_decimal()]
    texts = {}
    for name in columns:
        if not table[name].dtype.is_numeric():
            whole = table[name].cast(pl.String).cast(pl.Int64, strict=False)
            if whole.null_count() == table[name].null_count():
                numbers.append(whole)
            else:
                texts[name] = factorise(table[name].cast(pl.String))
    digits = {name: _digits(written) for name, (written, _) in texts.items()}
    whole_people = account is not None and not account.scaled
    plain = any(((column > 0) & (column < 1000)).any() for column in numbers) if texts else False
    mark = reading.decimal or _decimal_mark(sheet, digits, whole_people, plain)
    if account and any(text.str.contains(r"\d[.,]\d").any() for text in digits.values()):
        account.settled["decimal"] = mark
    for name, (written, position) in texts.items():
        parsed = _parsed(digits[name], mark)
        if account is not None and (small := _below(digits[name])).count():
            account.count(
                f"cells such as {written.filter(small.is_not_null())[0]} are taken as half their limit",
                small.gather(position).count(),
            )
            parsed = parsed.fill_null(small)
        unread = parsed.is_null() & written.is_not_null()
        wrong = unread & ~among(digits[name], _NO_COUNT) & ~written.is_in(reading.missing_codes)
        if wrong.any() and not reading.skip_bad_rows:
            doubt = f"{where_is(sheet, table, wrong.gather(position), name)} which is not a number."
            codes = [*reading.missing_codes, *written.filter(wrong)]
            if len(codes) > 5 or any("," in code or len(code) > 20 for code in codes):
                raise Question(f"{doubt} Correct it, or have such cells left out.", skip_bad_rows=True)
            raise Question(f"{doubt} Correct it, or say that it stands for no count.", missing=",".join(codes))
        if account is not None and unread.any():
            account.count(
                f"cells of {listed(written.filter(unread), 3)} are taken as unknown", unread.gather(position).sum()
            )
        numbers.append(parsed.gather(position).alias(name))
    table = table.with_columns(numbers)
    for name in columns:
        if table[name].dtype.is_float() and (wrong := table[name].is_infinite()).any():
            refuse(sheet, table, wrong, name, "which is not a finite number. Correct it, or leave the cell empty.")
    return table if account is None else _without_codes(sheet, table, columns, reading, account)


def _without_codes(
    sheet: Sheet, table: pl.DataFrame, columns: list[str], reading: ReadOptions, account: Account
) -> pl.DataFrame:
    """Numbers that are no counts become unknown: those of `--missing`, and any below zero."""
    codes = pl.Series(reading.missing_codes, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    changed = []
    for name in columns:
        values = table[name]
        if len(codes) and (coded := values.cast(pl.Float64).is_in(codes.implode()).fill_null(False)).any():
            account.count(f"cells of {reading.missing} are taken as unknown", coded.sum())
            values = values.set(coded, None)
        if (values.min() or 0) < 0:  # type: ignore[operator]
            negative = values.filter(values < 0)
            if not account.whole:
                refuse(sheet, table, values < 0, name, "a negative count. Correct it, or leave it empty if unknown.")
            if len(negative) > max(2, SETTINGS.negative_cells * len(values)) and negative.n_unique() > 2:
                problem = "and so many negative numbers cannot be counts. Name the counts with --column inflow=NAME."
                refuse(sheet, table, values < 0, name, problem)
            account.count("negative counts are taken as unknown", len(negative))
            values = values.set(values < 0, None)
        top = values.max()
        if reading.missing is None and top in (999, 9999, 99_999, 999_999, 9_999_999, 99_999_999, 65_535, 2**31 - 1):
            rest = values.filter(values < top)
            if len(rest) >= 20 and 3 * rest.max() < top and (top > 999 or values.count() - len(rest) > 1):  # type: ignore[operator]
                doubt = f"{where_is(sheet, table, values == top, name)} far above every other count."
                raise Question(f"{doubt} If it is a true count, give --missing none.", missing=f"{top:.0f}")
        changed.append(values)
    return table.with_columns(changed)


def _decimal_mark(sheet: Sheet, texts: dict[str, pl.Series], whole_people: bool, has_small: bool) -> str:
    if not texts:
        return "point"
    cells = pl.concat(list(texts.values())).drop_nulls()
    votes = {mark: cells.str.contains(_spelt(_DECIMAL, mark)).sum() for mark in ("point", "comma")}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    either = cells.filter(cells.str.contains(r"\d[.,]\d{3}$"))
    if either.is_empty():
        return "point"
    dotted = either.str.contains(".", literal=True).any()
    # People come whole: among counts such as 987, both 1,234 and 1.234 are over a thousand.
    if whole_people and (not dotted or has_small or cells.str.contains(r"^[1-9]\d{0,2}$").any()):
        return "comma" if dotted else "point"
    if not whole_people and sheet.separator != ";":
        return "point"
    raise Question(
        f"{sheet.label} has numbers such as {either[0]}, which could be thousands or a fraction: "
        "--decimal point or --decimal comma says which mark comes before a fraction.",
        decimal="comma" if dotted == whole_people else "point",
    )
