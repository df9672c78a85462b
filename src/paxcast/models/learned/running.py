"""What the network is told of today's counts, slot by slot. Each slot's inputs rest on it and earlier slots alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paxcast.models.arrays import blurred, log_ratio, median
from paxcast.models.learned.day import DayInputs, other_direction, stacked
from paxcast.models.learned.recent import RecentDays, departures, paired
from paxcast.models.learned.settings import INPUTS


@dataclass
class SlotInputs:
    """By series, slot and feature."""

    seen: np.ndarray
    """The count, or -1 where it is missing. It has no axis of features."""
    observed: np.ndarray
    running: np.ndarray
    """Seen over expected up to the end of the slot, in logs."""
    leads: np.ndarray
    """Guesses at the departures of the next slots, with an axis of steps ahead before the features."""


class Peers:
    """Which series move with which, now and some slots later: neighbours, and exits that follow others' entries."""

    def __init__(self, recent: RecentDays) -> None:
        found, self.scale = recent.standardised
        self.leaders = np.sort(np.argsort(-recent.sizes, kind="stable")[: INPUTS.leaders])
        days, slots, series = found.shape
        leading = found[..., self.leaders].reshape(days * slots, -1)
        padded = np.pad(found, ((0, 0), (0, INPUTS.leads), (0, 0)))
        later = [padded[:, lag : lag + slots].reshape(days * slots, series) for lag in range(INPUTS.leads + 1)]
        products = np.array([leading.T @ rows for rows in later])
        gram = products[0][:, self.leaders]
        penalty = INPUTS.ridge * (len(gram) + 50) * np.eye(len(gram), dtype=np.float32)
        self.slopes = np.linalg.inv(gram + penalty) @ products[1:] * self.scale
        """By lag, leader and series: a ridge regression."""
        correlation = products / max(1, len(leading))
        self.carry_over = np.array(
            [
                blurred(np.einsum("dsn,dsn->sn", found, padded[:, lag : lag + slots]), 3)
                for lag in range(1, INPUTS.leads + 1)
            ]
        ) / (blurred(np.einsum("dsn,dsn->sn", found, found), 3) + 3)
        """By lag, slot and series: how much of its own departure at that time of day is still there."""
        own = (slice(None), np.arange(len(self.leaders)), self.leaders)
        correlation[own] = 0
        self.strength = np.array(
            [
                *correlation[:2].max(1),
                *(np.einsum("rn,rn->n", later[0], rows) / max(1, len(rows)) for rows in later[1:3]),
            ]
        )
        """By series: the best correlation with another, now and a slot later, and with itself one and two later."""
        sharpened = np.square(np.square(correlation))
        sharpened /= sharpened.sum(1, keepdims=True) + 1e-9
        self.closeness = sharpened[0]
        self.weights = np.copysign(sharpened, correlation) * self.scale


class RunningDay:
    """Takes today's counts a few slots at a time, and carries its sums from one call to the next."""

    def __init__(self, recent: RecentDays, day: DayInputs) -> None:
        self.recent, self.sides = recent, len(recent.history.counts.directions)
        self.expected = np.ascontiguousarray(day.expected.T)
        self._day = day
        self._peak = (1 - 1.1 * median(self.expected) / (self.expected + 1)).clip(0)
        self._sums: dict[str, np.ndarray] = {}

    @cached_property
    def _peers(self) -> Peers:
        return Peers(self.recent)

    @cached_property
    def _patterns(self) -> list[np.ndarray]:
        """The like days and the other shapes, by slot, pattern and series, with room for the last slots' leads."""
        by_slot = (np.ascontiguousarray(part.transpose(1, 2, 0)) for part in (self._day.like, self._day.shapes))
        return [np.pad(part, ((0, INPUTS.leads), (0, 0), (0, 0))) for part in by_slot]

    def advance(self, first: int, seen: np.ndarray) -> SlotInputs:
        """`seen` is by slot and series, from slot `first`, which follows the last that was given."""
        expected, peers = self.expected[first : first + len(seen)], self._peers
        found, known = departures(seen, expected), ~np.isnan(seen)
        ratio = log_ratio(*paired(seen, expected))
        leading = (found.clip(-4, 4) / peers.scale)[:, peers.leaders]
        typical = median(found.reshape(len(seen), self.sides, -1), 2).repeat(seen.shape[1] // self.sides, 1)
        observed = [
            other_direction(found, self.sides) / 2,
            other_direction(ratio, self.sides),
            typical,
            self.recent.shared(found),
            leading @ peers.weights[0],
            (known & (seen < 0.2 * expected - 3)).mean(1, keepdims=True),
            *(2 * peers.strength),
        ]
        leads = self._echoes(first, found)
        lately = 0.4 * self._summed("leaders", leading, 0.6)
        leads += [leading @ peers.weights[1:], leading @ peers.slopes, lately @ peers.slopes, lately @ peers.weights[0]]
        leads.append(found * peers.carry_over[:, first : first + len(seen)])
        by_step = stacked(leads, INPUTS.leads, *seen.shape).swapaxes(1, 2)
        return SlotInputs(
            np.ascontiguousarray(np.where(known, seen, -1).T, np.float32),
            stacked(observed, *seen.shape),
            self.ratios(first, seen),
            by_step,
        )

    def ratios(self, first: int, seen: np.ndarray) -> np.ndarray:
        """`SlotInputs.running`, all that forecasts of later days need. The last is the share of the day seen."""
        slots = slice(first, first + len(seen))
        both = np.stack(paired(seen, self.expected[slots]), 1)
        columns = []
        for keep in INPUTS.decays:
            sums = self._summed(f"ratio {keep}", both, keep)
            own = log_ratio(sums[:, 0], sums[:, 1])
            network = self._network(sums)
            columns += [own, network, other_direction(own, self.sides), other_direction(network, self.sides)]
        latest = self._network(both)
        columns += [latest, other_direction(latest, self.sides)]
        # Commuters come in their own numbers, so the morning's peak foretells the evening's, and not noon.
        for name, weight in (("peak", self._peak[slots]), ("off-peak", (1 - self._peak[slots]) ** 3)):
            sums = self._summed(name, both * weight[:, None], 0.99)
            sums += other_direction(sums, self.sides)
            columns += [log_ratio(sums[:, 0], sums[:, 1], 50), self._network(sums)]
        share = self._summed("share", both[:, 1], 1) / (self.expected.sum(0) + 1)
        return stacked([*columns, share], *seen.shape).clip(-3, 3)

    def _network(self, sums: np.ndarray) -> np.ndarray:
        """From seen and expected by slot: the log of their ratio over each direction, by slot and series."""
        whole = sums.reshape(len(sums), 2, self.sides, -1).sum(3)
        return log_ratio(whole[:, 0], whole[:, 1], 100).repeat(sums.shape[2] // self.sides, 1)

    def _echoes(self, first: int, found: np.ndarray) -> list[np.ndarray]:
        """How like days went on from here, each as far as today has gone its way: by step ahead, slot and series.

        This picks up a timetable that today shares with some days only.
        """
        peers, size = self._peers, len(found)
        like, shapes = (part[first:] for part in self._patterns)
        products = np.stack([like[:size] * found[:, None], np.square(like[:size])], 1)
        short, long = self._summed("short echo", products, 0.6), self._summed("long echo", products, 0.93)
        near = (short[..., peers.leaders].reshape(-1, len(peers.leaders)) @ peers.closeness).reshape(short.shape)
        steps, guesses = range(1, INPUTS.leads + 1), []
        for sums, prior in ((short, 12), (long, 40), (near, 6)):
            weights = sums[:, 0] / (sums[:, 1] + prior)
            guesses.append(np.array([np.einsum("sdn,sdn->sn", weights, like[step : step + size]) for step in steps]))
        # Over the whole network there are counts enough for a regression on all the patterns at once.
        for name, patterns, keep in (("like", like, 0.85), ("shapes", shapes, 0.95)):
            own = patterns[:size]
            gram = self._summed(f"{name} gram", own @ own.swapaxes(1, 2), keep)
            gram += 4 * (found.shape[1] + 10) * np.eye(own.shape[1], dtype=np.float32)
            weights = np.linalg.solve(gram, self._summed(f"{name} echo", own @ found[..., None], keep)).swapaxes(1, 2)
            guesses.append(np.array([(weights @ patterns[step : step + size])[:, 0] for step in steps]))
        return guesses

    def _summed(self, name: str, values: np.ndarray, keep: float) -> np.ndarray:
        """For each slot, the sum of those up to it, each multiplied by `keep` once for every slot since."""
        sums, last = np.empty_like(values), self._sums.get(name, np.zeros_like(values[0]))
        for row, value in zip(sums, values, strict=True):
            last = np.add(np.multiply(last, keep, out=row), value, out=row)
        self._sums[name] = last.copy()
        return sums


def horizon(known: np.ndarray, ahead: np.ndarray, width: int) -> np.ndarray:
    """By forecast and feature. `known` slots of today have ended; `ahead` is zero for a target on a later day."""
    near = (known > 0) & (ahead > 0)
    ahead = np.maximum(ahead, 1)
    columns = [known > 0, near, near / ahead, near * np.log(ahead * max(width, 5) / 60) / 2]
    return np.stack(columns, -1).astype(np.float32)
