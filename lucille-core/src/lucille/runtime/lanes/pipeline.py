"""Takes a lane's batches through all the stages."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from time import perf_counter
from typing import Any

from lucille.components.records import Rejected
from lucille.components.stage import Stage, is_async
from lucille.document import DROPPED, RUN_ID, Document
from lucille.errors import RunStopped, StageError, describe_error
from lucille.log_masking import document_log
from lucille.plugins.context import release
from lucille.plugins.environment import Environment
from lucille.results import StageResult
from lucille.runtime.lanes.call_pool import ThreadCallPool
from lucille.runtime.lanes.failures import explain
from lucille.runtime.lanes.overlapping_runner import OverlappingRunner
from lucille.runtime.lanes.progress import Slot, current_slot
from lucille.runtime.lanes.rate_limiter import SharedRateLimiter
from lucille.runtime.lanes.stage_plan import StagePlan
from lucille.runtime.lanes.stage_runner import BatchInHand, SerialRunner, StageRunner, Stream
from lucille.runtime.protocol.batch import Fault, Output, Receipt, Unpack, id_only
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Accepted, Flush, Order, Portion, Processed, Runner, Stop, Work


class Stages:
    """One lane's instances of a pipeline's stages, from their start to their stop."""

    def __init__(self, plans: list[StagePlan], environment: Environment, lane: int, slots: list[Slot]) -> None:
        self.runners: list[StageRunner] = []
        """Those of the stages that have started."""
        self.wake = threading.Event()
        """It is set whenever a stream that yielded None may have more."""
        self.abandoned = threading.Event()
        self._plans = plans
        self._environment = environment
        self._lane = lane
        self._own_slot, *self._free_slots = slots

    def start(self) -> None:
        """Builds and starts each stage. Raises StageError if a stage cannot start. Call `stop` in either case."""
        current_slot.set(self._own_slot)
        for plan in self._plans:
            if self.abandoned.is_set():
                raise RunStopped
            try:
                with ExitStack() as on_error:
                    stage = plan.blueprint.build(self._environment, lane=self._lane, name=plan.name)
                    on_error.callback(release, stage)
                    runner = self._runner_for(plan, stage)
                    runner.start()
                    on_error.pop_all()
                self.runners.append(runner)
            except BaseException as error:
                raise StageError(f'stage "{plan.name}" cannot start: {describe_error(error)}') from error

    def stop(self) -> list[str]:
        """Stops every stage that started, in order, whatever the others do. Returns why any could not."""
        self.abandoned.set()
        problems = []
        for runner in self.runners:
            try:
                with ExitStack() as after:
                    after.callback(release, runner.stage)
                    runner.stop()
            except BaseException as error:
                problems.append(f'stage "{runner.name}" cannot stop: {describe_error(error)}')
        self.runners.clear()
        return problems

    def wait(self) -> None:
        """Waits until there may be something to do."""
        self.wake.wait()
        self.wake.clear()

    def _runner_for(self, plan: StagePlan, stage: Stage) -> StageRunner:
        if stage.rate_limit and plan.turns_file:
            stage.rate_limiter = SharedRateLimiter(stage.rate_limit, plan.turns_file, self.abandoned)
        if not plan.overlapping_calls:
            return SerialRunner(plan, stage, self._own_slot)
        slots = [self._free_slots.pop() for _ in range(plan.overlapping_calls)]
        if is_async(type(stage)):
            from lucille.runtime.lanes.async_call_pool import AsyncCallPool  # Most runs are spared asyncio's import.

            return OverlappingRunner(plan, stage, AsyncCallPool(stage, plan.index, slots, self.wake))
        return OverlappingRunner(plan, stage, ThreadCallPool(stage, plan.index, slots, self.wake))


class Pipeline:
    """Turns a lane's orders into its output. Where a stage's calls overlap, it has several batches in hand."""

    def __init__(self, spec: LaneSpec, stages: Stages, runner: Runner) -> None:
        self._spec = spec
        self._stages = stages
        self._runner = runner
        self._orders: deque[Order] = deque()
        self._batches: dict[int, BatchInHand] = {}
        self._is_stopping = False

    def put(self, order: Order) -> None:
        """Queues an order, from any thread."""
        if isinstance(order, Stop) and order.abandon:
            self._stages.abandoned.set()
        self._orders.append(order)
        self._stages.wake.set()

    def outputs(self) -> Iterator[Portion | Receipt | Flush]:
        """Yields the documents to index, in bounded portions, and each batch's receipt, until it is told to stop."""
        stream = self._inputs()
        for stage in self._stages.runners:
            stream = stage.run(stream, self._batches)
        for item in stream:
            if self._stages.abandoned.is_set():
                raise RunStopped
            if isinstance(item, Portion):
                portion = self._without_dropped(item, self._batches[item.number].receipt)
                if portion.docs:
                    yield portion
            elif isinstance(item, Receipt):
                batch = self._batches.pop(item.number)
                item.seconds += sum(stage.seconds for stage in item.stages)
                yield item
                self._runner.report(Processed(item.number, batch.size, batch.workload))
            elif isinstance(item, Flush):
                if not self._orders and not self._batches:  # If more work has come, another flush will follow it.
                    yield item
            elif self._is_stopping and not self._batches:
                return
            else:
                self._stages.wait()

    def _inputs(self) -> Stream:
        overlaps = any(isinstance(stage, OverlappingRunner) for stage in self._stages.runners)
        while True:
            order = self._orders.popleft() if self._orders else None
            if isinstance(order, Work):
                receipt = Receipt(order.number, [] if self._spec.trace else None)
                receipt.stages = [StageResult(stage.name) for stage in self._stages.runners]
                yield self._unpack(order, receipt)
                yield receipt
                if overlaps:
                    self._runner.report(Accepted(receipt.number))
            elif isinstance(order, Stop):
                self._is_stopping = True
            else:
                yield order

    def _unpack(self, work: Work, receipt: Receipt) -> Portion:
        started = perf_counter()
        portion = Portion(work.number, list(range(len(work.records))), [])
        new, docs, run_id = object.__new__, portion.docs, self._spec.run_id
        for position, fields in enumerate(_unpacked(work.unpack, work.records)):
            if isinstance(fields, Rejected):
                receipt.fail(Fault(position, fields.id, "connector", fields.reason))
                del portion.tokens[len(docs)]
                continue
            if run_id is not None:
                fields[RUN_ID] = run_id
            doc = new(Document)  # This is Document.wrap, without the cost of a call.
            doc.fields = fields
            docs.append(doc)
        receipt.seconds = perf_counter() - started
        self._batches[work.number] = BatchInHand(receipt, len(work.records), receipt.seconds)
        work.records = []  # A large document must not stay in memory twice.
        return portion

    def _without_dropped(self, portion: Portion, receipt: Receipt) -> Portion:
        if receipt.outputs is not None:
            for token, doc in zip(portion.tokens, portion.docs, strict=True):
                receipt.outputs.append(Output(token, self._snapshot(doc), doc.dropped))
        if portion.unflagged is not None or not any([DROPPED in doc.fields for doc in portion.docs]):  # noqa: C419
            return portion
        kept = Portion(portion.number, [], [])
        for token, doc in zip(portion.tokens, portion.docs, strict=True):
            if DROPPED in doc.fields and doc.dropped:  # The first test spares most documents a call.
                receipt.dropped += 1
                document_log.debug("%s: is dropped", doc.id)
            else:
                kept.tokens.append(token)
                kept.docs.append(doc)
        return kept

    def _snapshot(self, doc: Document) -> Any:
        trace = self._spec.trace
        if callable(trace):
            return trace(doc)
        return doc.copy() if trace == "documents" else id_only(doc)


def _unpacked(unpack: Unpack, records: list[Any]) -> list[dict[str, Any] | Rejected]:
    try:
        return unpack(records)
    except Exception as error:
        if len(records) == 1:
            reason = explain(error) if isinstance(error, MemoryError) else describe_error(error)
            return [Rejected("", f"it cannot be unpacked in a lane: {reason}")]
    return [fields for record in records for fields in _unpacked(unpack, [record])]
