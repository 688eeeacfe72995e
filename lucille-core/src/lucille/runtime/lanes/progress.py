"""Which calls of its stages each lane is in, kept in memory that outlives the lane's process."""

import mmap
import time
from contextvars import ContextVar
from typing import NamedTuple, TypeAlias

from lucille.runtime.protocol.batch import POSITION_MASK

Slot: TypeAlias = "memoryview[int]"
"""The four numbers of a `Step`, for one thread or task. It is a bare array, as it is written for each document."""
BATCH, STAGE, TOKEN, THROTTLED = range(4)
NO_STAGE = -1
_SLOT_BYTES = 64  # A cache line each, so that lanes do not slow each other down.

current_slot: "ContextVar[Slot | None]" = ContextVar("current_slot", default=None)


class Step(NamedTuple):
    """One call of a stage. No two steps are equal."""

    batch: int
    stage: int
    token: int
    """That of the document. A negative one stands for a call with many."""
    throttled: int
    """Whether it is waiting for the stage's `rateLimit`."""

    @property
    def position(self) -> int | None:
        """The position in its batch of the published document to blame, if there is just one."""
        return self.token & POSITION_MASK if self.token >= 0 else None


def enter_step(slot: Slot, batch: int, stage: int, token: int) -> None:
    """Notes that a call begins. The stage is written last, so that a reader never sees half of the step."""
    slot[STAGE] = NO_STAGE
    slot[BATCH] = batch
    slot[TOKEN] = token
    slot[STAGE] = stage


class ProgressBoard:
    """The slots of some lanes. Each lane has one for its own thread, and one for each call that may overlap."""

    def __init__(self, lanes: range, slots_per_lane: int, file: int | None = None) -> None:
        """Makes the slots. With the descriptor of a `file` of `size` bytes, other processes can share the board."""
        size = self.size(lanes, slots_per_lane)
        memory = memoryview(bytearray(size) if file is None else mmap.mmap(file, size))
        slots = [memory[start : start + _SLOT_BYTES].cast("q") for start in range(0, size, _SLOT_BYTES)]
        self.slots = {lane: slots[at * slots_per_lane : (at + 1) * slots_per_lane] for at, lane in enumerate(lanes)}
        self._first_seen: dict[Step, float] = {}

    @staticmethod
    def size(lanes: range, slots_per_lane: int) -> int:
        return len(lanes) * slots_per_lane * _SLOT_BYTES

    def steps(self) -> dict[Step, float]:
        """The calls in progress, with the seconds since this method first saw each."""
        now, seen = time.monotonic(), {}
        for slots in self.slots.values():
            for slot in slots:
                step = Step(slot[BATCH], slot[STAGE], slot[TOKEN], slot[THROTTLED])
                if step.batch and step.stage != NO_STAGE:
                    seen[step] = self._first_seen.get(step, now)
        self._first_seen = seen
        return {step: now - since for step, since in seen.items()}
