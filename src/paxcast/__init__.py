"""Calibrated passenger forecasts for public transport, from fare records or counts."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from paxcast.core.errors import DataError, MissingExtraError, OptionError, PaxcastError

if TYPE_CHECKING:
    from paxcast.core.forecast import Forecast
    from paxcast.service.replay import replay
    from paxcast.service.run import serve
    from paxcast.verbs.backtest import backtest
    from paxcast.verbs.demo import demo
    from paxcast.verbs.explore import explore
    from paxcast.verbs.fit import fit
    from paxcast.verbs.forecast import forecast
    from paxcast.verbs.ingest import ingest

__all__ = [
    "DataError",
    "Forecast",
    "MissingExtraError",
    "OptionError",
    "PaxcastError",
    "backtest",
    "demo",
    "explore",
    "fit",
    "forecast",
    "ingest",
    "replay",
    "serve",
]


class _Package(ModuleType):
    """Imports each verb when it is first used, so that `paxcast --help` answers at once."""

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'paxcast' has no attribute {name!r}")
        home = {"Forecast": "core.forecast", "replay": "service.replay", "serve": "service.run"}.get(
            name, f"verbs.{name}"
        )
        return getattr(importlib.import_module(f"paxcast.{home}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the folder `ingest` must not hide the verb.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
