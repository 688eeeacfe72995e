import json
import logging

import pytest

import lucille_testing
from lucille import Document, StageError
from lucille.builtin.stages.print import Print


def ids(*paths):
    return sorted(json.loads(line)["id"] for path in paths for line in path.read_text().splitlines())


def run(lanes=1, **settings):
    connectors = [
        {"name": name, "class": "SequenceConnector", "numDocs": 50, "docIdPrefix": name, "pipeline": "main"}
        for name in "ab"
    ]
    pipeline = {"name": "main", "stages": [{"class": "Print", "shouldLog": False, **settings}]}
    config = {"connectors": connectors, "pipelines": [pipeline], "worker": {"threads": lanes}}
    return sorted(doc.id for doc in lucille_testing.run_config(config).indexed)


def test_the_log_shows_the_chosen_fields_and_always_the_id(caplog):
    stage = lucille_testing.start_stage(Print, whitelist=["a", "b"], blacklist=["b", "id"])
    doc = Document("d", a="é", b=1, c=2)
    with caplog.at_level(logging.INFO):
        lucille_testing.process(stage, doc)
    assert caplog.messages == ['{"id":"d","a":"é"}']
    assert len(doc) == 4


@pytest.mark.parametrize(("overwrite", "copies"), [(True, 1), (False, 2)])
def test_every_line_of_a_run_survives_in_a_shared_file(tmp_path, overwrite, copies):
    path = tmp_path / "out.jsonl"
    for _ in range(2):
        indexed = run(lanes=2, outputFile=str(path), appendThreadName=False, overwriteFile=overwrite)
    assert len(indexed) == 100
    assert ids(path) == sorted(indexed * copies)


def test_a_lanes_file_is_named_after_it(tmp_path):
    indexed = run(outputFile=str(tmp_path / "out.jsonl"))
    [path] = tmp_path.iterdir()
    assert path.match("outLucille-*-Worker-1.jsonl")
    assert ids(path) == indexed


def test_a_file_that_cannot_be_opened_fails_the_document(tmp_path):
    stage = lucille_testing.start_stage(Print, output_file=str(tmp_path / "absent" / "out.jsonl"))
    with pytest.raises(StageError, match="cannot write outputFile"):
        lucille_testing.process(stage, Document("d"))


@pytest.mark.parametrize("per_lane", [True, False])
def test_a_source_does_not_read_the_output(tmp_path, per_lane):
    (tmp_path / "a.txt").write_text("a")
    stage = {"class": "Print", "outputFile": str(tmp_path / "seen.jsonl"), "appendThreadName": per_lane}
    config = {
        "connectors": [{"class": "FileConnector", "paths": [str(tmp_path)], "pipeline": "main"}],
        "pipelines": [{"name": "main", "stages": [stage]}],
    }
    assert [len(lucille_testing.run_config(config).published) for _ in range(2)] == [1, 1]
