"""Remembers which robots.txt files and sitemaps an earlier crawl could read."""

from lucille import Publisher


class SiteFiles:
    """Tells a file that a site never had from one that has become unreadable. Any thread may call it.

    Many servers answer 403, or send their home page, for a file that they do not have. That is no failure, unless the
    file was there before: the crawl would then miss the pages that it led to, and delete them.
    """

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher

    def note_read(self, url: str) -> None:
        with self._publisher.item(_key(url), "read") as item:
            if item.changed:
                item.remember(True)

    def was_read(self, url: str) -> bool:
        remembered = self._publisher.remembered(_key(url))
        return remembered is not None and bool(remembered.data)


def _key(url: str) -> str:
    """The item's key, which differs from that of a page at the same URL."""
    return f"site file {url}"
