"""The ChunkMarkdown stage."""

import contextlib
import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

import lucille
from lucille import RESERVED_FIELDS, ConfigError, Document, FieldName, Stage, StageError, copy_value, setting
from lucille.builtin.stages.markdown.blocks import Block
from lucille.builtin.stages.markdown.packing import Packer
from lucille.builtin.stages.markdown.pieces import Measure
from lucille.builtin.stages.markdown.sections import Section, split_sections

_DEFAULT_CHARACTERS = 1500
_SLIDES = re.compile("presentation|powerpoint")
_SHEETS = re.compile("spreadsheet|excel")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")


class ChunkMarkdown(Stage):
    """Replaces a document with its passages, each of which says where it comes from.

    A passage never spans a heading or a page, and a form feed ends a page. A code block or a list item stays whole
    where it fits, and a long table is split by rows, below its header each time. Plain text is split at paragraphs
    and sentences. A document without text goes on as it is.

    A passage has the parent's fields, apart from `file_content`, and these of its own: `text`, `headings` (the path
    to it), `page` (of a PDF, or a slide's number), `citation` (a URL that opens there), `parent_id` and `chunk_number`.
    Its id comes from the parent's id, its headings and its text, so an edit elsewhere leaves it alone.

    Example:
        { class: ChunkMarkdown }
    """

    stateless = True

    source: str = "text"
    """The field with the Markdown. Several values are taken for pages."""
    dest: FieldName = "text"
    """The passage's field for its text."""
    location_fields: list[str] = ["url", "file_path"]
    """Fields that may hold the document's URL or path. `citation` is made from the first that it has."""
    max_characters: int | None = setting(None, ge=20)
    """The most characters in a passage: 1,500, unless sizes are in tokens."""
    model: str | None = setting(None, min_length=1)
    """Measures in the tokens of this embedding model, named as for Embed. It needs lucille-embeddings."""
    max_tokens: int | None = setting(None, ge=16)
    """The most tokens in a passage with its headings. By default, all that `model` reads. Without `model`, they are
    the tokens of Embed's default model."""

    def __post_init__(self) -> None:
        self._counts_tokens = self.model is not None or self.max_tokens is not None
        if self._counts_tokens and self.max_characters is not None:
            raise ConfigError('cannot be used together with "model" or "maxTokens"', at="maxCharacters")

    def check(self) -> None:
        if self._counts_tokens:
            _tokens_module()

    def fingerprint(self) -> str | None:
        return _tokens_module().tokenizer_digest(self.model) if self._counts_tokens else None

    def start(self) -> None:
        self._measure: Measure = len
        self._limit = self.max_characters or _DEFAULT_CHARACTERS
        if self._counts_tokens:
            ruler = self.context.shared((ChunkMarkdown, self.model), lambda: _tokens_module().token_counter(self.model))
            if self.max_tokens and self.max_tokens > ruler.limit:
                raise StageError(f'"maxTokens" is {self.max_tokens}, but the model reads only {ruler.limit}')
            marks = ruler.count("")
            self._measure = functools.lru_cache(256)(lambda text: ruler.count(text) - marks)
            self._limit = (self.max_tokens or ruler.limit) - marks

    def process_document(self, doc: Document) -> list[Document] | None:
        if any(isinstance(value, bytes) for value in doc.get_list(self.source)):
            raise StageError(f'"{self.source}" holds bytes: make text of them with ReadDocument or DecodeText')
        if not (passages := list(self._passages(doc))):
            return None
        for child in doc.children:
            passages[0].add_child(child)
        doc.drop()
        return passages

    def _passages(self, doc: Document) -> Iterator[Document]:
        text = "\f".join(doc.get_string_list(self.source))
        content_type = doc.get_string("content_type") or ""
        is_slides, is_sheets = bool(_SLIDES.search(content_type)), bool(_SHEETS.search(content_type))
        has_pages = is_slides or content_type == "application/pdf" or ("\f" in text and not is_sheets)
        location = self._location(doc)
        not_inherited = {*RESERVED_FIELDS, self.source, "file_content"}
        inherited = {name: value for name, value in doc.items() if name not in not_inherited}
        ids = _PassageIds(doc.id)
        number = 0
        for section in split_sections(text, headings_span_pages=not (is_slides or is_sheets)):
            titles = [heading.title for heading in section.path]
            place: dict[str, Any] = {"parent_id": doc.id, "headings": titles}
            if has_pages:
                place["page"] = section.page
            if location:
                # A fragment cannot reach into a file that is attached to the one at the location.
                place["citation"] = location if "attachment" in doc else _citation(location, section, has_pages)
            for opening, body in self._texts(section):
                number += 1
                own = {self.dest: "\n\n".join(filter(None, (opening, body))), "chunk_number": number}
                yield Document.wrap({"id": ids.next(titles, body or opening), **copy_value(inherited | place), **own})

    def _texts(self, section: Section) -> Iterator[tuple[str, str]]:
        """Yields the heading lines and the body of each passage. Only the first has the lines."""
        limit = self._limit
        if self._counts_tokens:  # Embed puts the headings before the text.
            path = "".join(f"{heading.title}\n" for heading in section.path)
            limit -= min(self._measure(path), limit // 2)
        opening = "\n\n".join(heading.line for heading in section.opening)
        # Room is left for the whole path, so that the cuts do not depend on whether the section above has any text.
        reserved = self._measure("".join(f"{heading.line}\n\n" for heading in section.path)) if opening else 0
        if reserved > limit // 2:
            reserved = self._measure(f"{opening}\n\n")
        if reserved > limit:
            yield from ((part, "") for part in Packer(self._measure, limit).pack([Block("paragraph", opening)]))
            opening, reserved = "", 0
        for body in Packer(self._measure, limit, reserved).pack(section.blocks):
            if opening or body:
                yield opening, body
            opening = ""

    def _location(self, doc: Document) -> str | None:
        location = next(filter(None, map(doc.get_string, self.location_fields)), None)
        if location is None or _URL.match(location):
            return location
        return Path(location).absolute().as_uri()


class _PassageIds:
    """Makes the ids of one document's passages. Passages that are alike are numbered."""

    def __init__(self, parent_id: str) -> None:
        self._parent_id = parent_id
        self._seen: Counter[str] = Counter()

    def next(self, titles: list[str], text: str) -> str:
        content = "\0".join([*titles, text]).encode(errors="surrogatepass")
        passage_id = f"{self._parent_id}-{hashlib.blake2b(content, digest_size=6).hexdigest()}"
        self._seen[passage_id] += 1
        return passage_id if self._seen[passage_id] == 1 else f"{passage_id}-{self._seen[passage_id]}"


def _citation(location: str, section: Section, has_pages: bool) -> str:
    """The location with the nearest heading's anchor or, failing that, the page."""
    if anchor := next((heading.anchor for heading in reversed(section.path) if heading.anchor), None):
        fragment = quote(anchor, safe="/?:@!$&'()*+,;=%", errors="replace")
    elif has_pages:
        fragment = f"page={section.page}"
    else:
        return location
    return f"{location.partition('#')[0]}#{fragment}"


@functools.cache
def _tokens_module() -> ModuleType:
    """The module with `token_counter` and `tokenizer_digest` that lucille-embeddings offers."""
    from importlib.metadata import entry_points  # It is slow to import, and most lanes do without it.

    for point in entry_points(group="lucille.tokenizers", name="embeddings"):
        with contextlib.suppress(ImportError):
            module: ModuleType = point.load()
            return module
    raise ConfigError(f"sizes in tokens need lucille-embeddings. {lucille.install_hint('embeddings')}")
