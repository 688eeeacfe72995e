"""Serves metrics for Prometheus to scrape, or pushes them to a gateway. A failure of either is only logged."""

import logging
from collections.abc import Sequence
from functools import partial
from http.client import HTTPException

from prometheus_client import CollectorRegistry, ProcessCollector, pushadd_to_gateway, start_http_server
from prometheus_client.exposition import basic_auth_handler

from lucille import RunResult
from lucille_prometheus.metrics import LastRun, LiveCounts
from lucille_prometheus.options import PrometheusOptions

log = logging.getLogger("lucille.prometheus")

_PUSH_SECONDS = 10


class Endpoint:
    """Serves whatever is put in `counts` or recorded in `last_run`, if the options give a port."""

    def __init__(self, options: PrometheusOptions, labels: Sequence[str]) -> None:
        collector, registry = LiveCounts(labels), CollectorRegistry()
        self.counts = collector.counts
        self.last_run = LastRun()
        self._server = None
        if options.port is None:
            return
        registry.register(collector)
        registry.register(self.last_run)
        ProcessCollector(registry=registry)
        try:
            self._server, _ = start_http_server(options.port, options.host, registry)
        except OSError as error:
            log.warning("Cannot serve metrics on %s:%d: %s", options.host, options.port, error.strerror)

    def close(self) -> None:
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()


def push(options: PrometheusOptions, result: RunResult) -> None:
    if options.push_gateway is None:
        return
    last_run = LastRun()
    last_run.record(result)
    registry = CollectorRegistry()
    registry.register(last_run)
    login = partial(basic_auth_handler, username=options.user_name, password=options.password.get_secret_value())
    try:
        # Adding replaces only the metrics that are sent, so a failed run leaves the time of the last success.
        pushadd_to_gateway(options.push_gateway, options.job, registry, timeout=_PUSH_SECONDS, handler=login)
    except (OSError, HTTPException) as error:
        log.warning("Cannot push metrics to %s: %s", options.push_gateway, error)
