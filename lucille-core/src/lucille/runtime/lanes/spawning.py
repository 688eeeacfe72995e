"""Starting a lane process: as a fresh interpreter or, much sooner, from a spare that the command forked."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from typing import IO, NoReturn

_POLL_SECONDS = 0.002


class _Forked:
    """As much of Popen as a lane's supervisor needs."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        if self.returncode is None:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            self.returncode = os.waitstatus_to_exitcode(status) if ended else None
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
    """One that waits for its set-up."""

    process: Process
    connection: socket.socket
    marker_file: IO[bytes]


_spares: list[LaneProcess] = []


def start_lane_process() -> LaneProcess:
    """The kernel ends a new one with the thread that calls this."""
    with contextlib.suppress(IndexError):
        return _spares.pop()
    (ours, theirs), marker_file = socket.socketpair(), tempfile.TemporaryFile()  # noqa: SIM115
    with theirs, contextlib.ExitStack() as on_error:
        on_error.enter_context(ours)
        on_error.enter_context(marker_file)
        descriptors = (theirs.fileno(), marker_file.fileno())
        # -P: a csv.py in the working directory must not stand in for the standard library's.
        command = [sys.executable, "-P", "-m", "lucille.runtime.lanes.child", *map(str, (*descriptors, os.getpid()))]
        # Its own session keeps Ctrl-C for the runner, which then drains the lanes.
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors, start_new_session=True)
        on_error.pop_all()
    return LaneProcess(process, ours, marker_file)


def fork_spares(count: int) -> None:
    """Saves lanes their imports. It is safe only before any component is loaded, and never returns in a spare."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is inherited as ignored, no exit status is kept.
    runner = os.getpid()
    for _ in range(count):
        try:
            (ours, theirs), marker_file = socket.socketpair(), tempfile.TemporaryFile()  # noqa: SIM115
            pid = os.fork()
        except OSError:
            return  # They are only a shortcut.
        if not pid:
            for runners_end in (ours, *(spare.connection for spare in _spares)):
                runners_end.close()
            _spares.clear()
            _become_lane(theirs.detach(), marker_file.fileno(), runner)
        theirs.close()
        _spares.append(LaneProcess(_Forked(pid), ours, marker_file))


def _become_lane(socket_fd: int, markers_fd: int, runner: int) -> NoReturn:
    from lucille.runtime.lanes import child

    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    child.main(socket_fd, markers_fd, runner)
    sys.exit()


def dismiss_spares(keep: int = 0) -> None:
    for spare in _spares[keep:]:
        with spare.connection, spare.marker_file:
            os.kill(spare.process.pid, signal.SIGKILL)
            spare.process.wait()
    del _spares[keep:]
