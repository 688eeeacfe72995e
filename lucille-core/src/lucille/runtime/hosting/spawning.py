"""Starting a lane process: as a fresh interpreter or, much sooner, from a spare that the command forked."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import IO, NoReturn

from lucille import system

_POLL_SECONDS = 0.002


class _Forked:
    """A forked process, with as much of Popen's interface as a lane's supervisor needs."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        if self.returncode is None:
            self.returncode = system.exit_code_of(self.pid)
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        started = time.monotonic()
        while (code := self.poll()) is None:
            if timeout is not None and time.monotonic() - started > timeout:
                raise subprocess.TimeoutExpired("lane", timeout)
            time.sleep(_POLL_SECONDS)
        return code


Process = subprocess.Popen[bytes] | _Forked


@dataclass
class LaneProcess:
    """A process that has started and waits for its set-up, with the socket and the file that it shares."""

    process: Process
    connection: socket.socket
    board_file: IO[bytes]


_spares: list[LaneProcess] = []


def start_lane_process() -> LaneProcess:
    """Takes a spare, or starts an interpreter, which the kernel ends with the thread that calls this."""
    with contextlib.suppress(IndexError):
        return _spares.pop()
    (ours, theirs), board_file = socket.socketpair(), tempfile.TemporaryFile()  # noqa: SIM115
    with theirs, contextlib.ExitStack() as on_error:
        on_error.enter_context(ours)
        on_error.enter_context(board_file)
        descriptors = (theirs.fileno(), board_file.fileno())
        # -P: a csv.py in the working directory must not stand in for the standard library's.
        command = [sys.executable, "-P", "-m", "lucille.runtime.hosting.child", *map(str, (*descriptors, os.getpid()))]
        # Its own session keeps Ctrl-C for the runner, which then drains the lanes.
        process = system.start_in_own_session(command, descriptors)
        on_error.pop_all()
    return LaneProcess(process, ours, board_file)


def fork_spares(count: int) -> None:
    """Forks processes that can become lanes without importing anything. Call it before any plugin is loaded."""
    if not system.can_fork():
        return
    runner = os.getpid()
    for _ in range(count):
        try:
            (ours, theirs), board_file = socket.socketpair(), tempfile.TemporaryFile()  # noqa: SIM115
            pid = system.fork_session()
        except OSError:
            return  # They are only a shortcut.
        if not pid:
            for runners_end in (ours, *(spare.connection for spare in _spares)):
                runners_end.close()
            _spares.clear()
            _become_lane(theirs.detach(), board_file.fileno(), runner)
        theirs.close()
        _spares.append(LaneProcess(_Forked(pid), ours, board_file))


def _become_lane(socket_fd: int, board_fd: int, runner: int) -> NoReturn:
    from lucille.runtime.hosting import child

    child.main(socket_fd, board_fd, runner)
    sys.exit()


def dismiss_spares(keep: int = 0) -> None:
    """Ends the spares that the run has no use for."""
    unused = []
    with contextlib.suppress(IndexError):  # Another thread may take one meanwhile.
        while True:
            unused.append(_spares.pop(keep))
    for spare in unused:
        system.kill_forked(spare.process.pid)
    for spare in unused:
        with spare.connection, spare.board_file:
            spare.process.wait()
