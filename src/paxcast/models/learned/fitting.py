"""How the network learns from examples: the forecasts that it is asked for, their loss, and the optimiser."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from paxcast.models.learned.day import DayInputs
from paxcast.models.learned.examples import Examples
from paxcast.models.learned.running import horizon
from paxcast.models.learned.settings import FEATURES, INPUTS, LOSS, QUANTILES, STATE, WIDTH
from paxcast.models.learned.torch_network import Network, noise

Batch = dict[str, Tensor]
Questions = tuple[np.ndarray, np.ndarray]
"""For each forecast: how many of today's slots have ended, and the target's slot."""


def as_batch(examples: Examples, rows: np.ndarray | slice, device: torch.device | None = None) -> Batch:
    return {name: torch.from_numpy(part[rows]).to(device).float() for name, part in examples.items()}


def some_questions(slots: int, random: np.random.Generator) -> Questions:
    """Every slot from the one before, and about as many again from further back, the start of the day included."""
    third = -(-slots // 3)
    targets = np.concatenate([np.arange(slots), random.integers(slots, size=3 * third)])
    back = [np.zeros(slots, int), random.integers(1, INPUTS.leads, third), random.integers(slots // 2 + 1, size=third)]
    return (targets - np.concatenate([*back, np.full(third, slots)])).clip(0), targets


def forecasts(network: Network, batch: Batch, questions: Questions) -> tuple[Tensor, Tensor, Tensor]:
    """By series and question: the mean and quantiles, the encoder's own guess, and the count.

    Examples of a later day hold their own cutoff, so there every slot is asked for once.
    """
    hidden, usual = network.encoder(*(batch[name] for name in DayInputs.__dataclass_fields__))
    expected, actual, width = batch["expected"], batch["actual"], int(batch["width"][0])
    series, slots = usual.shape
    if "seen" not in batch:
        known = batch["known"].cpu().numpy()
        when = torch.from_numpy(horizon(known, np.zeros_like(known), width)).to(usual.device)
        running, when = (part[:, None].expand(-1, slots, -1) for part in (batch["running"], when))
        state, leads = usual.new_zeros(series, slots, STATE), usual.new_zeros(series, slots, FEATURES["leads"])
        return network.head(hidden, usual, expected, state, running, leads, when), usual, actual
    start = usual.new_zeros(series, WIDTH)
    of_slots = (batch[name] for name in ("seen", "observed", "running", "leads"))
    states = network.reader(hidden, usual, expected, *of_slots, start, start)[0]
    known, targets = questions
    ahead = targets - known + 1
    last, target, lead, begun, near, when = (
        torch.from_numpy(part).to(usual.device)
        for part in (
            (known - 1).clip(0),
            targets,
            (known - 1).clip(0) * INPUTS.leads + (ahead - 1).clip(max=INPUTS.leads - 1),
            (known > 0)[:, None],
            ((known > 0) & (ahead <= INPUTS.leads))[:, None],
            horizon(known, ahead, width),
        )
    )
    hidden, usual, expected, actual = (part.index_select(1, target) for part in (hidden, usual, expected, actual))
    state, running = (part.index_select(1, last) * begun for part in (states, batch["running"]))
    leads = batch["leads"].flatten(1, 2).index_select(1, lead) * near
    return network.head(hidden, usual, expected, state, running, leads, when.expand(series, -1, -1)), usual, actual


def loss(network: Network, batch: Batch, questions: Questions) -> Tensor:
    """Pinball loss in passengers, over each series' noise: near to what WMAPE measures, and fair between cities."""
    found, usual, actual = forecasts(network, batch, questions)
    levels, weights = found.new_tensor(QUANTILES), found.new_tensor(LOSS.quantiles)
    errors = actual[..., None] - found[..., 1:]
    pinball = (errors * (levels - (errors < 0).float())) @ weights
    # A squared error over the forecast's own spread has the mean as its best answer, and bounded pull on odd days.
    spread = (found[..., -2] - found[..., 2]).detach() + 1
    squared = nn.functional.huber_loss((found[..., 0] - actual) / spread, torch.zeros_like(actual), "none", 3) * spread
    total = pinball + LOSS.mean * squared + LOSS.encoder * (usual - actual).abs()
    scale = noise(torch.maximum(batch["expected"].mean(1), batch["actual"].mean(1) / 3))[:, None]
    return (total * (actual >= 0) / scale).mean()


def random_loss(network: Network, examples: Examples, random: np.random.Generator) -> Tensor:
    series, slots = examples["expected"].shape
    # A series' own layers cost about as much as four of its slots.
    rows = random.integers(series, size=max(1, LOSS.cells // (slots + 4)))
    return loss(network, as_batch(examples, rows, next(network.parameters()).device), some_questions(slots, random))


class Optimiser:
    """Muon (Jordan and others, 2024) for the hidden layers, and AdamW for the rest.

    PyTorch's own Muon works in bfloat16, which most laptops have to emulate.
    """

    def __init__(self, network: Network, learning_rate: float, weight_decay: float) -> None:
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        named = dict(network.named_parameters())
        outputs = ("gates", "spread", "scores")
        self.hidden = [part for name, part in named.items() if part.ndim == 2 and not any(o in name for o in outputs)]
        self.rest = [part for part in named.values() if not any(part is other for other in self.hidden)]
        self.adam = torch.optim.AdamW(self.rest, betas=(0.9, 0.99), weight_decay=0, fused=True)
        self.momenta = [torch.zeros_like(part) for part in self.hidden]

    def step(self, error: Tensor, progress: float) -> None:
        """The rate rises over the first 2% of the training, and falls to nothing by its end."""
        parameters = [*self.hidden, *self.rest]
        for part in parameters:
            part.grad = None
        error.backward()
        if not nn.utils.clip_grad_norm_(parameters, 1, foreach=True).isfinite():
            return
        rate = self.learning_rate * min(progress / 0.02 + 0.01, 1, (1 - progress) / 0.8)
        self.adam.param_groups[0]["lr"] = rate / 2
        self.adam.step()
        with torch.no_grad():
            for part, momentum in zip(self.hidden, self.momenta, strict=True):
                if part.grad is not None:
                    update = _orthogonal(part.grad.lerp(momentum.lerp_(part.grad, 0.05), 0.95))
                    part.mul_(1 - rate * self.weight_decay).sub_(update, alpha=0.2 * rate * max(part.shape) ** 0.5)


def _orthogonal(matrix: Tensor, coefficients: Iterable[float] = (3.4445, -4.775, 2.0315)) -> Tensor:
    """Newton-Schulz steps towards the nearest matrix whose singular values are all one."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    first, second, third = coefficients
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=second, alpha=third), matrix, beta=first)
    return matrix
