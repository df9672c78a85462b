"""Telling a record that has been seen before, by a 64-bit fingerprint."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from paxcast.read.records import TRIP

Fingerprints = NDArray[np.uint64]

_EXIT_BITS = np.uint64(0xFFF)
"""A trip's fingerprint keeps these for its exit, so that a trip exported while under way finds its finished self."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


def under_way() -> pl.Expr:
    """A trip's row that has an entry and nothing of an exit."""
    no_exit = pl.col("exit_time").is_null() & pl.col("destination").is_null()
    return (pl.col("kind") == TRIP) & no_exit & pl.col("entry_time").is_not_null() & ~pl.col("anonymous")


def fingerprints(records: pl.DataFrame) -> Fingerprints:
    """Equal for records with the same card, stations and times, and unrelated for a card's other records.

    Two people without cards may leave equal rows, so those differ by their order within their file.
    """
    entry = _stir(_stir(_bits(records["entry_time"]) + _name_bits(records["origin"])) ^ _bits(records["card"]))
    rest = _bits(records["exit_time"]) + _name_bits(records["destination"]) + records["kind"].to_numpy()
    whole = _stir(_stir(rest) ^ entry)
    if records["anonymous"].any():
        at = records["anonymous"].arg_true()
        order = records[at].select(pl.int_range(pl.len(), dtype=pl.UInt64).over("file", "card")).to_series()
        whole[at.to_numpy()] += _stir(order.to_numpy(writable=True))
    trip = (records["kind"] == TRIP) & records["entry_time"].is_not_null() & ~records["anonymous"]
    if trip.any():
        exit_bits = np.maximum(whole & _EXIT_BITS, 1) * ~records.select(under_way()).to_series().to_numpy()
        np.copyto(whole, (entry & ~_EXIT_BITS) | exit_bits, where=trip.to_numpy())
    return whole


def _bits(values: pl.Series) -> Fingerprints:
    return values.to_physical().fill_null(0).to_numpy().view(np.uint64)


def _name_bits(names: pl.Series) -> Fingerprints:
    """A Categorical's codes differ from run to run; its names' hashes do not."""
    distinct = names.unique().drop_nulls()
    codes = distinct.to_physical().to_numpy()
    hashes = np.zeros(int(codes.max(initial=0)) + 2, np.uint64)
    hashes[codes] = distinct.cast(pl.String).hash(0).to_numpy()
    return hashes.take(names.to_physical().fill_null(len(hashes) - 1).to_numpy())


def _stir(bits: Fingerprints) -> Fingerprints:
    bits *= _ODD
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    return bits


def is_among(prints: Fingerprints, ordered: Fingerprints) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(prints), bool)
    return pl.Series(prints).is_in(pl.Series(ordered).implode()).to_numpy()


def repeats(prints: Fingerprints) -> tuple[NDArray[np.bool_], Fingerprints]:
    """Which fingerprints repeat an earlier one, and the distinct ones in order."""
    ordered = np.sort(prints)
    again = np.append(False, ordered[1:] == ordered[:-1])[: len(prints)]
    # Few records repeat, so only those whose leading bits match a repeated one are looked at closely.
    bits = np.uint64(min(max(len(prints).bit_length(), 1), 26))
    suspect = np.zeros(1 << int(bits), bool)
    suspect[ordered[again] >> (64 - bits)] = True
    at = np.flatnonzero(suspect.take((prints >> (64 - bits)).view(np.int64)))
    repeated = np.zeros(len(prints), bool)
    repeated[at] = ~pl.Series(prints[at]).is_first_distinct().to_numpy()
    return repeated, ordered[~again]


def since_finished(prints: Fingerprints, ordered: Fingerprints) -> NDArray[np.bool_]:
    """For trips under way, whether `ordered` holds the same entry with an exit."""
    return ordered.searchsorted(prints | _EXIT_BITS, "right") > ordered.searchsorted(prints, "right")
