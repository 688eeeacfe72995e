"""`lucille run --external`: a distributed run that brings its own worker and indexer."""

from collections import Counter
from dataclasses import replace

from lucille import StageResult
from lucille.provisional import Batch, IndexerThread, LaneSpec, Listener, Receipt
from lucille_kafka.distributed import DistributedTransport
from lucille_kafka.service import Role, Service

_DRAIN_SECONDS = 20


class ExternalTransport(DistributedTransport):
    """Its worker and indexer are members of the group like any other, and also take what else is on the topics."""

    indexes_elsewhere = False

    def __init__(self, spec: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> None:
        super().__init__(spec, listener, runners_indexing)
        # The runner logs the failures of its own documents.
        self._worker = Service(Role.WORKER, spec, runners_indexing, listener.fail, logs_failures=False)
        self._indexer = Service(Role.INDEXER, spec, runners_indexing, listener.fail, logs_failures=False)
        self._services = (self._worker, self._indexer)
        self._is_reading = False
        self._reported = [StageResult(name) for name in spec.stages]
        self._reported_counters = Counter[str]()

    def start(self) -> None:
        super().start()
        for service in self._services:
            service.start()

    def submit(self, batch: Batch) -> None:
        if not self._is_reading:  # Not before, as only now is the index prepared.
            self._is_reading = True
            for service in self._services:
                service.begin_reading()
        super().submit(batch)

    def abandon(self) -> None:
        super().abandon()
        for service in self._services:
            service.abandon()

    def close(self) -> None:
        super().close()
        for service in self._services:
            service.stop_reading()
        for service in self._services:
            service.stop(_DRAIN_SECONDS)

    def _settle(self, batch: Batch, receipt: Receipt) -> None:
        """Adds what the lanes have counted since the last receipt."""
        stages = [replace(stage) for stage in self._worker.counts.stages]
        receipt.stages = list(map(_growth, self._reported, stages))
        counters = self._worker.counts.counters + self._indexer.counts.counters
        receipt.counters = counters - self._reported_counters
        self._reported, self._reported_counters = stages, counters
        super()._settle(batch, receipt)


def _growth(before: StageResult, now: StageResult) -> StageResult:
    return StageResult(
        now.name,
        now.documents - before.documents,
        now.errors - before.errors,
        now.children - before.children,
        now.seconds - before.seconds,
    )
