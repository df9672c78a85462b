"""The OpenAPI schema. The routes send ready-made JSON, so FastAPI cannot tell their bodies: they are added here."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import polars as pl

from paxcast.core.clock import DAY, stamp
from paxcast.service.live import Live
from paxcast.service.reference import DROP_REASONS, Row, example_batches

Schema = dict[str, Any]

TEXT, WHOLE, NUMBER, FLAG = ({"type": name} for name in ("string", "integer", "number", "boolean"))
TIME = {"type": "string", "description": "On the city's wall clock, with no zone, such as 2025-04-14T08:00:00."}


def _object(always: Mapping[str, Schema], **sometimes: Schema) -> Schema:
    return {"type": "object", "properties": {**always, **sometimes}, "required": list(always)}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _by_name(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


def _one_of(*words: str) -> Schema:
    return {"type": "string", "enum": list(words)}


def _row(columns: Mapping[str, pl.DataType]) -> Schema:
    """Which columns a table has depends on this service's history and context."""

    def of(column: pl.DataType) -> Schema:
        if column.is_numeric():
            return WHOLE if column.is_integer() else NUMBER
        return FLAG if column == pl.Boolean else TIME if column.is_temporal() else TEXT

    return _object({name: _or_null(of(column)) for name, column in columns.items()})


FEED = _one_of("waiting", "live", "stale")
DROPPED = _by_name(WHOLE) | {"propertyNames": _one_of(*DROP_REASONS)}
RECEIPT = _object(
    {"kind": _one_of("records", "flows", "od"), "read": WHOLE, "accepted": WHOLE, "dropped": DROPPED}
    | {"repeat": FLAG, "clock": TIME},
    notes=_list(TEXT),
    dry_run=FLAG,
)
ALERT = _object(
    {"id": WHOLE, "kind": _one_of("crowding", "surge", "drop", "stale"), "place": TEXT, "text": TEXT, "raised": TIME}
    | dict.fromkeys(("cleared", "acknowledged"), _or_null(TIME)),
    **dict.fromkeys(("station", "direction", "from_station", "to_station", "line"), _or_null(TEXT)),
    **dict.fromkeys(("starts", "time", "since"), TIME),
    **dict.fromkeys(("chance", "median", "lower", "upper", "actual", "capacity"), NUMBER),
)
HEALTH = _object(
    {"status": _one_of("ok", "degraded"), "feed": FEED, "clock": TIME, "cutoff": TIME}
    | dict.fromkeys(("problems", "stale_stations", "forecasts"), _list(TEXT))
    | dict.fromkeys(("slot_minutes", "day_starts", "stations", "refreshes", "records_with_cards"), WHOLE)
    | {"refresh_seconds": NUMBER, "refitting": FLAG}
    | {"models": _by_name(_object({"name": TEXT, "learned_until": TIME, "last_refit": _or_null(TEXT)}))}
    | {"records": _object({"read": WHOLE, "kept": WHOLE, "dropped": DROPPED})}
)
SCORES = _object(
    {"step": _or_null(WHOLE), "rows": WHOLE},
    model=TEXT,
    **dict.fromkeys(("mae", "rmse", "mape", "wmape", "r2", "bias", "coverage", "skill"), _or_null(NUMBER)),
)
CHANGED = _object({"kind": TEXT, "rows": WHOLE, "notes": _list(TEXT)})
REFUSAL = _object({"error": TEXT})
_ANY_ROW = _by_name({"type": ["string", "number", "boolean", "null"]})
_ENDS = dict.fromkeys(("station", "direction", "origin", "destination"), TEXT)
_ISSUED = _object(
    {"cutoff": TIME, "time": TIME, "step": WHOLE, "model": TEXT, "actual": _or_null(NUMBER)}
    | dict.fromkeys(("mean", "median", "lower", "upper"), NUMBER),
    baseline=NUMBER,
    **_ENDS,
)
_COUNTED = _object({"time": TIME}, **_ENDS, **dict.fromkeys(("inflow", "outflow", "trips"), _or_null(NUMBER)))


def _json(schema: Schema, description: str) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _rows_sent(example: Row | None) -> Schema:
    forms: Schema = {"application/json": {"schema": _list(_ANY_ROW)}, "text/csv": {"schema": TEXT}}
    if example:
        forms["application/json"]["example"] = [example]
        forms["text/csv"]["example"] = pl.DataFrame([example]).write_csv()
    return {"required": True, "content": forms}


def openapi_of(routes: Schema, live: Live, needs_token: bool) -> Schema:
    """`routes` is what FastAPI makes of the routes' parameters."""
    snapshot = live.snapshot
    forecast = {"anyOf": [_row(rows.schema) | {"title": kind} for kind, rows in snapshot.forecasts.items()]}
    answers = {
        "/batches": RECEIPT,
        "/context/{kind}": _object({"rows": _list(_ANY_ROW)}),
        "/forecasts/{kind}": _object({"cutoff": TIME, "level": NUMBER, "feed": FEED, "rows": _list(forecast)}),
        "/issued/{kind}": _object({"rows": _list(_ISSUED)}),
        "/counts/{kind}": _object({"rows": _list(_COUNTED)}),
        "/alerts": _object({"alerts": _list(ALERT)}),
        "/alerts/{alert_id}/acknowledge": ALERT,
        "/accuracy": _by_name(_list(SCORES)),
        "/health": HEALTH,
    }
    schema: Schema = copy.deepcopy(routes) | {"components": {}}
    paths, metrics = schema["paths"], {"description": "OK", "content": {"text/plain": {"schema": TEXT}}}
    for path, methods in paths.items():
        for method, about in methods.items():
            answer = CHANGED if path == "/context/{kind}" and method != "get" else answers.get(path)
            about["responses"] = {
                "200": metrics if path == "/metrics" else _json(answer or {}, "OK"),
                "default": _json(REFUSAL, "Refused, with the cause and the remedy"),
            }
    paths["/health"]["get"]["responses"]["503"] = _json(HEALTH, "A refresh has failed")
    batch = next((row for row, _ in example_batches(live).values()), None)
    paths["/batches"]["post"]["requestBody"] = _rows_sent(batch)
    start, end = (f"{stamp(snapshot.steps.time[0] + DAY + later):%Y-%m-%d %H:%M}" for later in (0, 120))
    for method in ("put", "post"):
        closure = {"station": snapshot.past.counts.stations[0], "start": start, "end": end}
        paths["/context/{kind}"][method]["requestBody"] = _rows_sent(closure)
    if needs_token:
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return schema
