"""What the connectors of one run share."""

import logging
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from lucille.components.indexer import Indexer
from lucille.config.run_config import PipelineConfig, RunConfig
from lucille.log_masking import document_log
from lucille.plugins.hooks import HookCaller
from lucille.results import FailedDocument, RunResult
from lucille.runtime.bookkeeper import Recorder
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.scheduler import LocalTransport
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.rebuild import Rebuild
from lucille.runtime.transport import Listener, Transport
from lucille.state.dead_letters import DeadLetters
from lucille.state.store import JobState

log = logging.getLogger("lucille")

_FAILURES_IN_RESULT = 10
_FAILURES_IN_LOG = 100
_INDEXING_BACKLOG = 12  # All lanes may feed this indexer, and can fill its next batch while it writes.


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How a run is carried out, beyond what its config says."""

    run_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    isolate: bool = False
    """Whether lanes get processes where `worker.processes` does not say."""
    in_callers_thread: bool = False
    """Runs the connector on the calling thread, for a source that is tied to it. Nothing can then time it out."""
    bypass_indexer: bool = False
    keep_state: bool = True
    appending: bool = False
    full: bool = False
    """Makes connectors that use the ledger do everything again."""
    allow_deletes: bool = False
    rebuild: bool = False
    transport: Callable[[LaneSpec, Listener, IndexerThread], Transport] = LocalTransport
    observers: Sequence[object] = ()
    """Objects with hook implementations, for this run alone."""
    recorder: Recorder | None = None
    stop_requested: threading.Event = field(default_factory=threading.Event)
    """Setting it drains what is in flight, and ends the run as a failure."""


class Session:
    def __init__(self, config: RunConfig, options: RunOptions) -> None:
        self.config = config
        self.options = options
        self.result = RunResult(options.run_id)
        self.hooks = HookCaller(*options.observers)
        self.environment = replace(config.environment, run_id=options.run_id, appending=options.appending)
        bypassed = options.bypass_indexer or not self.environment.indexing.send_enabled
        self._indexer = None if bypassed else config.indexer
        self.indexing = IndexerThread(self._indexer, self.environment, backlog=_INDEXING_BACKLOG)
        self.state = open_state(config, self.indexing.indexer) if options.keep_state else None
        self.letters = open_letters(config, self.state, options.run_id) if self.state else None
        self.rebuild = Rebuild(IndexerThread(self._indexer, self.environment)) if options.rebuild else None
        self._indexer_is_started = self._index_is_prepared = False
        self._failures_seen = 0

    def job_for(self, pipeline: PipelineConfig, *, claims: bool) -> LaneSpec:
        return LaneSpec(
            pipeline=pipeline.name,
            stages=pipeline.stages,
            indexer=self._indexer,
            environment=replace(self.environment, lanes=pipeline.lanes),
            worker=self.config.worker,
            lanes=pipeline.lanes,
            processes=self.config.worker.processes_for(pipeline.lanes, isolate=self.options.isolate),
            run_id=self.options.run_id,
            scrub=self.config.scrub,
            trace="documents" if self.options.recorder else None,
            claims="all" if claims or self.rebuild is not None else None,
            index=self.rebuild.index if self.rebuild else None,
        )

    def start_indexer(self) -> None:
        """Starts the runner's own indexer, for the first connector that needs it."""
        if not self._indexer_is_started:
            self._indexer_is_started = True
            self.indexing.start()
            self.indexing.call(lambda indexer: indexer.validate_connection(), "cannot connect")

    def prepare_index(self) -> None:
        self.start_indexer()
        if not self._index_is_prepared and self.rebuild is None:
            self._index_is_prepared = True
            self.indexing.call(lambda indexer: indexer.prepare(), "cannot prepare the index")

    def commit_index(self) -> None:
        if self._indexer_is_started:
            self.indexing.call(lambda indexer: indexer.commit(), "cannot commit")

    def index_identity(self) -> str | None:
        self.start_indexer()
        return self.indexing.call(lambda indexer: indexer.identity(), "cannot identify the index")

    def document_failed(self, failure: FailedDocument) -> None:
        self._failures_seen += 1
        if self._failures_seen <= _FAILURES_IN_RESULT:
            self.result.failures.append(failure)
        level = logging.WARNING if self._failures_seen <= _FAILURES_IN_LOG else logging.DEBUG
        about = {"doc_id": failure.id}
        document_log.log(level, '"%s" failed in %s: %s', failure.id, failure.step, failure.reason, extra=about)
        if self._failures_seen == _FAILURES_IN_LOG:
            log.warning("Further failed documents are not logged. They are all kept as dead letters.")
        self.hooks("lucille_document_failed", run_id=self.options.run_id, failure=failure)


def open_state(config: RunConfig, indexer: Indexer | None) -> JobState:
    """The part of the state store that belongs to this config and its target. Nothing is created yet."""
    kind, target = (type(indexer).__name__, config.scrub(indexer.target())) if indexer else ("no indexer", "")
    return JobState.open(config.runner.state.get_secret_value(), config.path, kind, target)


def open_letters(config: RunConfig, state: JobState, run_id: str = "") -> DeadLetters:
    # Where connectors can write to different indexes, one id may stand for different documents.
    return DeadLetters(state, run_id, by_connector=config.environment.indexing.index_override_field is not None)
