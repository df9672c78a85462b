"""Posting new alerts to the user's URL, until it has taken them."""

from __future__ import annotations

import logging
import sqlite3
import threading
import time

import httpx

from paxcast.service.alerts import listed
from paxcast.service.guard import is_loopback
from paxcast.service.store import Store

STILL_NEWS_SECONDS = 3600
log = logging.getLogger("paxcast")


class Webhook:
    def __init__(self, url: str, store: Store) -> None:
        self.url, self.store = url, store
        self.failing: str | None = None

    def run(self, stop: threading.Event) -> None:
        pause = 0.25
        with httpx.Client(timeout=5, trust_env=not is_loopback(httpx.URL(self.url).host)) as client:
            while not stop.wait(pause):
                try:
                    pause = 0.25 if self._deliver(client) else min(2 * pause, 60)
                except sqlite3.Error as error:
                    self.failing, pause = f"the store failed ({error})", 60

    def _deliver(self, client: httpx.Client) -> bool:
        oldest = time.time() - STILL_NEWS_SECONDS
        if not (alerts := listed(self.store, "WHERE noticed > ? AND NOT delivered ORDER BY id LIMIT 500", oldest)):
            return True
        try:
            answer = client.post(self.url, json={"alerts": alerts})
            failing = None if answer.is_success else f"it answered {answer.status_code}"
        except httpx.HTTPError as error:
            # The error's own words may quote the URL, which is often a secret.
            failing = f"it could not be reached ({type(error).__name__})"
        if failing and not self.failing:
            log.warning("Alerts are waiting for the webhook: %s.", failing)
        self.failing = failing
        if not failing:
            self.store.rows("UPDATE alerts SET delivered = 1 WHERE noticed > ? AND id <= ?", oldest, alerts[-1]["id"])
        return not failing
