"""What `model` takes: a name, a file, a fitted Forecaster, or the user's own model."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from pkgutil import resolve_name

from paxcast.core.errors import OptionError
from paxcast.forecasting.spec import ModelSpec
from paxcast.models.annual.base import AnnualModel
from paxcast.models.base import Model
from paxcast.models.registry import ANNUAL_MODELS, MODELS
from paxcast.verbs.forecaster import Forecaster

Choice = str | os.PathLike[str] | Forecaster | Model | type[Model] | type[AnnualModel]
Choices = Choice | Sequence[Choice] | Mapping[str, Choice]


def choose(model: Choice) -> ModelSpec | Forecaster:
    if isinstance(model, str) and re.fullmatch(r"[\w.]{2,}:\w+", model) and not Path(model).exists():
        model = _imported(model)
    if isinstance(model, str) and (
        model in MODELS | ANNUAL_MODELS or not (Path(model).is_file() or {*"./"} & {*model})
    ):
        return ModelSpec(model)
    if isinstance(model, str | os.PathLike):
        return Forecaster.load(model)
    if isinstance(model, Forecaster):
        return model
    kind = model if isinstance(model, type) else type(model)
    if not issubclass(kind, Model | AnnualModel):
        raise OptionError(f"A {kind.__name__} is not one model. Give a name, a file or a subclass of paxcast.Model.")
    return ModelSpec(kind.__name__, own=model)


def unfitted(model: Choice) -> ModelSpec:
    if isinstance(chosen := choose(model), Forecaster):
        raise OptionError(f"{chosen.label} is fitted already. Give the name of a model, such as {chosen.name}.")
    return chosen


def choose_all(models: Choices) -> dict[str, ModelSpec | Forecaster]:
    """By label. One that is given twice counts once, and two that share a name stay two."""
    if isinstance(models, Mapping):
        return {str(label): choose(model) for label, model in models.items()}
    given = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    apart = (re.split(r"\s*,\s*", one) if isinstance(one, str) and not Path(one).exists() else [one] for one in given)
    distinct = {Path(one).resolve() if isinstance(one, str | os.PathLike) else id(one): one for one in chain(*apart)}
    chosen: dict[str, ModelSpec | Forecaster] = {}
    for model in map(choose, distinct.values()):
        name = model.name if isinstance(model, ModelSpec) else model.label
        chosen[next(one for one in chain([name], (f"{name} ({n})" for n in count(2))) if one not in chosen)] = model
    return chosen


def _imported(name: str) -> Choice:
    # The paxcast command, unlike python itself, does not look in the current folder.
    sys.path += [] if str(Path.cwd()) in sys.path else [str(Path.cwd())]
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise OptionError(f"Cannot import --model {name}: {error}. Write it like package.module:Class.") from error
