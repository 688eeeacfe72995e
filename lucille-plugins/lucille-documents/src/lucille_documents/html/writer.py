"""Writes the content of an HTML element as blocks of Markdown."""

import re
from collections.abc import Iterator

from lxml import etree

from lucille_documents import markdown

Element = etree._Element

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_STRUCTURES = frozenset({*_HEADINGS, "ul", "ol", "table", "pre", "blockquote"})
_BOXES = frozenset(
    "address article aside body caption center dd details div dl dt fieldset figcaption figure footer form header hr "  # noqa: SIM905
    "legend li main nav p section summary td th tr".split()
)
_NOTES = frozenset({"admonition", "note", "tip", "warning", "caution", "important", "callout", "alert"})
_PERMALINK_TEXTS = ("", "¶", "#", "§", "🔗", "⚓")
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight)-([\w+#]+)")
_MAX_COLUMN_SPAN = 1000  # As in browsers.


def write_blocks(root: Element) -> list[str]:
    """The blocks within the element. Boxes may be nested to any depth, as they are walked without recursion."""
    blocks: list[str] = []
    words: list[str] = []
    note: Element | None = None
    note_start = 0
    notes: list[range] = []

    def end_paragraph() -> None:
        if words:
            blocks.extend(map(markdown.paragraph, re.split(r"\n *\n", "".join(words))))
            words.clear()

    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if element.tag in _BOXES or element.tag in _STRUCTURES:
            end_paragraph()
        if event == "start" and note is None and element is not root and _is_note(element):
            note, note_start = element, len(blocks)
        if event == "end":
            if element is note:
                note = None
                notes.append(range(note_start, len(blocks)))
            if element.tail and element is not root:
                words.append(element.tail.replace("\n", " "))
        elif element is not root and (structure := _structure(element)) is not None:
            blocks += structure
            walk.skip_subtree()
        elif (inline := _inline(element)) is not None:
            words.append(inline)
            walk.skip_subtree()
        elif element.text:
            words.append(element.text.replace("\n", " "))
    end_paragraph()
    return list(_with_notes_closed(blocks, notes))


def _is_note(element: Element) -> bool:
    return element.tag == "aside" or (element.tag == "div" and not _NOTES.isdisjoint(element.get("class", "").split()))


def _with_notes_closed(blocks: list[str], notes: list[range]) -> Iterator[str]:
    """A heading within a note's box, such as "Warning", goes below the section's, which is repeated after the box."""
    in_note = {position for note in notes for position in note}
    section = interrupted = ""
    for position, block in enumerate(blocks):
        if not block:
            continue
        is_heading = markdown.heading_title(block) is not None
        if position not in in_note:
            if is_heading:
                section = block
            elif interrupted:
                yield interrupted
            interrupted = ""
        elif is_heading and section:
            block = markdown.heading(section.index(" ") + 1, block.lstrip("#"))
            interrupted = section
        yield block


def _structure(element: Element) -> list[str] | None:
    """The blocks of a heading, list, table, quotation or code. None means that it is only a box around others."""
    if element.tag not in _STRUCTURES:
        return None
    if element.tag in _HEADINGS:
        return [markdown.heading(int(str(element.tag)[1]), _plain_text(element), _anchor(element))]
    if element.tag == "pre":
        return [markdown.code(_plain_text(element), _language(element))]
    if next(element.iter(*_HEADINGS), None) is not None:  # Within a list or a table, Markdown has no sections.
        return None
    if element.tag == "blockquote":
        return [markdown.quote(write_blocks(element))]
    return _table(element) if element.tag == "table" else _list(element)


def _inline(element: Element) -> str | None:
    if element.tag == "br":
        return "\n"
    if element.tag == "a" and _is_permalink(element):
        return ""
    if element.tag == "code" and element.find(".//pre") is None:
        text = markdown.one_line(_plain_text(element))
        return f"`{text}`" if text and "`" not in text else text
    return None


def _plain_text(element: Element) -> str:
    parts = []
    walk = etree.iterwalk(element, events=("start", "end"))
    for event, each in walk:
        if event == "end":
            if each is not element:
                parts.append(each.tail or "")
        elif each.tag == "a" and _is_permalink(each):
            walk.skip_subtree()
        else:
            if each.tag == "br" or (each.tag in _BOXES and not "".join(parts[-2:]).endswith("\n")):
                parts.append("\n")
            parts.append(each.text or "")
    return "".join(parts)


def _is_permalink(link: Element) -> bool:
    if not link.get("href", "").startswith("#"):
        return False
    return "headerlink" in link.get("class", "") or markdown.one_line("".join(link.itertext())) in _PERMALINK_TEXTS


def _anchor(heading: Element) -> str | None:
    """The heading's id, or one within it, or that of the section which it begins, or of a target just before it."""
    for element in heading.iter():
        if name := _name(element):
            return name
    targets: list[str | None] = []
    element = heading
    while (parent := element.getparent()) is not None and parent.tag != "html":
        for sibling in element.itersiblings(preceding=True):
            if _has_text(sibling) or (sibling.tail or "").strip():
                return next(filter(None, targets), None)
            targets.append(_name(sibling) if sibling.tag in ("a", "span") else None)
        if (parent.text or "").strip() or parent.tag == "body":
            break
        if parent.get("id"):
            return parent.get("id")
        element = parent
    return next(filter(None, targets), None)


def _name(element: Element) -> str | None:
    return element.get("id") or (element.get("name") if element.tag == "a" else None)


def _has_text(element: Element) -> bool:
    return any(text.strip() for text in element.itertext())


def _language(pre: Element) -> str:
    parent = pre.getparent()
    wrappers = [] if parent is None else [parent, parent.getparent()]
    classes = " ".join(each.get("class", "") for each in (pre.find("code"), pre, *wrappers) if each is not None)
    found = _LANGUAGE.search(classes)
    return found[1] if found and found[1] not in ("default", "none") else ""


def _list(element: Element) -> list[str] | None:
    if (element.text or "").strip() or any((item.tail or "").strip() for item in element):
        return None
    start = element.get("start", "")
    number = int(start) if start.isdecimal() and len(start) < 9 else 1
    items = []
    for item in element:
        blocks = _structure(item) or write_blocks(item)
        if text := markdown.list_item(f"{number}." if element.tag == "ol" else "-", blocks):
            items.append(text)
            number += 1
    return ["\n".join(items)]


def _table(element: Element) -> list[str] | None:
    """None for a table that only lays out the page."""
    if element.get("role") == "presentation" or next(element.iterdescendants("table"), None) is not None:
        return None
    rows = [list(row.iterchildren("td", "th")) for row in element.iter("tr")]
    has_header = any(cell.tag == "th" for row in rows[:1] for cell in row)
    if max(map(len, rows), default=0) < 2 or (not has_header and (len(rows) < 2 or element.find(".//pre") is not None)):
        return None
    cells = [[_cell(cell) for cell in row] for row in rows]
    captions = [block for caption in element.iterchildren("caption") for block in write_blocks(caption)]
    return [*captions, markdown.table(markdown.spread(cells))]


def _cell(cell: Element) -> markdown.Cell:
    columns, rows = (int(span) if span.isdecimal() and len(span) < 9 else 1 for span in _spans(cell))
    return markdown.Cell(_cell_text(cell), min(max(columns, 1), _MAX_COLUMN_SPAN), max(rows, 1))


def _spans(cell: Element) -> Iterator[str]:
    return (cell.get(name, "").strip() for name in ("colspan", "rowspan"))


def _cell_text(cell: Element) -> str:
    blocks = write_blocks(cell)
    return " ".join(block.partition("\n")[2].rstrip("`") if block.startswith("```") else block for block in blocks)
