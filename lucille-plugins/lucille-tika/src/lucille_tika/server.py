"""What the client needs of a Tika server, and the one that someone else runs."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol
from urllib.parse import urlsplit

import requests

from lucille import StageError

_RESTART_SECONDS = 30


class ServerUnavailableError(StageError):
    """There is no server to send a file to, at least for now. It is no fault of the file's."""


class Server(Protocol):
    def start(self) -> None:
        """Raises StageError unless the server can be used."""

    def stop(self) -> None: ...

    def turn(self, *, retry: bool) -> AbstractContextManager[str]:
        """Gives the server's URL for one request."""

    def abandon(self) -> None:
        """Says, within a turn, that the server hung or broke off."""


class RemoteServer:
    """A server at a given URL. Restarting it is its owner's job, for which a retry waits."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    def start(self) -> None:
        self._await_answer(0)

    def stop(self) -> None:
        pass

    @contextmanager
    def turn(self, *, retry: bool) -> Iterator[str]:
        if retry:
            self._await_answer(_RESTART_SECONDS)
        yield self._url

    def abandon(self) -> None:
        pass

    def _await_answer(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while problem := self._problem():
            if time.monotonic() >= deadline:
                address = urlsplit(self._url).netloc.rpartition("@")[2]
                raise ServerUnavailableError(f'no Tika server answers at {address} ({problem}); check "serverUrl"')
            time.sleep(0.5)

    def _problem(self) -> str | None:
        try:
            response = requests.get(f"{self._url}/version", timeout=30)
        except requests.RequestException as error:
            return type(error).__name__
        return None if response.ok and "Tika" in response.text else f"status {response.status_code}, and no version"
