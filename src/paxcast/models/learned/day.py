"""What the network is told of a day before any of it is seen. Nothing here has a unit, so it carries across cities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paxcast.core.calendar import SATURDAY, SUNDAY, WORKDAY
from paxcast.core.clock import DAY
from paxcast.models.arrays import blurred, filled, log_ratio, mean, median, noise, weighted_mean, zeroed
from paxcast.models.expected_day.expected import ExpectedDay
from paxcast.models.learned.recent import RecentDays, departures, kinds_of, paired
from paxcast.models.learned.season import season
from paxcast.models.learned.settings import INPUTS

Column = np.ndarray | float


@dataclass
class DayInputs:
    """Series come first in every array, then slots or past days, then features."""

    expected: np.ndarray
    """By series and slot, and zero where nothing is known."""
    slots: np.ndarray
    shapes: np.ndarray
    """Other readings of the usual day, as departures from it."""
    effects: np.ndarray
    """Of the calendar, events and closures, in logs."""
    like: np.ndarray
    """By series, slot and like day: its departures, once its level is taken out."""
    like_shared: np.ndarray
    like_days: np.ndarray
    recent_days: np.ndarray
    series: np.ndarray
    levels: np.ndarray
    """Other readings of the day's level, in logs."""


def stacked(columns: Sequence[Column], *shape: int) -> np.ndarray:
    """Columns that broadcast to `shape`, whose last axis is the series: as series first and columns last."""
    found = np.empty((len(columns), *shape), np.float32)
    for row, column in zip(found, columns, strict=True):
        row[...] = column
    found[np.isnan(found)] = 0
    return np.ascontiguousarray(found.swapaxes(0, -1))


def other_direction(values: np.ndarray, sides: int) -> np.ndarray:
    return np.roll(values, values.shape[-1] // 2, -1) if sides == 2 else np.zeros_like(values)


def network_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the series, which are the last axis. Each is held near the median, so that no one station moves it."""
    middle = median(values, -1)[..., None]
    return weighted_mean(np.moveaxis(values.clip(middle - 0.2, middle + 0.2), -1, 0), weights)[..., None]


def day_inputs(recent: RecentDays, day: int, parts: ExpectedDay) -> DayInputs:
    history = recent.history
    clock, sides = history.clock, len(history.counts.directions)
    kind = int(kinds_of(history, np.array([day]))[0])
    # Like days are ordinary ones, so they are set against the day without its calendar, unless it is a holiday.
    usual = parts.usual if kind == history.kind(day)[0] else parts.calendar
    expected, size = zeroed(parts.total), usual.shape[1]
    weights = np.sqrt(recent.sizes + 1)

    of_kind = recent.pool[kinds_of(history, recent.pool) == kind]
    days = of_kind[: INPUTS.like_days]
    counts = recent.counts(days)
    seen, due = (part.sum(1) for part in paired(counts, usual))
    like_levels = np.where(due > 0, log_ratio(seen, due), np.nan)
    like = departures(counts * ((due + 10) / (seen + 10))[:, None], usual)
    padded = np.zeros((INPUTS.like_days, *usual.shape), np.float32)
    padded[: len(like)] = like

    levels, evenings = (part[: INPUTS.level_days] for part in recent.levels(usual, kind))
    latest = np.full((2, 3, size), np.nan, np.float32)
    latest[0, : len(levels)], latest[1, :1] = levels[:3], evenings[:1] if len(levels) else np.nan
    regular = of_kind[history.regular_day_weight[of_kind] == 1]
    same_weekday = regular[
        history.calendar.weekday(history.epoch(regular)) == history.calendar.weekday(history.epoch(day))
    ]
    means = [mean(recent.counts(own)) for own in (same_weekday[: INPUTS.weeks], regular[: 2 * INPUTS.like_days])]
    long_run = [log_ratio(*(part.sum(0) for part in paired(reading, usual))) for reading in means]
    beyond_usual = log_ratio(zeroed(parts.calendar).sum(0), zeroed(usual).sum(0))
    own_levels = np.vstack(
        [*latest[0], latest[1, 0], median(levels[:7]), *long_run, season(recent, day, days, beyond_usual)]
    )
    all_levels = np.vstack([own_levels, np.broadcast_to(network_mean(own_levels, weights), own_levels.shape)])

    usual = zeroed(usual)
    before, after = np.vstack([expected[:1], expected[:-1]]), np.vstack([expected[1:], expected[-1:]])
    angle = 2 * np.pi * clock.minute_of_day[:, None] / DAY
    network = expected.reshape(len(expected), sides, -1).mean(2).repeat(size // sides, 1)
    with_crowd = parts.calendar if parts.crowd is None else parts.calendar + parts.crowd
    effects = [log_ratio(parts.calendar, parts.usual), log_ratio(with_crowd, parts.calendar)]
    effects.append(log_ratio(parts.total, with_crowd))
    # An event seldom ends just when its list says.
    effects.append(
        log_ratio(parts.calendar + blurred(zeroed(with_crowd - parts.calendar), 60 / clock.width), with_crowd)
    )
    slots = [
        np.log1p(expected) / 3 - 1.5,
        log_ratio(expected, expected.mean(0)),
        2 * log_ratio(before, expected),
        2 * log_ratio(after, expected),
        log_ratio(network, network.mean(0)),
        log_ratio(other_direction(expected, sides), expected) * (sides == 2),
        *(wave(turns * angle) * (not clock.daily) for wave in (np.sin, np.cos) for turns in (1, 2)),
        np.log(np.abs(like).sum(0) / max(1, len(like)) + 0.3),
        np.isnan(counts).sum(0) / max(1, len(like)),
    ]
    shapes = [
        *_denoised(usual),
        *_borrowed(recent, kind, usual, *means),
        median(like[:5]),
        recent.departures[:1].sum(0),
        other_direction(like[:3].sum(0) / 3, sides),
    ]
    return DayInputs(
        np.ascontiguousarray(expected.T, np.float32),
        stacked(slots, *usual.shape),
        stacked(shapes, *usual.shape),
        stacked(effects, *usual.shape).clip(-3, 3),
        np.ascontiguousarray(padded.T),
        np.ascontiguousarray(recent.shared(padded).T),
        _past_days(recent, day, days, like_levels, like, INPUTS.like_days),
        _past_days(
            recent, day, recent.days[: len(levels)], levels, recent.departures[: len(levels)], INPUTS.level_days
        ),
        stacked(_of_series(recent, day, kind, len(days), expected, ~np.isnan(own_levels[-1])), size),
        stacked(list(all_levels), size).clip(-3, 3),
    )


def _of_series(
    recent: RecentDays, day: int, kind: int, like_days: int, expected: np.ndarray, has_season: np.ndarray
) -> list[Column]:
    history = recent.history
    counts, calendar, epoch = history.counts, history.calendar, history.epoch(day)
    since, until = calendar.to_holiday(epoch)
    side = np.arange(counts.series) // len(counts.stations)
    return [
        np.log1p(expected.mean(0)) / 3 - 1.5,
        np.log(max(history.clock.width, 5) / 60) / 2,
        history.clock.daily,
        np.array([direction == "outflow" for direction in counts.directions])[side],
        len(counts.directions) == 2,
        np.log(min(counts.series, 500)) / 2 - 2,
        kind == SATURDAY,
        kind == SUNDAY,
        calendar.is_holiday(epoch),
        ~calendar.is_workday(epoch - 1),
        ~calendar.is_workday(epoch + 1),
        calendar.is_bridge(epoch),
        np.exp(-since / 2),
        np.exp(-until / 2),
        np.log1p(min(day - recent.today, 400)) / 2,
        day > recent.today,
        1 / (1 + like_days),
        *(1 / (1 + np.count_nonzero(recent.kinds == own)) for own in (SATURDAY, SUNDAY)),
        np.log1p(len(recent.pool)) / 2 - 1.5,
        np.log(np.clip(len(history.counted[history.counted < recent.today]) / 365, 1, INPUTS.years)),
        has_season,
        np.log(recent.standardised[1]),
    ]


def _past_days(
    recent: RecentDays, day: int, days: np.ndarray, levels: np.ndarray, found: np.ndarray, room: int
) -> np.ndarray:
    """By series, day and feature. The first two features are the levels, and the third says that the day is there."""
    history, weights = recent.history, np.sqrt(recent.sizes + 1)
    calendar, epochs, target = history.calendar, history.epoch(days), history.epoch(day)
    levels = levels.clip(-3, 3)
    network = network_mean(levels, weights)
    strayed = np.log(np.abs(found).mean(1) + 0.2)
    length = np.sqrt(np.einsum("dsn,dsn->dn", found, found) + 1)
    # A new timetable shows as the latest day agreeing with some days and not with others.
    agrees = np.einsum("dsn,sn->dn", found, found[:1].sum(0)) / (length * length[:1].sum(0))
    agrees[:1] = 0
    of_day = [
        np.log(np.maximum(recent.today - days, 1)) / 2,
        np.arange(len(days)) / 6,
        np.arange(len(days)) == 0,
        calendar.weekday(epochs) == calendar.weekday(target),
        kinds_of(history, days) == kinds_of(history, np.array([day])),
        calendar.is_workday(epochs + 1) == calendar.is_workday(target + 1),
        calendar.is_workday(epochs - 1) == calendar.is_workday(target - 1),
        calendar.is_workday(epochs),
        calendar.is_holiday(epochs),
        history.regular_day_weight[days],
    ]
    columns = [
        levels,
        network,
        ~np.isnan(levels),
        *(np.arcsinh(15 * np.abs(part - median(part[:span]))) for part in (levels, network) for span in (3, room)),
        *(part for own in (strayed - median(strayed), 3 * agrees) for part in (own, network_mean(own, weights))),
        *(column[:, None] for column in of_day),
    ]
    return np.pad(stacked(columns, len(days), len(weights)), ((0, 0), (0, room - len(days)), (0, 0)))


def _denoised(usual: np.ndarray) -> list[np.ndarray]:
    """The usual day from the few shapes that all series share, from more of them, and as a smooth multiple of those."""
    root = np.sqrt(usual + 1)
    shapes = np.linalg.eigh((root @ root.T).astype(float))[1][:, ::-1].astype(np.float32)
    few, more = (np.square(shapes[:, :rank] @ (shapes[:, :rank].T @ root)).clip(1) for rank in (4, 10))
    readings = [
        more - 1,
        few / blurred(few, 1.2) * blurred(usual, 1.2),
        more / blurred(more, 2.5) * blurred(usual, 2.5),
    ]
    return [((reading - usual) / noise(usual)).clip(-4, 4) for reading in readings]


def _borrowed(
    recent: RecentDays, kind: int, usual: np.ndarray, same_weekday: np.ndarray, many: np.ndarray
) -> list[Column]:
    """The usual day's outline with the detail of other days, since trains and shifts keep their times on most."""
    absent = np.full_like(usual, np.nan)
    workday, saturday, sunday = (recent.medians.get(own, absent) for own in (WORKDAY, SATURDAY, SUNDAY))
    other_rest = {WORKDAY: (saturday + sunday) / 2, SATURDAY: sunday, SUNDAY: saturday}[kind]
    yesterday = mean(recent.counts(recent.days[:1]))
    # Each is a day, and the slots over which the outline is the usual day's.
    sources = [(same_weekday, 3), (same_weekday, 50), (many, 1.5), (many, 50), (other_rest, 1.2), (other_rest, 4)]
    sources += [(workday, 1.2), (yesterday, 1.2)]
    found: list[Column] = []
    for source, slots in sources:
        whole = filled(source, usual) + 1
        found.append(departures(whole / blurred(whole, slots) * blurred(usual + 1, slots) - 1, usual).clip(-4, 4))
    return found
