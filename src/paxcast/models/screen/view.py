"""The past as models get it: with what the screen set aside left out."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace

import numpy as np

from paxcast.core.context import Context
from paxcast.core.counts import Counts
from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.screen.screen import Screen
from paxcast.models.screen.settings import SETTINGS

_RECENT: dict[tuple, tuple[Screen, object]] = {}
"""The last screens of whole days, which a live service would else make again at every slot. They hold no counts."""
_KEPT = 4


@dataclass(frozen=True)
class ScreenedCounts(Counts):
    screen: Screen | None = field(default=None, init=False, repr=False)
    """`replace` does not copy it, so counts that are derived from these never carry a screen that is not theirs."""

    def until(self, time: int) -> Counts:
        return _with_screen(super().until(time), self.screen)


def _with_screen(counts: Counts, screen: Screen | None) -> Counts:
    marked = ScreenedCounts(**{name: getattr(counts, name) for name in Counts.__dataclass_fields__})
    object.__setattr__(marked, "screen", screen)
    return marked


def _screen_in(counts: Counts | None) -> Screen | None:
    return counts.screen if isinstance(counts, ScreenedCounts) else None


def _screen(counts: Counts, context: Context, first_days: int = SETTINGS.first_days) -> Screen:
    if counts.pairs:
        return Screen(counts, context, first_days).with_today(counts)
    days = int(counts.clock.ended(counts.end)) // counts.clock.slots
    whole = np.ascontiguousarray(counts.values[:days])
    # The entry keeps these objects alive, so their ids cannot come to mean others.
    same = id(counts.clock), id(context.calendar), id(context.events)
    key = (*same, first_days, days, whole.shape, counts.stations, counts.closed.tobytes(), zlib.crc32(whole.data))
    if (found := _RECENT.get(key)) is None:
        screen = Screen(counts, context, first_days)
        screen.counts = replace(counts, values=counts.values[:0].copy())
        for old in list(_RECENT)[: 1 - _KEPT]:
            _RECENT.pop(old, None)
        found = _RECENT[key] = screen, (context.calendar, context.events)
    return found[0].with_today(counts)


def screen_of(past: Past) -> Screen:
    """Of counts by station. One that is made here reads no day's future, since it may serve earlier cutoffs."""
    return _screen_in(past.counts) or _screen(past.counts, past.context, first_days=0)


def screened(past: Past) -> Past:
    """With NaN for glitches, outages, shut days and one-off days. OD is judged by its stations' totals."""
    if _screen_in(past.flows or past.counts):
        return past
    if past.flows is None or past.margins is None:
        return replace(past, counts=_screened(past.counts, past))
    margins = _screened(past.margins, past)
    pairs = past.counts
    if margins.values is not past.margins.values:
        size = len(pairs.stations)
        aside, values = np.isnan(margins.values) & ~np.isnan(past.margins.values), pairs.values.copy()
        for day in np.flatnonzero(aside.any((1, 2))):
            values[day, pairs.od.of_origin(aside[day, :, :size]) | pairs.od.of_destination(aside[day, :, size:])] = (
                np.nan
            )
        pairs = replace(pairs, values=values)
    return replace(past, counts=pairs, margins=margins, flows=_screened(past.flows, past))


def _screened(counts: Counts, past: Past) -> Counts:
    screen = _screen(counts, past.context)
    if len(screen.cells) or len(screen.revised_days):
        counts = replace(counts, values=counts.values.copy())
        counts.flat.put(screen.cells, np.nan)
        day, series = np.nonzero(screen.shut | screen.one_off)
        counts.values[day, :, series] = np.nan
    return _with_screen(counts, screen)


def causal_batches(past: Past, steps: Steps) -> list[np.ndarray]:
    """The rows of `steps` that may share one screened past, which is cut at the last cutoff of each batch.

    A cutoff must not profit from what was set aside only once its day, a festival or the first week was over.
    """
    keys = np.full((2, len(steps)), -1)
    for key, counts, delay in zip(keys, (past.flows or past.counts, past.margins), (0, past.delay), strict=True):
        if screen := _screen_in(counts):
            today, slot = np.divmod(past.clock.ended(steps.cutoff - delay), past.clock.slots)
            own = (np.isin(today, screen.revised_days) & (slot > 0)) | (today < (screen.first_week_end or np.inf))
            own |= np.isin(today, screen.undecided)
            key[own] = today[own]
    batch = np.unique(keys[0] * (past.today + 3) + keys[1], return_inverse=True)[1]
    return [np.flatnonzero(batch == index) for index in range(batch.max() + 1)]
