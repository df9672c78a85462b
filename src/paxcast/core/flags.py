"""A keyword that is also a flag. This imports nothing heavy, since `--help` lists them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

Source = Any
"""A path, a folder, a pattern, a list of those, or a Polars or pandas frame."""
Job = Literal["stations", "od", "annual"]
Kind = Job | Literal["periods"]
"""Counts by week or month are a kind of their own, whichever their job."""
BY_SLOT: tuple[Kind, ...] = ("stations", "od")
COUNTS: tuple[Kind, ...] = (*BY_SLOT, "periods")


@dataclass(frozen=True)
class Flag:
    metavar: str | None
    """None for a switch."""
    help: str
    jobs: tuple[Kind, ...] = (*COUNTS, "annual")
    """The kinds of data that it applies to. With any other it is refused."""
    repeats: bool = False
    type: Any = str


def flags_of(keywords: type) -> dict[str, Flag]:
    """From a TypedDict whose entries are each annotated with their flag."""
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(keywords, include_extras=True).items()}


def dashed(keyword: str) -> str:
    return "--" + {"start": "from", "end": "to"}.get(keyword, keyword).replace("_", "-")
