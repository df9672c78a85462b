"""After a closure, a station resumes from its own earlier level and its neighbours give the riders back."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from paxcast.models.arrays import divide, filled, median
from paxcast.models.expected_day.diversion import closures_within, most_diverted
from paxcast.models.expected_day.history import History
from paxcast.models.expected_day.profile import Profile
from paxcast.models.expected_day.settings import CLOSURES
from paxcast.models.screen.settings import SETTINGS as SCREEN

Resumed = tuple[Profile, np.ndarray, np.float32]
"""The usual days without those of a closure, the series that go back to them, and the network's growth since."""


class Reopenings:
    def __init__(self, history: History) -> None:
        self.history = history
        self._found: dict[tuple[int, int, bytes], Resumed | None] = {}
        self._today, self._recent = -1, list[tuple[range, np.ndarray]]()

    def resumed(self, profile: Profile, day: int) -> list[Resumed]:
        """For each recent closure, listed or found, that is over by `day`."""
        slots, found = self.history.clock.slots, []
        for days, stations in self.recent(profile.today):
            if not self.history.counts.closed_stations(np.array([day * slots + slots // 2]))[0, stations].all():
                if (key := (days.start, days.stop, stations.tobytes())) not in self._found:
                    self._found[key] = self._resume(profile, days, stations)
                found.append(self._found[key])
        return [resumed for resumed in found if resumed]

    def recent(self, today: int) -> list[tuple[range, np.ndarray]]:
        """The days and stations of closures that ended lately, and of listed ones that go on."""
        if today != self._today:
            self._today, self._found, self._recent = today, {}, self._spells(today)
        return self._recent

    @cached_property
    def _away(self) -> tuple[np.ndarray, np.ndarray]:
        """By counted day and station: for how many such days it had been away, and whether that was listed."""
        history, slots = self.history, self.history.clock.slots
        screen, days = history.screen, history.screen.counted
        present = ~screen.by_station(screen.absent[days] | screen.shut[days]).all(1)
        row = np.arange(len(days), dtype=np.int32)[:, None]
        last = np.maximum.accumulate(np.where(present, row, -1))
        return np.where(last < 0, 0, row - last), history.counts.closed_stations(days * slots + slots // 2)

    def _spells(self, today: int) -> list[tuple[range, np.ndarray]]:
        days, (away, listed) = self.history.screen.counted, self._away
        first, end = np.searchsorted(days, [today - CLOSURES.settled_days, today])
        if first == end:
            return []
        last_day = np.vstack([away[first + 1 : end] == 0, listed[end - 1]])
        row, station = np.nonzero(last_day & (away[first:end] >= SCREEN.shift_days))
        row += first
        spans = np.column_stack([days[row - away[row, station] + 1], days[row] + 1])
        spans, group = np.unique(spans, axis=0, return_inverse=True)
        everyone = np.arange(away.shape[1])
        return [(range(*span), np.isin(everyone, station[group == index])) for index, span in enumerate(spans.tolist())]

    def _resume(self, profile: Profile, days: range, stations: np.ndarray) -> Resumed | None:
        gained = self._gained(days, stations)
        # After a short absence the station's own days are still in the pool.
        if not gained.any() and len(days) < CLOSURES.settled_days:
            return None
        earlier = Profile(self.history, profile.today, without=days)
        series = self.history.counts.by_series(stations | gained) & earlier.known
        now, then = (np.where(series, np.nan, own.usual(own.weekday(own.today)).sum(0)) for own in (profile, earlier))
        return earlier, series, np.float32(filled(median(divide(now, then)), 1))

    def _gained(self, days: range, stations: np.ndarray) -> np.ndarray:
        """The stations that rose as those closed and are within reach, if the network's layout is known at all."""
        history, screen, network = self.history, self.history.screen, self.history.past.context.network
        during = np.array(days[: CLOSURES.settled_days])
        during = during[~screen.holiday[during]]
        _, first, kind = np.unique(screen.kinds[during], return_index=True, return_inverse=True)
        seen = screen.by_station(screen.counted_totals[during]).sum(1)
        before = screen.by_station(screen.typical[during[first]]).sum(1)[kind]
        rise = np.where(stations, np.nan, median(divide(seen, before)))
        near = (most_diverted(network, stations) > np.exp(-4)).any(0)
        if (rows := closures_within(history.past, np.array([days[0], days[-1]]) * history.clock.slots)) is not None:
            near[network.index(rows["divert_to"].drop_nulls())] = True
        # The rest of the network shows how the times changed. The lower of two is the likelier to be untouched.
        rest = filled(-median(-np.where(near, np.nan, rise), upper=True), 1)
        # A rise of more riders than were lost has another cause.
        possible = median(seen - rest * before) <= CLOSURES.least_gain * rest * np.nansum(median(before)[stations])
        return (rise > CLOSURES.least_gain * rest) & possible & (near | ~near.any())
