"""The one training loop."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from paxcast.core.progress import progress
from paxcast.models.settings import Training

Weights = dict[str, np.ndarray]
Loss = Callable[[nn.Module, np.random.Generator], Tensor]
"""A network's loss on one batch, drawn with the generator."""
Net = TypeVar("Net", bound=nn.Module)

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_VALIDATION_SHARE = 0.3
_SEEDING = threading.Lock()


def tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(DEVICE)


def built(make: Callable[[], Net], seed: int = 0, weights: Weights | None = None) -> Net:
    """A network with seeded first weights, or with those given. The caller's own random state is left alone."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = make()
    if weights:
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network.to(DEVICE).eval()


def train(
    network: nn.Module, loss: Loss, validation: Loss | None, batches: int, settings: Training
) -> tuple[Weights, list[float]]:
    """Adam, for `batches` batches an epoch. Returns the weights of the best epoch, and each epoch's validation loss.

    The gradient of an absolute error does not shrink near the optimum, so a running mean of the weights is kept.
    """
    random = np.random.default_rng(settings.seed)
    optimiser = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.epochs * batches)
    averaged = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 2 / max(batches, 4)), use_buffers=True)
    best, errors = _weights(network), []
    with progress("Training", settings.epochs) as advance, torch.backends.cudnn.flags(True, deterministic=True):
        for epoch in range(settings.epochs):
            network.train()
            for _ in range(batches):
                descend(optimiser, loss(network, random))
                schedule.step()
                averaged.update_parameters(network)
            if validation:
                same = np.random.default_rng(0)
                with torch.no_grad():
                    draws = range(max(1, int(_VALIDATION_SHARE * batches)))
                    errors.append(float(np.mean([validation(averaged.eval(), same).item() for _ in draws])))
            since_best = epoch - int(np.argmin(errors)) if errors else 0
            if not since_best:
                best = _weights(averaged.module)
            elif since_best >= settings.patience:
                break
            advance()
    return best, errors


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0)
    optimiser.step()


def epochs_table(errors: list[float]) -> pl.DataFrame:
    return pl.DataFrame({"validation_loss": errors}, {"validation_loss": pl.Float64}).with_row_index("epoch", 1)


def _weights(network: nn.Module) -> Weights:
    return {name: values.cpu().numpy().copy() for name, values in network.state_dict().items()}
