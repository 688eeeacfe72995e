"""Puts a page's text in reading order, as lines and tables."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator

from liteparse.types import LayoutBlock, ParsedPage, TextItem

from lucille_documents.pdf.lines import Line, Page, Table, make_lines, middle

_MARKUP = re.compile(r"\\(?=[^\w\s])|\\(?=_)")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_CELL = 500
_SHORTEST_PROSE_LINE = 60
_GUTTER = 8  # Points.
_NARROWEST_COLUMN = 90
_MAX_CUTS = 40


def lay_out(page: ParsedPage) -> Page:
    """Every item of text is in a line or a table, also those that belong to none of the library's blocks."""
    blocks = [block for block in page.blocks or () if block.bbox and block.kind not in ("rule", "figure")]
    items = [item for item in page.text_items if item.text.strip()]
    upright = [item for item in items if not _turn(item)]
    parts = _in_order_of_blocks(upright, blocks)
    gutter = _missed_gutter([part for part in parts if isinstance(part, Line)])
    tables = [block for block in blocks if block.kind == "table"]
    real_tables = [
        table
        for table, own in zip(tables, _share_out(upright, tables)[0], strict=True)
        if not (_is_framed_prose(table, blocks) or _spans(table, gutter) or _is_running_text(own))
    ]
    if gutter is not None or len(real_tables) < len(tables):
        blocks = real_tables
        parts = _in_order_of_columns(upright, real_tables)
    if real_tables:
        for block, own in zip(blocks, _share_out(upright, blocks)[0], strict=True):
            parts += make_lines(_missing_from(block, own)) if block.kind == "table" else []
    in_tables, elsewhere = _share_out([item for item in items if _turn(item)], real_tables)
    elsewhere += [item for table, own in zip(real_tables, in_tables, strict=True) for item in _missing_from(table, own)]
    return Page(page.height, parts + [line for item in elsewhere for line in make_lines([item])])


def turn_of(page: ParsedPage) -> int:
    """By how many degrees, clockwise, most of the page's text is turned."""
    lengths = Counter({0: 0})
    for item in page.text_items:
        lengths[_turn(item)] += len(item.text)
    turn = max(lengths, key=lengths.__getitem__)
    return turn if turn % 90 == 0 else 0


def _turn(item: TextItem) -> int:
    """To the nearest 10 degrees, as the text of a scan is seldom quite level."""
    return round(item.rotation / 10) * 10 % 360


def _missing_from(table: LayoutBlock, items: list[TextItem]) -> list[TextItem]:
    """The items within a table's box that have a word which none of its cells has."""
    text = "".join(_WORD.findall(" ".join(cell for row in _rows(table) for cell in row)))
    return [item for item in items if any(word not in text for word in _WORD.findall(item.text))]


def _in_order_of_blocks(items: list[TextItem], blocks: list[LayoutBlock]) -> list[Line | Table]:
    owned, strays = _share_out(items, blocks)
    parts: list[Line | Table] = []
    for before, block, own in zip([None, *blocks], blocks, owned, strict=False):
        if block.kind != "table":
            parts += make_lines(own)
        elif before and _is_right_half(before, block) and isinstance(left := parts[-1], Table):
            halves = zip(left.rows, _rows(block), strict=True)
            left.rows = [[*first[: -len(second)], *second] for first, second in halves]
        else:
            parts.append(_table(block))
    for line in make_lines(strays):
        below = (position for position, part in enumerate(parts) if part.middle > line.middle)
        parts.insert(next(below, len(parts)), line)
    return parts


def _in_order_of_columns(items: list[TextItem], tables: list[LayoutBlock]) -> list[Line | Table]:
    """For a page whose columns the library has missed. Each table takes part as one item without text."""
    stand_ins = [(TextItem("", box.x, box.y, box.width, box.height), table) for table in tables if (box := table.bbox)]
    table_of = {id(stand_in): table for stand_in, table in stand_ins}
    everything = [*_share_out(items, tables)[1], *(stand_in for stand_in, _ in stand_ins)]
    parts: list[Line | Table] = []
    for column in _columns(everything) if everything else ():
        parts += make_lines([item for item in column if item.text])
        parts += [_table(table_of[id(item)]) for item in column if not item.text]
    return parts


def _missed_gutter(lines: list[Line]) -> float | None:
    """Where several lines have a gap at the same place, with a column's width of text on either side."""
    gaps = [
        line.gap
        for line in lines
        if line.gap[1] - line.gap[0] > 1.5 * line.size
        and min(line.gap[0] - line.left, line.right - line.gap[1]) > _NARROWEST_COLUMN
    ]
    return next((end - 1 for _, end in gaps if sum(start < end - 1 < other for start, other in gaps) >= 3), None)


def _spans(table: LayoutBlock, x: float | None) -> bool:
    return x is not None and table.bbox is not None and table.bbox.x < x < table.bbox.x + table.bbox.width


def _is_right_half(left: LayoutBlock, right: LayoutBlock) -> bool:
    """The library may take a table's columns for the page's. The left half then has the right one's cells, empty."""
    if left.kind != "table" or not left.bbox or not right.bbox or abs(left.bbox.y - right.bbox.y) > _GUTTER:
        return False
    if len(rows := _rows(left)) != len(others := _rows(right)):
        return False
    return not any(any(row[-len(other) :]) for row, other in zip(rows, others, strict=True))


def _share_out(items: list[TextItem], blocks: list[LayoutBlock]) -> tuple[list[list[TextItem]], list[TextItem]]:
    """Gives each item to the smallest block around it. Returns each block's items, and those that are left."""
    boxes = sorted(
        (box.width * box.height, box.x - 1, box.y - 1, box.x + box.width + 1, box.y + box.height + 1, position)
        for position, block in enumerate(blocks)
        if (box := block.bbox)
    )
    owned: list[list[TextItem]] = [[] for _ in blocks]
    strays = []
    for item in items:
        x, y = item.x + item.width / 2, middle(item)
        for _, left, top, right, bottom, position in boxes:
            if top <= y <= bottom and left <= x <= right:
                owned[position].append(item)
                break
        else:
            strays.append(item)
    return owned, strays


def _rows(block: LayoutBlock) -> list[list[str]]:
    return [[_MARKUP.sub("", cell.text) for cell in row] for row in [block.header, *(block.rows or ())] if row]


def _table(block: LayoutBlock) -> Table:
    assert block.bbox is not None
    return Table(_rows(block), block.bbox.y + block.bbox.height / 2)


def _is_framed_prose(table: LayoutBlock, blocks: list[LayoutBlock]) -> bool:
    """Rules around a page's columns or figures look like a table, whose few cells then hold whole paragraphs."""
    cells = [cell for row in _rows(table) for cell in row]
    long = sum(len(cell) for cell in cells if len(cell) > _LONGEST_CELL)
    if 3 * long <= sum(map(len, cells)):
        return False
    return 4 * cells.count("") >= len(cells) or any(_encloses(table, block) for block in blocks if block is not table)


def _is_running_text(items: list[TextItem]) -> bool:
    """Whether much of a table's text runs from edge to edge without a gap, as prose below numbered titles does."""
    if not (lines := make_lines(items)):
        return False
    width = max(line.right for line in lines) - min(line.left for line in lines)
    unbroken = [
        line for line in lines if line.right - line.left > 0.9 * width and line.gap[1] - line.gap[0] < line.size
    ]
    prose = sum(len(line.text) for line in unbroken if len(line.text) > _SHORTEST_PROSE_LINE)
    return 3 * prose > sum(len(line.text) for line in lines)


def _encloses(outer: LayoutBlock, inner: LayoutBlock) -> bool:
    assert outer.bbox is not None
    assert inner.bbox is not None
    x, y = inner.bbox.x + inner.bbox.width / 2, inner.bbox.y + inner.bbox.height / 2
    return _spans(outer, x) and outer.bbox.y < y < outer.bbox.y + outer.bbox.height


def _columns(items: list[TextItem], cuts: int = 0) -> Iterator[list[TextItem]]:
    """Cuts the page at a gutter between wide columns or, where there is none, at its widest empty band."""
    if cuts < _MAX_CUTS:
        left, right = min(item.x for item in items), max(item.x + item.width for item in items)
        gutters = [
            (width, at)
            for width, at in _gaps(items, lambda item: (item.x, item.x + item.width))
            if width > _GUTTER and min(at - width - left, right - at) > _NARROWEST_COLUMN
        ]
        if gutters and len(make_lines(items)) > 2:
            at = max(gutters)[1]
            yield from _columns([item for item in items if item.x < at], cuts + 1)
            yield from _columns([item for item in items if item.x >= at], cuts + 1)
            return
        if bands := _gaps(items, lambda item: (item.y, item.y + item.height)):
            at = max(bands)[1]
            yield from _columns([item for item in items if item.y < at], cuts + 1)
            yield from _columns([item for item in items if item.y >= at], cuts + 1)
            return
    yield items


def _gaps(items: list[TextItem], extent: Callable[[TextItem], tuple[float, float]]) -> list[tuple[float, float]]:
    """The width and the end of each stretch of one axis that no item covers."""
    extents = sorted(map(extent, items))
    reached = itertools.accumulate((end for _, end in extents), max)
    return [(start - end, start) for end, (start, _) in zip(reached, extents[1:], strict=False) if start > end]
