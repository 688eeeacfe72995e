"""The Pinecone indexer."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pinecone.errors import NotFoundError
from pydantic import BeforeValidator

from lucille import ConfigError, Delete, DeleteByField, Failure, Indexer, IndexerError, Operation, Upsert, setting
from lucille_pinecone.connection import (
    DEFAULT_NAMESPACE,
    OpenIndex,
    PineconeSettings,
    is_valid_id,
    open_index,
    translating_errors,
)
from lucille_pinecone.records import MAX_RECORDS, Record, in_requests, metadata_of, vector_of

_NO_VECTOR_FIELD = "the pinecone block has neither defaultEmbeddingField nor namespaces, so it can only delete"


class PineconeIndexer(Indexer, PineconeSettings):
    """Writes documents' vectors to an existing Pinecone index.

    A document becomes one record in each namespace, and fails if it lacks one of the vectors.

    Example:
        indexer.type: Pinecone
        pinecone {
          apiKey: "your-api-key"
          apiKey: ${?PINECONE_API_KEY}
          index: passages
          defaultEmbeddingField: embeddings
          metadataFields: [title, text]
        }
    """

    stateless = True
    gains_from_lanes = False  # The service limits the rate of writes.
    config_key = "pinecone"
    supports = frozenset({Upsert, Delete, DeleteByField})

    default_embedding_field: str | None = None
    """The field that holds the vector, where there are no `namespaces`."""
    vector_field: str | None = None
    """Another name for `defaultEmbeddingField`."""
    namespace: str = DEFAULT_NAMESPACE
    """Where that vector goes. Pinecone's own default namespace is `__default__`."""
    namespaces: dict[str, str] | None = setting(None, min_length=1)
    """Several namespaces, each with the field that holds its vector."""
    metadata_fields: list[str] = []
    """Fields to send as metadata, always as text."""
    mode: Annotated[Literal["upsert", "update"], BeforeValidator(lambda mode: str(mode).lower())] = "upsert"
    """`update` changes only the vectors of records that exist, and leaves their metadata."""

    def __post_init__(self) -> None:
        if self.default_embedding_field and self.vector_field:
            raise ConfigError("is another name for defaultEmbeddingField: set only one", at="vectorField")
        self._fields = self.namespaces or {self.namespace: self.default_embedding_field or self.vector_field or ""}
        self._open: dict[str, OpenIndex] = {}

    def check(self) -> None:
        if self.context.indexing.version_type not in (None, "internal"):
            raise ConfigError("Pinecone keeps no external versions: remove indexer.versionType")
        if not all(self._fields.values()):
            self.context.log.warning(_NO_VECTOR_FIELD)

    def start(self) -> None:
        self._pinecone = self.create_client()

    def stop(self) -> None:
        while self._open:
            self._open.popitem()[1].client.close()
        self._pinecone.close()

    def default_index(self) -> str:
        return self.index

    def target(self) -> str:
        return f"{self.controller_host or 'pinecone'}/{self.index}/{','.join(sorted(self._fields))}"

    def validate_connection(self) -> None:
        self._index(self.index)

    def identity(self) -> str:
        # The host tells projects apart. Nothing tells an index from an earlier one of the same name.
        return self._index(self.index).host

    def fingerprint(self) -> str:
        return repr((sorted(self._fields.items()), sorted(self.metadata_fields), self.mode))

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        name = operations[0].index or self.index
        try:
            index = self._index(name)
        except IndexerError as error:
            if name == self.index or error.status != 404:
                raise
            return [Failure(position, str(error)) for position in range(len(operations))]
        documents, deleted_ids, failures = [], [], []
        with translating_errors():
            for position, operation in enumerate(operations):
                if isinstance(operation, DeleteByField):
                    self._delete(index, filter={operation.field: {"$eq": operation.value}})
                elif isinstance(operation, Upsert):
                    try:
                        documents.append(self._records(operation, index.dimension))
                    except ValueError as error:
                        failures.append(Failure(position, str(error)))
                elif is_valid_id(operation.id):  # No record has any other.
                    deleted_ids.append(operation.id)
            for first in range(0, len(deleted_ids), MAX_RECORDS):
                self._delete(index, ids=deleted_ids[first : first + MAX_RECORDS])
            for namespace in self._fields:
                self._write(index, namespace, [records[namespace] for records in documents])
        return failures

    def _index(self, name: str) -> OpenIndex:
        if name not in self._open:
            self._open[name] = open_index(self._pinecone, name)
        return self._open[name]

    def _records(self, upsert: Upsert, dimension: int | None) -> dict[str, Record]:
        """A document's record for each namespace."""
        if not all(self._fields.values()):
            raise ValueError(_NO_VECTOR_FIELD)
        if not is_valid_id(upsert.id):
            raise ValueError("Pinecone takes an id of at most 512 ASCII characters; set indexer.idOverrideField")
        metadata = metadata_of(upsert, self.metadata_fields)
        return {
            namespace: {"id": upsert.id, "values": vector_of(upsert, field, dimension), "metadata": metadata or None}
            for namespace, field in self._fields.items()
        }

    def _write(self, index: OpenIndex, namespace: str, records: list[Record]) -> None:
        if self.mode == "update":
            for record in records:
                index.client.update(id=record["id"], values=record["values"], namespace=namespace)
            return
        for request in in_requests(records):
            written = index.client.upsert(vectors=request, namespace=namespace).upserted_count
            if written != len(request):
                raise IndexerError(f"Pinecone wrote {written} of {len(request)} records", retryable=False)

    def _delete(self, index: OpenIndex, **selection: Any) -> None:
        for namespace in self._fields:
            with suppress(NotFoundError):  # A namespace exists only once it has been written to.
                index.client.delete(namespace=namespace, **selection)
