"""Gives freed memory back to the system during a long run."""

import sys
import time

_TRIM_SECONDS = 3


class HeapTrimmer:
    """glibc keeps the holes that batches leave in its heap, so a runner would grow by some bytes with each document."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _TRIM_SECONDS

    def trim_if_due(self) -> None:
        if sys.platform == "linux" and (now := time.monotonic()) >= self._due:
            import ctypes  # A short run is spared its import.

            self._due = now + _TRIM_SECONDS
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Other C libraries have none.
                trim(ctypes.c_size_t(0))
