"""The one view of the past that a model is handed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from paxcast.core.clock import ServiceClock
from paxcast.core.context import Context
from paxcast.core.counts import Counts


@dataclass(frozen=True)
class Past:
    """What was known at `cutoff`. Forecast, backtest and service all cut it with `until`."""

    counts: Counts
    context: Context
    cutoff: int
    delay: int = 0
    """Minutes before the cutoff whose counts have not been reported yet."""
    flows: Counts | None = None
    """For OD: the counts by station that are known with no delay."""
    margins: Counts | None = None
    """For OD: the trips from and to each station, under the same delay as the pairs."""
    stamp: Literal["entry", "exit"] = "entry"
    ended: np.ndarray | None = None
    """For OD from fare records: entry position, pair, time when known and trips, sorted. Read it with `arrived`."""

    @property
    def clock(self) -> ServiceClock:
        return self.counts.clock

    @property
    def today(self) -> int:
        """The service day of the first slot that is not known. All days before it are whole."""
        return int(self.clock.ended(self.cutoff - self.delay)) // self.clock.slots

    @cached_property
    def days_with_counts(self) -> np.ndarray:
        """The whole days on which anything was counted."""
        counts = self.flows or self.counts
        return np.flatnonzero([not np.isnan(day).all() for day in counts.values[: self.today]])

    def until(self, cutoff: int) -> Past:
        """With nothing in it that was not known at `cutoff`."""
        ended = self.ended
        if ended is not None and ended[2].max(initial=cutoff) > cutoff:
            ended = ended[:, ended[2] <= cutoff]
        return replace(
            self,
            ended=ended,
            counts=self.counts.until(cutoff - self.delay),
            context=self.context.until(cutoff),
            cutoff=cutoff,
            flows=self.flows and self.flows.until(cutoff),
            margins=self.margins and self.margins.until(cutoff - self.delay),
        )

    def with_each(self, change: Callable[[Counts], Counts]) -> Past:
        flows, margins = (counts and change(counts) for counts in (self.flows, self.margins))
        return replace(self, counts=change(self.counts), flows=flows, margins=margins)

    def square(self) -> Past:
        """With every pair of stations, for work that needs the whole matrix."""
        if self.counts.held is None:
            return self
        ended = self.ended
        if ended is not None:
            ended = np.stack([ended[0], self.counts.held.cells[ended[1]], *ended[2:]]).astype(ended.dtype)  # type: ignore[index]
        return replace(self, counts=self.counts.square(), ended=ended)

    def read_only(self) -> Past:
        return self.with_each(
            lambda counts: replace(counts, values=np.broadcast_to(counts.values, counts.values.shape))
        )

    def by_station(self) -> Past:
        """The past of the stations' own counts."""
        return self if self.flows is None else Past(self.flows, self.context, self.cutoff)

    def by_margin(self) -> Past:
        assert self.margins is not None
        return Past(self.margins, self.context, self.cutoff, self.delay)

    def complete_share(self) -> np.ndarray:
        """For OD, by origin: the share of entries that became a complete trip, in the last four weeks."""
        assert self.flows is not None and self.margins is not None
        days, size = self.days_with_counts[-28:], len(self.counts.stations)
        trips, entries = (counts.values[days, :, :size] for counts in (self.margins, self.flows))
        trips, entries = np.nansum(trips + 0 * entries, (0, 1)), np.nansum(entries + 0 * trips, (0, 1))
        return np.where(entries > 0, trips / np.maximum(entries, 1), trips.sum() / max(entries.sum(), 1))

    def arrived(self, start: int, cutoff: int) -> np.ndarray:
        """By pair, the trips that began from position `start` on and had ended by `cutoff`."""
        assert self.ended is not None
        first, last = np.searchsorted(self.ended[0], np.array([start, self.clock.ended(cutoff)], self.ended.dtype))
        _, pair, known, trips = self.ended[:, first:last]
        return np.bincount(pair, trips * (known <= cutoff), self.counts.series).astype(np.float32)
