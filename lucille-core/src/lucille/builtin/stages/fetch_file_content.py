from lucille import Document, FieldName, ReadsFiles, Stage, StageError


class FetchFileContent(ReadsFiles, Stage):
    """Loads the file that a field names into a field of bytes.

    The file may be local, on the class path or in a storage whose block is given. One that cannot be read fails
    the document. A document without a path is left as it is.

    Example:
        { class: FetchFileContent, filePathField: attachment }
    """

    stateless = True

    file_path_field: str = "file_path"
    """Field that holds the file's path or URI."""
    file_content_field: FieldName = "file_content"
    """Field to write the bytes to."""

    def process_document(self, doc: Document) -> None:
        if (path := doc.get_string(self.file_path_field)) is None:
            return
        try:
            with self.context.open(path, doc) as stream:
                doc[self.file_content_field] = stream.read()
        except OSError as error:
            raise StageError(f'cannot read "{path}": {error.strerror or error}') from error
