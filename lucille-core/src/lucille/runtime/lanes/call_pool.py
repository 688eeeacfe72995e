"""Keeps several calls of one stage in flight, each on a thread."""

import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

from lucille.components.counters import batch_counters
from lucille.components.stage import Stage, refuse_batch_result
from lucille.document import Document
from lucille.runtime.lanes.failures import fatal_reason
from lucille.runtime.lanes.progress import NO_STAGE, STAGE, TOKEN, Slot, current_slot, enter_step
from lucille.runtime.lanes.stage_output import MAX_PORTION_BYTES, check_children, serials, weight_of
from lucille.runtime.protocol.batch import MAX_BATCH_SIZE, POSITION_BITS, POSITION_MASK

_STOP_SECONDS = 2


@dataclass(eq=False)
class Call:
    """One call of `process_document` or `process_batch`, and how it ended."""

    batch: int
    token: int
    """That of its document, or a negative one for a call of `process_batch`."""
    docs: list[Document]
    counters: Counter[str]
    children: list[Any] = field(default_factory=list)
    children_bytes: int = 0
    more_children: Any = None
    """An iterator that had more children than a portion holds. Submitting the call again goes on with it."""
    error: BaseException | None = None
    seconds: float = 0.0
    """How long it took, with its wait for the rate limit."""
    busy_seconds: float = 0.0
    """Its part of the time during which the pool had any call in flight."""

    @property
    def is_batch(self) -> bool:
        return self.token < 0

    def add_child(self, child: Any, slot: Slot) -> bool:
        """Adds a child, and says whether the call now holds as many children as it may."""
        slot[TOKEN] = next(serials) << POSITION_BITS | self.token & POSITION_MASK  # Each child is a new step.
        self.children.append(child)
        if isinstance(child, Document):
            self.children_bytes += weight_of(child)
        return len(self.children) >= MAX_BATCH_SIZE or self.children_bytes >= MAX_PORTION_BYTES


class CallPool(ABC):
    """Makes the calls that a lane submits, as many at once as it has slots, and wakes the lane as each ends."""

    def __init__(self, stage: Stage, index: int, slots: list[Slot], wake: threading.Event) -> None:
        self.finished: deque[Call] = deque()
        self._stage = stage
        self._index = index
        self._slots = slots
        self._wake = wake
        self._is_paced = bool(stage.rate_limit) and not stage.limits_own_rate
        self._is_closed = False
        self._clock = threading.Lock()
        self._in_flight = 0
        self._counted_until = 0.0

    @abstractmethod
    def start(self) -> None:
        """Starts the stage. If this raises, `stop` is not called."""

    @abstractmethod
    def submit(self, call: Call) -> None:
        """Queues a call, without waiting. It will turn up in `finished`."""

    @abstractmethod
    def stop(self) -> None:
        """Gives up the calls that have not ended, and stops the stage."""

    def _begin(self, call: Call, slot: Slot) -> float:
        batch_counters.set(call.counters)
        enter_step(slot, call.batch, self._index, call.token)
        with self._clock:
            now = time.perf_counter()
            if not self._in_flight:
                self._counted_until = now
            self._in_flight += 1
        return now

    def _end(self, call: Call, slot: Slot, started: float) -> None:
        slot[STAGE] = NO_STAGE
        with self._clock:
            now = time.perf_counter()
            call.seconds, call.busy_seconds = now - started, now - self._counted_until
            self._counted_until = now
            self._in_flight -= 1
        if call.error is not None and fatal_reason(call.error):
            self._is_closed = True  # The calls that wait would only meet the same error.
        self.finished.append(call)
        self._wake.set()


class ThreadCallPool(CallPool):
    """The pool of a stage with plain methods. Its threads are daemons, so a call that hangs cannot hold up an exit."""

    def __init__(self, stage: Stage, index: int, slots: list[Slot], wake: threading.Event) -> None:
        super().__init__(stage, index, slots, wake)
        self._waiting: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._idle = threading.Semaphore(0)

    def start(self) -> None:
        self._stage.start()

    def submit(self, call: Call) -> None:
        self._waiting.put(call)
        if len(self._threads) < len(self._slots) and not self._idle.acquire(blocking=False):
            slot = self._slots[len(self._threads)]
            thread = threading.Thread(target=self._work, args=[slot], name="lucille-call", daemon=True)
            try:
                thread.start()
            except RuntimeError:
                if not self._threads:
                    raise
                self._slots = self._slots[: len(self._threads)]
                self._stage.context.log.warning("The system allows only %d threads for its calls", len(self._threads))
            else:
                self._threads.append(thread)

    def stop(self) -> None:
        self._is_closed = True
        for _ in self._threads:
            self._waiting.put(None)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._stage.stop()

    def _work(self, slot: Slot) -> None:
        current_slot.set(slot)
        while (call := self._waiting.get()) is not None and not self._is_closed:
            started = self._begin(call, slot)
            try:
                self._make(call, slot)
            except BaseException as error:
                call.error = error
            self._idle.release()
            self._end(call, slot, started)
            del call  # An idle thread must not keep a large document alive.

    def _make(self, call: Call, slot: Slot) -> None:
        children, call.more_children = call.more_children, None
        if children is None:
            if self._is_paced:
                self._stage.rate_limiter.wait()
                if self._is_closed:
                    return
            if call.is_batch:
                refuse_batch_result(self._stage.process_batch(list(call.docs)))
                return
            result: Any = self._stage.process_document(call.docs[0])
            if result is None:
                return
            check_children(result)
            children = iter(result)
        for child in children:
            if call.add_child(child, slot):
                call.more_children = children
                return
