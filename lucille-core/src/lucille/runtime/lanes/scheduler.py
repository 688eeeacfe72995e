"""The transport of a run on one machine."""

import functools
import logging
import threading
import time
from collections import deque

from lucille.errors import RunStopped
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.queues import Assignment, LaneQueue, ProcessQueue
from lucille.runtime.lanes.stage_runner import takes_batches
from lucille.runtime.lanes.supervisor import Death, ProcessHost
from lucille.runtime.lanes.thread_host import ThreadHost
from lucille.runtime.protocol.batch import MAX_BATCH_SIZE, Batch, Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Chunk, Claims, Failed, Flush, Processed, Ready, Report
from lucille.runtime.transport import Listener, Transport

log = logging.getLogger("lucille")

_LANE_BACKLOG = 2
_QUEUE_LENGTH = 2
_DEATHS_AT_START = 3
_DEATHS_IN_A_ROW = 200
_ABANDON_SECONDS = 3
_LEAST_START_SECONDS = 1800  # A stage may have a model to download.
_LEAST_STOP_SECONDS = 60


class LocalTransport(Transport):
    """Gives each batch to the least busy lane, except that a document follows a predecessor that is in flight."""

    carries_claims = True

    def __init__(self, job: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> None:
        super().__init__(job, listener, runners_indexing)
        # Short batches spread slow documents evenly, but a model or a service is cheaper by the long one.
        batching = any(takes_batches(blueprint.cls) for blueprint in job.stages.values())
        self.batch_size, self._seconds_a_batch = (16, 4.0) if batching else (1, 0.1)
        self._changed = threading.Condition()
        self._queue: deque[Batch] = deque()
        self._crews: list[ProcessQueue] = []
        self._lanes: list[LaneQueue] = []
        self._barrier_in_flight = self._flushing = self._abandoned = self._closed = False
        self._deaths_in_a_row = 0

    def start(self) -> None:
        job, hosts = self.job, max(1, self.job.processes)
        if job.writes_in_runner:
            self.runners_indexing.serve(job, functools.partial(self._receive, None))
        with self._changed:
            for index in range(hosts if not self._abandoned else 0):
                self._add_crew(range(index + 1, job.lanes + 1, hosts))
            # Interleaved, so that the first batches go to different processes.
            self._lanes = [crew.lanes[at] for at in range(job.lanes) for crew in self._crews if at < len(crew.lanes)]
            patience = max(job.worker.max_processing_secs, _LEAST_START_SECONDS)
            in_time = self._changed.wait_for(
                lambda: self._abandoned or not any(crew.unready for crew in self._crews), patience
            )
        if not in_time:
            self.listener.fail(f"the lanes did not start within {patience:g} s; raise worker.maxProcessingSecs")
        if self._abandoned or not in_time:
            raise RunStopped

    def _add_crew(self, lanes: range) -> None:
        crew = ProcessQueue(len(lanes), list(self.job.stages))
        report = functools.partial(self._receive, crew)
        sink = self._hand_over if self.job.writes_in_runner else None
        if self.job.processes:
            crew.host = ProcessHost(self.job, lanes, report, sink, functools.partial(self._recover, crew))
        else:
            crew.host = ThreadHost(self.job, lanes, report, sink)
        self._crews.append(crew)
        crew.host.start()

    def submit(self, batch: Batch) -> None:
        with self._changed:
            self._flushing = False
            self._queue.append(batch)
            self._dispatch()

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._queue) < _QUEUE_LENGTH or self._abandoned)

    def flush(self) -> None:
        with self._changed:
            self._flushing = True
            self._dispatch()

    def abandon(self) -> None:
        with self._changed:
            if not self._abandoned:
                self._abandoned = True
                for crew in self._crews:
                    crew.host.stop(abandon=True)
                self._changed.notify_all()
        if self.job.writes_in_runner:
            self.runners_indexing.abandon()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            patience = max(self.job.worker.max_processing_secs, _LEAST_STOP_SECONDS)
            deadline = time.monotonic() + (_ABANDON_SECONDS if self._abandoned else patience)
            for crew in self._crews if not self._abandoned else ():
                crew.host.stop(abandon=False)
        for crew in self._crews:
            crew.host.join(deadline)

    # Dispatching, always under the lock

    def _dispatch(self) -> None:
        if self._abandoned or self._closed:
            return
        while self._queue and not self._held_by_barrier() and self._assign(self._queue[0]):
            self._barrier_in_flight = self._queue.popleft().is_barrier
        flush = self._held_by_barrier() if self._queue else self._flushing
        for crew in self._crews:
            crew.deliver(flush)
        self._changed.notify_all()

    def _held_by_barrier(self) -> bool:
        at_barrier = self._barrier_in_flight or self._queue[0].is_barrier
        return at_barrier and any(lane.delivered or lane.waiting for lane in self._lanes)

    def _assign(self, batch: Batch) -> bool:
        parts = self._route(batch)
        if any(lane.backlog >= _LANE_BACKLOG for lane in parts):
            return False
        for lane, part in parts.items():
            lane.waiting.append(Assignment(part))
            lane.backlog += 1
        return True

    def _route(self, batch: Batch) -> dict[LaneQueue, Batch]:
        least_busy = min(self._lanes, key=lambda lane: lane.backlog)
        if least_busy.backlog >= _LANE_BACKLOG:
            return {least_busy: batch}
        owners = {
            doc_id: lane
            for lane in self._lanes
            if lane is not least_busy
            for assignment in lane.assignments()
            for doc_id in batch.id_set & assignment.batch.id_set
        }
        if not owners:
            return {least_busy: batch}
        positions: dict[LaneQueue, list[int]] = {}
        for position, doc_id in enumerate(batch.ids):
            positions.setdefault(owners.get(doc_id, least_busy), []).append(position)
        return {lane: batch.select(own) for lane, own in positions.items()}

    def _find(self, number: int) -> tuple[LaneQueue, Assignment] | None:
        return next(((lane, lane.delivered[number]) for lane in self._lanes if number in lane.delivered), None)

    # What the lanes say

    def _receive(self, crew: ProcessQueue | None, report: Report) -> None:
        if isinstance(report, Failed):
            self.listener.fail(report.reason)
        elif isinstance(report, Claims):
            with self._changed:
                found = self._find(report.number)
            assert found is not None
            self.listener.claim(found[1].batch, report)
        else:
            with self._changed:
                if isinstance(report, Ready) and crew is not None:
                    crew.unready -= 1
                elif isinstance(report, Processed):
                    self._note_processed(report)
                elif isinstance(report, Receipt):
                    self._note_receipt(report)
                self._dispatch()

    def _note_processed(self, report: Processed) -> None:
        if report.documents:
            ideal = self._seconds_a_batch * report.documents / max(report.seconds, 1e-6)
            self.batch_size = max(1, int(min(ideal, max(self.batch_size, 4 * report.documents), MAX_BATCH_SIZE)))
        if found := self._find(report.number):  # Its receipt may have come first.
            _mark_processed(*found)

    def _note_receipt(self, receipt: Receipt) -> None:
        found = self._find(receipt.number)
        assert found is not None
        lane, assignment = found
        _mark_processed(lane, assignment)
        del lane.delivered[receipt.number]
        self._deaths_in_a_row = 0
        self.listener.settle(assignment.batch, receipt)

    def _hand_over(self, message: Chunk | Receipt | Flush) -> None:
        if isinstance(message, Receipt):
            with self._changed:
                if found := self._find(message.number):
                    found[1].handed_over = True
        indexing = self.runners_indexing
        indexing.put(indexing.prepare(message) if isinstance(message, Chunk) else message)

    def _recover(self, crew: ProcessQueue, host: ProcessHost, death: Death) -> bool:
        """Deals with the death of a lane process, and says whether to start another."""
        with self._changed:
            if self._abandoned or self._closed:
                return False
            crew.deaths_at_start = crew.deaths_at_start + 1 if crew.unready else 0
            self._deaths_in_a_row += 1
            if (reason := self._why_give_up(crew, death)) is None:
                log.warning("A lane %s. Starting another, which gets its documents again.", death.cause)
                host.forget_orders()
                for batch, receipt in crew.recover(death):
                    self.listener.settle(batch, receipt)
                self._dispatch()
                return True
        self.listener.fail(reason)
        return False

    def _why_give_up(self, crew: ProcessQueue, death: Death) -> str | None:
        if crew.deaths_at_start >= _DEATHS_AT_START:
            return f"a lane died {_DEATHS_AT_START} times while starting; the last time, it {death.cause}"
        if self._deaths_in_a_row >= _DEATHS_IN_A_ROW:
            return f"lanes died {_DEATHS_IN_A_ROW} times without finishing a document; the last one {death.cause}"
        if death.overran and self.job.worker.exit_on_timeout:
            stages = ", ".join(f'"{list(self.job.stages)[step.stage]}"' for step in death.steps if step)
            return f"a lane {death.cause} in stage {stages}, and worker.exitOnTimeout is set"
        return None


def _mark_processed(lane: LaneQueue, assignment: Assignment) -> None:
    lane.backlog -= not assignment.processed
    assignment.processed = True
