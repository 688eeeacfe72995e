"""The way from one connector to the index: outbox, transport and bookkeeper, wired together."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lucille.components.connector import Connector
from lucille.config.run_config import PipelineConfig
from lucille.errors import RunStopped, describe_error
from lucille.results import ConnectorResult, StageResult
from lucille.runtime.bookkeeper import Audience, Bookkeeper
from lucille.runtime.lanes.bottleneck import describe_bottleneck
from lucille.runtime.outbox import Outbox
from lucille.runtime.protocol.batch import Batch, Receipt
from lucille.runtime.protocol.messages import Claims
from lucille.runtime.publisher import PipelinePublisher, publisher_for
from lucille.runtime.session import Session
from lucille.runtime.sync.policy import Policy

if TYPE_CHECKING:
    from lucille.runtime.sync.tracker import Tracker

log = logging.getLogger("lucille")

_PROGRESS_SECONDS = 0.2
_ABANDON_SECONDS = 3


class Flow:
    """It is also the transport's listener."""

    def __init__(
        self,
        session: Session,
        connector: Connector,
        pipeline: PipelineConfig,
        result: ConnectorResult,
        abort: Callable[[str], None],
    ) -> None:
        self._session = session
        self._connector = connector
        self._pipeline = pipeline
        self._policy = policy = Policy.of(connector) if session.state else None
        self._tracker: Tracker | None = None
        self._result = result
        self._abort = abort
        result.stages = [StageResult(name) for name in pipeline.stages]
        audience = Audience(
            on_failure=session.document_failed,
            on_tick=self._show_progress,
            on_error=abort,
            scrub=session.config.scrub,
            recorder=session.options.recorder,
        )
        job = session.job_for(pipeline, claims=policy is not None and policy.keeps_documents)
        self._transport = session.options.transport(job, self, session.indexing)
        if self._transport.indexes_elsewhere:
            result.stages = []  # Only the processes that run them know their figures.
        self._bookkeeper = Bookkeeper(result, session.letters, audience)
        self._bookkeeper.acknowledges = session.rebuild is None  # The new index may yet be given up.
        self._outbox = self._bookkeeper.outbox = Outbox(self._transport, session.config.publisher, self._sealed)
        self._started = self._last_progress = self._last_status = time.monotonic()
        self._closing = threading.Lock()
        self._is_closed = self.is_abandoned = False
        self.is_starting = True

    def start(self, stopping: threading.Event) -> PipelinePublisher:
        """The lanes start first, so that a stage that cannot start leaves the index untouched."""
        self._bookkeeper.start()
        self._transport.start()
        self.is_starting = False
        if not self._transport.indexes_elsewhere:
            self._session.prepare_index()
        if self._policy is not None:
            self._tracker = self._bookkeeper.tracker = self._track(self._policy)
        screen = self._tracker.screen if self._tracker else None
        self._publisher = publisher_for(self._connector, stopping, self._outbox, screen)
        self._started = time.monotonic()
        return self._publisher

    def _track(self, policy: Policy) -> "Tracker":
        from lucille.runtime.sync.tracker import Tracker, open_source  # Most runs need none of it.

        source = open_source(self._session, self._result.name, self._connector, self._pipeline)
        return Tracker(self._session, source, policy, self._result, knows_outputs=self._transport.carries_claims)

    def stop_intake(self) -> None:
        self._outbox.stop(abandon=False)

    def drain(self, timeout: float | None = None) -> bool:
        return self._outbox.drain(timeout)

    def finish(self) -> None:
        """For a connector that has succeeded, once it is drained. It may yet publish tombstones."""
        self._bookkeeper.catch_up()
        if self._transport.carries_claims:  # Through Kafka, the time goes elsewhere.
            seconds, busy = time.monotonic() - self._started, self._bookkeeper.pipeline_seconds
            self._result.bottleneck = describe_bottleneck(
                self._transport.job, self._result, seconds, self._outbox.seconds_waited, busy
            )
        if self._tracker is not None and self._session.rebuild is None:
            self._tracker.remove_absent(lambda doc, entry: self._publisher.put(doc, (), entry))
            self.drain()

    def abandon(self) -> None:
        self.is_abandoned = True
        self._outbox.stop(abandon=True)
        self._transport.abandon()

    def close(self) -> None:
        """Stops the lanes, and books all that they said."""
        with self._closing:
            if self._is_closed:
                return
            self._is_closed = True
            self.stop_intake()
            # A thread of the connector's may have published since the last drain.
            if not self.drain(timeout=0):
                self._abort("documents were still being published after execute returned")
            self._transport.close()
        self._bookkeeper.stop(_ABANDON_SECONDS if self.is_abandoned else None)

    def conclude(self) -> None:
        """The last steps for a connector that has succeeded."""
        tracker, rebuild = self._tracker, self._session.rebuild
        self._bookkeeper.forget_old_rejections()
        if rebuild is not None:
            rebuild.afterwards += [lambda: tracker.remove_absent(None), tracker.sweep] if tracker else []
            return
        if tracker is not None:
            tracker.sweep()
        self._session.commit_index()
        if tracker is not None:
            tracker.raise_objection()

    def settle(self, batch: Batch, receipt: Receipt) -> None:
        self._bookkeeper.settle(batch, receipt)

    def claim(self, batch: Batch, claims: Claims) -> None:
        try:
            if self._session.rebuild is not None:
                self._session.rebuild.tally(claims.claims)
            if self._tracker is not None:
                claims.displaced = self._tracker.claim(batch, claims.claims)
        except Exception as error:
            self._abort(describe_error(error))
            raise RunStopped from error

    def fail(self, reason: str) -> None:
        self._abort(reason)

    def _sealed(self, batch: Batch, notes: list[Any]) -> None:
        self._bookkeeper.sealed(batch, notes)
        try:
            if self._tracker is not None:
                self._tracker.submitting(batch)
        except Exception as error:
            self._bookkeeper.fail(error)
            raise

    def _show_progress(self) -> None:
        now, result = time.monotonic(), self._result
        if now - self._last_progress >= _PROGRESS_SECONDS:
            self._last_progress = now
            self._session.hooks("lucille_run_progress", run_id=self._session.options.run_id, connector=result)
        if now - self._last_status >= self._session.config.log.seconds:
            self._last_status = now
            log.info(
                "%s: %d published, %d succeeded (%.0f a second), %d failed, %d dropped, %d pending",
                *(result.name, result.published, result.succeeded, result.succeeded / (now - self._started)),
                *(result.failed, result.dropped, result.pending),
            )
