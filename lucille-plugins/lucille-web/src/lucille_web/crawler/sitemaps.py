"""Reads a sitemap: XML, an index of other sitemaps or a list in plain text, each also as gzip."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from lucille import LucilleError

MAX_SITEMAP_BYTES = 64 * 2**20
"""The protocol allows 50 MiB."""

_SITEMAP_NAME = re.compile(r"sitemap[^/]*\.(?:xml|txt)(?:\.gz)?$", re.IGNORECASE)
_SITEMAP_ROOT = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)\b")


class BadSitemap(LucilleError):
    """A sitemap is damaged or too large, so some of its pages are not known."""


class NotASitemap(LucilleError):
    """The content is something else, such as the page that a site gives for every unknown URL."""


class Entry(NamedTuple):
    location: str
    is_sitemap: bool


def is_named_like_a_sitemap(url: str) -> bool:
    return _SITEMAP_NAME.search(url.partition("?")[0]) is not None


def read_sitemap(content: bytes) -> Iterator[Entry]:
    if content.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(io.BytesIO(content)) as unpacked:
                content = unpacked.read(MAX_SITEMAP_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise BadSitemap(f"it is a damaged gzip file: {error}") from None
    if len(content) > MAX_SITEMAP_BYTES:
        raise BadSitemap(f"it has over {MAX_SITEMAP_BYTES:,} bytes")
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()
    if content.startswith((b"http://", b"https://")):
        yield from (Entry(line.decode(errors="replace"), False) for line in io.BytesIO(content) if line.strip())
    elif _SITEMAP_ROOT.search(content, 0, 4096):
        yield from _read_xml(content)
    else:
        raise NotASitemap("it holds something else")


def _read_xml(content: bytes) -> Iterator[Entry]:
    try:
        for _, entry in etree.iterparse(io.BytesIO(content), tag=("{*}url", "{*}sitemap"), resolve_entities=False):
            if location := entry.findtext("{*}loc"):
                yield Entry(location, etree.QName(entry).localname == "sitemap")
            # The tree must not grow with the file.
            entry.clear()
            while (parent := entry.getparent()) is not None and entry.getprevious() is not None:
                del parent[0]
    except etree.XMLSyntaxError as error:
        raise BadSitemap(f"it is not well-formed XML: {error.msg}") from None
