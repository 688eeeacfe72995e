"""The machine's load and the runs' metrics, in Java Lucille's shapes."""

from collections.abc import Iterable
from typing import Any

import psutil

from lucille_api.reports import RunDetails

_CPU_SAMPLE_SECONDS = 0.1


def system_stats() -> dict[str, dict[str, int | float]]:
    busy = round(psutil.cpu_percent(_CPU_SAMPLE_SECONDS), 2)
    memory, disk = psutil.virtual_memory(), psutil.disk_usage("/")
    cpu = {"percent": busy, "used": busy, "available": round(100 - busy, 2), "total": 100}
    return {
        "cpu": {**cpu, "loadAverage": psutil.getloadavg()[0]},
        "ram": _usage(memory.total, "available", memory.available),
        # There is no heap of a set size, so this is the server's own memory out of the machine's.
        "jvm": _usage(memory.total, "free", memory.total - psutil.Process().memory_info().rss),
        "storage": _usage(disk.total, "available", disk.free),
    }


def _usage(total: int, name_of_rest: str, rest: int) -> dict[str, int | float]:
    return {"total": total, name_of_rest: rest, "used": total - rest, "percent": round(100 * (1 - rest / total), 2)}


def metrics(runs: Iterable[RunDetails]) -> dict[str, Any]:
    """The metrics of the active runs. Times are taken for whole batches, so there are means but no percentiles."""
    counters, meters, timers = {}, {}, {}
    for run in runs:
        for connector in () if run.done else run.connectors:
            prefix = f"{run.run_id}.{connector.name}.{connector.pipeline}"
            meters[f"{prefix}.indexer.docsIndexed"] = {
                "count": connector.succeeded,
                "mean_rate": _ratio(connector.succeeded, connector.seconds),
                "units": "events/second",
            }
            for stage in connector.stages:
                counters[f"{prefix}.stage.{stage.name}.errors"] = {"count": stage.errors}
                counters[f"{prefix}.stage.{stage.name}.children"] = {"count": stage.children}
                timers[f"{prefix}.stage.{stage.name}.processDocumentTime"] = {
                    "count": stage.documents,
                    "mean": _ratio(1000 * stage.seconds, stage.documents),
                    "duration_units": "milliseconds",
                }
    return {
        "version": "4.0.0",
        "gauges": {},
        "counters": counters,
        "histograms": {},
        "meters": meters,
        "timers": timers,
    }


def _ratio(amount: float, per: float) -> float:
    return amount / per if per else 0.0
