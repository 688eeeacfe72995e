import io

import feedparser
import pytest

from lucille import ConnectorError
from lucille.java import format_instant
from lucille_web.feed import read_items
from lucille_web.feed_dates import parse_date

RSS = """<?xml version="1.0" encoding="{}"?>
<rss xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:content="http://purl.org/rss/1.0/modules/content/"
     xmlns:media="http://search.yahoo.com/mrss/"><channel><title>News</title>
  <item>
    <title> 東京 &amp; more </title><media:title>Photo</media:title><dc:title>Fallback</dc:title>
    <link>https://news.example/1</link><guid isPermaLink="false">n1</guid><dc:creator>Ann</dc:creator>
    <category>Sea</category><comments>https://news.example/1#c</comments>
    <description>&lt;script&gt;x&lt;/script&gt;</description><content:encoded><![CDATA[<p>Hi</p>]]></content:encoded>
    <enclosure url="a.mp3" type="audio/mpeg" length="12"/><enclosure url="b.mp3" type="audio/mpeg" length=""/>
    <pubDate>Tue, 05 Mar 2024 09:30:00 GMT</pubDate>
  </item>
  <item><guid>https://news.example/2</guid><description/></item>
</channel></rss>"""


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "Shift_JIS"])
def test_rss(encoding):
    first, second = read_items(RSS.format(encoding).encode(encoding))
    assert list(first.items()) == [
        ("author", "Ann"),
        ("categories", ["Sea"]),
        ("comments", "https://news.example/1#c"),
        ("content", "<p>Hi</p>"),
        ("description", "<script>x</script>"),
        ("enclosures", [{"type": "audio/mpeg", "url": "a.mp3", "length": 12}, {"type": "audio/mpeg", "url": "b.mp3"}]),
        ("guid", "n1"),
        ("isPermaLink", False),
        ("link", "https://news.example/1"),
        ("title", "東京 & more"),
        ("pubDate", "Tue, 05 Mar 2024 09:30:00 GMT"),
    ]
    assert second == {"guid": "https://news.example/2"}


def test_atom():
    feed = b"""\n <?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom"><entry><id>urn:1</id>
      <author><email>a@news.example</email><name>Ann</name></author><category term="a"/><category term="b"/>
      <link href="/first"/><link href="/last"/><summary>Short</summary><updated>2024-03-06</updated>
      <published>2024-03-05</published><source><title>Elsewhere</title></source>
      <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">a <b>b</b></div></content></entry></feed>"""
    assert read_items(feed) == [
        {
            "author": "Ann",
            "categories": ["a", "b"],
            "content": '<div xmlns="http://www.w3.org/1999/xhtml">a <b>b</b></div>',
            "description": "Short",
            "guid": "urn:1",
            "link": "/last",
            "pubDate": "2024-03-05",
        }
    ]


def test_every_author_arrives():
    feed = b"<rss><channel><item><author>Ann</author><author/><author>Bob</author></item></channel></rss>"
    assert read_items(feed) == [{"author": ["Ann", "Bob"]}]


def test_the_link_of_an_entry_is_its_alternate_page():
    links = """<link rel="alternate" type="text/html" href="/post"/><link type="application/pdf" href="/post.pdf"/>
      <link rel="replies" href="/comments"/><link rel="enclosure" href="/a.mp3" length="3"/>"""
    entries = f'<entry>{links}</entry><entry><id>2</id><link rel="edit" href="/edit"/></entry>'
    assert read_items(f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'.encode()) == [
        {"link": "/post", "enclosures": [{"url": "/a.mp3", "length": 3}]},
        {"guid": "2"},
    ]


@pytest.mark.parametrize(
    ("declared", "encoding", "header"),
    [("UTF-8", "shift_jis", "Shift_JIS"), ("ISO-8859-1", "utf-8", "utf-8"), ("UTF-16", "utf-16", "ISO-8859-1")],
)
def test_a_mark_outranks_the_header_which_outranks_the_declaration(declared, encoding, header):
    assert read_items(RSS.format(declared).encode(encoding), f"text/xml; charset={header}")[0]["title"] == "東京 & more"


@pytest.mark.parametrize(
    ("item", "ours", "theirs", "right"),
    [
        ("<guid>n1</guid>", "link", "link", None),
        ("<link>http://a.test/?a&amp;copy;=2</link>", "link", "link", "http://a.test/?a&copy;=2"),
        ("<m:description>Photo</m:description><description>Story</description>", "description", "summary", "Story"),
        ("<description>Story</description><m:description>Photo</m:description>", "content", "content", None),
    ],
    ids=["invents a link", "rewrites a link", "takes a caption for the description", "takes it for the content"],
)
def test_why_feedparser_is_not_used(item, ours, theirs, right):
    feed = f'<rss version="2.0" xmlns:m="http://search.yahoo.com/mrss/"><channel><item>{item}</item></channel></rss>'
    parsed = feedparser.parse(io.BytesIO(feed.encode()), sanitize_html=False, resolve_relative_uris=False)
    assert read_items(feed.encode())[0].get(ours) == right
    assert not parsed.bozo
    assert parsed.entries[0][theirs] != right


def test_rss_1():
    feed = b"""<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
      xmlns:dc="http://purl.org/dc/elements/1.1/"><item><title>T</title><dc:identifier>i</dc:identifier></item></r:RDF>"""
    assert read_items(feed) == [{"guid": "i", "title": "T"}]


@pytest.mark.parametrize(
    ("feed", "reason"), [(b"", "well-formed"), (b"<rss><channel><item>", "line 1"), (b"<html/>", "<html>")]
)
def test_what_is_no_feed_is_an_error(feed, reason):
    with pytest.raises(ConnectorError, match=reason):
        read_items(feed)


def test_entities_neither_explode_nor_read_files(tmp_path):
    (private := tmp_path / "private.txt").write_text("private")
    bomb = '<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (bomb, f'<!ENTITY e9 SYSTEM "{private.as_uri()}">'):
        with pytest.raises(ConnectorError):
            read_items(f"<!DOCTYPE rss [{entities}]><rss><item><title>&e9;</title></item></rss>".encode())


@pytest.mark.parametrize(
    "text",
    [
        "Tue, 05 Mar 2024 21:30:00 GMT",
        "Tuesday, 5 March 2024 16:30 EST",
        "05 Mar 24 22:30:00 +01:00",
        "Tue, 05 Mar 2024 22:30:00 CET",
        "Tue, 05 Mar 2024 23:30:00 GMT+2",
        "Tue, 05 Mar 2024 9:30 PM",
        "Tue, 05 Mar 2024 21:30:00",
        "2024-03-05T22:30:00+01:00",
        "2024-03-05t21:30:00.000z",
        "2024-03-05 21:30:00",
    ],
)
def test_dates(text):
    assert format_instant(parse_date(text)) == "2024-03-05T21:30:00Z"


@pytest.mark.parametrize("text", ["yesterday", "03/05/2024", "Tue, 05 Mar 2024 21:30:00 IST", "31 Feb 2024 10:00"])
def test_an_unclear_date_is_not_guessed(text):
    assert parse_date(text) is None
