"""Puts a page's text in reading order, as lines and tables."""

import itertools
import re
from collections.abc import Callable, Iterator

from liteparse.types import LayoutBlock, ParsedPage, TextItem

from lucille_documents.pdf.lines import Line, Page, Table, make_lines, middle

_MARKUP = re.compile(r"\\(?=[^\w\s])|\\(?=_)")
_LONGEST_CELL = 500
_GUTTER = 8  # Points.
_NARROWEST_COLUMN = 90
_MAX_CUTS = 40


def lay_out(page: ParsedPage) -> Page:
    """Every item of text is in a line or a table, also those that belong to none of the library's blocks."""
    blocks = [block for block in page.blocks or () if block.bbox and block.kind not in ("rule", "figure")]
    items = [item for item in page.text_items if item.text.strip()]
    upright = [item for item in items if not item.rotation]
    turned = [item for item in items if item.rotation]
    if len(turned) > len(upright):  # A page that lies on its side has no places to go by.
        return Page(page.height, [part for block in blocks for part in _as_given(block, page)])
    tables = [block for block in blocks if block.kind == "table"]
    parts = _in_order_of_blocks(upright, blocks, page)
    gutter = _missed_gutter([part for part in parts if isinstance(part, Line)])
    if gutter is not None or any(map(_is_framed_prose, tables)):
        tables = [table for table in tables if not _is_framed_prose(table) and not _spans(table, gutter)]
        parts = _in_order_of_columns(upright, tables, page)
    parts += [line for item in _share_out(turned, tables)[1] for line in make_lines([item])]
    return Page(page.height, parts)


def _in_order_of_blocks(items: list[TextItem], blocks: list[LayoutBlock], page: ParsedPage) -> list[Line | Table]:
    owned, strays = _share_out(items, blocks)
    parts: list[Line | Table] = []
    for before, block, own in zip([None, *blocks], blocks, owned, strict=False):
        if block.kind != "table":
            parts += make_lines(own)
        elif before and _is_right_half(before, block) and isinstance(left := parts[-1], Table):
            halves = zip(left.rows, _rows(block), strict=True)
            left.rows = [[*first[: -len(second)], *second] for first, second in halves]
        else:
            parts += _as_given(block, page)
    for line in make_lines(strays):
        below = (position for position, part in enumerate(parts) if part.middle > line.middle)
        parts.insert(next(below, len(parts)), line)
    return parts


def _in_order_of_columns(items: list[TextItem], tables: list[LayoutBlock], page: ParsedPage) -> list[Line | Table]:
    """For a page whose columns the library has missed. Each table takes part as one item without text."""
    stand_ins = [(TextItem("", box.x, box.y, box.width, box.height), table) for table in tables if (box := table.bbox)]
    table_of = {id(stand_in): table for stand_in, table in stand_ins}
    everything = [*_share_out(items, tables)[1], *(stand_in for stand_in, _ in stand_ins)]
    parts: list[Line | Table] = []
    for column in _columns(everything) if everything else ():
        parts += make_lines([item for item in column if item.text])
        parts += [part for item in column if not item.text for part in _as_given(table_of[id(item)], page)]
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


def _as_given(block: LayoutBlock, page: ParsedPage) -> list[Line | Table]:
    assert block.bbox is not None
    if block.kind == "table":
        return [Table(_rows(block), block.bbox.y + block.bbox.height / 2)]
    text = _MARKUP.sub("", block.text or " ".join(block.lines or ()))
    return [Line(text, 0, 0, page.height / 2, size=0, is_bold=False, is_monospaced=False)]


def _is_framed_prose(table: LayoutBlock) -> bool:
    """Rules around a page's columns or figures look like a table, whose few cells then hold whole paragraphs."""
    cells = [cell for row in _rows(table) for cell in row]
    long = sum(len(cell) for cell in cells if len(cell) > _LONGEST_CELL)
    return 3 * long > sum(map(len, cells)) and 4 * cells.count("") >= len(cells)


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
