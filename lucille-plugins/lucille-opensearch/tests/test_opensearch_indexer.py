import hashlib
import hmac
import json
import re
from pathlib import Path

import pytest

from lucille import IndexerError
from lucille_bulk.testing import MARKER, BulkContract
from lucille_opensearch.indexer import OpenSearchIndexer
from lucille_testing import attach_context, play_sync_history
from lucille_testing.http_fakes import Response


def is_signed(request, secret):
    """Checks a Signature Version 4 as AWS describes it, without the library that made it."""
    pattern = r"AWS4-HMAC-SHA256 Credential=KEY/(\d+/eu-west-1/es/aws4_request), SignedHeaders=(.+), Signature=(.+)"
    if not (found := re.fullmatch(pattern, request.headers["Authorization"] or "")):
        return False
    scope, names, signature = found.groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    query, payload = request.target.partition("?")[2], hashlib.sha256(request.raw_body).hexdigest()
    canonical = "\n".join([request.method, request.path, query, headers, names, payload])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in *scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}":
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


class TestOpenSearch(BulkContract):
    indexer_class = OpenSearchIndexer

    @pytest.fixture
    def server(self, opensearch_server):
        return opensearch_server

    @pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 20))])
    def test_sync_outlasts_sigkill(self, indexer, server, tmp_path, seed):
        index = f"{self.index}-synced"  # The server makes it at the first write.
        config = {
            "indexer": {"type": "OpenSearch"},
            "opensearch": {"url": server.url, "index": index},
            "runner": {"state": str(tmp_path)},
        }

        def texts():
            return {hit["_id"]: hit["_source"]["text"] for hit in self.hits(index)} if index in self.indexes() else {}

        play_sync_history(seed, config, texts, sigkill=True)

    def test_vectors_are_found_by_nearest_neighbour(self, indexer, proxy):
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        mappings = {"properties": {"v": {"type": "knn_vector", "dimension": 3, "method": method}}}
        Path("mapping.json").write_text(json.dumps({"settings": {"index.knn": True}, "mappings": mappings}))
        documents = [{"id": "x", "v": [1.0, 0, 0]}, {"id": "y", "v": [0, 1.0, 0]}, {"id": "short", "v": [1.0]}]
        result = self.ingest(indexer, proxy.url, documents, index=f"{self.index}-v", mappingFile="mapping.json")
        assert [failure.id for failure in result.failures] == ["short"]
        nearest = self.hits(f"{self.index}-v", query={"knn": {"v": {"vector": [0.1, 0.9, 0], "k": 1}}})
        assert [hit["_id"] for hit in nearest] == ["y"]

    def test_a_data_stream_is_appended_to_and_its_documents_can_change(self, indexer, proxy):
        stream, now = f"logs-{self.index}", {"@timestamp": "2024-01-01T00:00:00Z"}
        self.request("PUT", f"/_index_template/{stream}", {"index_patterns": [stream], "data_stream": {}})
        self.ingest(indexer, proxy.url, [{"id": name, **now} for name in "abc"], index=stream).raise_for_status()
        self.request("POST", f"/{stream}/_rollover")
        changes = [{"id": "a", "title": "new", **now}, {"id": "d", **now}, *({"id": n, "gone": "true"} for n in "bx")]
        self.ingest(indexer, proxy.url, changes, MARKER, index=stream).raise_for_status()
        proxy.fault = lambda request: None if request.path in ("/", "/_bulk") else Response(403)
        self.ingest(indexer, proxy.url, [{"id": "e", **now}], index=stream).raise_for_status()
        stored = sorted((hit["_id"], hit["_source"].get("title")) for hit in self.hits(stream))
        assert stored == [("a", "new"), ("c", None), ("d", None), ("e", None)]
        self.request("DELETE", f"/_data_stream/{stream}")

    def test_an_empty_server_maps_vectors_for_nearest_neighbours(self, indexer, proxy):
        documents = [{"id": "x", "v": [0.5] * 64}, {"id": "y", "v": [0.5, -0.5] * 32}]
        self.ingest(indexer, proxy.url, documents, index=f"{self.index}-v").raise_for_status()
        nearest = self.hits(f"{self.index}-v", query={"knn": {"v": {"vector": [9, -9] * 32, "k": 1}}})
        assert [(hit["_id"], round(hit["_score"], 3)) for hit in nearest] == [("y", 1)]

    def test_a_vector_field_without_a_graph_is_searched_exactly(self, indexer, proxy):
        indexer.index = f"{self.index}-v"
        self.request(
            "PUT", f"/{indexer.index}", {"mappings": {"properties": {"v": {"type": "knn_vector", "dimension": 2}}}}
        )
        self.ingest(indexer, proxy.url, [{"id": "x", "v": [1.0, 1.0]}, {"id": "y", "v": [0.0, 9.0]}, {"id": "none"}])
        attach_context(indexer).start()
        assert self.found(indexer, vector=[0.0, 1.0], vector_field="v") == ["y", "x"]
        indexer.stop()
        assert "index.knn" in self.ingest(indexer, proxy.url, [{"id": "z", "embeddings": [0.5, 0.5]}]).error

    def test_a_limit_beyond_the_result_window_is_an_error_only_if_it_cuts_the_hits(self, indexer, proxy):
        indexer.index = f"{self.index}-w"
        self.ingest(indexer, proxy.url, [{"id": name, "text": "sea", "embeddings": [1.0, 0.5]} for name in "abc"])
        attach_context(indexer).start()
        for question in {"text": "sea"}, {"vector": [1.0, 0.0], "vector_field": "embeddings"}:
            assert sorted(self.found(indexer, limit=20_000, **question)) == ["a", "b", "c"]
        self.request("PUT", f"/{indexer.index}/_settings", {"max_result_window": 2})
        with pytest.raises(IndexerError, match="lower the limit to 2,"):
            self.found(indexer, text="sea", limit=20_000)
        indexer.stop()

    @pytest.mark.parametrize("compress", [False, True])
    def test_requests_are_signed_for_aws(self, indexer, proxy, monkeypatch, compress):
        proxy.fault = lambda request: None if is_signed(request, "right") else Response(403)
        wrong = {"region": "eu-west-1", "accessKeyId": "KEY", "secretAccessKey": "wrong"}
        for aws in None, wrong:
            assert "403" in self.ingest(indexer, proxy.url, aws=aws).error
        right = {**wrong, "secretAccessKey": "right", "sessionToken": "token"}
        assert self.ingest(indexer, proxy.url, aws=right, useCompression=compress).status == "success"
        assert proxy.requests[-1].headers["X-Amz-Security-Token"] == "token"
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "KEY")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "right")
        assert self.ingest(indexer, proxy.url, aws={"region": "eu-west-1"}).status == "success"
