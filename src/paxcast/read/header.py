"""Finding the header among a sheet's first rows, under any title or preamble."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from paxcast.read.names import KNOWN, bare
from paxcast.read.words import BLANK, qualifier, unit_in

UNNAMED = "unnamed "
NUMBERED = "column_"
"""With its number, the name of a column in a file that has no header."""

_NUMBER = re.compile(r"[-+(<]?[\d.,' ]*\d[)%]?")
_DATE = re.compile(
    r"\d{1,4}[-/.年]\w{1,3}[-/.月]\d{1,4}.*|(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4,6})?|\d\d?:\d\d.*|(?:19|20)\d\d-\d\d"
)


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, list[str]]:
    """The position of the last row before the data, and a distinct name for each column.

    The position is -1 where the data starts at once. There are no names if no row has anything in it.
    """
    rows = [[" ".join(cell[:500].split()) for cell in row] for row in rows]
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        return 0, []
    start = _after_open_meteo(rows)
    widest = max(filled[start:])
    known = [len({bare(cell) for cell in row} & KNOWN) for row in rows]
    named = [
        at for at in range(start, len(rows)) if known[at] >= 2 and filled[at] > widest / 2 and not _is_data(rows, at)
    ]
    if named:
        at = max(named, key=lambda at: (known[at], -at))
    else:
        at = next(at for at in range(start, len(rows)) if filled[at] >= max(0.6 * widest, min(widest, 2)) or (
            filled[at] == widest - 1 and filled[at] and not rows[at][0]
        ))  # fmt: skip
        if _is_data(rows, at) and (known[at] < 2 or any(filled[at + 1 :])):
            return at - 1, [f"{NUMBERED}{number}" for number in range(1, max(map(len, rows[at:])) + 1)]
    lower = _heads_numbers(rows, at + 1)
    at += lower
    names = list(rows[at])
    if at > start and (lower or (filled[at - 1] > 1 and _repeats(names))):
        names = _under(rows[at - 1], names)
    return at, _distinct(names)


def _after_open_meteo(rows: list[list[str]]) -> int:
    """Open-Meteo puts the place, and perhaps one row of current weather, above the table, each with a header."""
    start = next((at + 2 for at, row in enumerate(rows[:-2]) if "utc_offset_seconds" in row), 0)
    tables = [at for at in range(start, len(rows)) if rows[at][:1] == ["time"]] if start else []
    return tables[1] if len(tables) > 1 and tables[1] - tables[0] <= 3 else start


def _shape(cell: str) -> str:
    return (
        "date"
        if _DATE.fullmatch(cell)
        else "number"
        if _NUMBER.fullmatch(cell)
        else "text"
        if bare(cell) not in BLANK
        else ""
    )


def _is_data(rows: list[list[str]], at: int) -> bool:
    """A row that has a date or time where the next has one too. Dates that head a table have numbers under them."""
    below = next((row for row in rows[at + 1 :] if any(row)), rows[at])
    pairs = [(_shape(cell), _shape(other)) for cell, other in zip(rows[at], below, strict=False)]
    return (
        len(pairs) > 1
        and ("date", "date") in pairs
        and all(one == two for one, two in pairs if one and two and "date" in (one, two))
    )


def _heads_numbers(rows: list[list[str]], at: int) -> bool:
    """Whether a row is a second row of headings: it has words where the rows below have numbers."""
    body = [row for row in rows[at + 1 : at + 8] if any(row)]
    if not body or not any(rows[at]) or any(_shape(cell) == "date" for cell in rows[at][:3]):
        return False
    numeric = [
        _shape(cell)
        for place, cell in enumerate(rows[at])
        if cell and sum(place < len(row) and _shape(row[place]) == "number" for row in body) > len(body) / 2
    ]
    unlabelled = not rows[at][0] or bare(rows[at][0]) in KNOWN
    return numeric.count("text") + unlabelled * numeric.count("") > max(len(numeric) / 2, 0 if unlabelled else 1) and (
        unlabelled or _repeats(rows[at])
    )


def _repeats(names: list[str]) -> bool:
    return len(set(filter(None, names))) < sum(map(bool, names))


def _under(upper: Sequence[str], lower: list[str]) -> list[str]:
    """Two header rows as one: a station's name stands once, in a merged cell, over its `in` and `out`."""
    names, group, times = [], "", Counter(lower)
    for top, name in zip([*upper, *[""] * len(lower)], lower, strict=False):
        group = top or group
        if name and top and bare(name) in BLANK and name != "%":
            names.append(top)
        elif name and top and (name[0] in "([%" or (unit_in(f"({name})") and not qualifier(name))):
            names.append(f"{top} ({name.strip('()[]')})")
        else:
            names.append(f"{group} {name}".strip() if name and times[name] > 1 else name or top)
    return names


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for position, name in enumerate(names, 1):
        # Polars takes `*` and `^...$` for patterns, and `#row` is ours.
        name = name.lstrip("^#* ") or f"{UNNAMED}{position}"
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return distinct
