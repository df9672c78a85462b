"""What the correction learns from: mostly logs of what was seen over what was expected."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paxcast.core.steps import Steps
from paxcast.models.arrays import (
    divide,
    exponential_sum,
    filled,
    log_ratio,
    mean,
    median,
    minmod,
    noise,
    smoothed,
    weighted_mean,
    zeroed,
)
from paxcast.models.default.denoise import denoised
from paxcast.models.expected_day.expected import Expectations, ExpectedDay
from paxcast.models.expected_day.profile import Profile

Features = dict[str, np.ndarray]
"""Each broadcasts to step by series."""

SEASON_YEARS = 4
NIGHT = 120
SURGE = "lasting surge"
"""A third of the share by which both of the last two slots were off, if that is far beyond chance."""
CONDITIONS = frozenset(
    {"expected count", "time of day", "steps ahead", "direction", "weekday", "day off", "peak share", "day of the year"}
    | {"days since a holiday", "days until a holiday", "spread of like days", "how far the fine pattern recurs"}
)
"""The features that are not ratios. They say when to believe the others."""
OF_WHOLE_DAYS = frozenset(
    {"day of the year", "days since a holiday", "days until a holiday", "last year", "earlier years"}
    | {f"{name}, network" for name in ("last day", "last three days", "last week", "shift of level")}
    | {f"{name}, network" for name in ("last year", "earlier years", "season")}
)
"""These have one value a day, so it takes years to learn more from them than the dates."""


@dataclass
class Outlook:
    """Everything that forecasts made on one day have in common."""

    expectations: Expectations
    profile: Profile
    seasoned: bool
    """Whether the model had months to learn from."""

    def __post_init__(self) -> None:
        self.history = self.expectations.history
        self.clock = self.history.clock
        self.today = self.profile.today
        self._guesses: dict[int, Features] = {}
        has_night = (self.clock.weekly.sum(1).max() * self.clock.width) <= 1440 - NIGHT
        self.first = (self.today - (0 if has_night or self.clock.daily or not self.today else 1)) * self.clock.slots
        """The position from which the running features count."""

    def day(self, day: int) -> ExpectedDay:
        return self.expectations.day(self.profile, day)

    def expected(self, steps: Steps, part: str = "total") -> np.ndarray:
        """One part of the expected day, by step and series."""
        values = np.zeros((len(steps), self.history.counts.series), np.float32)
        for day in np.unique(steps.day).tolist():
            if (whole := getattr(self.day(day), part)) is not None:
                values[steps.day == day] = whole[steps.slot[steps.day == day]]
        return values

    @cached_property
    def running(self) -> tuple[np.ndarray, np.ndarray]:
        """Seen and expected from `first` to the end of today, both zero where either is unknown."""
        positions = np.arange(self.first, (self.today + 1) * self.clock.slots)
        days = range(self.first // self.clock.slots, self.today + 1)
        expected = np.vstack([self.day(day).total for day in days]) * self.expectations.weather(positions)[:, None]
        seen = self.history.counts.at(positions)
        both = ~np.isnan(seen + expected)
        return np.where(both, seen, 0), np.where(both, expected, 0)

    @cached_property
    def departures(self) -> np.ndarray:
        """Of the running slots, in units of their noise."""
        seen, expected = self.running
        return ((seen - expected) / noise(expected)).clip(-6, 6)

    def fresh(self, steps: Steps) -> np.ndarray:
        """Where each cutoff is in the running slots; 0 if a night lies between it and its target."""
        waits = steps.time - self.clock.time(steps.known) - steps.step * self.clock.width
        return np.where(waits < NIGHT, steps.known - self.first, 0)

    def still_shut(self, steps: Steps) -> np.ndarray:
        """Series that have been shut for days and show no sign of life at the cutoff."""
        seen, expected = (exponential_sum(part, 1)[steps.known - self.first] for part in self.running)
        return self.profile.dormant & (seen <= 0.1 * expected)

    def features(self, steps: Steps, expected: np.ndarray, near: bool) -> Features:
        features = self._of_slot(steps, expected) | self._of_days(steps, near) | self._lately
        if not self.clock.daily:
            features |= self._today(steps, near) | (self._commuters(steps) if near else {})
        return features | (self._last_slots(steps, expected) if near else {})

    def _of_slot(self, steps: Steps, expected: np.ndarray) -> Features:
        counts = self.history.counts
        return {
            "expected count": np.log1p(expected),
            "time of day": self.clock.minute_of_day[steps.slot, None],
            "steps ahead": steps.step[:, None],
            "direction": np.arange(counts.series) // len(counts.stations),
        }

    def _of_days(self, steps: Steps, near: bool) -> Features:
        features: Features = {}
        for day in np.unique(steps.day).tolist():
            rows = np.flatnonzero(steps.day == day)
            of_day = self._other_guesses(day) | self._calendar(day) | ({} if near else self._season(day))
            for name, values in of_day.items():
                if name not in features:
                    features[name] = np.full((len(steps), self.history.counts.series), np.nan, np.float32)
                features[name][rows] = values[steps.slot[rows]] if np.ndim(values) == 2 else values
        return features

    def _other_guesses(self, day: int) -> Features:
        """Other ways to read the usual day from the same days, each over the one that is used."""
        weekday = self.profile.weekday(day)
        if weekday not in self._guesses:
            usual, like = self.profile.usual(weekday), self.profile.like_days(weekday, 15)
            same = self.profile.like_days(weekday, 5, same_weekday=True)
            nearest = mean(like[:1])
            guesses = {
                "last like day": nearest,
                "median of five like days": median(like[:5]),
                "mean of many like days": mean(like),
                "same weekday": weighted_mean(same, 0.75 ** np.arange(len(same))),
            }
            ratios = {name: log_ratio(guess, usual) for name, guess in guesses.items()}
            smooth = smoothed(usual)
            ratios["same weekday, smoothed"] = log_ratio(smoothed(median(same)), smooth)
            if not self.clock.daily:
                ratios["last like day, smoothed"] = log_ratio(smoothed(nearest), smooth)
                ratios["usual day, smoothed"] = log_ratio(smooth, usual)
                ratios["slope of the usual day"] = log_ratio(np.vstack([usual[:1], usual[:-1]]), usual)
            ratios["spread of like days"] = mean(np.abs(like[:8] - usual)) / noise(usual)
            if len(like) and self.clock.slots > 8:
                *cleaner, ratios["how far the fine pattern recurs"] = denoised(usual, like[:10])
                names = ("usual day, shared shapes", "usual day, common shapes", "usual day, recurring pattern")
                ratios |= {name: log_ratio(guess, usual, 5) for name, guess in zip(names, cleaner, strict=True)}
            self._guesses[weekday] = ratios
        return self._guesses[weekday]

    def _calendar(self, day: int) -> Features:
        calendar, epoch, expected = self.history.calendar, self.history.epoch(day), self.day(day)
        since, until = calendar.to_holiday(epoch)
        features = {"weekday": calendar.weekday(epoch), "day off": ~calendar.is_workday(epoch)}
        if self.seasoned or len(self.history.event_spans):
            features |= {
                "days since a holiday": since,
                "days until a holiday": until,
                "effect of the calendar": log_ratio(expected.calendar, expected.usual),
                "effect of events": log_ratio(expected.total, expected.calendar),
            }
        return features

    def _season(self, day: int) -> Features:
        """How the same stretch, from the usual day's days to this one, went in earlier years."""
        back = 364 * np.arange(1, SEASON_YEARS + 1)
        weights = self.profile.weights(self.profile.weekday(day))
        like = self.profile.days[weights > 0]
        back = back[(day - back + 7 < self.today) & (back <= like.min(initial=self.today))]
        if not len(back):
            return {}
        totals, plain = self.history.quiet_totals, self.history.regular_day_weight

        def ordinary(days: np.ndarray) -> np.ndarray:
            return np.where((plain[days] == 1)[..., None] & (totals[days] > 0), totals[days], np.nan)

        # Rows of years, each against its own weekday's share of the like days.
        then = weighted_mean(ordinary(like[:, None] - back), weights[weights > 0])
        same_day = log_ratio(totals[day - back], then)
        around = log_ratio(median(ordinary((day - back + np.array([[-7], [0], [7]])).clip(0))), then)
        by_series = {"last year": same_day[0], "earlier years": median(same_day), "season": median(around)}
        features = by_series | {f"{name}, network": median(values) for name, values in by_series.items()}
        return features | {"day of the year": np.array(self.clock.date(day).timetuple().tm_yday)}

    @cached_property
    def _lately(self) -> Features:
        """The last days' totals over their usual totals."""
        profile = self.profile
        last = np.arange(profile.before)[-14:]
        totals = self.history.quiet_totals[profile.days]
        weekdays, which = np.unique(profile.weekdays[last], return_inverse=True)
        weights = np.array([profile.weights(weekday) for weekday in weekdays]).reshape(len(weekdays), len(totals))
        weights = weights[:, :, None] * profile.trust * ~np.isnan(totals)
        usual = divide((weights * zeroed(totals * profile.rescale)).sum(1), weights.sum(1))[which]
        ratios = np.where(
            (self.history.regular_day_weight[profile.days[last]] > 0.2)[:, None], log_ratio(totals[last], usual), np.nan
        )
        by_series = {
            "last day": mean(ratios[-1:]),
            "last three days": median(ratios[-3:]),
            "last week": median(ratios[-7:]),
        }
        shift = np.log(profile.rescale[max(0, profile.before - 14)] + 1e-3) if len(totals) else np.array(np.nan)
        network = {f"{name}, network": median(values) for name, values in by_series.items()}
        return by_series | network | {"shift of level": shift, "shift of level, network": mean(np.atleast_1d(shift))}

    def _today(self, steps: Steps, near: bool) -> Features:
        seen, expected = self.running
        sides, fresh = len(self.history.counts.directions), self.fresh(steps)
        per_hour = max(1.0, 15 / self.clock.width)
        features = {}
        for name, keep in (("last half hour", 0.5), ("last hours", 0.8), ("today", 0.95)):
            rows = steps.known - self.first if name == "today" and not near else fresh
            ours, usual = (exponential_sum(part, keep ** (1 / per_hour))[rows] for part in (seen, expected))
            features[name] = log_ratio(ours, usual)
            if name == "last hours" and sides == 2:
                features["other direction"] = np.roll(features[name], seen.shape[1] // 2, 1)
            if name != "last hours":
                whole = log_ratio(*(part.reshape(len(steps), sides, -1).sum(2) for part in (ours, usual)))
                features[f"{name}, network"] = np.repeat(whole, seen.shape[1] // sides, 1)
                if sides == 2 and name != "today":
                    features[f"{name}, network, other direction"] = np.repeat(whole[:, ::-1], seen.shape[1] // 2, 1)
        return features

    def _commuters(self, steps: Steps) -> Features:
        """Commuters come in their own numbers, so the morning peak foretells the evening's, and not noon."""
        weekday, slots = self.profile.weekday(self.today), self.clock.slots
        usual, sides = zeroed(self.profile.usual(weekday)), len(self.history.counts.directions)
        peak = (1 - 1.1 * median(usual) / (usual + 1)).clip(0)
        now = (self.fresh(steps) - (len(self.departures) - slots)).clip(0)
        lately = filled(mean(self.profile.like_days(weekday, 2)), usual)
        features = {"peak share": peak[steps.slot]}
        for name, weight, share in (
            ("peaks", peak, peak[steps.slot]),
            ("off-peak", (1 - peak) ** 3, 1 - peak[steps.slot]),
        ):
            sums = [exponential_sum(weight * part[-slots:], 0.98)[now] for part in self.running]
            both_ways = (part.reshape(len(steps), sides, -1).sum(1) for part in sums)
            features[f"{name} today"] = share * np.tile(log_ratio(*both_ways, 50), sides)  # type: ignore[call-arg]
            features[f"{name} today, network"] = share * log_ratio(sums[0].sum(1), sums[1].sum(1), 5000)[:, None]
            features[f"{name} on the last like days"] = share * log_ratio(
                (weight * lately).sum(0), (weight * usual).sum(0), 50
            )
        return features

    def _last_slots(self, steps: Steps, expected: np.ndarray) -> Features:
        seen, usual = (np.vstack([np.zeros((3, part.shape[1]), np.float32), part]) for part in self.running)
        last = self.fresh(steps) + 2
        departures = np.vstack([np.zeros((3, seen.shape[1]), np.float32), self.departures])
        in_noise = self._echoes(steps) | {f"departure {lag} slots ago": departures[last + 1 - lag] for lag in (1, 2, 3)}
        in_noise["departures of the last hours"] = 0.15 * exponential_sum(self.departures.clip(-2, 2), 0.85)[last - 2]
        last_two = np.array([last, last - 1])
        due = usual[last_two]
        excess = seen[last_two] - due
        clear = 1 - np.exp(-np.square(minmod(excess / noise(due)) / 5))
        return {
            SURGE: clear * minmod(excess / (due + 10)).clip(-1, 3) / 3,
            "last slot": log_ratio(seen[last], usual[last]),
            "slot before last": log_ratio(seen[last - 1], usual[last - 1]),
            "passengers early or late": (seen[last] - usual[last]) / (expected + 10),
        } | {name: guess * noise(expected) / (expected + 5) for name, guess in in_noise.items()}

    def _echoes(self, steps: Steps) -> Features:
        """How like days went on from here, each as far as today has so far gone its way.

        This picks up a timetable that today shares with some days only.
        """
        weekday, slots = self.profile.weekday(self.today), self.clock.slots
        usual, like = self.profile.usual(weekday), self.profile.like_days(weekday, 12)
        theirs = zeroed((like - usual) / noise(usual)).clip(-6, 6).transpose(1, 0, 2)
        now = (self.fresh(steps) - (len(self.departures) - slots)).clip(0)
        minmod, ahead = (
            theirs * self.departures[-slots:, None],
            theirs[steps.slot] * (steps.day == self.today)[:, None, None],
        )
        echoes = {
            name: (
                exponential_sum(minmod, keep)[now] / (exponential_sum(theirs * theirs, keep)[now] + prior) * ahead
            ).sum(1)
            for name, keep, prior in (("days like the last slots", 0.6, 12), ("days like today", 0.93, 40))
        }
        gram = exponential_sum(theirs @ theirs.transpose(0, 2, 1), 0.85)[now] + 4 * usual.shape[1] * np.eye(len(like))
        weights = np.linalg.solve(gram, exponential_sum(minmod.sum(2), 0.85)[now, :, None])
        return echoes | {"days like today, network": (weights * ahead).sum(1)}
