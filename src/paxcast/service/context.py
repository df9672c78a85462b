"""The context tables of a running service: those of its files, and those that were sent in their place."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from paxcast.core.context_kinds import CONTEXT_KINDS
from paxcast.core.errors import DataError
from paxcast.service.store import Store

KINDS = (*CONTEXT_KINDS, "adjust")


class ContextSources:
    """Whichever changed last holds, the file or the table that was sent."""

    def __init__(self, store: Store, given: Mapping[str, Any]) -> None:
        self.store = store
        self._paths = {kind: paths for kind in KINDS if (paths := _paths(given.get(kind)))}
        self.files = {kind: given[kind] for kind in self._paths}
        self._read = self._seen = self._stats()

    def _stats(self) -> dict[str, list[tuple[int, int] | None]]:
        return {kind: list(map(_stat, paths)) for kind, paths in self._paths.items()}

    def changed_files(self) -> list[str]:
        """The kinds whose files have changed, and then stayed as they are since this was last asked."""
        before, self._seen = self._seen, self._stats()
        changed = [kind for kind, stat in self._seen.items() if stat == before[kind] != self._read[kind]]
        self._read = self._read | {kind: self._seen[kind] for kind in changed}
        return changed

    def sent(self) -> dict[str, pl.DataFrame]:
        """The tables that were sent, but for those whose files have changed since."""
        digests: dict[str, str] = self.store.get("context", {})
        tables = {kind: self.store.table(kind) for kind, digest in digests.items() if digest == self._digest(kind)}
        return {kind: table for kind, table in tables.items() if table is not None}

    def keep(self, sent: Mapping[str, pl.DataFrame]) -> None:
        digests = {kind: self._digest(kind) for kind in sent}
        with self.store.transaction():
            for kind in KINDS:
                self.store.put_table(kind, sent.get(kind))
            self.store.put("context", digests)

    def _digest(self, kind: str) -> str:
        contents = (path.read_bytes() for path in self._paths.get(kind, ()) if path.is_file())
        return hashlib.sha256(b"".join(contents)).hexdigest()


def with_rows(kind: str, table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Sending the same rows again changes nothing."""
    if kind == "stations" and len(table):
        table = table.join(rows, on="station", how="anti")
    return pl.concat([table, rows], how="diagonal_relaxed").unique(maintain_order=True)


def row_ids(table: pl.DataFrame) -> list[str]:
    """They follow from the rows' content, so one still means the same row after another has been added."""
    filled = ([(name, str(cell)) for name, cell in row.items() if cell is not None] for row in table.to_dicts())
    return [hashlib.sha256(repr(cells).encode()).hexdigest()[:16] for cells in filled]


def without_row(table: pl.DataFrame, row_id: str) -> pl.DataFrame:
    if row_id not in (ids := row_ids(table)):
        raise DataError("That row is not in the table. It may have been taken out already.")
    return table.filter(pl.Series(ids) != row_id)


def _paths(source: Any) -> list[Path]:
    """None unless all of the source is files that can be read again, as a pipe cannot."""
    each = source if isinstance(source, list | tuple) else [source]
    paths = [Path(one).expanduser() for one in each if isinstance(one, str | os.PathLike)]
    return paths if len(paths) == len(each) and all(path.is_file() for path in paths) else []


def _stat(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size
