"""What the connectors of one run share."""

import logging
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from lucille.components.indexer import Indexer
from lucille.config.own_files import output_files, with_side_files
from lucille.config.run_config import PipelineConfig, RunConfig
from lucille.log_masking import document_log
from lucille.plugins.hooks import HookCaller
from lucille.results import FailedDocument, RunResult
from lucille.runtime.bookkeeper import Recorder
from lucille.runtime.indexing.target import Target
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.rebuild import Rebuild
from lucille.runtime.scheduling.kept_lanes import KeptLanes
from lucille.runtime.scheduling.scheduler import LocalTransport
from lucille.runtime.sync.base import SyncRun
from lucille.runtime.transport import Listener, Transport
from lucille.state.dead_letters import DeadLetters
from lucille.state.store import JobState, find_store
from lucille.system import available_cores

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
    own_files: Sequence[Path] = ()
    """Files that the caller writes, such as a report, which no source is to read."""
    transport: type[Transport] = LocalTransport
    kept: KeptLanes | None = None
    """Lanes that stay up from one run to the next, in place of `transport`."""
    changed_paths: Sequence[Path] | None = None
    """If given, only these files and folders may have changed since the last run."""
    observers: Sequence[object] = ()
    """Objects with hook implementations, for this run alone."""
    recorder: Recorder | None = None
    stop_requested: threading.Event = field(default_factory=threading.Event)
    """Setting it drains what is in flight, and ends the run as a failure."""


class Session:
    """The index, the state and the result that all connectors of a run use. Making one writes nothing."""

    def __init__(self, config: RunConfig, options: RunOptions) -> None:
        self.config = config
        self.options = options
        self.result = RunResult(options.run_id)
        self.hooks = HookCaller(*options.observers)
        self._indexer = (
            config.indexer if config.environment.indexing.send_enabled and not options.bypass_indexer else None
        )
        store = find_store(config.runner.state.get_secret_value()) if options.keep_state else None
        own_files = [*output_files(config, options.run_id), *options.own_files, *(store.local_files() if store else ())]
        self.environment = replace(
            config.environment,
            run_id=options.run_id,
            appending=options.appending,
            own_files=with_side_files(own_files),
        )
        thread = IndexerThread(self._indexer, self.environment, backlog=_INDEXING_BACKLOG)
        self.state = open_state(config, thread.indexer) if options.keep_state else None
        self.target = self._target(thread)
        self.letters = open_letters(config, self.state, options.run_id) if self.state else None
        self.sync = self._sync_run(self.state, self.letters) if self.state and self.letters else None
        self._failures_seen = 0

    def _target(self, thread: IndexerThread) -> Target:
        options = self.options
        if not options.rebuild:
            return Target(thread, is_written_elsewhere=options.transport.indexes_elsewhere)
        spare = IndexerThread(self._indexer, self.environment)
        return Rebuild(thread, spare, self.state, self.config.connector_names, allow_deletes=options.allow_deletes)

    def _sync_run(self, state: JobState, letters: DeadLetters) -> SyncRun:
        options = self.options
        return SyncRun(
            config=self.config,
            state=state,
            letters=letters,
            target=self.target,
            result=self.result,
            full=options.full,
            allow_deletes=options.allow_deletes,
            fingerprints=options.kept.fingerprints if options.kept else {},
            is_replay=options.appending,
            stop_requested=options.stop_requested,
            on_deleted=options.recorder.deleted if options.recorder else lambda ids: None,
            indexes_elsewhere=options.transport.indexes_elsewhere,
        )

    def lane_spec(self, pipeline: PipelineConfig, claims: Literal["all", "children"] | None) -> LaneSpec:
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
            claims="all" if self.target.needs_every_claim else claims,
            index=self.target.name,
        )

    def transport(self, spec: LaneSpec, listener: Listener) -> Transport:
        most = self._most_lanes()
        if most > 1 and self.config.pipelines[spec.pipeline].may_add_lanes:
            spec = replace(spec, may_grow_to=most, environment=replace(spec.environment, lanes=most))
            if spec.claims is None and self.target.persists and not spec.writes_in_runner:
                spec = replace(spec, claims="children")  # Their ids show whether more lanes are safe.
        if self.options.kept is not None:
            return self.options.kept.lend(spec, listener, self.target.thread)
        return self.options.transport(spec, listener, self.target.thread)

    def why_one_lane(self, pipeline: str) -> str | None:
        """What in the config keeps a pipeline from the lanes that this run could otherwise add."""
        return self.config.pipelines[pipeline].why_one_lane if self._most_lanes() > 1 else None

    def _most_lanes(self) -> int:
        """The most lanes that this run may grow a pipeline to: as many as it may have lane processes.

        Only a process of its own gives a lane another core.
        """
        if self.options.transport is not LocalTransport:
            return 1
        return self.config.worker.processes_for(available_cores(), isolate=self.options.isolate)

    def failures_allowed(self) -> int:
        documents = sum(each.published + each.children for each in self.result.connectors)
        return self.config.runner.failures_allowed_among(documents)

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
    kind, target = (
        (type(indexer).__name__, config.scrub.mask_secrets(indexer.target())) if indexer else ("no indexer", "")
    )
    return JobState.open(config.runner.state.get_secret_value(), config.path, kind, target)


def open_letters(config: RunConfig, state: JobState, run_id: str = "") -> DeadLetters:
    # Where connectors can write to different indexes, one id may stand for different documents.
    return DeadLetters(state, run_id, by_connector=config.environment.indexing.index_override_field is not None)
