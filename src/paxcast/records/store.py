"""An ingested folder's private state: counts by day, in files that never change, and a list of the current ones.

A run writes its new outputs and list into a staging folder. Renaming that to `ready` commits the run; its files are
then moved into place, by this run or, after a crash, by whoever opens the folder next.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from paxcast.core.errors import DataError, OptionError
from paxcast.read.sheets import INGESTED
from paxcast.records.rules import Rules

OUTPUTS = ("flows.parquet", "od.parquet", "flows_by_ticket.parquet", "cleaning.json")
MANIFEST = "manifest.json"

# The manifest's keys, which never change, and the attributes that hold their values.
_LENGTHS = {"every": "every", "shortest_ride": "shortest_ride", "longest_ride": "longest_ride"}
_LISTS = {"service_hours": "service_hours", "stations": "stations", "exclude_ticket": "exclude_ticket"}
_RULES = {**_LENGTHS, **_LISTS, "by_ticket": "by_ticket", "timezone": "timezone"}
_PART = {"tables": "tables", "ledger": "ledger", "first": "first", "last": "last"}
_DAY = {"waiting": "waiting", "seen": "seen", "key_check": "key_check", "first": "first", "last": "last"}
_DAY |= {"format_1_seen": "former_seen", "format_1_key_check": "former_check"}


@dataclass(frozen=True)
class Part:
    """The counts of some of a day's records. `first` and `last` span the gate passages that it is complete for."""

    tables: dict[str, str]
    ledger: dict[str, int]
    first: int | None
    last: int | None


@dataclass(frozen=True)
class Day:
    parts: list[Part] = field(default_factory=list)
    settled: Part | None = None
    """The counts of the `waiting` records, made anew when the day or a neighbour gains records."""
    waiting: str | None = None
    seen: str | None = None
    key_check: str | None = None
    former_seen: str | None = None
    former_check: str | None = None
    first: int | None = None
    last: int | None = None

    @property
    def all_parts(self) -> list[Part]:
        return [*self.parts, self.settled] if self.settled else self.parts


@dataclass
class Manifest:
    rules: Rules
    days: dict[int, Day] = field(default_factory=dict)
    exits_recorded: bool = False

    def parts(self) -> list[Part]:
        return [part for _, day in sorted(self.days.items()) for part in day.all_parts]

    def files(self) -> set[str | None]:
        tables = {name for part in self.parts() for name in part.tables.values()}
        return {*tables, *(name for day in self.days.values() for name in (day.waiting, day.seen, day.former_seen))}

    def write(self, path: Path) -> None:
        days = {
            number: _keyed(day, _DAY) | {"parts": [_keyed(part, _PART) for part in day.all_parts]}
            for number, day in sorted(self.days.items())
        }
        saved = {"format": FORMAT, "rules": _keyed(self.rules, _RULES), "exits_recorded": self.exits_recorded}
        path.write_text(json.dumps(saved | {"days": days}, default=timedelta.total_seconds))


def _keyed(value: object, keys: dict[str, str]) -> dict[str, Any]:
    return {key: getattr(value, name) for key, name in keys.items()}


def _named(saved: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    return {name: saved[key] for key, name in keys.items()}


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    for day in saved["days"].values():
        day["parts"] += filter(None, [day["settled"]])
        day |= {"format_1_seen": day["seen"], "format_1_key_check": day["key_check"], "seen": None, "key_check": None}
    return saved


MIGRATIONS = [_from_format_1]
"""Each takes a manifest to the next format."""
FORMAT = len(MIGRATIONS) + 1


def is_ingested(path: object) -> bool:
    """Whether this is a folder that `paxcast ingest` wrote."""
    if not isinstance(path, str | os.PathLike):
        return False
    state = Path(path).expanduser() / INGESTED
    return (state / MANIFEST).is_file() or (state / "ready").is_dir()


def parts_folder(folder: Path) -> Path:
    return folder / INGESTED / "parts"


def read_manifest(folder: Path) -> Manifest | None:
    if not is_ingested(folder):
        return None
    _move_in(folder)
    try:
        saved = json.loads((folder / INGESTED / MANIFEST).read_text())
        if saved["format"] > FORMAT:
            raise DataError(f"{folder} is of format {saved['format']}, and this paxcast reads {FORMAT}. Upgrade it.")
        for migrate in MIGRATIONS[saved["format"] - 1 :]:
            saved = migrate(saved)
        rules = _named(saved["rules"], _RULES)
        rules |= {name: timedelta(seconds=rules[name]) for name in _LENGTHS.values()}
        rules |= {name: tuple(rules[name]) for name in _LISTS.values() if rules[name] is not None}
        days = {int(number): _day(day) for number, day in saved["days"].items()}
        manifest = Manifest(Rules(**rules), days, saved["exits_recorded"])
        if manifest.files() - {None, *(file.name for file in parts_folder(folder).iterdir())}:
            raise FileNotFoundError
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"{folder / INGESTED} is damaged. Ingest the records again with --replace.") from error
    return manifest


def _day(saved: dict[str, Any]) -> Day:
    parts = [Part(**_named(part, _PART)) for part in saved["parts"]]
    settled = parts.pop() if saved["waiting"] else None
    return Day(parts, settled, **_named(saved, _DAY))


def flush(file: IO[Any]) -> None:
    file.flush()
    os.fsync(file.fileno())


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    """Hold the folder against other runs, yield a scratch folder, and leave nothing but what was committed."""
    from filelock import FileLock, Timeout

    state, is_new = folder / INGESTED, not folder.exists()
    parts_folder(folder).mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise OptionError(
            f"Another run is writing to {folder}. Wait for it to end, or choose another --out."
        ) from error
    try:
        _move_in(folder)
        _sweep(folder)
        scratch = state / "scratch" / os.urandom(6).hex()
        scratch.mkdir(parents=True)
        yield scratch
    finally:
        _sweep(folder)
        lock.release()
        if not is_ingested(folder):
            shutil.rmtree(state, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def commit(folder: Path, staged: Path) -> None:
    """`staged` holds the manifest and the outputs. Outputs that it lacks are removed."""
    (staged / "absent").write_text("\n".join(name for name in OUTPUTS if not (staged / name).exists()))
    for path in staged.iterdir():
        with path.open("rb+") as file:
            flush(file)
    staged.rename(folder / INGESTED / "ready")
    _move_in(folder)


def _move_in(folder: Path) -> None:
    ready = folder / INGESTED / "ready"
    if not ready.is_dir():
        return
    # A reader may be doing the same at the same moment.
    with suppress(FileNotFoundError):
        for name in set((ready / "absent").read_text().split()) & set(OUTPUTS):
            (folder / name).unlink(missing_ok=True)
    for name in (*OUTPUTS, MANIFEST):
        with suppress(FileNotFoundError):
            (ready / name).replace(folder / (INGESTED if name == MANIFEST else "") / name)
    shutil.rmtree(ready, ignore_errors=True)


def _sweep(folder: Path) -> None:
    """Remove scratch files, and parts that no committed run lists."""
    shutil.rmtree(folder / INGESTED / "scratch", ignore_errors=True)
    with suppress(DataError, OSError):
        manifest = read_manifest(folder)
        current = manifest.files() if manifest else set()
        for path in parts_folder(folder).iterdir():
            if path.name not in current:
                path.unlink()
