"""Adding up the parts of a count, and leaving out rows that are already their sum."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.read.account import Account
from paxcast.read.names import bare, listed, words_of
from paxcast.read.repeats import SPELLING, has_repeats
from paxcast.read.settings import SETTINGS
from paxcast.read.sums import adds_up, called_total
from paxcast.read.words import TOTAL

_SAMPLED = 100_000
_TIMES_COMPARED = 200
_MOST_COMPARED = 3000


def series_that_sum(table: pl.DataFrame, column: str, values: list[str]) -> list[str]:
    """Labels whose rows are the sum of all the others': `ALL` if it is as large, and any other if it is exact."""
    size = pl.sum_horizontal(pl.col(values).cast(pl.Float64)).sum().alias("#size")
    if len(table) > _SAMPLED:
        # A sum of the others is half of all the passengers, which a sample shows at far less cost.
        sample = (
            table[np.sort(np.random.default_rng(0).integers(len(table), size=_SAMPLED // 4))].group_by(column).agg(size)
        )
        if 3 * sample["#size"].max() < sample["#size"].sum():  # type: ignore[operator]
            return []
    sizes = table.group_by(column).agg(size).drop_nulls().sort("#size", descending=True)
    if not 2 <= len(sizes) <= _MOST_COMPARED:
        return []
    label, own, others = str(sizes[column][0]), sizes["#size"][0], sizes["#size"][1:].sum()
    if bare(label) in TOTAL or "all" in words_of(label):
        return (
            [label] if abs(own - others) <= SETTINGS.sum_tolerance * own or (len(sizes) > 2 and own >= others) else []
        )
    if len(sizes) < 3 or abs(own - others) > 0.05 * own:
        return []
    moment = "time" if "time" in table.columns else "year"
    some = table.filter(pl.col(moment).is_in(table[moment].unique().sort().head(_TIMES_COMPARED).implode()))
    grid = some.group_by(column, moment).agg(size).drop_nulls()
    rows, times = (grid[name].cast(pl.String).rank("dense").to_numpy() - 1 for name in (column, moment))
    figures = np.zeros((rows.max() + 1, times.max() + 1))
    figures[rows, times] = grid["#size"].to_numpy()
    largest = figures.sum(1).argmax()
    return [label] if adds_up(figures[largest], np.delete(figures, largest, 0), named=False) else []


def without_sums(table: pl.DataFrame, columns: list[str], values: list[str], account: Account) -> pl.DataFrame:
    for column in columns:
        if sums := series_that_sum(table, column, values):
            account.say(f"{sums[0]!r} is the sum of the others and is left out")
            table = table.filter(table[column] != sums[0])
    return table


def without_part_totals(
    table: pl.DataFrame, keys: list[str], parts: list[str], values: list[str], account: Account
) -> pl.DataFrame:
    """Where a ticket type or a gate is the total of the others, it is the count, and they are left out."""
    for part in (part for part in parts if part != SPELLING and table[part].dtype == pl.Categorical):
        labels = table[part].unique().drop_nulls().cast(pl.String).head(_MOST_COMPARED).to_list()
        if len(labels) < 2:
            continue
        named = list(filter(called_total, labels))
        grand = [label for label in named if bare(label) in TOTAL] or series_that_sum(table, part, values)
        is_total = pl.col(part).is_in(grand).fill_null(False) & pl.any_horizontal(pl.col(values).is_not_null())
        if grand:
            others = [other for other in parts if other != part]
            table = table.filter(is_total | ~is_total.any().over(*keys, *others))
            account.say(f"{grand[0]!r} under {part.removeprefix('part ')} is the count, and its parts are left out")
        # `Total QR` beside `QR app` is a subtotal, but `Total tokens` with no such rows is the only count of them.
        subtotals = [label for label in named if label not in grand and _has_parts(label, labels)]
        if subtotals:
            table = table.filter(~pl.col(part).is_in(subtotals).fill_null(False))
            account.say(f"the subtotals {listed(subtotals, 3)} are left out")
    return table


def _has_parts(subtotal: str, labels: list[str]) -> bool:
    own = {word.removesuffix("s") for word in TOTAL.removed(subtotal).split()}
    return any(
        label != subtotal and own & {word.removesuffix("s") for word in TOTAL.removed(label).split()}
        for label in labels
    )


def summed_parts(
    table: pl.DataFrame, keys: list[str], parts: list[str], values: list[str], gates: bool, account: Account
) -> pl.DataFrame:
    """One gate unknown leaves its station's count unknown. A blank ticket type does not."""
    counts = pl.col(values)
    known = (counts.null_count() == 0) if gates else (counts.count() > 0)
    table = table.with_columns(pl.col(name).cast(pl.Int64) for name in values if table[name].dtype.is_integer())
    summed = table.drop(parts)
    if has_repeats(table.select(keys)):
        summed = table.group_by(keys, maintain_order=True).agg(pl.when(known).then(counts.sum()))
    written = [part for part in parts if part not in (SPELLING, "instant")]
    if written:
        account.say(f"summed over {listed(part.removeprefix('part ') for part in written)}")
    if gates and keys[0] == "station" and len(short := _days_short_of_a_gate(table, written, values)):
        account.count("a station's day is unknown where one of its gates has no rows", len(short))
        lacking = pl.struct("station", day=pl.col("time").dt.date()).is_in(short.to_struct().implode())
        summed = summed.with_columns(pl.when(~lacking).then(counts))
    return summed


def _days_short_of_a_gate(table: pl.DataFrame, gate: list[str], values: list[str]) -> pl.DataFrame:
    """Station and day where a busy gate has no rows, and its riders did not turn up at the others."""
    size, weekday = pl.col("size"), pl.col("day").dt.weekday().alias("weekday")
    days = table.group_by("station", *gate, day=pl.col("time").dt.date()).agg(size=pl.sum_horizontal(values).sum())
    whole = days.group_by("station", "day").agg(size.sum()).with_columns(weekday)
    # With under three of each weekday, a day is compared with all the others.
    like = pl.when(pl.len().over("station", "weekday") >= 3).then("weekday").otherwise(0).alias("weekday")
    whole = whole.with_columns(like).with_columns(
        usual=size.median().over("station", "weekday"), days=pl.len().over("station", "weekday")
    )
    shares = days.join(whole, on=["station", "day"], suffix="_all").group_by("station", "weekday", *gate)
    busy = shares.agg(share=(size / pl.col("size_all")).median(), presence=pl.len() / pl.first("days"))
    busy = busy.filter(pl.col("share") >= SETTINGS.gate_share, pl.col("presence") >= SETTINGS.gate_presence)
    absent = busy.join(whole, on=["station", "weekday"]).join(
        days, on=["station", *gate, "day"], how="anti", nulls_equal=True
    )
    return absent.filter(size < (1 - pl.col("share") / 2) * pl.col("usual")).select("station", "day").unique()
