"""Land use, as planners state it and as old stations' peaks show it."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.core.past import Past
from paxcast.models.new_stations.settings import SETTINGS
from paxcast.models.types import LAND_USES, Peaks, StationTypes, station_types

_WORDS = {
    "residential": ("housing", "home", "homes", "居住", "居住型", "住宅"),
    "office": ("offices", "business", "employment", "work", "industrial", "办公", "办公型", "就业"),
    "residential-led": ("偏居住", "住宅为主"),
    "office-led": ("偏办公", "办公为主"),
    "hub": ("transport", "transport-hub", "interchange", "airport", "枢纽", "交通枢纽"),
    "commercial": ("retail", "shopping", "leisure", "商业"),
    "mixed": ("mixed-use", "混合", "综合"),
}
_RELATED = ({"residential", "residential-led"}, {"office", "office-led"}, {"hub", "commercial", "mixed"})


def stated_land_uses(past: Past) -> list[str | None]:
    """By station, in the names of `LAND_USES` where the planner's word is one of theirs."""
    stations = past.context.network.stations
    stated = stations.get_column("land_use", default=pl.Series([None] * len(stations), dtype=pl.String))
    plain = {word: use for use, words in _WORDS.items() for word in words}
    return stated.str.strip_chars().str.to_lowercase().str.replace_all(r"[\s_]+", "-").replace(plain).to_list()


def types_of(past: Past, day: np.ndarray) -> StationTypes:
    """From a usual day by slot, direction and station."""
    clock = past.clock
    return station_types(
        day.transpose(0, 2, 1), clock.minute_of_day, clock.width, past.counts.directions, Peaks.of(past.context.peaks)
    )


def land_use_weights(past: Past, workday: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """By new and old station: how well the old one has the land use that is stated for the new one."""
    stated, alike = stated_land_uses(past), np.ones((len(new), len(old)))
    if not any(stated[station] for station in new):
        return alike
    shown = types_of(past, workday[..., old]).table["land_use"]
    uses = [stated[station] or use for station, use in zip(old, shown, strict=True)]
    same, near, other = SETTINGS.land_use_weights
    for row, station in zip(alike, new, strict=True):
        if (use := stated[station]) and use not in (*LAND_USES, *uses):
            raise DataError(
                f"The land use {use!r} of {past.counts.stations[station]!r} is not known. "
                f"In --stations, give one of {', '.join(LAND_USES)}, or a word that some old station has too."
            )
        if use:
            related = next((group for group in _RELATED if use in group), set())
            row[:] = [same if theirs == use else near if theirs in related else other for theirs in uses]
    return alike
