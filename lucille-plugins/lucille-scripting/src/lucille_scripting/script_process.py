"""Runs a Python script in a process of its own, where it can be stopped whatever it is doing."""

import json
import math
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from multiprocessing import Pipe
from pathlib import Path

from lucille import StageError
from lucille.system import kill_process_tree, start_in_own_session
from lucille_scripting.script_stage import timeout_error

LOAD_TIMEOUT = timedelta(minutes=10)
EXIT_SECONDS = 5

_WORKER = Path(__file__).with_name("worker.py")
_STANDARD_ERROR = 2


class ScriptProcess:
    """One thread's line to `worker.py`. A process that died or overran is replaced at the next call."""

    def __init__(self, python: str, setup: Mapping[str, str]) -> None:
        self._python = python
        self._setup = json.dumps(setup).encode()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Starts the process and loads the script, unless that is done."""
        if self._process is not None:
            return
        self._connection, theirs = Pipe()
        with theirs:
            # Ctrl-C lets documents in flight finish, so it must not reach the script. What the script prints stays out
            # of a command's own output.
            command = [self._python, "-u", str(_WORKER), str(theirs.fileno())]
            self._process = start_in_own_session(command, [theirs.fileno()], output=_STANDARD_ERROR)
        try:
            self._exchange(self._setup, LOAD_TIMEOUT)
        except StageError as error:
            self.stop()
            raise StageError(f"cannot load the script: {error}") from None

    def call(self, request: bytes, timeout: timedelta) -> bytes:
        """Raises StageError if the script raises, overruns or takes its process down."""
        self.start()
        return self._exchange(request, timeout)

    def stop(self, patience: float = EXIT_SECONDS) -> int | None:
        """Gives the script `patience` seconds to exit, then kills it with all that it started. Returns its status."""
        if (process := self._process) is None:
            return None
        self._process = None
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        kill_process_tree(process.pid)
        return process.wait()

    def _exchange(self, request: bytes, timeout: timedelta) -> bytes:
        try:
            self._connection.send_bytes(b"%d %b" % (math.ceil(timeout.total_seconds()), request))
            reply = self._connection.recv_bytes() if self._connection.poll(timeout.total_seconds()) else None
        except (EOFError, OSError):
            raise StageError(f"the script's process ended with status {self.stop()}") from None
        except BaseException:
            self.stop(patience=0)  # Its late reply must not be taken for the next document's.
            raise
        if reply is None:
            self.stop(patience=0)
            raise timeout_error(timeout)
        if reply.startswith(b"-"):
            raise StageError(reply[1:].decode())
        return reply[1:]
