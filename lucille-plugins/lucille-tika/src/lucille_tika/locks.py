"""Locks on files and folders. They work between threads and processes alike, and a killed holder's are freed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def lock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[int]:
    """Holds a lock on something that exists. Without `wait`, raises BlockingIOError if another's is in the way."""
    import fcntl  # Only the stage's own server needs these locks, and filelock has no shared ones on folders.

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether someone has an exclusive lock on it."""
    try:
        with lock(path, shared=True, wait=False):
            return False
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
