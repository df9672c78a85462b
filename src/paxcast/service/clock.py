"""The service's clock, which follows the feed as far as its batches warrant."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from paxcast.core.clock import DAY, ServiceClock, moment
from paxcast.core.zones import zone_info
from paxcast.data.later import LONGEST_GAP
from paxcast.service.settings import SETTINGS


@dataclass(frozen=True)
class Progress:
    """How far the feed has come. Times are minutes on the city's clock; `moved` is the machine's time in seconds."""

    now: int
    reached: dict[str, int] = field(default_factory=dict)
    """Each station's time, by its last batch."""
    moved: float | None = None
    real_time: bool = False
    ahead: int | None = None
    """The time that the last batch reached, if it lay hours beyond the clock."""

    def saved(self) -> dict[str, Any]:
        return {
            "now": self.now,
            "reached": self.reached,
            "moved": self.moved,
            "real_time": self.real_time,
            "ahead": self.ahead,
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Progress:
        return cls(saved["now"], saved["reached"], saved["moved"], saved["real_time"], saved.get("ahead"))


def wall_time(zone: str | None) -> int:
    """The real time in the city. With no zone, the machine's is taken."""
    return moment(datetime.now(zone_info(zone) if zone else None).replace(tzinfo=None))


@dataclass(frozen=True)
class TimeCheck:
    """Which of a batch's times to believe, when the clock is at `now` and the real time is `wall`."""

    clock: ServiceClock
    now: int
    wall: int
    history_ends: int

    def latest_credible(self, times: np.ndarray, leap: bool) -> int:
        """Times are believed until one is ahead of the real clock, or a day of service beyond the one before."""
        # With no zone, the city may be as far east as any.
        east = moment(datetime.now(UTC).replace(tzinfo=None)) + 14 * 60
        real = (self.wall if self.clock.timezone else east) + SETTINGS.clock_error_minutes
        chain = self._chain(times[times <= real] if self.history_ends <= real else times)
        chain = _while(chain, np.diff(chain) <= LONGEST_GAP)
        # After an outage a real feed is back at the real time, however long it was away.
        return int(chain[-1]) if leap else self._before_gap(chain, self.clock.slots, DAY)

    def latest_unbroken(self, times: np.ndarray) -> int:
        """The last time before any jump of hours that does not land on the real time."""
        width = self.clock.width
        return self._before_gap(self._chain(times), max(2, SETTINGS.jump_minutes // width), max(60, width))

    def _chain(self, times: np.ndarray) -> np.ndarray:
        return np.append(self.now, np.unique(times[times > self.now]))

    def _before_gap(self, chain: np.ndarray, slots: int, near_real: int) -> int:
        if np.diff(chain).max(initial=0) <= (slots - 1) * self.clock.width:
            return int(chain[-1])
        positions = self.clock.position(chain)
        served = np.searchsorted(self.clock.open_positions(int(positions[0]), int(positions[-1]) + 1), positions)
        return int(_while(chain, (np.diff(served) <= slots) | (np.abs(chain[1:] - self.wall) <= near_real))[-1])


def _while(chain: np.ndarray, links: np.ndarray) -> np.ndarray:
    return chain[: 1 + np.logical_and.accumulate(links).sum()]


def advanced(
    progress: Progress, check: TimeCheck, stations: tuple[str, ...], place: np.ndarray, times: np.ndarray, leap: bool
) -> Progress:
    """After a batch whose rows reach these `times`, at these places in `stations`."""
    if not len(times):
        return progress
    near, ahead = times <= check.latest_unbroken(times), None
    confirmed = progress.ahead is not None and not near.any() and times.max() > progress.ahead
    if not (leap or confirmed or near.all()):
        place, times, ahead = place[near], times[near], None if near.any() else int(times.max())
    reached = progress.reached | {stations[at]: last for at, last in _reached(place, times).items()}
    recent = np.sort([at for at in reached.values() if at >= progress.now - DAY])[::-1]
    quorum = max(math.ceil(SETTINGS.quorum * len(recent)), min(2, len(stations)))
    now = int(recent[quorum - 1]) if len(recent) >= quorum else progress.now
    if now <= progress.now:
        return replace(progress, reached=reached, ahead=ahead)
    return replace(progress, now=now, reached=reached, moved=time.time(), ahead=ahead)


def _reached(place: np.ndarray, times: np.ndarray) -> dict[int, int]:
    """Each station's latest time in a batch, but for strays beyond the last well-filled quarter of an hour."""
    if not len(times):
        return {}
    quarters, quarter, rows = np.unique(times // 15, return_inverse=True, return_counts=True)
    size = int(place.max()) + 1
    stations = np.bincount(np.unique(quarter * size + place) // size)
    filled = (rows >= rows.max() / 100) & (stations >= SETTINGS.quorum * stations.max())
    believed, latest = times // 15 <= quarters[filled].max(initial=0) + 1, np.zeros(size, np.int64)
    np.maximum.at(latest, place[believed], times[believed])
    return {at: last for at, last in enumerate(latest.tolist()) if last}
