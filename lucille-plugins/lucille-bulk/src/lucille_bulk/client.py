"""Calls to a cluster, with its refusals as IndexerError."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import quote

import msgspec

from lucille import IndexerError, connection_failure, to_json


class Client(ABC):
    """A connection to a cluster. A subclass moves the bytes, through the vendor's library."""

    def __init__(self, address: str) -> None:
        self.address = address

    @abstractmethod
    def exchange(self, method: str, target: str, body: bytes | None, content_type: str) -> tuple[int, bytes | str]:
        """One attempt at a request: its status and body. Raises `unreachable(...)` if no answer comes."""

    @abstractmethod
    def close(self) -> None: ...

    def call(self, method: str, target: str, body: object = None, *, allow: Collection[int] = ()) -> Any:
        """The parsed answer to a JSON request, or None if its status is one of those to `allow`."""
        status, answer = self.exchange(method, target, None if body is None else to_json(body), "application/json")
        if status in allow:
            return None
        return self._parse(status, answer or ("{}" if method == "HEAD" else ""))

    def post_lines(self, target: str, lines: Iterable[bytes]) -> Any:
        """The parsed answer to a request of one JSON value a line."""
        return self._parse(*self.exchange("POST", target, b"\n".join([*lines, b""]), "application/x-ndjson"))

    def ping(self) -> None:
        # A user without cluster privileges gets 403 here, and a cluster that does not serve `/` 404 or 405.
        self.call("HEAD", "/", allow=(403, 404, 405))

    def unreachable(self, cause: object) -> IndexerError:
        return connection_failure(self.address, cause)

    def _parse(self, status: int, answer: bytes | str) -> Any:
        try:
            parsed = msgspec.json.decode(answer)
        except ValueError:
            parsed = None
        if status >= 300:
            text = answer.decode(errors="replace") if isinstance(answer, bytes) else answer
            reason = describe_refusal(parsed["error"]) if isinstance(parsed, dict) and "error" in parsed else text[:300]
            advice = ". Check the credentials" if status == 401 else ""
            raise IndexerError(f"{self.address} answered {status} {reason}".strip() + advice, status=status)
        if not isinstance(parsed, dict):
            raise IndexerError(f"{self.address} did not answer with JSON. Check that url is the cluster's", fatal=True)
        return parsed


def describe_refusal(error: object) -> str:
    """The server's error object as one line, with its causes."""
    if not isinstance(error, dict):
        return str(error)
    described = ": ".join(str(error[key]) for key in ("type", "reason") if error.get(key))
    # A failed search may give its reason only as a root cause.
    causes = [error["caused_by"]] if "caused_by" in error else error.get("root_cause", ())
    cause = next((text for text in map(describe_refusal, causes) if text != described), None)
    return f"{described} ({cause})" if cause else described


def check_complete(answer: dict[str, Any]) -> None:
    """Raises if some shards are missing from the answer to a search or a count, which the server calls a success."""
    shards = answer.get("_shards", {})
    if answer.get("timed_out"):
        raise IndexerError("the search timed out on some shards", status=503)
    if shards.get("failed") or shards.get("successful", 0) < shards.get("total", 0):
        reasons = [describe_refusal(failure.get("reason")) for failure in shards.get("failures", ())]
        reason = reasons[0] if reasons else "they are not available"
        # A query that is wrong may fail on only the shards that have something to match.
        is_wrong = "query_shard_exception" in reason or "illegal_argument_exception" in reason
        raise IndexerError(f"some shards gave no answer: {reason}", status=400 if is_wrong else 503)


def index_path(index: str) -> str:
    return f"/{quote(index, safe='')}"
