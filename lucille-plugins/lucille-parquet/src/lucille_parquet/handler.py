"""The ParquetFileHandler."""

from collections.abc import Iterator
from typing import BinaryIO

from lucille import Document, FileHandler, Rejected
from lucille_parquet.rows import read_documents


class ParquetFileHandler(FileHandler):
    """Makes a document of each row of a Parquet file.

    Each column becomes a field; a null or an empty list gives none. Timestamps are instants, dates and times are
    ISO 8601 text, and structs and maps are objects. A row without an id fails alone. A column
    called `id` is `column_id`, unless it is the `idField`.

    Example:
        parquet {
          class: ParquetFileHandler
          idField: sku
        }
    """

    id_field: str = "id"
    """The column that holds the ids. It is not copied as a field."""
    logical_types: bool = True
    """False gives values as ParquetConnector does by default: dates and timestamps as integers."""

    def fingerprint(self) -> str:
        return super().fingerprint() + ("" if self.logical_types else ":2")

    def read(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected]:
        return read_documents(
            stream, source, id_field=self.id_field, id_prefix=self.doc_id_prefix, logical_types=self.logical_types
        )
