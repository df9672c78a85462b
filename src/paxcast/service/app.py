"""The HTTP interface."""

import asyncio
import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import FastAPI, Header, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from paxcast.core.clock import DAY, moment, stamp
from paxcast.core.errors import PaxcastError
from paxcast.core.names import nearest_names
from paxcast.data.load import parse_when
from paxcast.service.alerts import Acknowledgements, listed
from paxcast.service.answers import Answers
from paxcast.service.batches import MOST_BYTES, as_source
from paxcast.service.cards import summed
from paxcast.service.context import KINDS, with_rows, without_row
from paxcast.service.feed import Sending
from paxcast.service.guard import Guard
from paxcast.service.issued import placed, with_actual
from paxcast.service.live import Live
from paxcast.service.metrics import Metrics
from paxcast.service.page_routes import add_pages
from paxcast.service.store import KEYS
from paxcast.storage.migrations import as_written

MOST_WAITING = 32
"""Batches in hand at once."""
_MISSING = {
    "od": "This service has no OD. Start it on fare records or an OD table, or with --trips, or --od and --links.",
    "sections": "Sections need the network. Start the service with --links or --gtfs and, on counts alone, --od.",
}

Stations = Annotated[list[str], Query(default_factory=list, description="Only rows that name this station. Repeats.")]


def make_app(live: Live, token: str | None, simulated: bool = False) -> FastAPI:
    # FastAPI's own docs page runs scripts from another site, which a control room may neither reach nor trust.
    app = FastAPI(title="paxcast", summary="Live passenger forecasts", version="1", openapi_url=None)
    app.add_middleware(Guard, token=token)
    answers, metrics, seen = Answers(), Metrics(live), Acknowledgements(live.store)
    _add_errors(app)
    _add_intake(app, live, metrics)
    _add_context(app, live)
    _add_results(app, live, answers)
    _add_alerts(app, live, seen)
    add_pages(app, live, answers, seen, simulated, needs_token=token is not None)

    @app.get("/health")
    async def health() -> Response:
        """The state of the feed, the stale stations, the models and their last refit. 503 if a refresh has failed."""
        if live.feed.cards.waiting:
            with suppress(sqlite3.Error):  # which is among the problems
                await run_in_threadpool(live.feed.count)
        return JSONResponse(live.health(), 503 if live.failure else 200)

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(metrics.text(), media_type=metrics.MEDIA_TYPE)

    return app


def _add_errors(app: FastAPI) -> None:
    """Every refusal is `{"error": "cause and remedy"}`."""

    @app.exception_handler(PaxcastError)
    async def bad_input(_: Request, error: PaxcastError) -> Response:
        return Response(json.dumps({"error": str(error)}), 422, media_type="application/json")

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def bad_query(_: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"error": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)

    @app.exception_handler(sqlite3.OperationalError)
    async def store_failed(_: Request, error: sqlite3.Error) -> Response:
        return JSONResponse({"error": f"The store failed ({error}), and kept nothing of this. Send it again."}, 503)

    @app.exception_handler(ClientDisconnect)
    async def cut_off(_: Request, error: Exception) -> Response:
        return Response(status_code=400)


def _add_intake(app: FastAPI, live: Live, metrics: Metrics) -> None:
    in_hand = asyncio.Semaphore(MOST_WAITING)

    @app.post("/batches")
    async def batches(
        request: Request,
        wait: Annotated[bool, Query(description="Answer only once the forecasts take this batch in.")] = False,
        strict: Annotated[bool, Query(description="If false, drop and count bad records, and keep the rest.")] = True,
        leap: Annotated[bool, Query(description="The batch really is over a day of service ahead.")] = False,
        dry_run: Annotated[bool, Query(description="Check the batch and give its receipt, but keep nothing.")] = False,
        sender: Annotated[str, Query(max_length=200, description="Different senders' counts add up.")] = "",
        idempotency_key: Annotated[
            str | None, Header(min_length=1, max_length=255, description="A batch counts once for each key.")
        ] = None,
    ) -> Response:
        """Taps, trips or counts, as JSON rows or CSV. 200 means that they are on disk."""
        if in_hand.locked():
            raise HTTPException(429, f"{MOST_WAITING} batches are in hand. Send this one again.", {"Retry-After": "1"})
        async with in_hand:
            body, sending = await _body(request), Sending(sender, idempotency_key, strict, leap, dry_run)
            with metrics.rejected.count_exceptions(PaxcastError):
                receipt = await run_in_threadpool(live.accept, body, sending)
            if not dry_run:
                metrics.count(receipt)
            if wait:
                await run_in_threadpool(live.catch_up)
        return JSONResponse(receipt)


async def _body(request: Request) -> bytes:
    body, too_large = bytearray(), f"The batch is over the limit of {MOST_BYTES >> 20} MB. Send it in parts."
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise HTTPException(413, too_large)
    try:
        async with asyncio.timeout(120):
            async for part in request.stream():
                body += part
                if len(body) > MOST_BYTES:
                    raise HTTPException(413, too_large)
    except TimeoutError:
        raise HTTPException(408, "The batch took over two minutes to arrive. Send it in parts.") from None
    return bytes(body)


def _add_context(app: FastAPI, live: Live) -> None:
    def in_use(kind: str) -> pl.DataFrame:
        if kind not in KINDS:
            raise HTTPException(404, f"There is no context {kind[:60]!r}. The kinds are: {', '.join(KINDS)}.")
        return as_written(live.setup.tables.get(kind, pl.DataFrame()))

    def change(kind: str, made: Callable[[pl.DataFrame], pl.DataFrame | None]) -> Response:
        """`made` turns the table in use into the one that takes its place, or into None for the file's."""

        def to(sent: dict[str, pl.DataFrame]) -> None:
            table, _ = made(in_use(kind)), sent.pop(kind, None)
            if table is not None:
                sent[kind] = table

        notes = live.change_context(to)
        return JSONResponse({"kind": kind, "rows": len(in_use(kind)), "notes": notes})

    def read(kind: str, body: bytes) -> pl.DataFrame:
        return as_written(live.sources.read(kind, as_source(body)))

    @app.get("/context/{kind}")
    def context(kind: str) -> Response:
        """The table in use: stations, events, closures, adjust, or another kind of context."""
        return _json(_rows(in_use(kind), {}))

    @app.put("/context/{kind}")
    async def replace_context(kind: str, request: Request) -> Response:
        """Use this table, as JSON rows or CSV, until another is sent or the file of its kind changes."""
        body = await _body(request)
        return await run_in_threadpool(change, kind, lambda _: read(kind, body))

    @app.post("/context/{kind}")
    async def add_context(kind: str, request: Request) -> Response:
        """Add rows to the table in use. A station's new row takes the place of its old one."""
        body = await _body(request)
        return await run_in_threadpool(change, kind, lambda earlier: with_rows(kind, earlier, read(kind, body)))

    @app.delete("/context/{kind}")
    def restore_context(
        kind: str, row: Annotated[str | None, Query(description="Take out just this row. The wall uses it.")] = None
    ) -> Response:
        """Go back to the table that the service was started with, or to none."""
        return change(kind, lambda table: None if row is None else without_row(table, row))


def _add_results(app: FastAPI, live: Live, answers: Answers) -> None:
    def check(kind: str, stations: list[str], counted: bool = True) -> None:
        known = live.snapshot.past.counts.stations
        if kind not in live.snapshot.forecasts:
            raise HTTPException(404, _MISSING[kind])
        if counted and kind not in live.snapshot.pasts:
            raise HTTPException(404, "This service's OD is estimated, so none is counted or kept. Ask for stations.")
        if unknown := {name[:60] for name in set(stations) - set(known)}:
            raise HTTPException(404, f"There is no station {nearest_names(unknown, known)}.")

    def only(rows: pl.DataFrame, stations: list[str]) -> pl.DataFrame:
        names = pl.selectors.by_name(
            "station", "origin", "destination", "from_station", "to_station", require_all=False
        )
        return rows.filter(pl.any_horizontal(names.is_in(stations))) if stations else rows

    @app.get("/forecasts/{kind}")
    async def forecasts(kind: Literal["stations", "od", "sections"], station: Stations) -> Response:
        """The latest forecast of stations, od or sections. With a capacity, `chance` is the percent of passing it."""
        snapshot, feed = live.snapshot, live.feed.state()
        check(kind, station, counted=False)
        about = {"cutoff": stamp(snapshot.past.cutoff).isoformat(), "level": snapshot.level, "feed": feed}
        return _json(
            await answers.get(
                snapshot, (kind, feed, *station), lambda: _rows(only(snapshot.forecasts[kind], station), about)
            )
        )

    @app.get("/issued/{kind}")
    def issued(
        kind: Literal["stations", "od"],
        cutoff: Annotated[str, Query(description="When it was made, such as 2025-04-14T08:00.")],
        station: Stations,
    ) -> Response:
        """A forecast as it was issued, with `actual` where the counts are in."""
        check(kind, station)
        past = live.snapshot.pasts[kind]
        rows = live.issued[kind].at(parse_when(cutoff, "cutoff", past.clock.day_starts))
        if rows is None:
            raise HTTPException(404, "No forecast is kept from within a day of that cutoff.")
        rows = only(rows, station).join(
            past.counts.keys, on=past.counts.keys.columns, how="semi", maintain_order="left"
        )
        return _json(_rows(rows.with_columns(with_actual(placed(rows, past), past)["actual"]), {}))

    @app.get("/counts/{kind}")
    def counts(
        kind: Literal["stations", "od"],
        day: Annotated[date, Query(description="The service day, such as 2025-04-14.")],
        station: Stations,
    ) -> Response:
        """What has been sent for a day, counted by slot, the open slot included. Slots with nothing have no row."""
        check(kind, station)
        tally = "od" if kind == "od" else "flows"
        live.feed.count()
        kinds = tally, f"given {tally}"
        tapped, given = (live.timeline.tallies.of_day(name, moment(day) // DAY, outdated=True) for name in kinds)
        parts = [part for part in (None if tapped is None else summed(tapped, tally), given) if part is not None]
        if not parts:
            return _json('{"rows":[]}')
        rows = pl.concat(parts, how="diagonal_relaxed").group_by(KEYS[tally]).agg(pl.all().last(ignore_nulls=True))
        return _json(_rows(only(rows, station).sort(KEYS[tally]), {}))

    @app.get("/accuracy")
    async def accuracy() -> Response:
        """Errors of the last day's forecasts as issued: over all steps (`step` is null), then by step."""
        snapshot = live.snapshot

        def make() -> str:
            return json.dumps({job: json.loads(_rows(table, {}))["rows"] for job, table in snapshot.accuracy().items()})

        return _json(await answers.get(snapshot, "accuracy", make))


def _add_alerts(app: FastAPI, live: Live, seen: Acknowledgements) -> None:
    @app.get("/alerts")
    async def alerts(
        cleared: Annotated[bool, Query(description="The last 500 alerts, those that are over included.")] = False,
    ) -> Response:
        """Alerts that hold now, of the kinds crowding, surge, drop and stale."""
        found = await run_in_threadpool(listed, live.store, "ORDER BY id DESC LIMIT 500") if cleared else live.alerts
        return JSONResponse({"alerts": seen.marked(found)})

    @app.post("/alerts/{alert_id}/acknowledge")
    def acknowledge(alert_id: Annotated[int, Path(ge=0, lt=2**63, description="The alert's id.")]) -> Response:
        """Say that a controller has seen an alert. It stays listed until its cause is over."""
        if (alert := seen.add(alert_id, stamp(live.feed.now))) is None:
            raise HTTPException(404, f"There is no alert {alert_id}. /alerts lists them.")
        return JSONResponse(alert)


def _rows(rows: pl.DataFrame, about: dict[str, Any]) -> str:
    plain = rows.with_columns(pl.col(pl.Datetime).dt.strftime("%FT%T"), pl.selectors.float().round(3))
    return json.dumps(about | {"rows": []}, separators=(",", ":")).removesuffix("[]}") + plain.write_json() + "}"


def _json(text: str | bytes) -> Response:
    return Response(text, media_type="application/json")
