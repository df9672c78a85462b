"""Finding the columns or series that are only the sum of others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from paxcast.read.names import bare
from paxcast.read.settings import SETTINGS
from paxcast.read.words import SUBTOTAL, TOTAL, side_in

_ROWS = 400
_MOST_UNKNOWNS = 30


def called_total(name: str) -> bool:
    return SUBTOTAL.within(name) or bare(name) in TOTAL


def find_sums(names: Sequence[str], figures: np.ndarray) -> dict[str, list[str]]:
    """Each sum with its parts, none of which is a sum itself. `figures` has a row for each name."""
    figures = np.nan_to_num(figures[:, :: max(figures.shape[1] // _ROWS, 1)], posinf=0, neginf=0)
    sizes, sides = figures.sum(1), np.array([side_in(name)[0] or "" for name in names])
    is_part, sums = np.ones(len(names), bool), {}
    # The smallest first, so that subtotals are out of the way when the grand total is tried.
    for at in np.lexsort(([called_total(name) for name in names], sizes)):
        if sizes[at] <= 0:
            continue
        named = called_total(names[at])
        for parts in _candidates(at, figures, sizes, is_part, sides, named):
            if adds_up(figures[at], figures[parts], named):
                sums[names[at]], is_part[at] = [names[part] for part in np.sort(parts)], False
                break
    return sums


def _candidates(
    at: int, figures: np.ndarray, sizes: np.ndarray, is_part: np.ndarray, sides: np.ndarray, named: bool
) -> Iterator[np.ndarray]:
    """All the others, those of its direction, a run on either side of it, and any few that fit."""
    others = np.flatnonzero(is_part)
    others = others[others != at]
    alike = others[sides[others] == sides[at]]
    groups = [others, alike]
    for run in (alike[alike > at], alike[alike < at][::-1]):
        if len(run):
            miss = np.abs(np.cumsum(sizes[run]) - sizes[at])
            groups.append(run[: len(run) - miss[::-1].argmin()])
    yield from (group for group in groups if abs(sizes[group].sum() - sizes[at]) <= 0.25 * sizes[at])
    smaller = others[(sizes[others] > 0) & (sizes[others] < sizes[at])]
    if 2 <= len(smaller) <= figures.shape[1] / 2 and len(sizes) <= _MOST_UNKNOWNS:
        yield smaller[np.linalg.lstsq(figures[smaller].T, figures[at])[0].round() == 1]


def adds_up(total: np.ndarray, parts: np.ndarray, named: bool) -> bool:
    """A name lets a total be a little off. With none, the match must be exact and no accident of proportion."""
    summed = parts.sum(0)
    rows = (total != 0) | (summed != 0)
    if not rows.any() or not len(parts):
        return False
    whole = (total % 1 == 0).all()
    slack = SETTINGS.sum_tolerance * np.abs(total) if named else 1e-6 if whole else 1e-3 * np.abs(total)
    if (np.abs(summed - total) <= slack)[rows].mean() < SETTINGS.sum_rows:
        return False
    if named:
        return True
    largest = parts[parts.sum(1).argmax()]
    unrounded = np.abs(largest - total * largest.sum() / total.sum()) > np.maximum(
        whole, SETTINGS.sum_tolerance / 2 * largest
    )
    return len(np.unique(largest[unrounded])) >= SETTINGS.sum_evidence
