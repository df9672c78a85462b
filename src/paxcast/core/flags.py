"""A keyword that is also a flag and a config entry."""

from __future__ import annotations

from typing import Any, NamedTuple, get_type_hints

Source = Any
"""A path, a folder, a pattern, a list of those, or a Polars or pandas frame."""


class Flag(NamedTuple):
    metavar: str | None
    help: str


def flags_of(keywords: type) -> dict[str, Flag]:
    """From a TypedDict whose entries are each annotated with their flag."""
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(keywords, include_extras=True).items()}
