import json
import subprocess
import sys
from pathlib import Path

import pytest

from lucille import Document, LucilleError, StageError
from lucille_testing import run_stages, start_stage
from lucille_testing.http_fakes import Response

MARKER = {"deletionMarkerField": "gone", "deletionMarkerFieldValue": "true"}
CHUNKS = [f"doc1-{number}" for number in range(5)]


@pytest.fixture
def stage(server):
    server.namespaces["default"] = {key: {} for key in [*CHUNKS, "doc10-0"]}
    name = "com.kmwllc.lucille.pinecone.stage.EmitDocsToDeleteByPrefix"
    return {"class": name, **server.settings, **MARKER, "addPrefix": "-"}


def test_every_page_is_emitted_before_the_original(stage):
    history = run_stages([stage], [{"id": "doc1", "gone": True}, {"id": "doc10", "gone": False}])
    expected = [*((key, "true") for key in CHUNKS), ("doc1", True), ("doc10", False)]
    assert [(doc.id, doc["gone"]) for doc in history.indexed] == expected


def test_namespaces_and_drop_original(stage, server):
    server.namespaces.update(one={"a&b-1": {}}, two={"a&b-1": {}, "a-1": {}})
    settings = {**stage, "namespaces": {"one": "v", "two": "w"}, "dropOriginal": True}
    history = run_stages([settings], [{"id": doc_id, "gone": True} for doc_id in ("a&b", "doc1", "é")])
    assert [doc.id for doc in history.indexed] == ["a&b-1", "a&b-1"]
    assert [doc.id for doc in history.dropped] == ["a&b", "doc1", "é"]


def test_a_listing_error_fails_the_document(stage, server):
    server.fault = lambda request: Response(400, {"message": "no listing"}) if "Token" in request.target else None
    history = run_stages([stage], [{"id": "doc1", "gone": True}])
    assert ("no listing" in history.failed[0].reason, history.indexed) == (True, [])


def test_it_warns_without_a_separator(stage, caplog):
    run_stages([{**stage, "addPrefix": ""}], [{"id": "a"}])
    assert "Without addPrefix" in caplog.text


def test_it_does_not_start_on_an_index_that_is_not_ready(stage, server):
    server.state = "Initializing"
    with pytest.raises(LucilleError, match="not ready"):
        start_stage(stage)


def test_the_command_deletes_a_documents_records(stage, server):
    Path("in.csv").write_text("id,gone\ndoc1,true\n")
    config = {
        "connectors": [{"class": "CSVConnector", "path": "in.csv", "idField": "id", "pipeline": "main"}],
        "pipelines": [{"name": "main", "stages": [stage]}],
        "indexer": {"class": "com.kmwllc.lucille.pinecone.indexer.PineconeIndexer", **MARKER},
        "pinecone": server.settings,
    }
    Path("run.conf").write_text(json.dumps(config))
    subprocess.run([Path(sys.executable).with_name("lucille"), "run", "run.conf"], check=True)
    assert list(server.namespaces["default"]) == ["doc10-0"]


def test_an_outage_is_retried_and_then_ends_the_run(stage, server):
    statuses = [429]
    server.fault = lambda request: Response(statuses.pop()) if statuses and "/list" in request.target else None
    started = start_stage({**stage, "maxRetries": 0, "retryWait": 0})
    assert list(started.process_document(Document("doc1", gone=True)))
    server.fault = lambda request: Response(503, headers={"Retry-After": "0"})
    with pytest.raises(StageError) as raised:
        list(started.process_document(Document("doc1", gone=True)))
    started.stop()
    assert raised.value.fatal
