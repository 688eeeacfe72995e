import contextlib
import json
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from qdrant_client import QdrantClient, models

import lucille
from lucille import ConfigError, IndexerError
from lucille_qdrant.indexer import QdrantIndexer
from lucille_testing import attach_context
from lucille_testing.certificates import PrivateCA
from lucille_testing.contracts import IndexerContract
from lucille_testing.http_fakes import Response

pytestmark = pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")

DOCUMENTS = [{"id": "east", "v": [1, 0]}, {"id": "north", "v": [0, 1]}]
DELETIONS = {
    "deletionMarkerField": "gone",
    "deletionMarkerFieldValue": "true",
    "deleteByFieldField": "field",
    "deleteByFieldValue": "value",
}


def payloads(client, collection="documents"):
    return sorted((point.payload for point in client.scroll(collection, limit=1000)[0]), key=lambda each: each["id"])


def ids(client, collection="documents"):
    return [payload["id"] for payload in payloads(client, collection)]


def ingest(server, documents=DOCUMENTS, indexing=None, **settings):
    indexer = QdrantIndexer.from_config({"url": server.url, "vectorFields": {"v": 2}, **settings})
    config = {"indexer": {"retryWaitDurationMs": 1, "maxRetries": 2, "blacklist": ["run_id"], **(indexing or {})}}
    return lucille.ingest(documents, indexer=indexer, config=config)


def is_write(request):
    return request.path.endswith("/points")


class TestLocalMode(IndexerContract):
    extra_fields = {"v": [0.1, 0.2]}
    refused_fields = {"v": [0.1]}

    @pytest.fixture
    def indexer(self, tmp_path):
        return QdrantIndexer(path=str(tmp_path / "qdrant"), vector_fields={"v": 2})

    def read_back(self, indexer):
        return payloads(indexer._client)  # The folder takes no second client.


class TestOverHttp(TestLocalMode):
    @pytest.fixture
    def indexer(self, server):
        return QdrantIndexer(url=server.url, vector_fields={"v": 2})

    @pytest.fixture(autouse=True)
    def store(self, server):
        self.read_back = lambda indexer: payloads(server.store)


def test_the_command_fills_a_folder_that_finds_the_nearest_vector(tmp_path):
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, DOCUMENTS)))
    (tmp_path / "run.conf").write_text("""
        connectors: [{class: FileConnector, pipeline: main, paths: [in.jsonl], fileHandlers.json {}}]
        pipelines: [{name: main, stages: []}]
        indexer.type: Qdrant
        qdrant { path: store, vectorFields.v: 2 }
    """)
    subprocess.run([Path(sys.executable).with_name("lucille"), "run", "run.conf"], cwd=tmp_path, check=True)
    with closing(QdrantClient(path=str(tmp_path / "store"))) as client:
        [nearest] = client.query_points("documents", [0.1, 0.9], using="v", limit=1).points
    assert (nearest.payload["id"], nearest.id) == ("north", str(uuid.uuid5(uuid.NAMESPACE_URL, "north")))


def test_the_payload_has_the_id_and_children_but_no_vector(server):
    documents = [{"id": "a", "v": [1, 0], "n": 1, "___children": [{"id": "a1"}]}, {"id": "no vector"}]
    ingest(server, documents, {"whitelist": ["n"]}).raise_for_status()
    assert payloads(server.store) == [{"id": "a", "n": 1, "___children": [{}]}, {"id": "no vector"}]


def test_a_collection_with_an_unnamed_vector_is_used(server):
    server.store.create_collection("documents", models.VectorParams(size=2, distance="Dot"))
    ingest(server).raise_for_status()
    assert server.store.query_points("documents", [0.9, 0.1], limit=1).points[0].payload == {"id": "east"}


def test_a_collection_with_other_vectors_ends_the_run_before_it_reads(server):
    ingest(server).raise_for_status()
    result = ingest(server, vectorFields={"v": 3})
    assert ("has the vectors {'v': 2}" in result.error, result.connectors[0].published) == (True, 0)


@pytest.mark.parametrize(("value", "left"), [("7", ["c", "d"]), ("true", ["a", "b", "c"])])
def test_delete_by_field_matches_what_the_text_spells(server, value, left):
    documents = [{"id": doc_id, "my key": held} for doc_id, held in {"a": 7, "b": ["7"], "c": 77, "d": True}.items()]
    deletion = {"id": "x", "gone": True, "field": "my key", "value": value}
    ingest(server, [*documents, deletion], DELETIONS).raise_for_status()
    assert ids(server.store) == left


def test_an_override_names_a_collection_and_never_a_path(server):
    documents = [{"id": "a", "to": "other"}, {"id": "b", "to": "../aliases"}, {"id": "c", "to": "other?x"}]
    result = ingest(server, documents, {"indexOverrideField": "to"})
    assert sorted(failure.id for failure in result.failures) == ["b", "c"]
    assert ids(server.store, "other") == ["a"]


def test_identity_changes_when_the_collection_is_recreated(server):
    indexer = attach_context(QdrantIndexer(url=server.url, vector_fields={"v": 2}))
    indexer.start()
    seen = [indexer.identity()]
    for _ in range(2):
        indexer.prepare()
        seen.append(indexer.identity())
        server.store.delete_collection("documents")
    indexer.stop()
    assert (seen[0], len(set(seen))) == (None, 3)


@pytest.mark.parametrize(
    "answer",
    [
        Response(429, {"status": {"error": "Rate limiting exceeded"}}, {"Retry-After": "1"}),
        Response(429),
        Response(503, b"<html>"),
        Response(body={"result": {"status": "acknowledged"}}),
        None,
    ],
)
def test_a_passing_fault_is_retried(server, answer):
    def fault(request):
        if not is_write(request) or len(list(filter(is_write, server.requests))) > 1:
            return None
        if answer is None:
            raise ConnectionError
        return answer

    server.fault = fault
    ingest(server).raise_for_status()
    assert ids(server.store) == ["east", "north"]


def test_a_point_that_the_server_refuses_fails_alone_with_the_reason(server):
    refusal = Response(400, {"status": {"error": "Payload error: too large"}})
    server.fault = lambda request: refusal if b"east" in request.body else None
    [failure] = ingest(server).failures
    assert (failure.id, "too large" in failure.reason, ids(server.store)) == ("east", True, ["north"])


@pytest.mark.parametrize("answer", [Response(401), Response(404), Response(200, b"<html>"), Response(200, {})])
def test_an_answer_that_no_document_is_to_blame_for_ends_the_run(server, answer):
    server.fault = lambda request: answer if is_write(request) else None
    result = ingest(server)
    assert server.url in result.error
    assert (result.exit_code, result.failed, result.connectors[0].succeeded) == (1, 0, 0)


def test_an_api_key_a_private_ca_and_a_client_certificate(fake_qdrant, tmp_path):
    ca = PrivateCA(tmp_path)
    right = {"apiKey": "right\n", "caFile": ca.ca_file, "clientCert": ca.client_cert, "clientKey": ca.client_key}
    with fake_qdrant(tls=ca.server_context(require_client_cert=True)) as server:
        server.fault = lambda request: None if request.headers["api-key"] == "right" else Response(401)
        assert "qdrant.caFile" in ingest(server, **{**right, "caFile": None}).error
        assert "qdrant.apiKey" in ingest(server, **{**right, "apiKey": "wrong"}).error
        assert ingest(server, apiKey="right", caFile=ca.ca_file).status == "failure"
        ingest(server, **right).raise_for_status()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either url"),
        ({"url": "http://127.0.0.1", "path": "a"}, "either url"),
        ({"url": "http://me:secret@127.0.0.1"}, "without credentials"),
        ({"url": "http://127.0.0.1", "apiKey": "secret\nmore"}, "apiKey"),
        ({"path": "a", "collection": "../b"}, "collection"),
        ({"path": "a", "vectorFields": {}}, "vectorFields"),
    ],
)
def test_bad_settings_are_refused_without_secrets(settings, message):
    with pytest.raises(ConfigError, match=message) as raised:
        QdrantIndexer.from_config({"vectorFields": {"v": 2}, **settings})
    assert "secret" not in str(raised.value)


def test_an_unreadable_ca_file_is_named(server):
    assert "caFile" in ingest(server, caFile="absent.pem").error


def test_the_fingerprint_follows_the_vector_fields():
    assert len({QdrantIndexer(path="a", vector_fields={name: 2}).fingerprint() for name in "vvw"}) == 2


@pytest.mark.parametrize(("status", "is_raised"), [(403, False), (503, True)])
def test_only_a_refusal_leaves_the_collection_without_its_identity(server, status, is_raised):
    server.fault = lambda request: Response(status) if request.method == "PATCH" else None
    indexer = attach_context(QdrantIndexer(url=server.url, vector_fields={"v": 2}))
    indexer.start()
    with pytest.raises(IndexerError, match="503") if is_raised else contextlib.nullcontext():
        indexer.prepare()
    assert indexer.identity() is None
    indexer.stop()
