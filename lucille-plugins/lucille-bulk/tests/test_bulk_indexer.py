"""What needs no server. The OpenSearch and Elasticsearch plugins run `lucille_bulk.testing` against real ones."""

import json

import pytest

from lucille import ConfigError, DeleteByField, Document, IndexerError, Upsert
from lucille_bulk import BulkIndexer, Client, Cluster, describe_refusal
from lucille_testing import attach_context


class ScriptedClient(Client):
    def __init__(self, *answers):
        super().__init__("http://127.0.0.1")
        self.answers = list(answers)
        self.bodies = []

    def exchange(self, method, target, body, content_type):
        if "/_mapping" in target or "/_settings" in target or (method, target) == ("HEAD", "/books"):
            return 200, "{}"
        self.bodies.append(body)
        status, answer = self.answers.pop(0)
        return status, json.dumps(answer)

    def close(self):
        pass


def start(client, indexing=None, **settings):
    indexer = BulkIndexer.from_config({"url": "http://127.0.0.1", "index": "books", **settings})
    indexer.create_client = lambda: client
    attach_context(indexer, {"indexer": indexing or {}}).start()
    return indexer


def upsert(doc_id, **fields):
    return Upsert("books", doc_id, fields, Document(doc_id))


def test_failures_keep_their_positions_when_some_operations_are_never_sent():
    client = ScriptedClient((200, {"items": [{"index": {"status": 201}}, {"index": {"status": 429, "error": "busy"}}]}))
    failures = start(client).send_to_index([upsert("a", x=object()), upsert("b\n", x=float("nan")), upsert("c")])
    assert [(failure.position, failure.status) for failure in failures] == [(0, None), (2, 429)]
    assert client.bodies == [
        b'{"index":{"_index":"books","_id":"b\\n"}}\n{"x":"NaN"}\n{"index":{"_index":"books","_id":"c"}}\n{}\n'
    ]


@pytest.mark.parametrize("answer", [(200, {"items": []}), (200, {}), (200, "hello"), (404, {}), (302, {})])
def test_an_answer_that_does_not_account_for_the_batch_ends_the_run(answer):
    with pytest.raises(IndexerError) as raised:
        start(ScriptedClient(answer)).send_to_index([upsert("a")])
    assert raised.value.fatal


@pytest.mark.parametrize("index", ["*", "a,b", "_all", "..", ""])
def test_a_delete_by_field_never_reaches_several_indexes(index):
    [failure] = start(ScriptedClient()).send_to_index([DeleteByField(index, "shelf", "sea", Document("a"))])
    assert "not the name of one index" in failure.reason


@pytest.mark.parametrize(
    "answers",
    [
        [{"_shards": {"failed": 1}}],
        [{}, {"timed_out": True}],
        [{}, {"version_conflicts": 1}],
        [{}, {"failures": [{"status": 429, "cause": {"type": "busy"}}]}],
    ],
)
def test_an_unfinished_delete_by_field_is_tried_again(answers):
    indexer = start(ScriptedClient(*((200, answer) for answer in answers)))
    with pytest.raises(IndexerError) as raised:
        indexer.send_to_index([DeleteByField("books", "shelf", "sea", Document("a"))])
    assert raised.value.retryable or raised.value.status in (429, 503)


def test_a_delete_by_field_is_no_success_where_the_index_exists_but_the_api_does_not():
    indexer = start(ScriptedClient((404, {}), (404, {})))
    with pytest.raises(IndexerError, match="404"):
        indexer.send_to_index([DeleteByField("books", "shelf", "sea", Document("a"))])


def test_a_reason_has_its_causes():
    error = {"type": "mapper", "reason": "bad field", "caused_by": {"type": "number", "reason": None}}
    assert describe_refusal(error) == "mapper: bad field (number)"


@pytest.mark.parametrize(
    ("url", "address", "port"),
    [("https://me:secret@host/a/", "https://host/a", 443), ("http://[::1]:9200", "http://[::1]:9200", 9200)],
)
def test_the_address_has_no_login(url, address, port):
    cluster = Cluster(url=url, index="books")
    assert (cluster.address, cluster.port) == (address, port)
    assert "secret" not in repr(cluster)


@pytest.mark.parametrize(
    ("settings", "indexing", "message"),
    [
        ({"url": "localhost:9200"}, {}, "must be like"),
        ({"url": "http://me:secret/1@host"}, {}, "percent-encoded"),
        ({"url": "http://me:secret@host", "apiKey": "k"}, {}, "apiKey"),
        ({"apiKey": "secret\nmore"}, {}, "one line"),
        ({"caFile": "ca.pem"}, {}, "https://"),
        ({"url": "https://host", "clientKey": "a.key"}, {}, "needs clientCert"),
        ({"index": "books*"}, {}, "one index"),
        ({"update": True}, {"versionType": "External"}, "external"),
        ({}, {"versionField": "v"}, "needs indexer.versionType"),
        ({"mappingFile": "absent.json"}, {}, "absent.json"),
    ],
)
def test_bad_settings_are_explained_without_secrets(settings, indexing, message):
    with pytest.raises(ConfigError, match=message) as raised:
        start(ScriptedClient(), indexing, **settings)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("key", ["caFile", "clientCert"])
def test_an_unreadable_tls_file_is_named(key):
    with pytest.raises(ConfigError, match=key):
        Cluster.from_config({"url": "https://host", "index": "books", key: __file__}).tls_context()


@pytest.mark.parametrize("answer", [(404, {}), (200, {"count": 1, "_shards": {"total": 2, "successful": 1}})])
def test_a_count_that_may_be_too_low_is_an_error(answer):
    with pytest.raises(IndexerError):
        start(ScriptedClient((200, {}), answer)).count("books")
