"""A connector's cursor, which may be saved only when all that was published before it is confirmed."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Iterable, Sequence


class PendingCursor:
    """Holds each value of a cursor back until the documents before it are confirmed. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._published = 0
        self._unsettled: dict[int, int] = {}
        """Each document's place in the order of publishing, by its number in the ledger."""
        self._first_failure = math.inf
        self._last_move = 0
        self._cursors: deque[tuple[int, str]] = deque()

    @property
    def is_held_back(self) -> bool:
        """Whether a failure keeps the cursor from the last value that it was given."""
        return self._first_failure < self._last_move

    def published(self, documents: Sequence[int]) -> None:
        with self._lock:
            self._unsettled.update(zip(documents, itertools.count(self._published)))
            self._published += len(documents)

    def rejected(self) -> None:
        with self._lock:
            self._first_failure = min(self._first_failure, self._published)
            self._published += 1

    def settled(self, documents: Iterable[int], failed: Iterable[int]) -> None:
        """Notes that documents have ended. `failed` are those of them that were not confirmed."""
        with self._lock:
            unsettled = self._unsettled
            self._first_failure = min([self._first_failure, *(unsettled[each] for each in failed if each in unsettled)])
            for document in documents:
                unsettled.pop(document, None)

    def move_to(self, cursor: str) -> None:
        with self._lock:
            self._last_move = self._published
            if self._cursors and self._cursors[-1][0] == self._published:
                self._cursors.pop()
            if self._published <= self._first_failure:
                self._cursors.append((self._published, cursor))

    def take_safe(self) -> str | None:
        """The latest cursor that has become safe since the last call."""
        with self._lock:
            confirmed = min(next(iter(self._unsettled.values()), math.inf), self._first_failure)
            cursor = None
            while self._cursors and self._cursors[0][0] <= confirmed:
                _, cursor = self._cursors.popleft()
            return cursor
