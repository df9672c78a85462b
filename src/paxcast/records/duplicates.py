"""Telling a record that has been seen before, by its fingerprint."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from paxcast.records.records import EXIT_BITS, Records


def told_apart(records: Records) -> Records:
    return replace(records, fingerprint=records.fingerprint + records.copy_number)


def is_among(prints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return pl.Series(prints).is_in(pl.Series(seen).implode()).to_numpy() if len(seen) else np.zeros(len(prints), bool)


def duplicates(records: Records, seen: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Which records repeat another; and the fingerprints of these and of earlier records, `seen`, in order."""
    prints = records.fingerprint
    ordered = np.sort(prints)
    again = np.append(False, ordered[1:] == ordered[:-1])[: len(prints)]
    # Few records repeat, so only those whose leading bits match a repeated one are looked at closely.
    bits = min(max(int(again.sum()).bit_length() + 5, 1), 28)
    suspect, shift = np.zeros(1 << bits, bool), np.uint64(64 - bits)
    suspect[ordered[again] >> shift] = True
    at = np.flatnonzero(suspect.take((prints >> shift).view(np.int64)))
    repeated = np.zeros(len(prints), bool)
    repeated[at] = ~pl.Series(prints[at]).is_first_distinct().to_numpy()
    ordered = ordered[~again]
    if seen is not None and len(seen):
        ordered = np.sort(np.concatenate([seen, ordered]))
    return repeated | since_finished(records, ordered), ordered


def since_finished(records: Records, seen: np.ndarray) -> np.ndarray:
    """Trips under way for which `seen` holds the same entry with an exit."""
    finished = records.under_way
    prints = records.fingerprint[finished]
    finished[finished] = seen.searchsorted(prints | EXIT_BITS, "right") > seen.searchsorted(prints, "right")
    return finished
