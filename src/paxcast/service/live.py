"""The running service: it refreshes as slots close, refits by night, and knows its own health."""

from __future__ import annotations

import json
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import polars as pl

from paxcast.core.clock import stamp
from paxcast.core.errors import PaxcastError
from paxcast.core.past import Past
from paxcast.service import alerts
from paxcast.service.background import Background
from paxcast.service.context import ContextSources
from paxcast.service.feed import Feed, Sending
from paxcast.service.issued import Issued
from paxcast.service.refit import Fitted, challenge_each, failed
from paxcast.service.settings import SETTINGS
from paxcast.service.setup import Setup, Sources
from paxcast.service.snapshot import Snapshot, take_snapshot
from paxcast.service.tallies import Tallies
from paxcast.service.timeline import Timeline
from paxcast.service.webhook import Webhook
from paxcast.storage.cache import dump_fit, load_fit

log = logging.getLogger("paxcast")


class Live:
    setup: Setup
    models: dict[str, Fitted]

    def __init__(self, feed: Feed, sources: Sources, context: ContextSources, setup: Setup) -> None:
        self.feed, self.sources, self.context, self.store = feed, sources, context, feed.store
        self.choices = sources.choices
        self.webhook = Webhook(self.choices.webhook, self.store) if self.choices.webhook else None
        self.refreshes, self.refresh_seconds, self.failure = 0, 0.0, ""
        problem = self.choices.refit and self.store.get("refit problem")
        self.problems: dict[str, str] = {"refit": problem} if problem else {}
        """What else is failing, by the part of the service that it is in."""
        self.last_refit: dict[str, str] = self.store.get("refit", {})
        self._turn, self._wake, self._stop = threading.RLock(), threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._refit: Background | None = None
        self._cleaned, self._refreshed, self._counted, self._closed = (0.0, 0), 0.0, 0.0, (0, 0.0)
        self._take_up(setup, restarted=True)
        # The day on which the history ends is no trial: the model has seen some of it.
        first_whole = feed.clock.first_day + int(feed.clock.day_of(feed.history_ends - 1)) + 1
        self._refitted_on = self.store.get("refitted on") or max(self._day(), first_whole)

    def _take_up(self, setup: Setup, restarted: bool) -> None:
        """Nothing of the service changes until the models are ready."""
        history, aliases = setup.history, setup.reader.aliases
        self.feed.count()
        tallies = Tallies(self.store, history.clock.day_starts, aliases)
        if restarted:
            tallies.yield_to(history)
        timeline = Timeline(history, tallies, writes_zeros=setup.writes_zeros, flows_from_od=setup.flows_from_od)
        pasts = _by_job(timeline.advance(self.feed.now, tallies.first_time()))
        if restarted or history.counts.stations != self.setup.history.counts.stations:
            models = {job: self._model(setup, job, past, restarted) for job, past in pasts.items()}
            self._stop_refit()
        else:
            # The next refit learns from the new context. Until then the model stays, over a restart too.
            models = self.models
            self.store.rows("UPDATE models SET signature = ?", setup.signature)
        if not restarted:
            self.feed.follow(setup.reader)
        self.setup, self.timeline, self.models = setup, timeline, models
        self.issued = {job: Issued(self.store, job, past, aliases, restarted) for job, past in pasts.items()}
        self._refresh()

    def change_context(self, change: Callable[[dict[str, pl.DataFrame]], object]) -> list[str]:
        """Make a change to the tables that were sent, and read the files again. Returns notes on what was read."""
        with self._turn:
            change(sent := self.context.sent())
            setup = self.sources.setup(self.context.files, sent)
            self._take_up(setup, restarted=False)
            self.context.keep(sent)
            self.problems.pop("context", None)
            return setup.context_notes

    def _model(self, setup: Setup, job: str, past: Past, restarted: bool) -> Fitted:
        """The store has the counts, the settings and the time up to which to learn. Its fit is only a cache."""
        model, until = setup.models[job], past.cutoff
        spec = model.spec if isinstance(model, Fitted) else model
        query = "SELECT learned_until, fit FROM models WHERE job = ? AND signature = ?"
        if found := restarted and self.store.rows(query, job, setup.signature):
            until, fit = found[0][0], load_fit(found[0][1])
            if fit is not None:
                return Fitted(spec, fit, until)
            log.info("The store's model for %s is from another version of paxcast, so it is fitted again.", job)
        if not isinstance(model, Fitted) or (found and until != model.until):
            model = Fitted(spec, spec.fit(past.until(until), setup.max_steps), until)
        self._keep(job, model, setup.signature)
        return model

    def _keep(self, job: str, fitted: Fitted, signature: str) -> None:
        spec, fit = fitted.spec, b"" if fitted.spec.own else dump_fit(fitted.forecaster)
        row = job, signature, spec.name, json.dumps(spec.settings), fitted.until, fit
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
        self._stop_refit()
        self.store.close()

    def _stop_refit(self) -> None:
        if self._refit:
            self._refit.process.kill()
        self._refit = None

    def accept(self, body: bytes, sending: Sending) -> dict[str, Any]:
        receipt = self.feed.accept(body, sending)
        if self.feed.progress.now >= self.snapshot.past.cutoff + self.feed.clock.width:
            self._wake.set()
        return receipt

    def catch_up(self, at_once: bool = True) -> None:
        """Refresh if a slot has closed, or the counts of a closed one have changed."""
        with self._turn:
            clock, cutoff = self.timeline.clock, self.snapshot.past.cutoff
            rest = time.monotonic() - self._refreshed
            rested = rest > max(SETTINGS.revision_seconds, 10 * self.refresh_seconds)
            due = at_once or rest > SETTINGS.rest_between_refreshes * self.refresh_seconds
            closed = len(clock.open_positions(int(clock.ended(cutoff)), int(clock.ended(self.feed.now))))
            revised = self.failure or self.feed.changed_before(cutoff)
            try:
                if (closed and due and not self.failure) or (revised and (at_once or rested)):
                    self._refresh()
                elif self._alerted != self._alert_state():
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
                self.upkeep()
                self.problems.pop("upkeep", None)
            except Exception as error:
                log.exception("The service's upkeep failed, and will be tried again.")
                self.problems["upkeep"] = f"The upkeep failed: {error}"
                self._stop.wait(5)

    def upkeep(self) -> None:
        self.catch_up(at_once=False)
        if time.monotonic() > self._counted + SETTINGS.counting_seconds:
            self._counted = time.monotonic()
            self.feed.count()
            self.tend_files()
        self._tend_refit()
        if time.time() > self._cleaned[0] + 60 or self.feed.now >= self._cleaned[1] + 60:
            self.feed.forget()
            self._cleaned = time.time(), self.feed.now
        elif not self.store.scrubbed:
            self.store.scrub()

    def tend_files(self) -> None:
        if changed := ", ".join(f"--{kind}" for kind in self.context.changed_files()):
            try:
                log.info("%s", " ".join([f"Read {changed} again.", *self.change_context(lambda _: None)]))
            except PaxcastError as error:
                self.problems["context"] = f"The changed {changed} is not in use: {error}"
                log.warning("%s", self.problems["context"])

    def _refresh(self) -> None:
        started = time.monotonic()
        self._pasts = _by_job(self.timeline.advance(*self.feed.take_changes()))
        self.snapshot: Snapshot = take_snapshot(
            self._pasts,
            {job: fitted.forecaster for job, fitted in self.models.items()},
            self.issued,
            max_steps=self.setup.max_steps,
            level=self.choices.level,
            alert_chance=self.choices.alert_chance,
            factors=self.setup.factors,
            estimates_od=self.setup.estimates_od,
            fed_from=self.feed.history_ends,
        )
        if self._closed[0] != self.snapshot.past.cutoff:
            self._closed = self.snapshot.past.cutoff, time.time()
        self._alert()
        self._refreshed, self.failure = time.monotonic(), ""
        self.refreshes, self.refresh_seconds = self.refreshes + 1, self._refreshed - started

    def _alert_state(self) -> tuple[bool, bool]:
        """Whether the feed is stale, and whether more of the last slot may be on its way from other senders."""
        cutoff, closed = self._closed
        awaiting = time.time() < closed + SETTINGS.grace_seconds and self.feed.now < cutoff + SETTINGS.grace_minutes
        return self.feed.state() == "stale", awaiting

    def _alert(self) -> None:
        current, (stale, awaiting) = self.snapshot.alerts, self._alert_state()
        unsure = alerts.for_want_of_a_sender(current, self.snapshot.past, self.feed.in_parts) if awaiting else []
        if stale:
            # One alert says it for all the stations.
            current = [alert for alert in current if alert["kind"] != "stale"]
            current.append(alerts.silent_feed(stamp(self.feed.progress.now)))
        self.alerts = alerts.record(self.store, current, stamp(self.feed.now), unsure)
        self._alerted = stale, awaiting

    def _day(self) -> int:
        """The first day that is not whole, counted from 1970."""
        return min(past.clock.first_day + past.today for past in self._pasts.values())

    def _tend_refit(self) -> None:
        with self._turn:
            if (refit := self._refit) and (refit.result.done() or refit.seconds > SETTINGS.refit_seconds):
                fault = refit.result.exception() if refit.result.done() else f"it took over {refit.seconds:.0f} s"
                self._stop_refit()
                self._refitted(dict.fromkeys(self.models, failed(fault)) if fault else refit.result.result())
            if self.choices.refit and not self._refit and self._day() > self._refitted_on:
                self._refit = Background(challenge_each, self._pasts, self.models, self.setup.max_steps)
                self._refitted_on = self._day()

    def _refitted(self, results: dict[str, dict[str, Any]]) -> None:
        self.problems.pop("refit", None)
        for job, result in results.items():
            if "fitted" in result:
                self._keep(job, result["fitted"], self.setup.signature)
                self.models[job] = result["fitted"]
            log.info("The refit for %s %s.", job, result["outcome"])
            if "failed" in result:
                self.problems["refit"] = f"The refit for {job} {result['outcome']}."
        self.last_refit = {job: result["outcome"] for job, result in results.items()}
        with self.store.transaction():
            self.store.put("refit", self.last_refit)
            self.store.put("refitted on", self._refitted_on)
            self.store.put("refit problem", self.problems.get("refit"))

    def health(self) -> dict[str, Any]:
        snapshot, state, ledger = self.snapshot, self.feed.state(), dict(self.feed.ledger)
        problems = [self.failure] * bool(self.failure) + list(self.problems.values())
        if self.store.failing:
            problems.append(f"The store could not be written: {self.store.failing}. Check its disk.")
        if not self.store.scrubbed:
            problems.append("Expired cards are still in the store's log. Close the other program that is reading it.")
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
