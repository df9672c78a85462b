"""The simulated city's lines, stations and surroundings, and the paths that its riders take."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

LAND_USES = ("residential", "office", "residential-led", "office-led", "hub", "commercial", "mixed")
NEW_LINE = "Violet"
CHANGE_FELT_MINUTES = 6.0
"""What a change of trains costs when a rider picks a path: more than it takes on the clock."""

_STEMS = (
    *("Acorn", "Bobbin", "Cobble", "Dapple", "Ember", "Fable", "Gosling", "Hazelnut", "Inkpot", "Jigsaw", "Kettle"),
    *("Lantern", "Marzipan", "Nutmeg", "Otter", "Pebble", "Quill", "Riddle", "Saffron", "Thimble", "Umber"),
    *("Velvet", "Walnut", "Yarrow", "Zephyr"),
)
_ENDINGS = ("Cross", "Park", "Wharf", "Hill", "Square", "Gate", "Fields", "Bridge")
MOST_STATIONS = 120
# The centre lies in open sea, so that the map cannot be taken for a real city.
_CENTRE = (30.0, -40.0)
_METRES_A_DEGREE = 111_195.0
_SPACING_METRES = 1300.0

_PLACE_CATEGORIES = ("car park", "restaurant", "office", "cinema", "apartments", "bank")
_PLACES_NEARBY = {
    "residential": (2, 4, 1, 2, 30, 1),
    "office": (5, 12, 30, 2, 2, 10),
    "residential-led": (3, 7, 6, 3, 22, 2),
    "office-led": (4, 10, 20, 3, 8, 6),
    "hub": (20, 12, 6, 3, 4, 3),
    "commercial": (6, 30, 8, 18, 4, 4),
    "mixed": (4, 10, 12, 5, 13, 4),
}


@dataclass(frozen=True)
class Layout:
    names: list[str]
    lines: dict[str, list[int]]
    """Each line's stations in running order."""
    minutes: dict[str, np.ndarray]
    """Each line's running times between those stations."""
    metres: np.ndarray
    """[station, 2]: east and north of the centre."""
    land_use: list[str]
    size: np.ndarray
    """How busy each station is, around 1."""
    is_new: np.ndarray
    venue: int
    closed: int

    def sections(self) -> list[tuple[int, int, str, float]]:
        """(from, to, line, minutes) in both directions."""
        return [
            (start, end, line, float(minutes))
            for line, stops in self.lines.items()
            for (a, b), minutes in zip(pairwise(stops), self.minutes[line], strict=True)
            for start, end in ((a, b), (b, a))
        ]

    def neighbours(self, station: int) -> list[int]:
        return [end for start, end, _, _ in self.sections() if start == station and not self.is_new[end]]


def lay_out(stations: int, rng: np.random.Generator) -> Layout:
    """Three lines that cross in a triangle, and a new branch off the first."""
    new = max(2, stations // 8)
    lengths = [(stations - new + 3 + extra) // 3 for extra in (2, 1, 0)]
    side = 1 if lengths[2] < 7 else 2
    red, blue, green = (range(-((length - side) // 2), length - (length - side) // 2) for length in lengths)
    grid = {
        "Red": [(x, 0) for x in red],
        "Blue": [(0, y) for y in blue],
        "Green": [(x, side - x) for x in green],
        NEW_LINE: [(-1 - step, -step) for step in range(new + 1)],
    }
    points = list(dict.fromkeys(point for line in grid.values() for point in line))
    lines = {line: [points.index(point) for point in line_points] for line, line_points in grid.items()}
    metres = (np.array(points) + rng.uniform(-0.15, 0.15, (stations, 2))) * _SPACING_METRES
    minutes = {
        line: np.round(0.7 + np.linalg.norm(np.diff(metres[stops], axis=0), axis=1) / 800, 1)
        for line, stops in lines.items()
    }

    # Work in the middle and homes outside, as in most cities.
    old = stations - new
    outward = np.argsort(np.linalg.norm(metres[:old] - _SPACING_METRES * side / 3, axis=1))
    rings = ["office", "commercial", "office", "hub", "office-led", "office-led", "mixed", "mixed"]
    rings += ["residential-led"] * 2 + ["residential"] * 4
    land_use = [rings[rank * len(rings) // old] for rank in np.argsort(outward)]
    land_use += [("residential-led", "residential", "office-led", "residential")[step % 4] for step in range(new)]
    busy = dict(zip(LAND_USES, (0.8, 1.5, 0.9, 1.2, 1.9, 1.5, 0.9), strict=True))
    size = np.array([busy[use] for use in land_use]) * rng.lognormal(0, 0.25, stations)

    stems = rng.permutation(len(_STEMS))
    names = [
        f"{_STEMS[stems[i % len(_STEMS)]]} {_ENDINGS[(i % len(_STEMS) + i // len(_STEMS)) % len(_ENDINGS)]}"
        for i in range(stations)
    ]
    venue, closed = lines["Green"][-1 if side == 1 else -2], lines["Blue"][0 if side == 1 else 1]
    names[venue] = names[venue].split()[0] + " Arena"
    return Layout(
        names, lines, minutes, metres, land_use, size / size.mean(), np.arange(stations) >= old, venue, closed
    )


@dataclass(frozen=True)
class Paths:
    """Every pair's path, as arrays [origin * stations + destination, leg]. A leg is one section."""

    section: np.ndarray
    """Index into `Layout.sections()`, and -1 after the last leg."""
    minutes_before: np.ndarray
    """Running time before the leg."""
    changes_before: np.ndarray
    minutes: np.ndarray
    """[pair]: running time in all."""
    changes: np.ndarray


def choose_paths(layout: Layout) -> Paths:
    """Walk every loop-free path and keep the best. This shares nothing with the router that it is used to check."""
    count, sections = len(layout.names), layout.sections()
    leaving = [[i for i, section in enumerate(sections) if section[0] == station] for station in range(count)]
    best: dict[int, tuple[float, list[tuple[int, float, int]], float, int]] = {}

    def walk(visited: list[int], legs: list[tuple[int, float, int]], minutes: float, changes: int) -> None:
        pair, cost = visited[0] * count + visited[-1], minutes + CHANGE_FELT_MINUTES * changes
        if pair not in best or cost < best[pair][0]:
            best[pair] = (cost, legs, minutes, changes)
        for i in leaving[visited[-1]]:
            _, end, line, running = sections[i]
            if end not in visited:
                changed = changes + bool(legs and sections[legs[-1][0]][2] != line)
                walk([*visited, end], [*legs, (i, minutes, changed)], minutes + running, changed)

    for origin in range(count):
        walk([origin], [], 0.0, 0)
    _, legs, minutes, changes = zip(*(best[pair] for pair in range(count * count)), strict=True)
    longest = max(map(len, legs))
    padded = np.array([path + [(-1, 0.0, 0)] * (longest - len(path)) for path in legs])
    return Paths(
        padded[..., 0].astype(np.int16),
        padded[..., 1].astype(np.float32),
        padded[..., 2].astype(np.int8),
        np.array(minutes, np.float32),
        np.array(changes, np.int8),
    )


def coordinates(metres: np.ndarray) -> dict[str, np.ndarray]:
    lat, lon = _CENTRE
    return {
        "lat": np.round(lat + metres[:, 1] / _METRES_A_DEGREE, 6),
        "lon": np.round(lon + metres[:, 0] / (_METRES_A_DEGREE * np.cos(np.radians(lat))), 6),
    }


def scatter_places(layout: Layout, rng: np.random.Generator) -> pl.DataFrame:
    counts = rng.poisson(np.array([_PLACES_NEARBY[use] for use in layout.land_use]) * layout.size[:, None])
    station, category = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(_PLACE_CATEGORIES))
    metres = layout.metres[station] + rng.normal(0, 230, (len(station), 2))
    return pl.DataFrame({"category": pl.Series(_PLACE_CATEGORIES).gather(category), **coordinates(metres)})


def scatter_bus_stops(layout: Layout, rng: np.random.Generator) -> pl.DataFrame:
    station = np.repeat(np.arange(len(layout.names)), rng.poisson(12 * layout.size))
    return pl.DataFrame(coordinates(layout.metres[station] + rng.normal(0, 400, (len(station), 2))))
