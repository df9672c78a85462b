"""The kinds of chart that the pages share. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import DAY, stamps
from paxcast.report.page import Chart, Pick

Spec = dict[str, Any]

BLUE, ORANGE, INK, GREY = "#0072b2", "#d55e00", "#1b2733", "#8a96a3"
COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ORANGE, INK, GREY)
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
MORE = [[0, "#f4f8fb"], [0.15, "#b5d7ec"], [0.4, "#4a9ccb"], [0.7, "#0b62a0"], [1, "#08264a"]]
LESS_OR_MORE = [[0, "#08519c"], [0.3, "#8ec1e0"], [0.5, "#f1f1ee"], [0.7, "#f6b26b"], [1, "#b34700"]]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line(x: Any, y: Any, name: Any, color: str = BLUE, dash: str = "solid", width: float = 2, **more: Any) -> Spec:
    return {
        "x": x,
        "y": y,
        "name": name,
        "mode": "lines",
        "line": {"color": color, "dash": dash, "width": width},
    } | more


def nth_line(index: int, x: Any, y: Any, name: Any, **more: Any) -> Spec:
    """One of several, told apart by dash as well as by colour."""
    return line(x, y, name, colour(index), DASHES[index % len(DASHES)], **more)


def band(x: Any, lower: Any, upper: Any, name: str, color: str = BLUE, **more: Any) -> list[Spec]:
    shade = "rgba({},{},{},0.2)".format(*bytes.fromhex(color[1:]))
    return [
        line(x, lower, "Lower", shade, width=0, **more) | {"showlegend": False},
        line(x, upper, name, shade, width=0, fill="tonexty", fillcolor=shade, hovertemplate=_UPPER, **more),
    ]


_UPPER = "Upper : %{y}<extra></extra>"


def bars(x: Any, y: Any, name: Any = "", color: Any = BLUE, **more: Any) -> Spec:
    return {"type": "bar", "x": x, "y": y, "name": name, "marker": {"color": color}} | more


def axes(x: str | Spec, y: str | Spec, **more: Any) -> Spec:
    """A layout. Text is an axis's title; the y axis starts at zero unless it says otherwise."""
    across, up = (titled(side) if isinstance(side, str) else side for side in (x, y))
    return {
        "xaxis": {"showgrid": False} | across,
        "yaxis": {"rangemode": "tozero", "hoverformat": ",.1~f", "exponentformat": "B"} | up,
        "hovermode": "x unified",
    } | more


def titled(text: Any, **more: Any) -> Spec:
    return {"title": {"text": text}} | more


def names_axis(title: str = "", **more: Any) -> Spec:
    """Without the type, a station called 007 would be the number 7."""
    return titled(title, type="category", showgrid=False, rangemode="normal", **more)


def iso(times: np.ndarray) -> list[str]:
    return stamps(times).dt.strftime("%Y-%m-%d %H:%M").to_list()


def time_axis(times: np.ndarray, width: int) -> Spec:
    """Hours without service take no room."""
    if width >= DAY:
        return days_axis(int(times[-1] - times[0]) // DAY + 1)
    gaps = np.flatnonzero(np.diff(times) > width)
    breaks = [{"bounds": ends} for ends in zip(iso(times[gaps] + width), iso(times[gaps + 1]), strict=True)]
    return {
        "type": "date",
        "rangebreaks": breaks,
        "tickformatstops": [
            {"dtickrange": [None, DAY * 60_000 - 1], "value": "%H:%M\n%a"},
            {"dtickrange": [DAY * 60_000, None], "value": "%a\n%-d %b"},
        ],
        "tickangle": 0,
        **({"nticks": int((times[-1] - times[0]) // DAY) + 1} if 2.5 * DAY < times[-1] - times[0] < 7 * DAY else {}),
        "hoverformat": "%a %-d %b %H:%M",
    }


def days_axis(days: int) -> Spec:
    """Over a few days, plotly.js would put ticks at hours."""
    ticks = {"dtick": DAY * 60_000, "tickformat": "%a\n%-d %b"} if days <= 7 else {}
    return {"type": "date", "hoverformat": "%a %-d %b %Y"} | ticks


def hours_axis(title: str = "Time of day") -> Spec:
    """For minutes after midnight that have been through `iso`."""
    return titled(title, type="date", tickformat="%H:%M", hoverformat="%H:%M")


def marked(x: Any = None, y: Any = None, label: str = "") -> Spec:
    """A dotted rule across the chart at `x` or at `y`."""
    ends = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    if x is None:
        ends = {"x0": 0, "x1": 1, "xref": "paper", "y0": y, "y1": y}
    rule = {"type": "line", "line": {"color": INK, "width": 1, "dash": "dot"}}
    return rule | ends | ({"name": label, "showlegend": True} if label else {})


def shades(title: Any, low: Any, high: Any, scale: Any = MORE) -> Spec:
    return {"colorscale": scale, "cmin": low, "cmax": high, "colorbar": titled(title)}


def heat_map(title: str, x: Spec, y: Spec, z: Any, colours: Any, hover: str = "%{y}<br>%{x}", **more: Any) -> Chart:
    """`x` and `y` are axes, each with its `labels`."""
    trace = {"type": "heatmap", "x": x.pop("labels"), "y": y.pop("labels"), "z": z, "coloraxis": "coloraxis"}
    trace |= {"hoverongaps": False, "hovertemplate": hover + "<br><b>%{z:,.2~f}</b><extra></extra>"}
    layout = {"xaxis": x, "yaxis": y | {"autorange": "reversed"}, "coloraxis": colours}
    return Chart(title, [trace], layout, **more)


def ranking(title: str, names: Any, values: Any, unit: str, rows: int, **more: Any) -> Chart:
    """Bars across, the first at the top."""
    trace = bars(values, names, orientation="h", hovertemplate="%{y}: %{x:,.2~f}<extra></extra>")
    layout = axes(titled(unit, showgrid=True), names_axis(autorange="reversed", dtick=1), hovermode="closest")
    return Chart(title, [trace], layout, height=max(200, 70 + 21 * rows), **more)


def lists_by(frame: pl.DataFrame, key: str, options: Sequence[str], control: str | None = None) -> dict[str, Pick]:
    """Each column as one list for each of the control's options, which are values of `key`."""
    lists = frame.group_by(pl.col(key).cast(pl.String)).agg(pl.exclude(key))
    lists = pl.DataFrame({key: options}, {key: pl.String}).join(lists, on=key, how="left", maintain_order="left")
    return {column.name: Pick([row or [] for row in column.to_list()], control or key) for column in lists.drop(key)}


def rounded(passengers: np.ndarray) -> np.ndarray:
    """Whole passengers, or tenths where there are few. Digits that nobody reads would double the page."""
    return np.where(np.abs(passengers) < 10, passengers.round(1), passengers.round())
