"""One ARIMA for each series, on its departures from the usual day."""

from __future__ import annotations

import warnings

import numpy as np

from paxcast.core.past import Past
from paxcast.core.progress import tracked
from paxcast.core.steps import Steps
from paxcast.models.base import Model
from paxcast.models.windows import DEPARTURE, Scale, Windows, in_parts

AR, MA = 2, 1
MEMORY = 32
"""The slots before a cutoff from which its errors are worked out."""
_MOST_SLOTS = 2000


class Arima(Model):
    """StatsForecast estimates the coefficients. All series and cutoffs are then forecast at once, from those alone."""

    def fit(self, past: Past, max_steps: int) -> None:
        self.scale, clock = Scale.of(past, past.days_with_counts), past.clock
        end = clock.start_of(past.today) + past.delay
        last = Steps(clock, np.array([end]), np.array([past.today * clock.slots]), np.ones(1, int))
        length = int(np.clip(2e7 // past.counts.series, 100, _MOST_SLOTS))
        history = Windows.of(past, last, self.scale, length).recent[..., DEPARTURE]
        self.coefficients = np.array([estimate(series) for series in tracked(history.T, "Fitting each series")])

    def fit_and_validate(self, past: Past, max_steps: int, steps: Steps) -> np.ndarray:
        """A few more days hardly move three coefficients, and would double the cost."""
        self.fit(past.until(past.clock.start_of(int(steps.day.min()))), max_steps)
        return self.predict(past, steps)

    def predict(self, past: Past, steps: Steps) -> np.ndarray:
        forecasts = []
        for part in in_parts(past, steps):
            windows = Windows.of(past, part, self.scale, MEMORY)
            served = past.clock.open_positions(0, int(part.target.max()) + 1)
            last = windows.positions[windows.places[:, -1]]
            ahead = np.searchsorted(served, part.target, "right") - np.searchsorted(served, last, "right")
            moves = np.ascontiguousarray(windows.recent[..., DEPARTURE])
            forecasts.append(windows.passengers(extend(self.coefficients, moves, windows.places, ahead)))
        return np.vstack(forecasts)

    def seconds(self, past: Past, steps: Steps) -> float:
        return 0.005 * past.counts.series


def estimate(series: np.ndarray) -> np.ndarray:
    """The AR, then the MA coefficients, by conditional sum of squares. Zeros if they would make forecasts explode."""
    from statsforecast.arima import arima

    if np.count_nonzero(series) >= 10:
        with warnings.catch_warnings(action="ignore"):
            try:
                fitted = arima(series.astype(float), (AR, 0, MA), include_mean=False, method="CSS")
            except (ValueError, RuntimeError):
                return np.zeros(AR + MA)
        found = np.array(list(fitted["coef"].values()))
        polynomials = ([1, *-found[:AR]], [1, *found[AR:]])
        if np.isfinite(found).all() and all((np.abs(np.roots(part)) < 1).all() for part in polynomials):
            return found
    return np.zeros(AR + MA)


def extend(coefficients: np.ndarray, values: np.ndarray, places: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """By row and series, the forecast that many slots `ahead` of the row's `places` in `values`."""
    # The last values and then the last errors, each newest first, as the coefficients are.
    state = [np.zeros((len(places), len(coefficients)), np.float32)] * (AR + MA)
    weights, forecast = coefficients.T.astype(np.float32), np.zeros_like(state[0])
    for slot in range(places.shape[1] + int(ahead.max())):
        expected = sum((weight * part for weight, part in zip(weights, state, strict=True)), np.zeros_like(forecast))
        value = values[places[:, slot]] if slot < places.shape[1] else expected
        state = [value, *state[: AR - 1], value - expected, *state[AR:-1]]
        due = ahead == slot - places.shape[1] + 1
        forecast[due] = expected[due]
    return forecast
