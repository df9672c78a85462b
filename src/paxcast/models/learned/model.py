"""The default model of entries and exits."""

from __future__ import annotations

import zlib
from contextlib import AbstractContextManager
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from paxcast.core.errors import import_extra
from paxcast.core.past import Past
from paxcast.core.progress import tracked
from paxcast.core.steps import Steps
from paxcast.models.base import QuantileModel
from paxcast.models.expected_day.expected import Expectations, Responses, learn_responses
from paxcast.models.learned.outlook import Outlook
from paxcast.models.learned.runtime import WEIGHTS, Runtime, shipped
from paxcast.models.learned.settings import QUANTILES, FineTuning

_LAST_OUTLOOK: WeakKeyDictionary[Default, tuple[Past, int, Outlook]] = WeakKeyDictionary()
"""With the past that it was made from, and the checksum of its whole days."""


class Default(QuantileModel):
    """The expected day, corrected by a network that was trained on many cities. As a rule it learns nothing more."""

    levels = QUANTILES
    any_stations = follows_months = True

    def __init__(self, settings: FineTuning | None = None) -> None:
        super().__init__()
        self.settings = settings or FineTuning()
        self.responses = Responses()
        self.weights: dict[str, np.ndarray] = {}
        """The network's, where it was fitted to the city."""

    def fit(self, past: Past, max_steps: int) -> None:
        self.responses, self.weights = learn_responses(past), {}
        _LAST_OUTLOOK.pop(self, None)
        days = len(past.days_with_counts)
        few = f"With {days} days of history, the kinds of day not yet seen are guessed from those that were."
        self.notes = [few] if days < 6 else []
        if self.settings.updates:
            import_extra("torch", "neural", "Fitting the default to the city")
            from paxcast.models.learned.fine_tuning import city_examples, fine_tuned

            self.weights = fine_tuned(
                city_examples(Expectations(past, self.responses), max_steps, self.settings), self.settings
            )

    def quantiles(self, past: Past, steps: Steps) -> np.ndarray:
        expectations, slots = Expectations(past, self.responses), past.clock.slots
        found = np.empty((1 + len(QUANTILES), len(steps), past.counts.series), np.float32)
        with one_blas_thread():
            for today, rows in tracked(steps.by_today(), "Forecasting"):
                own = steps[rows]
                positions = np.arange(today * slots, own.known.max())
                # Only a forecast from one cutoff in the day is likely to be followed by one from the next.
                checksum = _checksum(past, today) if len(positions) and np.ptp(steps.cutoff) == 0 else None
                outlook = self._carried(past, today, checksum) or Outlook(expectations, today, self._runtime())
                # The network sees the day without its weather, whose effect is the city's own.
                outlook.see(past.counts.at(positions) / expectations.weather(positions)[:, None])
                found[:, rows] = outlook.forecast(own) * expectations.weather(own.target, own.cutoff)[:, None]
                if checksum is not None:
                    _LAST_OUTLOOK[self] = past, checksum, outlook
        return found

    def reasons(self, past: Past, steps: Steps) -> dict[str, np.ndarray]:
        return Expectations(past, self.responses).reasons(steps)

    def details(self) -> dict[str, pl.DataFrame]:
        return {"importance": pl.read_csv(WEIGHTS / "importance.csv")}

    def _runtime(self) -> Runtime:
        if not self.weights:
            return shipped
        from paxcast.models.learned.fine_tuning import torch_runtime

        return torch_runtime(self.weights)

    def _carried(self, past: Past, today: int, checksum: int | None) -> Outlook | None:
        """The last forecast's outlook, if all that it rests on is unchanged. Taking it keeps other threads off it."""
        if (last := _LAST_OUTLOOK.pop(self, None)) is None:
            return None
        before, its_checksum, outlook = last
        same = all(
            getattr(past.context, part) is getattr(before.context, part) for part in ("calendar", "events", "network")
        )
        same &= past.clock is before.clock and np.array_equal(past.counts.closed, before.counts.closed)
        return outlook if same and (today, checksum) == (outlook.today, its_checksum) else None


def _checksum(past: Past, today: int) -> int:
    return zlib.crc32(np.ascontiguousarray(past.counts.values[:today]).data)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """The products here are small, and BLAS threads spin while they wait, which stalls a busy machine."""
    return _libraries().limit(limits=1, user_api="blas")
