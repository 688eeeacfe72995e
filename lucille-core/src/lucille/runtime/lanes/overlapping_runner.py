"""Takes portions of documents through a stage whose calls overlap, and keeps their order."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from lucille.components.stage import Stage
from lucille.runtime.lanes.call_pool import Call, CallPool
from lucille.runtime.lanes.failures import raise_if_fatal
from lucille.runtime.lanes.stage_output import StageOutput, serials, weight_of
from lucille.runtime.lanes.stage_plan import StagePlan
from lucille.runtime.lanes.stage_runner import BatchInHand, StageRunner, Stream
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.messages import Flush, Portion

# How far it may run ahead of a slow call, whose successors must wait to leave in order.
_ROUNDS_AHEAD = 32
_DOCUMENTS_AHEAD = 10_000
_BYTES_AHEAD = 32 * 1024 * 1024


@dataclass(eq=False)
class _HeldPortion:
    """A portion that stays until its calls, and those of all earlier portions, have ended."""

    portion: Portion
    batch: BatchInHand
    bytes: int
    calls: int = 0
    unfinished: int = 0
    call_seconds: float = 0.0
    longest_call: float = 0.0
    alone: dict[int, Call] = field(default_factory=dict)
    """The calls for single documents, by position in the portion."""


class OverlappingRunner(StageRunner):
    """The runner of a stage with overlapping calls, which keeps its pool busy across portions and batches.

    It never waits itself: with nothing to do, it yields None.
    """

    def __init__(self, plan: StagePlan, stage: Stage, pool: CallPool) -> None:
        super().__init__(plan, stage)
        self._pool = pool
        self._concurrency = plan.overlapping_calls
        self._held: deque[_HeldPortion | Receipt | Flush] = deque()
        self._unfinished: dict[Call, tuple[_HeldPortion, list[int]]] = {}
        self._held_calls = self._held_documents = self._held_bytes = 0

    def start(self) -> None:
        self._pool.start()

    def stop(self) -> None:
        self._pool.stop()

    def run(self, upstream: Stream, batches: Mapping[int, BatchInHand]) -> Stream:
        while True:
            self._collect_finished()
            has_taken = self._has_room() and self._take_next(upstream, batches)
            if self._first_is_ready():
                yield from self._release_first()
            elif not has_taken:
                yield None

    def _has_room(self) -> bool:
        if self._held_documents >= _DOCUMENTS_AHEAD:
            return False
        if self._held_calls < self._concurrency:  # Large documents get a first round too.
            return self._held_bytes < _BYTES_AHEAD * self._concurrency
        return (
            len(self._unfinished) < 2 * self._concurrency  # The second round is for while the lane is busy elsewhere.
            and self._held_calls < _ROUNDS_AHEAD * self._concurrency
            and self._held_bytes < _BYTES_AHEAD
        )

    def _take_next(self, upstream: Stream, batches: Mapping[int, BatchInHand]) -> bool:
        """Takes the next output of the earlier stages and begins its calls. Says whether there was any."""
        item = next(upstream)
        if isinstance(item, Portion):
            self._held.append(self._begin(item, batches[item.number]))
        elif item is not None:
            self._held.append(item)
        return item is not None

    def _begin(self, portion: Portion, batch: BatchInHand) -> _HeldPortion:
        self._log_arrival(portion)
        portion.unflagged = None
        held = _HeldPortion(portion, batch, sum(map(weight_of, portion.docs)))
        self._held_documents += len(portion.docs)
        self._held_bytes += held.bytes
        positions = []
        for at, doc in enumerate(portion.docs):
            try:
                if self._applies(doc):
                    positions.append(at)
            except Exception as error:
                held.alone[at] = Call(portion.number, portion.tokens[at], [doc], batch.receipt.counters, error=error)
        batch.receipt.stages[self._index].documents += len(positions) + len(held.alone)
        size = max(1, self.stage.documents_per_call()) if self._takes_batches else 1
        for start in range(0, len(positions), size):
            part = positions[start : start + size]
            self._submit_new(held, part, together=self._takes_batches and self._goes_together(len(part)))
        return held

    def _submit_new(self, held: _HeldPortion, positions: list[int], *, together: bool) -> None:
        portion = held.portion
        token = -next(serials) if together else portion.tokens[positions[0]]
        call = Call(portion.number, token, [portion.docs[at] for at in positions], held.batch.receipt.counters)
        if not together:
            held.alone[positions[0]] = call
        held.calls += 1
        self._held_calls += 1
        self._submit(call, held, positions)

    def _submit(self, call: Call, held: _HeldPortion, positions: list[int]) -> None:
        held.unfinished += 1
        self._unfinished[call] = (held, positions)
        self._pool.submit(call)

    def _collect_finished(self) -> None:
        while self._pool.finished:
            call = self._pool.finished.popleft()
            if call.error is not None:
                raise_if_fatal(self.name, call.error)
            held, positions = self._unfinished.pop(call)
            held.unfinished -= 1
            held.call_seconds += call.seconds
            held.longest_call = max(held.longest_call, call.seconds)
            held.batch.receipt.stages[self._index].seconds += call.busy_seconds
            results = call.children_bytes + sum(map(weight_of, call.docs))
            held.bytes += results
            self._held_bytes += results
            if call.is_batch and call.error is not None:
                self._halve(held, positions)

    def _halve(self, held: _HeldPortion, positions: list[int]) -> None:
        if len(positions) == 1:
            self._submit_new(held, positions, together=False)
            return
        middle = len(positions) // 2
        for half in (positions[:middle], positions[middle:]):
            self._submit_new(held, half, together=self._goes_together(len(half)))

    def _first_is_ready(self) -> bool:
        return bool(self._held) and not (isinstance(self._held[0], _HeldPortion) and self._held[0].unfinished)

    def _release_first(self) -> Stream:
        held = self._held.popleft()
        if not isinstance(held, _HeldPortion):
            yield held
            return
        output = StageOutput(self._plan, held.portion, held.batch.receipt)
        for at, call in sorted(held.alone.items()):
            if call.children:
                yield from self._add_children(held, at, call, output)
            if call.error is not None:
                output.fail(at, call.error)
        share = held.call_seconds / self._concurrency
        held.batch.workload += max(share, held.longest_call) if self._takes_batches else share
        self._held_calls -= held.calls
        self._held_documents -= len(held.portion.docs)
        self._held_bytes -= held.bytes
        yield output.finish()

    def _add_children(self, held: _HeldPortion, at: int, call: Call, output: StageOutput) -> Stream:
        output.take_up_to(at)
        while True:
            children, call.children, call.children_bytes = call.children, [], 0
            for child in children:
                try:
                    output.add_child(at, child)
                except Exception as error:
                    call.error = error
                    return
                if output.is_full:
                    yield output.flush()
            if call.more_children is None:
                return
            self._submit(call, held, [at])
            self._collect_finished()
            while held.unfinished:
                yield None
                self._collect_finished()
