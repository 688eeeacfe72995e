"""Names the part that held a connector's run back, where the time that it was seen to take shows that."""

from lucille.results import ConnectorResult
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.system import available_cores

_LEAST_SECONDS = 1.0
_BUSY_CONNECTOR = 0.75
_BUSY_LANES = 0.6


def describe_bottleneck(
    spec: LaneSpec,
    result: ConnectorResult,
    seconds: float,
    waited: float,
    in_pipeline: float,
    in_indexer: float,
    obstacle: str | None = None,
) -> str | None:
    """The bottleneck and what to try, or None if no part was busy for most of the run's `seconds`.

    The connector `waited` for room. `in_pipeline` and `in_indexer` are the seconds of all lanes, added up.
    The `obstacle` is what kept the run from adding lanes.
    """
    if seconds < _LEAST_SECONDS or not result.published:
        return None
    if seconds - waited > _BUSY_CONNECTOR * seconds:
        return "the connector. More lanes will not help; `sync {}` spares later runs what is unchanged."
    pipeline_share = in_pipeline / (seconds * spec.lanes)
    indexer_share = in_indexer / (seconds * (1 if spec.writes_in_runner else spec.lanes))
    if max(pipeline_share, indexer_share) < _BUSY_LANES:
        return None
    if pipeline_share >= indexer_share:
        return _describe_pipeline(spec, result, obstacle)
    if spec.writes_in_runner:
        return "the indexer, which has one writer. Try a larger indexer.batchSize, or an indexer.blacklist."
    if obstacle:
        return f"the indexer. Try a larger indexer.batchSize. {_describe_obstacle(obstacle)}"
    return "the indexer. Try a larger indexer.batchSize, or more worker.threads, as each lane sends on its own."


def _describe_pipeline(spec: LaneSpec, result: ConnectorResult, obstacle: str | None) -> str:
    slowest = max(result.stages, key=lambda stage: stage.seconds, default=None)
    where = "the pipeline." if slowest is None else f'the pipeline, most of all "{slowest.name}".'
    if slowest is not None and spec.stages[slowest.name].block.get("rateLimit"):
        return f"{where} Its time includes the waits for its rateLimit."
    if obstacle:
        return f"{where} {_describe_obstacle(obstacle)}"
    has_spare_cores = spec.lanes < available_cores() and not spec.may_grow_to
    if slowest is None:
        return f"{where} Try worker.threads: auto." if has_spare_cores else where
    if has_spare_cores:
        return f"{where} Try worker.threads: auto or, if it waits for a service, more concurrency on that stage."
    return f"{where} If it waits for a service, try more concurrency on that stage."


def _describe_obstacle(obstacle: str) -> str:
    return f"Lanes were not added, as {obstacle}. Setting worker.threads overrules that."
