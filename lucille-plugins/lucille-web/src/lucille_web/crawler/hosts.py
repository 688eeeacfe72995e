"""Polite requests: each host's robots.txt, pace, retries and credentials."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import httpx
from protego import Protego

from lucille import Publisher
from lucille_web.client import FETCH_ERRORS, describe_failure, get_once, is_same_site, read_body, redirect_target
from lucille_web.crawler.pace import HostUnavailable, Pace
from lucille_web.crawler.site_files import SiteFiles
from lucille_web.crawler.urls import origin_of
from lucille_web.retries import TEMPORARY_STATUSES, BadStatus, Retries

T = TypeVar("T")

MAX_ROBOTS_BYTES = 2**20
MAX_REDIRECTS = 10
FAILURES_BEFORE_NO_RETRIES = 8
UNANSWERED_BEFORE_GIVING_UP = 25

REQUEST_ERRORS = (*FETCH_ERRORS, HostUnavailable)


@dataclass(frozen=True)
class Manners:
    """How the crawler behaves towards every host."""

    user_agent: str
    obeys_robots: bool
    concurrency: int
    delay: float
    retries: Retries


@dataclass
class _Host:
    pace: Pace
    headers: Mapping[str, str]
    robots: Protego | str | None = None
    """Its rules, or why they cannot be had. None until they are asked for."""
    robots_lock: threading.Lock = field(default_factory=threading.Lock)
    failures_in_a_row: int = 0
    unanswered_in_a_row: int = 0


class Hosts:
    """Sends the requests of one crawl. Any thread may call it. `credentials` has the headers for each origin."""

    def __init__(
        self, client: httpx.Client, manners: Manners, credentials: Mapping[str, Mapping[str, str]], publisher: Publisher
    ) -> None:
        self.site_files = SiteFiles(publisher)
        self._sleep = publisher.sleep
        self._client = client
        self._manners = manners
        self._credentials = credentials
        self._hosts: dict[str, _Host] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        """Ends every wait, so that the threads of a stopped crawl finish."""
        with self._lock:
            self._is_closed = True
            for host in self._hosts.values():
                host.pace.close("the crawl has ended")

    def allows(self, url: str) -> bool:
        """Whether robots.txt lets it be requested. Raises HostUnavailable if that file cannot be read."""
        return not self._manners.obeys_robots or self._robots(url).can_fetch(url, self._manners.user_agent)

    def sitemaps(self, url: str) -> list[str]:
        """The sitemaps that the robots.txt of this URL's host names."""
        return list(self._robots(url).sitemaps) if self._manners.obeys_robots else []

    def request(self, url: str, read: Callable[[httpx.Response], T], headers: Mapping[str, str] | None = None) -> T:
        """What `read` makes of the response. A status that may pass is retried. Raises one of `REQUEST_ERRORS`."""
        host, retries = self._host(url), self._manners.retries
        if host.failures_in_a_row >= FAILURES_BEFORE_NO_RETRIES:
            retries = replace(retries, count=0)
        try:
            result = retries.call(lambda: self._attempt(host, url, read, headers or {}), self._sleep)
        except (BadStatus, httpx.TransportError) as error:
            host.failures_in_a_row += 1
            host.unanswered_in_a_row = host.unanswered_in_a_row + 1 if isinstance(error, httpx.TransportError) else 0
            if host.unanswered_in_a_row >= UNANSWERED_BEFORE_GIVING_UP:
                host.pace.close(f"the host has stopped answering: {describe_failure(error)}")
            raise
        host.failures_in_a_row = host.unanswered_in_a_row = 0
        return result

    def download(self, url: str, size: int, may_follow: Callable[[str], bool]) -> bytes | int:
        """The first `size` bytes of a robots.txt or a sitemap, or else the status that came in their place."""

        def read(response: httpx.Response) -> tuple[bytes | int, str | None]:
            content = read_body(response, size) if response.is_success else response.status_code
            return content, redirect_target(response)

        for _ in range(MAX_REDIRECTS + 1):
            content, location = self.request(url, read)
            if location is None or not may_follow(location):
                break
            url = location
        return content

    def _attempt(self, host: _Host, url: str, read: Callable[[httpx.Response], T], headers: Mapping[str, str]) -> T:
        with host.pace.turn(check=lambda: self._sleep(0)):
            started = time.monotonic()
            try:
                with get_once(self._client, httpx.URL(url), {**host.headers, **headers}) as response:
                    if response.status_code in TEMPORARY_STATUSES:
                        raise BadStatus(response)
                    host.pace.note_answer(time.monotonic() - started)
                    return read(response)
            except BadStatus as error:
                if error.retry_after > self._manners.retries.longest_retry_after:
                    host.pace.close(f"{error}, which is longer than maxWait")
                host.pace.back_off(error.retry_after)
                raise
            except httpx.TransportError:
                host.pace.back_off()
                raise

    def _host(self, url: str) -> _Host:
        origin = origin_of(url)
        with self._lock:
            if self._is_closed:
                raise HostUnavailable("the crawl has ended")
            if origin not in self._hosts:
                headers = {"user-agent": self._manners.user_agent}
                for site, given in self._credentials.items():
                    if is_same_site(httpx.URL(site), httpx.URL(origin)):
                        headers |= {name.lower(): value for name, value in given.items()}
                self._hosts[origin] = _Host(Pace(self._manners.concurrency, self._manners.delay), headers)
            return self._hosts[origin]

    def _robots(self, url: str) -> Protego:
        host = self._host(url)
        with host.robots_lock:
            if host.robots is None:
                host.robots = self._read_robots(host, f"{origin_of(url)}/robots.txt")
        if isinstance(host.robots, str):
            raise HostUnavailable(host.robots)
        return host.robots

    def _read_robots(self, host: _Host, url: str) -> Protego | str:
        try:
            # RFC 9309 has its redirects followed to any host, and takes a 4xx status to mean that there are no rules.
            content = self.download(url, MAX_ROBOTS_BYTES, may_follow=lambda target: True)
        except REQUEST_ERRORS as error:
            return f"cannot read {url}: {describe_failure(error)}"
        if isinstance(content, bytes):
            self.site_files.note_read(url)
        elif content not in (404, 410) and self.site_files.was_read(url):
            return f"cannot read {url} any more: the server answered {content}"
        robots = Protego.parse(content.decode("utf-8-sig", "replace") if isinstance(content, bytes) else "")
        delay = robots.crawl_delay(self._manners.user_agent) or 0
        if delay > self._manners.retries.longest_retry_after:
            return f"{url} asks for a Crawl-delay of {delay:,.0f} s, which is longer than maxWait"
        host.pace.delay = max(host.pace.delay, delay)
        return robots
