"""The wall in real browsers, against a server on loopback."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import polars as pl
import pytest
import uvicorn
from browsers import eventually, program
from service.harness import LIVE, at, between, city, counts, names, taps

from paxcast.core.clock import moment
from paxcast.service import clock, feed
from paxcast.service.app import make_app

TOKEN = "a-token-of-some-length"


@contextmanager
def served(service, port=0, token=None):
    with socket.create_server(("127.0.0.1", port)) as listener:
        app = make_app(service.live, token) if token else service.client.app
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none")
        thread = threading.Thread(target=(server := uvicorn.Server(config)).run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


def small_stations(capacity=350):
    return city().stations.filter(pl.col("station").is_in(names())).drop("opened").with_columns(capacity=capacity)


def small_links():
    known = pl.all_horizontal(pl.col("from_station", "to_station").is_in(names()))
    return city().links.filter(known).with_columns(capacity=900)


def is_one_screen(tab):
    return tab.run(
        """const fits = (box) => box.scrollHeight <= box.clientHeight + 1 && box.scrollWidth <= box.clientWidth + 1;
        return [document.documentElement, ...document.querySelectorAll('#wall, #alerts, #top')].every(fits)"""
    )


def test_a_controller_reads_acknowledges_and_enters_a_closure_with_keys_alone(either_tab, start, ingested):
    tab, service = either_tab, start(ingested, stations=small_stations(), links=small_links())
    silent = pl.col("station").cast(pl.String).is_in(names()[:2]) & (pl.col("time") > at(6))
    service.send(taps(LIVE, at(7, 16)).filter(~silent))
    service.live.catch_up()
    crowding = sorted(service.alerts("crowding"), key=lambda alert: (alert["starts"], -alert["chance"]))
    first = crowding[0]
    assert len(crowding) > 6 and first["starts"] < first["time"]
    with served(service) as url:
        tab.open(url, "wall")
        assert f"from {first['starts'][11:16]}, worst at {first['time'][11:16]}" in tab.text("#answer")
        assert [text[5:10] for text in tab.texts(".alert strong")] == [each["starts"][11:16] for each in crowding[:6]]
        assert tab.text("#silent").startswith("2 stations silent")
        assert tab.texts("#strip span:first-child")[1:] == [f"{at(7, 15 + 15 * n):%H:%M}" for n in range(8)]
        rows = service.table("/forecasts/stations").group_by("station").agg(pl.max("chance"))
        circles = tab.traces("map-0")["stations"]
        assert dict(zip(circles["names"], circles["tints"], strict=True)) == pytest.approx(dict(rows.rows()), abs=0.51)

        tab.tab_to(".alert")
        tab.press("Enter")
        tab.wait("dialog .sentence", first["place"])
        eventually(lambda: tab.texts("dialog svg text"))
        tab.picture("wall-detail")
        tab.press("Escape", "Tab", "Enter")
        eventually(lambda: first["id"] in [each["id"] for each in service.alerts("crowding") if each["acknowledged"]])
        eventually(lambda: not tab.text(f"#alert-{first['id']}"))

        tab.open(f"{url}?again#light").tab_to("[data-open=closures]")
        tab.press("Enter")
        tab.wait("#entry")
        tab.tab_to("#entry select")
        tab.type(names()[4])
        tab.tab_to("#entry button")
        tab.press("Enter")
        tab.wait("#listed", f"{names()[4]}, 2025-03-11 07:15 until further notice")
        assert service.table("/forecasts/stations", station=names()[4])["upper"].max() == 0
        assert not tab.serious_faults()
        tab.picture("wall-closure")
        tab.tab_to("[data-remove]")
        tab.press("Enter")
        tab.wait("#said", "Taken out")
        assert service.table("/forecasts/stations", station=names()[4])["median"].min() > 0
        tab.press("Escape")
        tab.picture("wall-light")

        tab.run("location.hash = 'dark'")
        for size in ("phone", "laptop", "wall", "4k"):
            tab.resize(size)
            eventually(tab.fits_across if size == "phone" else lambda: is_one_screen(tab))
            tab.run("paxcast.view.drawAll()")
            assert size in ("laptop", "4k") or not tab.serious_faults()
            tab.picture(f"wall-{size}")
    assert start(ingested, stations=small_stations(), links=small_links()).get("/alerts", cleared=True)["alerts"][
        -first["id"]
    ]["acknowledged"]


def test_a_click_opens_a_detail_and_a_refresh_keeps_its_zoom_focus_and_scroll(tab, start):
    odd = "</script><img src=x onerror=alert(1)>"
    flows = city().flows.with_columns(pl.col("station").cast(pl.String).replace(names()[0], odd))
    service = start(between(flows, None, LIVE))
    with served(service) as url:
        tab.open(url, "phone")
        assert tab.text("#feed").startswith("Waiting for the feed")
        assert tab.text("#answer") == "Crowding alerts are off: no capacity is listed."
        service.send(between(flows, LIVE, at(10)))
        surge = pl.when(pl.col("station") == odd).then(5000).otherwise("inflow")
        service.send(between(flows, at(10), at(10, 15)).with_columns(inflow=surge))
        tab.wait(".alert", f"{odd[:23]}… entries surge at 10:00")
        tab.picture("wall-no-capacity")
        tab.page.click(".alert")
        tab.wait("dialog .sentence", odd)
        assert 5000 in tab.traces("stations-0", "detail")["Counted"]["y"]
        assert tab.run("return [...document.querySelectorAll('td')].every(c => c.getBoundingClientRect().right < 390)")

        tab.page.click("dialog [data-zoom]")
        tab.page.click("dialog summary")
        tab.page.click("dialog input")
        tab.type("unfinish")
        state = """return [document.querySelector('dialog').scrollTop, document.activeElement.value,
            paxcast.detail.charts.get('stations-0').drawing.getOption().dataZoom[0].start,
            document.querySelector('dialog details').open]"""
        tab.run("document.querySelector('dialog').scrollTop = 60")
        service.send(between(flows, at(10, 15), at(10, 30)))
        eventually(lambda: tab.traces("stations-0", "detail")["Counted"]["x"][-1].endswith("12:15"))
        assert tab.run(state) == [60, "unfinish", 50, True]
        tab.picture("wall-phone-detail")

        tab.press("Escape", "Escape")
        tab.page.locator("#map-0 svg text", has_text=names()[-2]).click(force=True)
        tab.wait("dialog .sentence", names()[-2])
        tab.press("Escape")
        tab.page.click("[data-open=events]")
        tab.page.select_option("#entry select", names()[2])
        for name, value in {"end": "2025-03-11T09:00", "name": "<i>Cup</i>", "attendance": "9000"}.items():
            tab.page.fill(f"#entry [name={name}]", value)
        tab.press("Enter")
        tab.wait("#said", "before")
        tab.page.fill("#entry [name=end]", "2025-03-11T13:00")
        tab.page.click("#entry button")
        tab.wait("#listed", f"<i>Cup</i> at {names()[2]}")
        assert service.get("/context/events")["rows"][0]["attendance"] == 9000


def test_a_night_in_real_time_with_a_feed_that_dies_and_returns(tab, start, monkeypatch):
    now = SimpleNamespace(minute=moment(at(20)))
    machine = SimpleNamespace(time=lambda: 60.0 * now.minute)
    monkeypatch.setattr(feed.Feed, "wall", lambda _: now.minute)
    for module in (feed, clock):
        monkeypatch.setattr(module, "time", machine)
    service = start(between(city().flows, None, at(20)), stations=small_stations(10**6))

    def run_until(end, fed):
        """A quarter of an hour at a time. Returns the states that the feed was in."""
        states = set()
        while now.minute < moment(end):
            began, now.minute = at(0, now.minute - moment(at(0))), now.minute + 15
            if fed and len(rows := counts(began, at(0, now.minute - moment(at(0))))):
                service.send(rows)
            service.live.catch_up()
            states.add(service.live.feed.state())
        return states

    with served(service) as url:
        tab.open(url, "wall")
        assert run_until(at(21), fed=True) == {"live"}
        tab.wait("#feed", "Live · counts up to Tue 11 Mar 21:00")
        assert tab.text("#answer").startswith("No crowding is likely")

        run_until(at(22, 30), fed=False)
        eventually(lambda: "22:00" in tab.texts("#strip span")[2])
        assert tab.text("#feed") == "No feed · counts up to Tue 11 Mar 21:00"
        assert tab.text("#answer").startswith("No counts since Tue 11 Mar 21:00")
        assert "Live" not in tab.text("body")
        assert is_one_screen(tab)
        tab.picture("wall-no-feed")

        # It returns for the last trains, and the hours without service are no silence.
        assert run_until(at(7, day=1), fed=True) == {"live"}
        tab.wait("#feed", "Live · counts up to Wed 12 Mar 07:00")
        assert not tab.text(".dead") and not tab.text("#silent")


@contextmanager
def behind_nginx(folder, upstream):
    """With the lines of docs/service.md, and a certificate of its own."""
    nginx, subject = program("nginx", "/usr/sbin/nginx"), "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    request = f"req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem {subject}"
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scratch = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {{}}
        http {{ access_log off; {scratch} server {{
            listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
            client_max_body_size 16m;
            location / {{
                proxy_pass {upstream.rstrip("/")};
                proxy_set_header Host $http_host;
                proxy_set_header X-Forwarded-Proto $scheme;
            }}
            location /plain/ {{ proxy_pass {upstream}; }}
        }} }}"""
    )
    with subprocess.Popen([nginx, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]) as process:
        try:
            eventually((folder / "nginx.pid").exists)
            yield f"https://127.0.0.1:{port}/"
        finally:
            process.terminate()


def test_behind_a_tls_proxy_the_wall_works_and_tells_a_dead_service_from_a_refused_token(tab, start, tmp_path):
    service = start(stations=small_stations())
    service.send(counts(LIVE, at(7)))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with behind_nginx(tmp_path, f"http://127.0.0.1:{port}/") as url:
        signed_in = url.replace("//", f"//wall:{TOKEN}@")
        with served(service, port, TOKEN):
            tab.open(f"{signed_in}docs")
            assert not tab.serious_faults()
            tab.picture("docs")
            command, receipt = tab.texts("pre")[:2]
            shell = {"PAXCAST_TOKEN": TOKEN, "CURL_CA_BUNDLE": str(tmp_path / "cert.pem")}
            command = command.replace("curl", program("curl"), 1)
            assert json.loads(subprocess.check_output(command, shell=True, env=shell)) == json.loads(receipt)
            # The second is a proxy that adds a prefix and does not pass Host on.
            for acknowledged, address in enumerate((signed_in, f"{signed_in}plain/"), 1):
                tab.open(address, "wall").page.click("[data-acknowledge][aria-disabled=false]")
                eventually(lambda due=acknowledged: len(service.live.store.get("acknowledged", {})) == due)
        tab.wait("#lost", "does not answer")
        assert "Live" not in tab.text("body")
        assert is_one_screen(tab)
        tab.picture("wall-no-service")
        with served(service, port, TOKEN):
            tab.wait("#feed", "Live")
        with served(service, port, f"not-{TOKEN}"):
            tab.wait("#lost", "refuses this page's token")
