"""Plain data as a zip file: `model.json`, with arrays as NumPy files, tables as Parquet and long text beside it.

Reading builds objects by setting their attributes. No constructor runs, and nothing in the file is executed.
"""

from __future__ import annotations

import dataclasses
import importlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from paxcast.core.errors import DataError, import_extra
from paxcast.models.base import Model
from paxcast.models.registry import MODELS

FORMAT = 1
MOST_BYTES = 4 << 30
_INDEX = "model.json"
_LONG_TEXT = 2000
_CLASS = re.compile(r"(paxcast\.(?:models|forecasting)(?:\.[a-z]\w*)+):(\w+)")
_CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError)


def write_archive(target: Path | IO[bytes], content: dict[str, Any], *, packed: bool = True) -> None:
    """Equal content gives equal bytes."""
    with zipfile.ZipFile(target, "w") as archive:

        def put(name: str, data: bytes | str) -> str:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED if packed else zipfile.ZIP_STORED, 1)
            return name

        def member(suffix: str, data: bytes | str) -> str:
            return put(f"{len(archive.filelist)}.{suffix}", data)

        def encoded(value: Any) -> Any:
            buffer = io.BytesIO()
            if isinstance(value, np.ndarray | np.generic):
                np.save(buffer, value, allow_pickle=False)
                return {"array" if isinstance(value, np.ndarray) else "scalar": member("npy", buffer.getvalue())}
            if isinstance(value, pl.DataFrame):
                value.write_parquet(buffer)
                return {"table": member("parquet", buffer.getvalue())}
            if isinstance(value, bytes):
                return {"bytes": member("bin", value)}
            if isinstance(value, str) and len(value) > _LONG_TEXT:
                return {"text": member("txt", value)}
            if value is None or isinstance(value, bool | int | float | str):
                return value
            if isinstance(value, list):
                return [encoded(item) for item in value]
            if isinstance(value, dict):
                return {"dict": [[encoded(key), encoded(item)] for key, item in value.items()]}
            kind = type(value)
            if kind in _CONTAINERS.values():
                return {kind.__name__: [encoded(item) for item in (value if kind is tuple else sorted(value))]}
            if not _is_plain(kind):
                raise TypeError(f"a {kind.__name__} is not plain data, so it cannot be saved")
            state = {
                name: item
                for name, item in vars(value).items()
                if not isinstance(getattr(kind, name, None), cached_property)
            }
            return {"class": _name_of(kind), "state": {name: encoded(item) for name, item in state.items()}}

        parts = {name: encoded(value) for name, value in content.items()}
        put(_INDEX, json.dumps({"paxcast_format": FORMAT, **parts}, ensure_ascii=False))


def read_archive(source: Path | IO[bytes], label: str, also: Collection[type] = ()) -> dict[str, Any]:
    """Builds only the dataclasses and models of `paxcast.models`, and the classes in `also`."""
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise DataError(f"{label} unpacks to over {MOST_BYTES >> 30} GB, the limit. Fit on fewer days.")
            index = json.loads(archive.read(_INDEX))
            _check_format(index.pop("paxcast_format"), label)
            entry = MODELS.get(index.get("name"))
            if entry and entry.extra and "annual" not in index:
                import_extra(*entry.extra, f"The model in {label}")
            reader = _Reader(archive, label, {_name_of(kind): kind for kind in also})
            return {name: reader.decoded(value) for name, value in index.items()}
    except OSError as error:
        raise DataError(f"Cannot read {label}: {error.strerror or error}. Check the path.") from error
    except (*_DAMAGE, pl.exceptions.PolarsError) as error:
        raise damaged(label) from error


def damaged(label: str) -> DataError:
    return DataError(f"{label} is cut off, damaged or not a paxcast model. Copy it again, or run paxcast fit again.")


def _check_format(found: object, label: str) -> None:
    if found != FORMAT:
        remedy = "Upgrade paxcast, or run" if isinstance(found, int) and found > FORMAT else "Run"
        raise DataError(
            f"{label} is a model of format {str(found)[:20]}, and this paxcast reads format {FORMAT}. "
            f"{remedy} paxcast fit again."
        )


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _is_plain(kind: object) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, Model))


@dataclasses.dataclass
class _Reader:
    archive: zipfile.ZipFile
    label: str
    also: dict[str, type]

    def decoded(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decoded(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "class" in value:
            return self._built(self._class(value["class"]), value["state"])
        ((tag, inner),) = value.items()
        if tag == "dict":
            return {self.decoded(key): self.decoded(item) for key, item in inner}
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](self.decoded(inner))
        data = self.archive.read(inner)
        if tag in ("array", "scalar"):
            array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
            return array if tag == "array" else array[()]
        return {"table": pl.read_parquet, "text": bytes.decode, "bytes": bytes}[tag](data)  # type: ignore[operator]

    def _class(self, name: str) -> type:
        if name in self.also:
            return self.also[name]
        kind = None
        if match := _CLASS.fullmatch(name):
            try:
                kind = getattr(importlib.import_module(match[1]), match[2], None)
            except ModuleNotFoundError as error:
                if not str(error.name).startswith("paxcast"):
                    raise
        # A module also holds the classes that it imports, so the class must be its own.
        if kind is None or not _is_plain(kind) or _name_of(kind) != name:
            raise DataError(f"{self.label} holds a {name[:80]!r}, which is no part of a model. Run paxcast fit again.")
        return kind

    def _built(self, kind: type, saved: dict[str, Any]) -> object:
        state = {name: self.decoded(value) for name, value in saved.items()}
        # A field that a later release adds takes its default.
        for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
            if field.name not in state:
                make: Any = field.default_factory
                state[field.name] = make() if field.default is dataclasses.MISSING else field.default
        built: object = object.__new__(kind)
        vars(built).update(state)
        return built
