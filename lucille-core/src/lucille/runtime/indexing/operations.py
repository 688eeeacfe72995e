"""Works out the operation that a finished document stands for."""

from collections.abc import Collection
from itertools import repeat
from typing import Any

from lucille.components.deletion import Deletion
from lucille.components.indexer import Delete, DeleteByField, Operation, Upsert
from lucille.components.indexing_options import IndexingOptions
from lucille.document import CHILDREN, DROPPED, ID, SKIPPED, Document
from lucille.errors import IndexerError
from lucille.java import trim
from lucille.runtime.protocol.batch import Versioned, id_only
from lucille.serialization import HALF_OF_A_PAIR, stored_id, to_json

_BOOKKEEPING = frozenset({CHILDREN, DROPPED, SKIPPED})
ALL_OPERATIONS: Collection[type[Operation]] = frozenset({Upsert, Delete, DeleteByField})


def is_deletion(doc: Document, options: IndexingOptions) -> bool:
    marker = options.deletion_marker_field
    return marker is not None and doc.get_string(marker) == options.deletion_marker_field_value


def deletes_by_field(doc: Document, options: IndexingOptions) -> bool:
    return options.delete_by_field_field in doc and options.delete_by_field_value in doc and is_deletion(doc, options)


def size_of(operation: Operation) -> int:
    """The bytes of an operation's document as JSON, or 0 if JSON cannot hold it.

    That is no error here, as the indexer decides what it can write.
    """
    try:
        return len(to_json(operation.document))
    except ValueError:
        return 0


class OperationBuilder:
    """Turns documents into operations, as the `indexer` block says: ids, routing, versions, deletions and filters."""

    def __init__(
        self, options: IndexingOptions, default_index: str | None, supported: Collection[type[Operation]]
    ) -> None:
        self._options = options
        self._default_index = default_index
        self._supported = supported
        self._whitelist = frozenset(options.whitelist)
        self._hidden = _BOOKKEEPING.union(options.blacklist)
        self._versioned = options.version_type in ("external", "external_gte")
        self._version_field = options.version_field if self._versioned else None
        control_fields = (options.id_override_field, options.index_override_field, options.routing_field)
        self._is_plain = Upsert in supported and not any(
            (*control_fields, options.deletion_marker_field, self._versioned, options.whitelist, options.blacklist)
        )

    def build_plain(self, docs: list[Document]) -> list[Upsert] | None:
        """A fast path: the upserts, if every document is written just as it is. Otherwise None."""
        if not self._is_plain:
            return None
        bodies = [
            fields
            for doc in docs
            if CHILDREN not in (fields := doc.fields) and SKIPPED not in fields and DROPPED not in fields
        ]
        if len(bodies) < len(docs):
            return None
        try:
            ids = [fields[ID] for fields in bodies]
        except KeyError:
            return None
        if not (all_ids := "".join(ids)).isascii() and HALF_OF_A_PAIR.search(all_ids):
            return None
        return list(map(Upsert, repeat(self._default_index), ids, bodies, docs))

    def build(self, doc: Document) -> Operation:
        """The operation that a document stands for. Raises if the document cannot be sent as it is."""
        operation = self._build(doc)
        if type(operation) not in self._supported:
            raise IndexerError(f"this indexer cannot carry out a {type(operation).__name__}")
        return operation

    def _build(self, doc: Document) -> Operation:
        if isinstance(deletion := doc.get(SKIPPED), Deletion):
            index = deletion.index or self._default_index
            return Delete(index, stored_id(doc.id), id_only(doc), deletion.routing, self._version(doc))
        options = self._options
        index = _text(doc, options.index_override_field) or self._default_index
        if deletes_by_field(doc, options):
            field, value = _text(doc, options.delete_by_field_field), _text(doc, options.delete_by_field_value)
            if not field or value is None:
                raise IndexerError("a deletion by field needs both a field's name and a value")
            return DeleteByField(index, field, value, doc)
        doc_id = stored_id(_text(doc, options.id_override_field) or doc.id)
        routing, version = _text(doc, options.routing_field), self._version(doc)
        if is_deletion(doc, options):
            return Delete(index, doc_id, doc, routing, version)
        body = self._filter(doc)
        if ID in body:
            body[ID] = doc_id
        return Upsert(index, doc_id, body, doc, [self._filter(child) for child in doc.children], routing, version)

    def _filter(self, doc: Document) -> dict[str, Any]:
        wanted, hidden = self._whitelist, self._hidden
        return {name: value for name, value in doc.items() if name not in hidden and (not wanted or name in wanted)}

    def _version(self, doc: Document) -> int | None:
        if (text := _text(doc, self._version_field)) is None:
            return doc.fields.version if self._versioned and isinstance(doc.fields, Versioned) else None
        if not (digits := trim(text).removesuffix(".0")).isdecimal():
            raise IndexerError(f'its version field "{self._version_field}" does not hold a whole number')
        return int(digits)


def _text(doc: Document, field: str | None) -> str | None:
    return None if field is None else doc.get_string(field)
