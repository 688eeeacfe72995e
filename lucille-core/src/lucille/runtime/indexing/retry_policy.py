"""Which of an indexer's errors are tried again, how often, and after what waits."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from lucille.components.indexing_options import IndexingOptions
from lucille.errors import IndexerError, RunStopped, describe_error

log = logging.getLogger("lucille")

T = TypeVar("T")

NO_STATUS = -1
NOT_ALLOWED = (401, 403)
_DEFAULT_PATIENCE_SECONDS = 150
_GROWTH = 1.5


class Backoff:
    """The growing waits between the attempts at one call. Its clock starts at the first failure."""

    def __init__(self, options: IndexingOptions, abandoned: threading.Event) -> None:
        self._options = options
        self._abandoned = abandoned
        self._next_wait = options.retry_wait_duration_ms / 1000
        self._deadline = 0.0
        self.retries = 0

    def wait(self, why: str) -> bool:
        """Waits for the next attempt, or returns False if the retries are used up."""
        if self.retries == 0:
            self._deadline = time.monotonic() + _DEFAULT_PATIENCE_SECONDS
        if self._is_used_up():
            return False
        spread, longest = self._options.retry_randomization_factor, self._options.retry_max_wait_duration_ms / 1000
        seconds = min(self._next_wait * random.uniform(1 - spread, 1 + spread), longest)
        self._next_wait = min(self._next_wait * _GROWTH, 2 * longest)
        self.retries += 1
        log.warning("Trying the index again in %.1f s: %s", seconds, why)
        if self._abandoned.wait(seconds):
            raise RunStopped
        return True

    def _is_used_up(self) -> bool:
        if self._options.max_retries:
            return self.retries >= self._options.max_retries
        return time.monotonic() >= self._deadline


class RetryPolicy:
    """The retry settings of the `indexer` block, applied to errors. Once `abandoned` is set, nobody waits."""

    def __init__(self, options: IndexingOptions, abandoned: threading.Event) -> None:
        self._options = options
        self.abandoned = abandoned

    def call(self, action: Callable[[], T], *, expect_server: bool = True) -> T:
        """Calls `action` until it returns, or raises what waiting cannot mend, or the retries are used up.

        Without `expect_server`, only a server that answers is waited for, so that a wrong address fails at once.
        """
        backoff = self.backoff()
        while True:
            try:
                return action()
            except Exception as error:
                worth_waiting = self.is_outage(error) and (expect_server or status_of(error) != NO_STATUS)
                if not (worth_waiting and backoff.wait(describe_error(error))):
                    raise

    def backoff(self) -> Backoff:
        return Backoff(self._options, self.abandoned)

    def retries_status(self, status: int | None) -> bool:
        return status in self._options.retryable_status_codes

    def is_outage(self, error: Exception) -> bool:
        """Whether the error may pass by itself."""
        if not isinstance(error, IndexerError):
            return isinstance(error, ConnectionError | TimeoutError) and self.retries_status(NO_STATUS)
        if error.fatal or error.status in NOT_ALLOWED or error.retryable is False:
            return False
        if error.retryable:
            return error.status is not None or self.retries_status(NO_STATUS)
        return self.retries_status(error.status)


def status_of(error: Exception) -> int:
    """The status with which the server answered, or NO_STATUS."""
    return error.status if isinstance(error, IndexerError) and error.status is not None else NO_STATUS
