"""The ReadDocument stage."""

import email.message
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from lxml import etree

from lucille import (
    RESERVED_FIELDS,
    Document,
    Encoding,
    FieldName,
    LucilleError,
    ReadsFiles,
    Rejected,
    Stage,
    StageError,
    copy_value,
    install_hint,
    setting,
)
from lucille_documents import formats, helpers, markdown
from lucille_documents.readers import read_file
from lucille_documents.reading import File, Reading, UnsupportedFormatError, damaged

_MAX_ATTACHMENT_DEPTH = 10
_PLACEHOLDER_TITLE = re.compile(
    r"untitled.*|\(anonymous\)|(powerpoint )?presentation\d*|word document|document\d*|slide \d+|microsoft \w+ - .*"
    r"|\S+\.(docx?|pdf|dvi|tex|indd|odt|pptx?|xlsx?)",
    re.IGNORECASE,
)
_PLACEHOLDER_AUTHORS = ("anonymous", "(anonymous)", "unknown")


class ReadDocument(ReadsFiles, Stage):
    """Turns a PDF, Office, OpenDocument, HTML, mail, Markdown or text file into Markdown.

    The Markdown has the headings, lists, tables and code in reading order, a form feed between pages, slides and
    sheets, and `{#id}` after a heading that has an anchor. ChunkMarkdown makes cited passages of it. The stage also
    sets `title` and `content_type`, and `author`, `created` and `modified` where the file has them. A mail gets
    `subject`, `sender`, `recipients` and `date`, and each of its attachments becomes a child document.

    A file that is locked, damaged or of an unknown format fails alone. Pages that are only images go to OCR if
    lucille-ocr is installed, and other formats to Tika if lucille-tika is. A document without a file is left as it is.

    Example:
        { class: ReadDocument }
    """

    stateless = True

    content_field: FieldName = "file_content"
    """The field with the file's bytes."""
    path_field: str = "file_path"
    """The field with the file's path or URI. The file is opened there if the document does not hold its bytes."""
    dest: FieldName = "text"
    """The field for the Markdown."""
    keep_content: bool = False
    """Keeps the file's bytes beside the text."""
    skip_unknown: bool = False
    """Drops and counts a file of a format that cannot be read, in place of failing it. A scanned PDF still fails."""
    encoding: Encoding = "utf-8"
    """The encoding of text that states none, by a byte-order mark, a header or its markup."""
    ocr: bool = True
    """False never runs OCR, even where lucille-ocr is installed."""
    ocr_language: str = setting("eng", min_length=1)
    """Tesseract's name for the language of scanned pages, or several: `eng+deu`."""
    use_tika: bool = True
    """False never runs Tika, even where lucille-tika is installed."""
    tika: dict[str, Any] = setting({}, repr=False)
    """Settings of TextExtractor for the formats that go to Tika, such as `serverUrl`."""
    max_file_bytes: int = setting(2**29, ge=1)
    """A larger file fails."""
    max_unpacked_bytes: int = setting(2**30, ge=1)
    """An Office or OpenDocument file fails if its parts have more bytes than this when unpacked."""

    def check(self) -> None:
        self._ocr: helpers.Ocr | None = None
        self._tika = helpers.Tika(self.context, self.tika) if self._uses_tika() else None

    def fingerprint(self) -> str:
        """Pages and files that were only counted are read once the plugin for them is there."""
        return f"ocr={self._ocr_obstacle() is None} tika={self.skip_unknown and self._uses_tika()}"

    def stop(self) -> None:
        if self._tika:
            self._tika.stop()

    def process_document(self, doc: Document) -> list[Document | Rejected] | None:
        location = doc.get_string(self.path_field)
        if location is None and doc.get_first(self.content_field) is None:
            return None
        location = location or doc.get_string("url")
        try:
            file = File(self._content(doc, location), _file_name(location or ""), *_declared_type(doc))
            media, reading = self._read(file)
        except (OSError, LucilleError) as error:
            if self._skips(error):
                doc.drop()
                return None
            reason = getattr(error, "strerror", None) or error
            raise StageError(f"cannot read {location or doc.id}: {reason}", fatal=_is_fatal(error)) from error
        own = {*RESERVED_FIELDS, self.content_field, "title", "author", "created", "modified"}
        inherited = {name: value for name, value in doc.items() if name not in own}
        self._fill(doc, file, media, reading)
        if not self.keep_content:
            doc.remove_field(self.content_field)
        return list(self._attachments(doc.id, reading, inherited, location or doc.id, depth=1))

    def _skips(self, error: Exception) -> bool:
        if skips := self.skip_unknown and isinstance(error, UnsupportedFormatError):
            self.context.count("skipped files of other formats")
        return skips

    def _content(self, doc: Document, location: str | None) -> bytes:
        if location is not None and doc.get_first(self.content_field) is None:
            with self.context.open(location, doc) as stream:
                chunks, size = [], 0
                while size <= self.max_file_bytes and (chunk := stream.read(2**20)):
                    chunks.append(chunk)
                    size += len(chunk)
            content = b"".join(chunks)
        elif (given := doc.get_bytes(self.content_field)) is not None:
            content = given
        else:
            raise StageError(f'the field "{self.content_field}" holds neither bytes nor base64')
        if len(content) > self.max_file_bytes:
            raise StageError(f'it has over {self.max_file_bytes:,} bytes; see "maxFileBytes"')
        return content

    def _read(self, file: File) -> tuple[str, Reading]:
        try:
            media = formats.media_type(file, self.max_unpacked_bytes)
            reading = read_file(file, media, self.encoding)
        except (zipfile.BadZipFile, zlib.error, EOFError, etree.XMLSyntaxError) as error:
            raise damaged(error) from None
        except RecursionError:
            raise StageError("its lists, tables or parts are nested too deeply") from None
        if reading is None:
            if self._tika:
                return self._tika.read(file)
            advice = f"lucille-tika reads more. {install_hint('tika')}" if self.use_tika else '"useTika" is false'
            raise UnsupportedFormatError(f"its format ({media}) is not one that ReadDocument knows; {advice}")
        if reading.scans:
            self._read_scans(file, media, reading)
        return media, reading

    def _uses_tika(self) -> bool:
        return self.use_tika and (bool(self.tika) or helpers.has_tika())

    def _ocr_obstacle(self) -> str | None:
        return helpers.ocr_obstacle() if self.ocr else 'set "ocr" to true, with lucille-ocr installed'

    def _read_scans(self, file: File, media: str, reading: Reading) -> None:
        if obstacle := self._ocr_obstacle():
            if not any(page.strip() for page in reading.pages):
                failure = UnsupportedFormatError if media in formats.IMAGES else StageError
                raise failure(f"it has only images, and no text. To read those, {obstacle}")
            self.context.count("image pages without OCR", len(reading.scans))
            return
        self._ocr = self._ocr or helpers.Ocr(self.ocr_language)
        if media in formats.IMAGES:
            reading.pages = self._ocr.read(file.content)
        elif media == formats.PDF:
            for number, text in zip(reading.scans, self._ocr.read(file.content, list(reading.scans)), strict=True):
                reading.pages[number] = max(text, reading.pages[number], key=len)
        else:
            for number, images in reading.scans.items():
                readable = [image for image in images if formats.is_image(image)]
                reading.pages[number] = markdown.join(text for image in readable for text in self._ocr.read(image))
        self.context.count("pages read by OCR", len(reading.scans))

    def _fill(self, doc: Document, file: File, media: str, reading: Reading) -> None:
        doc[self.dest] = "\f".join(reading.pages)
        doc["content_type"] = media
        title = markdown.one_line(reading.title or "")
        if not title or _PLACEHOLDER_TITLE.fullmatch(title):
            first_heading = None if media in formats.SHEETS else markdown.heading_title(doc[self.dest])
            title = doc.get_string("title") or first_heading or PurePosixPath(file.name).stem
        author = markdown.one_line(reading.author or "")
        about = {
            "title": title,
            "author": None if author.lower() in _PLACEHOLDER_AUTHORS else author,
            "created": reading.created,
            "modified": reading.modified,
        }
        for name, value in (about | reading.fields).items():
            if value:
                doc[name] = value
        if not any(page.strip() for page in reading.pages):
            self.context.count("documents without text")

    def _attachments(
        self, parent_id: str, parent: Reading, inherited: dict[str, Any], location: str, depth: int
    ) -> Iterator[Document | Rejected]:
        """A child for each attached file. It has the mail's fields, so that it is found and guarded like the mail."""
        inherited = inherited | {name: value for name, value in parent.fields.items() if value}
        for number, file in enumerate(parent.attachments, start=1):
            name = file.name or f"attachment {number}"
            child = Document.wrap({"id": f"{parent_id}-attachment-{number}", **copy_value(inherited)})
            try:
                if depth > _MAX_ATTACHMENT_DEPTH:
                    raise StageError(f"it is within more than {_MAX_ATTACHMENT_DEPTH} messages")
                media, reading = self._read(file)
            except StageError as error:
                if _is_fatal(error):
                    raise
                if not self._skips(error):
                    yield Rejected(child.id, f"cannot read {name} in {location}: {error}")
                continue
            self._fill(child, file, media, reading)
            child["parent_id"], child["attachment"] = parent_id, name
            yield child
            yield from self._attachments(child.id, reading, inherited, location, depth + 1)


def _is_fatal(error: Exception) -> bool:
    """Whether it is an outage, such as Tika's, and no fault of the file's."""
    return isinstance(error, StageError) and error.fatal


def _file_name(location: str) -> str:
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", location):
        location = unquote(urlsplit(location).path if location.startswith("http") else location, errors="replace")
    return re.split(r"[/\\]", location)[-1]


def _declared_type(doc: Document) -> tuple[str, str | None]:
    """The media type and the charset in the document's `content_type`, which may be a whole HTTP header."""
    if not (value := doc.get_string("content_type")):
        return "", None
    header = email.message.Message()
    header["Content-Type"] = value
    return value.partition(";")[0].strip().lower(), header.get_content_charset()
