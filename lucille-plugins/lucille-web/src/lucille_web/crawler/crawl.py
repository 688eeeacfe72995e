"""One crawl, from its seeds to its last link."""

import json
import re
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import IO
from urllib.parse import urlsplit

from lucille import ConnectorError, Context, Publisher
from lucille_web.crawler.discovery import Discovery, LeftOut, Limits
from lucille_web.crawler.fetcher import Failed, Fetcher, Found, Gone, Outcome, Redirected, Skipped
from lucille_web.crawler.frontier import Frontier, Link, State
from lucille_web.crawler.hosts import MAX_REDIRECTS
from lucille_web.crawler.page import Page
from lucille_web.crawler.publishing import Memory, PagePublisher
from lucille_web.crawler.scope import Scope
from lucille_web.crawler.urls import page_address

_REQUESTS_AHEAD_PER_THREAD = 8
_LOGIN_PATH = re.compile(r"[/_.-](?:log[-_]?(?:in|on)|sign[-_]?in|sso|saml2?|oauth2?)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class _Visit:
    link: Link
    memory: Memory | None
    outcome: Future[Outcome]


class Crawl:
    """Visits each URL once. Threads make the requests, and the caller's thread makes every decision.

    Outcomes are taken in the order in which their URLs were found, whichever answer comes first. So the same site
    always gives the same documents: of two URLs with one content, the same one is published in each crawl.
    """

    def __init__(
        self, frontier: Frontier, scope: Scope, limits: Limits, fetcher: Fetcher, pages: PagePublisher, context: Context
    ) -> None:
        self._frontier = frontier
        self._fetcher = fetcher
        self._pages = pages
        self._publisher: Publisher = pages.publisher
        self._context = context
        self._discovery = Discovery(frontier, scope, limits, fetcher.hosts, fetcher.normalizer, context, self._fail)
        self._unread_url: str | None = None  # The first page or sitemap whose links may have been missed.
        self._has_memories = False
        self._has_failures = False
        self._has_seen_a_page = False
        self._has_published = False

    def run(self, seeds: Sequence[str], sitemaps: Sequence[str], *, finds_sitemaps: bool, threads: int) -> None:
        for url in seeds:
            self._discovery.add_seed(url)
        for url in sitemaps:
            self._discovery.read_sitemap(url)
        if finds_sitemaps:
            self._discovery.find_sitemaps(seeds)
        self._visit_all(threads)
        self._settle_aliases()
        is_cut_short = self._discovery.report_left_out()
        self._report_if_nothing_was_found()
        if self._unread_url is not None and self._has_memories:
            self._context.warn(
                f"No page is deleted for being unlinked, as {self._unread_url[:200]} failed and may link to it."
                " If that URL always fails, add it to excludes."
            )
        if is_cut_short or self._unread_url is not None:
            self._publisher.listing_partial()
        else:
            self._publisher.listing_complete()

    def _visit_all(self, threads: int) -> None:
        visits: deque[_Visit] = deque()
        pool = ThreadPoolExecutor(threads, thread_name_prefix="crawler")
        try:
            while True:
                for link in self._frontier.take(threads * _REQUESTS_AHEAD_PER_THREAD - len(visits)):
                    memory = self._pages.recall(link.url)
                    known = memory.page if memory and memory.is_current else None
                    visits.append(_Visit(link, memory, pool.submit(self._fetcher.fetch, link.url, known)))
                if not visits:
                    return
                visit = visits.popleft()
                while not wait([visit.outcome], timeout=0.2).done:
                    self._publisher.sleep(0)  # It raises if the run is ending.
                self._handle(visit.link, visit.memory, visit.outcome.result())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _handle(self, link: Link, memory: Memory | None, outcome: Outcome) -> None:
        self._has_memories |= memory is not None
        self._has_seen_a_page |= memory is not None or isinstance(outcome, Found)
        match outcome:
            case Found(page, None):
                self._context.count("pages not modified")
                self._handle_page(link, page, None)
            case Found(page, body) if body is not None:
                with body:
                    self._handle_page(link, page, body)
            case Redirected():
                self._handle_redirect(link, memory, outcome)
            case Gone(status):
                self._discovery.report_dead_link(link, status)
                self._withdraw(link.url)
            case Skipped(counter):
                self._context.count(counter)
                self._withdraw(link.url)
            case Failed():
                self._handle_failure(link, memory, outcome)

    def _handle_page(self, link: Link, page: Page, body: IO[bytes] | None) -> None:
        canonical = page.canonical
        if canonical and canonical != link.url and not page.noindex and not self._discovery.why_out_of_scope(canonical):
            # Whether this page is needed depends on what its canonical URL turns out to hold.
            self._discovery.add(Link(canonical, link.depth + 1, link.url))
            self._frontier.set_alias(link.url, canonical, json.dumps(vars(page)))
        else:
            self._publish_unless_unwanted(link.url, page, body)
        copies = self._frontier.claim(f"links {page.digest}")
        self._discovery.add_links(link, page.links, earlier_copies=copies)

    def _publish_unless_unwanted(self, url: str, page: Page, body: IO[bytes] | None) -> None:
        if reason := self._why_unwanted(url, page):
            self._withhold(url, page, reason, State.ABSENT)
        elif not self._is_first_copy(url, page):
            self._withhold(url, page, "duplicate pages", State.INDEXED)
        else:
            self._has_published = True
            self._frontier.set_state(url, State.INDEXED)
            self._pages.publish(url, page, body)

    def _why_unwanted(self, url: str, page: Page) -> str | None:
        if page.noindex:
            return "noindex pages"
        if page.is_empty:
            return "empty pages"
        return None if self._fetcher.accepts(page.content_type, url) else "files of other types"

    def _is_first_copy(self, url: str, page: Page) -> bool:
        keys = (f"address {page_address(url)}", f"content {page.digest}")
        return not any(self._frontier.claim(key) for key in keys)

    def _handle_redirect(self, link: Link, memory: Memory | None, redirect: Redirected) -> None:
        target, reason = redirect.target, None
        is_outside = self._discovery.why_out_of_scope(target) is LeftOut.OUTSIDE
        if redirect.is_temporary and _is_login_page(target) and not _is_login_page(link.url):
            reason = f"it redirects to the login page {target}. Give credentials, or add it to excludes"
        elif is_outside and link.referrer is None:
            reason = f"it redirects to {target}, outside the crawl. Put that URL in urls or allowedPrefixes"
        elif is_outside and redirect.is_temporary and memory is not None:
            reason = f"it now redirects to {target} for the time being. If it is gone, add it to excludes"
        elif link.redirects >= MAX_REDIRECTS:
            reason = f"it is reached through more than {MAX_REDIRECTS} redirects"
        if reason:
            self._handle_failure(link, memory, Failed(reason))
            return
        self._frontier.set_alias(link.url, target)
        redirected = link._replace(url=target, redirects=link.redirects + 1)
        if link.referrer is None:
            self._frontier.add(redirected)  # Like the seed itself, it is not held to the patterns.
        else:
            self._discovery.add(redirected)

    def _handle_failure(self, link: Link, memory: Memory | None, failure: Failed) -> None:
        self._fail(link.url, failure.reason, may_have_links=memory is None or memory.page.is_html)
        if memory is None:
            return
        if not self._why_unwanted(link.url, memory.page) and memory.page.canonical in (None, link.url):
            self._is_first_copy(link.url, memory.page)  # Its document stays, so no copy may be published beside it.
        if not failure.is_whole_host:
            self._discovery.add_links(link, memory.page.links)

    def _settle_aliases(self) -> None:
        """Decides on each redirect and each page with a canonical URL, now that their targets have been visited."""
        for url, record in self._frontier.aliases():
            target, state = self._frontier.follow_aliases(url)
            is_beyond_a_limit = state is None and self._frontier.why_left_out(target) not in list(LeftOut)
            if state is State.FAILED or (is_beyond_a_limit and record is None):
                self._publisher.keep(url)
            elif record is not None and state is State.INDEXED:
                self._withhold(url, Page(**json.loads(record)), "duplicate pages", State.INDEXED)
            elif record is not None:
                self._publish_unless_unwanted(url, Page(**json.loads(record)), None)
            elif state is State.ALIAS:
                self._fail(url, "its redirects go round in a loop")
            else:
                self._context.count("redirects")
                self._pages.withdraw(url)

    def _withhold(self, url: str, page: Page, counter: str, state: State) -> None:
        self._context.count(counter)
        self._frontier.set_state(url, state)
        self._pages.withhold(url, page)

    def _withdraw(self, url: str) -> None:
        self._frontier.set_state(url, State.ABSENT)
        self._pages.withdraw(url)

    def _fail(self, url: str, reason: str, *, may_have_links: bool = True) -> None:
        self._has_failures = True
        if may_have_links and self._unread_url is None:
            self._unread_url = url
        self._frontier.set_state(url, State.FAILED)
        self._pages.fail(url, reason)

    def _report_if_nothing_was_found(self) -> None:
        if self._has_published or self._has_failures:
            return
        if not self._has_seen_a_page:
            raise ConnectorError(
                "no page was found: each of its urls is missing, disallowed by robots.txt, or not of the contentTypes"
            )
        self._context.warn(
            "The crawl found no page to index. The counters say why; a page that needs JavaScript counts as empty."
        )


def _is_login_page(url: str) -> bool:
    return _LOGIN_PATH.search(urlsplit(url).path) is not None
