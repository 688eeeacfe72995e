"""The transport of a run on one machine: it starts the lanes, hands them batches, and takes their reports."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from lucille.components.stage import takes_batches
from lucille.errors import RunStopped
from lucille.runtime.hosting.host import Death, Host, Scheduler
from lucille.runtime.hosting.spool import LaneOutput
from lucille.runtime.hosting.supervisor import ProcessHost
from lucille.runtime.hosting.thread_host import ThreadHost
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.progress import Step
from lucille.runtime.lanes.stage_plan import StagePlan
from lucille.runtime.protocol.batch import POSITION_MASK, Batch, Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import (
    Accepted,
    Claims,
    Failed,
    Flush,
    Portion,
    Processed,
    Ready,
    Report,
    Stopped,
)
from lucille.runtime.protocol.survey import Errand, ErrandDone, LaneDied, Survey, SurveyAnswer, Surveyed
from lucille.runtime.scheduling.batch_sizing import BatchSizer, CallBatchSizer
from lucille.runtime.scheduling.child_ids import ChildIds
from lucille.runtime.scheduling.growth import Growth
from lucille.runtime.scheduling.ids_in_flight import IdsInFlight
from lucille.runtime.scheduling.lane_choice import choose_lanes
from lucille.runtime.scheduling.lane_queues import Assignment, LaneQueue, ProcessQueue
from lucille.runtime.scheduling.late_lane import LateLane
from lucille.runtime.scheduling.ordered_output import OrderedOutput
from lucille.runtime.scheduling.recovery import Requeued, requeue
from lucille.runtime.scheduling.surveys import Surveys
from lucille.runtime.transport import Listener, Transport
from lucille.state.ledger.rows import Address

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

    def __init__(self, spec: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> None:
        super().__init__(spec, listener, runners_indexing)
        has_batch_calls = any(takes_batches(blueprint.cls) for blueprint in spec.stages.values())
        self._sizer = CallBatchSizer(spec.worker.max_processing_secs) if has_batch_calls else BatchSizer()
        self.batch_size = self._sizer.size
        self._changed = threading.Condition()
        self._queue: deque[Batch] = deque()
        self._processes: list[ProcessQueue] = []
        self._lanes: list[LaneQueue] = []
        self._plans: list[StagePlan] = []
        self._surveys = Surveys()
        self._ids_in_flight = IdsInFlight()
        self._child_ids = ChildIds()
        self._growth = Growth(self, spec.may_grow_to or spec.lanes)
        self._keeps_to_one_lane = self._has_raced = False
        self.indexer_seconds = 0.0
        self._output = OrderedOutput(
            self._write,
            lanes=lambda: self.spec.lanes,
            on_room=self._take_up_dispatching,
            on_error=lambda reason: self.listener.fail(reason),
        )
        self._barrier_in_flight = self._flushing = self._abandoned = self._closed = False
        self._deaths_in_a_row = 0

    def start(self) -> None:
        spec = self.spec
        self._plans = StagePlan.for_pipeline(spec.pipeline, spec.stages, spec.environment, spec.inherited_fields)
        if spec.writes_in_runner:
            self.runners_indexing.serve(spec, self)
            self._output.start()
        started = time.monotonic()
        with self._changed:
            if self._abandoned:
                raise RunStopped
            # Lanes are dealt out in turn, so that the first batches go to different processes.
            hosts = max(1, spec.processes)
            for first in range(1, hosts + 1):
                host = self._create_host(range(first, spec.lanes + 1, hosts), self)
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
        if spec.may_grow_to:
            self._growth.start(time.monotonic() - started)

    def resume(self, listener: Listener, runners_indexing: IndexerThread) -> None:
        """Puts idle lanes to work for a later run."""
        self.listener, self.runners_indexing = listener, runners_indexing
        if self.spec.writes_in_runner:
            runners_indexing.serve(self.spec, self)

    def _create_host(self, lanes: range, scheduler: Scheduler) -> Host:
        sink = self if self.spec.writes_in_runner else None
        if self.spec.processes:
            return ProcessHost(self.spec, self._plans, lanes, scheduler, sink)
        return ThreadHost(self.spec, self._plans, lanes, scheduler, sink)

    def submit(self, batch: Batch) -> None:
        with self._changed:
            self._flushing = False
            self._queue.append(batch)
            self._dispatch()

    def survey(self, order: Survey, answer: Callable[[SurveyAnswer], None]) -> None:
        with self._changed:
            ready = [lane for process in self._processes if not process.unready for lane in process.lanes]
            ready = self._lanes[:1] if self._keeps_to_one_lane else ready or self._lanes
            if self._abandoned or self._closed:
                answer(None)
            else:
                lane = self._surveys.assign(order, answer, ready)
                self._process_of(lane.number).host.send(lane.number, order)

    def run_errand(self, errand: Errand, answer: Callable[[ErrandDone | LaneDied | None], None]) -> None:
        with self._changed:
            ready = [lane for process in self._processes if not process.unready for lane in process.lanes]
            # Beside a single process of lanes, the runner has a core to spare.
            if self._abandoned or self._closed or not ready or len(self._processes) < 2:
                answer(None)
            else:
                lane = self._surveys.assign_errand(errand, answer, ready)
                self._process_of(lane.number).host.send(lane.number, errand)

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
        stage = f'stage "{list(self.spec.stages)[step.stage]}"'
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
        self._growth.stop()
        self._output.stop()
        if self.spec.writes_in_runner:
            self.runners_indexing.abandon()

    def close(self) -> None:
        self._growth.stop()
        with self._changed:
            self._closed = True
            self._surveys.give_up(self._lanes)
            if self._abandoned:
                patience: float = _ABANDON_SECONDS
            else:
                patience = max(self.spec.worker.max_processing_secs, _LEAST_STOP_SECONDS)
                for process in self._processes:
                    process.host.stop(abandon=False)
        deadline = time.monotonic() + patience
        for process in self._processes:
            process.host.join(deadline)
        self._growth.join()
        self._output.stop()
        self._output.join(_ABANDON_SECONDS)

    # Adding lanes

    def is_short_of_lanes(self) -> bool:
        with self._changed:
            if any(process.unready for process in self._processes) or self._output.is_full:
                return False
            if not self._growth.warm_up.is_over and any(lane.backlog for lane in self._lanes):
                return False  # A stage may be loading its model, so the price of a lane is not known yet.
            has_waiting_batch = bool(self._queue) and all(lane.backlog for lane in self._lanes)
            return (has_waiting_batch and not self._held_by_barrier()) or self._surveys.are_waiting_for(self.spec.lanes)

    def process_ids(self) -> list[int]:
        with self._changed:
            return [process.host.pid for process in self._processes if process.host.pid is not None]

    def create_lane(self, number: int) -> LateLane:
        return LateLane(self, lambda late: self._create_host(range(number, number + 1), late), self._admit)

    def stop_growing(self) -> None:
        """Stops adding lanes, and waits until none is starting."""
        self._growth.stop()
        self._growth.join()

    def why_no_more_lanes(self) -> str | None:
        return self._growth.obstacle

    def _admit(self, host: Host) -> bool:
        with self._changed:
            if self._abandoned or self._closed or self._keeps_to_one_lane:
                return False
            self._processes.append(process := ProcessQueue(host))
            self._lanes += process.lanes
            self.spec = replace(self.spec, lanes=len(self._lanes), processes=len(self._processes))
            return True

    def _keep_to_one_lane(self, reason: str) -> None:
        """Sends the rest of the run through one lane, if the run adds lanes by itself.

        Lanes that the config did not ask for must not do harm.
        """
        if self.spec.may_grow_to and not self._keeps_to_one_lane:
            self._keeps_to_one_lane = True
            self._growth.stop(reason)
            if self.spec.lanes > 1:
                log.info("The rest of the run goes through one lane, as %s.", reason)

    @property
    def _watches_children(self) -> bool:
        return bool(self.spec.may_grow_to) and not self.spec.writes_in_runner

    def _check_children(self, lane: LaneQueue, batch: Batch, claims: Claims) -> None:
        if not self._watches_children:
            return
        if any(each.is_child and not each.id.startswith(batch.ids[each.position]) for each in claims.claims):
            self._keep_to_one_lane("children have ids of their own, so those of two documents may be the same")
        if clash := self._child_ids.note_claims(batch, lane.number, claims.claims):
            self._keep_to_one_lane(f'a child and another document have the same id, "{clash.id}"')
            if clash.has_raced and not self._has_raced:
                self._has_raced = True
                self.listener.report_problem(
                    f'Two lanes wrote to "{clash.id}" at once, as a child has the same id as another document, so the'
                    " index may have the earlier one. Give them different ids, or run again with worker.threads: 1."
                )

    # Dispatching, always under the lock

    def _take_up_dispatching(self) -> None:
        with self._changed:
            self._dispatch()

    def _dispatch(self) -> None:
        if self._abandoned or self._closed:
            return
        is_ordered = self.spec.writes_in_runner
        by_id = None if is_ordered else self._ids_in_flight
        while self._queue and not self._held_by_barrier() and not self._output.is_full:
            batch = self._queue[0]
            if (
                self._watches_children
                and not self._keeps_to_one_lane
                and (shared := self._child_ids.shared_with(batch))
            ):
                self._keep_to_one_lane(f'a child and a document have the same id, "{shared}"')
                continue
            lanes = self._lanes[:1] if self._keeps_to_one_lane else self._lanes
            if not (parts := choose_lanes(batch, lanes, self._surveys.holder_of(batch), by_id)):
                break
            self._surveys.note_dispatched(batch)
            if is_ordered:
                self._output.expect(batch.number)
            for lane, part in parts.items():
                lane.add(part)
                if self._watches_children:
                    self._child_ids.note_dispatched(part, lane.number)
            self._barrier_in_flight = self._queue.popleft().is_barrier
        flush = self._held_by_barrier() if self._queue else self._flushing
        for process in self._processes:
            process.deliver(flush)
        self._changed.notify_all()

    def _held_by_barrier(self) -> bool:
        at_barrier = self._barrier_in_flight or self._queue[0].is_barrier
        # Lanes that are no longer used must finish first too, as they may have earlier changes to the same ids.
        to_finish = self._lanes if at_barrier else self._lanes[1:] if self._keeps_to_one_lane else []
        return any(lane.delivered or lane.waiting for lane in to_finish)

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
                self.spec.environment.count(name, amount)
        elif isinstance(report, Surveyed | ErrandDone):
            with self._changed:
                self._surveys.answer(report)
        else:
            with self._changed:
                self._note_progress(report)
                self._dispatch()

    def claim(self, claims: Claims) -> list[Address]:
        with self._changed:
            found = self._find(claims.number)
            assert found is not None
            self._check_children(found[0], found[1].batch, claims)
        return self.listener.claim(found[1].batch, claims.claims)

    def _note_progress(self, report: Ready | Accepted | Processed | Receipt) -> None:
        if isinstance(report, Ready):
            self._process_of(report.lane).unready -= 1
            return
        if isinstance(report, Processed) and report.documents:
            self._sizer.note(report.documents, report.seconds)
            self._growth.warm_up.note(report.documents, report.seconds)
            self.batch_size = self._sizer.size
        found = self._find(report.number)
        if found is None:
            return  # Its receipt came first.
        lane, assignment = found
        lane.leave_backlog(assignment)
        if isinstance(report, Receipt):
            del lane.delivered[report.number]
            if self._watches_children:
                self._child_ids.note_settled([report.number])
            if not assignment.handed_over:
                self._deaths_in_a_row = 0
                self.indexer_seconds += report.indexer_seconds
            self.listener.settle(assignment.batch, report)

    def put(self, message: LaneOutput) -> None:
        """Takes a lane's output for the runner's indexer, where that is the only writer."""
        if isinstance(message, Receipt):
            with self._changed:
                if found := self._find(message.number):
                    found[1].handed_over = True
                    self._deaths_in_a_row = 0
        self._output.put(message)

    def _write(self, message: Portion | Receipt | Flush) -> None:
        indexer = self.runners_indexing
        indexer.put(indexer.prepare(message) if isinstance(message, Portion) else message)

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
                self._surveys.give_up(process.lanes, LaneDied(death.cause))
                self._child_ids.note_settled([number for lane in process.lanes for number in lane.delivered])
                if death.lacked_memory:
                    self._keep_to_one_lane("a lane ran out of memory")
                self._account_for(requeue(process, death, list(self.spec.stages)))
                self._dispatch()
                return True
        self.listener.fail(reason)
        return False

    def _account_for(self, requeued: Requeued) -> None:
        if not self.spec.writes_in_runner:
            for receipt in requeued.blamed:
                self._note_progress(receipt)
            return
        for number, parts in requeued.parts.items():
            self._output.replace(number, parts)
        for receipt in requeued.blamed:
            self._output.put(receipt)
        self._output.put(Flush())  # The lane may have died before it passed one on.

    def _why_give_up(self, process: ProcessQueue, death: Death) -> str | None:
        if process.deaths_at_start >= _DEATHS_AT_START:
            return f"a lane died {_DEATHS_AT_START} times while starting; the last time, it {death.cause}"
        if self._deaths_in_a_row >= _DEATHS_IN_A_ROW:
            return f"lanes died {_DEATHS_IN_A_ROW} times without finishing a document; the last one {death.cause}"
        if death.overran and self.spec.worker.exit_on_timeout:
            names = list(self.spec.stages)
            stages = ", ".join(dict.fromkeys(f'"{names[step.stage]}"' for step in death.suspects))
            return f"a lane {death.cause} in stage {stages}, and worker.exitOnTimeout is set"
        return None
