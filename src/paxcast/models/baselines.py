"""What a planner would do with a spreadsheet."""

from __future__ import annotations

import numpy as np

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.models.arrays import filled, mean
from paxcast.models.base import Model


class LastWeek(Model):
    """The same slot in the latest week that has it; before a week has passed, on the latest days."""

    hands_over = False

    def fit(self, past: Past, max_steps: int) -> None:
        """There is nothing to learn."""

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        known = past.clock.ended(steps.cutoff - past.delay)
        guess = np.full((len(steps), past.counts.series), np.nan, np.float32)
        for days, times in ((7, 8), (1, 14)):
            period = days * past.clock.slots
            latest = steps.target - ((steps.target - known) // period + 1) * period
            for back in range(times):
                rows = np.flatnonzero(np.isnan(guess).any(1))
                guess[rows] = filled(guess[rows], past.counts.at(latest[rows] - back * period))
        return guess


class UsualDay(Model):
    """The mean of the last days of the same kind: workday, Saturday, or Sunday and holiday."""

    LIKE_DAYS = (10, 4, 4)
    hands_over = False

    def fit(self, past: Past, max_steps: int) -> None:
        """There is nothing to learn."""

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        calendar, first = past.context.calendar, past.clock.first_day

        def kind_of(days: np.ndarray) -> np.ndarray:
            return np.where(calendar.is_holiday(first + days), 2, calendar.kinds[calendar.weekday(first + days)])

        counted, wanted = past.days_with_counts, kind_of(steps.day)
        kinds = kind_of(counted)
        guess = np.empty((len(steps), past.counts.series), np.float32)
        for today, rows in steps.by_today(past.delay):
            for kind in np.unique(wanted[rows]):
                own = rows[wanted[rows] == kind]
                slots, which = np.unique(steps.slot[own], return_inverse=True)
                like = counted[(counted < today) & (kinds == kind)][-self.LIKE_DAYS[kind] :]
                usual = _mean_of(past, like, slots)
                if np.isnan(usual).any():
                    usual = filled(usual, _mean_of(past, counted[counted < today][-7:], slots))
                guess[own] = usual[which]
        return guess


def _mean_of(past: Past, days: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """A day on which a station had nobody is left out: it was shut."""
    counts = past.counts.values[days[:, None], slots]
    if not past.counts.pairs:
        used = (past.counts.values[days] > 0).any(1)
        counts = np.where((used | ~used.any(0))[:, None], counts, np.nan)
    return mean(counts)
