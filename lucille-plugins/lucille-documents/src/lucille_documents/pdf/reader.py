"""Takes a PDF through the steps from its items of text to its pages of Markdown."""

import functools
from collections.abc import Iterator

from liteparse import LiteParse, ParseError
from liteparse.types import ParsedPage

from lucille_documents import markdown
from lucille_documents.pdf import headings, right_to_left
from lucille_documents.pdf.catalog import Catalog, open_catalog
from lucille_documents.pdf.layout import lay_out, turn_of
from lucille_documents.pdf.lines import Line, Page, Table
from lucille_documents.pdf.margins import drop_running_lines
from lucille_documents.pdf.paragraphs import BodyStyle, Paragraph, make_paragraphs
from lucille_documents.reading import Reading, damaged

_PAGES_AT_ONCE = 50  # The library's form of a page is far larger than its lines.
_STAMP_LENGTH = 100  # A scanner may print this much text over a page's image.


def read_pdf(content: bytes) -> Reading:
    with open_catalog(content) as catalog:
        pages, forms = [], []
        for parsed in _parse(content, catalog.page_count):
            pages.append(page := lay_out(parsed))
            forms.append(_form_values(parsed))
            if right_to_left.is_arabic(parsed.text):
                _respell(page, right_to_left.ligature_spellings(catalog.glyphs(parsed.page_num - 1)))
        if len(pages) != catalog.page_count:
            raise damaged(f"only {len(pages):,} of its {catalog.page_count:,} pages can be read")
        scans = [number for number, page in enumerate(pages) if _is_scan(page, number, catalog)]
        reading = Reading(
            [], catalog.text("Title"), catalog.text("Author"), catalog.date("CreationDate"), catalog.date("ModDate")
        )
        # A heading on a scanned page would pass for its text.
        bookmarks = [bookmark for bookmark in catalog.bookmarks() if pages[bookmark.page].parts]
    body = BodyStyle.of(pages)
    drop_running_lines(pages, body.size)
    blocks = [make_paragraphs(page, body) for page in pages]
    headings.mark_by_font(blocks, body)
    headings.mark_by_bookmarks(blocks, bookmarks)
    reading.pages = [markdown.join([_to_markdown(page), form]) for page, form in zip(blocks, forms, strict=True)]
    reading.scans = {number: [] for number in scans}
    return reading


def _parse(content: bytes, page_count: int) -> Iterator[ParsedPage]:
    """Yields each page. One whose text lies on its side is parsed again, upright, as it has no blocks otherwise."""
    parser = functools.partial(
        LiteParse,
        ocr_enabled=False,
        max_pages=page_count,  # By default it stops at 1,000, without an error.
        quiet=True,
        image_mode="off",
        extract_blocks=True,
        extract_links=False,
        extract_form_fields=True,
        extract_text_metadata=True,
        keep_headers_footers=True,
        preserve_very_small_text=True,
    )
    try:
        for batch in parser().parse_batches(content, _PAGES_AT_ONCE):
            pages = {page.page_num: page for page in batch.result.pages}
            if turns := [(number, turn) for number, page in pages.items() if (turn := turn_of(page))]:
                numbers = ",".join(str(number) for number, _ in turns)
                upright = parser(target_pages=numbers, page_orientation_corrections=turns).parse(content)
                pages.update((page.page_num, page) for page in upright.pages)
            yield from pages.values()
    except ParseError as error:
        raise damaged(error) from None


def _form_values(page: ParsedPage) -> str:
    """What was typed into the page's form, unless the page shows it anyway."""
    typed = [field for field in page.form_fields or () if field.value and field.type in ("text", "combobox", "listbox")]
    lines = [
        f"{field.alternate_name or field.name}: {field.value}" for field in typed if str(field.value) not in page.text
    ]
    return markdown.paragraph("\n".join(lines))


def _respell(page: Page, spellings: dict[str, str]) -> None:
    for part in page.parts:
        if isinstance(part, Line):
            part.text = right_to_left.respell(part.text, spellings)
        else:
            part.rows = [[right_to_left.respell(cell, spellings) for cell in row] for row in part.rows]


def _is_scan(page: Page, number: int, catalog: Catalog) -> bool:
    if len(page.lines) < len(page.parts) or sum(len(line.text) for line in page.lines) > _STAMP_LENGTH:
        return False
    return catalog.image_share(number) > (0.8 if page.parts else 0)


def _to_markdown(blocks: headings.Blocks) -> str:
    parts = []
    follows_item = False
    for block in blocks:
        is_item = isinstance(block, Paragraph) and block.is_item
        if text := markdown.table(block.rows) if isinstance(block, Table) else block.to_markdown():
            parts += ["\n" if is_item and follows_item else "\n\n", text]
            follows_item = is_item
    return "".join(parts[1:])
