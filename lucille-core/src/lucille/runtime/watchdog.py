"""Runs a connector's steps on a thread of their own, and ends them when they fail, hang or are told to stop."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from lucille.components.connector import Connector
from lucille.errors import LucilleError, RunStopped, describe_error
from lucille.plugins.context import release
from lucille.results import ConnectorResult
from lucille.runtime.hosting.heap import HeapTrimmer
from lucille.runtime.session import Session

log = logging.getLogger("lucille")

_WATCH_SECONDS = 0.05
_UNWIND_SECONDS = 5
_STOPPED = "the run was stopped"


class WatchedRun(ABC):
    """One connector's run, which the calling thread watches. A subclass supplies the steps."""

    def __init__(self, session: Session, connector: Connector, result: ConnectorResult) -> None:
        self._session = session
        self._connector = connector
        self._result = result
        self._stopping = threading.Event()
        self._aborted = threading.Event()
        self._finished = threading.Event()
        self._unclosed = threading.Lock()

    def run(self) -> None:
        """Runs the connector's steps, and fills in its result.

        Whatever goes wrong is in the result. Only KeyboardInterrupt is raised, after cleaning up.
        """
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
            result.warnings[:] = map(self._session.config.scrub, result.warnings)
            result.seconds = time.monotonic() - started
            if result.error is not None:
                result.status = "failure"
            else:
                result.status = "partial" if result.failed else "success"

    def abort(self, reason: str) -> None:
        """Fails the connector at once, leaving pending what is in flight."""
        self._stop(reason)
        self._aborted.set()
        self._session.target.thread.abandon()

    @abstractmethod
    def _run_steps(self) -> None:
        """Does the work, each part through `_step`."""

    def _drain(self, timeout: float | None = None) -> bool:
        """Waits for what is in flight, and says whether it has all ended."""
        return True

    def _close_lanes(self) -> None:  # noqa: B027 - a run without a pipeline has none
        """Stops the lanes. It may be called more than once, from either thread."""

    def _stop(self, reason: str) -> None:
        """Fails the connector, and lets it publish no more."""
        if self._result.error is None:
            self._result.error = self._session.config.scrub(reason)
        else:
            log.debug("Also: %s", reason)
        self._stopping.set()

    def _wind_down(self) -> None:
        """Stops the run after a signal. What is in flight gets `runner.drainSecs` to finish."""
        self._stop(_STOPPED)
        if not self._drain(self._session.config.runner.drain_secs):
            self.abort("the documents in flight did not finish in time")

    def _watch(self, started: float) -> None:
        runner = self._session.config.runner
        timeout = runner.connector_timeout / 1000 if runner.connector_timeout > 0 else math.inf
        heap = HeapTrimmer()
        while not self._finished.wait(_WATCH_SECONDS):
            heap.trim_if_due()
            if self._session.options.stop_requested.is_set():
                self._wind_down()
            elif time.monotonic() - started > timeout:
                self.abort(f"it did not finish within runner.connectorTimeout ({timeout:g} s)")
            elif not self._aborted.is_set():
                continue
            self._finished.wait(_UNWIND_SECONDS)
            return

    def _drive(self) -> None:
        try:
            self._attempt(self._run_steps)
            self._drain()  # What was published before an error still goes to the index.
            self._clean_up()
        finally:
            self._finished.set()

    def _step(self, step: Callable[[], object], failure: str = "") -> None:
        """Runs one step, or raises RunStopped if an earlier one failed.

        `failure` goes before the reason if this one does.
        """
        if self._session.options.stop_requested.is_set():
            self._stop(_STOPPED)
        if self._stopping.is_set():
            raise RunStopped
        self._attempt(step, failure)

    def _attempt(self, step: Callable[[], object], failure: str = "") -> None:
        try:
            step()
        except RunStopped:
            self._stop(_STOPPED)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            log.debug("Connector %s raised", self._result.name, exc_info=not isinstance(error, LucilleError))
            self._stop(failure + describe_error(error))

    def _clean_up(self) -> None:
        """Closes the lanes and the connector.

        Whichever thread comes first closes the connector: its own, unless that is stuck.
        """
        self._attempt(self._close_lanes)
        if self._unclosed.acquire(blocking=False):
            self._attempt(lambda: close_connector(self._connector), "close failed: ")
            self._result.counters.update(self._session.environment.take_counters())


def close_connector(connector: Connector) -> None:
    try:
        connector.close()
    finally:
        release(connector)
