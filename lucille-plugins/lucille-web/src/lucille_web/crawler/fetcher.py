"""Requests one URL, and says what is there."""

import email.message
import hashlib
import mimetypes
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import urlsplit

import httpx

from lucille import parse_http_date
from lucille_web.client import UnreadableBody, describe_failure, iter_body, read_body, redirect_target
from lucille_web.crawler.hosts import REQUEST_ERRORS, Hosts
from lucille_web.crawler.pace import HostUnavailable
from lucille_web.crawler.page import Page, header_directives, read_html
from lucille_web.crawler.urls import Normalizer
from lucille_web.retries import BadStatus

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = (
    *("", "application/octet-stream", "binary/octet-stream"),
    *("application/download", "application/x-download", "application/force-download"),
)
_TYPES_BY_EXTENSION = {
    **mimetypes.MimeTypes().types_map[True],  # Python's own table is the same on every machine.
    ".md": "text/markdown",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".odp": "application/vnd.oasis.opendocument.presentation",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
}
_NEVER_DOCUMENTS = ("text/css", "text/javascript")
_MAX_BYTES_IN_MEMORY = 2**20
_MAX_DRAINED_BYTES = 2**16
_MAX_REDIRECTS_TO_ITSELF = 3


@dataclass(frozen=True)
class Found:
    page: Page
    body: IO[bytes] | None = None
    """The content, which the receiver closes. It is None if the server said that the page has not changed."""


@dataclass(frozen=True)
class Redirected:
    target: str
    is_temporary: bool


@dataclass(frozen=True)
class Gone:
    status: int


@dataclass(frozen=True)
class Skipped:
    counter: str
    """Why it is left out, as the summary counts it."""


@dataclass(frozen=True)
class Failed:
    reason: str
    is_whole_host: bool = False


Outcome = Found | Redirected | Gone | Skipped | Failed


@dataclass(frozen=True)
class Fetcher:
    """Turns a URL into an outcome. Any thread may call it."""

    hosts: Hosts
    normalizer: Normalizer
    agent: str
    """The crawler's name in lower case, without its version."""
    content_types: Sequence[str]
    max_size: int

    def fetch(self, url: str, known: Page | None = None) -> Outcome:
        """With `known`, the server is asked to send the page only if it has changed."""
        try:
            if not self.hosts.allows(url):
                return Skipped("URLs that robots.txt disallows")
            outcome = self._request(url, known)
            if isinstance(outcome, Found) and outcome.body is not None:
                self._read_links(url, outcome.page, outcome.body)
        except REQUEST_ERRORS as error:
            return Failed(describe_failure(error), isinstance(error, HostUnavailable))
        return outcome

    def _request(self, url: str, known: Page | None) -> Outcome:
        location = url
        for _ in range(_MAX_REDIRECTS_TO_ITSELF + 1):
            outcome = self.hosts.request(location, partial(self._read, known=known), _conditions(known))
            if outcome is None:
                known = None
            elif not isinstance(outcome, Redirected):
                return outcome
            elif (target := self.normalizer.normalize(outcome.target)) is None:
                return Failed("it redirects to a malformed URL")
            elif target != url:
                return Redirected(target, outcome.is_temporary)
            else:  # The server has set a cookie, or insists on its own spelling.
                location = outcome.target
        return Failed("it redirects to itself")

    def _read(self, response: httpx.Response, known: Page | None) -> Outcome | None:
        """The outcome, or None if the page must be asked for again without conditions."""
        status = response.status_code
        directives = header_directives(response.headers.get_list("X-Robots-Tag"), self.agent)
        if status in (200, 203, 204):  # A firewall's challenge may come as a 202.
            return self._download(response, directives)
        with suppress(UnreadableBody, httpx.HTTPError):
            read_body(response, _MAX_DRAINED_BYTES)  # The connection can be used again only after the body's end.
        if status == 304 and known is not None:
            # A header can change while the content does not, and a server need not repeat it in a 304.
            return Found(known) if _restrictions(directives) == known.robots_header else None
        if location := redirect_target(response):
            return Redirected(location, is_temporary=status not in (301, 308))
        return Gone(status) if status in (404, 410) else Failed(str(BadStatus(response)))

    def _download(self, response: httpx.Response, directives: list[str]) -> Outcome:
        url, content_type = str(response.url), _content_type(response.headers)
        media_type = _media_type(content_type, url)
        page = Page("", content_type, robots_header=_restrictions(directives), is_html=media_type in _HTML_TYPES)
        page.noindex = not {"noindex", "none"}.isdisjoint(directives)
        if not page.is_html and not self.accepts(content_type, url):
            return Skipped("files of other types")
        if not page.is_html and page.noindex:
            return Skipped("noindex pages")
        page.etag, page.last_modified = response.headers.get("ETag"), _reliable_last_modified(response.headers)
        if canonical := response.links.get("canonical", {}).get("url"):
            page.canonical = self.normalizer.normalize(canonical, url)
        digest = hashlib.sha256()
        with ExitStack() as on_error:
            body = on_error.enter_context(tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY))
            for chunk in iter_body(response, self.max_size + 1):
                body.write(chunk)
                digest.update(chunk)
            if body.tell() > self.max_size:
                raise UnreadableBody(f"it has over {self.max_size:,} bytes. Raise maxSize, or add it to excludes")
            on_error.pop_all()
        page.digest, page.is_empty = digest.hexdigest(), body.tell() == 0
        return Found(page, body)

    def accepts(self, content_type: str | None, url: str) -> bool:
        """Whether content of this type is published. Pages are read for their links in any case."""
        media_type = _media_type(content_type, url)
        if media_type in _NEVER_DOCUMENTS:
            return media_type in self.content_types
        return any(fnmatchcase(media_type, pattern) for pattern in self.content_types)

    def _read_links(self, url: str, page: Page, body: IO[bytes]) -> None:
        if page.is_html:
            body.seek(0)
            try:
                read_html(page, body.read(), url, self.normalizer, self.agent)
            except UnreadableBody:
                body.close()
                raise


def _content_type(headers: httpx.Headers) -> str | None:
    """A link such as `download?id=7` often gives a type that says nothing, and then the file's name tells."""
    declared: str | None = headers.get("Content-Type")
    if "Content-Disposition" not in headers or _without_parameters(declared) not in _UNKNOWN_TYPES:
        return declared
    message = email.message.Message()
    message["Content-Disposition"] = headers["Content-Disposition"]
    return _TYPES_BY_EXTENSION.get(PurePosixPath(message.get_filename("")).suffix.lower(), declared)


def _without_parameters(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].strip().lower()


def _media_type(content_type: str | None, url: str) -> str:
    declared = _without_parameters(content_type)
    if declared not in _UNKNOWN_TYPES:
        return declared
    extension = PurePosixPath(urlsplit(url).path).suffix.lower()
    if not declared and not extension:
        return "text/html"
    return _TYPES_BY_EXTENSION.get(extension, "application/octet-stream")


def _restrictions(directives: list[str]) -> list[str]:
    return [directive for directive in directives if directive in ("noindex", "nofollow", "none")]


def _conditions(known: Page | None) -> dict[str, str]:
    if known is not None and known.etag:
        return {"If-None-Match": known.etag}
    if known is not None and known.last_modified:
        return {"If-Modified-Since": known.last_modified}
    return {}


def _reliable_last_modified(headers: httpx.Headers) -> str | None:
    """The date counts whole seconds. If its second is not over yet, another edit would not change it."""
    modified, now = (parse_http_date(headers.get(name, "")) for name in ("Last-Modified", "Date"))
    return headers["Last-Modified"] if modified is not None and (now is None or modified < now) else None
