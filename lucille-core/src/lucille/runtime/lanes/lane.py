"""A lane: one pipeline, on one thread, with somewhere to send what it makes."""

import queue
import threading
from time import perf_counter

from lucille.errors import RunStopped, describe_error
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.pipeline import Pipeline
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import (
    Failed,
    Flush,
    Order,
    Processed,
    Ready,
    Reporter,
    Sink,
    Stop,
    Stopped,
    Work,
)


class Lane:
    """Carries out orders, one after another. It has an indexer of its own, unless it is given a `sink`."""

    def __init__(
        self,
        job: LaneSpec,
        report: Reporter,
        sink: Sink | None,
        *,
        number: int,
        marker: "memoryview[int] | None" = None,
    ) -> None:
        self._job = job
        self._report = report
        self._sink = sink
        self._number = number
        self._pipeline = Pipeline(job, marker)
        self._indexing: IndexerThread | None = None
        self._orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
        self._abandoned = False
        self.thread = threading.Thread(target=self._run, name="lucille-lane", daemon=True)

    def put(self, order: Order) -> None:
        if isinstance(order, Stop) and order.abandon:
            self._abandoned = True
            if self._indexing is not None:
                self._indexing.abandon()
        self._orders.put(order)

    def _run(self) -> None:
        try:
            self._pipeline.start(self._number)
            sink = self._sink or self._start_indexing()
            self._report(Ready())
            while not isinstance(order := self._orders.get(), Stop) and not self._abandoned:
                if isinstance(order, Work):
                    self._process(order, sink)
                elif self._orders.empty():
                    sink(Flush())
        except RunStopped:
            pass
        except BaseException as error:
            self._fail(describe_error(error))
        self._pipeline.stop(self._fail)
        try:
            if self._indexing is not None:
                self._indexing.stop()
        except Exception as error:
            self._fail(describe_error(error))
        self._report(Stopped())

    def _start_indexing(self) -> Sink:
        self._indexing = IndexerThread(self._job.indexer, self._job.environment)
        self._indexing.serve(self._job, self._report)
        self._indexing.start()
        return self._indexing.put

    def _process(self, work: Work, sink: Sink) -> None:
        receipt = Receipt(work.number, [] if self._job.trace else None)
        seconds, started = 0.0, perf_counter()
        for chunk in self._pipeline.process(work, receipt):
            seconds += perf_counter() - started
            if self._abandoned:
                raise RunStopped
            if chunk.docs:
                sink(chunk)
            started = perf_counter()
        receipt.seconds = seconds
        sink(receipt)
        self._report(Processed(work.number, len(work.records), seconds))

    def _fail(self, reason: str) -> None:
        self._report(Failed(reason))
