"""The first pass: sorting records, in whatever order they come, into days on disk."""

from __future__ import annotations

import threading
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from paxcast.read.records import NOT_AT_A_GATE, RecordFile
from paxcast.records import format_1
from paxcast.records.key import hash_cards
from paxcast.records.records import ARRAYS, DAY_SECONDS, NAMED, Records, places, united

UNDATED = 0
"""Days count from 1970-01-01, and that day takes the records with no readable time."""
THREADS = min(pl.thread_pool_size(), 4) + 1
"""One more than the cores, to work while another waits on the disk. Each holds a day in memory."""


@dataclass(frozen=True, slots=True)
class Piece:
    """Records of one day from one batch: arrays end to end in a scratch file, less those with one value throughout."""

    path: Path
    start: int
    records: int
    names: tuple[str, ...]
    constants: dict[str, int]
    position: tuple[int, int]


@dataclass
class Split:
    pieces: dict[int, list[Piece]] = field(default_factory=lambda: defaultdict(list))
    set_aside: Counter[str] = field(default_factory=Counter)
    has_exits: bool = False


def split_file(
    file: RecordFile,
    number: int,
    scratch: Path,
    key: bytes,
    former: frozenset[int],
    tickets: bool,
    rows: bool,
    threads: int,
) -> Split:
    """Write one input's records by day. Each attempt has files of its own, so a task can be run again.

    Records of the `former` days are hashed as format 1 did, too. Their `rows` are noted only if wanted.
    """
    split, batches = Split(), enumerate(file.sheet.batches())
    turn, noting, failed = threading.Lock(), threading.Lock(), threading.Event()

    def work(path: Path) -> None:
        with path.open("wb") as sink:
            while not failed.is_set():
                with turn:
                    index, batch = next(batches, (0, None))
                if batch is None:
                    return
                frame = file.normalise(batch, partial(hash_cards, key), tickets=tickets)
                records = Records.of(frame if rows else frame.drop("row"))
                if former and np.isin(records.stamp // DAY_SECONDS, list(former)).any():
                    cards = file.normalise(batch, partial(format_1.hash_cards, key))["card"]
                    records = replace(records, former_card=cards.to_numpy())
                aside = records.kind == NOT_AT_A_GATE
                pieces = write_pieces(records, sink, path, (number, index))
                kinds = np.bincount(records.ticket[aside])
                with noting:
                    for day, piece in pieces.items():
                        split.pieces[day].append(piece)
                    split.set_aside.update({records.names[at]: int(kinds[at]) for at in np.flatnonzero(kinds)})
                    split.has_exits |= bool(((records.destination > 0) & ~aside).any())

    with ThreadPoolExecutor(threads) as pool:
        try:
            for done in as_completed(pool.submit(work, scratch / f"{uuid.uuid4().hex}") for _ in range(threads)):
                done.result()
        finally:
            failed.set()
    return split


def write_pieces(records: Records, sink: IO[bytes], path: Path, position: tuple[int, int]) -> dict[int, Piece]:
    if not len(records):
        return {}
    arrays = {name: getattr(records, name) for name in ARRAYS}
    constants = {name: int(values[0]) for name, values in arrays.items() if values.min() == values.max()}
    constants["file"] = int(position[0])
    varying = [values for name, values in arrays.items() if name not in constants]
    days = (records.stamp // DAY_SECONDS).astype(np.uint16)
    if days.min() != days.max():
        order = np.argsort(days, kind="stable")
        days, varying = days.take(order), [values.take(order) for values in varying]
    edges = [0, *(np.flatnonzero(days[1:] != days[:-1]) + 1).tolist(), len(days)]
    pieces = {}
    for start, end in pairwise(edges):
        pieces[int(days[start])] = Piece(path, sink.tell(), end - start, records.names, constants, position)
        for values in varying:
            sink.write(values[start:end])
    return pieces


def read_pieces(pieces: Sequence[Piece]) -> Records:
    """In the order of the input."""
    names, size = united(list({piece.names for piece in pieces})), sum(piece.records for piece in pieces)
    arrays: dict[str, np.ndarray] = {name: np.zeros(size, kind) for name, kind in ARRAYS.items()}
    at = 0
    for piece in sorted(pieces, key=lambda piece: piece.position):
        stretch = {name: values[at : at + piece.records] for name, values in arrays.items()}
        with piece.path.open("rb") as scratch:
            scratch.seek(piece.start)
            for name, values in stretch.items():
                if name not in piece.constants:
                    if scratch.readinto(values) != values.nbytes:  # type: ignore[arg-type]
                        raise OSError(f"{piece.path} was cut short")
                elif piece.constants[name]:
                    values[:] = piece.constants[name]
        if piece.names != names:
            place = places(piece.names, names)
            for name in NAMED:
                stretch[name][:] = place.take(stretch[name])
        at += piece.records
    return Records(names, **arrays)
