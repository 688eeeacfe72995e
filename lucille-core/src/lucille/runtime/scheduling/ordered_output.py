"""Puts the output of all lanes back into publish order, for an indexer that has a single writer."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Sequence

from lucille.errors import RunStopped, describe_error
from lucille.runtime.hosting.spool import LaneOutput, SpooledPortions
from lucille.runtime.lanes.stage_output import weight_of
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.messages import Flush, Portion

_BYTES_A_LANE = 16 * 1024 * 1024
_BYTES_A_DOCUMENT = 500  # What its objects take besides their content.


class OrderedOutput:
    """Holds each batch's output until the batches before it are written. Its own thread does the writing.

    Memory is bounded in two ways. While it `is_full`, the scheduler hands out no new batch, and `on_room` says when
    that ends. A lane that is a thread also waits in `put`, as its portions cannot wait on disk.
    """

    def __init__(
        self,
        write: Callable[[Portion | Receipt | Flush], None],
        *,
        lanes: Callable[[], int],
        on_room: Callable[[], None],
        on_error: Callable[[str], None],
    ) -> None:
        self._write = write
        self._lanes = lanes
        self._on_room = on_room
        self._on_error = on_error
        lock = threading.Lock()
        self._has_output = threading.Condition(lock)
        self._has_room = threading.Condition(lock)
        self._order: deque[int] = deque()
        self._held: dict[int, deque[tuple[LaneOutput, int]]] = {}
        """By the batch's number: its messages, each with its size."""
        self._bytes = 0
        self._owes_flush = self._is_stopped = False
        self._thread = threading.Thread(target=self._run, name="lucille-output", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def is_full(self) -> bool:
        return self._bytes >= _BYTES_A_LANE * self._lanes()

    def expect(self, number: int) -> None:
        """Gives a batch the next place in the order."""
        with self._has_output:
            self._order.append(number)
            self._held[number] = deque()

    def replace(self, number: int, parts: Sequence[int]) -> None:
        """Gives the place of a batch that was lost with its lane to the parts in which it is done again."""
        with self._has_output:
            place = self._order.index(number)
            del self._order[place], self._held[number]
            for part in reversed(parts):
                self._order.insert(place, part)
                self._held[part] = deque()

    def put(self, message: LaneOutput) -> None:
        """Takes a lane's output. A batch ends with its receipt."""
        size = _size_of(message)
        with self._has_output:
            if isinstance(message, Portion):
                self._has_room.wait_for(lambda: self._is_stopped or self._has_room_for(message.number))
            if self._is_stopped:
                raise RunStopped
            if isinstance(message, Flush):
                self._owes_flush = True
            else:
                self._held[message.number].append((message, size))
                self._bytes += size
            self._has_output.notify()

    def stop(self) -> None:
        """Drops what is held, and wakes whoever waits."""
        with self._has_output:
            self._is_stopped = True
            for messages in self._held.values():
                while messages:
                    if isinstance(message := messages.pop()[0], SpooledPortions):
                        message.discard()
            self._has_output.notify()
            self._has_room.notify_all()

    def join(self, timeout: float) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout)

    def _has_room_for(self, number: int) -> bool:
        # The first batch must get through however much the later ones hold.
        return not self.is_full or (number == self._order[0] and not self._held[number])

    def _run(self) -> None:
        try:
            while self._write_next():
                pass
        except Exception as error:
            self._on_error(f"cannot take a lane's output: {describe_error(error)}")

    def _write_next(self) -> bool:
        with self._has_output:
            self._has_output.wait_for(lambda: self._is_stopped or self._owes_flush or self._first_has_output())
            if self._is_stopped:
                return False
            message, size = self._take_next()
        # Lanes that stay up between runs may still flush when the run's indexer has stopped.
        with contextlib.suppress(RunStopped):
            for each in message.take() if isinstance(message, SpooledPortions) else [message]:
                self._write(each)
        with self._has_room:
            was_full = self.is_full
            self._bytes -= size
            self._has_room.notify_all()
        if was_full and not self.is_full:
            self._on_room()
        return True

    def _first_has_output(self) -> bool:
        return bool(self._order and self._held[self._order[0]])

    def _take_next(self) -> tuple[LaneOutput, int]:
        """Takes the next message to write, with its size.

        A flush comes after all that can be written, as it was meant for some of that.
        """
        if not self._first_has_output():
            self._owes_flush = False
            return Flush(), 0
        message, size = self._held[self._order[0]].popleft()
        if isinstance(message, Receipt):
            del self._held[self._order.popleft()]
        return message, size


def _size_of(message: LaneOutput) -> int:
    if isinstance(message, Portion):
        return sum(map(weight_of, message.docs)) + _BYTES_A_DOCUMENT * len(message.docs)
    return message.size if isinstance(message, SpooledPortions) else 0
