"""Where each origin's riders are expected to go, and the features that correct it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import divide, filled, log_ratio, weighted_mean, zeroed
from paxcast.models.expected_day.expected import Expectations
from paxcast.models.expected_day.profile import Profile
from paxcast.models.od.settings import SETTINGS


class DestinationShares:
    """Everything that OD forecasts made on one day have in common. Arrays are by slot and pair."""

    def __init__(self, past: Past, margins: Expectations, profile: Profile) -> None:
        self.past, self.margins, self.profile = past, margins, profile
        self.clock, self.size, self.od = past.clock, len(past.counts.stations), past.counts.od
        self._usual: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._attraction: dict[int, tuple[int, np.ndarray]] = {}

    def shares(self, positions: np.ndarray) -> np.ndarray:
        """Of each origin's trips. They add up to 1, or to 0 for an origin that has never had one."""
        days, slots = np.divmod(positions, self.clock.slots)
        shares = np.empty((len(positions), len(self.od)), np.float32)
        for day in np.unique(days).tolist():
            weekday, attraction = self.attraction(day)
            shares[days == day] = self.usual(weekday)[0][slots[days == day]] * self.od.of_destination(
                attraction[slots[days == day]]
            )
        shares *= self.od.of_destination(~self.past.counts.closed_stations(positions))
        return self.normalised(shares)

    def normalised(self, trips: np.ndarray) -> np.ndarray:
        """Each origin's trips, in place, as shares."""
        trips *= self.od.of_origin(divide(np.ones(1, np.float32), self.od.leaving(trips), 0))
        return trips

    def attraction(self, day: int) -> tuple[int, np.ndarray]:
        """The weekday whose matrix a day follows, and each destination's attraction over that matrix's.

        The destinations' expected totals bring in all the context, and leave out past events and closures.
        """
        if day not in self._attraction:
            expected, history = self.margins.day(self.profile, day), self.margins.history
            resting = history.calendar.is_holiday(history.epoch(day))[0] and (
                np.nansum(expected.calendar) < SETTINGS.quiet_holiday * np.nansum(expected.usual)
            )
            weekday = self.profile.rest_weekday if resting else self.profile.weekday(day)
            drawn = (zeroed(expected.total[:, self.size :]) + 1) / (self.od.arriving(self.usual(weekday)[0]) + 1)
            self._attraction[day] = weekday, drawn.astype(np.float32)
        return self._attraction[day]

    def usual(self, weekday: int) -> tuple[np.ndarray, np.ndarray]:
        """The usual matrix with strength shared between slots, and the pairs' own means."""
        if weekday not in self._usual:
            # A pair's counts are mostly chance, so more days help it more than later ones do.
            weights = np.sqrt(self.profile.weights(weekday))
            if not weights.any():
                weights = (0.9**self.profile.age).astype(np.float32)
            own, od = _mean_of_days(self.past.counts.values, self.profile.days, weights), self.od
            apart = (self.clock.offsets[:, None] - self.clock.offsets) / SETTINGS.smoothing_minutes
            kernel = (np.exp(-np.square(apart) / 2) + SETTINGS.day_floor).astype(np.float32)
            smooth = kernel @ own
            overall = divide(od.arriving(smooth), smooth.sum(1, keepdims=True), 0)
            smooth += (
                SETTINGS.destination_floor * od.of_destination(overall) * od.of_origin(od.leaving(smooth.sum(0)) > 0)
            )
            leaving, arriving = od.leaving(own) + 0.01, od.arriving(own) + 0.5
            smooth *= od.of_origin(divide(leaving, od.leaving(smooth), 0))
            smooth *= od.of_destination(arriving / (od.arriving(smooth) + 0.5))
            self._usual[weekday] = smooth + (own - smooth) * (smooth / (smooth + SETTINGS.own_trips)), own
        return self._usual[weekday]

    @cached_property
    def _today(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Today's trips, and the shares times the origins' true totals, then the shares alone: by slot and pair."""
        positions = self.profile.today * self.clock.slots + np.arange(self.clock.slots)
        seen, shares = self.past.counts.at(positions), self.shares(positions)
        known = ~np.isnan(seen)
        seen = np.where(known, seen, np.float32(0))
        due = shares * self.od.of_origin(self.od.leaving(seen))
        return seen, due * known, shares

    @cached_property
    def _last_days(self) -> dict[str, np.ndarray]:
        """By pair: whole like days' trips over the usual shares of their origins' totals."""
        profile, weekday = self.profile, self.profile.weekday(self.profile.today)
        like = np.flatnonzero(profile.weights(weekday))
        days = profile.days[like[np.argsort(profile.age[like], kind="stable")[:3]]]
        totals = np.array([zeroed(self.past.counts.values[day]).sum(0) for day in days], np.float32)
        totals = totals.reshape(-1, len(self.od))
        shares = self.normalised(self.usual(weekday)[1].sum(0))
        sums = {"pair, last like day": totals[:1].sum(0), "pair, last three like days": totals.sum(0)}
        return {
            name: log_ratio(seen, shares * self.od.of_origin(self.od.leaving(seen)), 20) for name, seen in sums.items()
        }

    def features(self, steps: Steps, expected: np.ndarray, row: np.ndarray, pair: np.ndarray) -> dict[str, np.ndarray]:
        """For the cells at each `row` of the steps and `pair`. `expected` is their usual number of trips."""
        origin, destination = (end[pair] for end in self.od.ends)
        features = {
            "expected trips": np.log(expected + 0.01),
            "time of day": self.clock.minute_of_day[steps.slot][row],
            "steps ahead": steps.step[row],
            "same station": origin == destination,
            "workday": self.margins.history.calendar.is_workday(self.clock.first_day + steps.day)[row],
            **self._other_estimates(steps, row, pair),
            **{name: ratios[pair] for name, ratios in self._last_days.items()},
        }
        if self.clock.daily:
            return features
        seen, due, _ = self._today
        first = self.profile.today * self.clock.slots
        cutoffs, of_step = np.unique(steps.cutoff, return_inverse=True)
        known, at = self.clock.ended(cutoffs - self.past.delay) - first, of_step[row]
        age = (known[:, None] - 1 - np.arange(self.clock.slots)) * self.clock.width
        for name, half_life in (("last hour", 25), ("last hours", 100), ("today", 700)):
            decay = np.where(age >= 0, 0.5 ** (age.clip(0) / half_life), 0).astype(np.float32)
            ours, theirs = decay @ seen, decay @ due
            features[f"pair, {name}"] = log_ratio(ours[at, pair], theirs[at, pair], 3 * SETTINGS.prior_count)
            arriving = log_ratio(self.od.arriving(ours), self.od.arriving(theirs))
            features[f"destination, {name}"] = arriving[at, destination]
        # Whoever came in the morning goes back in the evening.
        back = self.od.index(destination, origin)
        usual = self.usual(self.attraction(self.profile.today)[0])[0]
        features["the way back, today"] = (back >= 0) * log_ratio(
            ours[at, back], (decay @ usual)[at, back], 5 * SETTINGS.prior_count
        )
        features["the way back, in trips"] = (
            (back >= 0) * (ours[at, back] - theirs[at, back]) / (usual.sum(0)[pair] + 20)
        )
        features |= self._entries(cutoffs, at, origin, destination)
        if self.past.ended is not None and self.past.delay:
            features["pair, trips just ended"] = self._just_ended(cutoffs)[at, pair]
        return features

    def _other_estimates(self, steps: Steps, row: np.ndarray, pair: np.ndarray) -> dict[str, np.ndarray]:
        names = ("own mean", "own mean, slots beside", "same weekday", "last like day")
        estimates = np.full((len(names), len(row)), np.nan, np.float32)
        profile, values = self.profile, self.past.counts.values
        for day in np.unique(steps.day).tolist():
            cells = np.flatnonzero((steps.day == day)[row])
            weekday = self.attraction(day)[0]
            slot, own_pair = steps.slot[row[cells]], pair[cells]
            blend, own = self.usual(weekday)
            before, after = np.maximum(slot - 1, 0), np.minimum(slot + 1, self.clock.slots - 1)
            usual = blend[slot, own_pair]
            estimates[0, cells] = log_ratio(own[slot, own_pair], usual, SETTINGS.prior_count)
            beside = (part[before, own_pair] + part[after, own_pair] for part in (own, blend))
            estimates[1, cells] = log_ratio(*beside, 2 * SETTINGS.prior_count)  # type: ignore[call-arg]
            nearest = np.argsort(profile.age, kind="stable")
            nearest = nearest[(profile.weights(weekday) > 0)[nearest] & ~profile.holiday[nearest]]
            for index, days in ((2, nearest[profile.weekdays[nearest] == weekday][:3]), (3, nearest[:1])):
                if len(days):
                    theirs = np.mean([values[like][slot, own_pair] for like in profile.days[days]], 0)
                    estimates[index, cells] = log_ratio(theirs, usual, SETTINGS.prior_count)
        return dict(zip(names, estimates, strict=True))

    def _entries(
        self, cutoffs: np.ndarray, at: np.ndarray, origin: np.ndarray, destination: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Entries are known with no delay, and say which way the city is moving now."""
        assert self.past.flows is not None
        positions = self.profile.today * self.clock.slots + np.arange(self.clock.slots)
        seen = self.past.flows.at(positions)[:, : self.size]
        usual = self.margins.day(self.profile, self.profile.today).total[:, : self.size]
        age = (self.clock.ended(cutoffs)[:, None] - 1 - positions) * self.clock.width
        decay = np.where(age >= 0, 0.5 ** (age.clip(0) / 40), 0)
        ratio = log_ratio(decay @ zeroed(seen + 0 * usual), decay @ zeroed(usual + 0 * seen))
        return {"entries at the origin": ratio[at, origin], "entries at the destination": ratio[at, destination]}

    def _just_ended(self, cutoffs: np.ndarray) -> np.ndarray:
        """Trips of the delay that have ended already, over as many as their ride times lead one to expect."""
        past, first = self.past, self.profile.today * self.clock.slots
        assert past.flows is not None
        rides = past.context.network.ride_minutes
        rides = filled(np.full(len(self.od), np.nan) if rides is None else rides[self.od.ends], SETTINGS.ride_minutes)
        ratios = np.zeros((len(cutoffs), len(self.od)), np.float32)
        for ratio, cutoff in zip(ratios, cutoffs.tolist(), strict=True):
            start = int(self.clock.ended(cutoff - past.delay))
            late = np.arange(start, min(int(self.clock.ended(cutoff)), first + self.clock.slots))
            spare = (cutoff - self.clock.time(late))[:, None] - rides
            arrived = spare.clip(0, self.clock.width) / self.clock.width
            due = (
                self._today[2][late - first] * self.od.of_origin(zeroed(past.flows.at(late))[:, : self.size]) * arrived
            )
            ratio[:] = log_ratio(past.arrived(start, cutoff), due.sum(0), 2 * SETTINGS.prior_count)
        return ratios


def _mean_of_days(values: np.ndarray, days: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The matrix is too large to copy, so each run of days is summed where it lies, and only gaps are done again."""
    days, weights = days[weights > 0], weights[weights > 0]
    total = np.zeros(values.shape[1:], np.float32)
    for run in np.split(np.arange(len(days)), np.flatnonzero(np.diff(days) != 1) + 1) if len(days) else ():
        total += np.tensordot(weights[run] / weights.sum(), values[days[run[0]] : days[run[-1]] + 1], 1)
    for slot in np.flatnonzero(np.isnan(total).any(1)):
        pairs = np.flatnonzero(np.isnan(total[slot]))
        total[slot, pairs] = zeroed(weighted_mean(values[days[:, None], slot, pairs], weights))
    return total
