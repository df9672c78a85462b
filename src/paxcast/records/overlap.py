"""Whether two files' equal rows without a card are one passenger exported twice, or two passengers at two gates."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from paxcast.core.errors import DataError
from paxcast.records.duplicates import among
from paxcast.records.manifest import Export
from paxcast.records.records import Records, date_of
from paxcast.records.settings import SETTINGS


class _Rows(NamedTuple):
    """A file's different rows without a card, by fingerprint, and the fingerprints of its others."""

    fingerprint: np.ndarray
    copies: np.ndarray
    stamp: np.ndarray
    station: np.ndarray
    carded: np.ndarray


def origins(records: Records, exports: Sequence[Export], day: int, answer: str | None) -> np.ndarray:
    """A number for each export, equal for exports of the same gates. A record's `file` is its export's place."""
    numbers = np.arange(len(exports))
    if len(exports) < 2 or not records.anonymous.any():
        return numbers
    order = np.argsort(records.file, kind="stable")
    by_file = np.split(order, np.searchsorted(records.file[order], numbers[1:]))
    rows = {at: _rows(records, own) for at, own in enumerate(by_file) if records.anonymous[own].any()}
    stations = {at: set(own.station.tolist()) for at, own in rows.items()}
    for one, other in combinations(rows, 2):
        if numbers[one] == numbers[other] or stations[one].isdisjoint(stations[other]):
            continue
        earlier, later = exports[one], exports[other]
        same_name = bool(earlier.name) and earlier.name == later.name
        said = later.overlap or _evident(rows[one], rows[other], same_name) or answer
        if said is None:
            raise DataError(
                f"{earlier.name or 'One table'} and {later.name or 'another'} have the same rows on {date_of(day)}, "
                "and no cards to tell by. Give paxcast ingest --overlap same if they are two exports of the same "
                "gates, or --overlap separate if they are of different gates."
            )
        if said == "same":
            numbers[numbers == numbers[other]] = numbers[one]
    return numbers


def _rows(records: Records, own: np.ndarray) -> _Rows:
    at, carded = own[records.anonymous[own]], own[~records.anonymous[own]]
    prints, first, copies = np.unique(records.fingerprint[at], return_index=True, return_counts=True)
    origin, destination = records.origin[at[first]], records.destination[at[first]]
    station = np.where(origin > 0, origin, destination)
    return _Rows(prints, copies, records.stamp[at[first]], station, records.fingerprint[carded])


def _evident(one: _Rows, other: _Rows, same_name: bool) -> str | None:
    """Two exports of the same gates agree row for row, at the stations and in the hours that both cover."""
    _, here, there = np.intersect1d(one.fingerprint, other.fingerprint, assume_unique=True, return_indices=True)
    if not len(here):
        return "separate"
    if len(among(one.carded, other.carded)):
        return "same"
    start, end = max(one.stamp.min(), other.stamp.min()), min(one.stamp.max(), other.stamp.max())
    # An export may be cut in the middle of its first or last stamp, so those count only if there are no others.
    cut = int(any(((each.stamp > start) & (each.stamp < end)).any() for each in (one, other)))
    common = [
        (each.stamp >= start + cut) & (each.stamp <= end - cut) & np.isin(each.station, second.station)
        for each, second in ((one, other), (other, one))
    ]
    matching = common[0][here]
    matched = np.minimum(one.copies[here], other.copies[there])[matching].sum()
    fewer, more = sorted([one.copies[common[0]].sum(), other.copies[common[1]].sum()])
    to_the_second = np.count_nonzero(one.stamp[here][matching] % 60) >= SETTINGS.telling_rows
    if matched >= SETTINGS.alike_share * more:
        return "same" if to_the_second or (same_name and cut) else None
    # One may be a later export, with records that came in late.
    return None if to_the_second and matched >= SETTINGS.alike_share * fewer else "separate"
