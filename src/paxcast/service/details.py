"""What opens over the wall: a station, a section, the closures and events, and the state of the service."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import polars as pl

from paxcast.core.clock import UNTIL_FURTHER_NOTICE, moments, stamp
from paxcast.report.charts import BLUE, GREY, INK, ORANGE, axes, band, iso, line, lists_by, rounded, time_axis
from paxcast.report.maps import station_labels
from paxcast.report.page import Chart, Control, Page, Pick, Section, Table
from paxcast.report.settings import REPORT
from paxcast.report.words import FLOWS, per
from paxcast.service.alerts import Alert
from paxcast.service.context import row_ids
from paxcast.service.live import Live
from paxcast.service.reference import DROP_REASONS
from paxcast.service.snapshot import Snapshot
from paxcast.service.wall import alert_cards, section_names
from paxcast.storage.migrations import as_written

Part = Literal["station", "section", "alerts", "closures", "events", "status"]


def detail_body(live: Live, alerts: list[Alert], part: Part) -> str:
    snapshot = live.snapshot
    labels = station_labels(snapshot.past.context.network)
    sections = {
        "station": lambda: [_stations(snapshot, labels)],
        "section": lambda: _sections(snapshot, labels),
        "status": lambda: [*_status(live, labels), *_accuracy(snapshot)],
    }.get(part, list)()
    cards = alert_cards(alerts, snapshot) if part == "alerts" else None
    plans = _plans(live, part, labels) if part in ("closures", "events") else None
    return Page("", "", sections).body("detail.html", cards=cards, plans=plans)


def _plans(live: Live, kind: str, labels: dict[str, str]) -> dict[str, Any]:
    """What the form needs, and the rows that are not over yet."""
    table, now, rows = live.setup.tables.get(kind, pl.DataFrame()), stamp(live.feed.now), []
    if len(table):
        coming = (pl.col("end") > now).fill_null(True) if "end" in table.columns else pl.lit(True)
        written = as_written(table.filter(coming)).head(REPORT.table_rows)
        lasting = pl.col("^end$").cast(pl.String) >= f"{UNTIL_FURTHER_NOTICE:%F}"
        shown = written.with_columns(pl.when(~lasting).then(pl.col("^end$")).name.keep())
        rows = list(zip(row_ids(written), shown.to_dicts(), strict=True))
    return {"kind": kind, "stations": labels, "now": f"{now:%Y-%m-%dT%H:%M}", "rows": rows}


def _status(live: Live, labels: dict[str, str]) -> list[Section]:
    health = live.health()
    facts = [("Fault", problem) for problem in health["problems"]]
    facts += [("Feed", health["feed"]), ("Counts up to", f"{stamp(live.feed.progress.now):%a %d %b %Y, %H:%M}")]
    for job, model in health["models"].items():
        facts.append(
            (f"Model for {job}", f"{model['name']}, fitted up to {model['learned_until'][:16].replace('T', ' ')}")
        )
        facts += [(f"Last refit for {job}", model["last_refit"])] * bool(model["last_refit"])
    blocks: list[Chart | Table] = [Table("", pl.DataFrame(facts, ["what", "state"], orient="row"))]
    if len(stale := live.snapshot.stale):
        blocks.append(Table("Silent stations", stale.with_columns(pl.col("station").replace(labels)), half=True))
    if (records := health["records"])["read"]:
        fates = {"Kept": records["kept"]} | {
            f"Dropped: {DROP_REASONS[why]}": n for why, n in records["dropped"].items()
        }
        blocks.append(
            Table("Fare records", pl.DataFrame({"fate": list(fates), "records": list(fates.values())}), half=True)
        )
    return [Section("status", "The service", blocks)]


def _stations(snapshot: Snapshot, labels: dict[str, str]) -> Section:
    past, rows, steps = snapshot.past, snapshot.forecasts["stations"], snapshot.steps
    clock, counts = past.clock, past.counts
    known, back = int(clock.ended(past.cutoff)), 28 if clock.daily else clock.slots * 2 // 3
    before = clock.open_positions(max(0, known - 8 * back), known)[-back:]
    times = clock.time(np.append(before, steps.target))
    shape = (len(counts.directions), len(counts.stations), len(times))

    def picked(values: np.ndarray) -> Pick:
        return Pick(rounded(values.T.reshape(shape)), "direction", "station")

    def grid(table: pl.DataFrame, column: str) -> np.ndarray:
        values = np.full((len(times), counts.series), np.nan, np.float32)
        table = table.filter(np.isin(moments(table["time"]), times))
        values[np.searchsorted(times, moments(table["time"])), table["series"].to_numpy()] = table[column].to_numpy()
        return values

    rows = rows.join(counts.keys.with_row_index("series"), on=counts.keys.columns)
    earlier = pl.concat(snapshot.issued["stations"].values()).filter(step=1)
    counted, x = counts.at(np.append(before, steps.target)), iso(times)
    traces = [
        line(x, picked(counted), "Counted", INK, told=False),
        line(x, picked(grid(earlier, "median")), "As forecast a slot before", GREY, width=1.5, told=False),
        line(x, picked(grid(rows, "median")), "Forecast", BLUE, dots=True),
        *band(x, picked(grid(rows, "lower")), picked(grid(rows, "upper")), f"{snapshot.level:g}% interval"),
    ]
    if "capacity" in rows.columns:
        capacity = np.fmax.reduce(grid(rows, "capacity"))
        # A capacity far above the flows would flatten them.
        near = capacity <= 2 * np.fmax.reduce(np.fmax(counted, grid(rows, "upper")))
        capacity = np.tile(np.where(near, capacity, np.nan), (len(times), 1))
        traces.append(line(x, picked(capacity), "Capacity", ORANGE, "dash", 1.5, told=False))
    chart = Chart("", traces, axes(time_axis(times, clock.width), f"Passengers {per(clock.width)}"), height=340)
    # A start that moved would take the chart from under the reader.
    busiest = int(np.nansum(counts.values[past.days_with_counts[0]].reshape(-1, len(labels)), 0).argmax())
    controls = [
        Control("station", "Station", list(labels.values()), start=busiest),
        Control("direction", "Direction", [FLOWS[side].title() for side in counts.directions], "buttons"),
    ]
    table = _fullest(rows.with_columns(pl.col("station").replace(labels), pl.col("direction").replace(FLOWS)))
    title = "Nearest to capacity" if "capacity" in rows.columns else "Busiest ahead"
    return Section("stations", "Stations", [chart, Table(title, table)], controls)


def _sections(snapshot: Snapshot, labels: dict[str, str]) -> list[Section]:
    if (rows := snapshot.forecasts.get("sections")) is None:
        return []
    clock, x = snapshot.past.clock, iso(snapshot.steps.time)
    rows = rows.with_columns(section=section_names(labels)).sort("time", maintain_order=True)
    names = rows["section"].unique(maintain_order=True).to_list()
    numbers = pl.selectors.by_name("median", "lower", "upper", "capacity", require_all=False)
    own = lists_by(rows.select("section", numbers.round()), "section", names)
    traces = [
        line(x, own["median"], "Forecast", dots=True),
        *band(x, own["lower"], own["upper"], f"{snapshot.level:g}% interval"),
        *([line(x, own["capacity"], "Capacity", ORANGE, "dash", 1.5, told=False)] if "capacity" in own else []),
    ]
    chart = Chart("", traces, axes(time_axis(snapshot.steps.time, clock.width), f"Passengers {per(clock.width)}"))
    blocks: list[Chart | Table] = [chart, Table("Fullest ahead", _fullest(rows))]
    return [Section("sections", "Sections", blocks, [Control("section", "Section", names)])]


def _fullest(rows: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in ("station", "direction", "section") if name in rows.columns]
    room = (
        [pl.col("capacity").floor(), pl.col("chance").round().alias("chance of passing it %")]
        if "capacity" in rows.columns
        else []
    )
    fullness = pl.col("median") / pl.col("capacity") if room else pl.col("median")
    worst = rows.sort(fullness, "median", descending=True, nulls_last=True).unique(
        names, keep="first", maintain_order=True
    )
    numbers = pl.col("median").round().alias("expected"), pl.col("lower", "upper").round()
    return worst.head(8).select(*names, "time", *numbers, *room)


def _accuracy(snapshot: Snapshot) -> list[Section]:
    titles = {"stations": "Entries and exits", "od": "Origin and destination"}
    clock = snapshot.past.clock
    ahead = pl.col("step").alias("days ahead") if clock.daily else (pl.col("step") * clock.width).alias("minutes ahead")
    tables: list[Chart | Table] = [
        Table(
            titles[job], table.drop_nulls("step").select(ahead, "mae", "wmape", "bias", "coverage", "skill"), half=True
        )
        for job, table in snapshot.accuracy().items()
        if len(table)
    ]
    note = "The last day's forecasts as they were issued. Skill is the percent of the usual day's error that is saved."
    return [Section("accuracy", "Accuracy", tables, note=note)] if tables else []
