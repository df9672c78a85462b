"""Finds the years that say little about a hub's growth: typos, shocks, and steps to a new level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.models.annual import series
from paxcast.models.annual.panel import Panel, long_table
from paxcast.models.annual.settings import SHOCKS

REASONS = ("", "no passengers", "likely typo", "one-off", "shock", "step to a new level")
_ZERO, _TYPO, _ONE_OFF, _SHOCK, _STEP = range(1, 6)
_TYPO_JUMP = np.log(SHOCKS.typo_factor)


@dataclass(frozen=True)
class Screened:
    """Arrays by hub and year, in logarithms."""

    reason: np.ndarray  # an index into REASONS
    level: np.ndarray  # NaN in the years that are set aside
    growth: np.ndarray  # into each year from the second on; NaN across a step
    gap: np.ndarray  # by hub: how far a shock that has not ended holds the last figure off its path
    residual: np.ndarray  # by hub: how far the last figure is off its path, if it was set aside and is no typo

    @property
    def is_typo(self) -> np.ndarray:
        return self.reason == _TYPO

    def table(self, past: Panel) -> pl.DataFrame:
        used = np.exp(_continued(self.level, self.growth))
        rows = long_table({"hub": past.hubs, "year": past.years}, passengers=past.volume, used=used, reason=self.reason)
        return rows.filter(pl.col("reason") > 0).with_columns(
            pl.col("reason").replace_strict(dict(enumerate(REASONS)), return_dtype=pl.String)
        )


def screen(past: Panel) -> Screened:
    seen = series.log(past.volume)
    growth = series.yearly_growth(seen)
    usual = series.median(growth)
    limit = np.maximum(SHOCKS.jump_sds * series.robust_sd(growth), SHOCKS.least_jump)
    flat = seen - usual * series.positions(seen)
    reason, last = np.where(past.volume == 0, _ZERO, 0), series.latest(seen)[:, -1:]

    # The loop is over years, since a year that is set aside must not be the yardstick for the next.
    for year in range(1, seen.shape[1]):
        before = series.forward_fill(np.where(reason == 0, flat, np.nan)[:, :year])[:, -1:]
        off = flat[:, year : year + SHOCKS.longest_years + 1] - before
        # A fall that most hubs share comes from outside, and passes. One hub's own may be a rival's gain, and last.
        pandemic = past.years[year] == SHOCKS.pandemic_year
        widespread = pandemic or (off[:, :1] < -limit).sum() > max(np.isfinite(off[:, 0]).sum() / 2, 2)
        in_pandemic = pandemic & (off[:, :1] < 0)
        away = _spell_away(off, np.where(in_pandemic, SHOCKS.least_jump, limit), last - year, widespread)
        span = reason[:, year : year + away.shape[1]]
        span[:] = np.where((reason[:, year : year + 1] == 0) & (span == 0), away, span)

    # The first figure has nothing before it, so only the next ones can show it up.
    kept = np.where(reason == 0, flat, np.nan)
    rank = np.where(np.isfinite(kept), np.isfinite(kept).cumsum(axis=1), 0)
    next_two = series.median(np.where((rank == 2) | (rank == 3), kept, np.nan))
    reason[(rank == 1) & (np.abs(kept - next_two) > np.maximum(limit, _TYPO_JUMP))] = _TYPO

    level = np.where(reason == 0, seen, np.nan)
    growth = series.yearly_growth(level)
    step = np.abs(growth - usual) > 1.5 * limit
    reason[:, 1:][step & np.isfinite(level[:, 1:])] = _STEP
    growth = np.where(step, np.nan, growth)

    residual = np.take_along_axis(seen - _continued(level, growth), last, axis=1)
    why = np.take_along_axis(reason, last, axis=1)
    return Screened(reason, level, growth, residual * (why == _SHOCK), residual * (why != _TYPO))


def _spell_away(off: np.ndarray, limit: np.ndarray, years_left: np.ndarray, widespread: bool) -> np.ndarray:
    """Reasons for a spell off the path that starts in the first column, and either ends or is too new to judge."""
    first = off[:, :1]
    back = off * np.sign(first) < np.maximum(0.35 * np.abs(first), limit / 3)
    spell = ~np.logical_or.accumulate(back, axis=1) & np.isfinite(off) & (np.abs(first) > limit)
    alone, ended = spell.sum(axis=1, keepdims=True) == 1, back.any(axis=1, keepdims=True)
    still_open = (
        (years_left < SHOCKS.longest_years) if widespread else (years_left == 0) & (first < np.log(SHOCKS.collapse))
    )
    slipped_digit = (np.abs(first) > _TYPO_JUMP) & ((first > 0) | (np.abs(first + np.log(10)) < 0.25) | (first < -4))
    return spell * np.select(
        [
            alone & slipped_digit & (ended | (years_left == 0)) & ((first > 0) | (not widespread)),
            (first < 0) & (ended | still_open),
            alone & (ended | ((years_left == 0) & (first > np.maximum(2 * limit, np.log(1.8))))),
        ],
        [_TYPO, _SHOCK, _ONE_OFF],
    )


def _continued(level: np.ndarray, growth: np.ndarray) -> np.ndarray:
    level = series.interpolate(level)
    since = series.positions(level) - series.latest(level)
    return series.forward_fill(level) + np.nan_to_num(series.median(growth)) * since
