"""Refusals that end with the flags for the likeliest reading."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from paxcast.core.errors import DataError
from paxcast.read.options import ReadOptions

Result = TypeVar("Result")
_MOST_QUESTIONS = 6


class Question(DataError):
    """A file can be read in more than one way. `answer` is the likeliest, as fields of `ReadOptions`."""

    def __init__(self, doubt: str, **answer: Any) -> None:
        super().__init__(doubt)
        self.doubt, self.answer = doubt, answer

    def __str__(self) -> str:
        return f"{self.doubt} For the likeliest reading, add: {as_flags(self.answer)}"


def as_flags(answer: Mapping[str, Any]) -> str:
    words = []
    for name, value in answer.items():
        flag = "column" if name == "columns" else name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            for each in [f"{key}={item}" for key, item in value.items()] if isinstance(value, Mapping) else [value]:
                words.append(f"--{flag} {each if each.replace('=', '').isalnum() else shlex.quote(each)}")
    return " ".join(words)


def asking_once(read: Callable[[ReadOptions], Result], reading: ReadOptions) -> Result:
    """Read, or refuse with every question at once: each answer is tried, to see whether it leads to another."""
    doubts: list[str] = []
    answers: dict[str, Any] = {}
    while len(doubts) < _MOST_QUESTIONS:
        try:
            result = read(replace(reading, **_joined({name: getattr(reading, name) for name in answers}, answers)))
        except Question as question:
            if question.doubt in doubts:
                break
            doubts.append(question.doubt)
            answers = _joined(answers, question.answer)
        except DataError as error:
            if not doubts:
                raise
            doubts.append(f"Then: {error}")
            break
        else:
            if not doubts:
                return result
            break
    sentences = dict.fromkeys(re.split(r"(?<=\.) (?=It has no header)|\n", "\n".join(doubts)))
    raise Question(" ".join(sentences), **answers)


def _joined(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    merged = {
        name: {**earlier[name], **later[name]} for name in ("columns", "where") if name in earlier and name in later
    }
    return {**earlier, **later, **merged}
