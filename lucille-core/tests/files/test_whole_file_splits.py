"""Files that the lanes read whole must end just as those that the connector reads."""

import contextlib
import io
import json
import os
import sqlite3
import threading
from pathlib import Path
from typing import ClassVar

import pytest

import lucille
from lucille import Document, Fetcher, FileHandler, Stage
from lucille.builtin.connectors import file_splits
from lucille.builtin.connectors.file_connector import FileConnector
from lucille.builtin.connectors.readers import with_readers
from lucille.builtin.file_handlers.csv.handler import CSVFileHandler
from lucille.builtin.local_storage import LocalStorage
from lucille.components import records
from lucille_testing import attach_context
from lucille_testing.contracts.connector import RecordingPublisher

LARGE = b"x" * file_splits.SMALLEST_CONTENT
CSV = {"csv": {"idField": "id"}}


def table(ids, text="some words"):
    return "id,text\n" + "".join(f"{each},{text} {'.' * 100}\n" for each in ids)


ROWS = table(range(300))


class Lines(FileHandler):
    """Gives a document for each line, and fails at `!`. While there is a file `grow`, the source grows under it."""

    whole_file_sizes: ClassVar[range] = range(1000)

    def read(self, stream, source):
        for line in stream.read().decode().split():
            if line == "!":
                raise ValueError("a bad line")
            self.context.count("lines")
            yield Document(line)
        if Path("grow").exists():
            with Path(stream.name).open("a") as file:
                file.write(" late")


class OwnCSV(CSVFileHandler):
    pass


class Plain(Fetcher):
    def open(self, uri, doc):
        return LocalStorage().open(uri)


class Refuse(Stage):
    def process_document(self, doc):
        if Path("refuse").exists():
            raise ValueError("refused")


class SplitRecorder(RecordingPublisher):
    smallest_split = 2**15

    def __init__(self):
        super().__init__()
        self.whole = []

    def publish_split(self, split):
        if split.failure_id:
            self.whole.append(split.name.rpartition("/")[2])
        super().publish_split(split)


@pytest.fixture(autouse=True)
def _list_in_order(monkeypatch):
    def in_order(storage, uri, skip, list_files=LocalStorage.list_files):
        return iter(sorted(list_files(storage, uri, skip), key=lambda file: file.uri))

    monkeypatch.setattr(LocalStorage, "list_files", in_order)


def walk(publisher, **settings):
    attach_context(connector := FileConnector.from_config({"paths": ["in"], **settings}))
    connector.execute(publisher)
    return publisher


def run(**settings):
    connector = {"class": "FileConnector", "name": "files", "pipeline": "p", "paths": ["in"], **settings}
    pipelines = [{"name": "p", "stages": [{"class": Refuse}]}]
    return lucille.run({"connectors": [connector], "pipelines": pipelines, "worker": {"threads": 2}})


def indexed(field):
    with contextlib.closing(sqlite3.connect("lucille.db")) as index:
        return dict(index.execute("SELECT id, fields ->> ? FROM documents", [field]))


@pytest.mark.parametrize("options", [{}, {"readPermissions": True}])
def test_documents_and_failures_are_those_that_the_connector_gives(write, options):
    write("in/a.bin", LARGE), write("in/b.csv", ROWS + "one,too,many\n"), write("in/c.csv", ROWS.encode() + b"\xff\n")
    write("in/d.json", json.dumps([{"id": f"j{n}", "readers": "me"} for n in range(1000)]))
    write("in/e.csv", ROWS.replace("id,", "key,"))
    settings = {"fileHandlers": {**CSV, "json": {}}, "fileOptions": options, "docIdPrefix": "p-"}
    expected, found = walk(RecordingPublisher(), **settings), walk(SplitRecorder(), **settings)
    assert sorted(found.whole) == ["a.bin", "b.csv", "c.csv", "d.json", "e.csv"]
    assert (found.published, found.rejected) == (expected.published, expected.rejected)
    assert len(found.rejected) == 3


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.bin", LARGE[1:], {}),
        ("a.bin", LARGE, {"fileOptions": {"getFileContent": False}}),
        ("a.bin", LARGE, {"fileOptions": {"maxContentBytes": 10}}),
        ("a.bin", LARGE, {"fetcherClass": f"{__name__}.Plain"}),
        ("a.zip", LARGE, {"fileOptions": {"handleArchivedFiles": True}}),
        ("a.csv", table(range(6000)), {"fileHandlers": CSV}),
        ("a.csv", ROWS, {"fileHandlers": {"csv": {"class": OwnCSV}}}),
    ],
    ids=["small", "no content", "over the limit", "fetcher", "archive", "long table", "subclass"],
)
def test_some_files_stay_with_the_connector(write, name, content, settings):
    write(f"in/{name}", content)
    publisher = walk(SplitRecorder(), **settings)
    assert not publisher.whole
    assert publisher.published or publisher.rejected


def test_after_a_small_file_only_a_huge_one_or_a_streak_goes_to_the_lanes(write):
    sizes = [LARGE, b"x", LARGE * 6, *[LARGE] * 5]
    for number, content in enumerate(sizes):
        write(f"in/{number}", content)
    assert walk(SplitRecorder()).whole == ["0", "2", "6", "7"]


def test_a_splits_version_changes_with_its_readers():
    *_, split = attach_context(CSVFileHandler()).read_splits(io.BytesIO(table(range(6000)).encode()), "a.csv")
    versions = [with_readers(split, readers).version for readers in (["everyone"], ["everyone"], ["user:ann"])]
    assert split.version != versions[0] == versions[1] != versions[2]


def test_a_namesake_fails_before_a_lane_reads_it(write):
    write("in/x/a.csv", ROWS), write("in/y/a.csv", ROWS)
    publisher = walk(SplitRecorder(), fileHandlers={"csv": {}})
    assert (publisher.whole, len(publisher.published)) == (["a.csv"], 300)
    assert ["would get the same ids" in each.reason for each in publisher.rejected] == [True]


def test_lane_processes_read_the_files_and_a_later_file_wins(project):
    for number in range(4):
        project.write(f"in/{number}.csv", table(range(number * 100, number * 100 + 2500), f"v{number}"))
    project.write(
        "lucille.conf",
        """
        connectors: [{class: FileConnector, pipeline: main, fileHandlers.csv.idField: id
                      paths: [in/0.csv, in/1.csv, in/2.csv, in/3.csv]}]
        pipelines: [{name: main, stages: []}]
        indexer.type: JSONL, jsonl.path: out.jsonl, worker.threads: 2
        """,
    )
    assert project.lucille("run", "--report", "report.json").returncode == 0
    assert project.report()["succeeded"] == 10_000
    last = {doc["id"]: doc["text"][:2] for doc in project.indexed()}
    assert last == {str(n): f"v{min(3, n // 100)}" for n in range(2800)}


def test_a_file_that_changes_in_a_lane_fails_once_stays_and_loses_nothing(write):
    settings = {"sync": {}, "fileHandlers": {"txt": {"class": Lines}}}
    write("in/r.txt", "a b c")
    run(**settings)
    path, _ = write("in/r.txt", "a b"), write("grow")
    result = run(**settings, fileOptions={"moveToAfterProcessing": "done", "moveToErrorFolder": "errors"})
    assert [each.reason for each in result.failures] == [
        f"{path.as_uri()} changed while it was read, so the next run reads it again"
    ]
    assert (path.exists(), sorted(indexed("id"))) == (True, ["a", "b", "c"])
    Path("grow").unlink()
    assert (run(**settings).status, sorted(indexed("id"))) == ("success", ["a", "b", "late"])


@pytest.mark.parametrize("most", [2, 3, 1000])
def test_what_a_failed_file_did_not_reach_stays_even_if_it_is_too_long_for_a_lane(write, monkeypatch, most):
    monkeypatch.setattr(records, "MOST_HELD_RECORDS", most)
    settings = {"sync": {}, "fileHandlers": {"txt": {"class": Lines}}}
    write("in/r.txt", "a b c")
    assert run(**settings).connectors[0].counters["lines"] == 3
    path = write("in/r.txt", "d e f g a ! c")
    result = run(**settings, fileOptions={"moveToErrorFolder": "errors"})
    assert [each.reason for each in result.failures] == [f"cannot read {path.as_uri()}: ValueError: a bad line"]
    assert (sorted(indexed("id")), Path("errors/r.txt").exists()) == (list("abcdefg"), True)


def test_a_dead_letter_holds_the_content_of_a_file_that_is_then_moved(write):
    write("in/a.bin", LARGE), write("refuse")
    [failure] = run(fileOptions={"moveToErrorFolder": "errors"}).failures
    assert (failure.document["file_content"], Path("errors/a.bin").exists()) == (LARGE, True)


def test_sync_passes_over_a_touched_file_whose_dates_it_ignores(write):
    path, sync = write("in/a.bin", LARGE), {"ignoreFields": ["file_modification_date", "file_creation_date"]}
    assert run(sync=sync).connectors[0].published == 1
    os.utime(path, (0, 0))
    assert run(sync=sync).connectors[0].published == 0
    write("in/a.bin", LARGE.upper())
    assert run(sync=sync, fileOptions={"moveToAfterProcessing": "done"}).connectors[0].published == 1
    assert Path("done/a.bin").exists()


def test_where_reads_overlap_an_unchanged_file_still_wins_over_an_earlier_split(write, monkeypatch):
    monkeypatch.setattr(LocalStorage, "concurrent_reads", 4)
    paths = [write("in/a.csv", table(range(1000, 1300), "a")), write("in/b.csv", table(range(300), "b"))]
    run(sync={}, fileHandlers=CSV)
    paths[0].write_text(table([*range(1000, 1300), 7], "a"))
    # The second file is found unchanged just before the first is published.
    both, split_of = threading.Barrier(2, timeout=60), file_splits.FileSplits.split_of
    monkeypatch.setattr(file_splits.FileSplits, "end_streak", lambda self: both.wait())
    monkeypatch.setattr(file_splits.FileSplits, "split_of", lambda self, file: meet(split_of(self, file)))

    def meet(split):
        if split.name.endswith("a.csv"):
            both.wait()
        return split

    run(sync={}, fileHandlers=CSV)
    assert indexed("text")["7"].startswith("b")
