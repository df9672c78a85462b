"""Which slots are to be forecast, and from when."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, ServiceClock, minutes, stamps
from paxcast.core.spans import Span


@dataclass(frozen=True)
class Steps:
    """One row for each slot of each forecast, in the order of the cutoffs."""

    clock: ServiceClock
    cutoff: np.ndarray
    target: np.ndarray
    """Positions on the clock."""
    step: np.ndarray

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: np.ndarray | slice) -> Steps:
        return Steps(self.clock, self.cutoff[rows], self.target[rows], self.step[rows])

    def __add__(self, other: Steps) -> Steps:
        joined = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in ("cutoff", "target", "step"))
        return Steps(self.clock, *joined)

    @property
    def known(self) -> np.ndarray:
        """How many positions had ended at the cutoff."""
        return self.clock.ended(self.cutoff)

    @property
    def day(self) -> np.ndarray:
        return self.target // self.clock.slots

    @property
    def slot(self) -> np.ndarray:
        return self.target % self.clock.slots

    @property
    def time(self) -> np.ndarray:
        return self.clock.time(self.target)

    def table(self) -> pl.DataFrame:
        """The columns that say when each row of a forecast was made, and what for."""
        return pl.DataFrame([stamps(self.cutoff, "cutoff"), stamps(self.time), pl.Series("step", self.step, pl.Int32)])

    def by_today(self, delay: int = 0) -> list[tuple[int, np.ndarray]]:
        """Each first day that is not wholly known at a cutoff, with its rows."""
        today = self.clock.ended(self.cutoff - delay) // self.clock.slots
        order = np.argsort(today, kind="stable")
        days, starts = np.unique(today[order], return_index=True)
        return list(zip(days.tolist(), np.split(order, starts[1:]), strict=False))


def _served_from(clock: ServiceClock, start: int, count: int) -> np.ndarray:
    """At least `count` served positions from `start` on."""
    weeks = count // int(clock.weekly.sum()) + 2 + len(clock.special) // 7
    return clock.open_positions(start, start + 7 * weeks * clock.slots)


def steps_from(clock: ServiceClock, cutoffs: np.ndarray, horizon: Span) -> Steps:
    """Every served slot within the horizon of each of the sorted cutoffs."""
    first = clock.position(cutoffs)
    if isinstance(horizon, int):
        served = _served_from(clock, int(first[0]), int(first[-1] - first[0]) + horizon)
        start = np.searchsorted(served, first)
        lengths = np.full(len(cutoffs), horizon)
    else:
        last = clock.position(cutoffs + minutes(horizon))
        served = clock.open_positions(int(first[0]), int(last[-1]))
        start = np.searchsorted(served, first)
        lengths = np.searchsorted(served, last) - start
    ahead = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return Steps(clock, np.repeat(cutoffs, lengths), served[np.repeat(start, lengths) + ahead], ahead + 1)


def cutoffs_between(clock: ServiceClock, start: int, end: int, stride: Span) -> np.ndarray:
    if isinstance(stride, int):
        return clock.time(clock.open_positions(int(clock.position(start)), int(clock.position(end)))[::stride])
    times = clock.ceil(np.arange(start, end, max(minutes(stride), clock.width)))
    # Cutoffs in one night all see the same past, so only the last of them is kept.
    upcoming = np.searchsorted(
        clock.open_positions(int(clock.position(start)), int(clock.position(end))), clock.position(times)
    )
    return times[np.diff(upcoming, append=-1) != 0]


def max_steps_of(clock: ServiceClock, horizon: Span) -> int:
    """The most steps that the horizon can hold."""
    if isinstance(horizon, int):
        return horizon
    days, rest = divmod(minutes(horizon), DAY)
    return days * int(clock.weekly.sum(1).max()) + min(clock.slots, -(-rest // clock.width))


def sample_steps(clock: ServiceClock, days: np.ndarray, max_steps: tuple[int, int], size: int, end: int) -> Steps:
    """Up to `size` forecasts to learn from, made on `days`, of slots `max_steps` steps ahead and before position `end`.

    Every slot of those days is a cutoff once before any is twice.
    """
    random = np.random.default_rng(0)
    served = clock.open_positions(0, end)
    firsts = random.permutation(np.flatnonzero(np.isin(served // clock.slots, days)))
    low, high = max_steps
    rounds = min(high - low + 1, -(-size // max(1, len(firsts))))
    first = np.tile(firsts, rounds)[:size]
    # Each cutoff's steps are spread evenly over the reach, from a random start.
    spread = ((random.random(len(firsts)) + np.arange(rounds)[:, None] / rounds) % 1).ravel()[:size]
    room = np.minimum(high, len(served) - first) - low + 1
    target = first + low - 1 + (spread * room).astype(int)
    if low > 1:
        # Forecasts for days ahead are mostly made overnight.
        morning = np.searchsorted(served, served[first] // clock.slots * clock.slots)
        overnight = random.random(len(first)) < 0.6
        target = np.where(overnight, morning + low - 1 + (spread * room).astype(int), target)
        first = np.where(overnight, morning, first)
    first, target = np.unique(np.stack([first, target])[:, room > 0], axis=1)
    return Steps(clock, clock.time(served[first]), served[target], target - first + 1)
