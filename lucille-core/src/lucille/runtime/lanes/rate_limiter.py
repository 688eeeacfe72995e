"""Holds a stage's `rateLimit` across all the lanes and processes of a run."""

import functools
import hashlib
import struct
import tempfile
import threading
import time
from pathlib import Path

from lucille.components.rate_limit import RateLimiter, seconds_between_calls
from lucille.errors import RunStopped, StageError
from lucille.runtime.lanes.progress import THROTTLED, current_slot

_TIME = struct.Struct("d")
_LOCK_POLL_SECONDS = 0.001


def turns_file(*owner: str) -> Path:
    """The path of the file that the rate limiters of one stage of one run share.

    Only the runner calls this, and the file ends with it.
    """
    return Path(_private_folder().name) / hashlib.sha256(repr(owner).encode()).hexdigest()[:24]


@functools.cache
def _private_folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="lucille-rates-", ignore_cleanup_errors=True)


class SharedRateLimiter(RateLimiter):
    """Gives each call the next free turn. A file holds the time of that turn, so any lane may use the whole rate."""

    def __init__(self, rate: str, file: Path, abandoned: threading.Event) -> None:
        import filelock  # Most runs are spared its import.

        self._interval = seconds_between_calls(rate)
        self._file = file
        self._abandoned = abandoned
        self._own_threads = threading.Lock()
        self._other_lanes = filelock.FileLock(file.with_suffix(".lock"))

    def wait(self) -> None:
        slot = current_slot.get()
        if slot is not None:
            slot[THROTTLED] = True  # This time does not count towards worker.maxProcessingSecs.
        try:
            if self._abandoned.wait(self.take_turn()):
                raise RunStopped
        finally:
            if slot is not None:
                slot[THROTTLED] = False

    def take_turn(self) -> float:
        """Reserves a turn, and returns the seconds until it comes."""
        try:
            with self._own_threads, self._other_lanes.acquire(poll_interval=_LOCK_POLL_SECONDS):
                self._file.touch()
                with self._file.open("r+b") as file:
                    stored = file.read()
                    now = time.monotonic()  # All processes of a machine share this clock.
                    turn = max(now, _TIME.unpack(stored)[0]) if stored else now
                    file.seek(0)
                    file.write(_TIME.pack(turn + self._interval))
        except OSError as error:
            raise StageError(f"cannot keep its rateLimit: {error}", fatal=True) from error
        return turn - now
