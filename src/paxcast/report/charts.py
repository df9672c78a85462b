"""The kinds of chart that the pages share, as plain dicts that name no chart library.

A trace has a `kind` and a `name`; a layout has the axes `x` and `y`. Any value may be a `Pick`. Colours are named in
`assets/page.css`, so that they follow the theme. They are Okabe and Ito's, which colour-blind readers can tell apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamps
from paxcast.report.page import Chart, Pick

Spec = dict[str, Any]

BLUE, ORANGE, INK, GREY = "blue", "vermilion", "ink", "grey"
COLOURS = (BLUE, "amber", "green", "rose", "sky", ORANGE, INK, GREY)
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
MORE = ["#f4f8fb", "#9bc8e4", "#4a9ccb", "#1b70ab", "#0a4c80", "#08264a"]
LESS_OR_MORE = ["#08519c", "#78aed5", "#f1f1ee", "#eba059", "#b34700"]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line(x: Any, y: Any, name: Any, color: str = BLUE, dash: str = "solid", width: float = 2, **more: Any) -> Spec:
    """`dots=True` marks the points, `step=True` draws steps, and `text` is a remark on each point.

    `told=False` leaves any trace out of the chart's sentence.
    """
    return {"kind": "line", "x": x, "y": y, "name": name, "color": color, "dash": dash, "width": width} | more


def nth_line(index: int, x: Any, y: Any, name: Any, **more: Any) -> Spec:
    """One of several, told apart by dash as well as by colour."""
    return line(x, y, name, colour(index), DASHES[index % len(DASHES)], **more)


def dots(x: Any, y: Any, name: Any, color: str = ORANGE, symbol: str = "diamond", size: int = 14, **more: Any) -> Spec:
    return {"kind": "dots", "x": x, "y": y, "name": name, "color": color, "symbol": symbol, "size": size} | more


def band(x: Any, lower: Any, upper: Any, name: str, color: str = BLUE, **more: Any) -> list[Spec]:
    """The interval of the line that has the same colour."""
    return [{"kind": "band", "x": x, "lower": lower, "upper": upper, "name": name, "color": color} | more]


def bars(x: Any, y: Any, name: Any = "", color: Any = BLUE, **more: Any) -> Spec:
    """`labelled=True` writes each value on its bar."""
    return {"kind": "bars", "x": x, "y": y, "name": name, "color": color} | more


def axes(x: str | Spec, y: str | Spec, tell: Literal["highest", "lowest", "last"] = "highest", **more: Any) -> Spec:
    """A layout. Text is an axis's title. `tell` is the point that the sentence gives; `rules` are `marked` lines."""
    across, up = (titled(side) if isinstance(side, str) else side for side in (x, y))
    return {"kind": "plot", "x": across, "y": up, "tell": tell} | more


def titled(text: Any, **more: Any) -> Spec:
    """An axis of numbers. It may have a `range`, be `whole`, or be `free` to start away from zero."""
    return {"kind": "numbers", "title": text} | more


def years_axis() -> Spec:
    return {"kind": "years", "title": "Year"}


def names_axis(title: str = "", **more: Any) -> Spec:
    return {"kind": "names", "title": title} | more


def iso(times: np.ndarray) -> list[str]:
    return stamps(times).dt.strftime("%Y-%m-%d %H:%M").to_list()


def time_axis(times: np.ndarray, width: int) -> Spec:
    """A place for each of the times, so hours without service take no room."""
    return days_axis() if width >= DAY else {"kind": "slots", "title": "", "values": iso(times)}


def days_axis(period: str | None = None) -> Spec:
    """With a `period`, such as a month, each date is the first day of one."""
    return {"kind": "days", "title": "", "period": period}


def hours_axis(title: Any = "Time of day") -> Spec:
    """For minutes after midnight that have been through `iso`."""
    return {"kind": "hours", "title": title}


def marked(x: Any = None, y: Any = None, label: str = "") -> Spec:
    """A dotted rule across the chart at `x` or at `y`."""
    return {"x": x, "y": y, "name": label}


def shades(title: Any, low: Any, high: Any, scale: Sequence[str] = MORE) -> Spec:
    return {"title": title, "low": low, "high": high, "scale": scale}


def heat_map(title: str, x: Spec, y: Spec, z: Any, colours: Any, joint: str = ", ", **more: Any) -> Chart:
    """`x` and `y` are axes, each with its `values`. A cell's name is its row's, `joint` and its column's."""
    layout = {"kind": "heat", "x": x, "y": y, "colours": colours, "joint": joint}
    return Chart(title, [{"kind": "cells", "z": z}], layout, **more)


def ranking(title: str, names: Any, values: Any, unit: str, rows: int, **more: Any) -> Chart:
    """Bars across, the first at the top."""
    layout = axes(names_axis(), unit, sideways=True)
    return Chart(title, [bars(names, values)], layout, height=max(160, 50 + 22 * rows), **more)


def box_plot(title: str, samples: dict[str, np.ndarray], unit: str, **more: Any) -> Chart:
    """A box for each sample. Whiskers end at the 5th and 95th percentiles, or one far value would flatten them all."""
    marks = np.array([np.quantile(sample, [0.05, 0.25, 0.5, 0.75, 0.95]) for sample in samples.values()])
    trace = {"kind": "boxes", "x": list(samples), "marks": marks, "colors": list(map(colour, range(len(samples))))}
    return Chart(title, [trace], axes(names_axis(), unit), **more)


def lists_by(frame: pl.DataFrame, key: str, options: Sequence[str], control: str | None = None) -> dict[str, Pick]:
    """Each column as one list for each of the control's options, which are values of `key`."""
    lists = frame.group_by(pl.col(key).cast(pl.String)).agg(pl.exclude(key))
    lists = pl.DataFrame({key: options}, {key: pl.String}).join(lists, on=key, how="left", maintain_order="left")
    return {column.name: Pick([row or [] for row in column.to_list()], control or key) for column in lists.drop(key)}


def rounded(passengers: np.ndarray) -> np.ndarray:
    """Whole passengers, or tenths where there are few. Digits that nobody reads would double the page."""
    return np.where(np.abs(passengers) < 10, passengers.round(1), passengers.round())
