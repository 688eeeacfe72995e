"""Finds an article among teasers, comments and advertisements, where the markup does not set it apart.

trafilatura finds its words, but loses headings and code. So its text only chooses among the page's own blocks.
"""

import copy
import re
import warnings
from collections import Counter
from typing import cast

from lxml import etree
from lxml.html import HtmlElement

from lucille_documents import markdown
from lucille_documents.html.navigation import main_element

Element = etree._Element

_SHINGLE_WORDS = 4
_WORD = re.compile(r"\w+")
_ANCHOR = re.compile(r" \{#[^\s{}]+\}$")
_MANY_LINKS = 20
_LEAST_SHARE = 0.6
_MARKED_AS_ARTICLE = etree.XPath(
    "boolean(//meta[@property='article:published_time' or (@property='og:type' and @content='article')]"
    " | //*[contains(@itemtype, 'Article') or contains(@itemtype, 'BlogPosting')]"
    " | //script[@type='application/ld+json'][contains(., 'NewsArticle') or contains(., 'BlogPosting')])"
)
_PERMALINKS = etree.XPath(
    "count((//h1 | //h2 | //h3)[.//a[starts-with(@href, '#') and substring(@href, 2) = ancestor::*[@id][1]/@id]])"
)


def is_among_clutter(root: Element) -> bool:
    """False for a manual, a plain document, and a page that marks its main content and is no news or blog post."""
    if root.find(".//script") is None or _PERMALINKS(root):
        return False
    if _MARKED_AS_ARTICLE(root):
        return True
    return main_element(root) is None and len(root.findall(".//a")) >= _MANY_LINKS


def main_text(root: Element) -> list[str]:
    """The lines of the article."""
    with warnings.catch_warnings(action="ignore"):  # About a kind of proxy that it would use for downloads.
        import trafilatura  # It is slow to import, and most folders never need it.

    return (trafilatura.extract(copy.deepcopy(cast(HtmlElement, root)), include_comments=False) or "").splitlines()


def select(blocks: list[str], lines: list[str], title: str) -> list[str]:
    """The blocks that hold these lines, the code between them, and the headings above them that `title` lacks."""
    words = [_words(line) for line in lines]
    unused = Counter(_shingles([word for line in words for word in line]))
    total = unused.total()
    kept = set()
    for position, block in enumerate(blocks):
        shingles = Counter(_shingles(_words(block)))
        if (shingles & unused).total() > _LEAST_SHARE * shingles.total():
            unused.subtract(shingles & unused)
            kept.add(position)
    if 2 * unused.total() >= total:  # The words came from data that a script shows.
        return list(filter(None, map(markdown.paragraph, lines)))
    short_lines = {tuple(line) for line in words if line}
    first, last = min(kept), max(kept)
    for position in range(first, last):
        if blocks[position].startswith("```") or tuple(_words(blocks[position])) in short_lines:
            kept.add(position)
    for position in reversed(range(max(first - 1, 0), last)):
        heading = markdown.heading_title(blocks[position])
        if position + 1 in kept and heading and not (position < first and heading in title):
            kept.add(position)
    return [blocks[position] for position in sorted(kept)]


def _words(text: str) -> list[str]:
    return _WORD.findall(_ANCHOR.sub("", text).lower())


def _shingles(words: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(_SHINGLE_WORDS)), strict=False))
