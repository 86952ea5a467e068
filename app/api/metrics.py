"""Prometheus metrics: timings recorded as requests end, and gauges read at each scrape."""

import os
from collections.abc import Iterator, Mapping
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from likelens.app.api.access.admission import Load
from likelens.app.runtime import Runtime
from likelens.app.services.maintenance.stats import Gauge, collect_stats
from likelens.core.errors import Unavailable

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """The Prometheus registry of one application."""

    def __init__(self, runtime: Runtime, load: Load) -> None:
        self._runtime = runtime
        self._load = load
        self._registry = registry = CollectorRegistry()
        disable_created_metrics()  # type: ignore[no-untyped-call]
        ProcessCollector(registry=registry)
        registry.register(self)
        # With several processes, the library keeps the counts in files.
        is_multiprocess = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if is_multiprocess:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        own = None if is_multiprocess else registry

        def histogram(name: str, description: str, *labels: str) -> Histogram:
            return Histogram(name, description, labels, "likelens", registry=own, buckets=_BUCKETS)

        # Cached, because looking up a series takes the library longer than adding to it.
        self._requests = cache(
            histogram(
                "request_seconds", "Time to answer. A route is named by its `operationId`.", "route", "status"
            ).labels
        )
        self._stages = cache(histogram("stage_seconds", "Time in a stage.", "route", "stage").labels)
        self._marks = Counter(
            "marks_received", "Marks in feedback calls.", ["verdict"], "likelens", registry=own
        )
        # This opens the files now, so that no call fails if they are deleted later.
        self.count_marks(relevant=[], irrelevant=[])
        self._requests("search", 200)

    def observe(self, route: str, status: int, seconds: float, stages: Mapping[str, float]) -> None:
        """Record a finished request's duration, in all and by stage."""
        self._requests(route, status).observe(seconds)
        for stage, spent in stages.items():
            self._stages(route, stage).observe(spent)

    def count_marks(self, **verdicts: list[str]) -> None:
        """Count the marks of a feedback request."""
        for verdict, ids in verdicts.items():
            self._marks.labels(verdict).inc(len(ids))

    def render(self) -> bytes:
        """Return all metrics in Prometheus's text format. This reads the database."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Yield the gauges. The registry calls this at each scrape."""
        try:
            stored = collect_stats(self._runtime)
        except Unavailable:
            stored = []
        for name, description, rows, labels in (
            Gauge(
                "calls", "Calls being worked on or queued, of LIKELENS_MAX_REQUESTS.", [[self._load.requests]]
            ),
            Gauge("body_bytes", "Memory and scratch disk held by large bodies.", [[self._load.body_bytes]]),
            Gauge("database_up", "Whether the database answered this scrape.", [[bool(stored)]]),
            *stored,
        ):
            family = GaugeMetricFamily(f"likelens_{name}", description, labels=labels)
            for *values, number in rows:
                family.add_metric(values, number)
            yield family
