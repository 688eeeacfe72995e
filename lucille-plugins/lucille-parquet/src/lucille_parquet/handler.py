"""The ParquetFileHandler."""

from collections.abc import Iterator
from typing import BinaryIO

from lucille import Document, FileHandler, Packed, Rejected, Split
from lucille_parquet.rows import Rows, read_rows
from lucille_parquet.slices import slices_of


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
        for rows in self._rows(stream, source):
            yield from rows.documents()

    def read_splits(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected | Packed | Split]:
        own = type(self)
        if own.read is not ParquetFileHandler.read or own.read_packed is not FileHandler.read_packed:
            return super().read_splits(stream, source)  # A subclass wants to see each record.
        self.claim_ids(source)
        return slices_of(self._rows(stream, source), self.context)

    def _rows(self, stream: BinaryIO, source: str) -> Iterator[Rows]:
        return read_rows(
            stream, source, id_field=self.id_field, id_prefix=self.doc_id_prefix, logical_types=self.logical_types
        )
