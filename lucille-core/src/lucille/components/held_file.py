"""A local file that the lanes can open for as long as a split refers to it."""

import io
import os
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from lucille.system import path_of_descriptor

# A process is often allowed only 1,024 open files.
_free_places = threading.Semaphore(200)


@dataclass(frozen=True)
class HeldFile:
    """A file that this process keeps open, so that it can still be read after it was deleted, moved or replaced.

    It can be pickled for another process of this machine. It is closed when the original is no longer referred to.
    """

    path: str
    descriptor_path: str
    identity: tuple[int, int]

    @classmethod
    def of(cls, stream: BinaryIO) -> Self | None:
        """Holds the file that a stream reads, where that is possible.

        It returns None for anything but a regular file, while many are held, and on a system other than Linux.
        """
        if not (type(stream) is io.BufferedReader and isinstance(stream.name, str)):
            return None
        path = Path(stream.name).resolve()  # To a lane, /dev/stdin is another file.
        if not (path.is_file() and path_of_descriptor(stream.fileno()) and _free_places.acquire(blocking=False)):
            return None
        descriptor = os.dup(stream.fileno())
        held = cls(str(path), str(path_of_descriptor(descriptor)), _identity(os.fstat(descriptor)))
        weakref.finalize(held, _release, descriptor)
        return held

    def open(self) -> BinaryIO:
        """Opens the file anew, at its start. Raises OSError."""
        for path in (self.path, self.descriptor_path):
            try:
                file = Path(path).open("rb")  # noqa: SIM115
            except OSError:
                continue
            if _identity(os.fstat(file.fileno())) == self.identity:
                return file
            file.close()
        raise FileNotFoundError(f"{self.path} can no longer be opened")

    def is_at_its_path(self) -> bool:
        try:
            return _identity(Path(self.path).stat()) == self.identity
        except OSError:
            return False


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _release(descriptor: int) -> None:
    os.close(descriptor)
    _free_places.release()
