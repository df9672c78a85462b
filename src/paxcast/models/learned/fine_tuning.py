"""Trains the shipped network further on one city's days, and runs the result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from paxcast.core.progress import tracked
from paxcast.models.expected_day.expected import Expectations
from paxcast.models.learned.examples import Examples, day_examples, joined
from paxcast.models.learned.fitting import Optimiser, random_loss
from paxcast.models.learned.runtime import WEIGHTS, Runtime
from paxcast.models.learned.settings import FineTuning
from paxcast.models.learned.torch_network import Network


def loaded(weights: Mapping[str, np.ndarray]) -> Network:
    with torch.random.fork_rng():
        network = Network()
    network.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
    return network.eval()


@contextmanager
def _one_thread() -> Iterator[None]:
    """The layers are too small to share out, and the result then does not depend on the machine's cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def torch_runtime(weights: Mapping[str, np.ndarray]) -> Runtime:
    network = loaded(weights)

    def run(part: str, inputs: Mapping[str, np.ndarray]) -> Sequence[np.ndarray]:
        with torch.no_grad(), _one_thread():
            outputs = getattr(network, part)(**{name: torch.from_numpy(values) for name, values in inputs.items()})
        return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

    return run


def city_examples(expectations: Expectations, max_steps: int, settings: FineTuning) -> list[Examples]:
    """Of the same day and of later ones: half from the latest days, and half from any."""
    history, random = expectations.history, np.random.default_rng(settings.seed)
    counts, counted, slots = history.counts, history.counted, history.clock.slots
    days, half = counted[min(3, len(counted) // 2) :], settings.days // 2
    days = np.append(random.permutation(days[:-half])[:half], days[-half:])
    series, found = max(1, settings.cells // (slots * max(1, len(days)))), {}  # type: ignore[var-annotated]
    for today in tracked(days.tolist(), "Reading the past"):
        reach = max_steps // slots if slots == 1 or max_steps > slots else 0
        later = np.intersect1d(today + random.integers(1, reach + 1, 2), counted).tolist() if reach else []
        for examples in day_examples(expectations, [today, *later], counts.day(today), counts.values, series, random):
            found.setdefault("seen" in examples, []).append(examples)
    return [joined(examples) for examples in found.values()]


def fine_tuned(groups: Sequence[Examples], settings: FineTuning) -> dict[str, np.ndarray]:
    """Nothing, where there are no examples."""
    if not groups:
        return {}
    with np.load(WEIGHTS / "network.npz") as weights:
        network = loaded(weights).train()
    optimiser, random = Optimiser(network, settings.step_size, 0), np.random.default_rng(settings.seed)
    with _one_thread(), torch.random.fork_rng():
        torch.manual_seed(settings.seed)
        for update in tracked(range(settings.updates), "Fitting the network to the city"):
            optimiser.step(random_loss(network, groups[update % len(groups)], random), update / settings.updates)
    return {name: values.numpy() for name, values in network.state_dict().items()}
