"""Finding the header among a sheet's first rows, under any title or preamble."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from paxcast.read.names import KNOWN, bare

UNNAMED = "unnamed "


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, list[str]]:
    """The header's position, and a distinct name for each column. No names, if no row has anything in it."""
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        return 0, []
    # Open-Meteo puts the place, with a header of its own, above the table.
    start = next((at + 2 for at, row in enumerate(rows[:-2]) if "utc_offset_seconds" in row), 0)
    widest = max(filled[start:])
    known = [len({bare(cell) for cell in row} & KNOWN) for row in rows]
    named = [at for at in range(start, len(rows)) if known[at] >= 2 and filled[at] > widest / 2]
    if named:
        at = max(named, key=lambda at: (known[at], -at))
    else:
        at = next(at for at in range(start, len(rows)) if filled[at] >= max(0.6 * widest, min(widest, 2)) or (
            filled[at] == widest - 1 and filled[at] and not rows[at][0]
        ))  # fmt: skip
    names = list(rows[at])
    if at and filled[at - 1] > 1 and _repeats(names):
        names = _under(rows[at - 1], names)
    return at, _distinct(names)


def _repeats(names: list[str]) -> bool:
    return len(set(filter(None, names))) < sum(map(bool, names))


def _under(upper: Sequence[str], lower: list[str]) -> list[str]:
    """Two header rows as one: a station's name stands once, in a merged cell, over its `in` and `out`."""
    names, group, times = [], "", Counter(lower)
    for top, name in zip([*upper, *[""] * len(lower)], lower, strict=False):
        group = top or group
        names.append(f"{group} {name}" if name and times[name] > 1 else name or top)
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
