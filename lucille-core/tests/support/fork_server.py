"""Runs `lucille` commands in forks of a process that has done their imports, which are most of a short command."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

PRELOADED = ["lucille.cli.run", "lucille.runtime.hosting.child", "lucille.runtime.sync.ledger_sync"]


class ForkServer:
    """The tests' end. It runs one command at a time, in the tests' current environment."""

    def __init__(self):
        self._settings = python_settings()
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])

    def can_run(self):
        """False where a test has set a variable that Python reads only as it starts."""
        return python_settings() == self._settings

    def run(self, command, cwd, timeout):
        with tempfile.TemporaryDirectory() as folder:
            outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
            self._connection.send((list(map(str, command)), cwd, dict(os.environ), outputs))
            pid = self._connection.recv()
            if not self._connection.poll(timeout):
                os.kill(pid, signal.SIGKILL)
                self._connection.recv()
                raise subprocess.TimeoutExpired(command, timeout)
            return subprocess.CompletedProcess(command, self._connection.recv(), *map(Path.read_text, outputs))

    def close(self):
        self._connection.close()
        self._process.wait()


def python_settings():
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))}


def fork_for_each_request(connection):
    """Returns only in a fork, with its request."""
    with connection:
        while True:
            try:
                request = connection.recv()
            except EOFError:
                sys.exit()
            if not (pid := os.fork()):
                return request
            connection.send(pid)
            connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def become_command(command, cwd, environment, outputs):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for stream, path in zip([sys.stdout, sys.stderr], outputs, strict=True):
        with path.open("wb") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = command
    import_module("lucille.cli").main()


if __name__ == "__main__":
    for name in PRELOADED:
        import_module(name)
    gc.freeze()  # A collection would copy every page that the forks share.
    become_command(*fork_for_each_request(Connection(int(sys.argv[1]))))
