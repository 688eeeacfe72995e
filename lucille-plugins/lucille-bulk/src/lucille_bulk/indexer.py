"""The indexer for the bulk API."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar

from lucille import (
    ConfigError,
    Delete,
    DeleteByField,
    Failure,
    Hit,
    Indexer,
    IndexerError,
    Operation,
    ReadsFiles,
    SearchQuery,
    StoredId,
    Upsert,
    to_json,
)
from lucille_bulk import reading, rebuild
from lucille_bulk.client import describe_refusal, index_path
from lucille_bulk.cluster import Cluster
from lucille_bulk.layout import Layout
from lucille_bulk.mapping_file import MappingFile
from lucille_bulk.mappings import IndexMapping
from lucille_bulk.schema import Schema
from lucille_bulk.vectors import VectorSupport
from lucille_bulk.writer import Change, Writer

MAX_ID_BYTES = 512
# In a path these stand for other indexes than the one named, or for an API.
_NOT_ONE_INDEX = re.compile(r"[*,]|^[_-]|^\.{0,2}$")


class BulkIndexer(Cluster, ReadsFiles, Indexer):
    """Writes through the bulk API. A subclass gives `config_key` and `create_client`."""

    supports: ClassVar[Collection[type[Operation]]] = frozenset({Upsert, Delete, DeleteByField})
    vector_support: ClassVar[VectorSupport | None] = None
    """How the engine maps vectors. Without it they are sent like any list of numbers."""

    update: bool = False
    """Merges each document's fields into the stored document, which is created if need be, instead of replacing it."""
    child_documents_field: str | None = None
    """The field that receives attached children, as a list of objects. Without it they are left out."""
    mapping_file: str | None = None
    """A JSON file from which a missing index is created: `{"settings": ..., "mappings": ...}`, or just the mappings."""

    def check(self) -> None:
        indexing = self.context.indexing
        if _NOT_ONE_INDEX.search(self.index):
            raise ConfigError("must name one index or alias", at="index")
        if indexing.version_field and not indexing.version_type:
            raise ConfigError("indexer.versionField needs indexer.versionType: set it to External or ExternalGte")
        if self.update and indexing.version_type in ("external", "external_gte"):
            raise ConfigError("cannot be used with an external indexer.versionType, which servers refuse", at="update")

    def start(self) -> None:
        self._file = MappingFile.read(self.context, self.mapping_file) if self.mapping_file else None
        self._opened: dict[str, tuple[Schema, Writer]] = {}
        self._successor: str | None = None
        self._warned_of_children = False
        self.client = self.create_client()

    def stop(self) -> None:
        self.client.close()

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        first = operations[0]
        index = self.index if first.index is None else first.index
        if _NOT_ONE_INDEX.search(index):
            return [Failure(position, f'"{index}" is not the name of one index') for position in range(len(operations))]
        if isinstance(first, DeleteByField):
            self._delete_by_field(index, first)
            return []
        if (
            index not in self._opened
            and all(isinstance(each, Delete) for each in operations)
            and self._is_missing(index)
        ):
            return []  # Deleting must not create an index.

        changes: list[Change] = []
        failures: list[Failure] = []
        for position, operation in enumerate(operations):
            assert not isinstance(operation, DeleteByField)
            try:
                if change := self._change(position, index, operation):
                    changes.append(change)
            except ValueError as error:
                failures.append(Failure(position, str(error)))
        if changes:
            schema, writer = self._open(index)
            schema.map_new_fields(operations, self.child_documents_field)
            failures += writer.write(changes)
        if not self.child_documents_field:
            self._count_children_left_out(operations, failures)
        return failures

    def source(self, operation: Upsert) -> dict[str, Any]:
        """The document to store. Raises ValueError to fail it."""
        if operation.children and self.child_documents_field:
            return {**operation.body, self.child_documents_field: operation.children}
        return operation.body

    def routing(self, operation: Upsert | Delete) -> str | None:
        return operation.routing

    def _open(self, index: str) -> tuple[Schema, Writer]:
        if index not in self._opened:
            schema = self._schema(index)
            schema.create_if_missing()
            # A delete by field sees only what is refreshed. A user who may not refresh may have each write do it.
            refresh = self.context.indexing.delete_by_field_field is not None and not self._refresh(index)
            self._opened[index] = schema, Writer(self.client, Layout.read(self.client, index), refresh=refresh)
        return self._opened[index]

    def _schema(self, index: str) -> Schema:
        return Schema(self.client, index, self._file, self.vector_support, self.context)

    def _change(self, position: int, index: str, operation: Upsert | Delete) -> Change | None:
        # The server would refuse the whole request for such an id, which no stored document can have.
        if not 0 < (size := len(operation.id.encode(errors="surrogatepass"))) <= MAX_ID_BYTES:
            if isinstance(operation, Delete):
                return None
            raise ValueError(f"its id has {size} bytes, and the index takes 1 to {MAX_ID_BYTES}")
        target: dict[str, Any] = {"_index": index, "_id": operation.id}
        if (routing := self.routing(operation)) is not None:
            target["routing"] = routing
        if operation.version is not None:
            # A retry or a sync sends the same version again, which `external` would refuse.
            target |= {"version": operation.version, "version_type": "external_gte"}
        if isinstance(operation, Delete):
            return Change(position, "delete", target)
        if self.update:
            return Change(position, "update", target, to_json({"doc": self.source(operation), "doc_as_upsert": True}))
        return Change(position, "index", target, to_json(self.source(operation)))

    def _count_children_left_out(self, operations: Sequence[Operation], failures: list[Failure]) -> None:
        failed = {failure.position for failure in failures}
        count = sum(
            len(operation.children)
            for position, operation in enumerate(operations)
            if isinstance(operation, Upsert) and position not in failed
        )
        if count:
            self.context.count("children left out", count)
            if not self._warned_of_children:
                self._warned_of_children = True
                self.context.log.warning("Attached children are left out: set %s.childDocumentsField", self.config_key)

    def _is_missing(self, index: str) -> bool:
        try:
            return self.client.call("HEAD", index_path(index), allow=[404]) is None
        except IndexerError as error:
            if error.status != 403:  # A user who may write need not be allowed to ask.
                raise
            return False

    def _refresh(self, index: str) -> bool:
        """Makes all that was written visible. False if the user may not, or the server has no such call."""
        answer = self.client.call("POST", f"{index_path(index)}/_refresh", allow=(403, 404))
        if answer and answer.get("_shards", {}).get("failed"):
            raise IndexerError(f"some shards of {index} could not be refreshed", status=503)
        return answer is not None

    def _delete_by_field(self, index: str, operation: DeleteByField) -> None:
        if not self._refresh(index) and self._is_missing(index):
            return
        mapping = IndexMapping.read(self.client, index)
        field = (mapping.exact_field(operation.field) if mapping else None) or operation.field
        try:
            query = {"query": {"terms": {field: [operation.value]}}}
            answer = self.client.call("POST", f"{index_path(index)}/_delete_by_query?conflicts=proceed", query)
        except ValueError as error:
            raise IndexerError(str(error), retryable=False) from None
        for failure in answer.get("failures", ()):
            reason = describe_refusal(failure.get("cause") or failure.get("reason"))
            raise IndexerError(f"the delete by {operation.field} failed: {reason}", status=failure.get("status"))
        if answer.get("timed_out") or answer.get("version_conflicts"):
            raise IndexerError(f"the delete by {operation.field} did not finish", retryable=True)

    def default_index(self) -> str:
        return self.index

    def target(self) -> str:
        return f"{self.address}/{self.index}"

    def fingerprint(self) -> str | None:
        if self.child_documents_field is None and not self.update:
            return None
        return repr((self.child_documents_field, self.update))

    def validate_connection(self) -> None:
        self.client.ping()

    def prepare(self) -> None:
        self._schema(self.index).create_if_missing()
        if self._file is None or (present := IndexMapping.read(self.client, self.index)) is None:
            return
        if difference := self._file.difference_from(present):
            self.context.warn(f"{self.mapping_file} is not applied to {self.index}: {difference}. Run with --rebuild")

    def identity(self) -> str | None:
        return Layout.read(self.client, self.index).identity()

    def commit(self) -> None:
        # Where this is not permitted, the server's own periodic refresh does the same a moment later.
        self._refresh(self.index)

    def clear_readers(self, index: str | None, documents: Sequence[StoredId]) -> None:
        index = index or self.index
        _, writer = self._open(index)
        # An update would raise the version above the source's own, and a data stream takes none.
        if writer.layout.is_stream or self.context.indexing.version_type in ("external", "external_gte"):
            raise NotImplementedError
        changes = []
        for position, each in enumerate(documents):
            if len(each.id.encode()) <= MAX_ID_BYTES:
                target = {"_index": index, "_id": each.id, **({"routing": each.routing} if each.routing else {})}
                changes.append(Change(position, "update", target, b'{"doc":{"readers":[]}}'))
        for failure in writer.write(changes) if changes else ():
            if failure.status != 404:
                raise IndexerError(f'"{documents[failure.position].id}": {failure.reason}', status=failure.status)

    def read_mark(self, key: str) -> str | None:
        marks = [each.notes.get("marks", {}) for each in IndexMapping.read_all(self.client, self.index)]
        return next((str(each[key]) for each in reversed(marks) if key in each), None)

    def write_mark(self, key: str, value: str) -> None:
        if present := IndexMapping.read(self.client, self.index):
            notes = present.notes | {"marks": present.notes.get("marks", {}) | {key: value}}
            body = {"_meta": present.meta_with(notes)}
            self.client.call("PUT", f"{index_path(present.index)}/_mapping", body, allow=(400, 403))

    def list_ids(self, index: str | None) -> Iterator[StoredId]:
        self._refresh(index or self.index)
        return reading.list_ids(self.client, index or self.index)

    def search(self, query: SearchQuery) -> list[Hit]:
        return reading.search(self.client, self.index, query, self.vector_support)

    def begin_rebuild(self) -> str:
        # The name outlasts a failed attempt, so that a retry leaves no second index behind.
        name = self._successor = self._successor or f"{self.index}-rebuild-{datetime.now(UTC):%Y%m%d%H%M%S%f}"
        definition = self._file.definition() if self._file else None
        rebuild.create_successor(self.client, self.index, name, definition, self.vector_support)
        self._successor = None
        return name

    def count(self, index: str) -> int:
        self._refresh(index)
        return reading.count(self.client, index)

    def finish_rebuild(self, index: str) -> None:
        rebuild.move_alias(self.client, self.index, index)

    def abandon_rebuild(self, index: str) -> None:
        self.client.call("DELETE", index_path(index), allow=[404])
