"""Creates an index, and maps new fields where the server's own guess would be wrong."""

import json
from collections.abc import Sequence
from typing import Any

from lucille import Context, IndexerError, NewField, NewFields, Operation
from lucille_bulk.client import Client, index_path
from lucille_bulk.layout import Layout
from lucille_bulk.mapping_file import MappingFile
from lucille_bulk.mappings import IndexMapping
from lucille_bulk.rebuild import DEFERRED, FLOAT_TYPES, create_index
from lucille_bulk.vectors import VectorSupport

# Both keep the subfield that the server would have made, so that queries for `field.keyword` work.
_SUBFIELD = {"fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
_MAPPINGS = {"exact": {"type": "keyword", "ignore_above": 8191, **_SUBFIELD}, "text": {"type": "text", **_SUBFIELD}}


class Schema:
    """Keeps one index's mapping ahead of the documents. It never changes a field that is mapped."""

    def __init__(
        self, client: Client, index: str, file: MappingFile | None, vectors: VectorSupport | None, context: Context
    ) -> None:
        self._client = client
        self._index = index
        self._file = file
        self._vectors = vectors
        self._new_child_fields = NewFields(context.indexing, of_children=True)
        self._is_first_batch = True
        self._new_fields = NewFields(context.indexing)

    def create_if_missing(self) -> None:
        """Without `mappingFile` the index gets no fields yet, so that the cluster's templates decide first."""
        if self._client.call("HEAD", index_path(self._index), allow=[404, 403]) is not None:
            return
        if self._file is not None:
            create_index(self._client, self._index, self._file.definition())
            return
        try:
            # OpenSearch's k-NN plugin fails to delete from an index that has no mapping at all.
            create_index(self._client, self._index, {"mappings": {"_meta": {"lucille": {}}}}, self._vectors)
        except IndexerError as error:
            # The first write may create what this user cannot, and only a write creates a data stream.
            if error.status != 403 and "data stream" not in str(error):
                raise

    def map_new_fields(self, operations: Sequence[Operation], children_field: str | None) -> None:
        """Raises a fatal IndexerError if vectors would go to a field that cannot search them."""
        fields = self._new_fields.find(operations)
        child_fields = self._new_child_fields.find(operations) if children_field else []
        if not fields and not child_fields:
            return
        if (present := IndexMapping.read(self._client, self._index)) is not None:
            self._map(fields, present)
            for field in child_fields:
                if field.kind == "vector" and self._vectors is not None:
                    self._map_child_vector(field, str(children_field), present, self._vectors)
        elif self._is_first_batch:
            # The first write may create the index, so its fields are checked with the next batch.
            self._is_first_batch = False
            return
        self._new_fields.remember(fields)
        self._new_child_fields.remember(child_fields)

    def _map(self, fields: list[NewField], present: IndexMapping) -> None:
        mapped, deferred = present.properties, present.notes.get(DEFERRED, {})
        has_own_rules = not present.is_dynamic or "dynamic_templates" in present.body
        additions = {}
        for field in fields:
            if field.kind == "vector" and self._vectors is not None:
                self._map_vector(field, present, self._vectors)
            elif field.name in mapped:
                continue
            elif field.name in deferred:
                additions[field.name] = deferred[field.name]
            elif field.kind in _MAPPINGS and not has_own_rules:
                additions[field.name] = _MAPPINGS[field.kind]
            elif field.may_have_fractions and not has_own_rules:
                # After a first price of 4, the server would choose long, and then index 4.99 as 4.
                additions[field.name] = {"type": "double"}
        try:
            if additions:
                self._put(present, additions)
        except IndexerError as error:
            if error.status not in (400, 403):  # Another writer was first, or the server alone may map.
                raise

    def _map_vector(self, field: NewField, present: IndexMapping, vectors: VectorSupport) -> None:
        inherited = present.notes.get(DEFERRED, {}).get(field.name, {})
        if (mapping := present.fields().get(field.name)) is not None:
            if problem := _problem(field, mapping, vectors):
                can_rebuild = mapping.get("type") in (*FLOAT_TYPES, vectors.field_type) and mapping.get("index", True)
                raise self._unsearchable(field, problem, can_rebuild=can_rebuild)
        elif inherited.get("type") == vectors.field_type:
            self._put(present, {field.name: inherited | {vectors.length_key: field.length}})
        elif inherited or not _has_own_vector_rules(present, vectors):
            self._add_vector(field, present, vectors, [{field.name: each} for each in vectors.mappings(field.length)])

    def _map_child_vector(self, field: NewField, parent: str, present: IndexMapping, vectors: VectorSupport) -> None:
        """Only a nested field can hold a vector for each child."""
        children = present.properties.get(parent, {"type": "nested"})
        mapping = children.get("properties", {}).get(field.name)
        if mapping is None and _has_own_vector_rules(present, vectors):
            return
        problem = _problem(field, mapping, vectors) if mapping else None
        if children.get("type") != "nested":
            problem = f'they belong to children, and "{parent}" must then be mapped as nested'
        if problem:
            raise self._unsearchable(field, problem, can_rebuild=False)
        if mapping is None:
            nested = [{"type": "nested", "properties": {field.name: each}} for each in vectors.mappings(field.length)]
            self._add_vector(field, present, vectors, [{parent: each} for each in nested])

    def _add_vector(
        self, field: NewField, present: IndexMapping, vectors: VectorSupport, candidates: list[dict[str, Any]]
    ) -> None:
        if not vectors.suits(Layout.read(self._client, present.index).settings.get(present.index, {})):
            needed = ", ".join(f"index.{name}: {value}" for name, value in vectors.index_settings.items())
            raise self._unsearchable(field, f"it was created without the setting {needed}", can_rebuild=True)
        refusals = []
        for properties in candidates:
            try:
                self._put(present, properties)
            except IndexerError as error:
                if error.status not in (400, 403):
                    raise
                refusals.append(error)
            else:
                return
        raise self._unsearchable(field, f"the server refused to map them ({refusals[0]})", can_rebuild=False)

    def _unsearchable(self, field: NewField, why: str, *, can_rebuild: bool) -> IndexerError:
        assert self._vectors is not None
        if can_rebuild and self._file is None:
            mend = "Run with --rebuild, which makes an index that can"
        else:
            mapping = json.dumps(self._vectors.mappings(field.length)[0])
            settings = "".join(f" and set index.{key} to {to}" for key, to in self._vectors.index_settings.items())
            mend = f"In a mappingFile, map the field as {mapping}{settings}, and run with --rebuild"
        return IndexerError(
            f'the index {self._index} cannot search the vectors in "{field.name}": {why}. {mend}. '
            f"If they are only to be stored, set indexer.storedOnlyVectors: [{field.name}]",
            fatal=True,
        )

    def _put(self, present: IndexMapping, properties: dict[str, Any]) -> None:
        self._client.call("PUT", f"{index_path(present.index)}/_mapping", {"properties": properties})


def _problem(field: NewField, mapping: dict[str, Any], vectors: VectorSupport) -> str | None:
    """Why a field with this mapping cannot search the vectors, if it cannot."""
    if (kind := mapping.get("type", "object")) != vectors.field_type:
        return f"the field is mapped as {kind}"
    if not mapping.get("index", True):
        return "the field is mapped with index: false"
    if (length := int(mapping.get(vectors.length_key, field.length))) != field.length:
        return f"they have {field.length} numbers, and it takes {length}"
    return None


def _has_own_vector_rules(present: IndexMapping, vectors: VectorSupport) -> bool:
    return not present.is_dynamic or vectors.field_type in json.dumps(present.body.get("dynamic_templates", []))
