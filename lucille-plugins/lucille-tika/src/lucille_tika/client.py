"""Sends files to a Tika server, and makes sense of its answers."""

import json
import logging
import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import requests

from lucille import StageError
from lucille_tika.server import Server, ServerUnavailableError

# Unless this is empty, importing `tika` opens a log file in the temp folder and logs to stderr.
os.environ.setdefault("TIKA_LOG_FILE", "")
from tika import tika  # type: ignore[import-untyped]

tika.TikaClientOnly = True  # Or it would download and start a server of its own.
tika.log.addHandler(logging.NullHandler())
tika.log.addFilter(lambda record: "returned status" not in record.getMessage())

ATTEMPTS = 3
_CONTENT = "X-TIKA:content"
_FAILURE = "X-TIKA:EXCEPTION:container_exception"
_ABOUT_THE_REQUEST = (
    "Content-Length",
    "X-TIKA:content_handler",
    "X-TIKA:embedded_depth",
    "X-TIKA:parse_time_millis",
    "X-TIKA:EXCEPTION:write_limit_reached",
)


@dataclass
class Extraction:
    """What Tika found in a file."""

    parts: list[str]
    """The text or XHTML of the file and, where its parser gave up, of each file inside it."""
    metadata: dict[str, list[str]]
    failure: str | None = None
    """Why the parser gave up. The text and the metadata are then what it had found."""


class Client:
    """Extracts one file at a time, and tries again when the server goes away."""

    def __init__(self, server: Server, timeout_seconds: float, text_limit: int, *, xhtml: bool = False) -> None:
        self._form = "xml" if xhtml else "body"
        self._server = server
        self._timeout_seconds = timeout_seconds
        self._text_limit = text_limit

    def extract(self, content: bytes, name: str | None, *, is_text: bool = False) -> Extraction:
        """`name` helps to tell the type. Raises StageError if the server gives no result."""
        headers = {"Accept": "application/json", "writeLimit": str(self._text_limit)}
        if is_text:  # This overrules the first bytes, which may look like those of a picture or a song.
            headers["Content-Type"] = "text/plain"
        if name:
            headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name[-255:], '', errors='replace')}"
        # This has embedded files' text in its place, as Java Lucille does; but only /rmeta says why a parse failed.
        status, body = self._put(f"/tika/{self._form}", content, headers)
        if status in (422, 500):
            status, body = self._put(f"/rmeta/{self._form}", content, headers)
        if status != 200:
            raise StageError(f"the Tika server answered with status {status}", fatal=status in (401, 403))
        answer = json.loads(body)
        return _extraction(*answer) if isinstance(answer, list) else _extraction(answer)

    def _put(self, service: str, content: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        for attempt in range(ATTEMPTS):
            try:
                with self._server.turn(retry=attempt > 0) as url:
                    if answer := self._try_once(url, service, content, headers):
                        return answer
            except ServerUnavailableError as error:
                if attempt == ATTEMPTS - 1:
                    raise StageError(str(error), fatal=True) from error
        raise StageError(
            f"the Tika server went down on each of {ATTEMPTS} tries; it may need more memory for this file"
        )

    def _try_once(self, url: str, service: str, content: bytes, headers: dict[str, str]) -> tuple[int, bytes] | None:
        direct = {"http": ""} if url.startswith("http://127.0.0.1:") else None
        options = {"timeout": self._timeout_seconds, "verify": True, "proxies": direct}
        try:
            status, body = tika.callServer(
                "put", url, service, content, headers, rawResponse=True, requestOptions=options
            )
        except requests.ReadTimeout:
            self._server.abandon()
            raise StageError(f'Tika did not finish in {self._timeout_seconds:g} s; see "parseTimeout"') from None
        except requests.RequestException:
            self._server.abandon()
            return None
        return None if status in (502, 503) else (status, body)


def _extraction(container: dict[str, Any], *embedded: dict[str, Any]) -> Extraction:
    parts = [part.pop(_CONTENT, None) or "" for part in (container, *embedded)]
    trace = container.pop(_FAILURE, None)
    metadata = {}
    for name, value in container.items():
        values = value if isinstance(value, list) else [value]
        if name not in _ABOUT_THE_REQUEST:
            metadata[name] = list(map(_cause, values)) if name.startswith("X-TIKA:EXCEPTION:") else values
    return Extraction(parts, metadata, _cause(trace) if trace else None)


def _cause(stack_trace: str) -> str:
    """One line in place of a Java stack trace."""
    if "EncryptedDocumentException" in stack_trace:
        return "it is protected by a password"
    return stack_trace.rpartition("\nCaused by: ")[2].partition("\n")[0]
