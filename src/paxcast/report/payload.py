"""The numbers and names that a page's scripts draw from, compressed. `assets/payload.js` reads them."""

from __future__ import annotations

import base64
import json
import zlib
from datetime import date
from typing import Any

import numpy as np
import polars as pl


class Pick:
    """`values[i][j]...` at the options that the named controls are on. `via` translates the first control's option."""

    def __init__(self, values: np.ndarray | list[Any], *controls: str, via: np.ndarray | None = None) -> None:
        self.values, self.controls, self.via = values, controls, via


def deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def pack(content: dict[str, Any]) -> dict[str, str]:
    """`payload` is the content as JSON, and `numbers` is all its numeric arrays in one run of 32-bit codes."""
    packer = _Packer()
    text = json.dumps(packer.plain(content), separators=(",", ":"), allow_nan=False)
    scaled = np.concatenate([np.empty(0), *packer.scaled])
    # 0 is no number, and 1, 2, 3, 4 ... are 0, -1, 1, -2 ..., so that small numbers leave the high bytes empty.
    codes = np.where(np.isfinite(scaled), 2 * np.abs(scaled) + (scaled >= 0), 0).astype("<u4")
    # Like bytes compress far better side by side.
    planes = codes.view(np.uint8).reshape(-1, 4).T.tobytes()
    return {"payload": deflated(text.encode()), "numbers": deflated(planes)}


def _scale(values: np.ndarray) -> float:
    """What makes them whole: 1 or 10 if that will do, and otherwise the power of ten that keeps seven digits."""
    values = values[np.isfinite(values)]
    largest = np.abs(values).max(initial=0)
    for scale in (1, 10):
        if largest * scale < 2**31 and np.allclose(values * scale, (values * scale).round(), rtol=2e-7, atol=0):
            return scale
    return 10.0 ** np.floor(7 - np.log10(largest))


class _Packer:
    def __init__(self) -> None:
        self.scaled: list[np.ndarray] = []
        self.size = 0
        self.seen: dict[int, tuple[np.ndarray, dict[str, Any]]] = {}

    def plain(self, value: Any) -> Any:
        if isinstance(value, Pick):
            via = None if value.via is None else self.plain(value.via)
            return {"$pick": self.plain(value.values), "by": value.controls, "via": via}
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            return self._array(value)
        if isinstance(value, np.ndarray | np.generic):
            return self.plain(value.tolist())
        if isinstance(value, dict):
            return {key: self.plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple | pl.Series):
            return [self.plain(part) for part in value]
        if isinstance(value, float):
            return float(f"{value:.10g}") if np.isfinite(value) else None
        return str(value) if isinstance(value, date) else value

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if id(array) not in self.seen:
            flat = array.ravel().astype(float)
            scale = _scale(flat)
            self.seen[id(array)] = array, {"$at": self.size, "shape": array.shape, "scale": scale}
            self.scaled.append((flat * scale).round())
            self.size += array.size
        return self.seen[id(array)][1]
