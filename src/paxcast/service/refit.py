"""The nightly refit. It runs as a process of its own, at the lowest priority, so that answers do not wait for it."""

from __future__ import annotations

import io
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from paxcast.core.calendar import Calendar
from paxcast.core.clock import ServiceClock
from paxcast.core.context import Context
from paxcast.core.counts import Counts
from paxcast.core.errors import DataError, PaxcastError
from paxcast.core.network import Network
from paxcast.core.past import Past
from paxcast.core.steps import steps_from
from paxcast.forecasting.forecaster import Forecaster
from paxcast.forecasting.widened import Widened
from paxcast.models.arrays import mean
from paxcast.models.registry import make_model
from paxcast.storage.archive import read_archive, write_archive

TRIAL_CELLS = 4_000_000
_START = f"""
import os, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
if hasattr(os, "nice"):
    os.nice(19)
import {__name__} as refit
refit.main()
"""
"""The priority drops before the libraries load. Ctrl+C is for the service, which then ends this."""


@dataclass
class Fitted:
    forecaster: Forecaster
    until: int
    """It has learned from the counts before this time."""


def dumped(content: dict[str, Any]) -> bytes:
    write_archive(buffer := io.BytesIO(), content, packed=False)
    return buffer.getvalue()


def loaded(data: bytes) -> dict[str, Any]:
    own = (Fitted, Past, Counts, ServiceClock, Context, Network, Calendar)
    return read_archive(io.BytesIO(data), "The store's model", own)


def challenge(past: Past, old: Fitted, max_steps: int) -> dict[str, Any]:
    """Fit anew without the last whole day, and try both models on it. The new one is `fitted` only if no worse."""
    clock, days = past.clock, past.days_with_counts
    start = max(clock.start_of(int(days[-1])), old.until)
    first, end = int(clock.position(start)), (int(days[-1]) + 1) * clock.slots
    cutoffs = clock.time(clock.open_positions(first, end))
    if not len(cutoffs):
        return {"outcome": "kept the old model: there are no new counts to try a new one on"}
    steps = steps_from(clock, cutoffs[:: -(-len(cutoffs) * max_steps * past.counts.series // TRIAL_CELLS)], max_steps)
    steps = steps[steps.target < end]
    name, tuned = old.forecaster.name, old.forecaster.model
    model, tuned = make_model(name, past.counts.pairs), tuned.model if isinstance(tuned, Widened) else tuned
    vars(model).update({key: value for key, value in vars(tuned).items() if key == "settings"})
    new = Forecaster.fit(name, past.until(start), max_steps, model)
    actual = past.counts.at(steps.target)
    before, after = (
        float(mean(np.abs(each.forecast(past, steps, 90).median - actual).ravel())) for each in (old.forecaster, new)
    )
    errors = f"MAE on {clock.date(int(days[-1]))} was {after:.2f}, against {before:.2f} for the old one"
    if not after <= before:
        return {"outcome": f"kept the old model: the new one's {errors}"}
    return {"outcome": f"took the new model: its {errors}", "fitted": Fitted(new, start)}


class Refit:
    """`result` gets what `challenge` gives for each job."""

    def __init__(self, pasts: dict[str, Past], models: dict[str, Fitted], max_steps: int) -> None:
        task = dumped({"pasts": pasts, "models": models, "reach": max_steps})
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads,
        )
        self.result: Future[dict[str, Any]] = Future()
        threading.Thread(target=self._exchange, args=(task,), daemon=True).start()

    def _exchange(self, task: bytes) -> None:
        try:
            with self.process as process:
                assert process.stdin and process.stdout
                process.stdin.write(len(task).to_bytes(8))
                process.stdin.write(task)
                process.stdin.flush()
                answer = process.stdout.read()
            if not answer:
                raise DataError(f"its process ended with status {process.returncode}")
            self.result.set_result(loaded(answer))
        except (OSError, PaxcastError) as error:
            self.result.set_exception(error)


def main() -> None:
    # A library that prints must not write into the answer.
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    task = loaded(sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(8))))
    # The pipe closes when the service ends, however it ends.
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    results = {}
    for job, past in task["pasts"].items():
        try:
            results[job] = challenge(past, task["models"][job], task["reach"])
        except PaxcastError as error:
            results[job] = {"outcome": f"kept the old model: {error}"}
    with answer:
        answer.write(dumped(results))
