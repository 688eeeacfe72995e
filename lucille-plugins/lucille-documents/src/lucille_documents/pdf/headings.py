"""Finds a PDF's headings: by their fonts, and by the file's bookmarks where it has any."""

import itertools
import re
import unicodedata

from lucille_documents.pdf.catalog import Bookmark
from lucille_documents.pdf.lines import Line, Table
from lucille_documents.pdf.paragraphs import BodyStyle, Paragraph

Blocks = list[Paragraph | Table]

_MAX_LENGTH = 160
_LARGER = 1.12
_NUMBERING = re.compile(r"(?:\d+|[A-Z](?=\.\d))((?:\.\d+)*)\.? ")
_LABEL = re.compile(r"(?:chapter|appendix|part|section)(?: +\w+)?\W*$", re.IGNORECASE)
_NO_TITLE = re.compile(
    r"^(?:fig(?:ure|\.)|table|example|listing|abbildung|tabelle|tableau) *\d"  # A caption.
    r"|…\s*\w*$"  # An entry in a table of contents.
    r"|://|[,;]$",
    re.IGNORECASE,
)
_NUMBER_BEFORE_TITLE = re.compile(r"(?:chapter|appendix|part|section)?(?:\d*|[a-z]\d*|[ivx]+)")


def mark_by_font(pages: list[Blocks], body: BodyStyle) -> None:
    """Gives a level to each short paragraph that is larger or bolder than the text. The largest font is level 1."""
    found = [heading for blocks in pages for heading in _headings_of_page(blocks, body)]
    ranks = sorted({_rank(heading) for heading in found})
    for heading in found:
        heading.level = ranks.index(_rank(heading)) + 1
    _close_gaps(found)


def mark_by_bookmarks(pages: list[Blocks], bookmarks: list[Bookmark]) -> None:
    """Makes each bookmark a heading of its level. Headings that were found by their font go below those."""
    marked: dict[int, int] = {}
    for bookmark in bookmarks:
        blocks = pages[bookmark.page]
        heading = _find(bookmark, blocks, marked) or _insert(bookmark, blocks, marked)
        marked[id(heading)] = bookmark.level
    level = 0
    for block in itertools.chain.from_iterable(pages):
        if isinstance(block, Paragraph) and id(block) in marked:
            block.level = level = marked[id(block)]
        elif isinstance(block, Paragraph) and block.level and level:
            block.level = level + 1


def _headings_of_page(blocks: Blocks, body: BodyStyle) -> list[Paragraph]:
    _join_labels(blocks, body)
    found = []
    for style, group in itertools.groupby(blocks, key=lambda block: _heading_style(block, body)):
        run = [block for block in group if isinstance(block, Paragraph)]
        # Several in a row that look alike are a list, such as of authors, unless they are numbered deeper each time.
        if style and (len(run) < 3 or all(_NUMBERING.match(block.text) for block in run)):
            found += run
    for block, below in itertools.pairwise(blocks):
        if isinstance(block, Paragraph) and not _heading_style(block, body) and _is_minor_heading(block, below, body):
            found.append(block)
    return sorted(found, key=blocks.index)


def _is_minor_heading(block: Paragraph, below: Paragraph | Table, body: BodyStyle) -> bool:
    """Whether it is one line in a font of its own, such as italics, directly above a paragraph of text."""
    line = block.lines[0]
    if not _reads_as_title(block) or len(block.lines) > 1 or line.font == body.font or line.is_monospaced:
        return False
    if isinstance(below, Table) or len(below.lines) < 2 or below.lines[0].font != body.font:
        return False
    is_title_case = all(word[0].isupper() for word in block.text.split() if len(word) > 3) and block.text[0].isupper()
    is_marked = line.size > body.size * 1.04 or (line.size >= body.size and is_title_case)
    return is_marked and block.text[-1] not in ".:" and 0 < below.middle - line.middle < 3 * line.size


def _join_labels(blocks: Blocks, body: BodyStyle) -> None:
    """Joins "Chapter 3" to the title below it."""
    for label, title in list(itertools.pairwise(blocks)):
        if not (isinstance(label, Paragraph) and isinstance(title, Paragraph) and _LABEL.match(label.text)):
            continue
        is_section = _NUMBERING.match(title.text) is not None
        if (
            not is_section
            and _heading_style(title, body)
            and title.lines[0].size >= body.size * _LARGER
            and label.middle < title.middle
        ):
            title.text = f"{label.text} {title.text}"
            blocks.remove(label)


def _heading_style(block: Paragraph | Table, body: BodyStyle) -> tuple[float, bool] | None:
    """The size and weight of a paragraph that may be a heading."""
    if isinstance(block, Table) or not _reads_as_title(block):
        return None
    text, line = block.text, block.lines[0]
    is_bold = all(each.is_bold for each in block.lines)
    if line.size >= body.size * _LARGER:
        is_sentence = text.endswith(".") and not is_bold and text.count(" ") > 5
        return None if is_sentence else (line.size, is_bold)
    stands_out = is_bold and not body.is_bold and line.size >= body.size * 0.95
    if stands_out and len(block.lines) < 3 and not text.endswith(".") and not text[0].islower():
        return line.size, True
    return None


def _reads_as_title(block: Paragraph) -> bool:
    text = block.text
    if block.is_code or block.is_bulleted or len(block.lines) > 3 or len(text) > _MAX_LENGTH:
        return False
    return sum(map(str.isalpha, text)) > 1 and not _NO_TITLE.search(text)


def _rank(heading: Paragraph) -> tuple[int, int]:
    numbering = _NUMBERING.match(heading.text)
    return -round(heading.lines[0].size), numbering[1].count(".") if numbering else 0


def _close_gaps(headings: list[Paragraph]) -> None:
    """Makes each level one more than that of the heading above: Markdown has only six, and a cover has many fonts."""
    above: list[int] = []
    for heading in headings:
        above = [rank for rank in above if rank < heading.level] + [heading.level]
        heading.level = len(above)


def _find(bookmark: Bookmark, blocks: Blocks, marked: dict[int, int]) -> Paragraph | None:
    """The paragraph that has the bookmark's title. If the title is only its first lines, those are split off."""
    title = _letters(bookmark.title)
    matches = []
    for position, block in enumerate(blocks):
        if isinstance(block, Paragraph) and id(block) not in marked:
            beginnings = itertools.accumulate(_letters(line.text) for line in block.lines[:3])
            count = next((count for count, text in enumerate(beginnings, 1) if _is_same_title(text, title)), 0)
            if _is_same_title(_letters(block.text[: 2 * _MAX_LENGTH]), title):
                count = len(block.lines)
            if count:
                matches.append((not block.level, abs(block.middle - (bookmark.top or 0)), position, count, block))
    if not matches:
        return None
    *_, position, count, block = min(matches, key=lambda match: match[:3])
    if rest := block.lines[count:]:
        separator = "\n" if block.is_code else " "
        blocks.insert(position + 1, Paragraph(rest, block.is_code, separator.join(line.text for line in rest)))
        block.lines = block.lines[:count]
        block.text = " ".join(line.text for line in block.lines)
    return block


def _insert(bookmark: Bookmark, blocks: Blocks, marked: dict[int, int]) -> Paragraph:
    """Adds a heading for a bookmark whose title is not printed, where it points, and after the page's earlier ones."""
    top = bookmark.top or 0
    first = max((position + 1 for position, block in enumerate(blocks) if id(block) in marked), default=0)
    position = next((at for at in range(first, len(blocks)) if blocks[at].middle >= top), len(blocks))
    line = Line(bookmark.title, 0, 0, top, size=0, is_bold=False, is_monospaced=False)
    blocks.insert(position, heading := Paragraph([line], text=bookmark.title))
    return heading


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _is_same_title(first: str, second: str) -> bool:
    """Either may have a number before it that the other lacks."""
    shorter, longer = sorted((first, second), key=len)
    return bool(shorter and longer.endswith(shorter) and _NUMBER_BEFORE_TITLE.fullmatch(longer.removesuffix(shorter)))
