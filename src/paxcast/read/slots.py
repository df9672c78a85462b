"""Slots of more than one width in a table, brought to one."""

from __future__ import annotations

from datetime import timedelta

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, moments
from paxcast.read.account import Account
from paxcast.read.settings import SETTINGS

_SERIES = ("station", "origin", "destination")


def without_longer_periods(table: pl.DataFrame, values: list[str], account: Account) -> pl.DataFrame:
    """Leave out all-day or peak rows that stand beside the finer rows they sum, and split those that stand alone."""
    before = len(table)
    series = [name for name in _SERIES if name in table.columns]
    if "dated" in table.columns and not table["dated"].all():
        value = max(values, key=lambda name: table[name].count())
        timed = table.filter(~pl.col("dated"))
        days = timed.with_columns(pl.col("time").dt.truncate("1d"))
        # Some programs write midnight as a bare date. Then no row says 00:00, and the counts are a night's.
        says_midnight = (timed["time"] == days["time"]).any()
        beside = pl.col("dated") & pl.struct(*series, "time").is_in(
            days.select(pl.struct(*series, "time")).to_series().unique().implode()
        )
        same_day = days.join(table.filter(beside), on=[*series, "time"], how="semi")
        if says_midnight or table.filter(beside)[value].sum() >= 0.9 * float(same_day[value].sum()) > 0:
            table = table.filter(~beside)
    if "length" in table.columns and table["length"].n_unique() > 1:
        # An end may be written 08:59:59, or as 00:00 for midnight.
        length = (pl.col("length").dt.total_seconds() / 300).round().cast(pl.Int64) * 5
        table = table.with_columns(length=pl.when(length < 0).then(length % DAY).otherwise(length))
        usual = int(table["length"].drop_nulls().mode().min())  # type: ignore[arg-type]
        if 0 < usual < DAY - 60:
            ordered = table.with_row_index("#at").sort("time", "length", descending=[False, True])
            shorter = pl.when(pl.col("length") <= usual).then("time").backward_fill().over(series or pl.lit(0))
            covers = (pl.col("length") > usual) & (shorter < pl.col("time") + pl.duration(minutes="length"))
            table = ordered.filter(~covers.fill_null(False)).sort("#at").drop("#at")
            account.count("rows that sum a longer period are left out", before - len(table))
            return _split_evenly(table, values, account).drop("dated", "length", strict=False)
    account.count("rows that sum a longer period are left out", before - len(table))
    return table.drop("dated", "length", strict=False)


def _split_evenly(table: pl.DataFrame, values: list[str], account: Account) -> pl.DataFrame:
    """Periods of unequal length within a day, such as a peak and the hours around it, as slots of one width."""
    length = pl.col("length")
    lengths = table.filter(length.is_between(1, DAY))
    mixed = lengths.group_by(pl.col("time").dt.date()).agg(length.n_unique())["length"] > 1
    # One odd day is a change of the clocks, or of the width from then on.
    if mixed.sum() <= len(mixed) / 2:
        return table
    width = int(np.gcd.reduce([60, *lengths["length"].unique(), *np.unique(moments(lengths["time"].unique()) % DAY)]))
    account.say(f"periods of unequal length are split evenly into slots of {width} min")
    pieces = pl.when(length.is_between(1, DAY)).then(length // width).otherwise(1)
    table = table.with_columns(pl.col(values) / pieces, piece=pl.int_ranges(pieces)).explode("piece")
    return table.with_columns(pl.col(pl.Datetime) + pl.duration(minutes=pl.col("piece") * width)).drop("piece")


def to_one_width(table: pl.DataFrame, times: np.ndarray, values: list[str], account: Account) -> pl.DataFrame:
    """Where some days or stations have wider slots than others, sum all to the widest. `times` are distinct."""
    finest = int(np.gcd.reduce([DAY, *np.unique(times % DAY)])) if len(times) else DAY
    gaps = np.diff(times)
    if finest == DAY or not len(gaps):
        return table
    series = [name for name in _SERIES if name in table.columns]
    widths = _widths(pl.DataFrame({"group": times // DAY, "time": times}))
    if len(widths) == 1 and widths[0] < 60 and series == ["station"]:
        first = table.filter(pl.col("time") < table["time"].min() + timedelta(days=3))  # type: ignore[operator]
        widths = np.union1d(
            widths, _widths(pl.DataFrame({"group": first["station"], "time": moments(first["time"])}), 4)
        )
    day, slots = np.unique(times // DAY, return_counts=True)
    daily = day[(slots == 1) & np.isin(day * DAY, times)]
    if (
        len(widths)
        and len(daily) >= 7
        and daily[-1] - daily[0] < 2 * len(daily)
        and np.ptp(np.searchsorted(day, daily)) < len(daily)
    ):
        widths = np.append(widths, DAY)
    width = int(np.lcm.reduce(widths)) if len(widths) > 1 else 0
    if not width or DAY % width:
        return table
    account.say(f"slots are {' and '.join(map(str, widths))} min wide, so all are summed to {width} min")
    counts = pl.col(values)
    summed = table.group_by(*series, pl.col("time").dt.truncate(f"{width}m"), maintain_order=True)
    return summed.agg(pl.when(counts.null_count() == 0).then(counts.cast(pl.Float64).sum()))


def _widths(rows: pl.DataFrame, evidence: int = 1) -> np.ndarray:
    """The widths of the groups that have enough slots, nearly all one step apart and none off that step."""
    gap = pl.col("time").sort().diff().drop_nulls()
    steps = rows.group_by("group").agg(
        pl.col("time"), width=gap.min(), steady=(gap == gap.min()).mean(), slots=pl.len()
    )
    steps = steps.filter(
        pl.col("slots") >= evidence * SETTINGS.day_slots,
        pl.col("steady") >= 0.8,
        pl.col("width").is_between(1, DAY // 2),
    )
    aligned = (
        steps.explode("time").group_by("group").agg(pl.first("width"), on=(pl.col("time") % pl.col("width") == 0).all())
    )
    return np.unique(aligned.filter("on")["width"].to_numpy())
