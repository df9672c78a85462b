import json
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from prometheus_client.parser import text_string_to_metric_families
from service.harness import LIVE, InProcess, at, between, city, counts, eventually, history, names, seen, taps

import paxcast
from paxcast.core.clock import moment
from paxcast.models.baselines import UsualDay
from paxcast.service import timeline
from paxcast.service.feed import Feed
from paxcast.service.refit import Fitted, challenge
from paxcast.service.silence import silent_slots

TOKEN = "a-token-for-the-tests"
NUMBERS = ["mean", "median", "lower", "upper"]


def busiest():
    return history().group_by("station").agg(pl.col("inflow").sum()).sort("inflow")["station"][-1]


def test_a_forecast_is_issued_as_each_slot_closes_and_is_scored(start):
    service = start(horizon=2)
    for minute in range(0, 120, 15):
        service.send(counts(at(6, minute), at(6, minute + 15)))
        assert service.table("/forecasts/stations")["time"].min() == at(6, minute + 15)
    issued = pl.concat(service.table("/issued/stations", cutoff=at(6, minute)) for minute in range(0, 120, 15))
    truth = counts(at(6), at(8)).unpivot(index=["station", "time"], variable_name="direction")
    scored = issued.join(truth.cast({"station": pl.String}), on=["station", "time", "direction"])
    assert len(scored) == issued["actual"].count() == 15 * 2 * len(names())
    overall, *steps = service.get("/accuracy")["stations"]
    assert overall["mae"] == pytest.approx((scored["median"] - scored["value"]).abs().mean(), abs=0.002)
    assert [step["rows"] for step in steps] == [8 * 2 * len(names()), 7 * 2 * len(names())]


def test_a_restart_carries_on_with_the_same_forecasts_accuracy_and_alerts(start, ingested):
    service = start(ingested, stations=small_capacities())
    for hour in (6, 7, 8):
        service.send(taps(at(hour), at(hour + 1)))
    paths = ("/forecasts/stations", "/forecasts/od", "/accuracy", "/alerts")
    before = [service.get(path) for path in paths]
    service = start(ingested, stations=small_capacities())
    assert [service.get(path) for path in paths] == before
    assert before[-1]["alerts"]


def test_live_taps_give_the_past_and_the_loads_that_ingesting_them_all_would(start, ingested):
    service = start(ingested, links=city().links, horizon=4)
    for hour in (6, 7, 8):
        service.send(taps(at(hour), at(hour + 1, 2)))
    direct = paxcast.forecast(taps(None, at(9, 2)), 4, model="usual-day", od=True, links=city().links)
    live, whole = service.live.snapshot.pasts["od"], direct.past
    positions = np.arange(whole.clock.position(moment(LIVE)), whole.clock.ended(whole.cutoff))
    for part in ("counts", "flows", "margins"):
        np.testing.assert_array_equal(getattr(live, part).at(positions), getattr(whole, part).at(positions), part)
    under_way = int(whole.clock.position(moment(at(8))))
    assert 0 < live.arrived(under_way, live.cutoff).sum() < counts(at(8), at(9))["inflow"].sum()
    np.testing.assert_array_equal(live.arrived(under_way, live.cutoff), whole.arrived(under_way, whole.cutoff))
    assert np.allclose(service.table("/forecasts/od")["mean"], direct.table["mean"], atol=0.002)
    # Only the ride times differ: the service keeps those of its history.
    sections = service.table("/forecasts/sections")
    assert np.allclose(sections["mean"], direct.details["loads"]["passengers"], rtol=0.03, atol=1)
    assert (sections["lower"] <= sections["median"]).all() and (sections["median"] <= sections["upper"]).all()
    assert sections["chance"].is_between(0, 100).all()


def test_od_counts_give_the_backtests_forecasts(start):
    od = city().od.filter(pl.all_horizontal(pl.col("origin", "destination").is_in(names()[:4])))
    service = start(between(od, None, LIVE), model="default", horizon=2)
    service.send(between(od, LIVE, at(9)))
    tested = paxcast.backtest(between(od, None, at(12)), 2, start="2025-03-11", stride=1).table.filter(cutoff=at(9))
    assert np.allclose(service.table("/forecasts/od")[NUMBERS], tested[NUMBERS], atol=0.002)
    assert service.table("/forecasts/stations")["time"].min() == at(9)


def test_od_and_station_counts_may_come_as_two_feeds(start):
    service = start(trips=between(city().od, None, LIVE), horizon=1)
    service.send(counts(at(6), at(9)))
    service.send(between(city().od, LIVE, at(7)))
    pairs = service.live.snapshot.pasts["od"].counts
    trips = pairs.at(pairs.clock.position(np.array([moment(at(6, 45)), moment(at(7))]))).sum(1)
    assert trips[0] == between(city().od, at(6, 45), at(7))["trips"].sum()
    assert np.isnan(trips[1])
    assert service.table("/forecasts/stations")["direction"].n_unique() == 2
    assert service.table("/forecasts/od")["time"].unique().to_list() == [at(9)]


@pytest.mark.parametrize("feed", [taps, counts])
def test_a_silent_station_is_stale_and_not_read_as_zero_demand(start, feed):
    service, station = start(), busiest()
    quiet = (pl.col("station") == station) & (pl.col("time") >= at(8))
    service.send(feed(at(6), at(8, 50)).filter(~quiet))
    assert np.isnan(seen(service, at(8, 15), station)).all()
    assert seen(service, at(7, 45), station)[0] == counts(at(7, 45), at(8)).filter(station=station)["inflow"][0]
    assert service.get("/health")["stale_stations"] == [station]
    assert [(alert["place"], alert["since"]) for alert in service.alerts("stale")] == [(station, at(8).isoformat())]
    assert not service.alerts("drop")
    assert service.table("/forecasts/stations").filter("stale")["station"].unique().to_list() == [station]
    service.send(feed(at(8, 50), at(9, 35)))
    assert service.get("/health")["stale_stations"] == []
    assert not service.alerts("stale")


def test_the_slots_around_an_outage_of_the_feed_are_missing_and_not_a_collapse(start):
    service = start()
    service.send(taps(at(6), at(8, 5)))
    service.send(taps(at(9, 10), at(9, 35)))
    missing = [np.isnan(seen(service, at(7, minute), busiest())).all() for minute in range(45, 150, 15)]
    assert missing == [False, True, True, True, True, True, False]


def test_a_quiet_station_with_no_taps_has_zero_demand():
    heard, usual = np.ones((4, 15, 2), bool), np.array([[2.0, 200.0]] * 4)
    heard[1:3] = False
    heard = np.dstack([heard, np.ones((4, 15), bool)])
    silent = silent_slots(heard, np.c_[usual, usual[:, 1]], np.zeros((4, 3), bool))
    assert silent.T.tolist() == [[False] * 4, [False, True, True, False], [False] * 4]


def test_stamps_rounded_to_the_slot_are_no_silence(start):
    service = start()
    service.send(taps(at(6), at(8, 20)).with_columns(pl.col("time").dt.truncate("15m")))
    assert not np.isnan(seen(service, at(7, 45), busiest())).any()


def test_entries_that_are_told_only_when_trips_end_are_not_read_as_a_drop(start):
    service, trips = start(), city().trips(9)
    service.send(trips.filter(pl.col("exit_time").is_between(at(6), at(9, 10))))
    assert np.isnan(seen(service, at(8, 45), busiest())).tolist() == [True, False]
    assert seen(service, at(7), busiest())[0] == counts(at(7), at(7, 15)).filter(station=busiest())["inflow"][0]
    assert not service.get("/alerts")["alerts"]


def test_a_silent_feed_is_stale_by_day_but_not_by_night(start, monkeypatch):
    service, now = start(), time.time()
    assert service.get("/health")["feed"] == "waiting"
    service.send(counts(at(6), at(8)))
    assert service.get("/health")["feed"] == "live"
    monkeypatch.setattr(time, "time", lambda: now + 3600)
    service.live.catch_up()
    assert (service.get("/health")["status"], service.get("/forecasts/stations")["feed"]) == ("degraded", "stale")
    assert [alert["place"] for alert in service.alerts("stale")] == ["The feed"]
    service.send(counts(at(8), at(27)))
    monkeypatch.setattr(time, "time", lambda: now + 5 * 3600)
    service.live.catch_up()
    assert service.get("/health")["feed"] == "live"
    assert not service.alerts("stale")


def test_in_real_time_forecasts_go_on_while_the_feed_is_silent(start, monkeypatch):
    monkeypatch.setattr(Feed, "wall", lambda _: moment(at(8, 1)))
    service = start()
    service.send(counts(at(6), at(8)))
    monkeypatch.setattr(Feed, "wall", lambda _: moment(at(9, 36)))
    service.live.catch_up()
    forecast = service.table("/forecasts/stations")
    assert forecast["time"].min() == at(9)
    assert forecast["stale"].all() and forecast["mean"].sum() > 0.7 * counts(at(9), at(11))["inflow"].sum() * 2


def small_capacities():
    return pl.DataFrame({"station": names(), "capacity": [120 if name == busiest() else 10**6 for name in names()]})


def test_the_chance_of_passing_capacity_agrees_with_the_interval(start):
    service = start()
    service.send(counts(at(6), at(8)))
    row = service.table("/forecasts/stations", station=busiest()).sort("median").row(-1, named=True)
    for bound, chance in (("upper", 5), ("median", 50), ("lower", 95)):
        service = start(stations=pl.DataFrame({"station": [busiest()], "capacity": [4 * row[bound]]}))
        rows = service.table("/forecasts/stations", station=busiest())
        assert rows.filter(time=row["time"], direction=row["direction"])["chance"][0] == pytest.approx(chance, abs=1)
    assert {alert["place"] for alert in service.alerts("crowding")} == {busiest()}


def test_a_flow_far_outside_its_interval_raises_one_alert_that_clears(start):
    service, surge = start(), pl.when(pl.col("station") == busiest()).then(pl.col("inflow") * 8 + 500)
    service.send(counts(at(6), at(10)))
    assert not service.get("/alerts")["alerts"]
    raised = []
    for minute in (0, 15):
        service.send(counts(at(10, minute), at(10, minute + 15)).with_columns(inflow=surge.otherwise("inflow")))
        raised += [(alert["id"], alert["place"], alert["direction"]) for alert in service.alerts("surge")]
    assert raised == [(1, busiest(), "inflow")] * 2
    service.send(counts(at(10, 30), at(10, 45)))
    assert not service.get("/alerts")["alerts"]
    assert service.get("/alerts", cleared=True)["alerts"][0]["cleared"] == at(10, 45).isoformat()


def test_the_webhook_gets_each_alert_once_even_if_it_fails_at_first(start):
    received = []

    class Mock(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(received) == 1 else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Mock) as mock:
        threading.Thread(target=mock.serve_forever, args=(0.05,), daemon=True).start()
        service = start(stations=small_capacities(), webhook=f"http://127.0.0.1:{mock.server_port}/alerts")
        service.live.start()
        eventually(lambda: len(received) >= 2)
        service.send(counts(at(6), at(6, 30)).filter(pl.col("station") != names()[0]))
        eventually(lambda: any(alert["kind"] == "stale" for alert in received[-1]["alerts"]))
        raised = [alert["id"] for alert in service.get("/alerts", cleared=True)["alerts"]]
        mock.shutdown()
    assert received[0] == received[1]
    assert [alert["id"] for message in received[1:] for alert in message["alerts"]] == sorted(raised)


def test_the_night_brings_a_refit_whose_model_outlives_a_restart(start):
    service = start(refit=True)
    service.send(counts(at(6), at(27, day=1)))
    service.live.start()
    model = eventually(lambda: (model := service.get("/health")["models"]["stations"])["last_refit"] and model)
    assert model["last_refit"].startswith(("took the new model", "kept the old model: the new one's MAE on 2025-03-12"))
    assert start(refit=True).get("/health")["models"]["stations"] == model


@pytest.mark.parametrize(("skill", "replaced"), [(0.0, True), (1.0, False)])
def test_a_new_model_replaces_the_old_only_if_it_is_no_worse(start, skill, replaced):
    class Seer(UsualDay):
        def predict(self, _, steps):
            return skill * past.counts.at(steps.target)

    service = start()
    service.send(counts(at(6), at(27, day=1)))
    past, old = service.live.snapshot.past, service.live.models["stations"]
    result = challenge(past, Fitted(old.spec, replace(old.forecaster, model=Seer()), old.until), 4)
    assert ("fitted" in result) == replaced, result["outcome"]
    assert not replaced or result["fitted"].until == moment(at(3, day=1))


def test_other_code_fits_the_stores_model_again_up_to_the_same_time(start, monkeypatch, caplog):
    service = start()
    service.send(counts(at(6), at(12)))
    before = service.get("/health")["models"], service.get("/forecasts/stations")
    monkeypatch.setattr("paxcast.storage.cache.code_stamp", lambda: "a later release")
    with caplog.at_level("INFO", "paxcast"):
        service = start()
    assert "fitted again" in caplog.text
    assert (service.get("/health")["models"], service.get("/forecasts/stations")) == before


def test_a_failed_refresh_leaves_the_last_forecast_up_and_says_so(start, monkeypatch):
    service = start()
    before = service.table("/forecasts/stations")
    with monkeypatch.context() as broken:
        broken.setattr(UsualDay, "predict", lambda *_: 1 / 0)
        service.send(counts(at(6), at(7)))
    assert service.client.get("/health").status_code == 503
    assert_frame_equal(service.table("/forecasts/stations"), before)
    service.live.catch_up()
    assert service.get("/health")["cutoff"] == at(7).isoformat()
    assert not np.isnan(seen(service, at(6), busiest())).any()


def test_old_weeks_leave_memory_and_the_forecast_is_unchanged(start, monkeypatch):
    flows = paxcast.simulate.simulate_city(days=70, stations=12, daily_entries=300).flows
    monkeypatch.setattr(timeline, "SETTINGS", replace(timeline.SETTINGS, kept_station_counts=1))
    service = start(between(flows, None, LIVE), horizon=4)
    service.send(between(flows, LIVE, at(9, day=60)))
    assert len(service.live.timeline.whole.counts.values) <= 28 + 14
    direct = paxcast.forecast(between(flows, None, at(9, day=60)), 4, model="usual-day").table
    assert np.allclose(service.table("/forecasts/stations")["mean"], direct["mean"], atol=0.002)


def test_metrics_and_the_schema_describe_the_service(start):
    service, batch = start(), counts(at(6), at(7))
    for status, body in ((200, batch), (200, batch), (422, b"nonsense")):
        service.send(body, status)
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert values["paxcast_rows_total", "accepted"] == len(batch)
    assert values["paxcast_batches_total", "true"] == values["paxcast_rejected_batches_total",] == 1
    assert values["paxcast_wmape_percent", "stations"] == pytest.approx(
        service.get("/accuracy")["stations"][0]["wmape"], abs=0.01
    )
    paths = service.get("/openapi.json")["paths"]
    assert {"/batches", "/forecasts/{kind}", "/alerts", "/accuracy", "/health", "/metrics"} <= set(paths)
    assert all(path in service.client.get("/docs").text for path in paths)


def test_what_is_not_there_is_named_with_its_remedy(start):
    client = start().client
    for path, status, words in (
        ("/forecasts/od", 404, "--trips"),
        ("/forecasts/sections", 404, "--links"),
        (f"/forecasts/stations?station={names()[0]}x", 404, "nearest"),
        ("/issued/stations?cutoff=soon", 422, "not a date"),
        ("/issued/stations?cutoff=2020-01-01", 404, "No forecast"),
        ("/counts/stations", 422, "day"),
    ):
        answer = client.get(path)
        assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        (None, {}, 200),
        (None, {"Host": "localhost:8750", "Origin": "http://localhost:8750"}, 200),
        (None, {"Host": "[::1]:8750"}, 200),
        (None, {"Host": "rebound.example:8750"}, 403),
        (None, {"Host": "127.0.0.1.example"}, 403),
        (None, {"Origin": "https://elsewhere.example"}, 403),
        (None, {"Origin": "http://127.0.0.1:9999"}, 403),
        (None, {"Origin": "null"}, 403),
        (None, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        (TOKEN, {}, 401),
        (TOKEN, {"Authorization": "Bearer wrong"}, 401),
        (TOKEN, {"Authorization": "Basic ???"}, 401),
        (TOKEN, {"Authorization": f"Bearer {TOKEN}", "Host": "control.example"}, 200),
        (TOKEN, {"Authorization": "Basic OmEtdG9rZW4tZm9yLXRoZS10ZXN0cw=="}, 200),
        (
            TOKEN,
            {"Authorization": "Basic OmEtdG9rZW4tZm9yLXRoZS10ZXN0cw==", "Origin": "https://elsewhere.example"},
            403,
        ),
    ],
)
def test_who_may_read_and_write(start, token, headers, status):
    service = start(token=token)
    assert service.client.get("/forecasts/stations", headers=headers).status_code == status
    body = f"station,time,inflow\n{names()[0]},2025-03-11 06:00,5\n"
    assert service.client.post("/batches", content=body, headers=headers).status_code == status
    assert bool(service.live.feed.progress.reached) == (status == 200)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "needs --token"),
        ({"token": "short"}, "at least 16"),
        ({"webhook": "hooks/alerts"}, "not a web address"),
        ({"port": 70_000}, "another --host or --port"),
        ({"keep_cards": "1h"}, "longest ride"),
        ({"alert_chance": 0.3}, "percent"),
        ({"every": "1h"}, "own slots"),
        ({"model": "nonesuch"}, "no model"),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_is_served(tmp_path, options, words):
    with pytest.raises(paxcast.OptionError, match=words):
        paxcast.serve(history(), tmp_path, **{"port": 0} | options)


def test_a_store_serves_one_service_and_one_slot_width(start, tmp_path):
    start()
    with pytest.raises(paxcast.OptionError, match="Another service"):
        InProcess(tmp_path / "store")
    hourly = history().group_by("station", pl.col("time").dt.truncate("1h")).sum()
    with pytest.raises(paxcast.OptionError, match="slots of 15min"):
        start(hourly)
