"""The ApplyJSoup stage."""

import base64
from collections.abc import Iterator
from typing import Literal

from selectolax.lexbor import LexborHTMLParser

from lucille import ConfigError, Document, Encoding, FieldName, ReadsFiles, Settings, Stage, StageError, UpdateMode
from lucille.java import trim
from lucille_web import html_text
from lucille_web.html_attributes import attribute
from lucille_web.html_encoding import declared_encoding, decode
from lucille_web.html_nesting import is_deeper_than
from lucille_web.selector import Selector

MAX_DEPTH = 2000


class Extraction(Settings):
    """What to take from a page for one field."""

    type: Literal["text", "attribute", "html", "outerHtml"]
    """`text`, `attribute`, `html` (the element's content) or `outerHtml` (with its own tags)."""
    selector: str
    """A CSS selector. jsoup's additions work too, such as `:contains(text)`, `:eq(0)` and `[src~=regex]`."""
    attribute: str | None = None
    """For the type `attribute`, its name. `abs:href` resolves a link against the page's `<base>`."""

    def __post_init__(self) -> None:
        if self.type == "attribute" and not self.attribute:
            raise ConfigError('is required for the type "attribute"', at="attribute")
        try:
            self._selector = Selector(self.selector)
        except ValueError as error:
            raise ConfigError(str(error), at="selector") from None

    def values(self, page: LexborHTMLParser) -> list[str]:
        elements = self._selector.select(page)
        match self.type:
            case "text":
                return [text for element in elements if (text := html_text.text(element))]
            case "attribute":
                name = str(self.attribute).lower()
                return [value for element in elements if (value := attribute(element, name)) is not None]
            case "html":
                return [trim(element.inner_html or "") for element in elements]
            case "outerHtml":
                return [element.html or "" for element in elements]


class ApplyJSoup(ReadsFiles, Stage):
    """Extracts text, attributes or markup from HTML with CSS selectors.

    The page is parsed as a browser would parse it. Each selected element gives one value, in document order. A field
    whose selector finds nothing is left as it is. Give exactly one of the three input fields; each of its values is
    read. A page that nests more than 2,000 elements fails.

    Example:
        {
          class: ApplyJSoup
          byteArrayField: page
          destinationFields {
            title { type: text, selector: "h1" }
            links { type: attribute, selector: "a[href$=.pdf]", attribute: "abs:href" }
          }
        }
    """

    stateless = True

    file_path_field: str | None = None
    """Field that holds the path of an HTML file."""
    byte_array_field: str | None = None
    """Field that holds HTML as bytes. Its HTTP header is taken from where FetchUri and WebCrawler put it."""
    string_field: str | None = None
    """Field that holds HTML as text."""
    charset: Encoding = "UTF-8"
    """The encoding of a page that declares none, by a byte-order mark, its `Content-Type` header or `<meta>`."""
    ignore_declared_charset: bool = False
    """Uses `charset` whatever the header and `<meta>` say, for pages that declare the wrong encoding."""
    destination_fields: dict[FieldName, Extraction]
    """The fields to write, each with what to extract."""

    def __post_init__(self) -> None:
        inputs = [name for name in (self.file_path_field, self.byte_array_field, self.string_field) if name is not None]
        if len(inputs) != 1:
            raise ConfigError("give exactly one of filePathField, byteArrayField and stringField")
        self._source = inputs[0]
        self._header_field = "content_type" if self._source == "file_content" else f"{self._source}_content_type"

    def fingerprint(self) -> str:
        return "every value is read, in the encoding that it declares"

    def process_document(self, doc: Document) -> None:
        found: dict[str, list[str]] = {field: [] for field in self.destination_fields}
        for html in self._read(doc):
            if is_deeper_than(html, MAX_DEPTH):
                raise StageError(f"the HTML nests more than {MAX_DEPTH:,} elements in one another")
            page = LexborHTMLParser(html)
            for field, extraction in self.destination_fields.items():
                found[field] += extraction.values(page)
        for field, values in found.items():
            doc.update(field, UpdateMode.OVERWRITE, *values)

    def _read(self, doc: Document) -> Iterator[str]:
        """The HTML of each value of the input field."""
        for value in doc.get_list(self._source):
            if value is None:
                continue
            if self.byte_array_field is not None:
                yield self._decode(self._as_bytes(value), doc.get_string(self._header_field))
            elif isinstance(value, bytes):
                raise StageError(f'"{self._source}" holds bytes. For those, use byteArrayField')
            elif self.file_path_field is not None:
                yield self._decode(self._read_file(str(value), doc), None)
            else:
                yield str(value)

    def _as_bytes(self, value: object) -> bytes:
        if isinstance(value, bytes):
            return value
        try:
            return base64.b64decode(str(value), validate=True)
        except ValueError:
            raise StageError(f'"{self._source}" holds neither bytes nor base64. For text, use stringField') from None

    def _read_file(self, path: str, doc: Document) -> bytes:
        try:
            with self.context.open(path, doc) as file:
                return file.read()
        except OSError as error:
            raise StageError(f'cannot read the file that "{self._source}" names: {error}') from None

    def _decode(self, content: bytes, content_type: str | None) -> str:
        declared = None if self.ignore_declared_charset else declared_encoding(content, content_type)
        try:
            return decode(content, declared or self.charset)
        except UnicodeError:
            if declared:
                problem = (
                    f"declares {declared}, which it is not. Set charset to its encoding, and ignoreDeclaredCharset"
                )
            else:
                problem = f"is not valid {self.charset}. Set charset to its encoding"
            raise StageError(f"the HTML {problem}") from None
