"""Forecasts summed by day and month, for stations, lines and the network, with intervals of their own.

Errors partly cancel in a sum, by an amount that only the data can tell. So each total's interval comes from the errors
of the same total, over the same stretch of days ahead, in expected days remade at earlier cutoffs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.core.steps import Steps
from paxcast.forecasting.calibrated import Prediction
from paxcast.forecasting.intervals import FLOOR
from paxcast.forecasting.intervals import SETTINGS as INTERVALS
from paxcast.models.arrays import divide, median, normal_bound, zeroed
from paxcast.models.expected_day.expected import Expectations, Responses
from paxcast.models.expected_day.profile import Profile
from paxcast.models.screen.settings import SETTINGS as SCREEN
from paxcast.models.validation import occasions


@dataclass(frozen=True)
class TotalsSettings:
    """Set by hand, on the benchmark cities."""

    untried: float = 0.15
    """The error of a total, in logs, where the history is too short to measure any."""
    untried_growth: float = 1.03
    """What each later period multiplies it by."""
    occasion_log_sd: tuple[float, ...] = (0, 0, 0.12, 0.15)
    """The further error, in logs, at or beside a holiday and at an event. They are too few to measure."""
    cutoffs: tuple[int, int] = (10, 60)
    """The fewest and most earlier cutoffs that errors are measured from. Large jobs get few."""


SETTINGS = TotalsSettings()


def totals(past: Past, steps: Steps, prediction: Prediction, level: float) -> pl.DataFrame:
    """For one forecast from a screened past. OD is summed by origin."""
    mean, doubts = prediction.mean, prediction.contingencies
    low, high = (prediction.if_open * doubts.low, prediction.if_open * doubts.high) if doubts else (mean, mean)
    parts = [mean, low, high, high * prediction.log_sd]
    if past.counts.pairs:
        size = len(past.counts.stations)
        parts = [part.reshape(len(steps), size, size).sum(2) for part in parts]
        past = Past(past.by_margin().counts.side(0), past.context, past.counts.end)
    days, day = np.unique(steps.day, return_inverse=True)
    starts = np.searchsorted(day, np.arange(len(days)))
    names, members = _members(past)
    parts[3] = np.hypot(parts[3], parts[2] * np.take(SETTINGS.occasion_log_sd, occasions(past, steps)))
    by_day = [np.add.reduceat(part, starts, dtype=float) @ members for part in parts]
    seen, expected = (
        (part.reshape(-1, part.shape[2]) @ members).reshape(*part.shape[:2], len(names))
        for part in _earlier_forecasts(past, steps, days)
    )
    dates = pl.Series(past.clock.first_day + days, dtype=pl.Int32).cast(pl.Date)
    slots, tables = np.bincount(day), []
    for period, first in (("day", np.arange(len(days))), ("month", dates.dt.truncate("1mo").arg_unique().to_numpy())):
        total, low, high, log_sds = (np.add.reduceat(part, first.astype(int)) for part in by_day)
        width = _widths(seen, expected, first.astype(int), names, level)
        width = np.hypot(np.minimum(width, INTERVALS.widest), normal_bound(level) * divide(log_sds, high, 0))
        width *= high > 0
        row, member = np.divmod(np.arange(total.size), total.shape[1])
        tables.append(
            names[member].with_columns(
                period=pl.lit(period),
                start=dates.gather(first[row]),
                slots=np.add.reduceat(slots, first.astype(int))[row],
                mean=total.ravel(),
                median=total.ravel(),
                lower=((low + FLOOR) * np.exp(-width) - FLOOR).clip(0, total).ravel(),
                upper=np.maximum((high + FLOOR) * np.exp(width) - FLOOR, total).ravel(),
            )
        )
    return pl.concat(tables)


def _members(past: Past) -> tuple[pl.DataFrame, Any]:
    """What is summed, and which series each sum holds. An interchange counts in full on each of its lines."""
    from scipy import sparse

    counts, network = past.counts, past.context.network
    lines = network.lines
    line_names = lines["line"].unique(maintain_order=True)
    on_line = np.zeros((len(network), len(line_names)))
    on_line[network.index(lines["station"]), lines["line"].rle_id().to_numpy()] = 1
    members = sparse.hstack([np.ones((len(network), 1)), on_line, sparse.eye_array(len(network))])
    names = pl.DataFrame(
        {
            "scope": ["network"] + ["line"] * len(line_names) + ["station"] * len(network),
            "name": ["all", *line_names, *counts.stations],
        }
    )
    sides = [names.with_columns(direction=pl.lit(direction)) for direction in counts.directions]
    return pl.concat(sides), sparse.block_diag([members] * len(sides), "csc")


def _earlier_forecasts(past: Past, steps: Steps, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Seen and expected sums over the forecast's own slots, by earlier cutoff, day ahead and series."""
    expectations = Expectations(replace(past, context=replace(past.context, weather=None)), Responses())
    counted, ahead = past.days_with_counts, days - past.today
    ordinary = counted[past.context.calendar.from_holiday(past.clock.first_day + counted) > 1]
    cells = past.clock.slots * past.counts.series
    candidates = counted[min(28, max(2, len(counted) // 3)) :]
    roomy = candidates[candidates + ahead[-1] < past.today]
    candidates = (roomy if len(roomy) >= 10 else candidates)[-max(120, 6 * int(ahead[-1])) :]
    most = int(np.clip(min(2500 / len(days), 3e6 / cells / min(len(days), 7)), *SETTINGS.cutoffs))
    todays = np.random.default_rng(0).permutation(candidates)[:most]
    sums = np.zeros((2, len(todays), len(days), past.counts.series))
    slots = [steps.slot[steps.day == day] for day in days]
    for row, today in enumerate(todays.tolist()):
        profile = Profile(expectations.history, today)
        for column in np.flatnonzero(np.isin(today + ahead, ordinary)):
            day = today + int(ahead[column])
            counts = expectations.history.screen.cleaned(np.array([day]))[0]
            both = np.stack([counts, expectations.day(profile, day).total])[:, slots[column]]
            sums[:, row, column] = zeroed(both + 0 * both[::-1]).sum(1)
    return sums[0], sums[1]


def _widths(seen: np.ndarray, expected: np.ndarray, first: np.ndarray, names: pl.DataFrame, level: float) -> np.ndarray:
    """In logs, by period and member."""
    from scipy.special import stdtrit

    seen, expected = (np.add.reduceat(part, first, 1) for part in (seen, expected))
    error = np.where(expected > 0, np.abs(np.log((seen + FLOOR) / (expected + FLOOR))), np.nan)
    # A station that opened or shut in between says nothing of how far a total strays.
    error[error > -np.log(SCREEN.shut)] = np.nan
    tries = (~np.isnan(error)).sum(0)
    # Each member's own typical error, with the tails of its whole scope, since one member has too few tries for those.
    typical = divide(zeroed(np.minimum(error, 4 * median(error))).sum(0), tries)
    widths = np.full(typical.shape, np.nan)
    for scope in names["scope"].unique():
        own = (names["scope"] == scope).to_numpy()
        relative = divide(error[..., own], typical[:, own])
        if len(relative := relative[~np.isnan(relative)]):
            few = stdtrit(np.maximum(tries[:, own], 2), 0.5 + level / 200) / normal_bound(level)
            tail = np.quantile(relative, level / 100) if len(relative) > 50 else 1.25 * normal_bound(level)
            widths[:, own] = np.where(tries[:, own] >= 2, typical[:, own] * tail * few, np.nan)
    for period in range(len(widths)):
        before = widths[period - 1] * SETTINGS.untried_growth if period else SETTINGS.untried * normal_bound(level)
        widths[period] = np.where(np.isnan(widths[period]), before, widths[period])
    return widths
