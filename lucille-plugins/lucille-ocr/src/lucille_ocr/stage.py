"""The ApplyOCR stage."""

import json
from collections.abc import Iterator
from datetime import timedelta

from lucille import (
    ConfigError,
    Document,
    FieldName,
    LucilleError,
    ReadsFiles,
    Stage,
    StageError,
    UpdateMode,
    seekable,
    setting,
)
from lucille_ocr.pages import Pages, open_pages
from lucille_ocr.templates import Template
from lucille_ocr.tesseract import Tesseract


class ApplyOCR(ReadsFiles, Stage):
    """Reads the text in images and scanned PDFs with Tesseract, whole or by the regions of a form.

    PDF pages are drawn at 300 DPI, and any text layer is ignored. A file that is missing, protected by a password or
    damaged fails alone. Files without any text are counted.

    Example:
        {
          class: ApplyOCR
          lang: eng
          pathField: file_path
          extractAllDest: text
          extractionTemplates: [
            { name: invoice, regions: [{ x: 1700, y: 200, width: 600, height: 120, dest: invoice_number }] }
          ]
          pages { "0": invoice }
        }
    """

    stateless = True

    lang: str = setting(min_length=1)
    """Tesseract's name for the language, or several: `eng+deu`."""
    path_field: str
    """The field with the file's path or URI."""
    extract_all_dest: FieldName | None = None
    """A field to overwrite with all the text, one value a page."""
    extraction_templates: list[Template] | None = None
    """The layouts that `pages` and `pagesField` choose from."""
    pages: dict[int, str] | None = None
    """The template for each page number, counted from 0."""
    pages_field: str | None = None
    """A field that adds to `pages` for its document, as an object or JSON text: `{"0": "invoice"}`."""
    page_timeout: timedelta = setting(timedelta(minutes=5), gt=timedelta(), tuning=True)
    """How long Tesseract may take over one page or region."""

    def __post_init__(self) -> None:
        if self.extraction_templates is None and (self.pages is not None or self.pages_field is not None):
            raise ConfigError('is required with "pages" or "pagesField"', at="extractionTemplates")
        self._templates = {template.name: template for template in self.extraction_templates or ()}

    def start(self) -> None:
        self._tesseract = Tesseract(self.lang, self.page_timeout.total_seconds())

    def process_document(self, doc: Document) -> None:
        if (path := doc.get_string(self.path_field)) is None:
            return
        try:
            with self.context.open(path, doc) as stream, seekable(stream) as file, open_pages(file) as pages:
                numbers = range(pages.count if self.extract_all_dest else 0)
                texts = [self._tesseract.read(pages.picture(number)) for number in numbers]
                regions = list(self._read_forms(doc, pages))
        except (OSError, LucilleError) as error:
            raise StageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
        if self.extract_all_dest:
            doc.update(self.extract_all_dest, UpdateMode.OVERWRITE, *texts)
        for dest, text in regions:
            doc.set_or_add(dest, text)
        if not any(text.strip() for text in (*texts, *(text for _, text in regions))):
            self.context.count("empty extractions")

    def _read_forms(self, doc: Document, pages: Pages) -> Iterator[tuple[str, str]]:
        """Yields each region's field and text."""
        for number, name in ((self.pages or {}) | self._own_pages(doc)).items():
            if name not in self._templates:
                self._skip(doc, f'there is no template "{name}"')
            elif not 0 <= number < pages.count:
                self._skip(doc, f"it has no page {number}, counting from 0")
            else:
                page = pages.picture(number)
                for region in self._templates[name].regions:
                    part = region.cut_from(page)
                    yield region.dest, "" if part is None else self._tesseract.read(part)

    def _own_pages(self, doc: Document) -> dict[int, str]:
        if self.pages_field is None or (given := doc.get_first(self.pages_field)) is None:
            return {}
        try:
            entries = dict((json.loads(given) if isinstance(given, str) else given).items())
        except (ValueError, AttributeError, RecursionError):
            self._skip(doc, f'"{self.pages_field}" is not a JSON object')
            return {}
        pages = {}
        for number, name in entries.items():
            try:
                pages[int(number)] = str(name)
            except ValueError:
                self._skip(doc, f'"{number}" is not a page number')
        return pages

    def _skip(self, doc: Document, reason: str) -> None:
        self.context.log.warning("Skipping a form of document %s: %s", doc.id, reason)
        self.context.count("skipped forms")
