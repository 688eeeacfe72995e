"""Where each lane is, kept in memory that outlives the lane's process."""

import mmap
from typing import NamedTuple

from lucille.runtime.protocol.batch import POSITION_MASK

BATCH, STAGE, TOKEN = range(3)
"""The slots of a marker. A negative token stands for a call of `process_batch`."""
NO_STAGE = -1
MARKER_BYTES = 64  # A cache line each, so that lanes do not slow each other down.


class Step(NamedTuple):
    """One call of a stage. No two steps of a lane are equal."""

    batch: int
    stage: int
    token: int

    @property
    def position(self) -> int | None:
        """That of the published document to blame, if there is just one."""
        return self.token & POSITION_MASK if self.token >= 0 else None


def marker_in(memory: mmap.mmap | bytearray, lane: int = 0) -> "memoryview[int]":
    return memoryview(memory)[lane * MARKER_BYTES : (lane + 1) * MARKER_BYTES].cast("q")


def current_step(marker: "memoryview[int]") -> Step | None:
    step = Step(marker[BATCH], marker[STAGE], marker[TOKEN])
    return step if step.batch and step.stage != NO_STAGE else None
