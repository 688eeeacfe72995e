"""The Elasticsearch indexer."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import field_validator

from lucille import ConfigError, Delete, Document, SearchQuery, Settings, Upsert
from lucille_bulk import BulkIndexer, VectorSupport
from lucille_elasticsearch.cluster import ElasticsearchCluster


class Join(Settings):
    """Marks every document as a parent, or every document as a child, in a `join` field."""

    join_field_name: str
    """The mapping's join field."""
    is_child: bool = False
    """Whether the documents are children."""
    parent_name: str | None = None
    """The parents' relation. Parents need it."""
    child_name: str | None = None
    """The children's relation. Children need it."""
    parent_document_id_source: str | None = None
    """The field that holds a child's parent id, which is also its routing unless it has another. Children need it."""

    def __post_init__(self) -> None:
        if self.is_child and not (self.child_name and self.parent_document_id_source):
            raise ConfigError("children need childName and parentDocumentIdSource")
        if not self.is_child and not self.parent_name:
            raise ConfigError("parents need parentName; for children, set isChild")

    def parent_id(self, doc: Document) -> str | None:
        return doc.get_string(str(self.parent_document_id_source)) if self.is_child else None

    def value(self, doc: Document) -> object:
        if self.join_field_name in doc:
            raise ValueError(f'it already has the join field "{self.join_field_name}"')
        if not self.is_child:
            return self.parent_name
        if (parent := self.parent_id(doc)) is None:
            raise ValueError(f'it has no parent id in "{self.parent_document_id_source}"')
        return {"name": self.child_name, "parent": parent}


class DenseVectors(VectorSupport):
    """Elasticsearch's vector fields."""

    field_type = "dense_vector"
    length_key = "dims"

    def mappings(self, length: int) -> list[dict[str, Any]]:
        without_graph = {"type": self.field_type, "dims": length}  # Version 7 has no other.
        return [without_graph | {"index": True, "similarity": "cosine"}, without_graph]

    def search_body(
        self, query: SearchQuery, mapping: Mapping[str, Any], settings: Mapping[str, Any], passing: dict[str, Any]
    ) -> dict[str, Any]:
        field, vector = str(query.vector_field), list(query.vector or ())
        if mapping.get("similarity") in ("cosine", "dot_product"):
            sizes = {"k": query.limit, "num_candidates": min(max(2 * query.limit, 100), 10_000)}
            return {"knn": {"field": field, "query_vector": vector, "filter": passing, **sizes}}
        # The field has no graph for this question, so every document that passes is compared.
        candidates = {"bool": {"filter": [passing, {"exists": {"field": field}}]}}
        source = "cosineSimilarity(params.vector, params.field) + 1"
        script = {"source": source, "params": {"field": field, "vector": vector}}
        return {"query": {"script_score": {"query": candidates, "script": script}}}


class ElasticsearchIndexer(ElasticsearchCluster, BulkIndexer):
    """Writes to Elasticsearch 7.17, 8 or 9.

    Each batch is one bulk request, and a refused document fails alone with the server's reason. A missing index is
    created, and vectors are mapped for k-NN search. The `indexer` block sets routing, external versions, deletes and
    overrides. When a connector ends the index is refreshed. `--rebuild` fills a new index, of which `index` then
    becomes an alias.

    Example:
        indexer.type: Elasticsearch
        elasticsearch {
          url: "https://localhost:9200"
          index: books
          apiKey: ${?ELASTIC_API_KEY}
          caFile: "http_ca.crt"
        }
    """

    stateless = True

    config_key: ClassVar[str] = "elasticsearch"
    vector_support: ClassVar[VectorSupport | None] = DenseVectors()

    join: Join | None = None
    """Adds the value of a `join` field to each document."""
    parent_name: str | None = None
    """Accepted for Java Lucille's configs. It has no effect there or here: see `join.parentName`."""

    @field_validator("join", mode="before")
    @classmethod
    def _leave_out_unknown_keys(cls, join: Any) -> Any:
        # Java takes any key here.
        known = {field.alias for field in Join.setting_fields().values()}
        return {key: value for key, value in join.items() if key in known} if isinstance(join, dict) else join

    def fingerprint(self) -> str | None:
        return f"{super().fingerprint()} {self.join!r}" if self.join else super().fingerprint()

    def source(self, operation: Upsert) -> dict[str, Any]:
        source = super().source(operation)
        return {**source, self.join.join_field_name: self.join.value(operation.document)} if self.join else source

    def routing(self, operation: Upsert | Delete) -> str | None:
        return self.join.parent_id(operation.document) if self.join and operation.routing is None else operation.routing
