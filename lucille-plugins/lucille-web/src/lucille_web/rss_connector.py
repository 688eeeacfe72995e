"""The RSSConnector."""

import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from lucille import ConfigError, Connector, ConnectorError, Document, Publisher, setting, to_json
from lucille.java import format_instant
from lucille.system import path_from_uri_path
from lucille_web.client import FETCH_ERRORS, MakesRequests, get, parse_url, read_body
from lucille_web.feed import read_items
from lucille_web.feed_dates import parse_date
from lucille_web.retries import BadStatus, Retries

MAX_FEED_BYTES = 64 * 2**20
TIMEOUT_SECONDS = 25
RETRIES = Retries()


class RSSConnector(MakesRequests, Connector):
    """Publishes the items of an RSS or Atom feed, once or again and again.

    A document has those of `author`, `categories`, `comments`, `content`, `description`, `enclosures`, `guid`,
    `isPermaLink`, `link`, `title` and `pubDate` that its item has. `docIdPrefix` is not applied to ids. A feed shows
    only its latest items, so `sync` never deletes those that have left it.

    A request is retried three times. The run fails if the first fetch still does; a later one is tried again at the
    next refresh. A date that cannot be read is left out of `pubDate`, kept in `pubDateText`, and counted. A feed may
    have 64 MiB. Link-local and cloud-metadata addresses are refused, unless `allowedAddresses` lists them.

    Example:
        { class: RSSConnector, pipeline: news, rssURL: "https://example.com/feed.xml", pubDateCutoff: 7d }
    """

    rss_url: str = setting(key="rssURL")
    """The feed's `http`, `https` or `file` URL."""
    use_guid_for_doc_id: bool = setting(True, key="useGuidForDocID")
    """Whether an item's guid is its id. If not, the id is a random UUID. An item without a guid gets a UUID made
    from its values."""
    pub_date_cutoff: timedelta | None = None
    """Leaves out items that are older than this. Undated items are published."""
    run_duration: timedelta | None = None
    """How long to go on fetching the feed, publishing new and edited items. Needs `refreshIncrement`."""
    refresh_increment: timedelta | None = None
    """How long to wait between fetches. Needs `runDuration`."""
    ignore_header_charset: bool = False
    """Reads the feed in the encoding that it declares itself, for a server whose `Content-Type` names the wrong one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.run_duration is None) != (self.refresh_increment is None):
            raise ConfigError("give runDuration and refreshIncrement together, or neither")
        try:
            is_file = self.rss_url.lower().startswith("file:")
            self._feed = Path(path_from_uri_path(urlsplit(self.rss_url).path)) if is_file else parse_url(self.rss_url)
        except (httpx.InvalidURL, ValueError) as error:
            raise ConfigError(f"must be an http, https or file URL: {error}", at="rssURL") from None

    def create_client(self) -> httpx.Client:
        return self.checked_client(httpx.Timeout(TIMEOUT_SECONDS))

    def execute(self, publisher: Publisher) -> None:
        if self.doc_id_prefix:
            self.context.log.warning("docIdPrefix is ignored: the id of a feed's item is its guid")
        started = time.monotonic()
        with self.create_client() as client:
            seen = self._publish(publisher, self._fetch(client, publisher), seen=set())
            if self.run_duration is None or self.refresh_increment is None:
                return
            while time.monotonic() - started <= self.run_duration.total_seconds():
                publisher.sleep(self.refresh_increment.total_seconds())
                try:
                    items = self._fetch(client, publisher)
                except ConnectorError as error:
                    self.context.log.warning("%s. Trying again at the next refresh", error)
                    self.context.count("failed refreshes")
                else:
                    seen = self._publish(publisher, items, seen) or seen

    def _fetch(self, client: httpx.Client, publisher: Publisher) -> list[dict[str, Any]]:
        try:
            feed, content_type = RETRIES.call(lambda: self._read(client, MAX_FEED_BYTES + 1), publisher.sleep)
            if len(feed) > MAX_FEED_BYTES:
                raise ConnectorError(f"it has over {MAX_FEED_BYTES:,} bytes")
            return read_items(feed, None if self.ignore_header_charset else content_type)
        except (*FETCH_ERRORS, OSError, ConnectorError) as error:
            # A private feed has its password or its token in the URL.
            shown = self._feed if isinstance(self._feed, Path) else self._feed.copy_with(userinfo=b"", query=None)
            raise ConnectorError(f"cannot read the feed {shown}: {error}") from None

    def _read(self, client: httpx.Client, size: int) -> tuple[bytes, str | None]:
        """The feed's bytes, and its `Content-Type` header."""
        if isinstance(self._feed, Path):
            with self._feed.open("rb") as file:
                return file.read(size), None
        with get(client, self._feed) as response:
            if not response.is_success:
                raise BadStatus(response)
            return read_body(response, size), response.headers.get("Content-Type")

    def _publish(self, publisher: Publisher, items: list[dict[str, Any]], seen: set[bytes]) -> set[bytes]:
        """Publishes the items that are not in `seen`, and returns what to pass as `seen` the next time."""
        contents = [to_json(item) for item in items]
        for item, content in zip(items, contents, strict=True):
            if content not in seen and (doc := self._document(item)):
                publisher.publish(doc)
        return set(contents)

    def _document(self, item: dict[str, Any]) -> Document | None:
        log, label = self.context.log, item.get("guid") or item.get("title", "")
        written = item.pop("pubDate", None)
        if published := written and parse_date(written):
            if self.pub_date_cutoff is not None and datetime.now(UTC) - published > self.pub_date_cutoff:
                self.context.count("items before pubDateCutoff")
                return None
            item["pubDate"] = format_instant(published)
        elif written:
            log.warning('item "%s" is published without pubDate: cannot read the date "%s"', label, written)
            item["pubDateText"] = written
            self.context.count("unreadable dates")
        elif self.pub_date_cutoff is not None:
            log.warning('item "%s" has no date, so pubDateCutoff does not apply to it', label)
        if self.use_guid_for_doc_id:
            if "guid" in item:
                return Document(item["guid"], item)
            # With a random id, each run would add the item to the index again.
            return Document(str(uuid.uuid5(uuid.NAMESPACE_URL, to_json(item).decode())), item)
        return Document(str(uuid.uuid4()), item)
