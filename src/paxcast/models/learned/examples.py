"""Past days as the network learns from them: its inputs beside what was then counted, one row for each series."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from paxcast.models.arrays import noise
from paxcast.models.expected_day.expected import Expectations
from paxcast.models.expected_day.profile import Profile
from paxcast.models.learned.day import day_inputs
from paxcast.models.learned.recent import RecentDays
from paxcast.models.learned.running import RunningDay

Examples = dict[str, np.ndarray]
COUNTS = ("expected", "seen", "actual", "width")
"""These keep full precision. The rest are ratios, for which half is enough."""


def day_examples(
    expectations: Expectations,
    days: Sequence[int],
    seen: np.ndarray,
    truth: np.ndarray,
    most: int,
    random: np.random.Generator,
) -> Iterator[Examples]:
    """Of up to `most` series: forecasts of each of the `days`, made during the first, whose counts were `seen`."""
    history, today = expectations.history, days[0]
    recent, profile = RecentDays(history, today), Profile(history, today)
    if not len(recent.days):
        return
    slots, series = seen.shape
    running = np.zeros(0)
    for day in days:
        parts = expectations.day(profile, day)
        recent = recent.before(day, expectations, profile)
        inputs = day_inputs(recent, day, parts)
        actual = np.where(np.isnan(truth[day] + parts.total), -1, truth[day]).T
        found = vars(inputs) | {"actual": actual, "width": np.full(series, history.clock.width)}
        if day == today and slots > 1:
            found |= vars(RunningDay(recent, inputs).advance(0, seen))
            running = found["running"]
        else:
            if day == today:
                running = RunningDay(recent, inputs).ratios(0, seen)
            # Half of the forecasts of later days are made overnight.
            known = random.integers(slots, size=series) * (random.random(series) < 0.5)
            found |= {"known": known, "running": running[np.arange(series), known - 1] * np.sign(known)[:, None]}
        # Busy series hold most of the error, so they are kept more often.
        sizes = np.sqrt(noise(inputs.expected).mean(1), dtype=float) * (actual.max(1) >= 0)
        if sizes.any():
            rows = random.choice(series, min(most, int(np.count_nonzero(sizes))), replace=False, p=sizes / sizes.sum())
            yield {name: part[rows].astype("f4" if name in COUNTS else "f2") for name, part in found.items()}


def joined(examples: Sequence[Examples]) -> Examples:
    return {name: np.concatenate([part[name] for part in examples]) for name in examples[0]}
