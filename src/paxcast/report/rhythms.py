"""Charts of a city's daily rhythms: types of station and pair, land use, and maps of the flows that were counted."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.forecasting.survey import Survey
from paxcast.models.arrays import divide, zeroed
from paxcast.models.types import LAND_USES, Peaks
from paxcast.report import charts
from paxcast.report.charts import axes, iso, line, nth_line, rounded, shades
from paxcast.report.grids import Stations
from paxcast.report.maps import network_map
from paxcast.report.page import Chart, Control, Pick, Section, Table
from paxcast.report.settings import REPORT
from paxcast.report.words import per


def rhythm_sections(survey: Survey, past: Past) -> list[Section]:
    if not survey.profiles:
        return []
    directions = past.counts.directions
    days = np.stack(list(survey.profiles.values())).reshape(len(survey.profiles), past.clock.slots, len(directions), -1)
    stations = Stations.of(
        past, directions, np.where(np.isnan(days).all((0, 1, 2)), np.nan, np.nansum(days, (0, 1, 2)))
    )
    days = zeroed(days)[..., stations.order].transpose(0, 2, 3, 1)  # day type, direction, station, slot
    kind = Control("days", "Type of day", [name.capitalize() for name in survey.profiles], "buttons")
    sections = _flow_map(stations, days, kind)
    if past.clock.daily:
        return sections
    types, controls = survey.tables["station_types"][stations.order], [kind, stations.direction()]
    if len(survey.tables["station_silhouette"]):
        listing = types.with_columns(station=pl.Series(stations.labels)).sort("group", "station", nulls_last=True)
        columns = ("station", "land_use", "scale", "daily_in", "daily_out", "surroundings")
        listing = listing.select(pl.selectors.by_name(*columns, require_all=False)).rename(
            {"land_use": "type", "daily_in": "entries_a_day", "daily_out": "exits_a_day"}
        )
        blocks: list[Chart | Table] = [
            _curves("The day of each type", past, days, types["land_use"]),
            _silhouette(survey.tables["station_silhouette"], "Clusters that earn the same name are one type."),
            Table("Each station's type", listing, half=True),
        ]
        note = "Stations are clustered by the shares of their entries and exits that fall in each peak, then by size."
        sections.append(Section("types", "Station types", blocks, controls, note))
    titles = {
        "listed_land_use": "By the land use in --stations",
        "surroundings": "By the places that stand out within 800 m",
    }
    uses = [
        _curves(title, past, days, types[name])
        for name, title in titles.items()
        if name in types.columns and types[name].count()
    ]
    sections += [Section("land", "Land use", [*uses], controls)] * bool(uses)
    sections += _pair_types(survey, past)
    if days.size <= 4 * REPORT.cells:
        traces = [
            nth_line(side, iso(past.clock.minute_of_day), Pick(rounded(days[:, side]), "days", "station"), flow)
            for side, flow in enumerate(stations.flows)
        ]
        chart = Chart("", traces, axes(charts.hours_axis(), f"Passengers {per(past.clock.width)}"))
        sections.insert(
            0,
            Section(
                "stations",
                "Stations",
                [chart],
                [stations.search(int(days.sum((0, 1, 3)).argmax())), kind],
                "The mean of recent days.",
            ),
        )
    return sections


def _curves(title: str, past: Past, days: np.ndarray, groups: pl.Series) -> Chart:
    """The mean shape of the day in each group of stations, large or small."""
    shares = 100 * divide(days, days.sum(3, keepdims=True), 0)
    sizes = dict(groups.drop_nulls().value_counts().sort("count", groups.name, descending=True).head(8).iter_rows())
    traces = []
    for index, name in enumerate(sorted(sizes, key=lambda name: (*LAND_USES, name).index(name))):
        curve = shares[:, :, groups.eq_missing(name).to_numpy()].mean(2).round(2)
        traces.append(
            nth_line(
                index,
                iso(past.clock.minute_of_day),
                Pick(curve, "days", "direction"),
                f"{name} ({sizes[name]})",
            )
        )
    return Chart(title, traces, axes(charts.hours_axis(), f"% of the day {per(past.clock.width)}"), height=380)


def _silhouette(table: pl.DataFrame, note: str = "") -> Chart:
    used = table.filter("chosen")
    traces = [
        line(table["k"], table["silhouette"], "Silhouette", dots=True),
        charts.dots(used["k"], used["silhouette"], "Used", told=False),
    ]
    layout = axes(charts.titled("Clusters", whole=True, free=True), "Silhouette, -1 to 1")
    return Chart(
        "Silhouette by K", traces, layout, f"Higher means that the clusters stand further apart. {note}", half=True
    )


def _pair_types(survey: Survey, past: Past) -> list[Section]:
    if not len(survey.tables.get("pair_silhouette", ())):
        return []
    share = (100 * pl.col("trips") / pl.col("trips").sum()).over("type")
    curves = survey.tables["pair_curves"].with_columns(share=share).group_by("type", maintain_order=True)
    traces = [
        nth_line(index, iso(own["minute"].to_numpy()), own["share"].to_numpy(), name)
        for index, ((name,), own) in enumerate(curves)
    ]
    busiest = pl.format("{} → {}", "origin", "destination").get(pl.col("daily_trips").arg_max())
    table = (
        survey.tables["pair_types"]
        .group_by("type")
        .agg(pairs=pl.len(), trips_a_day=pl.col("daily_trips").sum(), busiest=busiest)
    )
    blocks: list[Chart | Table] = [
        Chart(
            "The day of each type",
            traces,
            axes(charts.hours_axis(), f"% of the day {per(past.clock.width)}"),
            height=360,
        ),
        _silhouette(survey.tables["pair_silhouette"]),
        Table("The types", table.sort("trips_a_day", descending=True), half=True),
    ]
    note = "Origin-destination pairs are clustered by the shares of their trips in each peak and outside them."
    return [Section("pairs", "Pair types", blocks, note=note)]


def _flow_map(stations: Stations, days: np.ndarray, kind: Control) -> list[Section]:
    clock, context = stations.past.clock, stations.past.context
    periods, unit = {"All day": np.ones(clock.slots)}, "per day"
    if clock.width <= 120:
        morning, evening = Peaks.of(context.peaks).overlap(clock.minute_of_day, clock.width)
        periods = {"Morning peak": morning, "Evening peak": evening, "Off-peak": 1 - morning - evening}
        periods = {name: part * 60 / clock.width / part.sum() for name, part in periods.items() if part.sum() > 0}
        unit = "per hour"
    flows = (days @ np.stack(list(periods.values()), 1)).transpose(0, 1, 3, 2).round()
    shown = Pick(flows, "days", "direction", "period")
    title = Pick([f"{flow} {unit}" for flow in stations.flows], "direction")
    colours = shades(title, 0, float(np.quantile(flows, 0.99)) or 1)
    if (chart := network_map(stations.past, stations.names, shown, flows.max(), shown, colours, title)) is None:
        return []
    controls = [kind, Control("period", "Hours", list(periods), "buttons"), stations.direction()]
    return [
        Section(
            "map",
            "Map",
            [chart],
            controls,
            "Counted passengers, as the mean of recent days. All choices share one scale.",
        )
    ]
