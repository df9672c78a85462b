"""Joining a card's entry to its exit."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

import numpy as np

from paxcast.read.records import TAP
from paxcast.records.records import DAY_SECONDS, Records

SECOND_TAP = 255
"""The `kind` of an exit that has been joined to its entry."""


def pair(records: Records, longest_ride: timedelta, duplicate: np.ndarray | None = None) -> tuple[Records, np.ndarray]:
    """Where a card's entry is followed by its exit, give both records the whole trip. The rest are unchanged.

    Taps further apart than `longest_ride` are joined only within a day. Also returns which taps are open:
    alone, but with no other tap of their card in the way, so that their other half may yet turn up.
    """
    pairable = (records.kind == TAP) & ~records.anonymous & (records.stamp > 0)
    if duplicate is not None:
        pairable &= ~duplicate
    if not pairable.any():
        return records, pairable
    # At one moment an exit comes before an entry: a change of lines, where stamps are to the minute.
    placed = (records.origin | records.destination) > 0
    moment = records.stamp.astype(np.int64) * 4 + (records.entry_time > 0) * np.uint8(2) + placed
    # The station breaks any tie that is left, so that the order of the rows never does.
    bits = len(records.names).bit_length()
    moment = moment << bits | (records.origin | records.destination)
    order, same_card, moment = _by_card(records.card, moment, np.flatnonzero(pairable))
    moment >>= bits
    state = moment.astype(np.uint8) & 3
    enters, placed = state >= 2, state & 1 > 0

    near = same_card & (np.diff(moment >> 2) <= longest_ride.total_seconds())
    joined = (near | (same_card & (np.diff((moment >> 2) // DAY_SECONDS) == 0))) & (state[:-1] == 3) & (state[1:] == 1)
    taken = np.append(joined, False) | np.append(False, joined)
    blocked = (enters & np.append(near, False)) | (~enters & np.append(False, near))
    is_open = np.zeros(len(records), bool)
    is_open[order[placed & ~taken & ~blocked]] = True

    at = np.flatnonzero(joined)
    entries, exits = order.take(at), order.take(at + 1)
    first, second = np.arange(len(records)), np.arange(len(records))
    first[exits], second[entries] = entries, exits
    kind = records.kind.copy()
    kind[exits] = SECOND_TAP
    whole = {name: getattr(records, name).take(first) for name in ("origin", "entry_time", "ticket")}
    whole |= {name: getattr(records, name).take(second) for name in ("destination", "exit_time")}
    return replace(records, kind=kind, **whole), is_open


def _by_card(cards: np.ndarray, moments: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`rows` by card and moment; whether each has the card of the next; and their moments in that order.

    Sorting plain numbers is several times faster than sorting positions, so each row's position rides in the last
    bits of its card's hash.
    """
    mask = np.uint64((1 << len(cards).bit_length()) - 1)
    packed = (cards.take(rows) & ~mask) | rows.view(np.uint64)
    packed.sort()
    order = (packed & mask).view(np.int64)
    card, moment = cards.take(order), moments.take(order)
    # Each card's taps are together now, but for the rare cards whose leading bits are equal.
    together = (packed[1:] ^ packed[:-1]) <= mask
    group = np.cumsum(np.append(False, ~together))
    earliest = int(moment.min())
    if (span := int(moment.max()) - earliest + 1) * len(rows) < 2**63:
        within = np.argsort(group * span + (moment - earliest), kind="stable")
    else:
        within = np.lexsort((moment, group))
    same_card = together
    if len(mixed := group[1:][together & (card[1:] != card[:-1])]):
        at = np.flatnonzero(np.isin(group, mixed))
        within[at] = at[np.lexsort((moment[at], card[at], group[at]))]
        card = card.take(within)
        same_card = card[1:] == card[:-1]
    return order.take(within), same_card, moment.take(within)
