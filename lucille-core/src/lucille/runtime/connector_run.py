"""One connector's run: its steps, from starting the lanes to `post_execute`."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from lucille.components.component import ReadsFiles
from lucille.components.connector import Connector, Publisher
from lucille.config.run_config import ConnectorConfig
from lucille.errors import ConnectorError, RunStopped, describe_error
from lucille.results import ConnectorResult, StageResult
from lucille.runtime.bookkeeper import Acknowledging, Audience, Bookkeeper
from lucille.runtime.outbox import Outbox
from lucille.runtime.protocol.batch import Batch, Claim, Receipt
from lucille.runtime.protocol.events import Events, Settled
from lucille.runtime.protocol.survey import Source
from lucille.runtime.publishing.errands import map_in_lanes
from lucille.runtime.publishing.factory import publisher_for
from lucille.runtime.publishing.pending_splits import PendingSplits
from lucille.runtime.publishing.publisher import SetUpPublisher
from lucille.runtime.scheduling.bottleneck import describe_bottleneck
from lucille.runtime.session import Session
from lucille.runtime.sync.base import Sync
from lucille.runtime.sync.mode import choose_sync
from lucille.runtime.watchdog import WatchedRun
from lucille.state.ledger.rows import Address

log = logging.getLogger("lucille")

T = TypeVar("T")

_PROGRESS_SECONDS = 0.2
_ABANDON_SECONDS = 3


class ConnectorRun(WatchedRun):
    """Takes a connector's documents through its pipeline into the index. `_run_steps` shows the whole of that.

    It is also the listener that the transport tells of claims, receipts and failures.
    """

    def __init__(
        self, session: Session, config: ConnectorConfig, connector: Connector, result: ConnectorResult
    ) -> None:
        assert config.pipeline is not None
        super().__init__(session, connector, result)
        self._sync_mode = choose_sync(session.sync, config, connector, result)
        spec = session.lane_spec(config.pipeline, self._sync_mode.claims)
        spec = replace(spec, inherited_fields=tuple(connector.inherited_fields()))
        self._transport = session.transport(spec, self)
        self._events = Events()
        self._outbox = Outbox(self._transport, session.config.publisher, self._events)
        source = Source(config.name, connector.storages if isinstance(connector, ReadsFiles) else {})
        self._splits = PendingSplits(self._transport, source, session.config.publisher, self._stopping, self._drain)
        if not self._transport.indexes_elsewhere:  # Else only the processes that run the stages know their figures.
            result.stages = [StageResult(name) for name in config.pipeline.stages]
        # The source must not be told that it is done while the output file may still be given up.
        self._places_output = config is session.config.connectors[-1] and session.target.replaces_a_file
        self._bookkeeper = self._create_bookkeeper()
        self._sync: Future[Sync] = Future()
        """Sync compares the ledger with the index, so it can start only after the lanes, and before any batch."""
        self._lanes_are_up = False
        self._closing = threading.Lock()
        self._is_closed = False
        self._started = self._last_progress = self._last_status = time.monotonic()

    def _run_steps(self) -> None:
        session, connector, bookkeeper = self._session, self._connector, self._bookkeeper
        self._transport.start()  # The lanes come first, so that a stage that cannot start leaves the index untouched.
        self._lanes_are_up = True
        if not self._transport.indexes_elsewhere:
            session.target.prepare()
        sync = self._sync_mode.start()
        self._sync.set_result(sync)
        bookkeeper.start(sync)
        publisher = publisher_for(connector, self._stopping, self._outbox, sync.changes, self._splits)
        self._started = time.monotonic()

        self._step(lambda: connector.pre_execute(session.options.run_id), "pre_execute failed: ")
        changed_paths = None if sync.redoes_everything else session.options.changed_paths
        self._step(lambda: self._execute(publisher, changed_paths))
        self._step(publisher.finish)
        self._step(self._drain)
        self._step(bookkeeper.catch_up)
        self._step(self._name_bottleneck)

        self._step(lambda: sync.remove_absent(lambda tombstone, entry: publisher.put(tombstone, (), entry)))
        self._step(self._drain)
        self._step(self._close_lanes)
        self._step(bookkeeper.forget_old_rejections)
        self._step(sync.conclude)
        self._step(session.target.commit)
        if self._places_output:
            self._step(lambda: session.target.finish(session.result.failed, session.failures_allowed()))
            self._step(bookkeeper.acknowledge_postponed)
        self._step(lambda: _post_execute(session, connector, self._result), "post_execute failed: ")

    # What the transport tells

    def announce(self, batch: Batch) -> None:
        self._or_abort(lambda: self._sync.result().announce(batch))

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> list[Address]:
        self._or_abort(lambda: self._session.target.note_claims(claims))
        return self._or_abort(lambda: self._sync.result().claim(batch, claims))

    def settle(self, batch: Batch, receipt: Receipt) -> None:
        self._events.put(Settled(batch, receipt))

    def report_problem(self, problem: str) -> None:
        if problem not in self._session.result.problems:
            self._session.result.problems.append(problem)

    def fail(self, reason: str) -> None:
        self.abort(reason)

    # Ending early

    def abort(self, reason: str) -> None:
        super().abort(reason)
        self._outbox.stop(abandon=True)
        self._transport.abandon()

    def _stop(self, reason: str) -> None:
        super()._stop(reason)
        self._outbox.stop(abandon=False)

    def _wind_down(self) -> None:
        if self._lanes_are_up:
            super()._wind_down()
        else:
            self.abort("the run was stopped")

    def _or_abort(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except Exception as error:
            self.abort(describe_error(error))
            raise RunStopped from error

    # The parts of the steps

    def _execute(self, publisher: Publisher, changed_paths: Sequence[Path] | None) -> None:
        environment = self._session.environment
        environment.map_in_lanes = partial(map_in_lanes, self._transport)
        try:
            execute(self._connector, publisher, changed_paths)
        except Exception:
            with contextlib.suppress(Exception, RunStopped):
                self._splits.wait()  # What was published before an error still goes to the index.
            raise
        finally:
            environment.map_in_lanes = map

    def _create_bookkeeper(self) -> Bookkeeper:
        session = self._session
        audience = Audience(
            on_failure=session.document_failed,
            on_tick=self._show_progress,
            on_error=self.abort,
            scrub=session.config.scrub,
            recorder=session.options.recorder,
        )
        acknowledges = self._when_to_acknowledge()
        return Bookkeeper(
            self._events, self._outbox, session.letters, self._result, audience, acknowledges=acknowledges
        )

    def _when_to_acknowledge(self) -> Acknowledging:
        if not self._session.target.is_live:
            return "never"
        return "moves last" if self._places_output else "at once"

    def _drain(self, timeout: float | None = None) -> bool:
        return self._outbox.drain(timeout)

    def _close_lanes(self) -> None:
        """Stops the lanes, and books all that they reported."""
        with self._closing:
            if self._is_closed:
                return
            self._is_closed = True
            self._outbox.stop(abandon=False)
            # A thread of the connector's may have published since the last drain.
            if not self._drain(timeout=0) or (self._splits.turns and not self._stopping.is_set()):
                self.abort("documents were still being published after execute returned")
            self._transport.close()
        self._bookkeeper.stop(_ABANDON_SECONDS if self._aborted.is_set() else None)
        self._splits.close()
        self._result.counters.update(self._transport.spec.environment.take_counters())

    def _name_bottleneck(self) -> None:
        if self._transport.carries_claims:  # Through Kafka, the time goes elsewhere.
            seconds, spec = time.monotonic() - self._started, self._transport.spec
            self._result.lanes = spec.lanes
            self._result.bottleneck = describe_bottleneck(
                spec,
                self._result,
                seconds,
                max(self._outbox.seconds_waited, self._splits.seconds_waited),
                self._bookkeeper.pipeline_seconds,
                self._bookkeeper.indexer_seconds,
                self._session.why_one_lane(spec.pipeline) or self._transport.why_no_more_lanes(),
            )

    def _show_progress(self) -> None:
        now, result = time.monotonic(), self._result
        if now - self._last_progress >= _PROGRESS_SECONDS:
            self._last_progress = now
            waiting_on = self._transport.waiting_on()
            result.waiting_on = waiting_on and self._session.config.scrub(waiting_on)
            self._session.hooks("lucille_run_progress", run_id=self._session.options.run_id, connector=result)
        if now - self._last_status >= self._session.config.log.seconds:
            self._last_status = now
            rate = result.succeeded / (now - self._started)
            log.info(
                f"{result.name}: {result.published} published, {result.succeeded} succeeded ({rate:.0f} a second),"
                f" {result.failed} failed, {result.dropped} dropped, {result.pending} pending"
                + (f"; waiting for {result.waiting_on}" if result.waiting_on else "")
            )


class SetUpRun(WatchedRun):
    """The run of a connector that has no pipeline, and so only sets things up."""

    def _run_steps(self) -> None:
        session, connector = self._session, self._connector
        self._step(lambda: connector.pre_execute(session.options.run_id), "pre_execute failed: ")
        self._step(lambda: execute(connector, SetUpPublisher(connector.context, self._stopping)))
        self._step(lambda: _post_execute(session, connector, self._result), "post_execute failed: ")


def execute(connector: Connector, publisher: Publisher, changed_paths: Sequence[Path] | None = None) -> None:
    if changed_paths is not None:
        sources = connector.local_sources()
        connector.execute_changes(publisher, [path for path in changed_paths if any(map(path.is_relative_to, sources))])
        return
    returned: object = connector.execute(publisher)  # type: ignore[func-returns-value]
    if isinstance(returned, Iterable) and not isinstance(returned, str):
        raise ConnectorError("execute returned documents, which nothing reads: call publisher.publish(doc) for each")


def _post_execute(session: Session, connector: Connector, result: ConnectorResult) -> None:
    """Calls `post_execute`, unless too many documents failed or this is a rebuild.

    It may mark the source as done, which in those cases it is not.
    """
    if not session.target.is_live:
        return
    if session.result.failed <= session.failures_allowed():
        connector.post_execute(session.options.run_id)
    elif type(connector).post_execute is not Connector.post_execute:
        result.warnings.append(
            "Its closing step (post_execute, or any postSQL) was left out, as more documents failed than"
            " runner.allowedFailures."
        )
