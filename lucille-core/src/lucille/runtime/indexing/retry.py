"""Gets one batch of operations into the index: retries what may yet succeed, and halves what is refused."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from lucille import system
from lucille.components.indexer import Delete, Failure, Indexer, Operation
from lucille.document import Document
from lucille.errors import IndexerError, RunStopped, describe_error
from lucille.runtime.indexing.operations import size_of
from lucille.runtime.indexing.retry_policy import NO_STATUS, NOT_ALLOWED, RetryPolicy

# A busy server answers like this, and so does one for which the request is too large.
_MAY_MEAN_TOO_LARGE = (408, 429, 504, NO_STATUS)
_LARGE_DOCUMENT_BYTES = 4096
# How many times in a row a small request must pass, while one document is turned away, before that document fails:
# once its retries are used up, and sooner if it is large.
_PROOFS_AT_THE_END = 2
_PROOFS_IF_LARGE = 4
_BATCHES_BEFORE_GROWING = 20


class RetryingSender:
    """Sends batches to an indexer, in smaller requests for as long as the index turns whole batches away."""

    def __init__(self, indexer: Indexer, policy: RetryPolicy) -> None:
        self._indexer = indexer
        self._policy = policy
        self._request_limit: int | None = None
        self._batches_at_limit = 0

    def send(self, operations: Sequence[Operation]) -> dict[int, str]:
        """Sends a batch, and returns the reason for each operation that failed, by position.

        Raises IndexerError if the run must end.
        """
        delivery = _Delivery(self._indexer, self._policy, operations)
        positions, step = range(len(operations)), self._request_limit or len(operations)
        for first in range(0, len(operations), step):
            delivery.send(positions[first : first + step])
        self._adjust_limit(delivery.request_limit)
        return delivery.refused

    def _adjust_limit(self, found: int | None) -> None:
        # Finding the limit anew for each batch could cost several time-outs.
        self._batches_at_limit += 1
        if found is not None:
            self._request_limit, self._batches_at_limit = found, 0
        elif self._request_limit is not None and self._batches_at_limit >= _BATCHES_BEFORE_GROWING:
            self._request_limit, self._batches_at_limit = 2 * self._request_limit, 0
            if self._request_limit > 1_000_000:
                self._request_limit = None


@dataclass(frozen=True)
class _TurnedAway:
    """The operations of a request that the index did not take, but may take later."""

    positions: Sequence[int]
    reason: str
    may_be_too_large: bool


class _Delivery:
    """The attempts at one batch. Its methods name operations by their positions in the batch."""

    def __init__(self, indexer: Indexer, policy: RetryPolicy, operations: Sequence[Operation]) -> None:
        self._indexer = indexer
        self._policy = policy
        self._operations = operations
        self._written: list[int] = []
        self._setbacks = 0
        self.refused: dict[int, str] = {}
        self.request_limit: int | None = None
        """A number of operations that passed in one request, where twice as many did not."""

    def send(self, positions: Sequence[int], *, is_half: bool = False) -> None:
        """Sends the operations at these positions, with retries, until each is written or refused."""
        backoff, proofs = self._policy.backoff(), 0
        while (turned_away := self._attempt(positions)) is not None:
            self._setbacks += 1
            if len(turned_away.positions) < len(positions):
                positions, backoff = turned_away.positions, self._policy.backoff()
            elif not turned_away.may_be_too_large:
                proofs = 0
            elif len(positions) == 1:
                proofs = proofs + 1 if self._takes_a_small_request(positions[0]) else 0
            elif (is_half or backoff.retries > 0) and self._send_in_smaller_requests(positions):
                return
            is_proven = proofs >= _PROOFS_IF_LARGE and self._size(positions[0]) > _LARGE_DOCUMENT_BYTES
            if is_proven or not backoff.wait(turned_away.reason):
                if proofs < _PROOFS_AT_THE_END:
                    raise IndexerError(f"the index stayed unavailable: {turned_away.reason}")
                self.refused[positions[0]] = f"the index took smaller requests, but not this one: {turned_away.reason}"
                return

    def _send_in_smaller_requests(self, positions: Sequence[int]) -> bool:
        """Tries the smallest operation alone, and then the rest in halves. False means that the index is just busy."""
        smallest = min(positions, key=self._size)
        if self._attempt([smallest]) is None:
            rest = [position for position in positions if position != smallest]
        elif self._takes_a_small_request(smallest):
            rest = list(positions)
        else:
            return False
        setbacks = self._setbacks
        self._send_halves(rest)
        if self._setbacks == setbacks and len(rest) > 2:
            self.request_limit = max(self.request_limit or 0, len(rest) // 2)
        return True

    def _send_halves(self, positions: Sequence[int]) -> None:
        middle = len(positions) // 2
        for half in positions[:middle], positions[middle:]:
            if half:
                self.send(half, is_half=True)

    def _takes_a_small_request(self, suspect: int) -> bool:
        """Whether the index takes a request that changes nothing, at a time when it turns `suspect` away."""
        index = self._operations[suspect].index
        if self._written:
            probe = self._operations[min(self._written, key=self._size)]
        elif Delete in self._indexer.supports and self._size(suspect) > _LARGE_DOCUMENT_BYTES:
            unused_id = f"lucille-probe-{uuid.uuid4()}"
            probe = Delete(index, unused_id, Document(unused_id))
        else:
            return False
        try:
            return not self._call([probe])
        except Exception as error:
            if self._ends_the_run(error):
                raise
            return False

    def _attempt(self, positions: Sequence[int]) -> _TurnedAway | None:
        """Makes one request. What the index refuses for good is settled here, if need be by halving."""
        is_whole = len(positions) == len(self._operations)
        try:
            failures = self._call(self._operations if is_whole else [self._operations[at] for at in positions])
        except Exception as error:
            if self._policy.is_outage(error):
                return _TurnedAway(positions, describe_error(error), _may_be_too_large(error))
            if self._ends_the_run(error):
                raise
            if len(positions) == 1:
                self.refused[positions[0]] = _explain(error)
            else:
                self._send_halves(positions)
            return None
        return self._settle(positions, failures)

    def _settle(self, positions: Sequence[int], failures: dict[int, Failure]) -> _TurnedAway | None:
        if not failures:
            self._written += positions
            return None
        forbidden = [failure for failure in failures.values() if failure.status in NOT_ALLOWED]
        if forbidden and len(failures) == len(positions):
            raise IndexerError(f"the index allows no write: {forbidden[0].reason}", status=forbidden[0].status)
        passing: list[Failure] = []
        for at, position in enumerate(positions):
            if at not in failures:
                self._written.append(position)
            elif self._policy.retries_status(failures[at].status):
                passing.append(failures[at])
            else:
                self.refused[position] = failures[at].reason
        if not passing:
            return None
        may_be_too_large = all(failure.status in _MAY_MEAN_TOO_LARGE for failure in passing)
        return _TurnedAway([positions[failure.position] for failure in passing], passing[0].reason, may_be_too_large)

    def _call(self, operations: Sequence[Operation]) -> dict[int, Failure]:
        if self._policy.abandoned.is_set():
            raise RunStopped
        failures = list(self._indexer.send_to_index(operations) or ())
        if not all(isinstance(each, Failure) and 0 <= each.position < len(operations) for each in failures):
            raise IndexerError("send_to_index must return Failures, with positions among its operations", fatal=True)
        return {failure.position: failure for failure in failures}

    def _ends_the_run(self, error: Exception) -> bool:
        """Whether an error ends the run, as waiting cannot mend it and no document is to blame for it."""
        if self._policy.is_outage(error):
            return False
        if isinstance(error, IndexerError):
            return error.fatal or bool(error.retryable) or error.status in (*NOT_ALLOWED, NO_STATUS)
        return isinstance(error, OSError | NotImplementedError)

    def _size(self, position: int) -> int:
        return size_of(self._operations[position])


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"it needs more memory than {system.memory_limit()}"
    return describe_error(error)


def _may_be_too_large(error: Exception) -> bool:
    if isinstance(error, IndexerError):
        return error.status in _MAY_MEAN_TOO_LARGE
    # A gateway may cut the connection in the middle of a request that is too large.
    return isinstance(error, TimeoutError | BrokenPipeError | ConnectionResetError)
