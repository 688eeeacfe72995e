"""The optional plugins that read what this one cannot: lucille-ocr for images, and lucille-tika for other formats."""

import io
import shutil
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from lucille import Context, Document, Stage, StageError, install_hint
from lucille_documents import markdown
from lucille_documents.formats import UNKNOWN
from lucille_documents.reading import File, Reading, UnsupportedFormatError, parse_date

_OCR_SECONDS = 300
_EXTRACTOR = {
    "class": "TextExtractor",
    "byteArrayField": "content",
    "format": "markdown",
    "metadataFields": {"resourceName": "name"},
}


def ocr_obstacle() -> str | None:
    """What the user must do before images can be read, or None if they can."""
    if find_spec("lucille_ocr") is None:
        return f"install the plugin lucille-ocr. {install_hint('ocr')}"
    if shutil.which("tesseract") is None:
        return "install Tesseract, which lucille-ocr runs: apt install tesseract-ocr, or brew install tesseract"
    return None


def has_tika() -> bool:
    return find_spec("lucille_tika") is not None


class Ocr:
    """Reads the text in images, and on the pages of a PDF."""

    def __init__(self, language: str) -> None:
        from lucille_ocr.tesseract import Tesseract

        self._tesseract = Tesseract(language, _OCR_SECONDS)

    def read(self, content: bytes, numbers: list[int] | None = None) -> list[str]:
        """The Markdown of the pages with these numbers, counted from 0, or of all."""
        from lucille_ocr.pages import open_pages

        with open_pages(io.BytesIO(content)) as pages:
            texts = [self._tesseract.read(pages.picture(number)) for number in numbers or range(pages.count)]
        return [markdown.join(map(markdown.paragraph, text.split("\n\n"))) for text in texts]


class Tika:
    """A TextExtractor that is started for the first file that needs it, so that other runs need no Java."""

    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        self._context = context
        self._settings = {**settings, **_EXTRACTOR}
        # Settings are checked at once. Without any, the import of Tika's client waits for a file too.
        self._stage = self._create() if settings else None
        self._is_started = False
        self._start_failure: str | None = None

    def read(self, file: File) -> tuple[str, Reading]:
        """The file's media type, and what Tika finds in it."""
        doc = Document(file.name or "the file", content=file.content, name=file.name)
        self._started_stage().process_document(doc)
        media = (doc.get_string("tika_content_type") or UNKNOWN).partition(";")[0]
        text = doc.get_string("text") or ""
        if not text.strip():
            raise UnsupportedFormatError(f"neither ReadDocument nor Tika finds text in a file of the type {media}")
        created, modified = (parse_date(doc.get_string(f"tika_dcterms_{name}")) for name in ("created", "modified"))
        title, author = doc.get_string("tika_dc_title"), doc.get_string("tika_dc_creator")
        return media, Reading(text.split("\f"), title, author, created, modified)

    def stop(self) -> None:
        if self._stage and self._is_started:
            self._stage.stop()

    def _create(self) -> Stage:
        return self._context.create(Stage, self._settings, at=("tika",))

    def _started_stage(self) -> Stage:
        self._stage = self._stage or self._create()
        if not self._is_started and self._start_failure is None:
            try:
                self._stage.start()
                self._is_started = True
            except StageError as error:
                self._start_failure = str(error)
        if self._start_failure:
            raise StageError(f"its format needs Tika, but {self._start_failure}")
        return self._stage
