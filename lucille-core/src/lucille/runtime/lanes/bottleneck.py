"""Tells which part held a connector's run back, from who waited for whom."""

from lucille.config.blocks import available_cores
from lucille.results import ConnectorResult
from lucille.runtime.protocol.lane_spec import LaneSpec

_LEAST_SECONDS = 1.0
_SOURCE_WAITS_LITTLE = 0.25
_LANES_ARE_BUSY = 0.6


def describe_bottleneck(
    job: LaneSpec, result: ConnectorResult, seconds: float, waited: float, busy: float
) -> str | None:
    """Of the run's `seconds`, the connector `waited` for room. `busy` is the lanes' time in the pipeline, added up."""
    if seconds < _LEAST_SECONDS or not result.published:
        return None
    if waited < _SOURCE_WAITS_LITTLE * seconds:
        return "the connector. More lanes will not help; `sync {}` spares later runs what is unchanged."
    if busy > _LANES_ARE_BUSY * seconds * job.lanes:
        slowest = max(result.stages, key=lambda stage: stage.seconds, default=None)
        where = f', most of all "{slowest.name}"' if slowest else ""
        if job.lanes < available_cores():
            return f"the pipeline{where}. Try worker.threads: auto."
        return (
            f"the pipeline{where}. Each core has a lane, so raise worker.threads only if a stage waits for a service."
        )
    if job.writes_in_runner:
        return "the indexer, which has one writer. Try a larger indexer.batchSize, or an indexer.blacklist."
    return "the indexer. Try a larger indexer.batchSize, or more worker.threads, as each lane sends on its own."
