"""Gets one batch of operations into the index: retries what may yet succeed, and halves what is refused."""

import logging
import random
import threading
import time
from collections.abc import Iterator, Sequence

from lucille.components.indexer import Failure, Indexer, Operation
from lucille.components.indexing_options import IndexingOptions
from lucille.errors import IndexerError, RunStopped, describe_error

log = logging.getLogger("lucille")

_NO_STATUS = -1
_BAD_CREDENTIALS = (401, 403)
_DEFAULT_PATIENCE_SECONDS = 150
_BACKOFF = 1.5


class RetryingSender:
    def __init__(self, indexer: Indexer, options: IndexingOptions, abandoned: threading.Event) -> None:
        self._indexer = indexer
        self._options = options
        self._abandoned = abandoned

    def send(self, operations: Sequence[Operation]) -> dict[int, str]:
        """Returns the reasons of those that failed, by position. Raises IndexerError if the run must end."""
        refused: dict[int, str] = {}
        self._send(operations, range(len(operations)), refused)
        return refused

    def _send(self, operations: Sequence[Operation], positions: Sequence[int], refused: dict[int, str]) -> None:
        waits = self._waits()
        offered = len(positions)
        while True:
            if self._abandoned.is_set():
                raise RunStopped
            try:
                failures = self._attempt(operations, positions)
            except Exception as error:
                if not self._is_outage(error):
                    self._halve(operations, positions, refused, error)
                    return
                if not self._pause(waits, describe_error(error)):
                    raise IndexerError(f"the index stayed unavailable: {describe_error(error)}") from error
                continue
            refused.update((positions[each.position], each.reason) for each in failures if not self._may_pass(each))
            if not (again := list(filter(self._may_pass, failures))):
                return
            positions = [positions[each.position] for each in again]
            if not self._pause(waits, f"{len(again)} of {offered} operations were turned away: {again[0].reason}"):
                if len(again) == offered > 1:
                    raise IndexerError(f"the index kept turning every operation away: {again[0].reason}")
                refused.update(zip(positions, (each.reason for each in again), strict=True))
                return

    def _attempt(self, operations: Sequence[Operation], positions: Sequence[int]) -> list[Failure]:
        offered = operations if len(positions) == len(operations) else [operations[at] for at in positions]
        failures = list(self._indexer.send_to_index(offered) or ())
        if not all(isinstance(each, Failure) and 0 <= each.position < len(offered) for each in failures):
            raise IndexerError("send_to_index must return Failures, with positions among its operations", fatal=True)
        return sorted({each.position: each for each in failures}.values(), key=lambda each: each.position)

    def _may_pass(self, failure: Failure) -> bool:
        return failure.status in self._options.retryable_status_codes

    def _is_outage(self, error: Exception) -> bool:
        """Whether to wait and try again, rather than look for a document to blame. Raises if neither can help."""
        codes = self._options.retryable_status_codes
        if isinstance(error, IndexerError):
            if error.fatal or error.status in _BAD_CREDENTIALS:
                raise error
            if error.retryable is None:
                return error.status in codes
            if not error.retryable or error.status is not None:
                return error.retryable
        elif not isinstance(error, ConnectionError | TimeoutError):
            if isinstance(error, OSError | NotImplementedError):
                raise error
            return False
        if _NO_STATUS not in codes:
            raise error
        return True

    def _halve(
        self, operations: Sequence[Operation], positions: Sequence[int], refused: dict[int, str], error: Exception
    ) -> None:
        if len(positions) == 1:
            refused[positions[0]] = describe_error(error)
            return
        middle = len(positions) // 2
        self._send(operations, positions[:middle], refused)
        self._send(operations, positions[middle:], refused)

    def _waits(self) -> Iterator[float]:
        """The seconds to wait before each retry. The clock starts at the first failure."""
        options, retries = self._options, 0
        wait, longest = options.retry_wait_duration_ms / 1000, options.retry_max_wait_duration_ms / 1000
        deadline = time.monotonic() + _DEFAULT_PATIENCE_SECONDS
        while retries < options.max_retries if options.max_retries else time.monotonic() < deadline:
            spread = options.retry_randomization_factor
            yield min(wait * random.uniform(1 - spread, 1 + spread), longest)
            wait, retries = min(wait * _BACKOFF, 2 * longest), retries + 1

    def _pause(self, waits: Iterator[float], why: str) -> bool:
        """Waits for the next retry, or says that there is none."""
        if (seconds := next(waits, None)) is None:
            return False
        log.warning("Trying the index again in %.1f s: %s", seconds, why)
        self._abandoned.wait(seconds)
        return True
