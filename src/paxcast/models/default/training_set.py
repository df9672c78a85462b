"""Past forecasts, remade with their features, for a correction to learn from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paxcast.core.past import Past
from paxcast.core.progress import tracked
from paxcast.core.steps import Steps, sample_steps
from paxcast.models.default.features import OF_WHOLE_DAYS, Features, Outlook
from paxcast.models.default.peers import Peers, find_peers
from paxcast.models.expected_day.expected import Expectations
from paxcast.models.expected_day.history import History
from paxcast.models.expected_day.profile import Profile
from paxcast.models.trees import as_matrix, stacked

SEASONED_DAYS = 90
YEARS_OF_DAYS = 1000
FOLDS = 3
FEWEST_ROWS = 60_000


@dataclass
class TrainingSet:
    names: list[str]
    matrix: np.ndarray
    expected: np.ndarray
    actual: np.ndarray
    weight: np.ndarray
    """How many rows like it each row stands for."""
    day: np.ndarray
    peers: Peers | None


def training_days(past: Past, most: int) -> np.ndarray:
    """The days to make past forecasts on: half of them the latest, the rest spread over up to eight years."""
    days = past.days_with_counts
    days = days[21:][-8 * 365 :] if len(days) >= SEASONED_DAYS else days
    if len(days) <= most:
        return days
    latest = min(most // 2, 60)
    return np.append(
        np.sort(np.random.default_rng(0).choice(days[:-latest], most - latest, replace=False)), days[-latest:]
    )


def describe(
    outlook: Outlook, steps: Steps, near: bool, peers: Peers | None, hindsight: bool = False
) -> tuple[np.ndarray, Features]:
    """The expected counts and their features. With `hindsight`, observed weather stands in for its forecast."""
    weather = outlook.expectations.weather(steps.target, None if hindsight else steps.cutoff)
    expected = outlook.expected(steps) * weather[:, None]
    features = outlook.features(steps, expected, near)
    return expected, features | (peers.features(outlook, steps, expected) if peers else {})


def build_training_set(
    expectations: Expectations, max_steps: tuple[int, int], near: bool, rows: int, kind: type[Outlook] = Outlook
) -> TrainingSet | None:
    """About `rows` lessons, for forecasts that many steps ahead."""
    past = expectations.history.past
    clock, series = past.clock, past.counts.series
    seasoned = len(past.days_with_counts) >= SEASONED_DAYS
    days = training_days(past, int(np.clip(6e6 / (clock.slots * series), 40, 500)))
    # A small network has few counts, and little is learned from forecasting each of them many times.
    rows = min(rows, max(FEWEST_ROWS, int(rows / 200_000 * len(days) * clock.slots * series)))
    size = min(max(3 * rows // series, 1500), 40_000)
    steps = sample_steps(clock, days, max_steps, size, past.today * clock.slots)
    steps = steps[np.isin(steps.day, past.days_with_counts)]
    profiles = profiles_to_learn_from(expectations.history, steps, max_steps[1] if near else 0)
    groups = [(kind(expectations, profile, seasoned), own) for profile, own in profiles]
    del profiles
    peers, peers_of_fold = _peers(groups, expectations.history) if near else (None, [None] * FOLDS)
    weather = past.context.weather
    hindsight = weather is not None and weather["issued"].is_not_null().any()
    random, share = np.random.default_rng(0), rows / max(1, len(steps) * series)
    parts, columns = [], []
    for _ in tracked(range(len(groups)), "Reading the past"):
        outlook, own = groups.pop()
        expected, features = describe(outlook, own, near, peers_of_fold[outlook.today % FOLDS], hindsight)
        actual = past.counts.at(own.target)
        usable = ~np.isnan(expected + actual) & ~outlook.still_shut(own)
        # Nothing foretells a closure or an outage until it has begun, and a tree would only learn its date.
        usable &= ~((actual < 0.1 * expected) & (expected > 20)) | (features.get("last slot", np.zeros(1)) < -1)
        # Busy slots hold most of the error, so they are drawn more often.
        size_of = np.sqrt(np.where(usable, expected, 0) + 5)
        chance = np.minimum(1, share * size_of / size_of.mean())
        chosen = usable & (random.random(expected.shape, np.float32) < chance)
        names = [name for name in features if len(past.days_with_counts) >= YEARS_OF_DAYS or name not in OF_WHOLE_DAYS]
        parts.append((names, as_matrix(features, names, chosen)))
        day = np.broadcast_to(own.day[:, None], chosen.shape)
        columns.append((expected[chosen], actual[chosen], 1 / chance[chosen], day[chosen]))
    if sum(len(matrix) for _, matrix in parts) < 300:
        return None
    expected, actual, weight, day = map(np.concatenate, zip(*columns, strict=True))
    return TrainingSet(*stacked(parts), expected, actual, weight, day, peers)


def profiles_to_learn_from(
    history: History, steps: Steps, near_steps: int, delay: int = 0
) -> list[tuple[Profile, Steps]]:
    """With a short history each day also borrows the days after its targets, or the first would have no usual day."""
    groups = []
    for today, rows in steps.by_today(delay):
        own = steps[rows]
        if len(history.counted) >= SEASONED_DAYS:
            groups.append((Profile(history, today), own))
            continue
        # Far targets come from a few days only, so that the days between are not all lost.
        far = np.unique(own.day[own.step > near_steps])
        for day in sorted({today, *far[:: len(far) // 3 + 1].tolist()}):
            groups.append((Profile(history, today, resume=day), own[own.day == day]))
    return [(profile, own) for profile, own in groups if len(profile.days) and len(own)]


def _peers(groups: list[tuple[Outlook, Steps]], history: History) -> tuple[Peers, list[Peers]]:
    latest = [outlook for outlook, _ in groups[-90:]]
    folds = [[outlook.departures for outlook in latest if outlook.today % FOLDS == fold] for fold in range(FOLDS)]
    return find_peers(folds, np.nansum(history.totals[-90:], 0))
