"""Lucille's counts as metric families."""

import time
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lucille import ConnectorResult, RunResult

Counts = Mapping[tuple[str, ...], ConnectorResult]
"""By the values of their labels."""

_HELP = {
    "documents_published": "Documents from the connector, or records from Kafka.",
    "children": "Documents that stages made.",
    "documents": "Documents that have ended, by outcome.",
    "documents_deleted": "Documents deleted from the index.",
    "documents_unchanged": "Documents that sync did not publish, as the index has them.",
    "documents_pending": "Documents in flight.",
    "stage_documents": "Documents that met a stage's conditions.",
    "stage_errors": "Documents that a stage failed.",
    "stage_seconds": "A stage's time, added up over the lanes.",
    "component_events": "What components count.",
}


def _figures(counts: ConnectorResult) -> Iterator[tuple[str, dict[str, str], float]]:
    yield "documents_published", {}, counts.published
    yield "children", {}, counts.children
    yield "documents", {"outcome": "succeeded"}, counts.succeeded
    yield "documents", {"outcome": "failed"}, counts.failed
    yield "documents", {"outcome": "dropped"}, counts.dropped
    yield "documents_deleted", {}, counts.deleted
    yield "documents_unchanged", {}, counts.unchanged
    yield "documents_pending", {}, counts.pending
    for stage in counts.stages:
        yield "stage_documents", {"stage": stage.name}, stage.documents
        yield "stage_errors", {"stage": stage.name}, stage.errors
        yield "stage_seconds", {"stage": stage.name}, stage.seconds
    for event, count in list(counts.counters.items()):
        yield "component_events", {"event": event}, count


def _families(labels: Sequence[str], counts: Counts, *, is_final: bool) -> Iterator[Metric]:
    prefix = "lucille_last_run_" if is_final else "lucille_"
    families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
    for values, each in list(counts.items()):
        for name, own, figure in _figures(each):
            if name not in families:
                kind = GaugeMetricFamily if is_final or name == "documents_pending" else CounterMetricFamily
                families[name] = kind(prefix + name, _HELP[name], labels=[*labels, *own])
            families[name].add_metric([*values, *own.values()], figure)
    yield from families.values()


class LiveCounts(Collector):
    """A collector that reads `counts` at each scrape, so that the run does no work for its metrics."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self.counts: dict[tuple[str, ...], ConnectorResult] = {}

    def collect(self) -> Iterator[Metric]:
        return _families(self._labels, self.counts, is_final=False)


class LastRun(Collector):
    """A collector of the figures of the last run that was recorded, and the time of the last one that succeeded."""

    def __init__(self) -> None:
        self._metrics: list[Metric] = []
        self._last_success: float | None = None

    def record(self, result: RunResult) -> None:
        now = time.time()
        if result.exit_code == 0:
            self._last_success = now
        metrics = [
            *_families(["connector"], {(each.name,): each for each in result.connectors}, is_final=True),
            GaugeMetricFamily("lucille_last_run_success", "1 if its exit code was 0.", int(result.exit_code == 0)),
            GaugeMetricFamily("lucille_last_run_duration_seconds", "How long it took.", result.seconds),
            GaugeMetricFamily("lucille_last_run_timestamp_seconds", "When it ended.", now),
        ]
        if self._last_success is not None:
            name = "lucille_last_success_timestamp_seconds"
            metrics.append(GaugeMetricFamily(name, "When a run last succeeded.", self._last_success))
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        return iter(self._metrics)
