"""A run: the connectors of a config, one after another, until one fails."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from lucille.components.connector import Connector
from lucille.config.own_files import refuse_to_overwrite
from lucille.config.run_config import RunConfig
from lucille.errors import LucilleError, RunStopped, describe_error
from lucille.log_masking import masking_logs
from lucille.results import ConnectorResult, RunResult
from lucille.runtime.connector_run import ConnectorRun, SetUpRun
from lucille.runtime.session import RunOptions, Session
from lucille.runtime.sync.ledger_policy import Policy
from lucille.runtime.watchdog import WatchedRun, close_connector
from lucille.state.locks import hold_on_this_machine

log = logging.getLogger("lucille")

_STOP_SECONDS = 600
_ABANDON_SECONDS = 5


def run_config(config: RunConfig, options: RunOptions) -> RunResult:
    """Runs the connectors of a config, and returns the result.

    Whatever goes wrong is in the result. Only KeyboardInterrupt is raised, after cleaning up.
    """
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
    result.problems[:] = map(config.scrub, result.problems)
    result.allowed_failures = session.failures_allowed()
    result.seconds = time.monotonic() - started
    session.hooks("lucille_run_finished", result=result, config=config.environment.config)
    return result


def _run_connectors(session: Session, stack: ExitStack) -> None:
    config, result, target = session.config, session.result, session.target

    def at_the_end(action: Callable[[], object]) -> None:
        stack.callback(_recording_errors(session)(action))

    def close_waiting() -> None:
        for connector in waiting:
            with _recording_errors(session):
                close_connector(connector)

    locks = stack.enter_context(ExitStack())
    if session.state is not None:
        at_the_end(session.state.close)
    at_the_end(lambda: target.close(_ABANDON_SECONDS if result.error else _STOP_SECONDS))
    waiting: list[Connector] = []
    at_the_end(close_waiting)
    for each in config.connectors:
        waiting.append(each.blueprint.build(session.environment, name=each.name))
        refuse_to_overwrite(waiting[-1], session.environment.own_files)
    connectors = list(waiting)
    uses_ledger = any(map(Policy.of, connectors))
    hold_job(session, locks, uses_ledger=uses_ledger)
    target.begin(uses_ledger=uses_ledger, is_shared=any(each.sync and each.sync.shared_index for each in connectors))
    for each, outcome in zip(config.connectors, result.connectors, strict=True):
        log.log(logging.DEBUG if session.options.kept else logging.INFO, 'Running connector "%s"', each.name)
        if each.pipeline is None:
            turn: WatchedRun = SetUpRun(session, waiting[0], outcome)
        else:
            turn = ConnectorRun(session, each, waiting[0], outcome)
        del waiting[0]
        try:
            turn.run()
        finally:
            if outcome.error is not None:
                result.error = f'connector "{each.name}": {outcome.error}'
        if result.error is not None:
            return
    target.finish(result.failed, session.failures_allowed())
    if session.sync is not None and not session.sync.is_replay and any(each.sync for each in connectors):
        from lucille.runtime.sync.unclaimed_check import check_for_unclaimed  # Most runs need none of it.

        check_for_unclaimed(session.sync, connectors)


def hold_job(session: Session, locks: ExitStack, *, uses_ledger: bool) -> None:
    """Keeps other runs of this job out. Configs given as dicts, as a web server's are, may overlap without a ledger."""
    path, state = session.config.path, session.state
    if state is None or (path is None and not uses_ledger):
        return
    holder = f"run {session.result.run_id} (process {os.getpid()} on {socket.gethostname()})"
    if path is not None:
        # The store's own lock is not enough: there may be no store yet, or one for each working directory.
        indexer = session.target.thread.indexer
        hold_on_this_machine(f"{path.resolve()}\n{indexer and indexer.target()}", holder, locks)
    state.hold(holder, create=uses_ledger)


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
