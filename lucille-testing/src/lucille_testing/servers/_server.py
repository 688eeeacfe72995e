"""The base class of test servers."""

import http.client
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil
import pytest

from lucille.system import change_owner, signal_process_tree, uid_and_gid
from lucille_testing.servers._install import install_once, is_root, unavailable

HOST = "127.0.0.1"
# Below the ports that the system hands to outgoing connections, so that a stopped server can have its own back.
PORTS = range(12_000, 31_000)


class Server:
    """A server process on loopback. `with` installs and starts it, and at the end kills it and removes its data.

    A subclass gives `version`, `install` and `command`, and may override the other hooks above `start`.
    """

    version: str
    """Part of its folder's name in the cache. Change it whenever `install` changes."""
    refuses_root: ClassVar[bool] = False
    """If so, and the tests run as root, it runs as `nobody`."""
    port_offsets: ClassVar[Sequence[int]] = (0,)
    """The ports that it takes, counted from `port`."""
    stop_signal: ClassVar[int] = signal.SIGTERM
    start_seconds: ClassVar[float] = 300

    host = HOST
    port: int
    prefix: Path
    """Where it is installed. Other processes share this folder."""
    folder: Path
    """Its own scratch folder."""
    _process: subprocess.Popen[bytes] | None = None

    def install(self, prefix: Path) -> None:
        """Creates and fills `prefix`. It is called once for all test runs."""
        raise NotImplementedError

    def configure(self) -> None:
        """Fills `folder` before the first start, if need be with `run`."""

    def command(self) -> Sequence[str | Path]:
        """The program that serves on `host` and `port`, in the foreground."""
        raise NotImplementedError

    def environment(self) -> Mapping[str, str | Path]:
        """Variables to add for `command` and `run`."""
        return {}

    def is_ready(self) -> bool:
        """Whether it serves. This is asked once its own process listens on `port`, and an OSError means no."""
        return True

    def start(self) -> None:
        """Starts it, again after `stop`, with the same port and data, and waits until it serves."""
        with (self.folder / "server.log").open("ab") as log:
            self._process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._process_options(),
            )
        # This ends the server when its pipe closes, as happens even if the tests are killed.
        self._reaper = subprocess.Popen(
            ["sh", "-c", f"read _; kill -s KILL -- -{self._process.pid}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        deadline = time.monotonic() + self.start_seconds
        while not self._serves(self._process.pid):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"{type(self).__name__} did not start:\n{self.log()[-4000:]}", pytrace=False)
            time.sleep(0.1)

    def stop(self) -> None:
        """Shuts it down in an orderly way."""
        if self._process is not None and self._process.poll() is None:
            signal_process_tree(self._process.pid, self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(60)
        self.kill()

    def kill(self) -> None:
        """Ends it at once, as a crash would."""
        if self._process is not None:
            self._reaper.communicate()
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"

    def log(self) -> str:
        """All that it has printed."""
        return (self.folder / "server.log").read_text(errors="replace")

    def run(self, *command: str | Path, stdin: str = "") -> str:
        """Runs one of its programs to the end, as the server's user, and returns what that printed."""
        result = subprocess.run(
            command, input=stdin, capture_output=True, text=True, timeout=self.start_seconds, **self._process_options()
        )
        if result.returncode:
            pytest.fail(f"{command[0]} failed:\n{result.stdout}{result.stderr}", pytrace=False)
        return str(result.stdout)

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Makes an HTTP call with a JSON body. Returns the answer, parsed if it is JSON; a refusal is an OSError."""
        with closing(http.client.HTTPConnection(self.host, self.port, timeout=120)) as connection:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 400:
            raise OSError(f"{method} {path} gave {response.status}: {text}")
        return json.loads(text) if text and "json" in response.getheader("Content-Type", "") else text

    def __enter__(self) -> Self:
        name = type(self).install.__qualname__.split(".")[-2].lower()  # subclasses share their parent's install
        self.prefix = install_once(f"{name}-{self.version}", self.install)
        with ExitStack() as cleanup:
            # Not under pytest's tmp_path, which no other user may enter.
            self.folder = Path(tempfile.mkdtemp(prefix=f"lucille-{name}-"))
            cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
            cleanup.callback(self.kill)
            self.port = _free_port(self.port_offsets)
            self.configure()
            self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    def _process_options(self) -> dict[str, Any]:
        own_folders = {"HOME": self.folder, "TMPDIR": self.folder}
        options = {"cwd": self.folder, "env": {**os.environ, **own_folders, **self.environment()}}
        if not (self.refuses_root and is_root()):
            return options
        for parent in (*self.prefix.parents, *self.folder.parents):
            if not parent.stat().st_mode & 0o001:
                unavailable(
                    f"{type(self).__name__} must run as nobody, who may not enter {parent}: "
                    "set LUCILLE_TEST_CACHE and TMPDIR to folders outside it"
                )
        uid, gid = uid_and_gid("nobody")
        for path in (self.folder, *self.folder.rglob("*")):
            with suppress(FileNotFoundError):  # A running server removes files.
                change_owner(path, uid, gid)
        return {**options, "user": uid, "group": gid, "extra_groups": []}

    def _serves(self, pid: int) -> bool:
        """Whether the server is ready. Nothing is sent to the port until it is known to be this server's."""
        try:
            process = psutil.Process(pid)
            sockets = [each for member in (process, *process.children(True)) for each in member.net_connections("tcp")]
            listens = any(each.status == psutil.CONN_LISTEN and each.laddr.port == self.port for each in sockets)
            return listens and self.is_ready()
        except (psutil.Error, OSError, http.client.HTTPException):
            return False


def _free_port(offsets: Sequence[int]) -> int:
    for port in random.SystemRandom().sample(PORTS, 100):
        with suppress(OSError), ExitStack() as sockets:
            for offset in offsets:
                sockets.enter_context(socket.socket()).bind((HOST, port + offset))
            return port
    pytest.fail("no port is free on loopback", pytrace=False)
