"""A small city, and the service on it: in this process, or as a real one on loopback."""

import io
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache

import httpx
import numpy as np
import polars as pl
from starlette.testclient import TestClient

from paxcast.core.clock import moment
from paxcast.service.app import make_app
from paxcast.service.opening import open_live
from paxcast.service.setup import Choices
from paxcast.simulate import simulate_city

LIVE = datetime(2025, 3, 11, 3)
"""The history ends on a Monday night, after eight days."""


def at(hour, minute=0, day=0):
    return LIVE.replace(hour=0) + timedelta(days=day, hours=hour, minutes=minute)


@cache
def city():
    return simulate_city(days=14, stations=12, daily_entries=1500)


def history():
    return between(city().flows, None, LIVE)


@cache
def all_taps():
    return city().taps(10).sort("time", maintain_order=True)


def taps(start, end):
    return between(all_taps(), start, end)


def counts(start, end):
    return between(city().flows, start, end)


def between(table, start, end):
    return table.filter(pl.col("time") >= (start or datetime.min), pl.col("time") < end)


def names():
    return sorted(history()["station"].cast(pl.String).unique())


def seen(service, time, station):
    """The counts that the models are given for a slot: entries and exits."""
    counts = service.live.snapshot.past.counts
    row = counts.at(counts.clock.position(np.array([moment(time)])))[0]
    return row.reshape(2, -1)[:, counts.stations.index(station)]


def as_csv(table):
    return table.write_csv(datetime_format="%F %T").encode()


class Calls:
    client: httpx.Client

    def send(self, rows, status=200, key=None, **flags):
        body = as_csv(rows) if isinstance(rows, pl.DataFrame) else rows
        headers = {"Idempotency-Key": key} if key else {}
        answer = self.client.post("/batches", content=body, params={"wait": True} | flags, headers=headers)
        assert answer.status_code == status, answer.text
        return answer.json()

    def get(self, path, **query):
        answer = self.client.get(path, params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def table(self, path, **query):
        rows = pl.DataFrame(self.get(path, **query)["rows"], infer_schema_length=None)
        return rows.with_columns(pl.selectors.by_name("time", "cutoff", require_all=False).str.to_datetime())

    def counted(self, kind="stations", day=0):
        return self.table(f"/counts/{kind}", day=at(0, day=day).date())

    def alerts(self, kind):
        return [alert for alert in self.get("/alerts")["alerts"] if alert["kind"] == kind]


class InProcess(Calls):
    def __init__(self, store, data=None, token=None, **options):
        own = {name: options.pop(name) for name in list(options) if name in Choices.__dataclass_fields__}
        choices = Choices(**{"model": "usual-day", "refit": False} | own)
        self.live, _ = open_live(history() if data is None else data, store, choices, options)
        self.client = TestClient(make_app(self.live, token), base_url="http://127.0.0.1:8750")

    def close(self):
        self.live.close()


class Process(Calls):
    def __init__(self, *arguments):
        """It loads its libraries, and then waits for `start`, so that one can get ready while another runs."""
        program = "import paxcast.service.app, paxcast.cli.main, uvicorn; input(); paxcast.cli.main.main()"
        self.process = subprocess.Popen(
            [sys.executable, "-c", program, *map(str, arguments), "--port", "0"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"OMP_WAIT_POLICY": "passive"},
        )

    def start(self):
        print(file=self.process.stdin, flush=True)
        said = io.StringIO()
        for line in self.process.stderr:
            said.write(line)
            if found := re.match(r"Serving at (\S+),", line):
                self.url = found[1]
                self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
                return self
        raise AssertionError(said.getvalue())

    def kill(self):
        self.process.kill()
        self.process.communicate()


@contextmanager
def running(*arguments):
    server = Process(*arguments).start()
    try:
        yield server
    finally:
        server.kill()
        server.client.close()


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def plain_flows(taps):
    """Each distinct tap is one passenger in its slot."""
    entry = pl.col("direction") == "entry"
    slots = taps.unique().group_by(pl.col("time").dt.truncate("15m"), pl.col("station").cast(pl.String))
    return sorted(slots.agg(entry.sum().alias("inflow"), (~entry).sum().alias("outflow")).rows())
