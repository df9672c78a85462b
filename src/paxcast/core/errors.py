"""The one family of errors. Each message names the cause and the remedy."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from types import ModuleType


class PaxcastError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""

    def __init__(self, message: str) -> None:
        # A database's address may be given where a file is due, and be quoted back.
        super().__init__(re.sub(r"(?<=:/)(/?[^\s:/@]*:)\S+(?=@)|(?<=password=)[^\s&]+", r"\1***", message))


class DataError(PaxcastError):
    """A file or table cannot be used as it is."""


class OptionError(PaxcastError):
    """A flag or argument has a value that cannot be used."""


class MissingExtraError(PaxcastError):
    """An optional library is not installed."""


class LeakError(PaxcastError):
    """A model's forecasts depend on what was not known when they were made."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}. In the paxcast folder, run: pip install '.[{extra}]'"
        ) from error


def some_of(names: Sequence[object], most: int = 5) -> str:
    """A list short enough for a message."""
    listed = ", ".join(map(str, names[:most]))
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed
