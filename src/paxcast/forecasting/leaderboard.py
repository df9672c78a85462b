"""Whether one model's lead over another is more than the day-to-day noise."""

from __future__ import annotations

import polars as pl

FEWEST_DAYS = 3


def daily_errors(rows: pl.DataFrame, day_starts: int) -> pl.DataFrame:
    """model, day, error, rows: the sum of absolute errors on each service day."""
    day = (pl.col("time") - pl.duration(minutes=day_starts)).dt.date().alias("day")
    miss = (pl.col("median").cast(pl.Float64) - pl.col("actual")).abs()
    return rows.lazy().drop_nulls("actual").group_by("model", day).agg(error=miss.sum(), rows=pl.len()).collect()


def gaps(daily: pl.DataFrame, reference: str) -> pl.DataFrame:
    """model, gap, noise, verdict: each model's MAE less that of `reference`, and the 95% margin of that difference.

    The errors of one day go together, so this is a paired t-test whose cases are days.
    """
    from scipy.stats import t

    paired = daily.join(daily.filter(model=reference).select("day", theirs="error"), on="day")
    excess, rows = pl.col("error") - pl.col("theirs"), pl.col("rows")
    gap = excess.sum() / rows.sum()
    by_model = paired.sort("model", "day").group_by("model", maintain_order=True)
    table = by_model.agg(gap=gap, spread=(excess - gap * rows).std() * pl.len().sqrt() / rows.sum(), days=pl.len())
    enough = pl.col("days") >= FEWEST_DAYS
    noise = pl.col("spread") * pl.Series(t.ppf(0.975, table["days"].to_numpy().clip(2) - 1))
    verdict = (
        pl.when(pl.col("model") == reference)
        .then(pl.lit("lowest error"))
        .when(~enough)
        .then(pl.lit("too few days"))
        .when(pl.col("gap").abs() <= noise)
        .then(pl.lit("within noise"))
        .when(pl.col("gap") > 0)
        .then(pl.lit("worse"))
        .otherwise(pl.lit("better"))
    )
    return table.select("model", "gap", noise=pl.when(enough).then(noise), verdict=verdict)


def leaderboard(overall: pl.DataFrame, rows: pl.DataFrame, day_starts: int) -> pl.DataFrame:
    """The `overall` scores, best first, each set against the best."""
    if len(overall) < 2:
        return overall
    return overall.join(gaps(daily_errors(rows, day_starts), overall["model"][0]), on="model", maintain_order="left")
