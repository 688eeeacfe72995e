"""`lucille run --distributed`: the runner publishes to the source topic, and counts events."""

import contextlib
import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import msgspec
from confluent_kafka import KafkaException

from lucille import ConfigError, Document, IndexingOptions, LucilleError, Rejected, RunStopped
from lucille.provisional import (
    Batch,
    Claim,
    Deletion,
    HandedFile,
    IndexerThread,
    LaneSpec,
    Listener,
    Receipt,
    RunConfig,
    Survey,
    Surveyed,
    Transport,
    deletes_by_field,
    describe_error,
    is_deletion,
)
from lucille_kafka.cluster import Cluster, Partition, backlog, offset_range
from lucille_kafka.endings import has_overrides
from lucille_kafka.events import TICKET, decode_event, header, issue_ticket, read_ticket
from lucille_kafka.hand_off import encode_reference, reference_in, survey_without_reading
from lucille_kafka.options import Topics, check_topic_name
from lucille_kafka.sender import Sender, Withdrawn, blame_record
from lucille_kafka.tracker import Tracker
from lucille_kafka.wire import SKIPPED, encode

log = logging.getLogger("lucille.kafka")

_POLL_SECONDS = 0.02
_EVENTS_A_POLL = 5000
_STALL_SECONDS = 30
_OUTAGE_SECONDS = 180
# Longer than it takes a group to notice a dead member, and to deliver its records again.
_CATCH_UP_SECONDS = 90
_CLOSE_SECONDS = 5


class DistributedTransport(Transport):
    """One thread does all the talking to Kafka."""

    indexes_elsewhere = True

    def __init__(self, spec: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> None:
        super().__init__(spec, listener, runners_indexing)
        self.batch_size = 1000
        self._cluster = Cluster.of(spec.environment)
        self.takes_splits = self.hands_off_files = self._cluster.options.hand_off_files
        self._topics = Topics(self._cluster.options, spec.pipeline)
        self._tracker = Tracker(needs_places=has_overrides(spec.environment.indexing))
        self._queue: queue.SimpleQueue[Batch] = queue.SimpleQueue()
        self._held: Batch | None = None
        self._after_barrier = False
        self._topics_read: set[str | None] = set()
        self._abandoned, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="lucille-kafka", daemon=True)

    @classmethod
    def check(cls, config: RunConfig) -> None:
        options = Cluster.of(config.environment).options
        if not options.events:
            raise ConfigError("must be true for a run, which would otherwise never end", at=("kafka", "events"))
        for name in {each.pipeline.name for each in config.connectors if each.pipeline}:
            Topics(options, name).check_source()

    def start(self) -> None:
        events, client_id = self._topics.events(self.spec.run_id), f"lucille-publisher-{self.spec.pipeline}"
        check_topic_name(events, ("kafka", "eventTopic"))
        self._cluster.ensure_topics(self._topics.source)
        self._cluster.ensure_topics(events, partitions=1)
        with contextlib.ExitStack() as on_error:
            # It takes its partition without joining the group, which is so spared a rebalance.
            self._events = on_error.enter_context(contextlib.closing(self._cluster.consumer(client_id)))
            partitions = self._cluster.partitions(self._events, events)
            if len(partitions) != 1:
                raise LucilleError(f"the event topic {events} must have one partition, and has {len(partitions)}")
            partitions[0].offset = offset_range(self._events, partitions[0]).stop
            self._events.assign(partitions)
            self._sender = Sender[tuple[int, int]](self._cluster.producer(client_id), self._abandoned.is_set)
            if self._abandoned.is_set():
                raise RunStopped
            on_error.pop_all()
        self._thread.start()

    def submit(self, batch: Batch) -> None:
        self._queue.put(batch)

    def survey(self, order: Survey, answer: Callable[[Surveyed | None], None]) -> None:
        """Only a file that is one document has an id that is known unread. The runner reads any other split."""
        split = order.split
        answer(survey_without_reading(order, split.reference) if isinstance(split, HandedFile) else None)

    def wait_for_room(self) -> None:
        """The publisher's own window is the only bound."""

    def flush(self) -> None:
        """Nothing waits for more to come."""

    def abandon(self) -> None:
        self._abandoned.set()

    def close(self) -> None:
        self._closing.set()
        while self._thread.is_alive() and not self._abandoned.is_set():
            self._thread.join(_POLL_SECONDS)
        if self._thread.is_alive():
            self._thread.join(_CLOSE_SECONDS)

    def _settle(self, batch: Batch, receipt: Receipt) -> None:
        self.listener.settle(batch, receipt)

    def _run(self) -> None:
        try:
            with contextlib.closing(self._events):
                self._exchange()
                self._catch_up()
        except (Withdrawn, RunStopped):
            pass
        except Exception as error:
            log.debug("The transport raised", exc_info=True)
            self.listener.fail(describe_error(error))
        self._sender.withdraw()

    def _exchange(self) -> None:
        last_news = last_contact = time.monotonic()
        while not self._closing.is_set() and not self._abandoned.is_set():
            self._publish_queued()
            for (number, position), error in self._sender.refusals():
                self._tracker.fail(number, position, "kafka", blame_record(error, self._topics.source))
            if self._hear_events() or not self._tracker:
                last_news = last_contact = time.monotonic()
            elif time.monotonic() - last_news > _STALL_SECONDS:
                last_contact = self._report_stall(last_contact)
                last_news = time.monotonic()
            for batch, receipt, claims in self._tracker.receipts():
                self._claim(batch, receipt, claims)
                self._settle(batch, receipt)

    def _claim(self, batch: Batch, receipt: Receipt, claims: list[Claim]) -> None:
        """Events name the writes only after they are made, which is in time to find the children that are stale."""
        if self.spec.claims is None:
            return
        if receipt.unknown_outputs and not self._cluster.options.accept_stale_children:
            self.listener.report_problem(
                "A Java process does not say which outputs are a document's, so children that a document has lost may"
                " stay in the index. Use Python processes, or accept that with -D kafka.acceptStaleChildren=true."
            )
        if self.spec.claims == "all" or any(claim.is_child for claim in claims):
            indexer = self.runners_indexing.indexer
            own_index = indexer.default_index() if indexer else None
            for claim in claims:
                if claim.target_index == own_index:
                    claim.target_index = None
            self.listener.claim(batch, claims)

    def _publish_queued(self) -> None:
        while self._held is not None or not self._queue.empty():
            batch, self._held = self._held or self._queue.get(), None
            if batch.is_barrier or self._after_barrier:
                if self._tracker:
                    self._held = batch
                    return
                self._catch_up()
            self._after_barrier = batch.is_barrier
            self._publish(batch)

    def _publish(self, batch: Batch) -> None:
        if self.spec.claims is not None:
            self.listener.announce(batch)
        if reference := reference_in(batch):
            self._tracker.expect(batch, set())
            self._send(batch.number, 0, batch.ids[0], encode_reference(reference, self.spec.run_id))
            return
        contents, indexing = batch.contents(), self.spec.environment.indexing
        self._tracker.expect(batch, {at for at, fields in enumerate(contents) if _is_deletion(fields, indexing)})
        number, run_id = batch.number, self.spec.run_id
        for position, fields in enumerate(contents):
            if isinstance(fields, Rejected):
                self._tracker.fail(number, position, "connector", fields.reason)
                continue
            fields["run_id"] = run_id
            try:
                value = encode(fields, indexing)
            except ValueError as error:
                self._tracker.fail(number, position, "kafka", str(error))
            else:
                self._send(number, position, fields["id"], value)

    def _send(self, number: int, position: int, doc_id: str, value: bytes) -> None:
        headers = [(TICKET, issue_ticket(number, position))]
        self._sender.send((number, position), self._topics.source, doc_id, value, headers)

    def _hear_events(self) -> bool:
        """Says whether any was about this run."""
        heard, run_id = False, self.spec.run_id
        records: list[Any] = self._events.consume(_EVENTS_A_POLL, _POLL_SECONDS)
        for record in records:
            if (error := record.error()) is not None:
                log.warning("Kafka: %s", error.str())
                continue
            try:
                event = decode_event(record.value() or b"")
            except (msgspec.DecodeError, UnicodeDecodeError) as problem:
                log.warning("Skipping offset %d of %s, which is no event: %s", record.offset(), record.topic(), problem)
                continue
            if event.run_id == run_id:
                heard = True
                self._topics_read.add(event.topic)
                self._tracker.hear(event, read_ticket(header(record, TICKET)))
        return heard

    def _report_stall(self, last_contact: float) -> float:
        """Returns when the broker last answered."""
        try:
            self._cluster.describe(self._cluster.admin(), self._topics.source)
        except LucilleError as error:
            if time.monotonic() - last_contact > _OUTAGE_SECONDS:
                raise
            log.warning("Still trying: %s", error)
            return last_contact
        ids = ", ".join(f'"{each}"' for each in itertools.islice(self._tracker.awaited_ids(), 5))
        log.warning(
            'No event for %d s. Are workers and an indexer running for "%s"? Waiting for, among others: %s',
            *(_STALL_SECONDS, self.spec.pipeline, ids),
        )
        return time.monotonic()

    def _catch_up(self) -> None:
        """Waits for the commits. Until then a crash could deliver an old version again, and the index is not final."""
        if self._tracker.heard_from_java or not self._topics_read:
            return  # Java's WorkerIndexer never commits a dropped record that comes last.
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        for topic in [self._topics.source, *({self._topics.dest} & self._topics_read)]:
            if not self._wait_for_commits(topic, deadline):
                log.warning("The group has not committed all of %s, so some documents may be indexed again", topic)
                return

    def _wait_for_commits(self, topic: str, deadline: float) -> bool:
        ends: dict[Partition, int] | None = None
        while not self._abandoned.is_set():
            with contextlib.suppress(KafkaException, LucilleError):
                behind = backlog(self._cluster, self._events, topic)
                ends = ends or {partition: offsets.stop for partition, offsets in behind.items()}
                if all(offsets.start >= ends.get(partition, 0) for partition, offsets in behind.items()):
                    return True
            if time.monotonic() > deadline:
                return False
            self._abandoned.wait(0.05)
        raise Withdrawn


def _is_deletion(fields: dict[str, Any] | Rejected, indexing: IndexingOptions) -> bool:
    if isinstance(fields, Rejected) or (SKIPPED not in fields and indexing.deletion_marker_field not in fields):
        return False
    doc = Document.wrap(fields)
    marked = is_deletion(doc, indexing) and not deletes_by_field(doc, indexing)
    return marked or isinstance(fields.get(SKIPPED), Deletion)
