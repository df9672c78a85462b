"""Reading an ingested folder."""

from __future__ import annotations

import os
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from paxcast.core.errors import DataError
from paxcast.records.manifest import Manifest
from paxcast.records.publish import ledger_of, respelled
from paxcast.records.store import parts_folder, read_manifest
from paxcast.records.tally import TABLES

_NAMES = pl.col(pl.String, pl.Enum).cast(pl.Categorical)


@dataclass(frozen=True)
class Ingested:
    """The tables of a folder, each read only when collected. Names are Categorical, and times are slot starts."""

    folder: Path
    manifest: Manifest

    @property
    def every(self) -> timedelta:
        return self.manifest.rules.every

    @property
    def timezone(self) -> str | None:
        return self.manifest.rules.timezone

    @property
    def has_od(self) -> bool:
        return self.manifest.exits_recorded

    @property
    def infers_od(self) -> bool:
        return self.manifest.rules.infer_exits

    @property
    def cleaning(self) -> dict[str, Any]:
        """The content of cleaning.json."""
        return ledger_of(self.manifest)

    @property
    def first_record(self) -> datetime:
        return datetime.fromisoformat(self.cleaning["first_record"])

    @property
    def last_record(self) -> datetime:
        """The last tap, or the last entry in a list of trips. Its slot may be half filled; later ones are not whole."""
        return datetime.fromisoformat(self.cleaning["last_record"])

    def flows(self) -> pl.LazyFrame:
        """Station, time, inflow and, where exits are recorded, outflow. Zeros are written; an absent row is missing."""
        flows = self._output("flows.parquet")
        return flows if self.has_od else flows.drop("outflow")

    def od(self) -> pl.LazyFrame:
        """Origin, destination, time of entry and trips, without zeros."""
        if not (self.has_od or self.infers_od):
            raise DataError(
                "These records have no exits, so there is no OD. Add --links, or ingest with --infer-exits."
            )
        return self._output("od.parquet")

    def ended(self) -> pl.LazyFrame:
        """`od` split by `exit_time`. A row's trips had all ended by `exit_time + every`. Keys may repeat: sum them."""
        return self._parts("ended", None).select("origin", "destination", "time", "exit_time", "trips")

    def ride_times(self, before: date | None = None) -> pl.LazyFrame:
        """Origin, destination, median minutes from gate to gate, and trips; from days earlier than `before`."""
        pair, trips = ["origin", "destination"], pl.col("trips")
        counted = self._parts("rides", before).group_by(*pair, "minutes").agg(trips.cast(pl.Int64).sum())
        reached, half = trips.cum_sum(), trips.sum() / 2
        # Rides are counted by the whole minute, and taken as spread evenly within it.
        median = (pl.col("minutes") + 1 - (reached - half) / trips).filter(reached >= half).first()
        return counted.sort("minutes").group_by(pair).agg(minutes=median, trips=trips.sum()).sort(pair)

    def _output(self, name: str) -> pl.LazyFrame:
        if not (self.folder / name).is_file():
            raise DataError(f"{self.folder} has lost its {name}. Ingest any of its records again to restore it.")
        return pl.scan_parquet(self.folder / name, glob=False).with_columns(_NAMES)

    def _parts(self, kind: str, before: date | None) -> pl.LazyFrame:
        end = (before or date.max).toordinal() - date(1970, 1, 1).toordinal()
        parts = (part for number, part in self.manifest.parts() if number < end)
        paths = [parts_folder(self.folder) / part.tables[kind] for part in parts if kind in part.tables]
        scans = [pl.LazyFrame(schema=TABLES[kind]), *(pl.scan_ipc(path, glob=False) for path in paths)]
        return pl.concat([respelled(scan, self.manifest).with_columns(_NAMES) for scan in scans])


def open_ingested(folder: str | os.PathLike[str]) -> Ingested:
    path = Path(folder).expanduser()
    manifest = read_manifest(path)
    if manifest is None:
        raise DataError(f"{folder} is not an ingested folder. Make one with: paxcast ingest FILES --out {folder}")
    return Ingested(path, manifest)
