"""The one table from name to model."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, NamedTuple

from paxcast.core.errors import OptionError, import_extra

if TYPE_CHECKING:
    from paxcast.models.base import Model


class Entry(NamedTuple):
    description: str
    stations: str | None = None
    """The class for entries and exits, as `module:Name` under `paxcast.models`."""
    od: str | None = None
    extra: tuple[str, str] | None = None
    """The optional library that it needs, and the extra that installs it."""


MODELS = {
    "default": Entry("The expected day times a learned correction.", "default.model:Default", "od.model:Shares"),
    "usual-day": Entry("The mean of the last days of the same kind.", "baselines:UsualDay", "baselines:UsualDay"),
    "last-week": Entry("The same slot a week before.", "baselines:LastWeek", "baselines:LastWeek"),
}


def make_model(name: str, pairs: bool, **settings: Any) -> Model:
    able = {known: path for known, entry in MODELS.items() if (path := entry.od if pairs else entry.stations)}
    if name not in able:
        job = "OD" if pairs else "entries and exits"
        raise OptionError(f"There is no model {name!r} for {job}. Choose from: {', '.join(able)}.")
    if extra := MODELS[name].extra:
        import_extra(*extra, f"--model {name}")
    module, _, kind = able[name].partition(":")
    return getattr(importlib.import_module(f"paxcast.models.{module}"), kind)(**settings)
