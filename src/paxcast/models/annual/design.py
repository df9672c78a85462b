"""From a year's volume to the design day and the peak hour that a building is sized for."""

from __future__ import annotations

import polars as pl

from paxcast.core.clock import moments
from paxcast.core.errors import DataError, some_of
from paxcast.core.hours import quietest_hour
from paxcast.core.result import ESTIMATES

# The day that about 18 days a year exceed, and the 30th busiest hour of the year, which falls on about as busy a day.
_DESIGN_QUANTILE = 0.95
_FEWEST_DAYS = 7
_DAYS_A_YEAR = 365.25


def design_factors(counts: pl.DataFrame, hubs: list[str], all_hubs: list[str]) -> pl.DataFrame:
    """For each hub with counts: the design day over the mean day, and the busiest 60 minutes' share of a busy day.

    Stations are matched to hubs by name. A lone hub that no station is named after is all the stations together.
    """
    flows = [name for name in ("inflow", "outflow") if name in counts.columns]
    if not flows or "time" not in counts.columns:
        raise DataError("--counts needs a table of station, time, and inflow or outflow.")
    station = pl.col("station").cast(pl.String) if "station" in counts.columns else pl.lit("")
    counts = counts.filter(pl.any_horizontal(pl.col(flows).is_not_null())).select(
        hub=station, time=pl.col("time").cast(pl.Datetime("us")), flow=pl.sum_horizontal(pl.col(flows).cast(pl.Float64))
    )
    named = counts.filter(pl.col("hub").is_in(hubs))
    if named.is_empty() and (len(hubs) > 1 or counts["hub"].is_in(all_hubs).any()):
        raise DataError(
            f"No station in --counts is named like a hub ({some_of(hubs)}). Rename it, or pick its hub with --only."
        )
    counts = counts.with_columns(hub=pl.lit(hubs[0])) if named.is_empty() else named
    slots = counts.group_by("hub", "time").agg(pl.col("flow").sum()).sort("hub", "time")

    days = _whole_days(slots)
    design = pl.col("total").quantile(_DESIGN_QUANTILE, "linear")
    busy = pl.col("total") >= pl.col("total").quantile(2 * _DESIGN_QUANTILE - 1, "lower")
    # Weekdays count equally, so that ten days of counts with two weekends do not understate the mean day.
    weight = 1 / pl.len().over("hub", pl.col("day").dt.weekday())
    factors = (
        days.with_columns(weight=weight)
        .group_by("hub")
        .agg(
            days=pl.len(),
            design_day_factor=design * pl.col("weight").sum() / (pl.col("total") * pl.col("weight")).sum(),
            peak_hour_share=(pl.col("peak") / pl.col("total")).filter(busy).mean(),
        )
        .filter(pl.col("days") >= _FEWEST_DAYS)
    )
    if factors.is_empty():
        raise DataError(f"--counts has under {_FEWEST_DAYS} whole days. Give a week at least, and a year if you can.")
    return factors.sort("hub")


def _whole_days(slots: pl.DataFrame) -> pl.DataFrame:
    """Each service day's total and busiest hour, without days that were shut or only partly counted."""
    gaps = slots.select(pl.col("time").diff().over("hub").dt.total_minutes()).to_series().drop_nulls()
    width = int(gaps.mode().sort()[0]) if len(gaps) else 60
    day_starts = quietest_hour(moments(slots["time"]), slots["flow"].to_numpy()) if width <= 60 else 0
    # A window holds a whole number of slots, so one that is longer than an hour is scaled to an hour.
    window = -(-60 // max(width, 1)) * max(width, 1)
    hourly = pl.col("flow").rolling_sum_by("time", f"{window}m").over("hub") * 60 / window
    days = (
        slots.with_columns(
            peak=hourly if width <= 60 else pl.lit(None, pl.Float64),
            day=(pl.col("time") - pl.duration(minutes=day_starts)).dt.date(),
        )
        .group_by("hub", "day")
        .agg(pl.col("peak").max(), total=pl.col("flow").sum(), slots=(pl.col("flow") > 0).sum())
    )
    usual = pl.col("slots").median().over("hub")
    at_edge = (pl.col("day") == pl.col("day").min().over("hub")) | (pl.col("day") == pl.col("day").max().over("hub"))
    return days.filter(pl.col("total") > 0, pl.col("slots") >= usual * pl.when(at_edge).then(0.85).otherwise(0.5))


def with_design_figures(table: pl.DataFrame, factors: pl.DataFrame) -> pl.DataFrame:
    """Add `design_day` and `peak_hour` for the median, and each with `_lower` and `_upper`."""
    day = pl.col("design_day_factor") / _DAYS_A_YEAR
    figures = {
        name + ("" if estimate == "median" else f"_{estimate}"): pl.col(estimate) * share
        for name, share in (("design_day", day), ("peak_hour", day * pl.col("peak_hour_share")))
        for estimate in ESTIMATES[1:]
    }
    return table.join(factors, on="hub", how="left", maintain_order="left").select(*table.columns, **figures)
