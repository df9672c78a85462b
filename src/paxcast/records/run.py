"""One run of ingest: split into days, count each, settle what was left open, publish."""

from __future__ import annotations

import os
import secrets
from collections import Counter, defaultdict
from dataclasses import dataclass, fields
from dataclasses import replace as changed
from pathlib import Path

import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.errors import DataError, OptionError, some_of
from paxcast.read.options import ReadOptions, Source
from paxcast.read.records import RecordFile, open_records
from paxcast.records.cleaning import REASONS, VERDICTS
from paxcast.records.day import Counted, Job, count_day, settle_day
from paxcast.records.ingested import Ingested
from paxcast.records.key import card_key
from paxcast.records.publish import ledger_of, publish
from paxcast.records.rules import Rules
from paxcast.records.split import THREADS, UNDATED, Piece, split_file
from paxcast.records.store import MANIFEST, OUTPUTS, Day, Manifest, commit, parts_folder, read_manifest, writing
from paxcast.records.workers import Run, workers

_STRAY_GAP_DAYS = 60


@dataclass(frozen=True)
class Ingestion(Ingested):
    """The folder after a run, with how many records the run read and how many of those it already had."""

    read: int
    already_there: int
    notes: list[str]


def ingest_records(
    source: Source,
    out: str | os.PathLike[str],
    rules: Rules | None = None,
    reading: ReadOptions | None = None,
    *,
    rejects: Path | None = None,
    cluster: str | None = None,
    replace: bool = False,
    throwaway: bool = False,
) -> Ingestion:
    """Add fare records to a folder, or make it. With no `rules`, the folder's own apply.

    A `throwaway` folder will not be added to, so it needs no lasting key and is not flushed to disk.
    """
    folder, reading = Path(out).expanduser().resolve(), reading or ReadOptions()
    try:
        with writing(folder) as scratch:
            manifest = _starting_point(folder, rules, reading, replace)
            files, notes = open_records(source, changed(reading, timezone=manifest.rules.timezone))
            _check_tickets(files, manifest.rules)
            if rejects and rejects.resolve() in (Path(file.sheet.label).resolve() for file in files):
                raise OptionError(f"--rejects {rejects} is one of the files to read. Choose another name.")
            if rejects and rejects.resolve() in (folder / name for name in OUTPUTS):
                raise OptionError(f"--rejects {rejects} is one of the outputs. Choose another name.")
            key = secrets.token_bytes(32) if throwaway else card_key()
            may_have_exits = any(file.may_have_exits for file in files)
            job = Job(
                parts_folder(folder), scratch, manifest.rules, key, False, may_have_exits, bool(rejects), not throwaway
            )
            with workers(cluster, scratch) as run:
                pieces = _split(run, job, files, manifest, notes)
                counted = _count(run, changed(job, exits_recorded=manifest.exits_recorded), pieces, manifest)
            notes += _review(manifest)
            (staged := scratch / "staged").mkdir()
            publish(manifest, job.parts, staged)
            manifest.write(staged / MANIFEST)
            if rejects:
                _write_rejects(rejects, [each.rejects for each in counted if each.rejects], files)
            commit(folder, staged)
    except (OSError, pl.exceptions.ComputeError) as error:
        if not isinstance(error, OSError) and "os error" not in str(error):
            raise
        cause = getattr(error, "strerror", None) or str(error).rpartition("error: ")[2]
        raise OptionError(f"Cannot write to {out}: {cause}. Free some space or choose another --out.") from error
    read = sum(piece.records for day in pieces.values() for piece in day)
    return Ingestion(folder, manifest, read, sum(each.already_there for each in counted), notes)


def _starting_point(folder: Path, rules: Rules | None, reading: ReadOptions, replace: bool) -> Manifest:
    saved = None if replace else read_manifest(folder)
    rules = rules or (saved.rules if saved else Rules())
    rules = changed(rules, timezone=reading.timezone or rules.timezone)
    if saved is None:
        if not replace and (taken := [name for name in OUTPUTS if (folder / name).exists()]):
            raise OptionError(f"{folder} has a {taken[0]} of its own. Choose another --out, or give --replace.")
        return Manifest(rules)
    # Stations open, so their list may change.
    for name in (field.name for field in fields(Rules) if field.name != "stations"):
        if getattr(rules, name) != getattr(saved.rules, name):
            raise OptionError(
                f"{folder} was counted with another --{name.replace('_', '-')}. Leave that flag out to add to it, "
                "choose another --out, or start it afresh with --replace."
            )
    return changed(saved, rules=rules)


def _check_tickets(files: list[RecordFile], rules: Rules) -> None:
    if rules.needs_tickets and (lacking := [file for file in files if "ticket" not in file.layout.columns]):
        raise DataError(f"{lacking[0].sheet.label} has no ticket type. Name its column with --column ticket=NAME.")


def _split(run: Run, job: Job, files: list[RecordFile], manifest: Manifest, notes: list[str]) -> dict[int, list[Piece]]:
    threads = -(-THREADS // len(files))
    shared = job.scratch, job.key, any(day.former_seen for day in manifest.days.values()), job.rules.needs_tickets
    tasks = [(file, number, *shared, threads) for number, file in enumerate(files)]
    pieces: dict[int, list[Piece]] = defaultdict(list)
    set_aside = Counter[str]()
    for split in run("Reading", split_file, tasks):
        for day, found in split.pieces.items():
            pieces[day] += found
        set_aside += split.set_aside
        manifest.exits_recorded |= split.has_exits
    if set_aside:
        kinds = some_of([f"{word[:40]} ({count:,})" for word, count in set_aside.most_common()], 6)
        notes.append(f"Set aside: {kinds}. If any is an entry or exit, give it as --entry-code or --exit-code.")
    return pieces


def _count(run: Run, job: Job, pieces: dict[int, list[Piece]], manifest: Manifest) -> list[Counted]:
    days, numbers = manifest.days, sorted(pieces)
    sizes = Counter({number: sum(piece.records for piece in found) for number, found in pieces.items()})
    sizes += {number: sum(sum(part.ledger.values()) for part in day.all_parts) for number, day in days.items()}
    stray = _stray_days(sizes)
    tasks = [(job, number, pieces[number], days.get(number, Day()), number in stray) for number in numbers]
    counted = run("Counting days", count_day, tasks)
    touched = [number for number, each in zip(numbers, counted, strict=True) if each.day != days.get(number)]
    days |= {number: each.day for number, each in zip(numbers, counted, strict=True)}

    waiting = {number: day.waiting for number, day in days.items() if day.waiting}
    unsettled = sorted({number + step for number in touched for step in (-1, 0, 1)} & waiting.keys())
    nearby = ([waiting[near] for near in range(number - 1, number + 2) if near in waiting] for number in unsettled)
    tasks = [(job, number, days[number], names) for number, names in zip(unsettled, nearby, strict=True)]  # type: ignore[misc]
    settled = run("Matching across midnight", settle_day, tasks)
    days |= {number: each.day for number, each in zip(unsettled, settled, strict=True)}
    return counted + settled


def _stray_days(sizes: Counter[int]) -> set[int]:
    """A gate whose clock was reset stamps a few records years away: a run of days far from the rest, and tiny."""
    runs: list[list[int]] = []
    for day in sorted(sizes.keys() - {UNDATED}):
        if not runs or day - runs[-1][-1] > _STRAY_GAP_DAYS:
            runs.append([])
        runs[-1].append(day)
    busiest = max((sizes[day] for days in runs for day in days), default=0)
    return {day for days in runs if sum(sizes[day] for day in days) < busiest / 100 for day in days}


def _review(manifest: Manifest) -> list[str]:
    """Refuse a result with nothing in it, and remark on one that looks wrong."""
    ledger, rules = ledger_of(manifest), manifest.rules
    dropped = Counter(ledger["dropped"])
    if not ledger["last_record"]:
        why = ", ".join(f"{count:,} {REASONS[reason]}" for reason, count in dropped.most_common()) or "no rows"
        raise DataError(f"No record is a passage through a gate ({why}). Check the flags, and the file's columns.")
    notes = []
    if not manifest.exits_recorded:
        notes.append("No exits are recorded, so there are entries only and no OD.")
    elif dropped["no_exit"] + dropped["no_entry"] > ledger["kept"]:
        notes.append(
            "Most taps have no partner. They count in the flows but not in the OD. If entries and exits, or lines, "
            "come in separate files, give all of a day's files in one run."
        )
    if rules.exclude_ticket and not dropped["excluded_ticket"]:
        notes.append(f"No record has the ticket type {some_of(rules.exclude_ticket)}. Check its spelling.")
    return notes


def _write_rejects(path: Path, tables: list[Path], files: list[RecordFile]) -> None:
    labels = pl.Series([file.sheet.label for file in files])
    if path.suffix.lower() != ".parquet":  # a spreadsheet would run a name that starts like a formula
        labels = labels.str.replace(r"^([=+@-])", "'$1")
    empty = pl.LazyFrame(schema={"file": pl.UInt32, "row": pl.UInt32, "reason": pl.Enum(VERDICTS)})
    rows = pl.concat([empty, *(pl.scan_ipc(table, glob=False) for table in tables)])
    rows = rows.filter(pl.col("file") < len(files)).sort("file", "row")
    rows = rows.with_columns(pl.col("file").replace_strict(range(len(files)), labels), pl.col("reason").cast(pl.String))
    with replacing(path) as scratch:
        rows.sink_parquet(scratch) if path.suffix.lower() == ".parquet" else rows.sink_csv(scratch)
