import pytest

import lucille
from lucille import ConfigError
from lucille_pinecone.indexer import PineconeIndexer
from lucille_testing.contracts import IndexerContract
from lucille_testing.contracts.indexer import AWKWARD_TEXTS
from lucille_testing.http_fakes import Response

DOCUMENTS = [{"id": "a", "v": [1, 0]}, {"id": "b", "v": [0, 1]}]
MARKER = {"deletionMarkerField": "gone", "deletionMarkerFieldValue": "true"}


def ingest(server, documents=DOCUMENTS, indexing=None, **settings):
    indexer = PineconeIndexer.from_config({**server.settings, "defaultEmbeddingField": "v", **settings})
    config = {"indexer": {"retryWaitDurationMs": 1, "maxRetries": 2, **MARKER, **(indexing or {})}}
    return lucille.ingest(documents, indexer=indexer, config=config)


def is_write(request):
    return request.path == "/vectors/upsert"


class TestContract(IndexerContract):
    extra_fields = {"v": [0.1, 0.2]}
    refused_fields = {"v": [0.0, 0.0]}
    awkward_ids = [text for text in AWKWARD_TEXTS if text.isascii()]

    @pytest.fixture
    def indexer(self, server):
        self.records = server.namespaces["default"]
        return PineconeIndexer.from_config(
            {**server.settings, "vectorField": "v", "metadataFields": ["title", "shelf"]}
        )

    def read_back(self, indexer):
        return [{"id": key, **record["metadata"]} for key, record in self.records.items()]


def test_metadata_is_text_as_java_sends_it(server):
    fields = {"n": 212, "tags": ["a", None], "box": {"k": True}, "none": None, "secret": "x", "unlisted": "x"}
    names = ["n", "tags", "box", "none", "secret", "absent"]
    ingest(server, [{"id": "a", "v": [1, 0.5], **fields}], {"blacklist": ["secret"]}, metadataFields=names)
    metadata = {"n": "212", "tags": "[a, null]", "box": "{k=true}"}
    assert server.namespaces == {"default": {"a": {"id": "a", "values": [1.0, 0.5], "metadata": metadata}}}


def test_a_document_goes_to_every_namespace_or_to_none(server):
    documents = [{"id": key, "v": [1, 0], "w": [0, 1]} for key in "ab"] + [{"id": "c", "v": [1, 0]}]
    result = ingest(server, [*documents, {"id": "b", "gone": True}], namespaces={"one": "v", "two": "w"})
    assert [(failure.id, failure.reason) for failure in result.failures] == [("c", 'it has no vector in "w"')]
    assert server.namespaces == {
        "one": {"a": {"id": "a", "values": [1, 0]}},
        "two": {"a": {"id": "a", "values": [0, 1]}},
    }


def test_update_mode_changes_only_the_vectors_of_records_that_exist(server):
    ingest(server, [{"id": "a", "v": [1, 1], "title": "Tides"}], metadataFields=["title"]).raise_for_status()
    ingest(server, mode="UPDATE", metadataFields=["id"]).raise_for_status()
    assert server.namespaces["default"] == {"a": {"id": "a", "values": [1, 0], "metadata": {"title": "Tides"}}}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"v": ["1", "0"]}, "finite numbers"),
        ({"v": [1]}, "the index takes 2"),
        ({"id": "é"}, "ASCII"),
        ({"text": "x" * 50_000}, "40960 bytes"),
    ],
)
def test_a_bad_document_fails_alone_with_the_reason(server, fields, reason):
    [failure] = ingest(server, [*DOCUMENTS, {"id": "c", "v": [1, 1], **fields}], metadataFields=["text"]).failures
    assert (reason in failure.reason, sorted(server.namespaces["default"])) == (True, ["a", "b"])


@pytest.mark.parametrize(("count", "dimension"), [(1500, 2), (100, 1536)])
def test_no_request_passes_pinecones_limits(server, count, dimension):
    server.dimension = dimension
    documents = [{"id": str(n), "v": [-1.2345678e-5] * dimension} for n in range(count)]
    batches = {"batchSize": count, "batchTimeout": 60_000}
    ingest(server, documents, batches).raise_for_status()
    assert sum(len(request.json()["vectors"]) for request in filter(is_write, server.requests)) == count
    ingest(server, [{"id": str(n), "gone": True} for n in range(count)], batches).raise_for_status()
    assert server.namespaces["default"] == {}


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_fault_is_retried(server, status):
    # More often than the client tries by itself.
    refusal = Response(status, headers={"Retry-After": "0"})
    server.fault = lambda request: refusal if 0 < len(list(filter(is_write, server.requests))) <= 5 else None
    ingest(server).raise_for_status()
    assert sorted(server.namespaces["default"]) == ["a", "b"]


@pytest.mark.parametrize("answer", [Response(401), Response(402), Response(404), Response(200, b"<html>")])
def test_an_answer_that_no_document_is_to_blame_for_ends_the_run(server, answer):
    server.fault = lambda request: answer if is_write(request) else None
    result = ingest(server)
    assert (result.exit_code, result.failed, result.connectors[0].succeeded) == (1, 0, 0)


def test_a_write_that_is_not_counted_is_no_success(server):
    server.fault = lambda request: Response(body={"upsertedCount": 0}) if is_write(request) else None
    assert [failure.reason for failure in ingest(server).failures] == ["Pinecone wrote 0 of 1 records"] * 2


@pytest.mark.parametrize(
    ("settings", "state", "message"),
    [
        ({"apiKey": "secret"}, "Ready", "Check apiKey"),
        ({"index": "x"}, "Ready", "exists"),
        ({}, "Terminating", "not ready"),
    ],
)
def test_an_index_that_cannot_be_used_ends_the_run_before_it_reads(server, settings, state, message):
    server.state = state
    result = ingest(server, **settings)
    assert (message in result.error, "secret" in result.error, result.connectors[0].published) == (True, False, 0)


def test_an_override_that_names_no_index_fails_its_document(server):
    documents = [{"id": to, "v": [1, 0], "to": to} for to in ("books", "absent", "x/../books")]
    result = ingest(server, documents, {"indexOverrideField": "to"})
    assert sorted(failure.id for failure in result.failures) == ["absent", "x/../books"]


def test_without_a_vector_field_it_warns_and_only_deletes(server, caplog):
    ingest(server).raise_for_status()
    [failure] = ingest(server, [{"id": "a", "gone": True}, {"id": "c"}], defaultEmbeddingField=None).failures
    assert (failure.id, list(server.namespaces["default"]), "can only delete" in caplog.text) == ("c", ["b"], True)


@pytest.mark.parametrize("bad", [{"mode": "insert"}, {"namespaces": {}}, {"vectorField": "w"}])
def test_bad_settings_are_refused(server, bad):
    with pytest.raises(ConfigError, match=next(iter(bad))):
        PineconeIndexer.from_config({**server.settings, "defaultEmbeddingField": "v", **bad})


def test_the_fingerprint_follows_the_settings_that_shape_records():
    blocks = [{}, {"timeout": 1}, {"metadataFields": ["title"]}, {"mode": "update"}, {"vectorField": "w"}]
    common = {"apiKey": "key", "index": "a", "vectorField": "v"}
    assert len({PineconeIndexer.from_config(common | block).fingerprint() for block in blocks}) == 4
