"""The running service: it refreshes as slots close, refits by night, and knows its own health."""

from __future__ import annotations

import json
import logging
import threading
import time
from dataclasses import dataclass
from typing import Any

from paxcast.core.clock import stamp
from paxcast.core.past import Past
from paxcast.forecasting.spec import ModelSpec
from paxcast.service import alerts
from paxcast.service.background import Background
from paxcast.service.feed import Feed
from paxcast.service.issued import Issued
from paxcast.service.refit import Fitted, challenge_each
from paxcast.service.snapshot import Snapshot, take_snapshot
from paxcast.service.timeline import Timeline
from paxcast.service.webhook import Webhook
from paxcast.storage.cache import dump_fit, load_fit

REVISION_SECONDS = 5
"""Late counts revise the forecasts this often at most."""
log = logging.getLogger("paxcast")


@dataclass(frozen=True)
class Settings:
    models: dict[str, ModelSpec | Fitted]
    """By job: a model to fit, or a saved one."""
    signature: str
    """A model in the store is used again if it was made under the same."""
    max_steps: int
    level: float
    alert_chance: float
    refit: bool
    webhook: str | None


class Live:
    def __init__(self, feed: Feed, timeline: Timeline, settings: Settings) -> None:
        self.feed, self.timeline, self.settings, self.store = feed, timeline, settings, feed.store
        self.webhook = Webhook(settings.webhook, self.store) if settings.webhook else None
        self.refreshes, self.refresh_seconds, self.failure = 0, 0.0, ""
        self.last_refit: dict[str, str] = self.store.get("refit", {})
        self._turn, self._wake, self._stop = threading.RLock(), threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._refit: Background | None = None
        self._pasts = _by_job(timeline.advance(*feed.take_changes()))
        self.models = {job: self._model(job, past) for job, past in self._pasts.items()}
        self.issued = {job: Issued(self.store, job, past) for job, past in self._pasts.items()}
        # The day on which the history ends is no trial: the model has seen some of it.
        first_whole = feed.clock.first_day + int(feed.clock.day_of(feed.history_ends - 1)) + 1
        self._refitted_on = self.store.get("refitted on") or max(self._day(), first_whole)
        self._cleaned, self._refreshed = (0.0, 0), 0.0
        self._refresh()

    def _model(self, job: str, past: Past) -> Fitted:
        """The store has the counts, the settings and the time up to which to learn. Its fit is only a cache."""
        model, until = self.settings.models[job], past.cutoff
        spec = model.spec if isinstance(model, Fitted) else model
        query = "SELECT learned_until, fit FROM models WHERE job = ? AND signature = ?"
        if found := self.store.rows(query, job, self.settings.signature):
            until, fit = found[0][0], load_fit(found[0][1])
            if fit is not None:
                return Fitted(spec, fit, until)
            log.info("The store's model for %s is from another version of paxcast, so it is fitted again.", job)
        if not isinstance(model, Fitted) or (found and until != model.until):
            model = Fitted(spec, spec.fit(past.until(until), self.settings.max_steps), until)
        self._keep(job, model)
        return model

    def _keep(self, job: str, fitted: Fitted) -> None:
        spec, fit = fitted.spec, b"" if fitted.spec.own else dump_fit(fitted.forecaster)
        row = job, self.settings.signature, spec.name, json.dumps(spec.settings), fitted.until, fit
        self.store.rows("REPLACE INTO models VALUES (?, ?, ?, ?, ?, ?)", *row)

    def start(self) -> None:
        self._threads = [threading.Thread(target=self._run, daemon=True)]
        if self.webhook:
            self._threads.append(threading.Thread(target=self.webhook.run, args=(self._stop,), daemon=True))
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stop.set()
        self._wake.set()
        for thread in self._threads:
            thread.join()
        if self._refit:
            self._refit.process.kill()
        self.store.close()

    def accept(self, body: bytes, *, strict: bool = True, leap: bool = False) -> dict[str, Any]:
        receipt = self.feed.accept(body, strict=strict, leap=leap)
        self._wake.set()
        return receipt

    def catch_up(self, at_once: bool = True) -> None:
        """Refresh if a slot has closed, or the counts of a closed one have changed."""
        with self._turn:
            clock, cutoff = self.timeline.clock, self.snapshot.past.cutoff
            rested = time.monotonic() - self._refreshed > max(REVISION_SECONDS, 10 * self.refresh_seconds)
            closed = len(clock.open_positions(int(clock.ended(cutoff)), int(clock.ended(self.feed.now))))
            revised = self.failure or self.feed.changed_before(cutoff)
            try:
                if (closed and not self.failure) or (revised and (at_once or rested)):
                    self._refresh()
                elif self._feed_was_stale != (self.feed.state() == "stale"):
                    self._alert()
            except Exception as error:
                # The last good forecasts stay up, and the batch is safe on disk.
                log.exception("The forecasts could not be refreshed.")
                self.failure, self._refreshed = f"The last refresh failed: {error}", time.monotonic()

    def _run(self) -> None:
        while not self._stop.is_set():
            self._wake.wait(0.5)
            self._wake.clear()
            try:
                self.catch_up(at_once=False)
                self._tend_refit()
                if time.time() > self._cleaned[0] + 60 or self.feed.now >= self._cleaned[1] + 60:
                    self._cleaned = time.time(), self.feed.now
                    self.feed.forget()
            except Exception:
                log.exception("The service's upkeep failed, and will be tried again.")
                self._stop.wait(5)

    def _refresh(self) -> None:
        started, settings = time.monotonic(), self.settings
        self._pasts = _by_job(self.timeline.advance(*self.feed.take_changes()))
        self.snapshot: Snapshot = take_snapshot(
            self._pasts,
            {job: fitted.forecaster for job, fitted in self.models.items()},
            self.issued,
            max_steps=settings.max_steps,
            level=settings.level,
            alert_chance=settings.alert_chance,
            fed_from=self.feed.history_ends,
        )
        self._alert()
        self._refreshed, self.failure = time.monotonic(), ""
        self.refreshes, self.refresh_seconds = self.refreshes + 1, self._refreshed - started

    def _alert(self) -> None:
        current, stale = self.snapshot.alerts, self.feed.state() == "stale"
        if stale:
            # One alert says it for all the stations.
            current = [alert for alert in current if alert["kind"] != "stale"]
            current.append(alerts.silent_feed(stamp(self.feed.progress.now)))
        self.alerts = alerts.record(self.store, current, stamp(self.feed.now))
        self._feed_was_stale = stale

    def _day(self) -> int:
        """The first day that is not whole, counted from 1970."""
        return min(past.clock.first_day + past.today for past in self._pasts.values())

    def _tend_refit(self) -> None:
        with self._turn:
            if self._refit and self._refit.result.done():
                finished, self._refit = self._refit.result, None
                failed: dict[str, Any] = {"outcome": f"kept the old model: the refit failed ({finished.exception()})"}
                results = dict.fromkeys(self.models, failed) if finished.exception() else finished.result()
                for job, result in results.items():
                    if "fitted" in result:
                        self._keep(job, result["fitted"])
                        self.models[job] = result["fitted"]
                    log.info("The refit for %s %s.", job, result["outcome"])
                self.last_refit = {job: result["outcome"] for job, result in results.items()}
                self.store.put("refit", self.last_refit)
                self.store.put("refitted on", self._refitted_on)
            if self.settings.refit and not self._refit and self._day() > self._refitted_on:
                self._refit, self._refitted_on = (
                    Background(challenge_each, self._pasts, self.models, self.settings.max_steps),
                    self._day(),
                )

    def health(self) -> dict[str, Any]:
        snapshot, state, ledger = self.snapshot, self.feed.state(), dict(self.feed.progress.ledger)
        problems = [self.failure] if self.failure else []
        if self.webhook and self.webhook.failing:
            problems.append(f"Alerts are waiting for the webhook: {self.webhook.failing}.")
        return {
            "status": "degraded" if problems or state == "stale" or len(snapshot.stale) else "ok",
            "problems": problems,
            "feed": state,
            "clock": stamp(self.feed.now).isoformat(),
            "cutoff": stamp(snapshot.past.cutoff).isoformat(),
            "slot_minutes": snapshot.past.clock.width,
            "day_starts": snapshot.past.clock.day_starts,
            "stations": len(snapshot.past.counts.stations),
            "stale_stations": snapshot.stale["station"].to_list(),
            "forecasts": list(snapshot.forecasts),
            "refreshes": self.refreshes,
            "refresh_seconds": round(self.refresh_seconds, 4),
            "models": {
                job: {
                    "name": fitted.forecaster.name,
                    "learned_until": stamp(fitted.until).isoformat(),
                    "last_refit": self.last_refit.get(job),
                }
                for job, fitted in self.models.items()
            },
            "refitting": self._refit is not None,
            "records": {"read": sum(ledger.values()), "kept": ledger.pop("kept", 0), "dropped": ledger},
            "records_with_cards": len(self.feed.cards),
        }


def _by_job(past: Past) -> dict[str, Past]:
    return {"stations": past.by_station(), "od": past} if past.counts.pairs else {"stations": past}
