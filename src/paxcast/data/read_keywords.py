"""The options that say how to read a file. This imports nothing heavy, since `--help` lists them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict

from paxcast.core.flags import Flag, flags_of

if TYPE_CHECKING:
    from paxcast.read import ReadOptions


class ReadKeywords(TypedDict, total=False):
    """Answers to what a file cannot say for itself. Each is also a flag: `entry_code` is `--entry-code`."""

    column: Annotated[
        Mapping[str, str] | Sequence[str],
        Flag("PLAIN=NAME", "Name a column, like station=站名. Repeats.", repeats=True),
    ]
    timezone: Annotated[str, Flag("ZONE", "The city's zone, for clock changes and stamps with an offset.")]
    dates: Annotated[str, Flag("day-first|month-first", "How to read 03/04/2024.")]
    decimal: Annotated[str, Flag("point|comma", "The decimal mark, where 1.234 is unclear.")]
    sheet: Annotated[str, Flag("NAME", "Read only this sheet of a workbook.")]
    encoding: Annotated[str, Flag("NAME", "The text's encoding, if not UTF, GB18030 or Western.")]
    counters: Annotated[bool, Flag(None, "Whether the figures are running gate counters.")]
    entry_code: Annotated[str, Flag("CODES", "What the direction column calls an entry, like 1 or 21,23.")]
    exit_code: Annotated[str, Flag("CODES", "What it calls an exit.")]


READ_FLAGS = flags_of(ReadKeywords)


def read_options(options: ReadKeywords) -> ReadOptions:
    from paxcast.read import ReadOptions, parse_columns

    named = options.get("column") or {}
    columns = dict(named) if isinstance(named, Mapping) else parse_columns([named] if isinstance(named, str) else named)
    return ReadOptions(columns, **{name: options.get(name) for name in READ_FLAGS.keys() - {"column"}})  # type: ignore[arg-type]
