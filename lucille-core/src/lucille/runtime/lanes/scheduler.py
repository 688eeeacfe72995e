"""The transport of a run on one machine: it starts the lanes, hands them batches, and takes their reports."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from lucille.components.stage import takes_batches
from lucille.errors import RunStopped
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.batch_sizing import BatchSizer, CallBatchSizer
from lucille.runtime.lanes.host import Death, Host
from lucille.runtime.lanes.lane_choice import choose_lanes
from lucille.runtime.lanes.lane_queues import Assignment, LaneQueue, ProcessQueue
from lucille.runtime.lanes.progress import Step
from lucille.runtime.lanes.recovery import requeue
from lucille.runtime.lanes.stage_plan import StagePlan
from lucille.runtime.lanes.supervisor import ProcessHost
from lucille.runtime.lanes.surveys import Surveys
from lucille.runtime.lanes.thread_host import ThreadHost
from lucille.runtime.protocol.batch import POSITION_MASK, Batch, Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import (
    Accepted,
    Chunk,
    Claims,
    Failed,
    Flush,
    Processed,
    Ready,
    Report,
    Stopped,
)
from lucille.runtime.protocol.survey import Survey, Surveyed
from lucille.runtime.transport import Listener, Transport

log = logging.getLogger("lucille")

_QUEUE_LENGTH = 2
_DEATHS_AT_START = 3
_DEATHS_IN_A_ROW = 200
_ABANDON_SECONDS = 3
_LEAST_START_SECONDS = 1800  # A stage may have a model to download.
_LEAST_STOP_SECONDS = 60
_NOTABLE_WAIT_SECONDS = 2


class LocalTransport(Transport):
    """Schedules batches on the lanes of this machine. It is the `Scheduler` of their hosts, and their shared `Sink`."""

    carries_claims = True

    def __init__(self, job: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> None:
        super().__init__(job, listener, runners_indexing)
        has_batch_calls = any(takes_batches(blueprint.cls) for blueprint in job.stages.values())
        self._sizer = CallBatchSizer(job.worker.max_processing_secs) if has_batch_calls else BatchSizer()
        self.batch_size = self._sizer.size
        self._changed = threading.Condition()
        self._queue: deque[Batch] = deque()
        self._processes: list[ProcessQueue] = []
        self._lanes: list[LaneQueue] = []
        self._surveys = Surveys()
        self._barrier_in_flight = self._flushing = self._abandoned = self._closed = False
        self._deaths_in_a_row = 0

    def start(self) -> None:
        spec = self.job
        plans = StagePlan.for_pipeline(spec.pipeline, spec.stages, spec.environment, spec.inherited_fields)
        if spec.writes_in_runner:
            self.runners_indexing.serve(spec, self.report)
        with self._changed:
            if self._abandoned:
                raise RunStopped
            # Lanes are dealt out in turn, so that the first batches go to different processes.
            hosts = max(1, spec.processes)
            for first in range(1, hosts + 1):
                host = self._create_host(plans, range(first, spec.lanes + 1, hosts))
                self._processes.append(ProcessQueue(host))
                host.start()
            lanes = [lane for process in self._processes for lane in process.lanes]
            self._lanes = sorted(lanes, key=lambda lane: lane.number)
            patience = max(spec.worker.max_processing_secs, _LEAST_START_SECONDS)
            in_time = self._changed.wait_for(
                lambda: self._abandoned or not any(process.unready for process in self._processes), patience
            )
        if not in_time:
            self.listener.fail(f"the lanes did not start within {patience:g} s; raise worker.maxProcessingSecs")
        if self._abandoned or not in_time:
            raise RunStopped

    def _create_host(self, plans: list[StagePlan], lanes: range) -> Host:
        sink = self if self.job.writes_in_runner else None
        if self.job.processes:
            return ProcessHost(self.job, plans, lanes, self, sink)
        return ThreadHost(self.job, plans, lanes, self, sink)

    def submit(self, batch: Batch) -> None:
        with self._changed:
            self._flushing = False
            self._queue.append(batch)
            self._dispatch()

    def survey(self, order: Survey, answer: Callable[[Surveyed | None], None]) -> None:
        with self._changed:
            ready = [lane for process in self._processes if not process.unready for lane in process.lanes]
            if self._abandoned or self._closed or not ready:
                answer(None)
            else:
                lane = self._surveys.assign(order, answer, ready)
                self._process_of(lane.number).host.send(lane.number, order)

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._queue) < _QUEUE_LENGTH or self._abandoned)

    def flush(self) -> None:
        with self._changed:
            self._flushing = True
            self._dispatch()

    def waiting_on(self) -> str | None:
        """The stage and the document of the call that has been in progress longest, if that is worth showing."""
        with self._changed:
            steps = {step: seconds for each in self._processes for step, seconds in each.host.steps().items()}
            step = max(steps, key=steps.__getitem__, default=None)
            if step is None or (steps[step] < _NOTABLE_WAIT_SECONDS and not step.throttled):
                return None
            found = self._find(step.batch)
        return None if found is None else self._describe_wait(step, found[1].batch, steps[step])

    def _describe_wait(self, step: Step, batch: Batch, seconds: float) -> str:
        stage = f'stage "{list(self.job.stages)[step.stage]}"'
        if step.throttled:
            return f"the rateLimit of {stage}"
        if step.position is None or step.position >= len(batch):
            documents = f'"{batch.ids[0]}"' + (f" and {len(batch) - 1:,} more" if len(batch) > 1 else "")
        else:
            documents = f'{"a child of " if step.token > POSITION_MASK else ""}"{batch.ids[step.position]}"'
        return f"{stage} for {documents} ({seconds:.0f} s)"

    def abandon(self) -> None:
        with self._changed:
            if not self._abandoned:
                self._abandoned = True
                self._surveys.give_up(self._lanes)
                for process in self._processes:
                    process.host.stop(abandon=True)
                self._changed.notify_all()
        if self.job.writes_in_runner:
            self.runners_indexing.abandon()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._surveys.give_up(self._lanes)
            if self._abandoned:
                patience: float = _ABANDON_SECONDS
            else:
                patience = max(self.job.worker.max_processing_secs, _LEAST_STOP_SECONDS)
                for process in self._processes:
                    process.host.stop(abandon=False)
        deadline = time.monotonic() + patience
        for process in self._processes:
            process.host.join(deadline)

    # Dispatching, always under the lock

    def _dispatch(self) -> None:
        if self._abandoned or self._closed:
            return
        while self._queue and not self._held_by_barrier():
            batch = self._queue[0]
            if not (parts := choose_lanes(batch, self._lanes, self._surveys.holder_of(batch))):
                break
            self._surveys.note_dispatched(batch)
            for lane, part in parts.items():
                lane.add(part)
            self._barrier_in_flight = self._queue.popleft().is_barrier
        flush = self._held_by_barrier() if self._queue else self._flushing
        for process in self._processes:
            process.deliver(flush)
        self._changed.notify_all()

    def _held_by_barrier(self) -> bool:
        at_barrier = self._barrier_in_flight or self._queue[0].is_barrier
        return at_barrier and any(lane.delivered or lane.waiting for lane in self._lanes)

    def _find(self, number: int) -> tuple[LaneQueue, Assignment] | None:
        return next(((lane, lane.delivered[number]) for lane in self._lanes if number in lane.delivered), None)

    def _process_of(self, lane: int) -> ProcessQueue:
        return next(process for process in self._processes if lane in process.host.lanes)

    # What the lanes say

    def report(self, report: Report) -> None:
        if isinstance(report, Failed):
            self.listener.fail(report.reason)
        elif isinstance(report, Stopped):
            for name, amount in report.counters.items():
                self.job.environment.count(name, amount)
        elif isinstance(report, Surveyed):
            with self._changed:
                self._surveys.answer(report)
        elif isinstance(report, Claims):
            with self._changed:
                found = self._find(report.number)
            assert found is not None
            self.listener.claim(found[1].batch, report)
        else:
            with self._changed:
                self._note_progress(report)
                self._dispatch()

    def _note_progress(self, report: Ready | Accepted | Processed | Receipt) -> None:
        if isinstance(report, Ready):
            self._process_of(report.lane).unready -= 1
            return
        if isinstance(report, Processed) and report.documents:
            self._sizer.note(report.documents, report.seconds)
            self.batch_size = self._sizer.size
        found = self._find(report.number)
        if found is None:
            return  # Its receipt came first.
        lane, assignment = found
        lane.leave_backlog(assignment)
        if isinstance(report, Receipt):
            del lane.delivered[report.number]
            self._deaths_in_a_row = 0
            self.listener.settle(assignment.batch, report)

    def put(self, message: Chunk | Receipt | Flush) -> None:
        """Hands a lane's output to the runner's indexer, where that is the only writer."""
        if isinstance(message, Receipt):
            with self._changed:
                if found := self._find(message.number):
                    found[1].handed_over = True
        indexer = self.runners_indexing
        indexer.put(indexer.prepare(message) if isinstance(message, Chunk) else message)

    def recover(self, death: Death) -> bool:
        with self._changed:
            if self._abandoned or self._closed:
                return False
            process = self._process_of(death.lanes[0])
            process.deaths_at_start = process.deaths_at_start + 1 if process.unready else 0
            self._deaths_in_a_row += 1
            reason = self._why_give_up(process, death)
            if reason is None:
                log.warning("A lane %s. Starting another, which gets its documents again.", death.cause)
                self._surveys.give_up(process.lanes)
                for batch, receipt in requeue(process, death, list(self.job.stages)):
                    self.listener.settle(batch, receipt)
                self._dispatch()
                return True
        self.listener.fail(reason)
        return False

    def _why_give_up(self, process: ProcessQueue, death: Death) -> str | None:
        if process.deaths_at_start >= _DEATHS_AT_START:
            return f"a lane died {_DEATHS_AT_START} times while starting; the last time, it {death.cause}"
        if self._deaths_in_a_row >= _DEATHS_IN_A_ROW:
            return f"lanes died {_DEATHS_IN_A_ROW} times without finishing a document; the last one {death.cause}"
        if death.overran and self.job.worker.exit_on_timeout:
            names = list(self.job.stages)
            stages = ", ".join(dict.fromkeys(f'"{names[step.stage]}"' for step in death.suspects))
            return f"a lane {death.cause} in stage {stages}, and worker.exitOnTimeout is set"
        return None
