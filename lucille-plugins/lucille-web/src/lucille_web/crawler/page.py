"""What the crawler knows of a page, and how it reads that from HTML."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from lxml import etree

from lucille_web.client import UnreadableBody
from lucille_web.crawler.urls import Normalizer
from lucille_web.html_encoding import declared_encoding, decode

_REFRESH = re.compile(r"""\s*\d(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)
_FIRST_TEXT = etree.XPath(
    "/descendant::text()[normalize-space()][not(ancestor::script or ancestor::style or ancestor::noscript"
    " or ancestor::template or ancestor::title or ancestor::nav or ancestor::footer)][1]"
)
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


@dataclass
class Page:
    """A page or a linked file, without its content. Sync keeps this, so that an unchanged page need not be read."""

    digest: str
    content_type: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    robots_header: list[str] = field(default_factory=list)
    """The directives of its `X-Robots-Tag` headers."""
    is_html: bool = False
    is_empty: bool = False
    noindex: bool = False
    canonical: str | None = None
    """The URL that it names as its own, or that it sends a browser on to."""
    links: list[str] = field(default_factory=list)
    """The links that may be followed."""


def header_directives(values: Iterable[str], agent: str) -> list[str]:
    """The directives in `X-Robots-Tag` headers that are for every crawler, or for this one."""
    directives = set()
    for value in values:
        is_for_us = True
        for part in value.lower().split(","):
            name, colon, rest = (piece.strip() for piece in part.partition(":"))
            if colon and name not in _DIRECTIVES_WITH_VALUES and " " not in name:
                is_for_us, name = name == agent, rest
            if is_for_us:
                directives.update(name.split())
    return sorted(directives)


def read_html(page: Page, content: bytes, url: str, normalizer: Normalizer, agent: str) -> None:
    """Adds to `page` what its markup says. `agent` is the crawler's name, as a robots `<meta>` would give it."""
    root = _parse(content, page.content_type)
    page.is_html, page.is_empty = True, root is None or not _FIRST_TEXT(root)
    if root is None:
        return
    base_element = root.find(".//base[@href]")
    base = (base_element is not None and normalizer.normalize(base_element.get("href", ""), url)) or url
    directives = set(page.robots_header)
    links: dict[str, None] = {}
    canonical = None
    for element in root.iter("a", "area", "frame", "iframe", "link", "meta"):
        if element.tag == "meta":
            value = element.get("content", "")
            if element.get("name", "").strip().lower() in ("robots", agent):
                directives.update(value.lower().replace(",", " ").split())
            elif element.get("http-equiv", "").lower() == "refresh" and (refresh := _REFRESH.match(value)):
                # Inside <noscript>, it leads to a page that asks for JavaScript.
                canonical = canonical if next(element.iterancestors("noscript"), None) is not None else refresh[1]
            continue
        target, relations = element.get("href") or element.get("src"), element.get("rel", "").lower().split()
        if not target or "nofollow" in relations:
            continue
        if element.tag != "link" or "next" in relations or "prev" in relations:
            links[target.partition("#")[0]] = None
        elif "canonical" in relations:
            canonical = canonical or target
    page.noindex = not directives.isdisjoint(("noindex", "none"))
    if canonical:
        page.canonical = normalizer.normalize(canonical, base)
    if directives.isdisjoint(("nofollow", "none")):
        page.links = list(dict.fromkeys(filter(None, (normalizer.normalize(link, base) for link in links))))


def _parse(content: bytes, content_type: str | None) -> etree._Element | None:
    # Only the links are wanted here. A page that is not valid text fails later, in the stage that reads it.
    text = decode(content, declared_encoding(content, content_type) or "utf-8", errors="replace")
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, collect_ids=False)
    root = etree.fromstring(text.encode(errors="replace"), parser) if text.strip() else None
    for error in parser.error_log.filter_from_fatals():
        raise UnreadableBody(f"its HTML cannot be read to the end: {error.message.strip()}")
    return root
