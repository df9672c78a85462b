"""OD from entries and exits alone: a gravity model, fitted to the counts at both ends of the trip and in time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from paxcast.core.clock import DAY
from paxcast.models.arrays import divide
from paxcast.models.gravity import Journeys, corrected, fit_deterrence
from paxcast.models.network_priors import NetworkPriors


@dataclass(frozen=True)
class EstimationSettings:
    """Set by judgement. What was learned is in `NetworkPriors`."""

    sweeps: int = 25  # of proportional fitting
    largest_step: float = 4  # a sweep's factor on a destination; counts that no trips can explain would run away
    days: int = 14  # the latest whole days, for the trip length
    widest_slot: int = 120  # minutes; wider slots do not show when riders arrive
    most_lost: float = 0.1  # where entries and exits differ by more than this share, their lag says nothing
    lag_range: tuple[float, float] = (0.6, 1.6)  # nor does a lag outside these multiples of the usual trip's time
    most_shift: float = 0.25  # of the weight on ten minutes, from its usual value
    survey_prior: float = 8  # a pair's surveyed riders count as much as the gravity model once they are this many
    level_minutes: float = 120  # beyond the forecast, the usual day is rescaled by about so many of the last minutes
    level_prior_count: float = 20  # added to both sides of that ratio
    stay_hours: float = 6  # with one direction counted: half of the riders are back within this time
    stay_spread_hours: float = 1.5


SETTINGS = EstimationSettings()


@dataclass(frozen=True)
class Balanced:
    """Trips are `push[slot, origin] * by_lag[lag, origin, destination] * pull[slot + lag, destination]`."""

    push: np.ndarray
    by_lag: np.ndarray
    pull: np.ndarray

    def trips(self, slots: np.ndarray) -> np.ndarray:
        """[slot, origin, destination], by the slot of entry."""
        pull = self.pull[slots[:, None] + np.arange(len(self.by_lag))]
        return np.einsum("lod,tld->tod", self.by_lag, pull) * self.push[slots, :, None]

    def total(self) -> np.ndarray:
        lags = range(len(self.by_lag))
        return (self.by_lag * [self.push.T @ self.pull[lag : lag + len(self.push)] for lag in lags]).sum(0)


@dataclass(frozen=True)
class ODEstimator:
    deterrence: np.ndarray
    minutes: np.ndarray
    """From entry to exit, on the clock of the counts."""
    width: int
    trip_minutes: float | None = None
    """The mean trip, if the counts showed it."""

    @classmethod
    def fit(
        cls,
        journeys: Journeys,
        days: np.ndarray,
        width: int,
        priors: NetworkPriors,
        survey: np.ndarray | None = None,
    ) -> ODEstimator:
        """`days` is by day, slot of the 24 hours, direction and station. With one direction, no lag is seen."""
        weights, minutes = np.array(priors.deterrence), journeys.minutes * priors.lag_over_routed
        if survey is None:
            own = cls(journeys.deterrence(weights), minutes, width)
        else:
            # An expanded survey's smallest cell is about one rider who was asked.
            sample = survey / max(1, survey[survey > 0].min())
            fitted = journeys.deterrence(fit_deterrence(journeys, sample, weights))
            own = cls(corrected(fitted, sample[None], SETTINGS.survey_prior), minutes, width)
        if width > SETTINGS.widest_slot:
            return replace(own, minutes=0 * own.minutes)
        if days.shape[2] == 1 or not (whole := days[(days.sum((1, 3)) > 0).all(1)]).size:
            return own
        totals = whole.sum(3, dtype=float)
        middle = np.arange(DAY // width) @ totals / totals.sum(1) * width
        # The day of the median lag, so that a glitch or an outage on another day counts for nothing.
        typical = np.argsort(lags := middle[:, 1] - middle[:, 0])[len(lags) // 2]
        lag, (entries, exits) = float(lags[typical]), whole[typical].swapaxes(0, 1)

        def mean_trip(shift: float) -> tuple[float, ODEstimator]:
            shifted = replace(own, deterrence=own.deterrence * journeys.deterrence(np.array([shift, 0, 0, 0])))
            trips = shifted.balance(entries, exits).total()
            return float((trips * minutes).sum() / trips.sum()), shifted

        if abs(exits.sum() / entries.sum() - 1) > SETTINGS.most_lost:
            return own
        usual, (low, high) = mean_trip(0)[0], SETTINGS.lag_range
        shown = low < lag / usual < high
        if shown and survey is None:
            # The trips' length is nearly linear in the shift, so one probe finds it.
            most = SETTINGS.most_shift
            probe = most / 2 * (1 if lag > usual else -1)
            slope = max((mean_trip(probe)[0] - usual) / probe, 1e-6)
            usual, own = mean_trip(float(np.clip((lag - usual) / slope, -most, most)))
        # What the trips' length leaves unexplained is the trains' speed, or the way that the counts are stamped.
        stretch = np.clip(lag / usual, 0, high)
        return replace(own, minutes=own.minutes * stretch, trip_minutes=lag if shown and survey is None else None)

    def balance(self, entries: np.ndarray, exits: np.ndarray) -> Balanced:
        """Each is by consecutive slot and station. The entries hold exactly, and the exits as nearly as they can."""
        apart = (self.minutes / self.width).astype(np.float32)
        lags = np.arange(int(np.ceil(apart.max())) + 1)
        by_lag = self.deterrence * (1 - np.abs(apart - lags[:, None, None].astype(np.float32))).clip(0)
        slots, size = entries.shape
        entries, exits = entries.astype(np.float32), np.pad(exits.astype(np.float32), ((0, len(lags) - 1), (0, 0)))
        exits *= entries.sum() / max(exits.sum(), 1e-9)
        # A trace of the whole day's exits gives the last riders somewhere to go.
        exits += 1e-5 * exits.sum(0) / slots + np.float32(1e-9)
        later, earlier = np.arange(slots)[:, None] + lags, np.arange(len(exits))[:, None] - lags + len(lags)
        forward, backward = by_lag.swapaxes(1, 2).reshape(-1, size), by_lag.reshape(-1, size)

        def pushed(pull: np.ndarray) -> np.ndarray:
            return divide(entries, pull[later].reshape(slots, -1) @ forward, 0)

        pull = exits / exits.sum(1, keepdims=True)
        for _ in range(SETTINGS.sweeps):
            push = np.pad(pushed(pull), ((len(lags), len(lags)), (0, 0)))
            arriving = pull * (push[earlier].reshape(len(exits), -1) @ backward)
            step = divide(exits, arriving, 1).clip(1 / SETTINGS.largest_step, SETTINGS.largest_step)
            pull = (pull * step).clip(1e-15, 1e9)
        return Balanced(pushed(pull), by_lag, pull)

    def from_one_side(self, counted: np.ndarray) -> Balanced:
        """`counted` is by day, slot of the 24 hours and station. Riders go to where riders start from hours apart."""
        hours = np.arange(counted.shape[1]) * self.width / 60
        apart = (np.abs(hours[:, None] - hours) - SETTINGS.stay_hours) / SETTINGS.stay_spread_hours
        other_end = 1 / (1 + np.exp(-apart)) @ counted
        other_end *= divide(counted.sum(2, keepdims=True), other_end.sum(2, keepdims=True), 0)
        at_once = replace(self, minutes=0 * self.minutes)
        return at_once.balance(np.concatenate(counted), np.concatenate(other_end))
