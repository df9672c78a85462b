"""The options that are written NAME=VALUE: elasticities, and steps in demand."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from paxcast.core.errors import OptionError

Assignments = str | Sequence[str] | Mapping[Any, Any] | None
"""`NAME=VALUE`, several of those, or a dict."""

LARGEST_ELASTICITY = 5
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?(?<=\d)(?:e[+-]?\d+)?"


@dataclass(frozen=True)
class Step:
    """A lasting change in demand, from the start of a year on."""

    year: int
    percent: float = 0
    passengers: float = 0

    def __str__(self) -> str:
        return f"{f'{self.percent:+g}%' if self.percent else f'{self.passengers:+,.10g} passengers'} from {self.year}"


def parse_elasticities(given: Assignments) -> dict[str, float]:
    found: dict[str, float] = {}
    for name, text in _assignments(given, "--elasticity", "fare=-0.3"):
        if not re.fullmatch(f"[+-]?{_NUMBER}", text) or abs(value := float(text.replace(",", ""))) > LARGEST_ELASTICITY:
            raise OptionError(
                f"--elasticity {name}={text} is not possible. Give the percent change in passengers for a rise of 1%, "
                f"from -{LARGEST_ELASTICITY} to {LARGEST_ELASTICITY}, like fare=-0.3."
            )
        if found.setdefault(name, value) != value:
            raise OptionError(f"--elasticity gives {name} two values. Keep one.")
    return found


def parse_steps(given: Assignments) -> list[Step]:
    steps = []
    for year, text in _assignments(given, "--step", "2030=+15%"):
        # A small bare number, such as 1.15, could be a factor, a percent or millions of passengers.
        if not re.fullmatch(r"\d{4}", year) or not re.fullmatch(
            f"[+-]?{_NUMBER} ?%|[+-]{_NUMBER}|\\d{{3,}}(\\.\\d+)?", text
        ):
            raise OptionError(
                f"--step {year}={text} is not clear. Write 2030=+15% for a share, or 2030=+2000000 for passengers."
            )
        size = float(text.replace(",", "").rstrip("% "))
        if not math.isfinite(size) or (text.endswith("%") and size < -100):
            raise OptionError(f"--step {year}={text} is not possible. Give a change of -100% or more.")
        steps.append(Step(int(year), percent=size) if text.endswith("%") else Step(int(year), passengers=size))
    return steps


def _assignments(given: Assignments, flag: str, example: str) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        given = [f"{name}={value}" for name, value in given.items()]
    texts = [given] if isinstance(given, str) else given or []
    parts = [part for text in texts for part in re.split(r"(?<=[\d%]),\s*(?!\d{3}\b)(?=[^=,]+=)", str(text))]
    if wrong := [part for part in parts if not part.rpartition("=")[0].strip()]:
        raise OptionError(f"{flag} {wrong[0]} needs both sides of an equals sign. Write it like {example}.")
    pairs = (part.replace("−", "-").rpartition("=") for part in parts)
    return [(name.strip(), value.strip()) for name, _, value in pairs]
