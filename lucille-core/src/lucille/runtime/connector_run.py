"""One connector's turn: its lifecycle, and every way in which that can end."""

import logging
import math
import threading
import time
from collections.abc import Callable

from lucille.components.connector import Connector
from lucille.config.run_config import ConnectorConfig
from lucille.errors import LucilleError, RunStopped, describe_error
from lucille.plugins.context import release
from lucille.results import ConnectorResult
from lucille.runtime.flow import Flow
from lucille.runtime.lanes.heap import HeapTrimmer
from lucille.runtime.publisher import SetUpPublisher
from lucille.runtime.session import Session

log = logging.getLogger("lucille")

_WATCH_SECONDS = 0.05
_UNWIND_SECONDS = 5


class ConnectorRun:
    """The connector runs on a thread of its own, so that the caller's can end the run when it hangs."""

    def __init__(
        self, session: Session, config: ConnectorConfig, connector: Connector, result: ConnectorResult
    ) -> None:
        self._session = session
        self._connector = connector
        self._result = result
        self._stopping = threading.Event()
        self._finished = threading.Event()
        self._unclosed = threading.Lock()
        self._flow = Flow(session, connector, config.pipeline, result, self.abort) if config.pipeline else None

    def run(self) -> None:
        result, started = self._result, time.monotonic()
        result.status = "running"
        self._session.environment.collect_warnings(result.warnings)
        try:
            if self._session.options.in_callers_thread:
                self._drive()
            else:
                threading.Thread(target=self._drive, name="lucille-connector", daemon=True).start()
                self._watch(started)
        except KeyboardInterrupt:
            self.abort("the run was interrupted")
            raise
        finally:
            self._clean_up()
            result.seconds = time.monotonic() - started
            result.status = "failure" if result.error is not None else "partial" if result.failed else "success"

    def abort(self, reason: str) -> None:
        """Fails the connector at once, leaving pending what is in flight."""
        self._stop(reason)
        if self._flow is not None:
            self._flow.abandon()
        self._session.indexing.abandon()

    def _stop(self, reason: str) -> None:
        """Fails the connector, and lets it publish no more."""
        if self._result.error is None:
            self._result.error = self._session.config.scrub(reason)
        else:
            log.debug("Also: %s", reason)
        self._stopping.set()
        if self._flow is not None:
            self._flow.stop_intake()

    def _watch(self, started: float) -> None:
        runner = self._session.config.runner
        timeout = runner.connector_timeout / 1000 if runner.connector_timeout > 0 else math.inf
        heap = HeapTrimmer()
        while not self._finished.wait(_WATCH_SECONDS):
            heap.trim_if_due()
            if self._session.options.stop_requested.is_set():
                self._stop("the run was stopped")
                if self._flow is not None and self._flow.is_starting:
                    self.abort("the run was stopped")
                elif self._flow is not None and not self._flow.drain(runner.drain_secs):
                    self.abort("the documents in flight did not finish in time")
            elif time.monotonic() - started > timeout:
                self.abort(f"it did not finish within runner.connectorTimeout ({timeout:g} s)")
            elif not (self._flow and self._flow.is_abandoned):
                continue
            self._finished.wait(_UNWIND_SECONDS)
            return

    def _drive(self) -> None:
        try:
            self._attempt(self._execute)
            if self._flow is not None:
                self._flow.drain()  # What was published before an error still goes to the index.
            self._clean_up()
        finally:
            self._finished.set()

    def _execute(self) -> None:
        connector, flow, run_id = self._connector, self._flow, self._session.options.run_id
        publisher = flow.start(self._stopping) if flow else SetUpPublisher(self._stopping)
        self._step(lambda: connector.pre_execute(run_id), "pre_execute failed: ")
        self._step(lambda: connector.execute(publisher))
        self._step(publisher.finish)
        if flow is not None:
            self._step(flow.drain)
            self._step(flow.finish)
            self._step(flow.close)
            self._step(flow.conclude)
        if self._session.rebuild is None:  # The new index may yet be given up.
            self._step(lambda: connector.post_execute(run_id), "post_execute failed: ")

    def _step(self, step: Callable[[], object], failure: str = "") -> None:
        if self._session.options.stop_requested.is_set():
            self._stop("the run was stopped")
        if self._stopping.is_set():
            raise RunStopped
        self._attempt(step, failure)

    def _attempt(self, step: Callable[[], object], failure: str = "") -> None:
        try:
            step()
        except RunStopped:
            self._stop("the run was stopped")
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            log.debug("Connector %s raised", self._result.name, exc_info=not isinstance(error, LucilleError))
            self._stop(failure + describe_error(error))

    def _clean_up(self) -> None:
        """Whichever thread comes first closes the connector: its own, unless that is stuck."""
        if self._flow is not None:
            self._attempt(self._flow.close)
        if self._unclosed.acquire(blocking=False):
            self._attempt(lambda: close_connector(self._connector), "close failed: ")
            self._result.counters.update(self._session.environment.take_counters())


def close_connector(connector: Connector) -> None:
    try:
        connector.close()
    finally:
        release(connector)
