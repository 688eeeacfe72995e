"""Locks within a server's folder. They work between threads and processes alike, and a killed holder's are freed."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

_POLL_SECONDS = 0.005


@contextmanager
def lock(path: Path, *, wait: bool = True) -> Iterator[int]:
    """Holds the lock on a file or folder, and gives its descriptor, with which a new process can keep it.

    Raises FileNotFoundError if it is gone by then. Without `wait`, raises BlockingIOError if another holds it.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if not lock_descriptor(descriptor, blocking=wait, poll_interval=_POLL_SECONDS):
            raise BlockingIOError(path)
        if not os.path.samestat(os.fstat(descriptor), path.stat()):
            raise FileNotFoundError(path)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def lock_new_file(folder: Path, suffix: str) -> Iterator[None]:
    """Shows others that this holder is there, by a locked file of its own."""
    path = folder / f"{uuid.uuid4().hex}{suffix}"
    path.touch()
    try:
        with lock(path):
            yield
    finally:
        path.unlink(missing_ok=True)


def is_held(path: Path) -> bool:
    """Whether someone holds a file's lock."""
    try:
        # To try a lock is to hold it for a moment, so two who try at once would take each other for its holder.
        with lock(path.with_name("trying")), lock(path, wait=False):
            return False
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True


def held_files(folder: Path, suffix: str) -> list[Path]:
    return [path for path in folder.glob(f"*{suffix}") if is_held(path)]


def wait_until_free(folder: Path, suffix: str) -> None:
    for path in folder.glob(f"*{suffix}"):
        with suppress(FileNotFoundError), lock(path):
            pass
