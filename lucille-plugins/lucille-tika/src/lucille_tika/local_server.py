"""The Tika server that the lanes of one run start, share and stop."""

import hashlib
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lucille import StageError
from lucille.system import IS_POSIX, own_uid, start_in_own_session, unguarded_environment
from lucille_tika.locks import held_files, is_held, lock, lock_new_file, wait_until_free
from lucille_tika.server import ServerUnavailableError

_START_SECONDS = 180
_HOST = "127.0.0.1"


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    if java := (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java"):
        return java
    raise StageError(
        "Tika needs Java 11 or later, and there is no java in JAVA_HOME or on PATH. "
        'Install it (apt install default-jre-headless), or set "serverUrl" to a running Tika server'
    )


class LocalServer:
    """One lane's handle on the server. Lanes find each other through a folder that is named after the run.

    In it, each lane holds the lock on a `.lane` file, each request on a `.request` file, and a live server's keeper
    on `<port>.pid`. Whoever joins the lanes, or removes the folder, holds the lock on the folder itself.
    """

    def __init__(self, run_id: str, java: Sequence[str], tika: Sequence[str], pulse_seconds: float) -> None:
        """`java` is the program with its options, and `tika` the jar with its own."""
        if not IS_POSIX:
            raise StageError('the stage can start a Tika server only on a POSIX system. Run one, and set "serverUrl"')
        self._java, self._tika, self._pulse_seconds = java, tika, pulse_seconds
        key = hashlib.sha256(repr((own_uid(), run_id, [*java, *tika])).encode()).hexdigest()[:24]
        self._folder = Path(tempfile.gettempdir(), f"lucille-tika-{key}")
        self._membership = ExitStack()
        self._port = 0

    def start(self) -> None:
        self._join()
        try:
            with self.turn(retry=False):
                pass
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """The last lane to leave ends the server, and waits for that."""
        self._membership.close()
        with suppress(FileNotFoundError), lock(self._folder):
            if not held_files(self._folder, ".lane"):
                for port in self._live_ports():
                    self._end(port)
                shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def turn(self, *, retry: bool) -> Iterator[str]:
        """Gives the URL of a running server for one request.

        A retry has the server to itself, so that a file which brings it down costs no other file its last chance.
        """
        with ExitStack() as working:
            with ExitStack() as queue:
                queue.enter_context(lock(self._folder / "queue"))
                if retry:
                    wait_until_free(self._folder, ".request")
                    working.enter_context(queue.pop_all())
                else:
                    working.enter_context(lock_new_file(self._folder, ".request"))
                url = self._running_url()
            yield url

    def abandon(self) -> None:
        """Ends the server of this turn: nothing else stops a parser that hangs. The next turn starts another."""
        self._end(self._port)

    def _join(self) -> None:
        while True:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            # The folder may be removed, by the last to leave it, while this waits for the lock.
            with suppress(FileNotFoundError), lock(self._folder):
                if self._folder.stat().st_uid != own_uid() or self._folder.is_symlink():
                    raise StageError(f"{self._folder} was made by someone else; remove it, or set TMPDIR")
                (self._folder / "queue").touch()
                (self._folder / "trying").touch()
                self._membership.enter_context(lock_new_file(self._folder, ".lane"))
                return

    def _running_url(self) -> str:
        if not is_held(self._pid_file(self._port)):
            self._port = next(self._live_ports(), None) or self._launch()
            self._await_start()
        return f"http://{_HOST}:{self._port}"

    def _launch(self) -> int:
        with socket.create_server((_HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        java = [*self._java, f"-Djava.io.tmpdir={self._folder}"]
        server = [*java, "-jar", *self._tika, "-noFork", "-h", _HOST, "-p", str(port)]
        pid_file = self._pid_file(port)
        pid_file.write_text("")
        with lock(pid_file) as alive, pid_file.with_suffix(".log").open("wb") as log:
            arguments = [str(self._folder), str(pid_file), str(self._pulse_seconds), *server]
            command = [sys.executable, "-Pm", "lucille_tika.keeper", *arguments]
            keeper = start_in_own_session(command, [alive], output=log.fileno(), env=unguarded_environment())
        threading.Thread(target=keeper.wait, name="reap Tika's keeper", daemon=True).start()
        return port

    def _await_start(self) -> None:
        """Reads the log rather than asking the port, which another program may have taken."""
        pid_file = self._pid_file(self._port)
        deadline = time.monotonic() + _START_SECONDS
        while True:
            alive = is_held(pid_file)
            with pid_file.with_suffix(".log").open(errors="replace") as file:
                log = file.read(1 << 20)
            if "Started Apache Tika server" in log:
                return
            if not alive or time.monotonic() > deadline:
                self.abandon()
                said = [line for line in log.splitlines() if not line.startswith(("\t", "INFO"))]
                raise ServerUnavailableError(
                    "the Tika server did not start: " + ("\n".join(said[-6:]) or "it said nothing")
                )
            time.sleep(0.05)

    def _end(self, port: int) -> None:
        pid_file = self._pid_file(port)
        while is_held(pid_file):
            with suppress(ProcessLookupError, FileNotFoundError):
                if pid := pid_file.read_text():
                    os.kill(int(pid), signal.SIGTERM)
            time.sleep(0.02)

    def _live_ports(self) -> Iterator[int]:
        return (int(path.stem) for path in held_files(self._folder, ".pid"))

    def _pid_file(self, port: int) -> Path:
        return self._folder / f"{port}.pid"
