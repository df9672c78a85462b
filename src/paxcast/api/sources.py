"""DATA of any kind as tables of counts: read as it is, or ingested first."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl


@dataclass
class Tables:
    counts: pl.DataFrame
    """Of stations, of pairs or of years."""
    notes: list[str]
    flows: pl.DataFrame | None = None
    """Beside OD from fare records: the gate counts."""
    rides: pl.DataFrame | None = None
    width: int | None = None
    ends: int | None = None
    """When the records stop, if that may be inside a slot."""
