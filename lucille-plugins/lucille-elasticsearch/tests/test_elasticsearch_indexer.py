import base64
import json
from pathlib import Path

import pytest

from lucille import ConfigError
from lucille_bulk.testing import BulkContract
from lucille_elasticsearch.indexer import ElasticsearchIndexer
from lucille_testing.servers.elasticsearch import Elasticsearch

CHILD = {"joinFieldName": "kind", "isChild": "yes", "childName": "answer", "parentDocumentIdSource": "of"}


class TestElasticsearch7(BulkContract):
    indexer_class = ElasticsearchIndexer
    searched_vector_field = None  # The test distribution of this version has no vectors.

    @pytest.fixture
    def server(self, elasticsearch_server):
        return elasticsearch_server

    def test_joins_survive_a_whitelist_and_route_children_to_their_parent(self, indexer, proxy):
        join = {"type": "join", "relations": {"question": "answer"}}
        self.request("PUT", f"/{self.index}/_mapping", {"properties": {"kind": join}})
        parent = {"joinFieldName": "kind", "parentName": "question", "note": "any key is taken"}
        self.ingest(indexer, proxy.url, [{"id": "q1"}, {"id": "q2"}], join=parent).raise_for_status()
        answers = [{"id": "a", "of": "q2"}, {"id": "orphan"}, {"id": "taken", "of": "q1", "kind": "x"}]
        result = self.ingest(indexer, proxy.url, answers, {"whitelist": ["id"]}, join=CHILD)
        assert [failure.id for failure in result.failures] == ["orphan", "taken"]
        answered = self.hits(self.index, query={"has_child": {"type": "answer", "query": {"match_all": {}}}})
        assert [hit["_id"] for hit in answered] == ["q2"]


@pytest.mark.slow
class TestElasticsearch8And9(BulkContract):
    indexer_class = ElasticsearchIndexer

    @pytest.fixture(scope="class", params=["8.19.21", "9.1.0"])
    @classmethod
    def server(cls, request):
        with Elasticsearch(request.param) as server:
            yield server

    # The test distributions of these versions have no delete-by-query.
    test_delete_by_field_takes_earlier_writes_and_spares_later_ones = None
    test_a_value_deletes_only_its_own_documents = None
    test_a_user_who_may_not_refresh_can_delete_by_field = None

    def test_vectors_for_a_field_that_is_not_indexed_stop_the_run(self, indexer, proxy):
        unindexed = {"embeddings": {"type": "dense_vector", "dims": 2, "index": False}}
        self.request("PUT", f"/{self.index}/_mapping", {"properties": unindexed})
        error = self.ingest(indexer, proxy.url, [{"id": "a", "embeddings": [0.6, 0.8]}]).error
        assert "mapped with index: false. In a mappingFile" in error

    def test_vectors_are_found_by_nearest_neighbour(self, indexer, proxy):
        Path("mapping.json").write_text(json.dumps({"properties": {"v": {"type": "dense_vector", "dims": 2}}}))
        documents = [{"id": "east", "v": [1.0, 0.0]}, {"id": "north", "v": [0.0, 1.0]}]
        self.ingest(indexer, proxy.url, documents, index=(index := f"{self.index}-v"), mappingFile="mapping.json")
        [nearest] = self.hits(index, knn={"field": "v", "query_vector": [0.1, 0.9], "k": 1})
        assert nearest["_id"] == "north"


@pytest.mark.parametrize("join", [{"joinFieldName": "kind"}, {**CHILD, "childName": None}, {"parentName": "question"}])
def test_an_incomplete_join_is_refused(join):
    with pytest.raises(ConfigError, match="join"):
        ElasticsearchIndexer.from_config({"url": "http://127.0.0.1", "index": "a", "join": join})


def cloud_id(text):
    return f"books:{base64.b64encode(text.encode()).decode()}"


@pytest.mark.parametrize(("host", "port"), [("example.test", 443), ("example.test:9243", 9243)])
def test_a_cloud_id_gives_the_address(host, port):
    block = {"cloudId": cloud_id(f"{host}$abc$kibana"), "index": "a", "userName": "me", "password": "p@:ss"}
    indexer = ElasticsearchIndexer.from_config(block)
    assert indexer.target() == f"https://abc.example.test:{port}/a"
    assert indexer.login_headers() == {"authorization": "Basic bWU6cEA6c3M="}


@pytest.mark.parametrize(
    "block", [{}, {"cloudId": "books"}, {"cloudId": cloud_id("a")}, {"cloudId": cloud_id("a$b$c"), "url": "http://a"}]
)
def test_it_takes_one_valid_address(block):
    with pytest.raises(ConfigError, match="cloudId"):
        ElasticsearchIndexer.from_config({"index": "a", **block})


def test_the_fingerprint_follows_the_settings_that_shape_documents():
    blocks = [{}, {"timeout": 1}, {"update": True}, {"childDocumentsField": "parts"}, {"join": CHILD}]
    found = [
        ElasticsearchIndexer.from_config({"url": "http://a", "index": "a", **each}).fingerprint() for each in blocks
    ]
    assert (found[:2], len(set(found))) == ([None, None], 4)
