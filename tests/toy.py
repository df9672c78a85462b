"""Small tables with a known truth, built without the package's own simulator."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import paxcast

MONDAY = datetime(2024, 4, 1)


def rate(time):
    """Passengers an hour at a station of size 1."""
    hour = time.hour + time.minute / 60
    if time.weekday() >= 5:
        return 120.0
    return 100 + 400 * np.exp(-((hour - 8) ** 2) / 1.5) + 300 * np.exp(-((hour - 18) ** 2) / 2)


def flows(days=21, *, names="ABC", minutes=60, hours=(6, 23), start=MONDAY, seed=0, exact=False, exits=True):
    """The n-th station has size n."""
    slots = (start + timedelta(minutes=minutes * slot) for slot in range(days * 1440 // minutes))
    times = [time for time in slots if minutes == 1440 or hours[0] <= time.hour < hours[1]]
    means = np.outer(np.arange(1, len(names) + 1), [rate(time) * minutes / 60 for time in times]).ravel()
    random = np.random.default_rng(seed)
    sides = ("inflow", "outflow") if exits else ("inflow",)
    counts = {side: means.round().astype(int) if exact else random.poisson(means) for side in sides}
    return pl.DataFrame({"station": np.repeat(list(names), len(times)), "time": times * len(names), **counts})


def scaled(table, where, factor):
    counts = pl.selectors.by_name("inflow", "outflow", "trips", require_all=False)
    return table.with_columns((counts * pl.when(where).then(factor).otherwise(1.0)).round().cast(pl.Int64))


def on(day):
    """The rows of a date, or of the day with that number from MONDAY."""
    return pl.col("time").dt.date() == ((MONDAY + timedelta(day)).date() if isinstance(day, int) else day)


def total(result, *where, column="mean", **equal):
    return result.table.filter(*where, **equal)[column].sum() if where or equal else result.table[column].sum()


def past_of(table, **options):
    return paxcast.load(table, **options).past
