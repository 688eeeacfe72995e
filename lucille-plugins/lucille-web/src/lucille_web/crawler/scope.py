"""Which URLs belong to a crawl."""

from collections.abc import Iterable, Sequence

from lucille import ConnectorError
from lucille.java import Pattern
from lucille_web.client import describe_failure, redirect_target
from lucille_web.crawler.hosts import REQUEST_ERRORS, Hosts
from lucille_web.crawler.sitemaps import is_named_like_a_sitemap
from lucille_web.crawler.urls import origin_of


class Scope:
    """The URLs that start with one of the prefixes and pass the patterns. An `http` prefix covers `https` too."""

    def __init__(self, prefixes: Iterable[str], includes: Sequence[Pattern], excludes: Sequence[Pattern]) -> None:
        self._prefixes = tuple(each for prefix in prefixes for each in _with_https(prefix))
        self._includes = includes
        self._excludes = excludes
        self._origins = {origin_of(prefix) for prefix in self._prefixes}

    def covers(self, url: str) -> bool:
        """Whether it is below a prefix, or is that folder written without its last slash."""
        return url.startswith(self._prefixes) or f"{url}/" in self._prefixes

    def has_host_of(self, url: str) -> bool:
        return origin_of(url) in self._origins

    def excludes(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._excludes)

    def filters_out(self, url: str) -> bool:
        if self.excludes(url):
            return True
        return bool(self._includes) and not any(pattern.search(url) for pattern in self._includes)


def with_slash_if_folder(seed: str, hosts: Hosts) -> str:
    """Adds the slash to a seed such as `/docs` if the server redirects into that folder, so that the crawl stays there.

    Raises ConnectorError if the server cannot be asked, as the crawl's scope is then unknown.
    """
    if seed.endswith(("/", ".html", ".htm")) or "?" in seed or is_named_like_a_sitemap(seed):
        return seed
    location: str | None = seed
    try:
        for spelling in _with_https(seed):
            if location == spelling and hosts.allows(spelling):
                location = hosts.request(spelling, redirect_target)
    except REQUEST_ERRORS as error:
        raise ConnectorError(f"cannot fetch {seed}: {describe_failure(error)}") from None
    return f"{seed}/" if location and location.startswith(_with_https(f"{seed}/")) else seed


def _with_https(url: str) -> tuple[str, ...]:
    return (url, f"https{url.removeprefix('http')}") if url.startswith("http:") else (url,)
