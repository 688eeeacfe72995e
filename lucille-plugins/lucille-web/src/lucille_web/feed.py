"""Reads the items of an RSS or Atom feed.

It does not use feedparser, which changes values: `tests/test_feed.py` has the cases.
"""

import html
from collections import defaultdict
from typing import Any

from lxml import etree
from w3lib.encoding import http_content_type_encoding, read_bom

from lucille import ConnectorError
from lucille.java import trim

Element = etree._Element

_PREFIXES = {"http://purl.org/dc/elements/1.1/": "dc:", "http://purl.org/rss/1.0/modules/content/": "content:"}
_ALTERNATE = ("alternate", "http://www.iana.org/assignments/relation/alternate")


def read_items(feed: bytes, content_type: str | None = None) -> list[dict[str, Any]]:
    """The fields of each item, in the feed's order. `pubDate` is still the feed's own text."""
    # A byte-order mark outranks the HTTP header, which outranks the XML declaration (RFC 7303).
    encoding = None if read_bom(feed)[0] else http_content_type_encoding(content_type)
    try:
        # Many servers send blank lines before the XML declaration.
        content = feed.decode(encoding).lstrip().encode() if encoding else feed.lstrip()
        parser = etree.XMLParser(encoding=encoding and "utf-8", resolve_entities="internal", remove_comments=True)
        root = etree.fromstring(content, parser)
    except UnicodeError:
        raise ConnectorError(f"it is not {encoding}, as its Content-Type says. Set ignoreHeaderCharset") from None
    except etree.XMLSyntaxError as error:
        raise ConnectorError(f"it is not well-formed XML: {error.msg}") from None
    if (kind := etree.QName(root).localname) not in ("rss", "RDF", "feed"):
        raise ConnectorError(f"it is not an RSS or Atom feed: its root element is <{kind}>")
    return [_fields(item) for item in root.xpath("(.|*)/*[local-name() = 'item' or local-name() = 'entry']")]


def _fields(item: Element) -> dict[str, Any]:
    children: defaultdict[str, list[Element]] = defaultdict(list)
    prefixes = {**_PREFIXES, etree.QName(item).namespace or "": ""}
    for child in item.iterchildren("*"):
        name = etree.QName(child)
        if (prefix := prefixes.get(name.namespace or "")) is not None:
            children[prefix + name.localname].append(child)

    def text(*names: str) -> str | None:
        return next(filter(None, (_text(child) for name in names for child in reversed(children[name]))), None)

    def texts(name: str, attribute: str) -> list[str]:
        return [value for child in children[name] if (value := _text(child) or trim(child.get(attribute, "")))]

    links = children["link"]
    children["link"] = [link for link in links if link.get("rel", "alternate") in _ALTERNATE]
    # An entry may link to the same thing in several formats. The web page is the one that a reader wants.
    children["link"].sort(key=lambda link: "html" in link.get("type", "html"))
    children["enclosure"] += [link for link in links if link.get("rel") == "enclosure"]
    children["author"] = [next(author.iterchildren("{*}name"), author) for author in children["author"]]
    permanent = children["guid"][-1].get("isPermaLink") if children["guid"] else None
    authors = [person for author in children["author"] if (person := _text(author))]
    authors = authors or [person for creator in children["dc:creator"] if (person := _text(creator))]
    fields = {
        "author": authors if len(authors) > 1 else next(iter(authors), None),
        "categories": texts("category", "term") or None,
        "comments": text("comments"),
        "content": text("content", "content:encoded"),
        "description": text("description", "summary", "dc:description"),
        "enclosures": [_enclosure(child) for child in children["enclosure"]] or None,
        "guid": text("guid", "id", "dc:identifier"),
        "isPermaLink": None if permanent is None else trim(permanent).lower() == "true",
        "link": next(reversed(texts("link", "href")), None),
        "title": text("title", "dc:title"),
        "pubDate": text("pubDate", "published", "updated", "dc:date"),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _text(element: Element) -> str:
    """An element's text or, where it holds markup as Atom's XHTML content does, that markup."""
    if not len(element):
        return trim(element.text or "")
    markup = (etree.tostring(child, encoding="unicode") for child in element)
    return trim(html.escape(element.text or "", quote=False) + "".join(markup))


def _enclosure(element: Element) -> dict[str, Any]:
    attributes = {"type": element.get("type"), "url": element.get("url", element.get("href"))}
    enclosure: dict[str, Any] = {name: value for name, value in attributes.items() if value is not None}
    if (length := trim(element.get("length", ""))).isdecimal() and len(length) < 19:
        enclosure["length"] = int(length)
    return enclosure
