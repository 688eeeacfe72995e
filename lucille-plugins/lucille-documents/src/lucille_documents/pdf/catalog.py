"""What a PDF says of itself, read with PDFium: its metadata, its bookmarks, and which pages are images."""

import itertools
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from lucille_documents import markdown
from lucille_documents.reading import damaged, locked, parse_date

# PDFium allows one call at a time in a process, so this takes turns with ApplyOCR where that is installed.
try:
    from lucille_ocr.pdfium_lock import PDFIUM_LOCK
except ImportError:
    PDFIUM_LOCK = threading.Lock()

_DATE = re.compile(r"(?:D:)?(\d{8})(\d{4}(?:\d\d)?)?(?:([+-]\d\d)'?(\d\d)?)?")
_OBJECT = re.compile(rb"\d \d+ obj\b")
_TOP_IN_VIEW = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0, raw.PDFDEST_VIEW_FITBH: 0}


@dataclass(frozen=True)
class Bookmark:
    title: str
    level: int
    page: int
    """Counted from 0."""
    top: float | None
    """How far down the page it points."""


class Catalog:
    """An open PDF."""

    def __init__(self, pdf: pypdfium2.PdfDocument) -> None:
        self._pdf = pdf
        with PDFIUM_LOCK:
            self.page_count = len(pdf)

    def text(self, key: str) -> str:
        with PDFIUM_LOCK:
            try:
                return str(self._pdf.get_metadata_value(key))
            except UnicodeError:
                return ""

    def date(self, key: str) -> datetime | None:
        if not (found := _DATE.match(self.text(key))):
            return None
        day, time, hours, minutes = found.groups()
        return parse_date(f"{day}T{time or '0000'}{hours or '+00'}{minutes or '00'}")

    def bookmarks(self) -> list[Bookmark]:
        found = []
        with PDFIUM_LOCK:
            for mark in self._pdf.get_toc():
                target = mark.get_dest()
                page = target.get_index() if target else None
                if page is None or page >= self.page_count or not (title := _title(mark)):
                    continue
                view, numbers = target.get_view()
                y = numbers[_TOP_IN_VIEW[view]] if len(numbers) > _TOP_IN_VIEW.get(view, len(numbers)) else 0
                found.append(Bookmark(title, mark.level + 1, page, self._pdf.get_page_size(page)[1] - y if y else None))
        return found

    def image_share(self, number: int) -> float:
        """How much of the page its images cover."""
        with PDFIUM_LOCK, closing(self._pdf[number]) as page:
            boxes = [image.get_bounds() for image in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])]
            width, height = page.get_size()
        return float(
            sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) / max(width * height, 1)
        )

    def glyphs(self, number: int) -> list[str]:
        """The page's text, with the characters of one glyph together."""
        with PDFIUM_LOCK, closing(self._pdf[number]) as page, closing(page.get_textpage()) as text:
            characters = [(text.get_charbox(at), text.get_text_range(at, 1)) for at in range(text.count_chars())]
        return ["".join(each for _, each in glyph) for _, glyph in itertools.groupby(characters, lambda pair: pair[0])]


@contextmanager
def open_catalog(content: bytes) -> Iterator[Catalog]:
    """Raises StageError for a PDF that is locked or damaged, or cut short, of which PDFium would read a part."""
    end = content.rfind(b"%%EOF")
    if end < 0 or _OBJECT.search(content, end):
        raise damaged("the PDF has no end marker")
    try:
        with PDFIUM_LOCK:
            pdf = pypdfium2.PdfDocument(content)
        try:
            yield Catalog(pdf)
        finally:
            with PDFIUM_LOCK:
                pdf.close()
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise (locked() if is_locked else damaged(error)) from None


def _title(mark: pypdfium2.PdfBookmark) -> str:
    try:
        return markdown.one_line(mark.get_title())
    except UnicodeError:
        return ""
