"""One self-contained page: its parts, and how they become HTML.

Charts are plain dicts, made by `charts.py` and drawn by the scripts in `assets`. Whatever a control changes is a
`Pick`, so the browser only looks values up, and everything about transit stays in Python.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from paxcast.core.atomic import replacing
from paxcast.core.errors import OptionError
from paxcast.report.payload import Pick, deflated, pack
from paxcast.report.words import cells, heading

if TYPE_CHECKING:
    import jinja2

__all__ = ["Chart", "Control", "Figure", "Finding", "Page", "Pick", "Section", "Table", "document", "render"]

_SCRIPTS = ("payload", "dom", "describe", "axes", "options", "map", "chart", "search", "view")
"""In `assets`. They are joined into one module, so each sees the names of the others."""


@dataclass
class Control:
    """Controls of one name move together, wherever they are on the page, and start where the first of them does."""

    name: str
    label: str
    options: Sequence[str]
    kind: Literal["search", "buttons", "slider"] = "search"
    start: int = 0


@dataclass
class Chart:
    """The browser adds a key, a sentence and a table, all from the numbers that it draws."""

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    note: str = ""
    height: int = 340
    half: bool = False
    click: str | None = None
    """The control that a click sets: to the station on a map, or to the row of a heat map."""

    def content(self, controls: dict[str, Control]) -> dict[str, Any]:
        return {"traces": self.traces, "layout": self.layout, "click": self.click}


@dataclass
class Table:
    title: str
    frame: pl.DataFrame
    note: str = ""
    half: bool = False
    by: str | None = None
    """A control, and a column that holds its options. Only the rows of the chosen one are shown."""

    def content(self, controls: dict[str, Control]) -> dict[str, Any] | None:
        if self.by is None:
            return None
        texts = pl.DataFrame({column.name: cells(column) for column in self.frame})
        parts = texts.partition_by(self.by, as_dict=True)
        rows = [parts[option,].rows() if (option,) in parts else [] for option in controls[self.by].options]
        numeric = [kind.is_numeric() for kind in self.frame.dtypes]
        return {"head": [heading(name) for name in texts.columns], "numeric": numeric, "rows": Pick(rows, self.by)}


@dataclass
class Section:
    key: str
    title: str
    blocks: list[Chart | Table]
    controls: list[Control] = field(default_factory=list)
    note: str = ""
    listings: dict[str, str] = field(default_factory=dict)
    """Commands and their output, by title. They are shown as they are, before the blocks."""


@dataclass
class Finding:
    head: str
    text: str
    warning: bool = False
    choose: dict[str, str] = field(default_factory=dict)
    """The options, by control, that show it."""
    passengers: float = 0
    """How many it affects. Findings are ranked by this."""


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

    def body(self, template: str = "body.html", **values: Any) -> str:
        """The inside of <main>. A live page hands a new one to its view's `show`."""
        controls = {control.name: control for section in self.sections[::-1] for control in section.controls}
        blocks = {
            f"{section.key}-{place}": content
            for section in self.sections
            for place, block in enumerate(section.blocks)
            if (content := block.content(controls))
        }
        starts = {
            name: {"label": c.label, "options": list(c.options), "start": c.start} for name, c in controls.items()
        }
        return render(template, page=self, controls=controls, **pack({"blocks": blocks, "controls": starts}), **values)

    def html(self) -> str:
        drawn = any(isinstance(block, Chart) for section in self.sections for block in section.blocks)
        return document(self.title, f"<main>{self.body()}</main>", "report", charts=drawn)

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


def document(title: str, body: str, kind: str, charts: bool = True) -> str:
    """A whole page around trusted HTML. `kind` names the style sheet and the script that it adds to the shared ones."""
    return render(
        "page.html",
        title=title,
        body=body,
        style=_asset("page.css") + _asset(f"{kind}.css"),
        script="\n".join(_asset(f"{name}.js") for name in (*_SCRIPTS, kind)),
        library=_library() if charts else "",
    )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


def _asset(name: str) -> str:
    return (files("paxcast.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _library() -> str:
    return deflated(_asset("echarts/echarts.min.js").encode())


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
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}
    environment.filters |= {"cells": cells, "heading": heading}
    return environment
