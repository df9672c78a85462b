"""One self-contained page: its parts, and how they become HTML.

Charts are plotly.js figures written as plain dicts. Whatever a control changes is a `Pick`, so the browser only looks
values up, and everything about transit stays in Python.
"""

from __future__ import annotations

import base64
import html
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.errors import OptionError
from paxcast.report.words import cells, heading

if TYPE_CHECKING:
    import jinja2


@dataclass
class Control:
    """Controls of one name move together, wherever they are on the page, and start where the first of them does."""

    name: str
    label: str
    options: Sequence[str]
    kind: Literal["search", "buttons", "slider"] = "search"
    start: int = 0


class Pick:
    """`values[i][j]...` at the options that the named controls are on. `via` translates the first control's option."""

    def __init__(self, values: np.ndarray | list[Any], *controls: str, via: np.ndarray | None = None) -> None:
        self.values, self.controls, self.via = values, controls, via


@dataclass
class Chart:
    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    note: str = ""
    height: int = 340
    half: bool = False
    click: str | None = None
    """The control that a click sets, to the point's place in its trace (a heat map's row)."""


@dataclass
class Table:
    title: str
    frame: pl.DataFrame
    note: str = ""
    half: bool = False


@dataclass
class Section:
    key: str
    title: str
    blocks: list[Chart | Table]
    controls: list[Control] = field(default_factory=list)
    note: str = ""


@dataclass
class Finding:
    head: str
    text: str
    warning: bool = False
    choose: dict[str, str] = field(default_factory=dict)
    """The options, by control, that show it."""


@dataclass
class Figure:
    value: str
    label: str


@dataclass(repr=False)
class Page:
    title: str
    subtitle: str
    sections: list[Section]
    findings: list[Finding] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    lead: str = "At a glance"
    """The heading of the findings."""

    def body(self) -> str:
        """The inside of <main>. A live page hands a new one to `paxcast.show`."""
        charts = [block for section in self.sections for block in section.blocks if isinstance(block, Chart)]
        controls = {control.name: control for section in self.sections[::-1] for control in section.controls}
        packer = _Packer()
        payload = {
            "charts": [packer.plain({"data": c.traces, "layout": c.layout, "click": c.click}) for c in charts],
            "controls": {name: {"options": list(c.options), "start": int(c.start)} for name, c in controls.items()},
            "numbers": packer.packed(),
        }
        return render("body.html", page=self, payload=payload, controls=controls)

    def html(self, script: str = "") -> str:
        """`script` is trusted JavaScript, run after the page's own."""
        library = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
        return render("page.html", page=self, body=self.body(), library=library, script=script)

    def write(self, path: str | Path) -> Path:
        path, text = Path(path).expanduser(), self.html()
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
        return path

    def only(self, keys: Sequence[str]) -> Page:
        """Just these sections, or the whole page if none is named."""
        known = {section.key: section for section in self.sections}
        if unknown := [key for key in keys if key not in known]:
            raise OptionError(f"There is no chart {unknown[0]!r} for this result. It has: {', '.join(known)}.")
        return replace(self, sections=[known[key] for key in keys], findings=[], figures=[], notes=[]) if keys else self

    def _repr_html_(self) -> str:
        return render("frame.html", page=self, document=self.html())

    def __repr__(self) -> str:
        return f"<Page {self.title!r}: {', '.join(s.key for s in self.sections)}. Keep it with .write('page.html')>"


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("paxcast.report", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"cells": cells, "heading": heading}
    return environment


class _Packer:
    """Turns figures into JSON, with all their numeric arrays in one compressed run of float32."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.offsets: dict[int, int] = {}
        self.size = 0

    def plain(self, value: Any) -> Any:
        if isinstance(value, Pick):
            via = None if value.via is None else self.plain(value.via)
            return {"$pick": self.plain(value.values), "by": value.controls, "via": via}
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            if id(value) not in self.offsets:
                self.offsets[id(value)] = self.size
                self.arrays.append(value)
                self.size += value.size
            return {"$at": self.offsets[id(value)], "shape": value.shape}
        if isinstance(value, np.ndarray | np.generic):
            return self.plain(value.tolist())
        if isinstance(value, dict):
            return {key: part if key == "hovertemplate" else self.plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple | pl.Series):
            return [self.plain(part) for part in value]
        if isinstance(value, str):
            # plotly.js reads tags in any label.
            return html.escape(value, quote=False).replace("\n", "<br>")
        if isinstance(value, float):
            return float(f"{value:.10g}") if np.isfinite(value) else None
        return str(value) if isinstance(value, date) else value

    def packed(self) -> str:
        numbers = np.concatenate([np.empty(0), *(array.ravel() for array in self.arrays)], dtype="<f4")
        # Like bytes compress far better side by side.
        return base64.b64encode(zlib.compress(numbers.view(np.uint8).reshape(-1, 4).T.tobytes(), 4)).decode()
