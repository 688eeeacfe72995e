"""What the clients of servers have in common: checking a URL, explaining a failed connection, and retrying."""

import random
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import SplitResult, urlsplit

from lucille.errors import IndexerError, StageError

T = TypeVar("T")

_OUTAGE_STATUSES = (-1, 408, 429, 502, 503, 504)
_LONGEST_WAIT_SECONDS = 30


def parse_server_url(url: str, *, example: str, allow_login: bool = False) -> SplitResult:
    """The parts of an `http` or `https` URL that has a host, and no query or fragment.

    Raises ValueError, whose message shows `example` and never the URL, as that may hold a password.
    """
    try:
        parts = urlsplit(url)
        has_server = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        has_server = False
    if allow_login:
        if not has_server or "@" in parts.path or "?" in url or "#" in url:
            raise ValueError(f"must be like {example}, with / ? # in a password percent-encoded")
    elif not has_server or any(sign in url for sign in "@?#"):
        raise ValueError(f"must be like {example}, without credentials or a query")
    return parts


def is_tls_failure(error: object) -> bool:
    """Whether one side refused the other's certificate, which no retry mends. HTTP clients tell this only in words."""
    return "CERTIFICATE" in str(error)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response's `Retry-After` asks to wait, if it does. `headers` must ignore the letter case."""
    value = headers.get("retry-after", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    if (moment := parse_http_date(value)) is None:
        return None
    # The server's own clock is the measure, as ours may differ from it.
    now = parse_http_date(headers.get("date", "")) or datetime.now(UTC)
    return max(0, (moment - now).total_seconds())


def parse_http_date(value: str) -> datetime | None:
    """The moment that an HTTP header names, or None if it is no date."""
    from email.utils import parsedate_to_datetime  # It is slow to import, and most runs read no header.

    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def connection_failure(address: str, cause: object, *, check: str = "caFile, clientCert and clientKey") -> IndexerError:
    """The error for a request that got no answer. It is retried, unless a certificate was refused.

    `check` names the settings that the user should look at in that case.
    """
    if is_tls_failure(cause):
        message = f"{address} failed the TLS handshake: {cause}. Check {check}"
        return IndexerError(message, fatal=True)
    return IndexerError(f"cannot reach {address}: {cause}", status=-1)


def ask_index(request: Callable[[], T], *, retries: int, first_wait: float) -> T:
    """For a stage that reads an index: calls `request`, and again after growing waits while the index is unavailable.

    An IndexerError becomes a StageError. That ends the run after an outage or a refused login, as no document is to
    blame. `first_wait` is in seconds.
    """
    attempt = 0
    while True:
        try:
            return request()
        except IndexerError as error:
            is_outage = not error.fatal and (error.status in _OUTAGE_STATUSES or bool(error.retryable))
            if not is_outage or attempt == retries:
                raise StageError(str(error), fatal=is_outage or error.fatal or error.status in (401, 403)) from error
        time.sleep(min(first_wait * 2**attempt * random.uniform(0.5, 1.5), _LONGEST_WAIT_SECONDS))
        attempt += 1
