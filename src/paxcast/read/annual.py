"""Yearbook tables, with years down the side or across the top, as one row per hub and year."""

from __future__ import annotations

import os
from dataclasses import replace

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.header import UNNAMED
from paxcast.read.layout import holds_years, missing
from paxcast.read.names import INDICATOR_WORDS, NAMES, PASSENGER_WORDS, TOTAL, bare, listed, match
from paxcast.read.options import ReadOptions
from paxcast.read.sheets import ROW, Sheet
from paxcast.read.times import years
from paxcast.read.values import as_text, labelled, mostly_numbers, refuse, with_numbers, without_totals

LONE_HUB = "hub"


def read_annual(sheets: list[Sheet], reading: ReadOptions) -> tuple[pl.DataFrame, str]:
    """Hub, year, passengers and indicators, and a few words on how they were found."""
    tables, how = [], ""
    for sheet in sheets:
        table, how = _with_passengers(sheet, *by_year(sheet, reading), reading)
        if "hub" not in table.columns:
            table = table.with_columns(hub=pl.lit(sheet.title if len(sheets) > 1 and sheet.title else LONE_HUB))
        if len(negative := table.filter(pl.col("passengers") < 0)):
            raise DataError(
                f"{sheet.label} has a negative count of passengers for {negative['hub'][0]} in {negative['year'][0]}. "
                "Correct it, or leave it empty if unknown."
            )
        tables.append(table)
    table = pl.concat(tables, how="diagonal_relaxed")
    table = table.select("hub", "year", "passengers", pl.exclude("hub", "year", "passengers"))
    return table, f" ({how}; indicators: {table.width - 3})"


def by_year(sheet: Sheet, reading: ReadOptions) -> tuple[pl.DataFrame, str]:
    """`year`, any of `hub` and `scenario`, and every column of numbers under its own name."""
    table = sheet.load()
    found = match(sheet.columns, ["year", "scenario", "indicator", "hub", "time", "date"], reading.columns)
    candidates = [found[plain] for plain in ("time", "date") if plain in found] or sheet.columns[:1]
    year = found.get("year") or next((name for name in candidates if holds_years(table[name])), None)
    across = [name for name, at in zip(sheet.columns, years(pl.Series(sheet.columns)), strict=True) if at]
    if year and len(across) > 1 and not holds_years(table[year]):  # `year` in the corner names the top row
        year = None
    if year is None and not across:
        raise missing(sheet, "year")
    labels: dict[str, str] = {plain: found[plain] for plain in ("scenario", "hub", "indicator") if plain in found}
    if year is None:
        figures = across
        others = [name for name in sheet.columns if name not in across and name not in labels.values()]
        words = next((name for name in others if table[name].count() and not mostly_numbers(table[name])), None)
        if words and not labels.keys() & {"hub", "indicator"}:
            labels["indicator"] = words
    else:
        labels["year"] = year
        figures = [
            name
            for name in sheet.columns
            if name not in labels.values() and not name.startswith(UNNAMED) and mostly_numbers(table[name])
            if not bare(name).endswith("code") and bare(name) not in ("id", "no", "index", "stationid", "序号", "编号")
        ]
    table = without_totals(labelled(table, list(labels.values()), figures), labels.values())
    table = with_numbers(sheet, table, figures, reading)
    for plain, name in labels.items():
        values = years(table[name]) if plain == "year" else as_text(table[name])
        if values.has_nulls() and plain in ("year", "hub"):
            refuse(sheet, table, values.is_null(), name, f"which is not a {plain}. Correct it, or remove the row.")
        table = table.drop(name).with_columns(values.alias(plain))
    table = table.select(*labels, *(pl.col(name).cast(pl.Float64) for name in figures))
    if year is None:
        table = table.unpivot(index=list(labels), variable_name="year", value_name="passengers")
        table = table.with_columns(years(table["year"]))
    if "indicator" in labels and table.width == len({*labels, "year"}) + 1:
        index = [name for name in table.columns[:-1] if name != "indicator"]
        table = table.drop_nulls("indicator").unique(maintain_order=True)
        if table.select(pl.struct(*index, "indicator").is_duplicated().any()).item():
            raise DataError(f"{sheet.label} gives one figure two values for the same year. Remove the wrong row.")
        table = table.pivot("indicator", index=index, values=table.columns[-1])
    how = f"year={year}" if year else "years across the top"
    return table.drop("indicator", ROW, strict=False), how + (f", hub={labels['hub']}" if "hub" in labels else "")


def _with_passengers(sheet: Sheet, table: pl.DataFrame, how: str, reading: ReadOptions) -> tuple[pl.DataFrame, str]:
    table = table.drop("scenario", strict=False)
    figures = [name for name in table.columns if name not in ("hub", "year")]
    worded = [name for name in figures if PASSENGER_WORDS.search(name)]
    named = match(figures, ["passengers"], reading.columns).get("passengers")
    named = named or next((name for name in figures if bare(name) in NAMES["inflow"] + NAMES["count"]), None)
    plain = [name for name in figures if not INDICATOR_WORDS.search(name) and bare(name) not in TOTAL]
    if not named and (len(worded) == 1 or (len(figures) == 1 and plain)):
        named = (worded or plain)[0]
    if named:
        table = table.drop("passengers", strict=False) if named != "passengers" else table
        return table.rename({named: "passengers"}), f"{how}, passengers={named}"
    hubs = worded or ([] if any(map(INDICATOR_WORDS.search, figures)) else plain)
    if "hub" in table.columns or not hubs:
        raise missing(replace(sheet, head=table), "passengers")
    # Yearbooks head each column with the hub and the measure: 上海站旅客发送量.
    start = os.path.commonprefix(hubs)  # noqa: RUF071 (these are names, not paths)
    end = os.path.commonprefix([name[::-1] for name in hubs])[::-1]  # noqa: RUF071
    start = start[: max(map(start.rfind, " :_-量")) + 1] if PASSENGER_WORDS.search(start) else ""
    measure = PASSENGER_WORDS.search(end)
    end = end[measure.start() :] if measure else ""
    names = {name: name.removeprefix(start).removesuffix(end).strip(" :_-,") or name for name in hubs}
    indicators = [name for name in figures if name not in hubs and bare(name) not in TOTAL]
    long = table.unpivot(hubs, index=["year", *indicators], variable_name="hub", value_name="passengers")
    long = without_totals(long.with_columns(pl.col("hub").replace(names)), ["hub"])
    return long.drop_nulls("passengers"), f"{how}, passengers of the hubs {listed(names.values(), 3)}"
