"""The model file: a manifest with explicit keys, the counts and context as Parquet, and the fit as a cache."""

from __future__ import annotations

import json
import zipfile
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.clock import DAY, ServiceClock, moment, stamp
from paxcast.core.context_kinds import CONTEXT_KINDS
from paxcast.core.errors import DataError
from paxcast.data.dataset import Dataset, SlotDataset, kind_of
from paxcast.data.load import DataSchema
from paxcast.data.sources import Tables
from paxcast.read import read_table
from paxcast.storage.cache import dump_fit, load_fit
from paxcast.storage.members import DAMAGE, parquet, read_members, write_members
from paxcast.storage.migrations import MIGRATIONS, as_written

FORMAT = len(MIGRATIONS) + 1


@dataclass
class Stored:
    model: str
    settings: dict[str, Any]
    dataset: Dataset
    schema: DataSchema | None = None
    max_steps: int = 0
    until: int = 0
    """It has learned from the counts before this time."""
    fit: Any = None
    notes: list[str] = field(default_factory=list)


def write_model(path: Path, stored: Stored) -> None:
    dataset, own = stored.dataset, stored.dataset.tables
    manifest = {"paxcast_format": FORMAT, "paxcast_version": version("paxcast"), "job": dataset.job}
    manifest |= {"model": stored.model, "settings": stored.settings, "options": dataset.options}
    if schema := stored.schema:
        clock = schema.clock
        manifest |= {
            "max_steps": stored.max_steps,
            "learned_until": stamp(stored.until).isoformat(),
            "counts_end": own.ends and stamp(own.ends).isoformat(),
            "counts_minutes": own.width or clock.width,
            "slot_minutes": clock.width,
            "first_day_starts": stamp(clock.start_of(0)).isoformat(),
            "served_slots": [np.flatnonzero(day).tolist() for day in clock.weekly],
            "weekend": [int(day) for day in schema.weekend],
            "stations": schema.stations,
        }
    tables = {"counts": own.counts, "flows": own.flows, "ended": own.ended, "rides": own.rides}
    tables |= {f"context/{kind}": as_written(table) for kind, table in dataset.context.items()}
    members = {"model.json": json.dumps(manifest, ensure_ascii=False).encode(), "fit.zip": dump_fit(stored.fit)}
    members |= {f"{name}.parquet": parquet(table) for name, table in tables.items() if table is not None}
    with replacing(path) as scratch:
        write_members(scratch, members)


def is_model_file(path: Path) -> bool:
    return path.is_file() and zipfile.is_zipfile(path) and zipfile.Path(path, "model.json").exists()


def read_model(path: Path) -> Stored:
    """`fit` is None if other code made it."""
    try:
        members, notes = read_members(path, str(path)), []
        found = json.loads(members["model.json"])["paxcast_format"]
        if found not in range(1, FORMAT + 1):
            raise DataError(
                f"{path} is a model of format {str(found)[:20]}, and this paxcast reads up to {FORMAT}. "
                "Upgrade paxcast, or run paxcast fit again."
            )
        for migrate in MIGRATIONS[found - 1 :]:
            members, lacking = migrate(members)
            notes += lacking
        return _stored(members, notes)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except DAMAGE as error:
        raise DataError(
            f"{path} is cut off, damaged or not a paxcast model. Copy it again, or run paxcast fit again."
        ) from error


def _stored(members: dict[str, bytes], notes: list[str]) -> Stored:
    manifest = json.loads(members["model.json"])
    frames = {name[:-8]: pl.read_parquet(data) for name, data in members.items() if name.endswith(".parquet")}
    context = {name[8:]: table for name, table in frames.items() if name.startswith("context/")}
    context |= {kind: read_table(context[kind], kind).frame for kind in context.keys() & CONTEXT_KINDS.keys()}
    tables = Tables(frames["counts"], [], frames.get("flows"), frames.get("ended"), frames.get("rides"))
    dataset = kind_of(replace(tables, width=manifest.get("slot_minutes")))(tables, context, manifest["options"])
    stored = Stored(manifest["model"], manifest["settings"], dataset, fit=load_fit(members["fit.zip"]), notes=notes)
    if isinstance(dataset, SlotDataset):
        width, (first_day, day_starts) = manifest["slot_minutes"], divmod(moment(manifest["first_day_starts"]), DAY)
        weekly = np.array([np.isin(np.arange(DAY // width), slots) for slots in manifest["served_slots"]])
        clock = ServiceClock(width, day_starts, first_day, weekly, timezone=dataset.options.get("timezone"))
        stored.schema = DataSchema(clock, tuple(manifest["weekend"]), tuple(manifest["stations"]))
        stored.max_steps, stored.until = manifest["max_steps"], moment(manifest["learned_until"])
        tables.width, tables.ends = (
            manifest["counts_minutes"],
            manifest["counts_end"] and moment(manifest["counts_end"]),
        )
        wide = clock if tables.width == width else clock.widened(tables.width)
        dataset.schema = DataSchema(wide, stored.schema.weekend, stored.schema.stations)
    return stored
