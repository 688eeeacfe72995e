"""The hooks that follow runs and workers. Without a `prometheus` block, it imports nothing more."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lucille import ConnectorResult, RunResult, hookimpl

if TYPE_CHECKING:
    from lucille_prometheus.exposure import Endpoint
    from lucille_prometheus.options import PrometheusOptions

_endpoints_of_runs: "dict[str, Endpoint]" = {}
_lasting_endpoint: "Endpoint | None" = None
"""The one endpoint of a process that makes one run after another."""


def _options(config: Mapping[str, Any]) -> "PrometheusOptions | None":
    if config.get("prometheus") is None:
        return None
    from lucille_prometheus.options import PrometheusOptions

    return PrometheusOptions.of(config)


@hookimpl
def lucille_check_config(config: Mapping[str, Any]) -> None:
    _options(config)


@hookimpl
def lucille_service_started(role: str, counts: ConnectorResult, config: Mapping[str, Any]) -> None:
    if (options := _options(config)) is not None:
        from lucille_prometheus.exposure import Endpoint

        Endpoint(options, ["role", "pipeline"]).counts[role, counts.name] = counts


@hookimpl
def lucille_staying_up(config: Mapping[str, Any]) -> None:
    global _lasting_endpoint
    if (options := _options(config)) is not None:
        from lucille_prometheus.exposure import Endpoint

        _lasting_endpoint = Endpoint(options, ["connector"])


@hookimpl
def lucille_run_started(run_id: str, config: Mapping[str, Any]) -> None:
    if _lasting_endpoint is not None:
        _lasting_endpoint.counts.clear()
        _endpoints_of_runs[run_id] = _lasting_endpoint
    elif (options := _options(config)) is not None:
        from lucille_prometheus.exposure import Endpoint

        _endpoints_of_runs[run_id] = Endpoint(options, ["connector"])


@hookimpl
def lucille_run_progress(run_id: str, connector: ConnectorResult) -> None:
    if run_id in _endpoints_of_runs:
        _endpoints_of_runs[run_id].counts[(connector.name,)] = connector


@hookimpl
def lucille_run_finished(result: RunResult, config: Mapping[str, Any]) -> None:
    endpoint = _endpoints_of_runs.pop(result.run_id, None)
    if _lasting_endpoint is not None:
        _lasting_endpoint.counts.update({(each.name,): each for each in result.connectors})
        _lasting_endpoint.last_run.record(result)
    elif endpoint is not None:
        endpoint.close()
    if (options := _options(config)) is not None:
        from lucille_prometheus.exposure import push

        push(options, result)
