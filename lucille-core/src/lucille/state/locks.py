"""Lock files that keep two runs of one job apart, and say who holds them."""

import contextlib
import logging
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from lucille.errors import StateError
from lucille.state.codec import digest

log = logging.getLogger("lucille")


def take_lock(path: Path, holder: str, resources: ExitStack) -> str | None:
    """Holds the lock until `resources` are closed or the process ends. If it is taken, returns who holds it."""
    import filelock  # Commands that only read need none of it.

    lock = filelock.FileLock(path, blocking=False, thread_local=False, mode=0o600)
    note = path.with_suffix(".holder")
    try:
        lock.acquire()
    except filelock.Timeout:
        with contextlib.suppress(OSError):
            return note.read_text(encoding="utf-8") or "another run"
        return "another run"
    resources.callback(lock.release)
    resources.callback(note.unlink, missing_ok=True)
    with open(note, "w", encoding="utf-8", opener=_open_private) as file:
        file.write(holder)
    return None


def hold_on_this_machine(job: str, holder: str, resources: ExitStack) -> None:
    """Takes a job's lock on this machine, which needs no state store. Raises StateError if another run has the job."""
    try:
        other = take_lock(Path(tempfile.gettempdir(), f"lucille-{digest(job)}.lock"), holder, resources)
    except OSError as error:  # The file is another user's, or nothing can be written. The store's lock remains.
        log.debug("Cannot lock the job on this machine: %s", error)
        return
    if other is not None:
        raise already_running(other)


def already_running(holder: str) -> StateError:
    return StateError(f"{holder} is already running this config. Wait for it to end")


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
