"""Counts with their context, read once."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.errors import OptionError, import_extra
from paxcast.core.flags import Flag, Job, Source, dashed
from paxcast.core.past import Past
from paxcast.data.context import read_context
from paxcast.data.describe import config_text, describe
from paxcast.data.load import City, DataSchema, When, load_city
from paxcast.data.options import FLAGS, given_options, read_config
from paxcast.data.read_keywords import READ_FLAGS
from paxcast.data.sources import Tables, read_tables
from paxcast.read.options import ColumnUse

JOB_NAMES = {"stations": "station counts", "od": "OD counts", "annual": "yearly volumes"}
_ALSO_FOR_CONTEXT = {"column", "dates", "decimal", "encoding"}


@dataclass(repr=False)
class Dataset:
    """Counts with their context, as `paxcast.load` gives them. Every verb takes one in place of its files.

    Attributes:
        job: `stations`, `od` or `annual`, as the columns say.
        context: The context tables, such as `events`, by kind and under their plain column names.
        options: The other options that it was loaded with, such as `country`.
        files: The files, folders and patterns that it was read from.
        context_files: The file of each kind of context that came from one.
    """

    job: ClassVar[Job]
    tables: Tables
    context: dict[str, pl.DataFrame] = field(default_factory=dict)
    options: Any = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    context_files: dict[str, Path] = field(default_factory=dict)

    @property
    def table(self) -> pl.DataFrame:
        """The counts as they were understood, under their plain column names."""
        return self.tables.counts

    @property
    def notes(self) -> list[str]:
        """How each file was understood, and what looks wrong."""
        return list(self.tables.notes)

    @property
    def past(self) -> Past:
        """The arrays that a model is handed, for counts by slot or day."""
        raise OptionError("Yearly volumes have no slots. Use .table.")

    @property
    def columns(self) -> pl.DataFrame:
        """Each `column` of the input, with its `role` and `why` it has it."""
        return pl.DataFrame(self.tables.columns, schema=dict.fromkeys(ColumnUse._fields, pl.String), orient="row")

    def describe(self) -> str:
        """What `paxcast read` prints: the roles, the first rows, the stations, span, slot and totals."""
        return describe(self.tables)

    def save_config(self, path: str | Path) -> None:
        """Write the options that it was read with, and those that its data settled, as a file for `config`."""
        path = Path(path).expanduser()
        if path.suffix.lower() != ".toml":
            raise OptionError(f"--save-config {path} must be a file that ends in .toml.")
        options = {name: value for name, value in self.options.items() if name != "config"}
        with replacing(path) as scratch:
            scratch.write_text(config_text(self.tables, options | self.context_files), encoding="utf-8")

    def to_pandas(self) -> Any:
        """`table` as a pandas frame."""
        return to_pandas(self.table)

    def __repr__(self) -> str:
        context = f", with {', '.join(self.context)}" * bool(self.context)
        return f"<Dataset of {JOB_NAMES[self.job]}: {len(self.table):,} rows in .table{context}>"


class AnnualDataset(Dataset):
    job = "annual"


@dataclass(repr=False)
class SlotDataset(Dataset):
    schema: DataSchema | None = None
    """A saved model's, in place of what the counts would show."""

    @cached_property
    def _city(self) -> City:
        return load_city(self.tables, self.context, self.options, like=self.schema)

    def city(self, test_from: When | None = None) -> City:
        city = (
            self._city
            if test_from is None
            else load_city(self.tables, self.context, self.options, test_from, self.schema)
        )
        return replace(city, notes=self.tables.notes + city.notes)

    @property
    def notes(self) -> list[str]:
        return self.city().notes

    @property
    def past(self) -> Past:
        return self._city.past


class StationDataset(SlotDataset):
    job = "stations"


class ODDataset(SlotDataset):
    job = "od"


KINDS: dict[str, type[Dataset]] = {kind.job: kind for kind in (StationDataset, ODDataset, AnnualDataset)}


def open_dataset(data: Source, options: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Dataset:
    """`options` hold over those of the config file, those over a Dataset's own, and those over the `defaults`."""
    given, earlier = given_options(options), data if isinstance(data, Dataset) else None
    asked = read_config(given.get("config")) | given
    merged: Any = {**(defaults or {}), **(earlier.options if earlier else {}), **asked}
    sources = {name: merged.pop(name) for name in asked if FLAGS[name].metavar == "FILE"}
    if earlier:
        _check_not_for_reading(earlier, given, bool(sources))
        if not sources and merged == earlier.options:
            return earlier
    tables, context = (earlier.tables, earlier.context) if earlier else (read_tables(data, merged), {})
    notes: list[str] = []
    if tables.job != "annual":
        read, notes = read_context(merged | sources)
        context = context | read
        tables = _for_job(tables, context.get("trips"), merged.get("od", tables.job == "od"), "od" in asked)
    refuse_other_jobs(tables.job, FLAGS, given)
    # One config file may serve a city's stations, OD and years.
    if unused := [name for name in asked if name not in given and tables.job not in FLAGS[name].jobs]:
        notes.append(f"Not used from --config, with {JOB_NAMES[tables.job]}: {', '.join(unused)}.")
    merged = {name: value for name, value in merged.items() if tables.job in FLAGS[name].jobs}
    files = (earlier.files if earlier else []) + paths_in(data, *sources.values())
    named = {name: found[0] for name, source in sources.items() if len(found := paths_in(source)) == 1}
    named.pop("config", None)
    return KINDS[tables.job](
        replace(tables, notes=tables.notes + notes),
        context,
        merged,
        files,
        (earlier.context_files if earlier else {}) | named,
    )


def refuse_other_jobs(job: Job, flags: Mapping[str, Flag], given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if value is not None and value is not False and job not in flags[name].jobs:
            fit_for = " and ".join(JOB_NAMES[other] for other in flags[name].jobs)
            raise OptionError(f"{dashed(name)} is for {fit_for}, and these are {JOB_NAMES[job]}. Leave it out.")


def paths_in(*sources: Source) -> list[Path]:
    each = (one for source in sources for one in (source if isinstance(source, list | tuple) else [source]))
    return [Path(one).expanduser().absolute() for one in each if isinstance(one, str | os.PathLike)]


def to_pandas(table: pl.DataFrame) -> Any:
    """By way of NumPy, so that it needs no pyarrow."""
    return import_extra("pandas", "pandas", ".to_pandas()").DataFrame({one.name: one.to_numpy() for one in table})


def _check_not_for_reading(earlier: Dataset, given: Mapping[str, Any], with_files: bool) -> None:
    for name in given.keys() & READ_FLAGS.keys() - (_ALSO_FOR_CONTEXT if with_files else set()):
        if given[name] != earlier.options.get(name):
            raise OptionError(f"The Dataset has been read already. Give {name}= to paxcast.load, with its files.")


def _for_job(tables: Tables, trips: pl.DataFrame | None, od: bool, insist: bool) -> Tables:
    """Fare records, and station counts with --trips, can be forecast either way."""
    if not od:
        tables = tables.as_stations()
    elif tables.job == "stations" and trips is not None:
        tables = replace(tables, counts=trips, flows=tables.counts)
    elif tables.job == "stations" and tables.records and (insist or tables.records.has_od):
        pairs = tables.as_od()
        tables = pairs if insist or len(pairs.counts) else tables
    if insist and od and tables.job != "od":
        raise OptionError("--od needs fare records, or a table with origin and destination. These counts have neither.")
    if insist and not od and tables.job == "od":
        raise OptionError("--no-od needs fare records or station counts, and this is an OD table. Leave it out.")
    return tables
