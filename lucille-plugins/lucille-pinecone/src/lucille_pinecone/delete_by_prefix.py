"""The EmitDocsToDeleteByPrefix stage."""

from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from typing import Any

from lucille import Document, FieldName, Stage, ask_index, setting
from lucille_pinecone.connection import DEFAULT_NAMESPACE, PineconeSettings, is_valid_id, open_index, translating_errors


class EmitDocsToDeleteByPrefix(Stage, PineconeSettings):
    """Turns a document's deletion into deletions of the Pinecone records whose ids start with its id.

    It only emits them. The indexer deletes, so give it the same marker field and value.

    Example:
        {
          class: EmitDocsToDeleteByPrefix
          apiKey: "your-api-key"
          apiKey: ${?PINECONE_API_KEY}
          index: passages
          deletionMarkerField: is_deleted
          deletionMarkerFieldValue: "true"
          addPrefix: "-"
        }
    """

    stateless = False  # One id may be a prefix of another, so two documents may have the same child.

    deletion_marker_field: FieldName
    """The field that marks a deletion."""
    deletion_marker_field_value: str
    """The value that marks one. Other documents are left alone."""
    add_prefix: str = ""
    """What follows the document's id in its records' ids, such as `-`. Without it, `doc1` also deletes `doc10`."""
    namespaces: dict[str, Any] | None = setting(None, min_length=1)
    """The namespaces to look in, as its keys. By default, the one called `default`."""
    drop_original: bool = False
    """Drops the marked document itself."""
    concurrency: int = setting(4, ge=1, le=1024, tuning=True)
    """How many requests each lane keeps in flight."""
    max_retries: int = setting(5, ge=0, tuning=True)
    """Further attempts while the index is busy or away. After them the run ends."""
    retry_wait: timedelta = setting(timedelta(seconds=1), ge=timedelta(0), tuning=True)
    """The wait before the first of them. Each later one is twice as long."""

    def start(self) -> None:
        if not self.add_prefix and self.context.lane == 1:
            self.context.log.warning('Without addPrefix, deleting "doc1" also deletes the records of "doc10"')
        with closing(self.create_client()) as pinecone:
            self._client = open_index(pinecone, self.index).client

    def stop(self) -> None:
        self._client.close()

    def process_document(self, doc: Document) -> Iterator[Document]:
        if doc.get_string(self.deletion_marker_field) != self.deletion_marker_field_value:
            return
        if is_valid_id(prefix := doc.id + self.add_prefix):  # No record's id starts with any other.
            wait = self.retry_wait.total_seconds()
            found = ask_index(lambda: self._ids_starting_with(prefix), retries=self.max_retries, first_wait=wait)
            for record_id in found:
                yield Document(record_id, {self.deletion_marker_field: self.deletion_marker_field_value})
        if self.drop_original:
            doc.drop()

    def _ids_starting_with(self, prefix: str) -> list[str]:
        """All are listed before any is emitted, so that the deletions cannot shift the pages."""
        with translating_errors():
            return [
                record.id
                for namespace in self.namespaces or [DEFAULT_NAMESPACE]
                for page in self._client.list(prefix=prefix, namespace=namespace)
                for record in page.vectors
                if record.id
            ]
