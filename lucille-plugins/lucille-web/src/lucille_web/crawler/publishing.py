"""Tells the publisher what each URL holds. Each URL is one item, which remembers its page."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, NamedTuple

from lucille import Document, Publisher, to_json
from lucille_web.crawler.fetcher import Failed, Found, Outcome
from lucille_web.crawler.page import Page


class Memory(NamedTuple):
    """What an earlier crawl saw at a URL."""

    page: Page
    is_current: bool
    """Whether the index is still right if the page has not changed."""


@dataclass(frozen=True)
class PagePublisher:
    """Publishes, keeps or withdraws the document of a URL. One thread uses it."""

    publisher: Publisher
    create_id: Callable[[str], str]
    settings: str
    """The settings that shape a document or a page's record, so that a change of them makes every page new."""
    fetch: Callable[[str], Outcome]

    def recall(self, url: str) -> Memory | None:
        remembered = self.publisher.remembered(url)
        if remembered is None or not remembered.data:
            return None
        page = Page(**remembered.data)
        return Memory(page, remembered.version in (self._version(page, True), self._version(page, False)))

    def publish(self, url: str, page: Page, body: IO[bytes] | None) -> None:
        version = self._version(page, is_published=True)
        with self.publisher.item(url, version) as item:
            if not item.changed:
                return
            item.remember(vars(page))
            if body is not None:
                self._send(url, page, body)
            else:
                self._fetch_and_send(url)

    def withhold(self, url: str, page: Page) -> None:
        """Takes the page's document out of the index, and remembers the page for its links."""
        with self.publisher.item(url, self._version(page, is_published=False)) as item:
            if item.changed:
                item.remember(vars(page))

    def withdraw(self, url: str) -> None:
        """Takes the URL's document out of the index, if it has one."""
        if self.publisher.remembered(url) is not None:
            with self.publisher.item(url) as item:
                item.remember(None)

    def fail(self, url: str, reason: str) -> None:
        """Counts a failure, and keeps what the index has."""
        self.publisher.keep(url)
        self.publisher.reject(self.create_id(url), reason)

    def _fetch_and_send(self, url: str) -> None:
        """Publishes a page whose content is not at hand, such as a copy whose original has gone."""
        match self.fetch(url):
            case Found(page, body) if body is not None:
                with body:
                    if not page.noindex:
                        self._send(url, page, body)
            case Failed(reason):
                self.fail(url, reason)
            case _:
                self.fail(url, "it changed during the crawl")

    def _send(self, url: str, page: Page, body: IO[bytes]) -> None:
        body.seek(0)
        doc = Document(self.create_id(url), url=url, file_content=body.read())
        if page.content_type:
            doc["content_type"] = page.content_type
        self.publisher.publish(doc)

    def _version(self, page: Page, is_published: bool) -> str:
        return hashlib.sha256(to_json([self.settings, is_published, vars(page)])).hexdigest()[:32]
