"""Commits the claims of several lanes together, as each durable commit waits for the disk."""

import threading
from collections import deque
from dataclasses import dataclass

from lucille.state.ledger.write import ClaimRow, LedgerWriter


@dataclass
class _Request:
    claims: list[ClaimRow]
    is_done: bool = False
    error: Exception | None = None


class ClaimGroups:
    """Commits the claims of several threads in one transaction.

    Whichever thread gets the `lock` commits for all that are waiting. So a lone lane waits for no other.
    """

    def __init__(self, writer: LedgerWriter, lock: threading.Lock) -> None:
        self._writer = writer
        self._lock = lock
        self._waiting: deque[_Request] = deque()

    def commit(self, claims: list[ClaimRow]) -> None:
        """Records claims, and returns once they are committed."""
        self._waiting.append(request := _Request(claims))
        with self._lock:
            if not request.is_done:
                self._commit_waiting()
        if request.error is not None:
            raise request.error

    def _commit_waiting(self) -> None:
        group = [self._waiting.popleft() for _ in range(len(self._waiting))]
        failure = None
        try:
            self._writer.claim([claim for request in group for claim in request.claims])
        except Exception as error:
            failure = error
        for request in group:
            request.is_done, request.error = True, failure
