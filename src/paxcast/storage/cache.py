"""A fit as bytes. It is only a cache: it names classes and attributes, so only the code that wrote it may read it.

Reading builds paxcast's own objects by setting their attributes. Unlike a pickle, nothing in it is ever run.
"""

from __future__ import annotations

import dataclasses
import hashlib
import importlib
import io
import json
import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from paxcast.models.base import Model
from paxcast.storage.members import DAMAGE, parquet, read_members, write_members

_CLASS = re.compile(r"(paxcast\.(?:core|models|forecasting)(?:\.[a-z]\w*)+):(\w+)")
_CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset}


@cache
def code_stamp() -> str:
    """The SHA-256 of the package's code and weights."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()


def dump_fit(fit: object) -> bytes:
    """Equal fits give equal bytes. A TypeError says that it is not plain data."""
    members: dict[str, bytes] = {"stamp": code_stamp().encode()}

    def member(suffix: str, data: bytes) -> dict[str, str]:
        members[name := f"{len(members)}.{suffix}"] = data
        return {suffix: name}

    def encoded(value: Any) -> Any:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic):
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            return member("npy" if isinstance(value, np.ndarray) else "scalar", buffer.getvalue())
        if isinstance(value, pl.DataFrame | bytes):
            return member("bin", value) if isinstance(value, bytes) else member("parquet", parquet(value))
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [encoded(item) for item in value]
        if isinstance(value, dict):
            return {"dict": [[encoded(key), encoded(item)] for key, item in value.items()]}
        if kind in _CONTAINERS.values():
            return {kind.__name__: [encoded(item) for item in (value if kind is tuple else sorted(value))]}
        _class(name := f"{kind.__module__}:{kind.__qualname__}")
        kept = (key for key in vars(value) if not isinstance(getattr(kind, key, None), cached_property))
        return {"class": name, "state": {key: encoded(vars(value)[key]) for key in kept}}

    members["fit.json"] = json.dumps(encoded(fit)).encode()
    write_members(file := io.BytesIO(), members)
    return file.getvalue()


def load_fit(data: bytes) -> Any:
    """None unless this very code wrote it."""
    try:
        members = read_members(io.BytesIO(data), "The fit")
        return _decoded(json.loads(members["fit.json"]), members) if members["stamp"].decode() == code_stamp() else None
    except (*DAMAGE, ImportError):
        return None


def _class(name: str) -> type:
    match = _CLASS.fullmatch(name)
    kind = match and getattr(importlib.import_module(match[1]), match[2])
    # A module also holds the classes that it imports, so the class must be its own.
    if not (match and isinstance(kind, type) and kind.__module__ == match[1]) or not (
        dataclasses.is_dataclass(kind) or issubclass(kind, Model)
    ):
        raise TypeError(f"a {name} is not plain data, so it cannot be saved")
    return kind


def _decoded(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, list):
        return [_decoded(item, members) for item in value]
    if not isinstance(value, dict):
        return value
    if "class" in value:
        built: object = object.__new__(_class(value["class"]))
        vars(built).update({name: _decoded(item, members) for name, item in value["state"].items()})
        return built
    ((tag, inner),) = value.items()
    if tag == "dict" or tag in _CONTAINERS:
        return _CONTAINERS.get(tag, dict)(_decoded(inner, members))
    if tag in ("npy", "scalar"):
        array = np.lib.format.read_array(io.BytesIO(members[inner]), allow_pickle=False)
        return array if tag == "npy" else array[()]
    return pl.read_parquet(members[inner]) if tag == "parquet" else members[inner]
