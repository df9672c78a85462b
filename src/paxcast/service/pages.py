"""The live page and the API's page, from the report's parts."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from paxcast.core.clock import moments, stamp
from paxcast.report.charts import BLUE, GREY, INK, ORANGE, axes, band, iso, line, rounded, time_axis
from paxcast.report.maps import station_labels
from paxcast.report.page import Chart, Control, Figure, Finding, Page, Pick, Section, Table
from paxcast.report.words import FLOWS, per
from paxcast.service.live import Live
from paxcast.service.snapshot import Snapshot

MOST_FINDINGS = 8
_HEADS = {"crowding": "Crowding", "surge": "Surge", "drop": "Drop", "stale": "Stale"}

SCRIPT = """
(async () => {
  const lost = Object.assign(document.createElement("p"), { id: "lost", role: "alert", hidden: true });
  lost.textContent = "The service does not answer. What you see is out of date.";
  lost.style = "position:sticky;top:0;z-index:9;margin:0;padding:.8em;text-align:center;color:#fff;background:#b34700";
  document.body.prepend(lost);
  await paxcast.ready;
  for (let seen = ""; ; await new Promise((resume) => setTimeout(resume, 1000))) {
    try {
      // The address may hold a password, which fetch refuses.
      const address = `${location.origin}${location.pathname}page?seen=${seen}`;
      const answer = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(10000) });
      lost.hidden = answer.ok;
      const typing = document.activeElement.matches("input") && Date.now() - touched < 10000;
      if (answer.status === 200 && !typing) {
        await paxcast.show(await answer.text());
        seen = answer.headers.get("X-Version");
      }
    } catch {
      lost.hidden = false;
    }
  }
})();
var touched = 0;
for (const event of ["input", "focusin"]) addEventListener(event, () => (touched = Date.now()));
"""


def live_page(live: Live, simulated: bool) -> Page:
    snapshot, health = live.snapshot, live.health()
    labels = station_labels(snapshot.past.context.network)
    # Silence first, since it casts doubt on all the rest.
    alerts = sorted(live.alerts, key=lambda alert: (alert["kind"] != "stale", -alert.get("chance", 100)))
    findings = [Finding("Fault", problem, True) for problem in health["problems"]]
    for alert in alerts[:MOST_FINDINGS]:
        place = labels.get(alert["place"]) or alert["place"]
        choose = {"station": place} if "station" in alert else {}
        choose |= {"direction": FLOWS[alert["direction"]].title()} if "direction" in alert else {}
        findings.append(Finding(f"{_HEADS[alert['kind']]}: {place}", alert["text"], True, choose))
    if health["feed"] == "waiting":
        findings.append(Finding("Waiting for the feed", "These forecasts are from where the history ends."))
    sections = [_stations(snapshot, labels), *_sections(snapshot), *_accuracy(snapshot)]
    if len(alerts) > MOST_FINDINGS:
        findings.append(Finding(f"{len(alerts) - MOST_FINDINGS} more", "All the alerts are listed below."))
        listed = pl.DataFrame([{name: alert[name] for name in ("kind", "place", "text")} for alert in alerts])
        sections.insert(1, Section("alerts", "All alerts", [Table("", listed.rename({"text": "what"}))]))
    overall = snapshot.accuracy()["stations"].head(1).to_dicts()
    figures = [
        Figure(health["feed"].title(), "feed"),
        Figure(f"{len(snapshot.stale)} of {len(labels)}", "stations stale"),
    ]
    for name, label in (("wmape", "error (WMAPE), last day"), ("coverage", f"inside the {snapshot.level:g}% interval")):
        figures += [Figure(f"{row[name]:.1f}%", label) for row in overall if row[name] is not None]
    return Page(
        "Live passenger forecast",
        f"From the counts up to {stamp(snapshot.past.cutoff):%a %d %b %Y, %H:%M}. This page keeps itself up to date.",
        sections,
        findings or [Finding("No alerts", "No flow is near a listed capacity, or far from its forecast.")],
        figures,
        [f"The last refit for {job} {outcome}." for job, outcome in live.last_refit.items()],
        simulated,
        lead="Alerts",
    )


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
        *band(x, picked(grid(rows, "lower")), picked(grid(rows, "upper")), f"{snapshot.level:g}% interval"),
        line(x, picked(grid(earlier, "median")), "As forecast a slot before", GREY, width=1.5),
        line(x, picked(counted), "Counted", INK),
        line(x, picked(grid(rows, "median")), "Forecast", BLUE, mode="lines+markers"),
    ]
    if "capacity" in rows.columns:
        capacity = np.fmax.reduce(grid(rows, "capacity"))
        # A capacity far above the flows would flatten them.
        near = capacity <= 2 * np.fmax.reduce(np.fmax(counted, grid(rows, "upper")))
        capacity = np.tile(np.where(near, capacity, np.nan), (len(times), 1))
        traces.append(line(x, picked(capacity), "Capacity", ORANGE, "dash", 1.5))
    chart = Chart("", traces, axes(time_axis(times, clock.width), f"Passengers {per(clock.width)}"), height=400)
    # A start that moved would take the chart from under the reader.
    busiest = int(np.nansum(counts.values[past.days_with_counts[0]].reshape(-1, len(labels)), 0).argmax())
    controls = [
        Control("station", "Station", list(labels.values()), start=busiest),
        Control("direction", "Direction", [FLOWS[side].title() for side in counts.directions], "buttons"),
    ]
    table = _fullest(rows.with_columns(pl.col("station").replace(labels), pl.col("direction").replace(FLOWS)))
    title = "Nearest to capacity" if "capacity" in rows.columns else "Busiest ahead"
    return Section("stations", "Stations", [chart, Table(title, table)], controls)


def _sections(snapshot: Snapshot) -> list[Section]:
    rows = snapshot.forecasts.get("sections")
    return [] if rows is None else [Section("sections", "Sections", [Table("Fullest ahead", _fullest(rows))])]


def _fullest(rows: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in ("station", "direction", "from_station", "to_station", "line") if name in rows.columns]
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


def api_page(schema: dict[str, Any]) -> Page:
    sections = []
    for path, methods in schema["paths"].items():
        for method, about in methods.items():
            rows = [
                {
                    "parameter": each["name"],
                    "required": "yes" if each["required"] else "",
                    "meaning": each.get("description") or " or ".join(each["schema"].get("enum", [])),
                }
                for each in about.get("parameters", [])
            ]
            blocks: list[Chart | Table] = [Table("", pl.DataFrame(rows))] if rows else []
            if bodies := about.get("requestBody", {}).get("content"):
                examples = [str(body["example"]).replace("'", '"').replace("\n", " ⏎ ") for body in bodies.values()]
                blocks.append(Table("", pl.DataFrame({"body": list(bodies), "example": examples})))
            title = f"{method.upper()} {path}"
            sections.append(Section(about["operationId"], title, blocks, note=about["description"].replace("`", "")))
    return Page(
        "paxcast API", "The OpenAPI schema, for Swagger UI or a client generator, is at /openapi.json.", sections
    )
