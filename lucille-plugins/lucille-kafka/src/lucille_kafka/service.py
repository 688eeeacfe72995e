"""A worker, an indexer, or both: reads a topic, runs lanes, writes what became of each record, and commits."""

import contextlib
import logging
import queue
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

from confluent_kafka import KafkaException

from lucille import ConnectorResult, RunStopped, StageResult
from lucille.provisional import Batch, IndexerThread, LaneSpec, PublisherOptions, Receipt, Sync, describe_error
from lucille_kafka.cluster import Cluster
from lucille_kafka.dispatch import Dispatch
from lucille_kafka.endings import Ending, Tracer, endings_of
from lucille_kafka.intake import Intake, Window
from lucille_kafka.lanes import Lanes
from lucille_kafka.options import Topics
from lucille_kafka.sender import Sender, Withdrawn
from lucille_kafka.stream_children import StreamChildren
from lucille_kafka.subscription import Subscription

log = logging.getLogger("lucille.kafka")
document_log = logging.getLogger("lucille.documents")

_CLOSE_SECONDS = 5
_SPANS_A_LANE = 3
_SPANS_IN_DISPATCH = 3


class Role(StrEnum):
    WORKER = "worker"
    INDEXER = "indexer"
    WORKER_INDEXER = "worker-indexer"


class Service:
    """Constructing it raises ConfigError for what cannot work. After `start`, always call `stop`.

    `spec` is the whole of it, with both pipeline and indexer. `indexing` serves an indexer that needs a single writer.
    `sync` deletes the stale children of records that no Python runner sent.
    """

    def __init__(
        self,
        role: Role,
        spec: LaneSpec,
        indexing: IndexerThread,
        on_error: Callable[[str], None],
        *,
        logs_failures: bool = True,
        sync: Sync | None = None,
    ) -> None:
        self.role = role
        self._cluster = Cluster.of(spec.environment)
        options = self._cluster.options
        self._topics = topics = Topics(options, spec.pipeline)
        if role is Role.WORKER:
            topics.check_source()
        wanted = topics.dest if role is Role.INDEXER else topics.source
        self._subscription = Subscription(wanted, topics, options.metadata_max_age_ms / 1000)
        self._spec = spec = _part_for(role, spec if sync else replace(spec, claims=None))
        self._children = StreamChildren(sync or Sync())
        limits = PublisherOptions.from_config(spec.environment.config.get("publisher") or {})
        self._window = Window(
            _SPANS_A_LANE * spec.lanes + _SPANS_IN_DISPATCH,
            limits.most_documents(spec.lanes),
            limits.most_bytes(spec.lanes),
        )
        self._on_error = on_error
        self._logs_failures = logs_failures
        self.counts = ConnectorResult(spec.pipeline, "running", stages=[StageResult(name) for name in spec.stages])
        """`published` counts the records that have ended, and `pending` those in flight."""
        self._receipts: queue.SimpleQueue[tuple[Batch, Receipt] | None] = queue.SimpleQueue()
        self._lanes = Lanes(spec, indexing, self._children, lambda *settled: self._receipts.put(settled), self._fail)
        self._stopping, self._abandoned = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._in_dispatch: list[tuple[Batch, Receipt]] = []
        self._last_progress = time.monotonic()

    def start(self) -> None:
        """Starts the lanes. Raises LucilleError, or RunStopped after `on_error`."""
        written = [self._topics.dest] if self.role is Role.WORKER else []
        self._cluster.ensure_topics(*self._subscription.names, *written, self._topics.fail)
        self._lanes.start()

    def begin_reading(self) -> None:
        spec, lanes = self._spec, self._lanes
        client_id = f"lucille-{self.role}-{spec.pipeline}-{uuid.uuid4().hex[:8]}"
        self._sender = Sender[Ending](self._cluster.producer(client_id), self._is_unwanted)
        self._intake = Intake(
            self._cluster,
            client_id,
            self._window,
            hurry=lanes.flush,
            on_discard=lanes.discard,
            tracks_redelivery=lanes.versioned,
        )
        for task in (self._read, self._dispatch):
            self._threads.append(threading.Thread(target=self._guard, args=[task], name=client_id, daemon=True))
            self._threads[-1].start()

    @property
    def is_healthy(self) -> bool:
        """Whether it is idle, or has ended a document within the time that one step may take."""
        waited = time.monotonic() - self._last_progress
        return not self._abandoned.is_set() and waited < self._spec.worker.max_processing_secs + _CLOSE_SECONDS

    def stop_reading(self) -> None:
        self._stopping.set()

    def abandon(self) -> None:
        self._stopping.set()
        self._abandoned.set()
        self._lanes.abandon()

    def stop(self, drain_seconds: float) -> bool:
        """Says whether all that it had read was finished in time. The rest will be delivered again."""
        self.stop_reading()
        drained = True
        if self._threads:
            reader, dispatcher = self._threads
            reader.join(drain_seconds)
            if not (drained := self._intake.is_idle):
                self.abandon()
            self._receipts.put(None)
            dispatcher.join(_CLOSE_SECONDS)
            reader.join(_CLOSE_SECONDS)
        self._lanes.close()
        return drained

    def _guard(self, task: Callable[[], None]) -> None:
        try:
            task()
        except RunStopped:
            pass
        except Exception as error:
            log.debug("The %s raised", self.role, exc_info=True)
            self._fail(f"Kafka: {error.args[0].str()}" if isinstance(error, KafkaException) else describe_error(error))

    def _fail(self, reason: str) -> None:
        self._on_error(self._spec.scrub(reason))
        self.abandon()

    # The thread that reads

    def _read(self) -> None:
        with contextlib.closing(self._intake) as intake:
            while not self._abandoned.is_set() and not (self._stopping.is_set() and intake.is_idle):
                self._subscription.refresh(intake)
                if intake.is_idle:
                    self._last_progress = time.monotonic()
                span = intake.poll(0 if self._stopping.is_set() else self._records_to_read())
                if span is not None and span.records:
                    self._lanes.submit(span)
                if self.role is Role.WORKER or self._stopping.is_set():
                    self._lanes.flush()
                self.counts.pending = intake.unfinished

    def _records_to_read(self) -> int:
        return max(1, min(self._lanes.batch_size, self._window.records // self._window.spans))

    # The thread that writes

    def _dispatch(self) -> None:
        forwards, sends_events = self.role is Role.WORKER, self._cluster.options.events
        dispatch = Dispatch(self._sender, self._topics, forwards=forwards, sends_events=sends_events)
        while True:
            settled = [self._receipts.get()]
            settled += [self._receipts.get() for _ in range(self._receipts.qsize())]
            if None in settled:
                return
            self._dispatch_together(dispatch, list(filter(None, settled)))

    def _dispatch_together(self, dispatch: Dispatch, settled: list[tuple[Batch, Receipt]]) -> None:
        self._in_dispatch = settled = [each for each in settled if not each[0].tags[0].span.discarded]
        if self._spec.claims is not None:
            self._children.settle(settled)
        endings = [ending for each in settled for ending in endings_of(*each, self._spec.scrub)]
        if self._lanes.versioned:
            self._excuse_redeliveries(endings)
        with contextlib.suppress(Withdrawn):
            dispatch.send(endings)
            self._count(settled, [ending for ending in endings if ending.kind == "FAIL"])
            for batch, _ in settled:
                self._intake.finish(batch.tags[0].span, len(batch))
            self._last_progress = time.monotonic()

    def _is_unwanted(self) -> bool:
        return self._abandoned.is_set() or any(batch.tags[0].span.discarded for batch, _ in self._in_dispatch)

    def _excuse_redeliveries(self, endings: list[Ending]) -> None:
        """The index refuses a version that it has, or has passed. After a crash, that is the answer to hope for."""
        for ending in endings:
            is_conflict = ending.step == "indexer" and "version_conflict" in ending.reason
            if is_conflict and self._intake.may_be_redelivered(ending.delivery.record):
                ending.kind = "FINISH"

    def _count(self, settled: list[tuple[Batch, Receipt]], failures: list[Ending]) -> None:
        counts, totals = self.counts, Counter[str]()
        for batch, receipt in settled:
            totals.update(records=len(batch), children=receipt.children, dropped=receipt.dropped)
            counts.deleted += receipt.deleted
            counts.counters = counts.counters + receipt.counters  # A new one, as other threads read it.
            receipt.add_stages_to(counts.stages)
        counts.published += totals["records"]
        counts.children += totals["children"]
        counts.dropped += totals["dropped"]
        counts.failed += len(failures)
        counts.succeeded += totals["records"] + totals["children"] - totals["dropped"] - len(failures)
        for each in failures if self._logs_failures else ():
            about = {"doc_id": each.id, "run_id": each.delivery.run_id}
            document_log.warning('"%s" failed in %s: %s', each.id, each.step, each.reason, extra=about)


def _part_for(role: Role, spec: LaneSpec) -> LaneSpec:
    spec = replace(spec, run_id=None, trace=Tracer(spec.environment.indexing, forwards=role is Role.WORKER))
    if role is Role.WORKER:
        return replace(spec, indexer=None)
    return replace(spec, stages={}, trace=None) if role is Role.INDEXER else spec
