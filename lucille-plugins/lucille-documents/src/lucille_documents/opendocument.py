"""Reads OpenDocument texts, presentations and spreadsheets."""

import io
import itertools
import zipfile
from collections.abc import Iterable, Iterator

from lxml import etree

from lucille_documents import markdown, sheets
from lucille_documents.reading import Reading, damaged, locked, parse_date

Element = etree._Element

_PREFIX = "urn:oasis:names:tc:opendocument:xmlns"
_OFFICE, _TEXT, _TABLE, _STYLE, _DRAW, _PRESENTATION, _META = (
    f"{{{_PREFIX}:{name}:1.0}}" for name in ("office", "text", "table", "style", "drawing", "presentation", "meta")
)
_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
_LINK = "{http://www.w3.org/1999/xlink}href"
_PARAGRAPHS = (f"{_TEXT}p", f"{_TEXT}h")
_ASIDES = (f"{_TEXT}note", f"{_OFFICE}annotation", f"{_DRAW}frame", f"{_DRAW}custom-shape", f"{_DRAW}g")
_NOT_CONTENT = (f"{_TEXT}tracked-changes", f"{_OFFICE}forms")
_RUNNING = ("header", "footer", "page-number", "date-time")
_MAX_SPACES = 200


def read_opendocument(content: bytes) -> Reading:
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        names = set(package.namelist())
        if "META-INF/manifest.xml" in names and b":encryption-data" in package.read("META-INF/manifest.xml"):
            raise locked()
        parts = {
            name: _parse(package.read(name)) for name in ("content.xml", "styles.xml", "meta.xml") if name in names
        }
        body = parts["content.xml"].find(f"{_OFFICE}body/*") if "content.xml" in parts else None
        if body is None:
            raise damaged("it has no content")
        writer = _Writer(parts.values())
        reading = Reading([])
        for number, (page, blocks) in enumerate(writer.pages(body)):
            reading.pages.append(markdown.join(blocks))
            paths = [path for image in page.iter(f"{_DRAW}image") if (path := image.get(_LINK)) in names]
            if paths and not reading.pages[-1]:
                reading.scans[number] = [package.read(path) for path in dict.fromkeys(paths)]
    if (about := parts.get("meta.xml")) is not None:
        reading.title = about.findtext(f".//{_DUBLIN_CORE}title")
        reading.author = about.findtext(f".//{_META}initial-creator") or about.findtext(f".//{_DUBLIN_CORE}creator")
        reading.created = parse_date(about.findtext(f".//{_META}creation-date"))
        reading.modified = parse_date(about.findtext(f".//{_DUBLIN_CORE}date"))
    return reading


def _parse(xml: bytes) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))


class _Writer:
    """Turns the elements of a document's body into blocks of Markdown."""

    def __init__(self, parts: Iterable[Element]) -> None:
        self._parent_styles: dict[str | None, str | None] = {}
        self._numbered_levels: set[tuple[str | None, str | None]] = set()
        for part in parts:
            for style in part.iter(f"{_STYLE}style"):
                self._parent_styles[style.get(f"{_STYLE}name")] = style.get(f"{_STYLE}parent-style-name")
            for style in part.iter(f"{_TEXT}list-style"):
                for level in style.iter(f"{_TEXT}list-level-style-number"):
                    self._numbered_levels.add((style.get(f"{_STYLE}name"), level.get(f"{_TEXT}level")))

    def pages(self, body: Element) -> Iterator[tuple[Element, Iterable[str]]]:
        if body.tag == f"{_OFFICE}spreadsheet":
            for sheet in body.iterchildren(f"{_TABLE}table"):
                blocks = [*sheets.blocks(_grid(sheet)), *self._blocks(sheet.iter(f"{_OFFICE}annotation"))]
                if any(blocks):
                    yield sheet, [markdown.heading(1, sheet.get(f"{_TABLE}name", "")), *blocks]
        elif body.tag == f"{_OFFICE}presentation":
            for slide in body.iterchildren(f"{_DRAW}page"):
                yield slide, self._blocks(sorted(slide, key=lambda shape: _role(shape) != "title"))
        else:
            yield body, self._blocks(body)

    def _blocks(self, elements: Iterable[Element]) -> Iterator[str]:
        for is_code, group in itertools.groupby(
            elements, key=lambda each: self._has_style(each, "Preformatted_20_Text")
        ):
            if is_code:
                yield markdown.code("\n".join(map(_text, group)))
            else:
                for element in group:
                    yield from self._element(element)

    def _element(self, element: Element) -> Iterator[str]:
        if element.tag in _PARAGRAPHS:
            if element.tag == f"{_TEXT}h" or self._has_style(element, "Title"):
                yield markdown.heading(_count(element, f"{_TEXT}outline-level"), _text(element))
            else:
                yield markdown.paragraph(_text(element))
            yield from self._blocks(_asides(element))
        elif element.tag == f"{_TEXT}list" and element.find(f".//{_TEXT}h") is None:
            yield self._list(element, element.get(f"{_TEXT}style-name"), level=1)
        elif element.tag == f"{_TABLE}table":
            yield markdown.table(markdown.spread([list(_merged_cells(row)) for row in _rows(element)]))
        elif _role(element) == "title":
            yield markdown.heading(1, " ".join(map(_text, element.iter(*_PARAGRAPHS))))
        elif element.tag not in _NOT_CONTENT and _role(element) not in _RUNNING:
            yield from self._blocks(element)

    def _list(self, element: Element, style: str | None, level: int) -> str:
        items = []
        for number, item in enumerate(element, start=1):
            blocks = [
                self._list(part, style, level + 1) if part.tag == element.tag else "\n".join(self._element(part))
                for part in item
            ]
            is_numbered = (style, str(level)) in self._numbered_levels
            items.append(markdown.list_item(f"{number}." if is_numbered else "-", blocks))
        return "\n".join(filter(None, items))

    def _has_style(self, element: Element, name: str) -> bool:
        style = element.get(f"{_TEXT}style-name")
        return element.tag == f"{_TEXT}p" and name in (style, self._parent_styles.get(style))


def _role(shape: Element) -> str | None:
    return shape.get(f"{_PRESENTATION}class")


def _count(element: Element, attribute: str) -> int:
    value = element.get(attribute, "")
    return max(int(value), 1) if value.isdecimal() else 1


def _text(element: Element) -> str:
    """A paragraph's own text, without the notes and frames that are anchored in it."""
    parts = [element.text or ""]
    for child in element:
        if child.tag == f"{_TEXT}s":
            parts.append(" " * min(_count(child, f"{_TEXT}c"), _MAX_SPACES))
        elif child.tag in (f"{_TEXT}tab", f"{_TEXT}line-break"):
            parts.append("\t" if child.tag == f"{_TEXT}tab" else "\n")
        elif child.tag not in _ASIDES:
            parts.append(_text(child))
        parts.append(child.tail or "")
    return "".join(parts)


def _asides(element: Element) -> Iterator[Element]:
    for child in element:
        if child.tag in _ASIDES:
            yield child
        else:
            yield from _asides(child)


def _rows(table: Element) -> Iterator[Element]:
    """The table's own rows, which may stand in groups."""
    for child in table:
        if child.tag == f"{_TABLE}table-row":
            yield child
        elif "row" in str(child.tag):
            yield from _rows(child)


def _merged_cells(row: Element) -> Iterator[markdown.Cell]:
    for cell in row.iterchildren(f"{_TABLE}table-cell"):
        text = " ".join(map(_text, cell.iter(*_PARAGRAPHS)))
        spans = _count(cell, f"{_TABLE}number-columns-spanned"), _count(cell, f"{_TABLE}number-rows-spanned")
        markdown.check_cell_count(repeats := _count(cell, f"{_TABLE}number-columns-repeated"))
        yield from [markdown.Cell(text, *spans)] * repeats


def _grid(sheet: Element) -> Iterator[list[str]]:
    """The sheet's rows. The empty cells and rows that pad it, a million at a time, are not written out."""
    total = 0
    for row in _rows(sheet):
        cells: list[str] = []
        column = 0
        for cell in row:
            repeats = _count(cell, f"{_TABLE}number-columns-repeated")
            text = " ".join(map(_text, cell.iterchildren(*_PARAGRAPHS))) or cell.get(f"{_OFFICE}value")
            if text:
                markdown.check_cell_count(column + repeats)
                cells += [""] * (column - len(cells)) + [text] * repeats
            column += repeats
        repeats = _count(row, f"{_TABLE}number-rows-repeated") if cells else 1
        markdown.check_cell_count(total := total + len(cells) * repeats)
        yield from itertools.repeat(cells, repeats)
