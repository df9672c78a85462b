"""The service's SQLite file. Rows are kept in Arrow blocks, since one at a time cannot keep up with the gates."""

from __future__ import annotations

import json
import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import polars as pl

from paxcast.core.errors import DataError, OptionError

FILE = "paxcast.sqlite"
MIGRATIONS = [
    """
    CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE batches (digest BLOB PRIMARY KEY, received REAL NOT NULL, receipt TEXT NOT NULL) WITHOUT ROWID;
    CREATE INDEX batches_by_age ON batches (received);
    CREATE TABLE records (
        id INTEGER PRIMARY KEY AUTOINCREMENT, received REAL NOT NULL, last INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE TABLE tallies (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, day INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE INDEX tallies_by_day ON tallies (kind, day);
    CREATE TABLE issued (job TEXT, first INTEGER, data BLOB NOT NULL, PRIMARY KEY (job, first));
    CREATE TABLE models (job TEXT PRIMARY KEY, signature TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE alerts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL, alert TEXT NOT NULL, noticed REAL NOT NULL,
        raised TEXT NOT NULL, cleared TEXT, delivered INTEGER NOT NULL DEFAULT 0
    );
    CREATE UNIQUE INDEX active_alerts ON alerts (subject) WHERE cleared IS NULL;
    CREATE INDEX alerts_by_age ON alerts (noticed);
    """,
    """
    DROP TABLE models;
    CREATE TABLE models (
        job TEXT PRIMARY KEY, signature TEXT NOT NULL, model TEXT NOT NULL, settings TEXT NOT NULL,
        learned_until INTEGER NOT NULL, fit BLOB NOT NULL
    );
    CREATE TABLE tables (name TEXT PRIMARY KEY, data BLOB NOT NULL);
    ALTER TABLE batches ADD COLUMN content BLOB;
    DELETE FROM batches WHERE receipt LIKE '%"unknown_station"%';
    INSERT INTO state SELECT 'counted', '{"row": ' || coalesce(max(id), 0) || '}' FROM records;
    INSERT INTO state SELECT 'ledger', member(value, 'ledger') FROM state WHERE name = 'progress';
    INSERT INTO state SELECT 'forgotten', member(value, 'forgotten') FROM state WHERE name = 'progress';
    """,
]
"""The schema's version, in `user_version`, is how many of these have been run."""

KEYS = {
    "flows": ["time", "station"],
    "minutes": ["time", "station"],
    "od": ["time", "origin", "destination"],
    "ended": ["time", "origin", "destination", "exit_time"],
    "given flows": ["time", "station"],
    "given od": ["time", "origin", "destination"],
}
"""The kinds of tally. Those from records add up; of counts that were given, the last one holds."""
_FULL_FSYNC = "fullfsync = ON", "checkpoint_fullfsync = ON"
"""On macOS, a plain fsync stops at the drive's own cache."""


def packed(table: pl.DataFrame) -> bytes:
    return table.write_ipc(None, compression="lz4").getvalue()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.turn = threading.RLock()
        self.failing: str | None = None
        """Why a write failed, until a batch has been written again."""
        self.scrubbed = False
        self._owner = filelock.FileLock(folder / "paxcast.lock", thread_local=False)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._owner.acquire(blocking=False)
            if not (folder / FILE).exists():
                (folder / FILE).touch(mode=0o600)
            self._database = sqlite3.connect(folder / FILE, isolation_level=None, check_same_thread=False)
            self._prepare()
        except filelock.Timeout as error:
            raise OptionError(f"Another service is using --store {folder}. Stop it, or give another folder.") from error
        except OSError as error:
            raise OptionError(f"Cannot use --store {folder}: {error.strerror}. Give a folder to write in.") from error
        except (sqlite3.Error, DataError) as error:
            self._owner.release()
            raise DataError(f"Cannot open {folder / FILE}: {error}. Restore it, or give another --store.") from error

    def _prepare(self) -> None:
        version = self.rows("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise DataError(f"it has schema {version}, from a later paxcast, and this one reads {len(MIGRATIONS)}")
        if 0 < version < len(MIGRATIONS):
            logging.getLogger("paxcast").info("The store is from an earlier paxcast, so its model is fitted again.")
        # FULL makes a commit wait for the disk. secure_delete overwrites the hashes of cards once they are forgotten.
        for setting in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", *_FULL_FSYNC):
            self.rows(f"PRAGMA {setting}")
        # SQLite's own JSON functions are built in only from 3.38.
        self._database.create_function("member", 2, lambda text, key: json.dumps(json.loads(text)[key]))
        for done, script in enumerate(MIGRATIONS[version:], version + 1):
            self._database.executescript(f"BEGIN; {script} PRAGMA user_version = {done}; COMMIT;")

    def close(self) -> None:
        with self.turn:
            self._database.close()
        self._owner.release()

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self.turn:
            return self._database.execute(query, values).fetchall()

    def insert(self, query: str, *values: Any) -> int:
        """Returns the new row's id."""
        with self.turn:
            return self._database.execute(query, values).lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """On disk when the block ends, or not at all."""
        with self.turn:
            try:
                with self._database:
                    self._database.execute("BEGIN IMMEDIATE")
                    yield
            except sqlite3.Error as error:
                self.failing = str(error)
                raise

    def get(self, name: str, default: Any = None) -> Any:
        found = self.rows("SELECT value FROM state WHERE name = ?", name)
        return json.loads(found[0][0]) if found else default

    def put(self, name: str, value: Any) -> None:
        self.rows("REPLACE INTO state VALUES (?, ?)", name, json.dumps(value))

    def table(self, name: str) -> pl.DataFrame | None:
        found = self.rows("SELECT data FROM tables WHERE name = ?", name)
        return pl.read_ipc(found[0][0]) if found else None

    def put_table(self, name: str, table: pl.DataFrame | None) -> None:
        if table is None:
            self.rows("DELETE FROM tables WHERE name = ?", name)
        else:
            self.rows("REPLACE INTO tables VALUES (?, ?)", name, packed(table))

    def scrub(self) -> None:
        """The log holds old pages until it is cut back, which cannot be done while another program reads the file."""
        with self.turn:
            ((patience,),) = self.rows("PRAGMA busy_timeout")
            self.rows("PRAGMA busy_timeout = 0")
            self.scrubbed = False
            try:
                self.scrubbed = not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                self.rows(f"PRAGMA busy_timeout = {patience}")
