"""What /docs and /openapi.json say, against what the service does."""

import json

import jsonschema
import polars as pl
import pytest
from service.harness import LIVE, at, city, counts, names, taps

from paxcast.service.reference import DROP_REASONS, example_batches


def closed(schema):
    """The same, but refusing any key that it does not name."""
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {key: closed(part) for key, part in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema else {}
    )


def test_every_answer_has_its_schema_and_every_example_is_taken(start, ingested):
    links = city().links.filter(pl.all_horizontal(pl.col("from_station", "to_station").is_in(names())))
    stations = pl.DataFrame({"station": names(), "capacity": [300, None] * (len(names()) // 2)})
    service = start(ingested, stations=stations, links=links.with_columns(capacity=600))
    service.send(taps(LIVE, at(7, 1)))
    service.send(taps(at(7, 1), at(8, 5)).filter(pl.col("station") != names()[1]))
    paths, checked = service.get("/openapi.json")["paths"], set()

    def check(method, route, path=None, status=200, **request):
        answer = service.client.request(method, path or route, **request)
        assert answer.status_code == status, answer.text
        said = paths[route][method]["responses"]
        jsonschema.validate(
            answer.json(), closed(said.get(str(status), said["default"])["content"]["application/json"]["schema"])
        )
        checked.add((method, route))
        return answer.json()

    for kind in ("stations", "od", "sections"):
        assert check("get", "/forecasts/{kind}", f"/forecasts/{kind}?station={names()[0]}")["rows"]
    for kind in ("stations", "od"):
        assert check("get", "/issued/{kind}", f"/issued/{kind}?cutoff=2025-03-11T07:00&station={names()[0]}")["rows"]
        assert check("get", "/counts/{kind}", f"/counts/{kind}?day=2025-03-11&station={names()[0]}")["rows"]
    assert {"crowding", "stale"} <= {alert["kind"] for alert in check("get", "/alerts")["alerts"]}
    assert check("post", "/alerts/{alert_id}/acknowledge", "/alerts/1/acknowledge")["acknowledged"]
    check("post", "/alerts/{alert_id}/acknowledge", "/alerts/999/acknowledge", 404)
    check("get", "/counts/{kind}", "/counts/stations?day=never", 422)
    assert check("get", "/accuracy")["od"]
    check("get", "/health")
    for method, route in (("post", "/batches"), ("put", "/context/{kind}"), ("post", "/context/{kind}")):
        for form, about in paths[route][method]["requestBody"]["content"].items():
            jsonschema.validate(about["example"], about["schema"])
            body = about["example"] if form == "text/csv" else json.dumps(about["example"])
            answer = check(method, route, route.format(kind="closures"), content=body)
            assert answer.get("accepted", answer.get("rows")) == 1
    assert check("get", "/context/{kind}", "/context/closures")["rows"]
    check("delete", "/context/{kind}", "/context/closures")
    assert {(method, route) for route in paths for method in paths[route]} - checked == {("get", "/metrics")}


@pytest.mark.parametrize("daily", [False, True])
def test_the_examples_are_of_the_next_slot_and_keep_nothing(start, daily):
    by_day = counts(None, at(0)).group_by("station", pl.col("time").dt.date()).agg(pl.sum("inflow"))
    service = start(by_day if daily else None)
    row, receipt = example_batches(service.live)["Station counts"]
    assert row["time"] == f"{service.table('/forecasts/stations')['time'].min():%Y-%m-%d %H:%M}"
    assert service.send(json.dumps([row]), dry_run=True) == receipt
    assert receipt["accepted"] == 1
    assert service.get("/counts/stations", day="2025-03-11")["rows"] == []
    assert service.get("/health")["feed"] == "waiting"
    page = service.client.get("/docs").text
    assert all(reason in page for reason in (*DROP_REASONS, "in_history", "too_late", "future", "unknown_station"))
    for part in ("wall", "station", "section", "alerts", "closures", "events", "status"):
        assert service.client.get("/page", params={"part": part}).status_code == 200
