"""The service as Prometheus sees it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from paxcast.service.live import Live


class Metrics:
    MEDIA_TYPE = CONTENT_TYPE_LATEST

    def __init__(self, live: Live) -> None:
        self.live, self.registry = live, CollectorRegistry()
        self.batches = Counter("paxcast_batches", "Batches acknowledged.", ["repeat"], registry=self.registry)
        self.rejected = Counter("paxcast_rejected_batches", "Batches rejected whole.", registry=self.registry)
        self.rows = Counter(
            "paxcast_rows", "Rows accepted, or dropped for a reason.", ["outcome"], registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, receipt: dict[str, Any]) -> None:
        self.batches.labels(str(receipt["repeat"]).lower()).inc()
        for outcome, rows in ({"accepted": receipt["accepted"]} | receipt["dropped"]).items():
            self.rows.labels(outcome).inc(0 if receipt["repeat"] else rows)

    def text(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        live, health = self.live, self.live.health()
        yield CounterMetricFamily("paxcast_refreshes", "Refreshes of the forecasts.", health["refreshes"])
        for name, about, value in (
            ("refresh_seconds", "How long the last refresh took.", health["refresh_seconds"]),
            ("refresh_failed", "1 if the last refresh failed.", bool(live.failure)),
            ("feed_stale", "1 if the feed has fallen silent.", health["feed"] == "stale"),
            ("stale_stations", "Open stations with no count for the last slot.", len(health["stale_stations"])),
            ("refitting", "1 while a refit runs.", health["refitting"]),
            ("records_with_cards", "Records whose card's hash is still kept.", health["records_with_cards"]),
        ):
            yield GaugeMetricFamily(f"paxcast_{name}", about, value)
        active = GaugeMetricFamily("paxcast_alerts", "Alerts that hold now.", labels=["kind"])
        for kind in ("crowding", "surge", "drop", "stale"):
            active.add_metric([kind], sum(alert["kind"] == kind for alert in live.alerts))
        yield active
        for name, about in (("wmape", "WMAPE"), ("coverage", "Counts inside the interval")):
            family = GaugeMetricFamily(f"paxcast_{name}_percent", f"{about}, over the last day.", labels=["forecast"])
            for job, table in live.snapshot.accuracy().items():
                for value in table[name].head(1).drop_nulls():
                    family.add_metric([job], value)
            yield family
