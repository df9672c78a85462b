"""Posting new alerts to the user's URL, until it has taken them."""

from __future__ import annotations

import html
import logging
import threading
import time

import httpx

from paxcast.core.errors import PaxcastError
from paxcast.service.alerts import Alert, listed
from paxcast.service.client import make_client
from paxcast.service.settings import SETTINGS
from paxcast.service.store import Store

_MOST_LINES = 20
_MOST_REDIRECTS = 5
log = logging.getLogger("paxcast")


class Webhook:
    def __init__(self, url: str, store: Store) -> None:
        self.url, self.store = url, store
        self.failing: str | None = None

    def run(self, stop: threading.Event) -> None:
        pause, client = 0.25, None
        while not stop.wait(pause):
            try:
                client = client or make_client(self.url, timeout=5)
                failing = self._deliver(client)
            except PaxcastError as error:
                failing = str(error).removesuffix(".")
            except Exception as error:
                # Whatever it is must not end this thread. Its own words may quote the URL, which is often a secret.
                failing = f"it could not be reached ({type(error).__name__})"
            if failing and failing != self.failing:
                log.warning("Alerts are waiting for the webhook: %s.", failing)
            self.failing, pause = failing, min(2 * pause, 60) if failing else 0.25
        if client:
            client.close()

    def _deliver(self, client: httpx.Client) -> str | None:
        """Returns what is wrong. With nothing to send, that is as it was."""
        oldest = time.time() - SETTINGS.news_seconds
        if not (alerts := listed(self.store, "WHERE noticed > ? AND NOT delivered ORDER BY id LIMIT 500", oldest)):
            return self.failing
        answer = client.post(self.url, json={"text": summary(alerts), "alerts": alerts})
        for _ in range(_MOST_REDIRECTS):
            # The other redirects turn a POST into a GET, which would answer 200 and take nothing.
            moved = answer.next_request if answer.status_code in (307, 308) else None
            if moved is None or (answer.url.scheme, moved.url.scheme) == ("https", "http"):
                break
            answer = client.send(moved)
        if not answer.is_success:
            return f"it answered {answer.status_code}" + ", so give --webhook its new address" * answer.is_redirect
        self.store.rows("UPDATE alerts SET delivered = 1 WHERE noticed > ? AND id <= ?", oldest, alerts[-1]["id"])
        return None


def summary(alerts: list[Alert]) -> str:
    """What chat tools show. They read <...> as a link or a call to everyone, unless it is escaped."""
    lines = [f"{alert['kind'].capitalize()}: {alert['place']}. {alert['text']}" for alert in alerts[:_MOST_LINES]]
    more = [f"There are {len(alerts)} alerts in all."] * (len(alerts) > _MOST_LINES)
    return html.escape("\n".join(lines + more), quote=False)
