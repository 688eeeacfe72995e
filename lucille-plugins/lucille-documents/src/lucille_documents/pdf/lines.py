"""The lines of text on a page, each with its place and its font."""

import functools
import itertools
import re
import statistics
from collections import Counter
from dataclasses import dataclass

from liteparse.types import TextItem

from lucille_documents.pdf import right_to_left

_BOLD = re.compile(r"bold|black|heavy|demi|-medi(?:ital)?$|(?:cm|sf)(?:ss)?bx|cmb\d|-bd", re.IGNORECASE)
_MONOSPACED = re.compile(r"mono(?!type)|nimbusmon|courier|consol|menlo|monaco|typewriter|(?:cm|sf|tx)(?:sl|i)?tt", re.I)
_WORD_GAP = 0.12  # Of the font's size.
_NARROWEST_MONOSPACE = 0.495  # Of the font's size. Courier's letters have 0.6, and those of Times about 0.42.


@dataclass(slots=True)
class Line:
    """One line of a column. Lengths are in points, from the page's top left corner."""

    text: str
    left: float
    right: float
    middle: float
    """Half way between its top and its bottom."""
    size: float
    is_bold: bool
    is_monospaced: bool
    font: str = ""
    gap: tuple[float, float] = (0, 0)
    """Where its widest empty stretch begins and ends."""


@dataclass(slots=True)
class Table:
    rows: list[list[str]]
    middle: float


@dataclass(slots=True)
class Page:
    """A page's lines and tables in reading order."""

    height: float
    parts: list[Line | Table]

    @property
    def lines(self) -> list[Line]:
        return [part for part in self.parts if isinstance(part, Line)]


def middle(item: TextItem) -> float:
    return item.y + item.height / 2


def make_lines(items: list[TextItem]) -> list[Line]:
    """Groups the items of one column by their height on the page."""
    rows: list[list[TextItem]] = []
    for item in sorted(items, key=middle):
        tallest = max(rows[-1], key=lambda each: each.height) if rows else None
        if tallest and middle(item) - middle(tallest) < max(tallest.height, item.height) / 2:
            rows[-1].append(item)
        else:
            rows.append([item])
    return [_line(sorted(row, key=lambda item: item.x)) for row in rows]


def _line(items: list[TextItem]) -> Line:
    sizes: Counter[float] = Counter()
    fonts: Counter[str] = Counter()
    for item in items:
        length = len(item.text)
        sizes[round(item.font_height or item.height, 1)] += length
        fonts[item.font_name or ""] += length
    bold = sum(length for font, length in fonts.items() if _is_bold(font))
    plain = sum(length for font, length in fonts.items() if not _is_bold(font) and not _is_monospaced(font))
    monospaced = sum(len(item.text) for item in items if _is_all_monospaced(item))
    gaps = [(before.x + before.width, item.x) for before, item in itertools.pairwise(items)]
    size = max(sizes, key=sizes.__getitem__) or 1.0
    texts = [items[0].text]
    for (start, end), item in zip(gaps, items[1:], strict=True):
        texts += [" " if end - start > size * _WORD_GAP else "", item.text]
    if right_to_left.prevails("".join(texts)):
        texts = right_to_left.in_reading_order(texts)
    return Line(
        text="".join(texts).strip(),
        left=items[0].x,
        right=max(item.x + item.width for item in items),
        middle=statistics.median(map(middle, items)),
        size=size,
        is_bold=bold >= 0.3 * sizes.total() and plain <= 0.1 * sizes.total(),
        is_monospaced=monospaced >= 0.9 * sizes.total(),
        font=max(fonts, key=fonts.__getitem__),
        gap=max(gaps, key=lambda gap: gap[1] - gap[0], default=(0, 0)),
    )


def _is_all_monospaced(item: TextItem) -> bool:
    """An item has the font of its first word, so prose that begins with a program's name is told by its width."""
    if not _is_monospaced(item.font_name or ""):
        return False
    text = item.text.strip()
    return text.count(" ") < 4 or item.width >= _NARROWEST_MONOSPACE * len(text) * (item.font_height or item.height)


@functools.lru_cache(1024)
def _is_bold(font: str) -> bool:
    """Only the font's name tells, as its stated weight is often wrong."""
    return _BOLD.search(font) is not None


@functools.lru_cache(1024)
def _is_monospaced(font: str) -> bool:
    return _MONOSPACED.search(font) is not None
