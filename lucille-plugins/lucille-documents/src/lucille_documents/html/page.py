"""Parses a page, and reads its metadata and its content."""

import re

import lxml.html
from lxml import etree

from lucille import StageError
from lucille_documents import markdown, text
from lucille_documents.html import article, navigation
from lucille_documents.html.writer import write_blocks
from lucille_documents.reading import File, Reading, parse_date

Element = etree._Element

_DECLARATION = re.compile(rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_NEVER_SHOWN = ("script", "style", "template", "svg", "iframe", "select", "textarea", "datalist", "head", "title")
_HIDDEN = re.compile(r"display\s*:\s*none")


def read_html(file: File, encoding: str) -> Reading:
    root = parse(text.decode(file.content, file.charset or _declared_encoding(file.content), encoding))
    about = {
        (meta.get("name") or meta.get("property") or "").lower(): meta.get("content") for meta in root.iter("meta")
    }
    title = root.findtext("head/title") or about.get("og:title") or ""
    article_lines = article.main_text(root) if article.is_among_clutter(root) else []
    _remove_unseen(root)
    blocks = write_blocks(navigation.own_content(root))
    return Reading(
        [markdown.join(article.select(blocks, article_lines, title) if article_lines else blocks)],
        title,
        about.get("author"),
        parse_date(about.get("article:published_time")),
        parse_date(about.get("article:modified_time")),
    )


def read_fragment(html: str) -> str:
    """All that the HTML shows, for where it has no navigation, as in a mail."""
    root = parse(html)
    _remove_unseen(root)
    return markdown.join(write_blocks(root))


def parse(html: str) -> Element:
    """Raises StageError where the parser would leave out the rest of the text."""
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # A browser shows what follows these tags, but the parser may drop it.
    html = re.sub(r"</(?:body|html)\s*>", "", html, flags=re.IGNORECASE)
    root: Element | None = etree.fromstring(html.encode(errors="replace") or b" ", parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise StageError(f"its HTML cannot be parsed whole: {fatal[0].message.partition(',')[0]}")
    return parser.makeelement("html") if root is None else root


def _declared_encoding(content: bytes) -> str | None:
    found = _DECLARATION.search(content, 0, 2**16)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    return re.sub(r"(?i)utf-16.*", "utf-8", found[1].decode()) if found else None


def _remove_unseen(root: Element) -> None:
    etree.strip_elements(root, *_NEVER_SHOWN, with_tail=False)
    for element in root.findall(".//*[@style]"):
        # Larger parts that are hidden are tabs and answers, which a click shows.
        if _HIDDEN.search(element.get("style", "")) and element.tag in ("span", "a"):
            navigation.remove(element)
