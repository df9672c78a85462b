"""Known or planned numbers that move demand, such as the fare: their effects, set by the user or learned."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, moments
from paxcast.core.errors import OptionError, some_of
from paxcast.core.names import name_key
from paxcast.core.network import Network
from paxcast.core.periods import PeriodCounts
from paxcast.models.arrays import divide, filled, zeroed
from paxcast.models.periods.decomposition import decompose, time_of_year_overlap

LABELS = ("time", "station", "line", "scenario")
WEEK = 7 * DAY


@dataclass(frozen=True)
class DriverSettings:
    """By judgement. `tests/verbs/test_drivers.py` checks them against a known truth."""

    window_years: float = 1 / 12
    """An effect is the change from this long before to this long after, and at least two periods."""
    least_errors: float = 3
    """An effect is learned if it is this many standard errors from none."""
    least_placebos: int = 8
    least_contrast: float = 0.25
    """Stations are set against each other if this share of a driver's changes is not common to them."""


SETTINGS = DriverSettings()


@dataclass
class Driver:
    """A value holds from its time until the next. Positive values are in logs, so that the effect is an elasticity."""

    name: str
    times: np.ndarray
    values: np.ndarray
    """By time and station, or with one column for all. NaN before a station's first row."""
    in_logs: bool
    effect: float = 0
    error: float = 0
    source: str = "none"

    @classmethod
    def of(cls, table: pl.DataFrame, name: str, network: Network, day_starts: int, in_logs: bool) -> Driver:
        rows = table.drop_nulls(name).sort("time", maintain_order=True)
        times, row = np.unique(moments(rows["time"]), return_inverse=True)
        rows = rows.with_columns(
            pl.Series("row", row),
            *(pl.lit(None, pl.String).alias(key) for key in {"station", "line"} - {*rows.columns}),
        )
        shared = rows.filter(pl.col("station").is_null(), pl.col("line").is_null())
        by_line = (
            rows.filter(pl.col("station").is_null())
            .drop("station")
            .join(network.lines, on="line", maintain_order="left")
        )
        values = np.full((len(times), 1 if len(shared) == len(rows) else len(network)), np.nan)
        values[shared["row"]] = shared[name].to_numpy()[:, None]
        for own in (part for part in (by_line, rows.drop_nulls("station")) if len(part)):
            values[own["row"], network.index(own["station"])] = own[name].to_numpy()
        latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(times))[:, None]))
        values = np.take_along_axis(np.log(values) if in_logs else values, latest, 0)
        return cls(name, times + day_starts * (not (times % DAY).any()), values, in_logs)

    @property
    def timetabled(self) -> bool:
        """Whether it changes within most days, as trains an hour do. Its last week then repeats."""
        return len(self.times) > 7 and np.median(np.diff(self.times)) < DAY

    def mean(self, start: np.ndarray, end: np.ndarray, back_fill: bool = True) -> np.ndarray:
        """By span and station. With `back_fill`, a station's first value also holds before it."""
        if self.timetabled:
            weeks = np.ceil((start - self.times[-1]) / WEEK).clip(0) * WEEK
            start, end = start - weeks, end - weeks
        known = ~np.isnan(self.values)
        values = zeroed(filled(self.values, np.take_along_axis(self.values, known.argmax(0)[None], 0)))
        running = np.vstack([0 * values[:1], np.cumsum(values[:-1] * np.diff(self.times)[:, None], 0)])
        first, last = ((np.searchsorted(self.times, edge, "right") - 1).clip(0) for edge in (start, end - 1))
        low, high = (
            running[row] + values[row] * (edge - self.times[row])[:, None]
            for row, edge in ((first, start), (last, end))
        )
        begun = back_fill | (known[last] & (end > self.times[0])[:, None])
        return np.where(begun, (high - low) / (end - start)[:, None], np.nan)

    def change(self, start: np.ndarray, end: np.ndarray, cutoff: int, planned: Driver | None = None) -> np.ndarray:
        """By span and station, from its value at the cutoff. A scenario's `planned` values hold once they begin."""
        values = self.mean(start, end)
        values = values if planned is None else filled(planned.mean(start, end, back_fill=False), values)
        if not self.timetabled:
            return values - self.mean(np.array([cutoff - 1]), np.array([cutoff]))
        shift = (start - (cutoff - WEEK)) // WEEK * WEEK
        return values - self.mean(start - shift, end - shift)


def driver_names(table: pl.DataFrame | None) -> list[str]:
    return [] if table is None else [name for name in table.columns if name not in LABELS and table[name].count()]


def find_effects(drivers: list[Driver], elasticities: pl.DataFrame | None, history: PeriodCounts) -> None:
    """Set each driver's effect: the user's, or what the history shows beyond the effects of the others."""
    by_key = {name_key(driver.name): driver for driver in drivers}
    for name, value in elasticities.iter_rows() if elasticities is not None else ():
        if (driver := by_key.get(name_key(name))) is None:
            known = f"They are: {some_of([one.name for one in drivers], 12)}." if drivers else "Give --drivers FILE."
            raise OptionError(f"--elasticity {name} is not one of the drivers. {known}")
        driver.effect, driver.source = value, "set"
    periods, free = history.periods, [driver for driver in drivers if driver.source == "none"]
    window = max(2, round(SETTINGS.window_years * periods.per_year))
    if not free or len(periods) < 4 * window + SETTINGS.least_placebos:
        return
    parts = decompose(history.values, periods, history.calendar)
    edges, counts = periods.edges * DAY, _steps(parts.adjusted + parts.season, history, window)
    moves = {}
    for driver in drivers:
        values = np.broadcast_to(driver.mean(edges[:-1], edges[1:]), (len(periods), len(history.network)))
        moves[driver.name] = _steps(np.mean(history.by_series(values), 0) + 0 * parts.adjusted, history, window)
    for driver in free * min(3, len(free)):
        rest = counts - sum(other.effect * moves[other.name] for other in drivers if other is not driver)
        effect, driver.error = _regressed(rest, moves[driver.name], parts.sizes, window)
        driver.effect, driver.source = (
            (effect, "learned") if abs(effect) > SETTINGS.least_errors * driver.error else (0, "none")
        )


def _steps(values: np.ndarray, history: PeriodCounts, window: int) -> np.ndarray:
    """The mean after each period less that before it, less the same at that time of other years."""
    means = np.lib.stride_tricks.sliding_window_view(values, window, 0).mean(-1)
    steps = means[window:] - means[:-window]
    others = time_of_year_overlap(history.periods, len(history.periods))[: len(steps), : len(steps)] * (
        1 - np.eye(len(steps))
    )
    steps = steps - divide(others @ zeroed(steps), others @ ~np.isnan(steps), 0)
    return steps - divide(zeroed(steps).sum(0), (~np.isnan(steps)).sum(0), 0)


def _regressed(counts: np.ndarray, moves: np.ndarray, sizes: np.ndarray, window: int) -> tuple[float, float]:
    """The slope, and its standard error by placebo: the slopes that the same changes get at other times."""
    from scipy.special import ndtr, ndtri, stdtrit

    weight = sizes * ~np.isnan(counts + moves)
    counts, moves = zeroed(counts), zeroed(moves)
    apart = moves - divide((weight * moves).sum(1), weight.sum(1), 0)[:, None]
    if (weight * apart**2).sum() > SETTINGS.least_contrast * (weight * moves**2).sum():
        moves = apart
    if (spread := (weight * moves**2).sum()) < 1e-12:
        return 0, 0
    slope = (weight * moves * counts).sum() / spread
    shifts = np.unique(np.linspace(window, len(counts) - window, 60).astype(int))
    placebos = [(np.roll(weight * moves, shift, 0) * (counts - slope * moves)).sum() / spread for shift in shifts]
    # Windows that overlap say much the same, so the placebos are worth only a few.
    few = stdtrit(len(counts) / (2 * window), ndtr(SETTINGS.least_errors)) / SETTINGS.least_errors
    return float(slope), float(few * np.quantile(np.abs(placebos), 0.8) / ndtri(0.9))
