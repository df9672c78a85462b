"""The default model with a few small networks in the place of its trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from paxcast.models.arrays import noise, zeroed
from paxcast.models.default.features import CONDITIONS, Features
from paxcast.models.default.model import Default
from paxcast.models.default.peers import Peers
from paxcast.models.default.training_set import TrainingSet
from paxcast.models.neural.departures import RAW, SERIES, RawOutlook
from paxcast.models.neural.training import DEVICE, Loss, Weights, built, tensor, train
from paxcast.models.settings import Training
from paxcast.models.trees import as_matrix

MEMBERS, EMBEDDING = 4, 8
BATCH, MOST_BATCHES = 1024, 300
_ROWS_AT_ONCE = 8192


class Committee(nn.Module):
    """Several gated perceptrons, side by side in one tensor. Each has a straight-line part, and knows the series."""

    def __init__(self, features: int, series: int, units: int) -> None:
        super().__init__()
        self.series = nn.Parameter(0.1 * torch.randn(MEMBERS, series, EMBEDDING))
        shapes = ((features + EMBEDDING, units), (units, 2 * units), (units, 1), (features, 1))
        self.weights = nn.ParameterList((2 * torch.rand(MEMBERS, *shape) - 1) / shape[0] ** 0.5 for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(MEMBERS, 1, shape[1]) for shape in shapes)
        self.weights[3].data *= 0.1

    def forward(self, features: Tensor, series: Tensor) -> Tensor:
        """Inputs and result run by member and row."""

        def layer(index: int, inputs: Tensor) -> Tensor:
            return torch.baddbmm(self.biases[index], inputs, self.weights[index])

        own = self.series.gather(1, series[..., None].expand(-1, -1, EMBEDDING))
        hidden = nn.functional.silu(layer(0, torch.cat([features, own], -1)))
        return (layer(2, nn.functional.glu(layer(1, hidden))) + layer(3, features))[..., 0]


@dataclass
class NetworkCorrection:
    """Stands in for the default's `Correction`. Inside, everything is in units of the count's noise."""

    names: list[str]
    peers: Peers | None
    series: int
    units: int
    centre: np.ndarray
    spread: np.ndarray
    weights: Weights
    strength: float = 1.0

    def change(self, features: Features, chosen: np.ndarray) -> np.ndarray:
        matrix = as_matrix(features, self.names, chosen)
        expected = _expected(self.names, matrix)
        parts = zip(*(part.split(_ROWS_AT_ONCE) for part in self.inputs(matrix)), strict=True)
        with torch.no_grad():
            guesses = [self._network(*(one.expand(MEMBERS, *one.shape) for one in part)).mean(0) for part in parts]
        return self.strength * torch.cat(guesses).cpu().numpy() * noise(expected) / (expected + 5)

    def inputs(self, matrix: np.ndarray) -> tuple[Tensor, Tensor]:
        standard = ((_in_noise(self.names, matrix) - self.centre) / self.spread).clip(-6, 6)
        return tensor(standard), tensor(matrix[:, self.names.index(SERIES)]).long()

    def build(self, seed: int = 0) -> Committee:
        return built(lambda: Committee(len(self.names), self.series, self.units), seed, self.weights)

    @cached_property
    def _network(self) -> Committee:
        return self.build()


def _expected(names: list[str], matrix: np.ndarray) -> np.ndarray:
    return np.expm1(matrix[:, names.index("expected count")])


def _in_noise(names: list[str], matrix: np.ndarray) -> np.ndarray:
    expected, values = _expected(names, matrix), zeroed(matrix)
    ratios = [name not in CONDITIONS and not name.startswith(RAW) for name in names]
    values[:, ratios] *= ((expected + 10) / noise(expected))[:, None]
    values[:, names.index(SERIES)] = 0
    return values


class Perceptron(Default):
    outlook = RawOutlook
    rows = 700_000

    def __init__(self, training: Training, series: int) -> None:
        super().__init__()
        self.training, self.series = training, series

    def details(self) -> dict[str, pl.DataFrame]:
        return {}

    def _grow(  # type: ignore[override]
        self, training_set: TrainingSet, max_steps: str, held_out: np.ndarray
    ) -> tuple[NetworkCorrection, NetworkCorrection]:
        """Train until the error on the `held_out` rows stops falling, then for as long again on all the rows."""
        settings, scale = self.training, noise(training_set.expected)
        sample = _in_noise(training_set.names, training_set.matrix[:: len(scale) // 50_000 + 1])
        # A feature that never varied has taught nothing, so it must not count later.
        spread = np.where(sample.std(0) > 1e-4, sample.std(0), np.inf)
        early = NetworkCorrection(
            training_set.names, training_set.peers, self.series, settings.units, sample.mean(0), spread, {}
        )
        features, series = early.inputs(training_set.matrix)
        truth, weight = (
            tensor((training_set.actual - training_set.expected) / scale),
            tensor(scale * training_set.weight),
        )
        weight /= weight.mean()

        def loss_on(among: np.ndarray) -> Loss:
            rows = np.flatnonzero(among)

            def loss(network: nn.Module, random: np.random.Generator) -> Tensor:
                drawn = torch.from_numpy(random.choice(rows, (MEMBERS, BATCH))).to(DEVICE)
                error = network(nn.functional.embedding(drawn, features), series[drawn]) - truth[drawn]
                return ((error * error + 0.1).sqrt() * weight[drawn]).mean()

            return loss

        batches = int(np.clip(len(scale) // BATCH, 5, MOST_BATCHES))
        if held_out.any() and not held_out.all():
            early.weights, errors = train(
                early.build(settings.seed), loss_on(~held_out), loss_on(held_out), batches, settings
            )
            settings = replace(settings, epochs=int(np.argmin(errors)) + 1, seed=settings.seed + 1)
        weights, _ = train(early.build(settings.seed), loss_on(np.ones_like(held_out)), None, batches, settings)
        return replace(early, weights=early.weights or weights), replace(early, weights=weights)
