"""The private connection between a runner and one lane process."""

import logging
import pickle
import socket
import struct
import threading
from dataclasses import dataclass
from typing import Any

_HEADER = struct.Struct("<Q")


class Channel:
    """Pickled messages over a socket. Any thread may send; one receives."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self.connection.sendall(_HEADER.pack(len(payload)) + payload)

    def receive(self) -> Any:
        """Raises EOFError once the other end is gone, also in the middle of a message."""
        (size,) = _HEADER.unpack(self._read(_HEADER.size))
        return pickle.loads(self._read(size))

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                # All in one call: after each call, this thread must wait its turn for the interpreter.
                part = self.connection.recv(size - len(data), socket.MSG_WAITALL)
            except OSError:
                raise EOFError from None
            if not part:
                raise EOFError
            data += part
        return data


@dataclass
class Setup:
    """The first message to a lane process."""

    import_path: list[str]
    log_levels: dict[str, int]
    job: bytes
    """Pickled apart, as its classes can be found only once `import_path` is in place."""
    lanes: range
    """The numbers of its lanes."""


@dataclass
class Granted:
    """The runner has recorded the claims of a batch."""

    number: int
    displaced: list[Any]


@dataclass
class Parcel:
    """A pickled chunk, on its way to the runner's indexer."""

    number: int
    content: bytes


@dataclass
class Forwarded:
    """A pipeline's receipt, or a flush, on its way to the runner's indexer."""

    message: Any


def log_levels() -> dict[str, int]:
    """The levels that are set in this process, by logger name."""
    loggers = list(logging.root.manager.loggerDict.items())
    levels = {name: logger.level for name, logger in loggers if isinstance(logger, logging.Logger) and logger.level}
    return {"": logging.root.level, **levels}
