"""How the stretch from the last like days to the target went in earlier years."""

from __future__ import annotations

import numpy as np

from paxcast.models.arrays import log_ratio, median, minmod, zeroed
from paxcast.models.learned.recent import RecentDays, kinds_of
from paxcast.models.learned.settings import INPUTS

READINGS = 7


def season(recent: RecentDays, day: int, like_days: np.ndarray, calendar_effect: np.ndarray) -> np.ndarray:
    """Logs of ratios, by reading and series. `calendar_effect` is what the expected day holds of them already.

    One year's departure may have been an accident. So it is offered in full only beside a listed holiday, or where
    other years bear it out.
    """
    history, like_days = recent.history, like_days[:6]
    years = np.arange(1, INPUTS.years + 1) + (day + 9 - recent.today) // 364
    years = years[364 * years <= like_days.min(initial=recent.today)]
    if not len(years) or not len(like_days):
        return np.full((READINGS, history.counts.series), np.nan, np.float32)
    totals, regular, back = history.quiet_totals, history.regular_day_weight == 1, 364 * years

    def among(days: np.ndarray, usable: np.ndarray) -> np.ndarray:
        return np.where(usable[..., None] & (totals[days] > 0), totals[days], np.nan)

    def ordinary(days: np.ndarray) -> np.ndarray:
        return among(days, regular[days])

    then = median(ordinary(like_days[:, None] - back))
    growth = log_ratio(median(ordinary(like_days)), then)
    then[np.abs(median(growth, 1)) > INPUTS.other_times] = np.nan
    if np.isnan(then).all():
        return np.full((READINGS, history.counts.series), np.nan, np.float32)
    near_holiday, days_own = history.calendar.from_holiday(history.epoch(day))[0] < 10, []
    # The same weekday, and the same date.
    for earlier in (day - back, (day - np.round(365.25 * years).astype(int)).clip(0)):
        alike = kinds_of(history, earlier) == kinds_of(history, np.array([day]))
        alike &= history.calendar.is_holiday(history.epoch(earlier)) == history.calendar.is_holiday(history.epoch(day))
        found = log_ratio(among(earlier, alike), then) - calendar_effect
        tries = (~np.isnan(found)).sum(0)
        agreed = np.where(tries == 2, _agreed(found), median(found))
        days_own.append(np.where(tries > 1, agreed, agreed.clip(-INPUTS.one_year, INPUTS.one_year) * near_holiday))
    around = log_ratio(median(ordinary((day - back + np.array([[-7], [0], [7]])).clip(0))), then)
    growth = (growth[0] + 0 * then[0]).clip(-INPUTS.one_year, INPUTS.one_year)
    return np.array(
        [
            *days_own,
            median(np.array(days_own)),
            minmod(zeroed(around[:2])) * (len(years) > 1),
            growth * min(day - recent.today, 400) / 364,
            median(around) if len(years) > 2 else median(around).clip(-INPUTS.one_year, INPUTS.one_year),
            around[0].clip(-INPUTS.one_year, INPUTS.one_year),
        ]
    )


def _agreed(found: np.ndarray) -> np.ndarray:
    """`minmod` of the years that are known."""
    return minmod(np.where(np.isnan(found), median(found), found))
