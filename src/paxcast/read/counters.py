"""Gate counters that only ever rise, as flows per slot."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.questions import Question
from paxcast.read.settings import SETTINGS


def are_counters(table: pl.DataFrame, gate: list[str], side: str, by_gate: bool) -> bool:
    """Flows fall about as often as they rise. A counter falls only when it is reset."""
    table = table.filter(pl.col("station").is_in(table["station"].head(100_000).unique().sort().head(5).implode()))
    level = pl.col(side).cast(pl.Float64)
    changes = table.drop_nulls(side).sort("time").select("time", level, change=level.diff().over(gate))
    changes = changes.filter(pl.col("change") != 0)
    change = pl.col("change")
    if len(changes) < 3 or not (changes["change"] > 0).any():
        return False
    rises = (changes["change"] > 0).sum() / len(changes)
    weekly = changes.select(pl.col("time").unique().sort().diff().median() >= timedelta(days=7)).item()
    if (by_gate or not weekly) and rises >= 0.9 and len(changes) >= 100 and changes["time"].dt.date().n_unique() > 2:
        return True
    # A few readings must also tower over their steps, and fall only to next to nothing.
    resets_only = ((change > 0) | (level < -change / 10)).all()
    towering = level.max() >= pl.max_horizontal(1000, 10 * change.filter(change > 0).median())
    if rises < 0.6 or not changes.select(resets_only & towering).item():
        return False
    if by_gate or rises < 1 or len(changes) < 8:
        return by_gate or rises < 1
    # Months of steady growth look the same.
    raise Question(
        "The figures only ever rise, like running counters, but are too few to be sure. Give --counters to use their "
        "differences, or --no-counters if they are flows.",
        counters=not weekly,
    )


def counter_flows(readings: pl.DataFrame, gate: list[str], sides: list[str]) -> pl.DataFrame:
    """Each gate's flow in each slot, stamped at the slot's start. A reset, a leap or a silence is unknown.

    Gates that miss a reading, or are read at other moments than most, are interpolated onto the common slots.
    """
    time = pl.col("time")
    readings = readings.select(*gate, time.dt.round("1m"), pl.col(sides).cast(pl.Float64)).sort("time", *sides)
    gaps = readings.select(time.diff().over(gate))["time"]
    step = gaps.filter(gaps > timedelta(0)).mode().min()
    if not isinstance(step, timedelta):
        raise DataError("A counter needs at least two readings. Give more, or --no-counters if these are flows.")
    if step >= timedelta(minutes=30):
        step = timedelta(minutes=5 * round(step / timedelta(minutes=5)))
        readings = readings.with_columns(time.dt.round("5m"))
    readings = readings.unique([*gate, "time"], keep="last", maintain_order=True)
    # A reading with a wrong year must not fill the years between with empty slots.
    apart = time.diff().over(gate) > max(SETTINGS.counter_break, 3 * step)
    readings = readings.with_columns(apart=apart.fill_null(False)).with_columns(pl.col("apart").cum_sum().over(gate))
    gate = [*gate, "apart"]
    phase = readings.select((time - time.dt.truncate(step)).mode().min()).item()

    gap, totals, longest = time.diff().over(gate), {}, max(SETTINGS.counter_silence, 2.5 * step)
    for side in sides:
        rise = pl.col(side).diff().over(gate)
        sound = (rise.is_between(0, gap.dt.total_seconds() * SETTINGS.counter_per_second) & (gap <= longest)).fill_null(
            False
        )
        totals[side] = pl.when(sound).then(rise).otherwise(0)
        totals[f"doubt {side}"] = (~sound).cast(pl.Float64)
    running = readings.with_columns(**totals).with_columns(pl.col(list(totals)).cum_sum().over(gate))

    first, last = (
        (edge - phase).dt.truncate(step) + phase for edge in (time.min() + step - timedelta(seconds=1), time.max())
    )
    edges = readings.group_by(gate).agg(first=first, last=last)
    edges = edges.select(*gate, time=pl.datetime_ranges("first", "last", step), edge=True).explode("time")
    both = running.join(edges.drop_nulls("time"), on=[*gate, "time"], how="full", coalesce=True, nulls_equal=True)
    at_edges = (
        both.sort("time", *gate).with_columns(pl.col(list(totals)).interpolate_by("time").over(gate)).filter("edge")
    )
    flows = (
        pl.when(-pl.col(f"doubt {side}").diff(-1) < 1e-9).then(-pl.col(side).round().diff(-1)).over(gate).alias(side)
        for side in sides
    )
    slots = at_edges.select(*gate, "time", *flows).filter(time < time.max().over(gate))
    return slots.drop("apart").with_columns(pl.col(sides).abs())
