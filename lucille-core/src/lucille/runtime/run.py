"""A run: the connectors of a config, one after another, until one fails."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from lucille.components.connector import Connector
from lucille.config.run_config import RunConfig
from lucille.errors import LucilleError, RunStopped, describe_error
from lucille.log_masking import masking_logs
from lucille.results import ConnectorResult, RunResult
from lucille.runtime.connector_run import ConnectorRun, close_connector
from lucille.runtime.session import RunOptions, Session
from lucille.runtime.sync.policy import Policy

log = logging.getLogger("lucille")

_STOP_SECONDS = 600
_ABANDON_SECONDS = 5


def run_config(config: RunConfig, options: RunOptions) -> RunResult:
    """Whatever goes wrong is in the result. Only KeyboardInterrupt is raised, after cleaning up."""
    started = time.monotonic()
    try:
        session = Session(config, options)
    except LucilleError as error:
        skipped = [ConnectorResult(connector.name) for connector in config.connectors]
        return RunResult(options.run_id, skipped, error=config.scrub(str(error)))
    result = session.result
    result.connectors = [ConnectorResult(connector.name) for connector in config.connectors]
    for note in config.notes:
        log.info(note)
    session.hooks("lucille_run_started", run_id=options.run_id, config=config.environment.config)
    with masking_logs(config.scrub), _recording_errors(session), ExitStack() as stack:
        _run_connectors(session, stack)
    result.allowed_failures = _failures_allowed(session)
    result.seconds = time.monotonic() - started
    session.hooks("lucille_run_finished", result=result, config=config.environment.config)
    return result


def _run_connectors(session: Session, stack: ExitStack) -> None:
    config, result = session.config, session.result

    def at_the_end(action: Callable[[], object]) -> None:
        stack.callback(_recording_errors(session)(action))

    if session.state is not None:
        at_the_end(session.state.close)
    at_the_end(lambda: session.indexing.stop(_ABANDON_SECONDS if result.error else _STOP_SECONDS))
    waiting: list[Connector] = []
    at_the_end(lambda: [_recording_errors(session)(close_connector)(connector) for connector in waiting])
    for each in config.connectors:
        waiting.append(each.blueprint.build(session.environment, name=each.name))
    uses_ledger = any(map(Policy.of, waiting))
    # Calls from Python, such as a web server's, may well overlap, unless they share a ledger.
    if session.state is not None and (uses_ledger or config.path is not None):
        session.state.hold(f"run {result.run_id} (process {os.getpid()} on {socket.gethostname()})", create=uses_ledger)
    if session.rebuild is not None:
        at_the_end(session.rebuild.close)
        session.rebuild.begin()
    for each, outcome in zip(config.connectors, result.connectors, strict=True):
        log.info('Running connector "%s"', each.name)
        turn = ConnectorRun(session, each, waiting[0], outcome)
        del waiting[0]
        try:
            turn.run()
        finally:
            if outcome.error is not None:
                result.error = f'connector "{each.name}": {outcome.error}'
        if result.error is not None:
            return
    if session.rebuild is not None:
        if result.failed > _failures_allowed(session):
            raise LucilleError(f"the index is not replaced, as {result.failed:,} of the documents failed")
        session.rebuild.finish(result.failed, allow_deletes=session.options.allow_deletes)


def _failures_allowed(session: Session) -> int:
    documents = sum(each.published + each.children for each in session.result.connectors)
    return session.config.runner.failures_allowed_among(documents)


@contextmanager
def _recording_errors(session: Session) -> Iterator[None]:
    """Makes an error the run's failure, unless it has one already."""
    try:
        yield
    except (Exception, RunStopped) as error:
        log.debug("The run raised", exc_info=True)
        if session.result.error is None:
            session.result.error = session.config.scrub(describe_error(error))
        else:
            log.warning("Also: %s", session.config.scrub(describe_error(error)))
