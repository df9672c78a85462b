"""The page `/docs`: commands that work on this very service, and every request."""

from __future__ import annotations

import json
import shlex
from contextlib import suppress
from typing import Any

import polars as pl

from paxcast.core.clock import stamp
from paxcast.core.errors import DataError
from paxcast.records import REASONS
from paxcast.report.page import Chart, Page, Section, Table
from paxcast.service.alerts import latest_positions
from paxcast.service.feed import Sending
from paxcast.service.live import Live

Row = dict[str, Any]

DROP_REASONS = REASONS | {
    "in_history": "from before the history ends",
    "too_late": "older than the cards that are still kept, or than the first day",
    "future": "ahead of the real time, or over a day of service beyond the clock",
}


def example_batches(live: Live) -> dict[str, tuple[Row, Row]]:
    """By title, a row of each kind that the service would take now, and its receipt."""
    found: dict[str, tuple[Row, Row]] = {}
    snapshot = live.snapshot
    past, names = snapshot.past, snapshot.past.counts.stations
    # By night the next slot has not begun, and only the last one can be sent.
    for minute in (*past.clock.time(latest_positions(past, 15)[-1:]), snapshot.steps.time[0]):
        time = f"{stamp(minute):%Y-%m-%d %H:%M}"
        rows: dict[str, Row] = {
            "Station counts": {"station": names[0], "time": time, **dict.fromkeys(past.counts.directions, 120)},
            "A tap": {"card": "8100231", "station": names[0], "time": f"{time}:30", "direction": "entry"},
        }
        if "od" in snapshot.pasts:
            rows["OD counts"] = {"origin": names[0], "destination": names[-1], "time": time, "trips": 12}
        for title, row in rows.items():
            with suppress(DataError):
                receipt = live.feed.accept(json.dumps([row]).encode(), Sending(dry_run=True))
                found |= {title: (row, receipt)} if receipt["accepted"] else {}
    return dict(sorted(found.items(), key=lambda item: item[0] != "Station counts"))


def api_page(schema: dict[str, Any], live: Live, address: str, needs_token: bool) -> Page:
    curl = "curl" + ' -H "Authorization: Bearer $PAXCAST_TOKEN"' * needs_token
    url, listings = shlex.quote(f"{address}batches?dry_run=true"), {}
    for title, (row, receipt) in example_batches(live).items():
        body = shlex.quote(json.dumps([row], ensure_ascii=False))
        listings[title] = f"{curl} -H 'Content-Type: application/json' -d {body} {url}"
        listings[f"{title}: the receipt"] = json.dumps(receipt, ensure_ascii=False)
    listings["A CSV file"] = f"{curl} --data-binary @batch.csv {url}"
    listings["The latest forecast"] = f"{curl} {shlex.quote(f'{address}forecasts/stations')}"
    note = "Paste one into a shell. Its numbers are made up, so it has dry_run=true and keeps nothing. "
    note += "Take that out to send real ones."
    reasons = Table("", pl.DataFrame({"reason": list(DROP_REASONS), "meaning": list(DROP_REASONS.values())}))
    dropped = "A receipt counts the rows that it drops. Those that take pairing, such as no_exit, are in /health."
    sections = [
        Section("send", "Send a batch", [], note=note, listings=listings),
        Section("dropped", "Why rows are dropped", [reasons], note=dropped),
        *(
            _request(f"{how.upper()} {path}", said)
            for path, ways in schema["paths"].items()
            for how, said in ways.items()
        ),
    ]
    subtitle = "The OpenAPI schema, for Swagger UI or a client generator, is at /openapi.json."
    return Page("paxcast API", subtitle, sections)


def _request(title: str, about: dict[str, Any]) -> Section:
    rows = [
        {
            "parameter": each["name"],
            "required": "yes" if each["required"] else "",
            "meaning": each.get("description") or " or ".join(each["schema"].get("enum", [])),
        }
        for each in about.get("parameters", [])
    ]
    blocks: list[Chart | Table] = [Table("", pl.DataFrame(rows))] if rows else []
    return Section(about["operationId"], title, blocks, note=about["description"].replace("`", ""))
