"""Handles Ctrl-C and SIGTERM: the first signal lets the documents in flight finish, and the second exits at once."""

import os
import signal
import threading
from types import FrameType


class StopSignals:
    """Handles SIGINT and SIGTERM from now on. With `silent`, it writes nothing, as a log of JSON needs."""

    def __init__(self, *, silent: bool = False) -> None:
        self._silent = silent
        self.stop_requested = threading.Event()
        self.exit_code: int | None = None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._handle)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.exit_code is not None:
            os._exit(128 + number)  # The lanes die with their runner.
        self.exit_code = 128 + number
        self.stop_requested.set()
        if not self._silent:  # Not through logging, whose locks the interrupted code may hold.
            os.write(2, b"\nStopping once the documents in flight are done. Signal again to stop at once.\n")
