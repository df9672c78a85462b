"""A zip file as its members' bytes, by name."""

from __future__ import annotations

import io
import zipfile
import zlib
from pathlib import Path
from typing import IO

import polars as pl

from paxcast.core.errors import DataError

MOST_BYTES = 4 << 30
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError),
    *(EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError),
)
"""What reading a file that is cut off or altered may raise."""


def write_members(target: Path | IO[bytes], members: dict[str, bytes]) -> None:
    """With no dates, so that equal members give equal bytes."""
    if sum(map(len, members.values())) > MOST_BYTES:
        raise DataError(f"The model and its counts are over {MOST_BYTES >> 30} GB, the limit. Fit on fewer days.")
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)


def read_members(source: Path | IO[bytes], label: str) -> dict[str, bytes]:
    with zipfile.ZipFile(source) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise DataError(f"{label} unpacks to over {MOST_BYTES >> 30} GB, the limit. Fit on fewer days.")
        return {name: archive.read(name) for name in archive.namelist()}


def parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()
