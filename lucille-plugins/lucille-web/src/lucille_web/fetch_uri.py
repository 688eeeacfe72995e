"""The FetchUri stage."""

import re
import time
from datetime import timedelta
from typing import ClassVar

import httpx
from pydantic import SecretStr

from lucille import ConfigError, Document, FieldName, Stage, StageError, setting
from lucille_web.client import (
    FETCH_ERRORS,
    MakesRequests,
    UnreadableBody,
    check_headers,
    describe_failure,
    get,
    parse_url,
    read_body,
)
from lucille_web.retries import BadStatus, Retries

MAX_RESPONSE_BYTES = 256 * 2**20

_STATUS_ENTRY = re.compile(r"[1-5](?:[0-9][0-9x]|xx)")


class FetchUri(MakesRequests, Stage):
    """Downloads the URL that a field holds.

    A page sets `dest` to its bytes, `<dest>_content_type` to its `Content-Type` header, `<source>_status_code` and
    `<source>_size`. After a 404 or a 410 the document goes on, with the status and without `dest`. Any other error
    status, or no response, fails the document once the retries are used up, so that sync keeps what the index has.

    Redirects are followed, cookies are kept, and `HTTP_PROXY`, `HTTPS_PROXY` and
    `NO_PROXY` apply. A host that is or resolves to a link-local or cloud-metadata address is an error, after a redirect
    too, unless `allowedAddresses` lists it. So is a body that takes over 10 minutes or, without `maxSize`, has over
    256 MiB.

    Example:
        { class: FetchUri, source: url, dest: page }
    """

    stateless = False  # It keeps cookies.

    limits_own_rate: ClassVar[bool] = True

    source: str
    """Field that holds the URL. A document with several in it fails."""
    dest: FieldName
    """Field for the body."""
    fail_on_error: bool = True
    """False lets a document whose URL cannot be fetched go on, without `dest` and with `<source>_error`."""
    status_suffix: str = "status_code"
    """The status goes to `<source>_<statusSuffix>`."""
    size_suffix: str = "size"
    """The number of bytes kept goes to `<source>_<sizeSuffix>`."""
    error_suffix: str = "error"
    """With `failOnError: false`, the kind of error and its message go to `<source>_<errorSuffix>`."""
    headers: dict[str, SecretStr] = {}
    """Headers to send with each request. A redirect to another site gets only `User-Agent` and the `Accept` ones."""
    max_size: int = -1
    """Bytes to keep of a body, after unpacking; the rest is cut off. A negative number cuts nothing."""
    concurrency: int = setting(8, ge=1, le=1024, tuning=True)
    """How many requests each lane keeps in flight. Use 1 if one document's cookie must reach the next."""
    max_retries: int = setting(3, ge=0, tuning=True)
    """How often to try again after a connection error, a timeout, or a listed status."""
    initial_expiry_ms: int = setting(100, ge=0, tuning=True)
    """Milliseconds to wait before the first retry. Each later wait is twice as long."""
    max_expiry_ms: int = setting(10_000, ge=0, tuning=True)
    """The longest wait between retries, in milliseconds, unless the server asks for more."""
    max_retry_after: timedelta = setting(timedelta(minutes=2), tuning=True)
    """The longest `Retry-After` to wait for. If a server asks for more, the request is not tried again."""
    connection_request_timeout: int = setting(60_000, tuning=True)
    """Milliseconds to wait for a connection from the pool. 0 is no limit, as for the other timeouts."""
    connect_timeout: int = setting(60_000, tuning=True)
    """Milliseconds to wait for the server to accept a connection."""
    socket_timeout: int = setting(60_000, tuning=True)
    """Milliseconds that the server may stay silent."""
    status_code_retry_list: list[str] = setting(["408", "429", "5xx"], tuning=True)
    """Statuses to retry, such as `429`, `50x` or `5xx`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._headers = check_headers(self.headers)
        self._entries = {entry.strip().lower() for entry in self.status_code_retry_list}
        self._retries = Retries(
            count=self.max_retries,
            first_wait=self.initial_expiry_ms / 1000,
            longest_wait=self.max_expiry_ms / 1000,
            longest_retry_after=self.max_retry_after.total_seconds(),
            statuses=frozenset(status for status in range(100, 600) if self._entries & _spellings(status)),
        )
        if 200 in self._retries.statuses:
            raise ConfigError("cannot cover 200, which is success", at="statusCodeRetryList")

    def fingerprint(self) -> str:
        return "error pages are left out"

    def create_client(self) -> httpx.Client:
        pool, connect, silence = (
            milliseconds / 1000 if milliseconds > 0 else None
            for milliseconds in (self.connection_request_timeout, self.connect_timeout, self.socket_timeout)
        )
        return self.checked_client(httpx.Timeout(silence, connect=connect, pool=pool))

    def start(self) -> None:
        for entry in sorted(self._entries):
            if not _STATUS_ENTRY.fullmatch(entry):
                self.context.log.warning('statusCodeRetryList: "%s" is ignored; write it like 429, 50x or 5xx', entry)
        self._client = self.create_client()

    def stop(self) -> None:
        self._client.close()

    def process_document(self, doc: Document) -> None:
        if (count := len(doc.get_list(self.source))) > 1:
            raise StageError(f'"{self.source}" holds {count} URLs, not one. Make a child document for each first')
        if not (written := doc.get_string(self.source)):
            return
        try:
            url = parse_url(written)
            response, body = self._retries.call(lambda: self._fetch(url), time.sleep)
        except FETCH_ERRORS as error:
            self._note_failure(doc, error)
            return
        self._remove_earlier_results(doc)
        doc[self.dest] = body
        if content_type := response.headers.get("Content-Type"):
            doc[f"{self.dest}_content_type"] = content_type
        doc[f"{self.source}_{self.status_suffix}"] = response.status_code
        doc[f"{self.source}_{self.size_suffix}"] = len(body)

    def _fetch(self, url: httpx.URL) -> tuple[httpx.Response, bytes]:
        self.rate_limiter.wait()
        with get(self._client, url, self._headers) as response:
            if not response.is_success or response.status_code in self._retries.statuses:
                raise BadStatus(response)
            if self.max_size >= 0:
                return response, read_body(response, self.max_size)
            body = read_body(response, MAX_RESPONSE_BYTES + 1)
        if len(body) > MAX_RESPONSE_BYTES:
            raise UnreadableBody(f"the response has over {MAX_RESPONSE_BYTES:,} bytes; set maxSize to how many to keep")
        return response, body

    def _note_failure(self, doc: Document, error: Exception) -> None:
        status = error.status if isinstance(error, BadStatus) else None
        is_gone = status in (404, 410)
        if self.fail_on_error and not is_gone:
            raise StageError(f'cannot fetch the URL in "{self.source}": {describe_failure(error)}') from None
        self._remove_earlier_results(doc)
        if status is not None:
            doc[f"{self.source}_{self.status_suffix}"] = status
        if not is_gone:
            doc[f"{self.source}_{self.error_suffix}"] = f"{type(error).__name__} {error}"
        self.context.count("pages not found" if is_gone else "failed fetches")

    def _remove_earlier_results(self, doc: Document) -> None:
        """What the document brought in these fields would pass for the result of this request."""
        suffixes = (self.status_suffix, self.size_suffix, self.error_suffix)
        for field in (self.dest, f"{self.dest}_content_type", *(f"{self.source}_{suffix}" for suffix in suffixes)):
            doc.pop(field, None)


def _spellings(status: int) -> set[str]:
    return {str(status), f"{status // 10}x", f"{status // 100}xx"}
