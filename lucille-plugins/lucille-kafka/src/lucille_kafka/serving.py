"""A process that is one service, from its start to its exit code."""

import logging
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from lucille import ConfigError, ConnectorResult, LucilleError, RunStopped
from lucille.provisional import (
    HookCaller,
    IndexerThread,
    RunConfig,
    RunOptions,
    Session,
    StopSignals,
    describe_error,
    stale_children_of_stream,
)
from lucille_kafka.service import Role, Service

log = logging.getLogger("lucille.kafka")

_WATCH_SECONDS = 0.1
_STOP_SECONDS = 10


def serve(role: Role, config: RunConfig, pipeline: str, heartbeat: Path | None) -> int:
    """Raises ConfigError. Any other error is logged, and gives the exit code 1."""
    # A restart goes on where the last process ended, so it must not truncate a file.
    options = RunOptions(run_id="", appending=True, isolate=True, bypass_indexer=role is Role.WORKER)
    session = Session(replace(config, path=None), options)
    assert session.sync is not None
    target, indexing = session.target, session.target.thread
    spec = replace(session.lane_spec(config.pipelines[pipeline], None), run_id=None)
    sync = None
    if role is Role.WORKER_INDEXER:  # Only here are a document and the index in one place.
        mode = stale_children_of_stream(session.sync, f"stream {pipeline}", ConnectorResult(pipeline))
        spec, sync = replace(spec, claims=mode.claims), mode.start()
    errors: list[str] = []
    service = Service(role, spec, indexing, errors.append, sync=sync)
    signals = StopSignals(silent=config.log.format == "json")
    for note in config.notes:
        log.info(note)
    try:
        with suppress(RunStopped), ExitStack() as stack:
            stack.callback(session.sync.state.close)
            stack.callback(indexing.stop, _STOP_SECONDS)
            stack.callback(_stop, service, indexing, config.runner.drain_secs, errors)
            service.start()
            target.prepare()
            HookCaller()(
                "lucille_service_started", role=role.value, counts=service.counts, config=spec.environment.config
            )
            service.begin_reading()
            log.info('The %s for "%s" has started', role, pipeline)
            next_status = 0.0
            while not errors and not signals.stop_requested.wait(_WATCH_SECONDS):
                if time.monotonic() >= next_status:
                    next_status = time.monotonic() + config.log.seconds
                    _log_counts(service)
                    if heartbeat is not None and service.is_healthy:
                        _beat(heartbeat)
    except ConfigError:
        raise
    except LucilleError as error:
        errors.append(describe_error(error))
    if errors:
        log.error("The %s has failed: %s", role, errors[0])
    return 1 if errors else 0


def _stop(service: Service, indexing: IndexerThread, drain_seconds: float, errors: list[str]) -> None:
    if not service.stop(drain_seconds):
        log.warning("Some records were not finished, and will be delivered again")
    elif not errors and service.counts.published:
        indexing.call(lambda indexer: indexer.commit(), "cannot commit")
    _log_counts(service)


def _log_counts(service: Service) -> None:
    counts = service.counts
    if counts.published or counts.pending:
        log.info(
            "%s: %d records, %d children, %d succeeded, %d failed, %d dropped, %d pending",
            *(counts.name, counts.published, counts.children, counts.succeeded),
            *(counts.failed, counts.dropped, counts.pending),
        )


def _beat(file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{datetime.now(UTC).isoformat(timespec='seconds')} Issuing heartbeat\n")
    except OSError as error:
        raise LucilleError(f"cannot write the heartbeat file {file}: {error.strerror}") from None
