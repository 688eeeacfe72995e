"""`lucille run --watch` and `--every`."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

CONF = """
connectors: [{name: notes, class: FileConnector, pipeline: main, paths: [notes], sync {}}]
pipelines: [{name: main, stages: [{class: DecodeText}, {class: mine.Model}]}]
"""
STAGE = """
    from lucille import Stage, StageError

    class Model(Stage):
        def start(self):
            print("loaded", file=open("calls", "a"), flush=True)

        def process_document(self, doc):
            print(doc["text"], file=open("calls", "a"), flush=True)
            if doc["text"] == "bad":
                raise StageError("no good")
"""


@pytest.fixture
def notes(project):
    project.write("lucille.conf", CONF)
    project.write("mine.py", STAGE)
    for name in ("a", "b", "c", "d", "deep/e"):
        project.write(f"notes/{name}.txt", name)
    return project


def texts():
    try:
        with closing(sqlite3.connect("file:lucille.db?mode=ro", uri=True)) as index:
            return sorted(json.loads(fields)["text"] for (fields,) in index.execute("SELECT fields FROM documents"))
    except sqlite3.OperationalError:
        return []


def test_a_watch_reads_only_what_changed_with_the_lanes_that_it_has(notes):
    watch = notes.start("run", "--watch")
    notes.wait_for(lambda: len(texts()) == 5)
    notes.write("notes/bad.txt", "bad")
    notes.wait_for(lambda: "bad" in Path("calls").read_text())
    notes.write("notes/a.txt", "edited")
    Path("notes/b.txt").unlink()
    Path("notes/deep").rename("notes/moved")
    notes.write("notes/new/f.txt", "f")
    notes.wait_for(
        lambda: texts() == ["c", "d", "deep/e", "edited", "f"] and Path("calls").read_text().count("deep/e") == 2
    )
    watch.terminate()
    assert notes.finish(watch).returncode == 0
    calls = Path("calls").read_text().split()
    assert (calls.count("loaded"), calls.count("bad"), calls.count("c")) == (1, 1, 1)


def test_runs_go_on_after_an_outage_of_the_source(notes):
    again = notes.start("run", "--every", "1s", "--report", "report.json")
    notes.wait_for(lambda: len(texts()) == 5)
    Path("notes").rename("away")
    notes.wait_for(lambda: Path("report.json").exists() and "cannot list" in Path("report.json").read_text())
    assert len(texts()) == 5
    notes.write("away/a.txt", "edited")
    Path("away").rename("notes")
    notes.wait_for(lambda: "edited" in texts())
    again.terminate()
    done = notes.finish(again)
    assert (done.returncode, "is tried again" in done.stderr) == (0, True)
    assert Path("calls").read_text().count("loaded") == 1


@pytest.mark.parametrize(
    ("arguments", "conf", "advice"),
    [
        (["--watch"], CONF.replace(", sync {}", ""), "need `sync {}`"),
        (["--every", "10"], CONF, "with its unit"),
        (
            ["--watch"],
            CONF.replace("FileConnector", "SequenceConnector").replace("paths: [notes]", "numDocs: 1"),
            "--every",
        ),
    ],
)
def test_it_says_what_it_needs(notes, arguments, conf, advice):
    notes.write("lucille.conf", conf)
    done = notes.lucille("run", *arguments)
    assert (done.returncode, advice in done.stderr) == (2, True)
