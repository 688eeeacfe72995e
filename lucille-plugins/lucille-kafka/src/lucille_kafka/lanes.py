"""The core's lanes, fed with records."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lucille import Connector, LucilleError, Rejected, RunStopped, to_json
from lucille.provisional import (
    Address,
    Batch,
    Blueprint,
    Claim,
    FileReference,
    IndexerThread,
    LaneSpec,
    LocalTransport,
    Receipt,
    describe_error,
)
from lucille_kafka.endings import Delivery
from lucille_kafka.events import TICKET, header
from lucille_kafka.hand_off import FileConnectors, decode_reference, loader_of
from lucille_kafka.intake import Span
from lucille_kafka.stream_children import StreamChildren
from lucille_kafka.wire import decode, decode_versioned, identify


class Lanes:
    """The same lanes as in a local run, with their protection from hangs and crashes. It is their listener."""

    def __init__(
        self,
        spec: LaneSpec,
        indexing: IndexerThread,
        children: StreamChildren,
        settle: Callable[[Batch, Receipt], None],
        fail: Callable[[str], None],
    ) -> None:
        self._spec = spec
        self._indexing = indexing
        self._children = children
        self._settle = settle
        self._fail = fail
        self._transport = LocalTransport(spec, self, indexing)
        self._replacing = threading.Lock()
        self._is_abandoned = self._must_restart = False
        options = spec.environment.indexing
        self.versioned = spec.indexer is not None and options.version_type in ("external", "external_gte")
        field = options.delete_by_field_field if spec.indexer is not None else None
        self._barrier_mark = None if field is None else to_json(field)
        self._connectors = FileConnectors(spec.environment.config, spec.pipeline, self._build_connector)

    @property
    def batch_size(self) -> int:
        return self._transport.batch_size

    def start(self) -> None:
        self._transport.start()

    def submit(self, span: Span) -> None:
        if self._must_restart:
            self._restart()
        deliveries: list[Delivery] = []
        values: list[bytes] = []
        for record in span.records:
            doc_id, run_id = identify(value := record.value())
            reference = None if doc_id else decode_reference(value)
            doc_id = reference.document["id"] if reference else doc_id or (record.key() or b"").decode(errors="replace")
            delivery = Delivery(span, record, doc_id, run_id, header(record, TICKET))
            if reference:
                self._submit_documents(deliveries, values)
                self._submit_file(delivery, reference)
                deliveries, values = [], []
            else:
                deliveries.append(delivery)
                values.append(value)
        self._submit_documents(deliveries, values)

    def _submit_documents(self, deliveries: list[Delivery], values: list[bytes]) -> None:
        if not deliveries:
            return
        mark = self._barrier_mark
        is_barrier = mark is not None and any(mark in value for value in values)
        packed = [(each.record.value(), each.record.offset()) for each in deliveries] if self.versioned else values
        unpack = decode_versioned if self.versioned else decode
        ids = [delivery.id for delivery in deliveries]
        self._transport.submit(Batch.of_records(ids, packed, deliveries, unpack, is_barrier=is_barrier))

    def _submit_file(self, delivery: Delivery, reference: FileReference) -> None:
        """Each file is a batch of its own, so that a lane loads one at a time."""
        try:
            connector = self._connectors.find(reference)
        except LucilleError as error:
            batch = Batch.of_records([delivery.id], [str(error)], [delivery], partial(Rejected, ""))
        else:
            version = delivery.record.offset() if self.versioned else None
            batch = Batch([delivery.id], [0], [delivery], loader_of(reference, connector, delivery.run_id, version))
        self._transport.submit(batch)

    def _build_connector(self, block: dict[str, Any]) -> Connector:
        environment = self._spec.environment
        return Blueprint.parse(Connector, block, environment).build(environment)

    def flush(self) -> None:
        self._transport.flush()

    def discard(self) -> None:
        """Stops lanes that could write an old version over one that another process has written since."""
        if self._spec.indexer is not None and not self._spec.writes_in_runner:
            self._must_restart = True
            self._transport.abandon()

    def abandon(self) -> None:
        with self._replacing:
            self._is_abandoned = True
            self._transport.abandon()

    def close(self) -> None:
        self._transport.close()

    def _restart(self) -> None:
        self._transport.close()
        with self._replacing:
            if self._is_abandoned:
                return
            self._transport = LocalTransport(self._spec, self, self._indexing)
        self._must_restart = False
        self._transport.start()

    def settle(self, batch: Batch, receipt: Receipt) -> None:
        self._settle(batch, receipt)

    def announce(self, batch: Batch) -> None:
        """Lanes claim their writes beforehand, and so announce nothing."""

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> list[Address]:
        try:
            self._children.claim(batch, claims)
        except Exception as error:
            self.fail(describe_error(error))
            raise RunStopped from error
        return []

    def report_problem(self, problem: str) -> None:
        self.fail(problem)

    def fail(self, reason: str) -> None:
        if not self._must_restart:  # Discarded lanes may well have to be killed.
            self._fail(reason)
