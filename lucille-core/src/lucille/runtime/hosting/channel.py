"""The private connection between a runner and one lane process."""

import logging
import pickle
import socket
import struct
import threading
from dataclasses import dataclass
from typing import Any

from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.messages import Flush

OUT_OF_MEMORY = 77
"""The exit code of a lane process that ran out of memory outside any stage."""

_HEADER = struct.Struct("<Q")
_LARGE_BYTES = 1024 * 1024


class _Parts(list[bytes]):
    """A file for a pickler, which writes a large value by handing over the value itself, without a copy."""

    def write(self, part: bytes) -> None:
        self.append(part)


class Channel:
    """Pickled messages over a socket. Any thread may send; one receives."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        parts = _Parts()
        pickle.dump(message, parts, pickle.HIGHEST_PROTOCOL)
        parts.insert(0, _HEADER.pack(sum(map(len, parts))))
        is_large = max(map(len, parts)) >= _LARGE_BYTES
        with self._sending:
            # After each call this thread must wait its turn for the interpreter, so one call is worth a small copy.
            for part in parts if is_large else [b"".join(parts)]:
                self.connection.sendall(part)

    def receive(self) -> Any:
        """Waits for the next message. Raises EOFError once the other end is gone, also in the middle of a message."""
        (size,) = _HEADER.unpack(self._read(_HEADER.size))
        return pickle.loads(self._read(size))

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        unfilled = memoryview(data)
        while unfilled:
            try:
                count = self.connection.recv_into(unfilled, 0, socket.MSG_WAITALL)
            except OSError:
                raise EOFError from None
            if not count:
                raise EOFError
            unfilled = unfilled[count:]
        return data


@dataclass
class Setup:
    """The first message to a lane process."""

    import_path: list[str]
    log_levels: dict[str, int]
    pipeline: bytes
    """The `LaneSpec` and the stages' plans, pickled apart: their classes are found only through `import_path`."""
    lanes: range
    """The numbers of its lanes."""


@dataclass
class Granted:
    """The runner's answer to a lane, once it has recorded the claims of a batch."""

    number: int
    displaced: list[Any]


@dataclass
class PickledPortion:
    """A pickled portion, on its way to the runner's indexer."""

    number: int
    content: bytes


@dataclass
class Forwarded:
    """A pipeline's receipt, or a flush, on its way to the runner's indexer."""

    message: Receipt | Flush


def log_levels() -> dict[str, int]:
    """The levels that are set in this process, by logger name."""
    loggers = list(logging.root.manager.loggerDict.items())
    levels = {name: logger.level for name, logger in loggers if isinstance(logger, logging.Logger) and logger.level}
    return {"": logging.root.level, **levels}
