import gzip
import uuid
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from lucille import ConfigError, ConnectorError
from lucille_testing import attach_context, run_config
from lucille_testing.contracts import ConnectorContract
from lucille_testing.contracts.connector import RecordingPublisher
from lucille_testing.http_fakes import Response
from lucille_web import addresses, rss_connector
from lucille_web.rss_connector import RSSConnector


def feed(*items, built=""):
    body = "".join(f"<item>{item if '<' in item else f'<guid>{item}</guid>'}</item>" for item in items)
    return f"<rss><channel><lastBuildDate>{built}</lastBuildDate>{body}</channel></rss>".encode()


@pytest.fixture
def read(server, monkeypatch):
    """Runs the connector on a server that gives these answers in turn. Time passes only in `publisher.sleep`."""

    def read(*answers, **settings):
        answers = iter(Response(200, answer) if isinstance(answer, bytes) else answer for answer in answers)
        server.answer = lambda request: next(answers)
        publisher = RecordingPublisher()
        monkeypatch.setattr(rss_connector, "time", SimpleNamespace(monotonic=lambda: publisher.slept))
        attach_context(RSSConnector.from_config({"rssURL": server.url, **settings})).execute(publisher)
        return publisher

    return read


class TestRSSConnector(ConnectorContract):
    lists_everything = False
    uses_prefix = False

    @pytest.fixture
    def connector(self, server):
        server.answer = lambda request: Response(200, feed("a", "b"))
        return RSSConnector(rss_url=server.url)

    @pytest.fixture
    def expected_ids(self):
        return ["a", "b"]


def test_a_feed_whose_pages_are_fetched_and_scraped(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    item = f"<guid>a</guid><link>{server.url}/a</link><pubDate>Tue, 05 Mar 2024 10:30:00 +0100</pubDate>"
    (path := tmp_path / "my feed.xml").write_bytes(feed(item))
    server.answer = lambda request: Response(200, b"<h1>Tides</h1>")
    scrape = {"byteArrayField": "page", "destinationFields": {"h1": {"type": "text", "selector": "h1"}}}
    stages = [{"class": "FetchUri", "source": "link", "dest": "page"}, {"class": "ApplyJSoup", **scrape}]
    connector = {"class": "com.kmwllc.lucille.connector.RSSConnector", "pipeline": "p", "rssURL": path.as_uri()}
    (doc,) = run_config({"connectors": [connector], "pipelines": [{"name": "p", "stages": stages}]}).indexed
    assert (doc.id, doc["h1"], doc["pubDate"]) == ("a", "Tides", "2024-03-05T09:30:00Z")


def test_redirects_and_gzip(read):
    packed = Response(200, gzip.compress(feed("a")), {"Content-Encoding": "gzip"})
    assert read(Response(301, b"", {"Location": "/new"}), packed).ids == ["a"]


def test_ids(read, caplog):
    first, second = read(feed("a", "<title>T</title>"), docIdPrefix="p-").ids
    assert (first, uuid.UUID(second).version) == ("a", 5)
    assert "docIdPrefix is ignored" in caplog.text
    again, other = read(feed("<title>T</title>", "<title>U</title>")).ids
    assert second == again != other
    assert uuid.UUID(read(feed("a"), useGuidForDocID="false").ids[0]).version == 4


def test_the_cutoff_keeps_recent_and_undated_items(read, caplog):
    now = datetime.now(UTC)
    dates = {"old": now - timedelta(days=3), "new": now - timedelta(days=1), "odd": "soon", "none": ""}
    items = [f"<guid>{guid}</guid><pubDate>{date}</pubDate>" for guid, date in dates.items()]
    published = read(feed(*items), pubDateCutoff="2d").published
    assert [(doc.id, "pubDate" in doc) for doc in published] == [("new", True), ("odd", False), ("none", False)]
    assert 'cannot read the date "soon"' in caplog.text
    assert published[1]["pubDateText"] == "soon"


def test_a_busy_server_is_waited_for_and_its_charset_used(read):
    latin = Response(200, feed("café").decode().encode("latin-1"), {"Content-Type": "text/xml; charset=ISO-8859-1"})
    publisher = read(Response(503, b"", {"Retry-After": "30"}), latin)
    assert (publisher.ids, publisher.slept) == (["café"], 30)
    mislabelled = Response(200, feed("café"), latin.headers)
    assert read(mislabelled, ignoreHeaderCharset=True).ids == ["café"]


def test_refreshing_publishes_only_new_and_edited_items(read, server):
    edited = "<guid>a</guid><title>Edited</title>"
    answers = [feed("a", "b"), feed("a", "b", built="later"), feed(), Response(403), b"<rss>", feed(edited, "b", "c")]
    publisher = read(*answers, runDuration="45m", refreshIncrement="10m")
    assert publisher.ids == ["a", "b", "a", "c"]
    assert (len(server.requests), publisher.slept) == (6, 3000)


@pytest.mark.parametrize(("answer", "reason"), [(Response(404), "404 Not Found"), (feed("a")[:-9], "well-formed")])
def test_a_failed_first_fetch_aborts_without_showing_secrets(read, server, answer, reason):
    url = server.url.replace("//", "//ann:hunter2@") + "/feed?token=hunter2"
    with pytest.raises(ConnectorError, match=f"{server.url}/feed: .*{reason}"):
        read(answer, rssURL=url, runDuration="1h", refreshIncrement="1m")


def test_a_feed_has_a_size_limit(read, monkeypatch):
    monkeypatch.setattr(rss_connector, "MAX_FEED_BYTES", 20)
    with pytest.raises(ConnectorError, match="over 20 bytes"):
        read(feed("a"))


def test_the_address_check_applies(read, server, monkeypatch):
    def refuse(host, port, allowed):
        raise addresses.RefusedAddress(f"{host} is not in {allowed[0]}")

    monkeypatch.setattr(addresses, "resolve", refuse)
    with pytest.raises(ConnectorError, match=r"127\.0\.0\.1 is not in 203\.0\.113\.0/24"):
        read(feed("a"), allowedAddresses=["203.0.113.0/24"])
    assert not server.requests


@pytest.mark.parametrize("settings", [{"rssURL": "feed.xml"}, {"runDuration": "1h"}, {"refreshIncrement": "1m"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        RSSConnector.from_config({"rssURL": "file:feed.xml", **settings})
