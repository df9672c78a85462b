"""The one family of errors. Each message names the cause and the remedy."""

from __future__ import annotations

import importlib
from types import ModuleType


class PaxcastError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""


class DataError(PaxcastError):
    """A file or table cannot be used as it is."""


class OptionError(PaxcastError):
    """A flag or argument has a value that cannot be used."""


class MissingExtraError(PaxcastError):
    """An optional library is not installed."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}. In the paxcast folder, run: pip install '.[{extra}]'"
        ) from error
