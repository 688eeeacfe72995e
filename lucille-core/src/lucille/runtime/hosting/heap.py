"""Gives freed memory back to the system during a long run."""

import time

from lucille import system

_TRIM_SECONDS = 3


class HeapTrimmer:
    """Trims the heap every few seconds. Batches leave holes in it, so a runner would grow with each document."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _TRIM_SECONDS

    def trim_if_due(self) -> None:
        now = time.monotonic()
        if now >= self._due:
            self._due = now + _TRIM_SECONDS
            system.trim_heap()
