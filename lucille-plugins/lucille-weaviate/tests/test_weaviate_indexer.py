import subprocess
import sys
import uuid
from contextlib import closing
from datetime import UTC, datetime

import pytest
from grpc import StatusCode
from weaviate.classes.query import Filter

import lucille
from lucille import ConfigError
from lucille_testing import attach_context
from lucille_testing.contracts import IndexerContract, ServerIndexerContract
from lucille_testing.http_fakes import Response
from lucille_weaviate.addresses import as_url, grpc_address, rest_address
from lucille_weaviate.indexer import WeaviateIndexer

DOCUMENTS = [{"id": "a"}, {"id": "b"}]
DELETIONS = {
    "deletionMarkerField": "gone",
    "deletionMarkerFieldValue": "true",
    "deleteByFieldField": "field",
    "deleteByFieldValue": "value",
}


class Books:
    """A collection that is not there yet."""

    def __init__(self, server):
        self.name = f"Books{uuid.uuid4().hex}"
        self.block = {**server.settings, "className": self.name}
        self.client = self.indexer().create_client()
        self.client.connect()
        self.collection = self.client.collections.use(self.name)

    def indexer(self, **settings):
        return WeaviateIndexer.from_config({**self.block, **settings})

    def ingest(self, documents=DOCUMENTS, indexing=None, **settings):
        options = {"retryWaitDurationMs": 1, "maxRetries": 2, "blacklist": ["run_id"], **(indexing or {})}
        return lucille.ingest(documents, indexer=self.indexer(**settings), config={"indexer": options})

    def stored(self):
        return [{"id": each.properties.pop("id_original"), **each.properties} for each in self.collection.iterator()]

    def ids(self):
        return sorted(doc["id"] for doc in self.stored())

    def close(self):
        self.client.collections.delete(self.name)
        self.client.close()


def only(kind):
    marks = [pytest.mark.slow] if kind == "weaviate" else []
    return pytest.mark.parametrize("server", [pytest.param(kind, marks=marks)], indirect=True)


@pytest.fixture
def books(server):
    with closing(Books(server)) as books:
        yield books


class WeaviateContract(IndexerContract):
    refused_fields = {"not a name": "x"}

    @pytest.fixture
    def indexer(self, books):
        self.books = books
        return books.indexer()

    def read_back(self, indexer):
        return self.books.stored()


@only("fake")
class TestFake(WeaviateContract):
    pass


@pytest.mark.slow
class TestRealServer(WeaviateContract, ServerIndexerContract):
    @pytest.fixture
    def server(self, weaviate_server):
        return weaviate_server

    def block(self, indexer, url):
        return self.books.block

    def count(self, indexer, word=None):
        where = Filter.by_property("title").equal(word) if word else None
        return self.books.collection.aggregate.over_all(filters=where, total_count=True).total_count


def test_an_object_has_javas_uuid(books):
    books.ingest([{"id": "book-17", "title": "Tides"}], idDestinationName="isbn").raise_for_status()
    [stored] = books.collection.iterator()
    assert str(stored.uuid) == "d41fdb88-ef93-33fb-a0b3-5750df9d9e14"
    assert stored.properties == {"isbn": "book-17", "title": "Tides"}


def test_identity_changes_when_the_collection_is_recreated(books):
    seen = []
    for step in "look", "ingest", "recreate":
        if step == "recreate":
            books.client.collections.delete(books.name)
        if step != "look":
            books.ingest().raise_for_status()
        indexer = attach_context(books.indexer())
        seen.append(indexer.identity())
        indexer.stop()
    assert (seen[0], len(set(seen))) == (None, 3)


def test_a_wrong_key_ends_the_run_before_it_reads(books):
    result = books.ingest(apiKey="secret")
    assert ("weaviate.apiKey" in result.error, "secret" in result.error) == (True, False)
    assert result.connectors[0].published == 0


@pytest.mark.parametrize(("fields", "reason"), [({"v": ["x"]}, "finite numbers"), ({"vector": "x"}, "vectorField")])
def test_what_cannot_be_sent_fails_alone(books, fields, reason):
    [failure] = books.ingest([*DOCUMENTS, {"id": "c", **fields}], vectorField="v").failures
    assert (failure.id, reason in failure.reason, books.ids()) == ("c", True, ["a", "b"])


def test_an_override_names_a_collection(books):
    documents = [{"id": "a", "to": books.name}, {"id": "b", "to": "../meta"}]
    [failure] = books.ingest(documents, {"indexOverrideField": "to"}, className=f"{books.name}_default").failures
    assert (failure.id, books.ids()) == ("b", ["a"])


@only("weaviate")
def test_vectors_are_found_by_nearest_neighbour(books):
    books.ingest([{"id": "east", "v": [1, 0]}, {"id": "north", "v": [0, 1]}], vectorField="v").raise_for_status()
    [failure] = books.ingest([{"id": "long", "v": [1, 0, 0]}, {"id": "none"}], vectorField="v").failures
    [nearest] = books.collection.query.near_vector([0.1, 0.9], limit=1).objects
    assert (failure.id, nearest.properties) == ("long", {"id_original": "north"})


@only("weaviate")
def test_values_keep_their_shapes(books):
    fields = {"n": 3, "mixed": [1, 2.5], "flag": True, "box": {"w": 1}, "at": datetime(2024, 3, 5, tzinfo=UTC)}
    books.ingest([{"id": "a", **fields, "___children": [{"id": "a1", "text": "x"}]}]).raise_for_status()
    assert books.stored() == [{"id": "a", **fields, "___children": [{"id": "a1", "text": "x"}]}]


@only("weaviate")
def test_whole_numbers_reach_int_properties(books):
    properties = [{"name": "n", "dataType": ["int"]}, {"name": "many", "dataType": ["int[]"]}]
    books.client.collections.create_from_dict({"class": books.name, "properties": properties})
    books.ingest([{"id": "a", "n": 3, "many": [1, 2]}]).raise_for_status()
    assert books.stored() == [{"id": "a", "n": 3, "many": [1, 2]}]


@only("weaviate")
@pytest.mark.parametrize(
    ("field", "value"), [("Text", "Sea"), ("n", "7"), ("flag", "true"), ("tags", "the"), ("id", "a")]
)
def test_delete_by_field_compares_whole_values(books, field, value):
    documents = [
        {"id": "a", "Text": "Sea", "n": 7, "flag": True, "tags": ["x", "the"]},
        {"id": "a b", "Text": "Sea shanty", "n": 77, "flag": False, "tags": ["the x"]},
        {"id": "x", "gone": True, "field": field, "value": value},
    ]
    books.ingest(documents, DELETIONS).raise_for_status()
    assert books.ids() == ["a b"]


@only("weaviate")
def test_delete_by_field_goes_past_the_servers_limit_on_results(books):
    documents = [{"id": str(number), "shelf": "sea" if number else "sky"} for number in range(10_100)]
    deletion = {"id": "x", "gone": True, "field": "shelf", "value": "sea"}
    books.ingest([*documents, deletion], DELETIONS).raise_for_status()
    assert books.ids() == ["0"]


@only("fake")
@pytest.mark.parametrize("refused", ["a", "ab"])
def test_what_a_starting_node_refuses_is_sent_again(books, server, refused):
    server.refusals = dict.fromkeys(refused, 'resolve node name "n1" to host')
    books.ingest(indexing={"batchTimeout": 60_000}).raise_for_status()
    assert books.ids() == ["a", "b"]


@only("fake")
def test_a_documents_own_text_is_not_taken_for_an_outage(books, server):
    server.refusals = {"a": "invalid date property 'at': the given value is 'connection refused'"}
    assert [failure.id for failure in books.ingest().failures] == ["a"]


@only("fake")
def test_a_key_that_may_not_write_ends_the_run(books, server):
    server.refusals = dict.fromkeys("ab", "forbidden action: user 'me' has insufficient permissions to update_data")
    result = books.ingest(indexing={"batchTimeout": 60_000})
    assert (result.exit_code, result.failed) == (1, 0)


@only("fake")
def test_a_timeout_is_retried(books, server):
    server.batch_faults = [(StatusCode.DEADLINE_EXCEEDED, "late")] * 2
    books.ingest().raise_for_status()
    assert books.ids() == ["a", "b"]


@only("fake")
@pytest.mark.parametrize("code", [StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED, StatusCode.UNIMPLEMENTED])
def test_an_answer_that_no_document_is_to_blame_for_ends_the_run(books, server, code):
    server.batch_faults = [(code, "no")]
    result = books.ingest()
    assert (result.exit_code, result.failed, "weaviate." in result.error) == (1, 0, True)


@pytest.mark.parametrize("answer", [Response(200, b"<html>"), Response(200, {}), Response(404)])
def test_another_server_is_not_taken_for_weaviate(fake_server, answer):
    fake_server.answer = lambda request: answer
    result = lucille.ingest(DOCUMENTS, indexer=WeaviateIndexer.from_config(fake_server.settings))
    assert fake_server.url in result.error


@pytest.mark.parametrize(
    ("host", "given", "rest", "rpc"),
    [
        ("a.example", None, "https://a.example:443", "https://a.example:50051"),
        ("http://[::1]:8080/", None, "http://[::1]:8080", "http://[::1]:50051"),
        ("a.weaviate.cloud", None, "https://a.weaviate.cloud:443", "https://grpc-a.weaviate.cloud:443"),
        ("a.example", "b.example", "https://a.example:443", "https://b.example:443"),
    ],
)
def test_how_addresses_are_read(host, given, rest, rpc):
    assert (as_url(rest_address(host)), as_url(grpc_address(given, rest_address(host)))) == (rest, rpc)


@pytest.mark.parametrize(
    "bad",
    [
        {"host": "https://me:secret@a.example"},
        {"host": "https://me:secret/x@a.example"},
        {"host": "a.example:secret"},
        {"grpcHost": "a.example:443"},
        {"apiKey": "secret\nmore"},
        {"className": "my books"},
        {"idDestinationName": "id"},
    ],
)
def test_bad_settings_are_refused_without_secrets(bad):
    with pytest.raises(ConfigError, match=next(iter(bad))) as raised:
        WeaviateIndexer.from_config({"host": "a.example", **bad})
    assert "secret" not in str(raised.value)


def test_the_host_may_be_left_out_only_when_nothing_is_sent():
    attach_context(WeaviateIndexer(), {"indexer": {"sendEnabled": False}})
    with pytest.raises(ConfigError, match="host"):
        attach_context(WeaviateIndexer())


def test_importing_it_leaves_the_warning_filters_alone():
    script = """
import warnings
before = list(warnings.filters)
import lucille_weaviate.indexer
assert warnings.filters == before, warnings.filters
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_fingerprint_follows_the_settings_that_shape_objects():
    blocks = [{}, {"timeout": 1}, {"vectorField": "v"}, {"idDestinationName": "isbn"}]
    found = [WeaviateIndexer.from_config(block).fingerprint() for block in blocks]
    assert (found[:2], len(set(found))) == ([None, None], 3)
