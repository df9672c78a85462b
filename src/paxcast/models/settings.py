"""The settings of the boosted and neural models, by name: what may be set, and where tuning looks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, is_dataclass, replace
from typing import Any, NamedTuple

from paxcast.core.errors import OptionError
from paxcast.models.base import Model

Settings = dict[str, Any]


@dataclass
class Training:
    epochs: int = 30
    """The cap."""
    patience: int = 6
    """Epochs without a better validation loss, after which training stops."""
    units: int = 32
    learning_rate: float = 0.005
    weight_decay: float = 0.02
    seed: int = 0


class Range(NamedTuple):
    kind: type
    least: float
    most: float
    searched: tuple[float, float] | None = None
    """Tuning looks between these, on a scale of logs."""


RANGES = {
    "rounds": Range(int, 1, 100_000, (80, 600)),
    "learning_rate": Range(float, 1e-6, 1),
    "num_leaves": Range(int, 2, 4096, (8, 255)),
    "min_data_in_leaf": Range(int, 1, 10**6, (10, 500)),
    "feature_fraction": Range(float, 0.01, 1, (0.25, 1)),
    "lambda_l2": Range(float, 0, 10**6, (1, 1000)),
    "epochs": Range(int, 1, 100_000),
    "patience": Range(int, 1, 100_000),
    "units": Range(int, 2, 2048, (16, 96)),
    "weight_decay": Range(float, 0, 10, (0.001, 0.5)),
    "updates": Range(int, 0, 10**6, (50, 1000)),
    "step_size": Range(float, 1e-6, 0.1, (1e-4, 2e-3)),
    "rehearsals": Range(int, 1, 10_000),
    "seed": Range(int, 0, 2**31),
}


def _groups(model: Model) -> dict[str | None, Any]:
    """`model.settings` is one dataclass, or several by name."""
    own = getattr(model, "settings", {})
    return {None: own} if is_dataclass(own) else own


def settings_of(model: Model) -> Settings:
    """Where several groups have a setting, the first one's."""
    found: Settings = {}
    for group in _groups(model).values():
        found = asdict(group) | found
    return {name: value for name, value in found.items() if name in RANGES}


def search_space(model: Model) -> dict[str, tuple[float, float]]:
    own = settings_of(model)
    space = {name: searched for name in own if (searched := RANGES[name].searched)}
    # Trees and networks learn at very different rates, so each is searched around its own.
    return space | ({"learning_rate": (rate / 4, min(1, 3 * rate))} if (rate := own.get("learning_rate")) else {})


def configure(model: Model, name: str, given: Mapping[str, Any]) -> Model:
    own = settings_of(model)
    for key, value in given.items():
        if key not in own:
            known = f"It has: {', '.join(own)}." if own else "It has none."
            remedy = "Take it out of the settings, or run --tune without them."
            raise OptionError(f"{name} has no setting {key!r}. {known} {remedy}")
        kind, least, most, _ = RANGES[key]
        if type(value) not in (int, kind) or not least <= value <= most:
            number = "a whole number" if kind is int else "a number"
            raise OptionError(f"{key} = {value!r} is not possible for {name}. Give {number} from {least} to {most}.")
    if given:
        groups = {
            part: replace(group, **{key: value for key, value in given.items() if hasattr(group, key)})
            for part, group in _groups(model).items()
        }
        model.settings = groups.get(None, groups)  # type: ignore[attr-defined]
    return model
