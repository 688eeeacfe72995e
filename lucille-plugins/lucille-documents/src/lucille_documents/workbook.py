"""Reads Excel workbooks, with each value as Excel shows it."""

import itertools
import re
from collections.abc import Iterator

from lucille_documents import markdown, ooxml, sheets
from lucille_documents.reading import Reading

_CELL = re.compile(r"((?:[^|\\]|\\.)*)\|")
_ESCAPE = re.compile(r"\\(.)|<br>")


def read_workbook(content: bytes) -> Reading:
    # The library's tree of elements stops at 10,000 rows of a sheet. Its Markdown has them all.
    with ooxml.opened(content, "xlsx") as document:
        ooxml.check_is_whole(text := document.to_markdown())
    each_sheet = filter(str.strip, re.split(r"^(?=## )", text, flags=re.MULTILINE))
    return ooxml.described(content, [markdown.join(_blocks(sheet)) for sheet in each_sheet])


def _blocks(sheet: str) -> Iterator[str]:
    lines = sheet.split("\n")
    if lines[0].startswith("## "):
        yield markdown.heading(1, _unescaped(lines.pop(0)[3:]))
    for is_table, group in itertools.groupby(lines, key=lambda line: line.startswith("|")):
        if is_table:
            rows = list(group)
            del rows[1:2]  # The row of dashes.
            yield from sheets.blocks(map(_cells, rows))
        else:
            yield markdown.paragraph(_unescaped("\n".join(line.removeprefix("> ") for line in group)))


def _cells(row: str) -> list[str]:
    if "\\" not in row and "<" not in row:
        return row.split("|")[1:-1]
    return [_unescaped(cell) for cell in _CELL.findall(row, 1)]


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[1] or " ", text)
