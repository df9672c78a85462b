"""Counts by period as a level, a season and the effect of each period's kinds of day. All are logs of a daily rate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paxcast.core.calendar import Calendar
from paxcast.core.periods import Periods
from paxcast.models.arrays import divide, filled, median, zeroed


@dataclass(frozen=True)
class DecompositionSettings:
    """The first three were chosen on the corpus of `training/periods.py`, each system left out; the rest are not."""

    season_years: float = 2.5
    """The age at which a year's season counts 1/e as much."""
    trend_years: float = 0.6
    """The standard deviation of the kernel that smooths the level."""
    network_weight: float = 0.25
    """The network's season counts as this many years of a station's own."""
    closed_share: float = 0.1
    """A period below this share of the periods around it is a closure, if those have `closed_least` passengers."""
    closed_least: float = 200
    day_effects: tuple[float, float, float] = (-0.4, -0.5, 0.0)
    """Before any evidence: the share of a workday that a weekend day, a holiday and a day of Easter each lose."""
    day_effect_sd: float = 0.3
    station_effect_sd: float = 0.15


SETTINGS = DecompositionSettings()


@dataclass
class Decomposition:
    adjusted: np.ndarray
    """By past period and series, less the season and the calendar. NaN where it is missing or closed."""
    season: np.ndarray
    """By period, past and coming, and series. So are the next two."""
    calendar: np.ndarray
    echo: np.ndarray
    """How far the same time of the latest year was from its level and season."""
    weight: np.ndarray
    """By past period and series: near 1 if it was regular, and near 0 in a shock."""
    sizes: np.ndarray
    """Each series' weight in the network."""


def decompose(
    counts: np.ndarray, periods: Periods, calendar: Calendar, settings: DecompositionSettings = SETTINGS
) -> Decomposition:
    """`periods` run on past the `counts`, which are by period and series."""
    known, years = len(counts), periods.years
    rate = np.log((_open(counts, periods, settings) + 1) / periods.lengths[:known, None])
    sizes = np.sqrt(zeroed(median(counts[-round(periods.per_year) :])))
    sizes = (sizes + 1e-9) / (sizes + 1e-9).sum()
    apart, kinds = years[:known, None] - years[:known], _kinds_of_day(periods, calendar)
    overlap = time_of_year_overlap(periods, known)
    alike = overlap * np.exp((years[:known] - years[known - 1]) / settings.season_years)
    unusual = kinds - zeroed(divide(alike @ kinds[:known], alike.sum(1, keepdims=True)))
    unusual = np.where(alike.any(1, keepdims=True), unusual, kinds - kinds[:known].mean(0))
    effects = np.tile(np.array(settings.day_effects)[:, None], counts.shape[1])
    seen = ~np.isnan(rate)
    weight, season = seen.astype(float), np.zeros((len(periods), counts.shape[1]))
    # The first pass has no season to take out, so its level is a mean over a whole year.
    whole_year = (
        periods.per_year
        * (0.5 - np.abs(years[:known].clip(years[0] + 0.46, years[known - 1] - 0.46)[:, None] - years[:known]))
        + 0.5
    ).clip(0, 1)
    for again in (False, True, True):
        adjusted = zeroed(rate) - (season + unusual @ effects)[:known]
        level = (
            _local_line(adjusted, weight, apart, settings)
            if again
            else divide(whole_year @ (seen * adjusted), whole_year @ seen, 0)
        )
        swing = seen * (adjusted + season[:known] - level)
        own, evidence = alike @ (weight * swing), alike @ weight
        shared = divide(own @ sizes, evidence @ sizes, 0)[:, None]
        season = (own + settings.network_weight * shared) / (evidence + settings.network_weight)
        season -= season[max(0, known - round(periods.per_year)) : known].mean(0)
        rest = seen * (swing - season[:known])
        noise = np.maximum(1.48 * zeroed(median(np.where(seen, np.abs(rest), np.nan))), 0.005)
        # A shock unsettles the periods around it too.
        near = np.exp(-np.square(apart / 0.1) / 2)
        weight = seen / (1 + divide(near @ np.square(rest / noise), near @ seen, 0) / 6) ** 1.5
        effects = _day_effects(rest + unusual[:known] @ effects, unusual[:known], weight / noise**2, sizes, settings)
    latest = overlap * (years[known - 1] - years[:known] < 1 - 0.5 / periods.per_year)
    echo, days = divide(latest @ rest, latest.sum(1, keepdims=True), 0), unusual @ effects
    return Decomposition(rate - (season + days)[:known], season, days, echo, weight, sizes)


def _open(counts: np.ndarray, periods: Periods, settings: DecompositionSettings) -> np.ndarray:
    """NaN where a station was shut, or all but. The whole network's fall is no closure."""
    share = divide(counts, np.nansum(counts, 1, keepdims=True), 0)
    usual, size = (
        zeroed(median(np.where(part > 0, part, np.nan)[-round(3 * periods.per_year) :])) for part in (share, counts)
    )
    return np.where((share < settings.closed_share * usual) & (size >= settings.closed_least), np.nan, counts)


def _kinds_of_day(periods: Periods, calendar: Calendar) -> np.ndarray:
    """By period: its shares of weekend days, of holidays on workdays, and of the days around Easter."""
    from dateutil.easter import easter

    days = np.arange(periods.edges[0], periods.edges[-1])
    sundays = np.array(
        [easter(year) for year in range(1969 + int(periods.years[0]), 1972 + int(periods.years[-1]))], "datetime64[D]"
    )
    holiday = calendar.is_holiday(days) & (calendar.kinds[calendar.weekday(days)] == 0)
    around = np.isin(days, sundays.astype(int)[:, None] + np.arange(-3, 3))
    return (
        periods.sums(np.column_stack([~calendar.is_workday(days) & ~holiday, holiday, around]).astype(float))
        / periods.lengths[:, None]
    )


def time_of_year_overlap(periods: Periods, known: int) -> np.ndarray:
    """By period and past period: the share of the one that falls at the same time of year as the other."""
    apart = np.abs((periods.years[:, None] - periods.years[:known] + 0.5) % 1 - 0.5) * periods.per_year
    return (apart < 0.5).astype(float) if periods.unit == "month" else (1 - apart).clip(0).round(6)


def _local_line(
    values: np.ndarray, weight: np.ndarray, apart: np.ndarray, settings: DecompositionSettings
) -> np.ndarray:
    kernel = np.exp(-np.square(apart / settings.trend_years) / 2)
    total, first, second = ((kernel * apart**power) @ weight for power in range(3))
    second = second + 1e-3 * total
    sums, moments = kernel @ (weight * values), (kernel * apart) @ (weight * values)
    return filled(divide(second * sums - first * moments, total * second - first**2), values)


def _day_effects(
    rest: np.ndarray, kinds: np.ndarray, precision: np.ndarray, sizes: np.ndarray, settings: DecompositionSettings
) -> np.ndarray:
    """By kind of day and series: ridge regression towards the network's, and for that towards the prior."""

    def solved(values: np.ndarray, weights: np.ndarray, prior: np.ndarray, sd: float) -> np.ndarray:
        gram = np.einsum("pk,pl,ps->skl", kinds, kinds, weights, optimize=True) + np.eye(len(prior)) / sd**2
        return prior + np.linalg.solve(gram, ((weights * (values - kinds @ prior)).T @ kinds)[..., None])[..., 0].T

    pooled = precision @ sizes[:, None]
    network = divide((precision * rest) @ sizes[:, None], pooled, 0)
    shared = solved(network, pooled, np.array(settings.day_effects)[:, None], settings.day_effect_sd)
    return solved(rest, precision, shared, settings.station_effect_sd)
