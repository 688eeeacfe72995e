from lucille import Document, Encoding, FieldName, Stage, StageError, decode_text
from lucille.builtin.file_handlers.text import wrong_encoding


class DecodeText(Stage):
    """Turns a file's bytes into text.

    Use it for plain text, Markdown and the like. A byte-order mark says what the encoding is, and is removed.
    Bytes that are not text in that encoding fail the document. A document without `source` is left as it is.

    Example:
        { class: DecodeText, dest: body }
    """

    stateless = True

    source: FieldName = "file_content"
    """Field that holds the bytes, or their base64."""
    dest: FieldName = "text"
    """Field to write the text to."""
    encoding: Encoding = "utf-8"
    """The text encoding of bytes that have no byte-order mark."""
    remove_source: bool = True
    """False keeps the bytes beside the text."""

    def process_document(self, doc: Document) -> None:
        if doc.get_first(self.source) is None:
            return
        if (content := doc.get_bytes(self.source)) is None:
            raise StageError(f'the field "{self.source}" holds neither bytes nor base64')
        try:
            text = decode_text(content, self.encoding)
        except UnicodeError:
            name = doc.get_string("file_path") or f'the field "{self.source}"'
            raise StageError(f"cannot decode {name}: {wrong_encoding(self.encoding)}") from None
        if self.remove_source:
            del doc[self.source]
        doc[self.dest] = text

    def fingerprint(self) -> str | None:
        return None if self.encoding == "utf-8" else "a byte-order mark outranks the encoding"
