"""Forecasts as they were issued, and their errors once the counts are in."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, moment, moments
from paxcast.core.past import Past
from paxcast.core.tabulate import name_columns
from paxcast.forecasting.metrics import score
from paxcast.service.store import Store, packed

KEPT_DAYS = {"stations": 35, "od": 2}
SCORED_ROWS = 1_500_000
"""Accuracy is of the last day's forecasts, or of as many of them as make this many rows."""


class Issued:
    """One job's forecasts, each under the time of its first slot."""

    def __init__(self, store: Store, job: str, past: Past, aliases: dict[str, str], restarted: bool) -> None:
        self.store, self.job, self.aliases, self._starting = store, job, aliases, restarted
        self.window = 28 * DAY if past.clock.daily else DAY
        self.recent: dict[int, pl.DataFrame] = {}
        for (first,) in store.rows("SELECT first FROM issued WHERE job = ? ORDER BY first DESC", job):
            if first < past.cutoff - self.window or sum(map(len, self.recent.values())) > SCORED_ROWS:
                break
            self.recent[first] = placed(self.at(first), past)  # type: ignore[arg-type]

    def add(self, rows: pl.DataFrame, past: Past) -> None:
        """Late counts revise a forecast only until the next slot closes, and a restart does not."""
        first = moment(rows["time"].min())  # type: ignore[arg-type]
        starting, self._starting = self._starting, False
        if starting and first in self.recent:
            return
        with self.store.transaction():
            self.store.rows("REPLACE INTO issued VALUES (?, ?, ?)", self.job, first, packed(rows))
            oldest = first - max(KEPT_DAYS[self.job] * DAY, self.window)
            self.store.rows("DELETE FROM issued WHERE job = ? AND first < ?", self.job, oldest)
        recent = self.recent | {first: placed(rows, past)}
        kept = sorted(time for time in recent if time >= first - self.window)[-max(2, SCORED_ROWS // len(rows)) :]
        self.recent = {time: recent[time] for time in kept}

    def at(self, time: int) -> pl.DataFrame | None:
        """The forecast whose first slot is the first from `time` on."""
        query = "SELECT data FROM issued WHERE job = ? AND first >= ? AND first < ? ORDER BY first LIMIT 1"
        found = self.store.rows(query, self.job, time, time + DAY)
        if not found:
            return None
        rows = pl.read_ipc(found[0][0])
        return (
            rows.with_columns(pl.col(name_columns(rows)).cast(pl.String).replace(self.aliases))
            if self.aliases
            else rows
        )


def placed(rows: pl.DataFrame, past: Past) -> pl.DataFrame:
    """Only what scoring needs, with each row's series in place of its names."""
    keys = past.counts.keys.with_row_index("series")
    numbers = pl.col("series", "time", "step", "mean", "median", "lower", "upper", "baseline")
    return rows.join(keys, on=past.counts.keys.columns, maintain_order="left").select(numbers)


def with_actual(rows: pl.DataFrame, past: Past) -> pl.DataFrame:
    """For rows that are `placed`. `actual` is null until the slot is known."""
    counts, times = past.counts, moments(rows["time"])
    first = int(times.min()) if len(rows) else 0
    positions = past.clock.holding(np.arange(first, times.max(initial=first) + 1))[times - first]
    known = (positions >= 0) & (positions < past.clock.ended(counts.end))
    actual = np.where(known, counts.flat[positions * known, rows["series"].to_numpy()], np.nan)
    return rows.with_columns(pl.Series("actual", actual, nan_to_null=True))


def accuracy(recent: dict[int, pl.DataFrame], past: Past) -> pl.DataFrame:
    """By step, after a first row for all steps together."""
    rows = with_actual(pl.concat(recent.values()), past).with_columns(model=0)
    by_step = score(rows, "step")
    return pl.concat([by_step.clear(), score(rows), by_step], how="diagonal").drop("model")
