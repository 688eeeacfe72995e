"""`lucille verify`, and what else shows only through the command."""

import json
import sqlite3
from contextlib import closing

import pytest

CONF = """
connectors: [{name: notes, class: FileConnector, pipeline: main, paths: [notes], sync {}}]
pipelines: [{name: main, stages: [{class: DecodeText}]}]
"""


@pytest.fixture
def synced(project):
    project.write("lucille.conf", CONF)
    for name in ("contract", "menu", "rota", "keys"):
        project.write(f"notes/{name}.txt", name)
    assert project.lucille("run").returncode == 0
    return project


def texts(project):
    with closing(sqlite3.connect(project.folder / "lucille.db")) as index:
        return sorted(json.loads(fields).get("text", "") for (fields,) in index.execute("SELECT fields FROM documents"))


def test_it_finds_each_kind_by_its_path_and_mends_it(synced):
    assert synced.lucille("verify").returncode == 0
    with closing(sqlite3.connect(synced.folder / "lucille.db")) as index, index:
        index.execute("DELETE FROM documents WHERE fields ->> 'text' = 'menu'")
    synced.write(
        "other.conf",
        "connectors: [{class: SequenceConnector, pipeline: p, numDocs: 1}]\npipelines: [{name: p, stages: []}]",
    )
    assert synced.lucille("run", "other.conf").returncode == 0
    synced.write("notes/new.txt", "new")
    synced.write("notes/rota.txt", "rota, changed")
    (synced.folder / "notes/contract.txt").unlink()
    assert "delete  notes/contract.txt" in synced.lucille("run", "--plan").stdout

    done = synced.lucille("verify", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["missing"], report["stale"], report["unclaimed"]) == (3, 2, 2, 1)
    assert {(each["kind"], each["item"]) for each in report["findings"]} == {
        ("missing", "notes/menu.txt"),
        ("missing", "notes/new.txt"),
        ("stale", "notes/rota.txt"),
        ("stale", "notes/contract.txt"),
        ("unclaimed", None),
    }
    done = synced.lucille("verify", "--repair")
    assert done.returncode == 3
    assert "0 missing, 0 stale, 1 unclaimed" in done.stdout
    assert texts(synced) == ["", "keys", "menu", "new", "rota, changed"]
    assert synced.lucille("verify", "--repair", "--allow-deletes").returncode == 0
    assert texts(synced) == ["keys", "menu", "new", "rota, changed"]


def test_a_repair_obeys_the_guard_against_an_empty_mount(synced):
    for path in (synced.folder / "notes").iterdir():
        path.unlink()
    done = synced.lucille("verify", "--repair")
    assert done.returncode == 1
    assert "--allow-deletes" in done.stdout
    assert len(texts(synced)) == 4


def test_it_says_what_it_needs(project):
    project.configure()
    done = project.lucille("verify")
    assert done.returncode == 2
    assert "sync {}" in done.stderr


def test_a_module_that_a_stage_imports_is_part_of_its_fingerprint(synced):
    synced.write("lucille_rules/__init__.py", "from . import labels")
    synced.write("lucille_rules/labels.py", "LABEL = 'old'")
    stage = """
        from lucille import Stage

        class Label(Stage):
            def process_document(self, doc):
                import lucille_rules
                doc["text"] = lucille_rules.labels.LABEL
        """
    synced.write("mine.py", stage)
    synced.write("lucille.conf", CONF.replace("DecodeText", "mine.Label"))
    synced.lucille("run")
    synced.write("lucille_rules/labels.py", "LABEL = 'newer'")
    synced.lucille("run")
    assert set(texts(synced)) == {"newer"}


def test_two_runs_without_any_state_do_not_overlap(project):
    stage = """
        import pathlib, time
        from lucille import Stage

        class Wait(Stage):
            def process_document(self, doc):
                pathlib.Path("working").touch()
                while not pathlib.Path("go").exists():
                    time.sleep(0.01)
        """
    project.write("mine.py", stage)
    project.configure("{class: mine.Wait}")
    first = project.start("run")
    project.wait_for((project.folder / "working").exists)
    second = project.lucille("run")
    project.write("go", "")
    assert (project.finish(first).returncode, second.returncode) == (0, 1)
    assert "already running" in second.stdout


def test_an_output_that_is_a_source_is_refused(project):
    project.write("r.jsonl", '{"id": "a"}')
    source = "connectors: [{class: FileConnector, pipeline: p, paths: [r.jsonl], fileHandlers.jsonl {}}]"
    project.write(
        "lucille.conf", f"{source}\npipelines: [{{name: p, stages: []}}]\nindexer.type: JSONL\njsonl.path: r.jsonl"
    )
    done = project.lucille("run")
    assert done.returncode == 1
    assert "both a source and an output" in done.stdout
    assert (project.folder / "r.jsonl").read_text() == '{"id": "a"}'


def test_files_are_moved_only_once_the_output_is_in_its_place(project):
    project.write("in/a.txt", "a")
    connector = """
        from lucille.builtin.connectors.file_connector import FileConnector

        class ThenFails(FileConnector):
            def execute(self, publisher):
                super().execute(publisher)
                raise OSError("the source went away")
        """
    project.write("mine.py", connector)
    conf = """
        connectors: [{class: %s, pipeline: p, paths: [in], fileOptions.moveToAfterProcessing: done}]
        pipelines: [{name: p, stages: []}]
        indexer.type: JSONL, jsonl.path: out.jsonl
        """
    for name, code, folder in [("mine.ThenFails", 1, "in"), ("FileConnector", 0, "done")]:
        project.write("lucille.conf", conf % name)
        assert project.lucille("run").returncode == code
        assert (project.folder / folder / "a.txt").exists()
    assert len(project.indexed()) == 1


def test_a_failed_document_that_is_too_large_to_keep_has_a_letter_without_it(project):
    (project.folder / "big.bin").write_bytes(b"\xff" * 40 * 2**20)
    project.write("lucille.conf", CONF.replace("[notes]", "[big.bin]"))
    assert project.lucille("run").returncode == 3
    [letter] = project.failures()
    assert letter["document"] is None
    assert "too large to keep" in letter["reason"]


ODD_IDS = r"""
import lucille

class OddIds(lucille.Connector):
    def execute(self, publisher):
        for doc_id in ("a\ud83d", "b\ufffdd83d"):
            publisher.publish(lucille.Document.from_dict({"id": doc_id, "text": doc_id[0]}))
        publisher.listing_complete()
"""


def test_an_id_with_half_a_surrogate_pair_is_claimed(project):
    project.write("odd_ids.py", ODD_IDS)
    project.write(
        "lucille.conf",
        "connectors: [{class: odd_ids.OddIds, pipeline: p, sync {}}]\npipelines: [{name: p, stages: []}]",
    )
    assert project.lucille("run").returncode == 0
    assert project.lucille("verify").returncode == 0
    assert project.lucille("verify", "--repair", "--allow-deletes").returncode == 0
    assert texts(project) == ["a", "b"]
