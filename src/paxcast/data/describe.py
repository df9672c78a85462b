"""How a Dataset was understood, as text and as the flags to read it so again."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from paxcast.core.errors import some_of
from paxcast.core.spans import spell
from paxcast.data.read_keywords import read_options
from paxcast.data.sources import Tables

_ROWS_SHOWN = 5
_PINNED = ("station", "origin", "destination", "direction", "inflow", "outflow", "count", "trips", "hub", "passengers")


def overview(tables: Tables) -> dict[str, Any]:
    """The stations, span, slot and totals of the table."""
    table = tables.counts
    when = "year" if tables.job == "annual" else "time"
    keys = [name for name in ("hub", "station", "origin", "destination") if name in table.columns]
    values = [name for name in ("passengers", "inflow", "outflow", "trips") if name in table.columns]
    times = table[when].unique().sort()
    return {
        "job": tables.job,
        "rows": len(table),
        "stations": sorted({name for key in keys for name in table[key].unique()}),
        "first": str(times.min()),
        "last": str(times.max()),
        "slot": "a year" if tables.job == "annual" else _slot(times, tables.width),
        "totals": {name: table[name].cast(pl.Float64).sum() for name in values},
        "unknown": sum(table[name].null_count() for name in values),
    }


def _slot(times: pl.Series, width: int | None) -> str:
    step = timedelta(minutes=width) if width else times.diff().drop_nulls().mode().min()
    if not isinstance(step, timedelta):
        return "not known from one time"
    return "a month" if step.days >= 28 and (times.dt.day() == 1).all() and step.days <= 31 else spell(step)


def describe(tables: Tables) -> str:
    facts = overview(tables)
    spread = [use for use in tables.columns if use.role.startswith("one of the")]
    uses: list[Sequence[object]] = [use for use in tables.columns if use not in spread[1:]]
    if len(spread) > 1:
        uses[uses.index(spread[0])] = (f"{spread[0].column} ... {spread[-1].column}", *spread[0][1:])
    said = [
        ("Stations:", f"{len(facts['stations']):,} ({some_of(facts['stations'])})"),
        ("Span:", f"{facts['first']} to {facts['last']}"),
        ("Slot:", facts["slot"]),
        ("Rows:", f"{facts['rows']:,}" + f", with {facts['unknown']:,} counts unknown" * bool(facts["unknown"])),
        ("Totals:", ", ".join(f"{name} {total:,.0f}" for name, total in facts["totals"].items())),
        *(("" if at else "Also:", remark) for at, remark in enumerate(tables.remarks)),
    ]
    head = tables.counts.head(_ROWS_SHOWN)[:, :6]
    blocks = [
        tables.notes,
        _aligned([("column", "role", "why"), *uses]) if uses else [],
        _aligned([head.columns, *head.rows()]),
        _aligned(said),
    ]
    # Control characters in a name must not reach the terminal.
    return "\n\n".join(
        "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in block) for block in blocks if block
    )


def _aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 44) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def config_text(tables: Tables, options: Mapping[str, Any]) -> str:
    """The options as TOML, with what the data settled and a shorter file might not: its columns and its dates."""
    reading = read_options(options)  # type: ignore[arg-type]
    columns: dict[str, list[str]] = {}
    for use in tables.columns:
        if use.role in _PINNED and use.column != use.role and not (tables.job == "annual" and use.role in columns):
            columns.setdefault(use.role, []).append(use.column)
    if tables.job == "annual" and "hub" not in columns:
        columns = {}
    pinned = {role: "+".join(names) for role, names in columns.items()} | dict(reading.columns)
    written = {"dates": tables.reading and tables.reading.dates, **options, "column": pinned, "where": reading.where}
    return "".join(f"{name} = {_toml(value)}\n" for name, value in written.items() if value not in (None, {}))


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    text = spell(value) if isinstance(value, timedelta) else str(value.absolute() if isinstance(value, Path) else value)
    return json.dumps(value if isinstance(value, bool) else text, ensure_ascii=False)
