"""The tests that an indexer built on BulkIndexer inherits. Importing this needs lucille-testing."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pytest

from lucille import Indexer, IndexerError, SearchQuery, StoredId
from lucille_bulk.indexer import BulkIndexer
from lucille_testing import attach_context
from lucille_testing.contracts import SearchEngineContract
from lucille_testing.contracts.search_engine import IDS, refuse_each_request_once
from lucille_testing.http_fakes import FaultProxy, Request, Response
from lucille_testing.servers import Server

MAPPINGS = {"properties": {"title": {"type": "text"}, "shelf": {"type": "keyword"}, "pages": {"type": "integer"}}}
MARKER = {"deletionMarkerField": "gone", "deletionMarkerFieldValue": "true"}


class BulkContract(SearchEngineContract):
    """A subclass gives `indexer_class` and the `server` fixture."""

    indexer_class: ClassVar[type[BulkIndexer]]
    api_key_scheme = "ApiKey"
    refused_fields: ClassVar[Mapping[str, Any] | None] = {"pages": "many"}
    refusal_reason = "failed to parse field [pages]"

    @pytest.fixture
    def indexer(self, server: Server) -> Iterator[Indexer]:
        self.request = server.request
        self.index = f"books-{uuid.uuid4().hex}"
        vectors = self.indexer_class.vector_support
        settings = dict(vectors.index_settings) if vectors else {}
        self.request("PUT", f"/{self.index}", {"settings": settings, "mappings": MAPPINGS})
        yield self.indexer_class(url=server.url, index=self.index)
        for index in self.indexes():
            self.request("DELETE", f"/{index}")

    def indexes(self) -> dict[str, Any]:
        """Those of this test, whose names all start alike."""
        return dict(self.request("GET", f"/{self.index}*"))

    def hits(self, index: str, **search: Any) -> list[dict[str, Any]]:
        self.request("POST", f"/{index}/_refresh")
        return list(self.request("POST", f"/{index}/_search", {"size": 1000, **search})["hits"]["hits"])

    def read_back(self, indexer: BulkIndexer) -> list[dict[str, Any]]:
        hits = self.request("GET", f"/{indexer.index}/_search?size=1000")["hits"]["hits"]
        return [{**hit["_source"], "id": hit["_id"]} for hit in hits]

    def block(self, indexer: Any, url: str) -> dict[str, Any]:
        return {"url": url, "index": indexer.index}

    def written_ids(self, request: Request) -> list[str]:
        lines = request.body.splitlines() if request.path.endswith("/_bulk") else []
        return [line["index"]["_id"] for line in map(json.loads, lines) if "index" in line]

    def count(self, indexer: BulkIndexer, word: str | None = None) -> int:
        return int(self.request("GET", f"/{indexer.index}/_count?q={f'title:{word}' if word else '*'}")["count"])

    def test_429_on_some_items_resends_only_those(self, indexer: Indexer, proxy: FaultProxy) -> None:
        busy = {"d03", "d11"}

        def turn_some_away(request: Request) -> Response | None:
            if not (turned_away := busy.intersection(ids := self.written_ids(request))):
                return None
            busy.difference_update(ids)
            lines = request.body.splitlines(keepends=True)
            rest = b"".join(line for at, line in enumerate(lines) if ids[at // 2] not in turned_away)
            items = iter(json.loads(proxy.forward(replace(request, raw_body=rest)).body)["items"])
            refusal = {"index": {"status": 429, "error": {"type": "rejected_execution_exception"}}}
            return Response(body={"items": [refusal if each in turned_away else next(items) for each in ids]})

        proxy.fault = turn_some_away
        assert self.ingest(indexer, proxy.url).status == "success"
        sent = [doc_id for request in proxy.requests for doc_id in self.written_ids(request)]
        assert sorted(sent) == sorted([*IDS, "d03", "d11"])
        assert [hit["_version"] for hit in self.hits(self.index, version=True)] == [1] * len(IDS)

    def test_an_id_may_have_512_bytes(self, indexer: Indexer, proxy: FaultProxy) -> None:
        [failure] = self.ingest(indexer, proxy.url, [{"id": "é" * 256}, {"id": "é" * 257}]).failures
        assert "514 bytes" in failure.reason
        assert self.ids_in(indexer) == ["é" * 256]

    def test_a_login_in_the_url_and_compression(self, indexer: Indexer, proxy: FaultProxy) -> None:
        expected = "Basic bWU6cEA6c3M="  # me:p@:ss
        proxy.fault = lambda request: None if request.headers["Authorization"] == expected else Response(401)
        refused = self.ingest(indexer, proxy.url.replace("//", "//me:guessed@"))
        assert ("401" in str(refused.error), "guessed" in str(refused.error)) == (True, False)
        assert self.ingest(indexer, proxy.url.replace("//", "//me:p%40:ss@"), useCompression=True).status == "success"
        assert {request.headers["Content-Encoding"] for request in proxy.requests if request.raw_body} == {"gzip"}

    def test_routing_reaches_writes_and_deletes(self, indexer: Indexer, proxy: FaultProxy) -> None:
        self.request("PUT", f"/{(index := f'{self.index}-routed')}", {"mappings": {"_routing": {"required": True}}})
        documents = [{"id": "a", "to": "eu"}, {"id": "b", "to": "us"}, {"id": "b", "to": "us", "gone": "true"}]
        self.ingest(indexer, proxy.url, documents, {"routingField": "to", **MARKER}, index=index).raise_for_status()
        assert [(hit["_id"], hit["_routing"]) for hit in self.hits(index)] == [("a", "eu")]
        attach_context(indexer).start()
        assert list(indexer.list_ids(index)) == [StoredId("a", "eu")]
        indexer.stop()

    @pytest.mark.parametrize("kind", ["External", "ExternalGte"])
    def test_only_an_older_external_version_fails(self, indexer: Indexer, proxy: FaultProxy, kind: str) -> None:
        documents = [{"id": "a", "v": 5}, {"id": "a", "v": 5}, {"id": "a", "v": 4}, {"id": "a", "v": 3, "gone": True}]
        result = self.ingest(indexer, proxy.url, documents, {"versionType": kind, "versionField": "v", **MARKER})
        assert ["version_conflict" in failure.reason for failure in result.failures] == [True, True]
        assert [hit["_version"] for hit in self.hits(self.index, version=True)] == [5]

    def test_updates_create_and_merge(self, indexer: Indexer, proxy: FaultProxy) -> None:
        documents: list[dict[str, Any]] = [{"id": "a", "title": "Tides"}, {"id": "a", "pages": 3}]
        self.ingest(indexer, proxy.url, documents, {"blacklist": ["run_id"]}, update=True).raise_for_status()
        assert [hit["_source"] for hit in self.hits(self.index)] == [{"id": "a", "title": "Tides", "pages": 3}]

    @pytest.mark.parametrize(("field", "expected"), [("parts", {"parts": [{"id": "a1"}]}), (None, {})])
    def test_children_go_in_their_field(self, indexer: Indexer, proxy: FaultProxy, field: str, expected: Any) -> None:
        documents = [{"id": "a", "___children": [{"id": "a1", "secret": 1}]}]
        self.ingest(indexer, proxy.url, documents, {"whitelist": ["id"]}, childDocumentsField=field).raise_for_status()
        assert [hit["_source"] for hit in self.hits(self.index)] == [{"id": "a", **expected}]

    def test_a_mapping_file_creates_each_missing_index(self, indexer: Indexer, proxy: FaultProxy) -> None:
        Path("mapping.json").write_text(json.dumps({"dynamic": "false", **MAPPINGS}))
        default, other = f"{self.index}-a", f"{self.index}-b"
        documents = [{"id": "a"}, {"id": "b", "to": other, "key": "c"}, {"id": "d", "to": f"{self.index}*"}]
        overrides = {"indexOverrideField": "to", "idOverrideField": "key"}
        result = self.ingest(indexer, proxy.url, documents, overrides, index=default, mappingFile="mapping.json")
        assert [failure.id for failure in result.failures] == ["d"]
        assert [[hit["_id"] for hit in self.hits(index)] for index in (default, other)] == [["a"], ["c"]]
        assert [self.indexes()[index]["mappings"]["dynamic"] for index in (default, other)] == ["false", "false"]

    def test_rebuilds_keep_the_mapping_and_aliases_and_leave_one_index(self, started: Indexer) -> None:
        self.request("PUT", f"/{self.index}/_alias/{self.index}-public")
        self.request("PUT", f"/{self.index}/_settings", {"refresh_interval": "7s"})
        self.write(started, self.upsert(started, "old"))
        for doc_id in "first", "second":
            before, identity = self.stored_ids(started), started.identity()
            operation = self.upsert(started, doc_id)
            operation.index = successor = started.begin_rebuild()
            self.write(started, operation)
            assert (started.count(successor), self.stored_ids(started)) == (1, before)
            started.finish_rebuild(successor)
            assert (started.count(self.index), self.stored_ids(started)) == (1, [doc_id])
            assert started.identity() not in (None, identity)
        started.abandon_rebuild(started.begin_rebuild())
        [(name, index)] = self.indexes().items()
        assert (name, set(index["aliases"])) == (successor, {self.index, f"{self.index}-public"})
        assert index["mappings"]["properties"]["shelf"] == {"type": "keyword"}
        assert index["settings"]["index"]["refresh_interval"] == "7s"

    def test_a_rebuild_spares_an_index_that_it_did_not_make(self, started: BulkIndexer) -> None:
        started.index = f"{self.index}-live"
        self.request("PUT", f"/{self.index}/_alias/{started.index}")
        started.finish_rebuild(successor := started.begin_rebuild())
        aliases = {name: list(index["aliases"]) for name, index in self.indexes().items()}
        assert aliases == {self.index: [], successor: [started.index]}

    def test_the_command_syncs_and_rebuilds(self, indexer: Indexer, server: Server, tmp_path: Path) -> None:
        self.check_sync_and_rebuild(indexer, server, tmp_path, lambda: self.request("DELETE", f"/{self.index}"))
        [name] = self.indexes()
        assert name.startswith(f"{self.index}-rebuild-")

    def test_a_rebuild_takes_the_mapping_file_and_counts_no_nested_object(
        self, indexer: BulkIndexer, tmp_path: Path
    ) -> None:
        (mapping := tmp_path / "mapping.json").write_text(json.dumps({"properties": {"parts": {"type": "nested"}}}))
        indexer.mapping_file = str(mapping)
        attach_context(indexer).start()
        operation = self.upsert(indexer, "a", parts=[{"page": 1}, {"page": 2}])
        operation.index = successor = indexer.begin_rebuild()
        self.write(indexer, operation)
        assert indexer.count(successor) == 1
        indexer.stop()
        assert self.indexes()[successor]["mappings"]["properties"]["parts"]["type"] == "nested"

    def test_a_missing_index_has_no_identity_and_can_be_rebuilt(self, started: Indexer) -> None:
        self.request("DELETE", f"/{self.index}")
        assert started.identity() is None
        self.write(started, self.delete(started, "a"))
        self.write(started, self.delete_shelf(started, "sea"))
        assert self.indexes() == {}
        started.finish_rebuild(started.begin_rebuild())
        assert self.stored(started) == []

    def test_a_rebuild_outlasts_a_503_on_each_request(self, indexer: Indexer, proxy: FaultProxy) -> None:
        proxy.fault = refuse_each_request_once()
        assert self.rebuild(indexer, proxy.url, [{"id": "a"}]) == 0
        [name] = self.indexes()
        assert (name != self.index, self.ids_in(indexer)) == (True, ["a"])

    def test_a_write_block_ends_the_run_with_all_pending(self, indexer: Indexer, proxy: FaultProxy) -> None:
        self.request("PUT", f"/{self.index}/_settings", {"index.blocks.write": True})
        result = self.ingest(indexer, proxy.url)
        assert (result.exit_code, result.failed, result.connectors[0].pending) == (1, 0, len(IDS))
        assert "cluster_block_exception" in str(result.error)

    def test_a_user_who_may_not_refresh_can_delete_by_field(self, indexer: Indexer, proxy: FaultProxy) -> None:
        self.request("PUT", f"/{self.index}/_settings", {"refresh_interval": "-1"})
        proxy.fault = lambda request: Response(403) if request.path.endswith("/_refresh") else None
        documents = [{"id": "a", "by": "Ann"}, {"id": "b", "by": "Ann Lee"}]
        deletion = {"id": "x", "gone": "true", "field": "by", "value": "Ann"}
        indexing = {**MARKER, "deleteByFieldField": "field", "deleteByFieldValue": "value"}
        self.ingest(indexer, proxy.url, [*documents, deletion], indexing).raise_for_status()
        assert [hit["_id"] for hit in self.hits(self.index)] == ["b"]

    def roll_over(self) -> str:
        """Makes the alias `<index>-all`, or rolls it over if it is there, and returns it."""
        alias = f"{self.index}-all"
        if f"{self.index}-000001" in self.indexes():
            self.request("POST", f"/{alias}/_rollover")
        else:
            self.request("PUT", f"/{self.index}-000001", {"aliases": {alias: {"is_write_index": True}}})
        return alias

    @pytest.mark.parametrize("update", [False, True])
    def test_changes_reach_documents_behind_a_rollover_alias(self, indexer: BulkIndexer, update: bool) -> None:
        indexer.index, indexer.update = self.roll_over(), update
        attach_context(indexer).start()
        self.write(indexer, *(self.upsert(indexer, doc_id) for doc_id in "abcd"))
        identity = indexer.identity()
        self.roll_over()
        self.write(indexer, self.upsert(indexer, "a", title="Waves"), self.delete(indexer, "b"))
        self.roll_over()
        self.write(indexer, self.delete(indexer, "c"), self.upsert(indexer, "e"))
        assert self.stored(indexer) == [("a", "Waves"), ("d", "Tides"), ("e", "Tides")]
        assert indexer.identity() == identity

        self.request("PUT", f"/{self.index}-000001/_settings", {"index.blocks.write": True})
        with pytest.raises(IndexerError, match='cannot change "d"') as raised:
            self.write(indexer, self.upsert(indexer, "f"), self.delete(indexer, "d"))
        assert raised.value.fatal
        indexer.stop()

    @pytest.mark.parametrize("hidden", ["/_settings", "/_mget"])
    def test_a_user_who_cannot_look_behind_a_rollover_alias_is_refused(
        self, indexer: Indexer, proxy: FaultProxy, hidden: str
    ) -> None:
        self.roll_over()
        proxy.fault = lambda request: Response(403) if hidden in request.path else None
        assert "several indexes" in str(self.ingest(indexer, proxy.url, index=self.roll_over()).error)

    def test_a_mapping_file_that_is_not_applied_is_named(
        self, indexer: Indexer, proxy: FaultProxy, caplog: pytest.LogCaptureFixture
    ) -> None:
        def is_named(index: str, shelf: dict[str, Any]) -> bool:
            Path("mapping.json").write_text(json.dumps({"properties": {"shelf": shelf}}))
            caplog.clear()
            result = self.ingest(indexer, proxy.url, [{"id": "a"}], index=index, mappingFile="mapping.json")
            return "mapping.json is not applied" in f"{caplog.text} {result.connectors[0].warnings}"

        keyword, unindexed = {"type": "keyword", "index": True}, {"type": "keyword", "index": False}
        assert [is_named(self.index, shelf) for shelf in (keyword, {"type": "text"})] == [False, True]
        assert [is_named(f"{self.index}-new", shelf) for shelf in (keyword, keyword, unindexed)] == [False, False, True]

    def test_a_template_decides_before_the_default_mapping(self, indexer: Indexer, proxy: FaultProxy) -> None:
        index = f"{self.index}-new"
        template = {"index_patterns": [index], "template": {"mappings": {"properties": {"citation": {"type": "text"}}}}}
        self.request("PUT", f"/_index_template/{index}", template)
        documents = [{"id": "a", "citation": "p. 1", "readers": ["ann"], "title": "2020-01-01"}]
        self.ingest(indexer, proxy.url, documents, index=index).raise_for_status()
        mapped = self.indexes()[index]["mappings"]["properties"]
        kinds = [mapped[name]["type"] for name in ("id", "readers", "citation", "title")]
        assert kinds == ["keyword", "keyword", "text", "text"]

    def test_vectors_that_cannot_be_searched_stop_the_run_and_a_rebuild_mends_that(
        self, indexer: Indexer, proxy: FaultProxy
    ) -> None:
        if (field := self.searched_vector_field) is None:
            pytest.skip("it searches only by words")
        floats = {field: {"type": "float"}, "price": {"type": "float"}, "unused": {"type": "double"}}
        self.request("PUT", f"/{self.index}/_mapping", {"properties": floats})
        for vector in [0.5, 0.25], [0.5, 0.25, 0.125]:
            documents = [{"id": "a", field: vector, "price": 3}]
            result = self.ingest(indexer, proxy.url, documents)
            assert (result.exit_code, result.failed, "Run with --rebuild" in str(result.error)) == (1, 0, True)
            assert self.rebuild(indexer, proxy.url, documents) == 0
            attach_context(indexer).start()
            assert [hit.id for hit in indexer.search(SearchQuery(vector=vector, vector_field=field))] == ["a"]
            indexer.stop()
        [index] = self.indexes().values()
        assert [index["mappings"]["properties"][name]["type"] for name in ("price", "unused")] == ["float", "double"]

    def test_a_failed_search_gives_the_servers_reason(self, searchable: Indexer) -> None:
        if (field := self.searched_vector_field) is None:
            pytest.skip("it searches only by words")
        with pytest.raises(IndexerError, match="dimension"):
            searchable.search(SearchQuery(vector=[1.0, 0.0], vector_field=field))

    def test_vectors_may_be_declared_as_only_stored(self, indexer: Indexer, proxy: FaultProxy) -> None:
        self.request("PUT", f"/{self.index}/_mapping", {"properties": {"embeddings": {"type": "float"}}})
        documents = [{"id": "a", "embeddings": [0.5, 0.25]}]
        assert "storedOnlyVectors: [embeddings]" in str(self.ingest(indexer, proxy.url, documents).error)
        self.ingest(indexer, proxy.url, documents, {"storedOnlyVectors": ["embeddings"]}).raise_for_status()

    def test_the_vectors_of_attached_children_are_mapped_as_nested(self, indexer: Indexer, proxy: FaultProxy) -> None:
        if (field := self.searched_vector_field) is None:
            pytest.skip("it searches only by words")
        documents = [{"id": "a", "___children": [{"id": name, field: [0.5, 0.25]} for name in ("a1", "a2")]}]
        self.ingest(indexer, proxy.url, documents, childDocumentsField="parts").raise_for_status()
        parts = self.indexes()[self.index]["mappings"]["properties"]["parts"]
        assert (parts["type"], parts["properties"][field]["type"].endswith("_vector")) == ("nested", True)
        self.request("PUT", f"/{self.index}/_mapping", {"properties": {"flat": {"type": "object"}}})
        assert "mapped as nested" in str(self.ingest(indexer, proxy.url, documents, childDocumentsField="flat").error)
