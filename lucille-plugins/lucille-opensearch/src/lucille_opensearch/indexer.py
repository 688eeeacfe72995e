"""The OpenSearch indexer."""

from collections.abc import Mapping
from typing import Any, ClassVar

from lucille import SearchQuery
from lucille_bulk import BulkIndexer, VectorSupport
from lucille_opensearch.cluster import OpenSearchCluster


class KnnVectors(VectorSupport):
    """The vector fields of OpenSearch's k-NN plugin."""

    field_type = "knn_vector"
    length_key = "dimension"
    index_settings: ClassVar[Mapping[str, str]] = {"knn": "true"}

    def mappings(self, length: int) -> list[dict[str, Any]]:
        # Lucene's engine needs no native library, and applies filters before the limit.
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        return [{"type": self.field_type, "dimension": length, "method": method}]

    def search_body(
        self, query: SearchQuery, mapping: Mapping[str, Any], settings: Mapping[str, Any], passing: dict[str, Any]
    ) -> dict[str, Any]:
        field, vector = str(query.vector_field), list(query.vector or ())
        method = mapping.get("method", {})
        can_filter = method.get("engine") != "nmslib" or not query.filters
        if self.suits(settings) and can_filter and method.get("space_type", mapping.get("space_type")) == "cosinesimil":
            nearest = {"vector": vector, "k": max(query.limit, 100), **({"filter": passing} if query.filters else {})}
            return {"query": {"knn": {field: nearest}}}
        # The field has no graph for this question, so every document that passes is compared.
        params = {"field": field, "query_value": vector, "space_type": "cosinesimil"}
        candidates = {"bool": {"filter": [passing, {"exists": {"field": field}}]}}
        script = {"source": "knn_score", "lang": "knn", "params": params}
        return {"query": {"script_score": {"query": candidates, "script": script}}}


class OpenSearchIndexer(OpenSearchCluster, BulkIndexer):
    """Writes to OpenSearch.

    Each batch is one bulk request, in which a document that the server refuses fails alone, with the server's reason.
    A missing index is created, and vectors are mapped for k-NN search. Routing, external versions, deletes and
    overrides are set in the `indexer` block. The index is refreshed when a connector ends, and `--rebuild` fills a new
    index and then makes `index` an alias of it.

    Example:
        indexer.type: OpenSearch
        opensearch {
          url: "https://localhost:9200"
          index: books
          caFile: "root-ca.pem"
          mappingFile: "books-mapping.json"
        }
    """

    stateless = True

    config_key: ClassVar[str] = "opensearch"
    vector_support: ClassVar[VectorSupport | None] = KnnVectors()
