"""Drops running headers, footers and page numbers."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from lucille_documents.pdf.lines import Line, Page

_MARGIN = 0.12  # Of the page's height.
_MAX_LINES = 3
_PAGE_LABEL = re.compile(r"\W*(?:(?:page|seite) +\d+(?: *(?:/|of|von|sur) *\d+)?|[ivx]{1,5})\W*", re.IGNORECASE)
_NUMBER_AT_EDGE = re.compile(r"^(\d{1,4})(?= )|(?<= )(\d{1,4})$")
_NUMBER_SET_APART = re.compile(
    r"(?:^|[|·•–—-]) *(?:[Pp]age |[Pp]\. |Seite )?(\d{1,4})(?: ?(?:/|of) ?\d+)? *(?:$|[|·•–—-])"
)


def drop_running_lines(pages: list[Page], body_size: float) -> None:
    """Drops the lines in the margins that come again on other pages, or whose number goes up with the page's."""
    candidates = [(number, line) for number, page in enumerate(pages) for line in _in_margins(page, body_size)]
    pages_with: defaultdict[Hashable, set[int]] = defaultdict(set)
    for number, line in candidates:
        for key in _keys(line, number, body_size):
            pages_with[key].add(number)
    least = 3 if len(pages) > 4 else 2
    running = set()
    for number, line in candidates:
        is_label = _PAGE_LABEL.fullmatch(line.text) or line.text.strip("-– ") == str(number + 1)
        if is_label or any(len(pages_with[key]) >= least for key in _keys(line, number, body_size)):
            running.add(id(line))
    rests = [[part for part in page.parts if id(part) not in running] for page in pages]
    # Where most pages have nothing else, those lines are their content.
    has_other_content = 2 * sum(map(bool, rests)) > len(pages)
    for page, rest in zip(pages, rests, strict=True):
        if rest or has_other_content:
            page.parts = rest


def _keys(line: Line, page_number: int, body_size: float) -> Iterator[Hashable]:
    """What a running line shares with its like on other pages."""
    place = round(line.middle / 6)
    yield place, line.text
    numbers = list(_NUMBER_SET_APART.finditer(line.text))
    # A line of the text may end in a number too, so there it takes small print or a wide gap.
    if line.size < body_size * 0.95 or line.gap[1] - line.gap[0] > 1.5 * line.size:
        numbers += _NUMBER_AT_EDGE.finditer(line.text)
    for found in numbers:
        yield place, int(found[found.lastindex or 0]) - page_number


def _in_margins(page: Page, body_size: float) -> Iterator[Line]:
    """The outermost lines, where a gap sets them apart from the rest and they are no larger than the text."""
    downwards = sorted(page.lines, key=lambda line: line.middle)
    for lines, edge in ((downwards, 0.0), (downwards[::-1], page.height)):
        apart = 0
        for position, line in enumerate(lines[:_MAX_LINES]):
            if abs(line.middle - edge) > page.height * _MARGIN or line.size > body_size * 1.1:
                break
            if position + 1 == len(lines) or abs(lines[position + 1].middle - line.middle) > 1.7 * line.size:
                apart = position + 1
        yield from lines[:apart]
