"""Reads Excel workbooks, with each value as Excel shows it."""

import io
import itertools
import re
import zipfile
from collections.abc import Iterator

import office_oxide
from lxml import etree

from lucille_documents import markdown, sheets
from lucille_documents.office import check_is_whole
from lucille_documents.reading import Reading, damaged, parse_date

_CELL = re.compile(r"((?:[^|\\]|\\.)*)\|")
_ESCAPE = re.compile(r"\\(.)|<br>")
_PROPERTIES = "docProps/core.xml"


def read_workbook(content: bytes) -> Reading:
    # The library's tree of elements stops at 10,000 rows of a sheet. Its Markdown has them all.
    try:
        with office_oxide.Document.from_bytes(content, "xlsx") as document:
            text = document.to_markdown()
    except office_oxide.OfficeOxideError as error:
        raise damaged(error) from None
    check_is_whole(text)
    pages = [
        markdown.join(_blocks(sheet)) for sheet in re.split(r"^(?=## )", text, flags=re.MULTILINE) if sheet.strip()
    ]
    about = _properties(content)
    return Reading(
        pages,
        about.get("title"),
        about.get("creator"),
        parse_date(about.get("created")),
        parse_date(about.get("modified")),
    )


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


def _properties(content: bytes) -> dict[str, str]:
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        if _PROPERTIES not in package.namelist():
            return {}
        root = etree.fromstring(package.read(_PROPERTIES), etree.XMLParser(resolve_entities=False))
    return {etree.QName(element).localname: element.text or "" for element in root.iterchildren(etree.Element)}
