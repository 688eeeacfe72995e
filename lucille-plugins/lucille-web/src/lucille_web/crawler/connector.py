"""The WebCrawler connector and its settings."""

from contextlib import closing
from datetime import timedelta
from importlib.metadata import version

import httpx
from pydantic import SecretStr

from lucille import ConfigError, Connector, Publisher, Settings, setting, to_json
from lucille.java import Pattern
from lucille_web.client import MakesRequests, basic_authorization, check_headers
from lucille_web.crawler.crawl import Crawl
from lucille_web.crawler.discovery import Limits
from lucille_web.crawler.fetcher import Fetcher
from lucille_web.crawler.frontier import Frontier
from lucille_web.crawler.hosts import Hosts, Manners
from lucille_web.crawler.publishing import PagePublisher
from lucille_web.crawler.scope import Scope, with_slash_if_folder
from lucille_web.crawler.sitemaps import is_named_like_a_sitemap
from lucille_web.crawler.urls import Normalizer, folder_of, origin_of
from lucille_web.retries import Retries

MAX_PARALLEL_HOSTS = 8

DOCUMENT_TYPES = [
    "text/*",
    "application/xhtml+xml",
    "application/pdf",
    "application/vnd.openxmlformats-officedocument.*",
    "application/vnd.oasis.opendocument.*",
]


class Credentials(Settings):
    """What to send to one site, and to no other."""

    site: str | None = None
    """The site, such as `https://wiki.example.com`. It may be left out if all `urls` are on one site."""
    username: str | None = None
    """The user for HTTP basic authentication."""
    password: SecretStr | None = None
    """That user's password."""
    headers: dict[str, SecretStr] = {}
    """Headers to send, such as `Authorization` or `Cookie`."""

    def __post_init__(self) -> None:
        if (self.username is None) != (self.password is None):
            raise ConfigError("needs both username and password, or neither")
        check_headers(self.headers)

    def as_headers(self) -> dict[str, str]:
        if self.username is None or self.password is None:
            return check_headers(self.headers)
        return check_headers(self.headers) | basic_authorization(self.username, self.password.get_secret_value())


class WebCrawler(MakesRequests, Connector):
    """Crawls a website, and publishes each page and linked file once, with `url`, `file_content` and `content_type`.

    It follows links and sitemaps, on the hosts of `urls` and below their folders. It obeys robots.txt, `noindex` and
    `nofollow`, and runs no JavaScript. A document's id is its URL. Under `sync`, an unchanged page is not downloaded
    again, and a page that is gone is deleted; one that cannot be fetched counts as a failure, and stays.

    Example:
        { name: site, class: WebCrawler, pipeline: main, urls: ["https://example.com/docs/"], sync {} }
    """

    urls: list[str] = setting(min_length=1)
    """The pages or sitemaps to start from."""
    allowed_prefixes: list[str] = []
    """The starts of other URLs that may be crawled too, such as `https://files.example.com/manuals/`."""
    includes: list[Pattern] = []
    """If given, a link is followed only if one of these regexes is found in its URL."""
    excludes: list[Pattern] = []
    """A link is not followed if one of these regexes is found in its URL."""
    ignore_parameters: list[str] = []
    """Query parameters to remove from URLs, such as `sort` or `ref_*`, besides the well-known tracking ones."""
    content_types: list[str] = DOCUMENT_TYPES
    """The media types to publish, with `*` for any text. CSS and JavaScript count only if they are named in full."""
    sitemaps: list[str] = []
    """Sitemaps to read, besides those that are found."""
    find_sitemaps: bool = True
    """Whether to read the sitemaps that robots.txt names, and `sitemap.xml` at the top and in each seed's folder."""
    max_depth: int = setting(50, ge=0)
    """How many links a page may be away from a seed or a sitemap's entry."""
    max_pages: int = setting(100_000, ge=1)
    """How many URLs to request, not counting those that a redirect leads to."""
    max_query_variants: int = setting(5_000, ge=1)
    """How many linked URLs may differ in their query alone. It ends calendars and faceted searches."""
    max_size: int = setting(100 * 2**20, ge=1)
    """The bytes that a page or a file may have. A larger one fails."""
    credentials: list[Credentials] = []
    """Passwords and headers, each for one site."""
    user_agent: str = setting(f"Lucille/{version('lucille-web')} (search indexer)", pattern=r"^[\w-][ -~]*$")
    """The `User-Agent` header. Its first word is the name that robots.txt and `<meta>` tags can address."""
    obey_robots: bool = True
    """False leaves robots.txt unread, for a site of your own. `noindex` and `nofollow` still hold."""
    concurrency: int = setting(4, ge=1, le=64, tuning=True)
    """The most requests at a time to one host. There are fewer while it is slow or busy."""
    delay: timedelta = setting(timedelta(0), tuning=True)
    """The least pause between requests to one host. With a pause, or a `Crawl-delay`, they go one at a time."""
    timeout: timedelta = setting(timedelta(seconds=30), gt=timedelta(0), tuning=True)
    """How long a server may take to accept a connection, or stay silent."""
    max_retries: int = setting(2, ge=0, tuning=True)
    """How often to try again after no response, or a status of 408, 429 or 5xx."""
    max_wait: timedelta = setting(timedelta(minutes=5), tuning=True)
    """The longest `Retry-After` or `Crawl-delay` to wait for. The pages of a host that asks for more fail."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._normalizer = Normalizer(self.ignore_parameters)
        self._seeds = self._normalized(self.urls, "urls")
        self._prefixes = self._normalized(self.allowed_prefixes, "allowedPrefixes")
        self._sitemaps = self._normalized(self.sitemaps, "sitemaps")
        self._headers_by_origin = self._collect_credentials()

    def _normalized(self, urls: list[str], key: str) -> list[str]:
        normalized = []
        for position, url in enumerate(urls):
            if (valid := self._normalizer.normalize(url)) is None:
                raise ConfigError("must be a URL that starts with http:// or https://", at=(key, position))
            normalized.append(valid)
        return normalized

    def _collect_credentials(self) -> dict[str, dict[str, str]]:
        collected: dict[str, dict[str, str]] = {}
        for written, seed in zip(self.urls, self._seeds, strict=True):
            if (url := httpx.URL(written.strip())).userinfo:
                collected[origin_of(seed)] = basic_authorization(url.username, url.password)
        for position, credentials in enumerate(self.credentials):
            sites = self._seeds if credentials.site is None else [self._normalizer.normalize(credentials.site)]
            origins = {origin_of(site) for site in sites if site is not None}
            if len(origins) != 1:
                raise ConfigError(
                    "must name the site that they are for, such as https://wiki.example.com",
                    at=("credentials", position, "site"),
                )
            collected.setdefault(origins.pop(), {}).update(credentials.as_headers())
        return collected

    def create_client(self) -> httpx.Client:
        return self.checked_client(httpx.Timeout(self.timeout.total_seconds()))

    def execute(self, publisher: Publisher) -> None:
        retries = Retries(count=self.max_retries, longest_retry_after=self.max_wait.total_seconds())
        manners = Manners(self.user_agent, self.obey_robots, self.concurrency, self.delay.total_seconds(), retries)
        with (
            self.create_client() as client,
            closing(Hosts(client, manners, self._headers_by_origin, publisher)) as hosts,
            closing(Frontier()) as frontier,
        ):
            self._crawl(hosts, frontier, publisher)

    def _crawl(self, hosts: Hosts, frontier: Frontier, publisher: Publisher) -> None:
        agent = self.user_agent.replace("/", " ").split()[0].lower()
        fetcher = Fetcher(hosts, self._normalizer, agent, [each.lower() for each in self.content_types], self.max_size)
        settings = to_json([self.doc_id_prefix, self.ignore_parameters, self.content_types, agent]).decode()
        pages = PagePublisher(publisher, self.create_doc_id, settings, fetcher.fetch)
        seeds = [with_slash_if_folder(url, hosts) for url in self._seeds]
        prefixes = [*map(folder_of, seeds), *self._prefixes]
        scope = Scope(prefixes, self.includes, self.excludes)
        limits = Limits(self.max_depth, self.max_pages, self.max_query_variants)
        Crawl(frontier, scope, limits, fetcher, pages, self.context).run(
            [url for url in seeds if not is_named_like_a_sitemap(url)],
            [*filter(is_named_like_a_sitemap, seeds), *self._sitemaps],
            finds_sitemaps=self.find_sitemaps,
            threads=self.concurrency * min(len(set(map(origin_of, prefixes))), MAX_PARALLEL_HOSTS),
        )
