from lucille import Document, FieldName, Stage, StageError


class ComputeFieldSize(Stage):
    """Writes the size of a binary field, in bytes.

    Text is taken as base64, which is how bytes arrive through JSON. Any other value fails the document.

    Example:
        { class: ComputeFieldSize, source: file_content, dest: size_bytes }
    """

    stateless = True

    source: str
    """Field whose first value is measured."""
    dest: FieldName
    """Field to set."""

    def process_document(self, doc: Document) -> None:
        if doc.get_first(self.source) is None:
            return
        if (content := doc.get_bytes(self.source)) is None:
            raise StageError(f'"{self.source}" holds neither bytes nor padded base64 text')
        doc[self.dest] = len(content)
