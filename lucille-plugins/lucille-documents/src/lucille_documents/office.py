"""Reads Word and PowerPoint files, from the tree of elements that office-oxide makes of them."""

import base64
import itertools
import re
from collections.abc import Iterator
from typing import Any, Literal

from lucille_documents import markdown, ooxml
from lucille_documents.reading import Reading

Element = dict[str, Any]

_MONOSPACED = re.compile(r"mono(?!type)|courier|consol|menlo|monaco|code", re.IGNORECASE)
_TITLE_HALF_POINTS = 36


def read_word(content: bytes) -> Reading:
    tree = _tree(content, "docx")
    elements = [element for section in tree["sections"] for element in section["elements"]]
    _mark_title(elements)
    # In a text that is all in a typewriter's font, that font says nothing.
    finds_code = not all(_is_code(element) for element in elements if _text(element).strip())
    letterhead = [part for section in tree["sections"][:1] if (part := section.get("first_page_header"))]
    page = markdown.join(_Writer(finds_code).blocks([*_contents(letterhead), *elements]))
    return _reading(content, [page], [elements])


def read_slides(content: bytes) -> Reading:
    tree = _tree(content, "pptx")
    writer = _Writer(finds_code=True)
    pages = []
    for slide in tree["sections"]:
        # The title comes first wherever it was drawn, as it heads all of the slide.
        elements = sorted(slide["elements"], key=lambda element: element["type"] != "heading")
        elements = [element | {"level": 1} if element["type"] == "heading" else element for element in elements]
        pages.append(markdown.join(writer.blocks([*elements, *(slide.get("speaker_notes") or ())])))
    return _reading(content, pages, [slide["elements"] for slide in tree["sections"]])


def _tree(content: bytes, kind: Literal["docx", "pptx"]) -> Element:
    with ooxml.opened(content, kind) as document:
        ooxml.check_is_whole(document.plain_text())
        return document.to_ir()


def _reading(content: bytes, pages: list[str], elements_of_pages: list[list[Element]]) -> Reading:
    reading = ooxml.described(content, pages)
    for number, elements in enumerate(elements_of_pages):
        if not pages[number] and (images := list(_images(elements))):
            reading.scans[number] = images
    return reading


def _images(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict) and value.get("type") == "image" and value.get("data"):
        yield base64.b64decode(value["data"])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _images(item)


def _mark_title(elements: list[Element]) -> None:
    """Word's Title style is no heading, and styles' names are not in the tree. A large first line is taken for it."""
    first = next((element for element in elements if _text(element).strip()), None)
    if first is None or first["type"] != "paragraph" or len(_text(first)) > 200:
        return
    if all((span.get("font_size_half_pt") or 0) >= _TITLE_HALF_POINTS for span in _spans(first)):
        for element in elements:
            if element["type"] == "heading":
                element["level"] += 1
        first.update(type="heading", level=1)


class _Writer:
    """Turns elements into blocks of Markdown."""

    def __init__(self, finds_code: bool) -> None:
        self._finds_code = finds_code

    def blocks(self, elements: list[Element]) -> Iterator[str]:
        for is_code, group in itertools.groupby(elements, key=lambda element: self._finds_code and _is_code(element)):
            if is_code:
                yield markdown.code("\n".join(map(_text, group)))
            else:
                for element in group:
                    yield from self._element(element)

    def _element(self, element: Element) -> Iterator[str]:
        match element["type"]:
            case "heading":
                yield markdown.heading(element["level"], _text(element))
            case "paragraph":
                yield markdown.paragraph(_linked_text(element))
            case "list":
                yield self._list(element)
            case "table":
                yield from self._table(element)
            case "code_block":
                yield markdown.code(element["content"])
            case "footnote" | "endnote":
                author = f"{element['author']}: " if element.get("author") else ""
                yield markdown.paragraph(author + "\n".join(self.blocks(element["content"])))
            case _ if isinstance(element.get("content"), list):
                yield from self.blocks(element["content"])

    def _list(self, element: Element) -> str:
        items = []
        for number, item in enumerate(element["items"], start=element.get("start_number") or 1):
            nested = self._list(item["nested"]) if item.get("nested") else ""
            blocks = [*_Writer(finds_code=False).blocks(item["content"]), nested]
            items.append(markdown.list_item(f"{number}." if element.get("ordered") else "-", blocks))
        return "\n".join(filter(None, items))

    def _table(self, element: Element) -> Iterator[str]:
        rows = [row["cells"] for row in element["rows"]]
        if len(rows) == 1 == len(rows[0]):  # A box around some text.
            yield from self.blocks(rows[0][0]["content"])
            return
        cells = [[markdown.Cell(_cell_text(cell), cell["col_span"], cell["row_span"]) for cell in row] for row in rows]
        yield markdown.table(markdown.spread(cells))


def _contents(elements: list[Element]) -> list[Element]:
    return [inner for element in elements for inner in element["content"]]


def _cell_text(value: Any) -> str:
    """All the text in a cell, which in Markdown can hold no blocks."""
    if isinstance(value, dict) and value.get("type") in ("paragraph", "heading"):
        return _linked_text(value)
    if isinstance(value, dict | list):
        return " ".join(filter(None, map(_cell_text, value.values() if isinstance(value, dict) else value)))
    return ""


def _spans(element: Element) -> list[Element]:
    if element["type"] not in ("paragraph", "heading"):
        return []
    return [span for span in element["content"] if span["type"] == "text" and span["text"].strip()]


def _span_text(span: Element) -> str:
    return "\n" if span["type"] == "line_break" else span.get("text", "")


def _text(element: Element) -> str:
    return "".join(map(_span_text, element["content"])) if element["type"] in ("paragraph", "heading") else ""


def _linked_text(element: Element) -> str:
    """The text with its links to the web. What is struck out is marked, as it no longer holds."""
    parts = []
    runs = itertools.groupby(element["content"], lambda span: (span.get("hyperlink"), span.get("strikethrough")))
    for (url, is_struck), spans in runs:
        text = "".join(map(_span_text, spans))
        if is_struck and text.strip():
            text = f"~~{text}~~"
        is_link = url and url.startswith(("http:", "https:")) and text.strip() not in ("", url)
        parts.append(f"[{text}]({url})" if is_link else text)
    return "".join(parts)


def _is_code(element: Element) -> bool:
    spans = _spans(element) if element["type"] == "paragraph" else []
    return bool(spans) and all(_MONOSPACED.search(span.get("font_name") or "") for span in spans)
