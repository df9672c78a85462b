"""The page of `paxcast explore`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.forecasting.survey import Survey
from paxcast.records import REASONS
from paxcast.report import charts
from paxcast.report.annual import VOLUME, history_line
from paxcast.report.charts import GREY, axes, bars, colour, names_axis, shades
from paxcast.report.odd_days import history_findings, incident_table
from paxcast.report.page import Chart, Control, Figure, Finding, Page, Section, Table
from paxcast.report.reading import reading_sections
from paxcast.report.rhythms import rhythm_sections
from paxcast.report.settings import REPORT
from paxcast.report.words import FLOWS, about, counted, day_name, per, some

TITLE = "A look at the data"
_SYMBOLS = ("circle", "rect", "triangle", "diamond", "roundRect")


def explore_page(survey: Survey) -> Page:
    if survey.past is None:
        history, gaps = survey.tables["history"], survey.tables["gaps"]
        hubs = (
            history.group_by("hub").agg(pl.col("passengers").last()).sort("passengers", "hub", descending=True)["hub"]
        )
        chart = Chart("", [history_line(history, hubs.to_list())], axes(charts.years_axis(), VOLUME, "last"))
        sections = [Section("hubs", "Passengers", [chart], [Control("hub", "Hub", hubs.to_list())])]
        sections += [Section("gaps", "Missing years", [Table("", gaps.head(REPORT.table_rows))])] * bool(len(gaps))
        sections += reading_sections(survey.tables)
        return Page(TITLE, survey_headline(survey), sections, survey_findings(survey), notes=survey.notes)
    past = survey.past
    sections = [_quality(survey, past), _days(survey, past), *rhythm_sections(survey, past), *_widths(survey)]
    sections += reading_sections(survey.tables)
    daily, flow = survey.tables["daily"], past.counts.directions[0]
    means = daily.group_by(pl.col("day_type") == "workday").agg(pl.col(flow).median()).drop_nulls()
    figures = [Figure(about(float(daily[flow].sum())), f"{FLOWS[flow]} in all")]
    figures += [
        Figure(about(size), f"{FLOWS[flow]} on the median {'workday' if works else 'day off'}")
        for works, size in means.sort("day_type", descending=True).iter_rows()
    ]
    figures.append(Figure(f"{daily[flow].count():,}", "days with counts"))
    return Page(TITLE, survey_headline(survey), sections, survey_findings(survey), figures, survey.notes)


def survey_headline(survey: Survey) -> str:
    if survey.past is None:
        history = survey.tables["history"]
        first, last = history["year"].sort()[[0, -1]]
        return f"Yearly passengers of {counted(history['hub'].n_unique(), 'hub')}, {first} to {last}."
    counts, dates = survey.past.counts, survey.tables["daily"]["date"]
    what = (
        "Trips between"
        if survey.job == "od"
        else f"{some([FLOWS[side] for side in counts.directions]).capitalize()} at"
    )
    days = " to ".join(day_name(day, year=True) for day in dates[[0, -1]].unique(maintain_order=True))
    return f"{what} {counted(len(counts.stations), 'station')}, {per(counts.clock.width)}, {days}."


def survey_findings(survey: Survey) -> list[Finding]:
    tables, found = survey.tables, []
    if survey.past is None:
        hubs = tables["gaps"]["hub"].unique(maintain_order=True).to_list()
        if not hubs:
            return [Finding("No gaps", "Every hub has a figure for each year from its first to its last.")]
        return [Finding(counted(len(tables["gaps"]), "gap"), f"Years are missing at {some(hubs, 5)}.", True)]
    if cleaning := survey.cleaning:
        text = f"{cleaning['kept']:,} were kept ({cleaning['kept'] / max(cleaning['read'], 1):.1%})."
        if cleaning["dropped"]:
            reason = max(cleaning["dropped"], key=cleaning["dropped"].get)
            text += f" The commonest fault: {REASONS[reason]} ({cleaning['dropped'][reason]:,})."
        found.append(
            Finding(f"{counted(cleaning['read'], 'record')} read", text, cleaning["kept"] < 0.9 * cleaning["read"])
        )
    found += history_findings(tables["screen"], survey.past)
    found += [
        Finding(
            "A likely rename", f"{old} stops as {new} starts, on {day}. Join them with an alias in --stations.", True
        )
        for old, new, day in tables["renames"].head(3).iter_rows()
    ]
    if len(tables.get("station_silhouette", ())):
        uses = (
            tables["station_types"]["land_use"].drop_nulls().value_counts().sort("count", "land_use", descending=True)
        )
        found.append(Finding("Station types", some([f"{many} {use}" for use, many in uses.iter_rows()], 8) + "."))
    if len(widths := tables.get("widths", pl.DataFrame())):
        best, narrowest = widths.filter("best")["minutes"][0], widths["minutes"][0]
        errors = some(
            [f"{error:.1f}% from {minutes} min" for minutes, error in widths.select("minutes", "narrowest").iter_rows()]
        )
        found.append(
            Finding(
                f"Slots of {best} minutes suit this city", f"Forecasts miss each {narrowest} min by {errors} slots."
            )
        )
    return found


def _quality(survey: Survey, past: Past) -> Section:
    blocks: list[Chart | Table] = []
    clock = past.clock
    starts, ends = (
        f"{minute // 60 % 24:02}:{minute % 60:02}" for minute in clock.minute_of_day[[0, -1]] + [0, clock.width]
    )
    facts = {
        "Stations": f"{len(past.counts.stations):,}",
        "Counts": some([FLOWS[side] for side in past.counts.directions]) + f" {per(clock.width)}",
        "Service hours": "whole days" if clock.daily else f"{starts} to {ends}",
        "Days of service": ", ".join(np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])[clock.weekly.any(1)]),
    }
    blocks.append(Table("What was read", pl.DataFrame({"what": list(facts), "found": list(facts.values())}), half=True))
    if cleaning := survey.cleaning:
        fates = {"Kept": cleaning["kept"]} | {
            f"Dropped: {REASONS[why]}": many for why, many in cleaning["dropped"].items()
        }
        table = pl.DataFrame({"fate": list(fates), "records": list(fates.values())})
        note = "Unmatched taps and odd rides are left out of the OD, but still count at the gates."
        share = (100 * pl.col("records") / pl.col("records").sum()).alias("%")
        blocks.append(Table("What was kept and dropped", table.with_columns(share), note, half=True))
    blocks += incident_table(survey.tables["screen"], past)
    if len(renames := survey.tables["renames"]):
        blocks.append(Table("Likely renames", renames.head(REPORT.table_rows), half=True))
    return Section("quality", "Data quality", blocks)


def _days(survey: Survey, past: Past) -> Section:
    daily, flow = survey.tables["daily"], past.counts.directions[0]
    x, unit = charts.days_axis(), f"{FLOWS[flow].capitalize()} per day"
    traces, size = [], 3 if len(daily) > 800 else 5 if len(daily) > 120 else 10
    for index, kind in enumerate(("workday", "Saturday", "Sunday", "holiday", "weekend")):
        own = daily.filter(day_type=kind).drop_nulls(flow)
        if len(own):
            values = own["date"], own[flow].to_numpy(), kind[0].upper() + kind[1:], colour(index)
            traces.append(charts.dots(*values, _SYMBOLS[index], size))
    layout = axes(x, unit)
    blocks: list[Chart | Table] = [Chart("Daily totals", traces, layout, height=300)]
    pairs = survey.tables["correlation"]
    if pairs["r"].count() > 1:
        names = [day_name(day) for day in pairs["date"].unique(maintain_order=True)]
        r = pairs["r"].to_numpy().reshape(len(names), -1)
        colours = shades("Correlation (r)", min(0.98, float(np.nanquantile(r, 0.08))), 1)
        across, down = (names_axis("Day", values=names) for _ in "xy")
        note = f"The last {len(names)} days, over all stations and slots. A pale stripe is a day unlike the others."
        chart = charts.heat_map("Day-to-day correlation", across, down, r.round(3), colours, " and ", note=note)
        blocks.append(replace(chart, layout=chart.layout | {"tell": "lowest"}, height=520))
    return Section("days", "Days", blocks)


def _widths(survey: Survey) -> list[Section]:
    if not len(table := survey.tables.get("widths", pl.DataFrame())):
        return []
    narrowest = table["minutes"][0]
    names = {"narrowest": f"On {narrowest} min counts", "hours": "On hourly counts", "own": "On its own slots"}
    x = [f"{minutes} min" for minutes in table["minutes"]]
    traces = [
        bars(x, table[column].round(1), name, GREY if column == "own" else colour(index), labelled=True)
        for index, (column, name) in enumerate(names.items())
    ]
    note = (
        "On each hour of the last days, the next hour was forecast at each width. Wide slots always look better on "
        f"their own counts, so all are also scored on the same ones: shared evenly over {narrowest} minutes, and "
        "summed to hours. The advice is the widest slot within 5% of the best on the first. Set it with --every."
    )
    chart = Chart("", traces, axes(names_axis("Slot width of the forecast"), "Error (WMAPE), %", "lowest"), height=320)
    return [Section("widths", "Slot width", [chart], note=note)]
