"""Decides which URLs join a crawl: the seeds, what the sitemaps list, and the links that the limits let in."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from lucille import Context
from lucille_web.client import describe_failure
from lucille_web.crawler.frontier import Frontier, Link
from lucille_web.crawler.hosts import REQUEST_ERRORS, Hosts
from lucille_web.crawler.pace import HostUnavailable
from lucille_web.crawler.scope import Scope
from lucille_web.crawler.sitemaps import MAX_SITEMAP_BYTES, BadSitemap, NotASitemap, read_sitemap
from lucille_web.crawler.urls import Normalizer, folder_of, origin_of

MAX_URL_LENGTH = 2000
MAX_SEGMENT_REPEATS = 4
MAX_SITEMAP_NESTING = 5
MAX_FOLLOWED_COPIES = 20
MAX_LISTED_DEAD_LINKS = 20


class LeftOut(StrEnum):
    """Why a URL is not requested, though no limit was reached. The summary counts each."""

    OUTSIDE = "links outside the crawl"
    FILTERED = "links left out by includes or excludes"


@dataclass(frozen=True)
class Limits:
    depth: int
    pages: int
    query_variants: int


@dataclass
class Discovery:
    """Fills the frontier, and reports what it left out. `fail` is told of a sitemap that cannot be read, and why."""

    frontier: Frontier
    scope: Scope
    limits: Limits
    hosts: Hosts
    normalizer: Normalizer
    context: Context
    fail: Callable[[str, str], None]
    _pages: int = 0
    _dead_links: int = 0

    def add_seed(self, url: str) -> None:
        self._pages += url not in self.frontier
        self.frontier.add(Link(url))

    def add(self, link: Link) -> None:
        if link.url in self.frontier:
            return
        if reason := self.why_out_of_scope(link.url) or self._limit_reached(link):
            self.frontier.leave_out(link.url, reason)
        else:
            self._pages += not link.redirects
            self.frontier.add(link)

    def add_links(self, source: Link, urls: Iterable[str], *, earlier_copies: int = 0) -> None:
        """Adds the links of a page. `earlier_copies` says how many other URLs had the same content."""
        for url in urls:
            # A server that gives one page for every path makes its relative links grow without end.
            if earlier_copies > MAX_FOLLOWED_COPIES and not self.why_out_of_scope(url):
                self.frontier.leave_out(url, f"the limit of {MAX_FOLLOWED_COPIES} copies of one page")
            else:
                self.add(Link(url, source.depth + 1, source.url))

    def why_out_of_scope(self, url: str) -> LeftOut | None:
        if not self.scope.covers(url):
            return LeftOut.OUTSIDE
        return LeftOut.FILTERED if self.scope.filters_out(url) else None

    def _limit_reached(self, link: Link) -> str | None:
        path, has_query, _ = link.url.partition("?")
        if link.depth > self.limits.depth:
            return f"maxDepth ({self.limits.depth:,})"
        if self._pages >= self.limits.pages and not link.redirects:
            return f"maxPages ({self.limits.pages:,})"
        if len(link.url) > MAX_URL_LENGTH:
            return f"the limit of {MAX_URL_LENGTH:,} characters in a URL"
        if max(Counter(path.split("/")[3:]).values()) > MAX_SEGMENT_REPEATS:
            return f"the limit of {MAX_SEGMENT_REPEATS} equal folder names in a path"
        # What a sitemap lists has the depth 0. It is finite, whatever its queries.
        if has_query and link.depth and self.frontier.claim(f"queries {path}") >= self.limits.query_variants:
            return f"maxQueryVariants ({self.limits.query_variants:,})"
        return None

    # Sitemaps

    def find_sitemaps(self, seeds: Sequence[str]) -> None:
        """Reads the sitemaps that robots.txt names, and those at the usual places."""
        for folder in dict.fromkeys(map(folder_of, seeds)):
            origin = origin_of(folder)
            try:
                named = self.hosts.sitemaps(folder)
            except HostUnavailable:
                continue  # The seeds fail with this reason.
            self._read_named_sitemaps(named, f"{origin}/robots.txt", nesting=0)
            for url in (f"{folder}sitemap.xml", f"{origin}/sitemap.xml"):
                if not self.scope.excludes(url):
                    self.read_sitemap(url, is_guess=True)

    def read_sitemap(self, url: str, referrer: str | None = None, *, is_guess: bool = False, nesting: int = 0) -> None:
        if not self.frontier.add_sitemap(url):
            return
        is_expected = not is_guess or self.hosts.site_files.was_read(url)
        try:
            if not self.hosts.allows(url):
                return
            content = self.hosts.download(url, MAX_SITEMAP_BYTES + 1, self._may_request_sitemap)
            if isinstance(content, bytes):
                self._add_entries(url, content, nesting)
                self.hosts.site_files.note_read(url)
            elif content in (404, 410) and referrer is not None:
                self.report_dead_link(Link(url, referrer=referrer), content)
            elif not is_guess or (is_expected and content not in (404, 410)):
                self._fail(url, f"the server answered {content}")
        except NotASitemap as error:
            if is_expected:
                self._fail(url, str(error))
        except (*REQUEST_ERRORS, BadSitemap) as error:
            self._fail(url, describe_failure(error))

    def _fail(self, sitemap: str, reason: str) -> None:
        self.fail(sitemap, f"cannot read this sitemap: {reason}. To do without it, add it to excludes")

    def _may_request_sitemap(self, url: str) -> bool:
        return self.scope.has_host_of(url) and self.hosts.allows(url)

    def _add_entries(self, sitemap: str, content: bytes, nesting: int) -> None:
        nested = []
        for entry in read_sitemap(content):
            if entry.is_sitemap:
                nested.append(entry.location)
            elif url := self.normalizer.normalize(entry.location, sitemap):
                self.add(Link(url, 0, sitemap))
        self._read_named_sitemaps(nested, sitemap, nesting + 1)

    def _read_named_sitemaps(self, locations: Iterable[str], referrer: str, nesting: int) -> None:
        for url in filter(None, (self.normalizer.normalize(location, referrer) for location in locations)):
            if not self.scope.has_host_of(url):
                self.frontier.leave_out(url, LeftOut.OUTSIDE)
            elif self.scope.excludes(url):
                self.frontier.leave_out(url, LeftOut.FILTERED)
            elif nesting > MAX_SITEMAP_NESTING:
                self.frontier.leave_out(url, f"the limit of {MAX_SITEMAP_NESTING} sitemap indexes in one another")
            elif self._pages >= self.limits.pages:
                self.frontier.leave_out(url, f"maxPages ({self.limits.pages:,})")
            else:
                self.read_sitemap(url, referrer, nesting=nesting)

    # Reports

    def report_dead_link(self, link: Link, status: int) -> None:
        self._dead_links += 1
        self.context.count("dead links")
        text = f"Dead link ({status}): {link.url}, in {link.referrer or 'the setting urls'}"
        if self._dead_links <= MAX_LISTED_DEAD_LINKS:
            self.context.warn(text)
            return
        if self._dead_links == MAX_LISTED_DEAD_LINKS + 1:
            self.context.warn("There are more dead links, which the log lists.")
        self.context.log.warning("%s", text)

    def report_left_out(self) -> bool:
        """Counts the URLs that were not requested. Returns whether a limit cut the crawl short."""
        is_cut_short = False
        for reason, count, example in self.frontier.left_out():
            if reason in list(LeftOut):
                self.context.count(reason, count)
                continue
            is_cut_short = True
            self.context.count("links beyond a limit", count)
            self.context.warn(
                f"The crawl stopped at {reason}, and left out {count:,} {'URL' if count == 1 else 'URLs'}, such as"
                f" {example[:200]}. No page is deleted for being unlinked until a crawl ends within its limits."
            )
        return is_cut_short
