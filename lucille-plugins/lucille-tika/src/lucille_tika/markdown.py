"""Turns Tika's XHTML into Markdown with pages, by the writer of lucille-documents."""

from lxml import etree

from lucille import StageError
from lucille_documents.html import write_blocks

_PAGE_CLASSES = ("page", "sheet", "slide", "slide-content")


def to_markdown(xhtml: str) -> str:
    """The body's Markdown, with a form feed between pages, slides and sheets."""
    if not xhtml.strip():
        return ""
    # At `textContentLimit` the XHTML just ends, and it may hold characters that XML does not allow.
    parser = etree.XMLParser(recover=True, huge_tree=True, resolve_entities=False, remove_comments=True)
    root = etree.fromstring(xhtml.encode(errors="replace"), parser)
    if root is None or (body := root.find("{*}body")) is None:
        raise StageError("the Tika server's answer is not XHTML")
    for element in body.iter(etree.Element):
        element.tag = etree.QName(element).localname
    parts = [inner for part in body for inner in (part if part.get("class") == "slideShow" else [part])]
    pages = [etree.Element("div")]
    pages[0].text = body.text
    has_begun = False
    for part in parts:
        if part.get("class") in _PAGE_CLASSES:
            if has_begun:
                pages.append(etree.Element("div"))
            has_begun = True
        elif part.tag == "ul" and pages[-1].find("div[@class='page']") is not None:
            continue  # A PDF's bookmarks, which are on no page.
        pages[-1].append(part)
    return "\f".join("\n\n".join(write_blocks(page)) for page in pages)
