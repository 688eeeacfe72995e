"""Whole runs over files that change, move, or lie beside the run's own."""

import contextlib
import gzip
import os
import sqlite3
import zipfile
from pathlib import Path

import pytest

import lucille
from lucille import Document, FileHandler, FileInfo, Stage, Storage, publish_file
from lucille.builtin.connectors.file_connector import FileConnector
from lucille.builtin.local_storage import LocalStorage
from lucille.config.own_files import with_side_files
from lucille_testing import attach_context
from lucille_testing.contracts.connector import RecordingPublisher

CSV = {"csv": {"idField": "id"}}


class GrowingLines(FileHandler):
    """Gives a document for each line. While there is a file `grow`, the source gains a line under it."""

    def read(self, stream, source):
        for line in stream.read().decode().split():
            yield Document(line)
        if Path("grow").exists():
            with Path(stream.name).open("a") as file:
                file.write(" late")


class Append(Stage):
    def process_document(self, doc):
        if doc.id == "a" and Path("grow").exists():
            with Path("in/r.csv").open("a") as file:
                file.write("late\n")


def run(stages=(), blocks=None, **settings):
    connector = {"class": "FileConnector", "name": "files", "pipeline": "p", "paths": ["in"], **settings}
    pipelines = [{"name": "p", "stages": list(stages)}]
    return lucille.run(
        {"connectors": [connector], "pipelines": pipelines, "worker": {"processes": 0}, **(blocks or {})}
    )


def indexed():
    with contextlib.closing(sqlite3.connect("lucille.db")) as index:
        rows = index.execute("SELECT coalesce(fields ->> 'file_path', id) FROM documents")
        return sorted(name.rpartition("/")[2] for (name,) in rows)


def test_a_newly_excluded_file_leaves_the_index(write):
    write("in/a.txt"), write("in/b.txt"), write("in/c.md"), write("in/salaries.txt"), write("in/old/d.txt")
    run(sync={})
    run(sync={}, filterOptions={"excludes": ["sal.*"]})
    assert indexed() == ["a.txt", "b.txt", "c.md", "d.txt"]
    run(sync={}, filterOptions={"excludes": ["sal.*"], "includes": [".*txt"], "pathsToSkip": ["in/old"]})
    assert indexed() == ["a.txt", "b.txt"]


def test_under_a_cutoff_old_files_and_entries_stay_and_deleted_ones_go(write):
    old, gone = write("in/old.txt"), write("in/gone.txt")
    with zipfile.ZipFile("in/a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("x/entry.txt", (2001, 1, 1, 0, 0, 0)), "x")
    settings = {"sync": {}, "fileOptions": {"handleArchivedFiles": True}}
    run(**settings)
    os.utime(old, (0, 0)), os.utime("in/a.zip"), gone.unlink()
    run(**settings, filterOptions={"lastModifiedCutoff": "1h"})
    assert indexed() == ["entry.txt", "old.txt"]


def test_the_index_and_the_state_are_not_read(write):
    write("a.txt"), write("lucille.db-notes")
    Path("here").symlink_to("."), Path("shortcut").symlink_to("lucille.db")
    write("lucille.db", b"")
    for _ in range(2):
        assert run(paths=["here"], sync={}).status == "success"
    assert indexed() == ["a.txt", "lucille.db-notes"]


def test_an_output_is_not_read_from_its_folder_and_is_refused_as_a_source(write):
    blocks = {"indexer": {"type": "JSONL"}, "jsonl": {"path": "in/out.jsonl"}}
    write("in/a.txt")
    assert [run(blocks=blocks).connectors[0].published for _ in range(2)] == [1, 1]
    before = Path("in/out.jsonl").read_text()
    assert "both a source and an output" in run(blocks=blocks, paths=["in/out.jsonl"]).error
    assert "absent" in run(blocks=blocks, paths=["in", "absent"]).error
    assert Path("in/out.jsonl").read_text() == before


def test_a_file_that_changes_while_it_is_read_fails_and_loses_nothing(write):
    settings = {"sync": {}, "fileHandlers": {"txt": {"class": GrowingLines}}}
    write("in/r.txt", "a b c")
    run(**settings)
    write("in/r.txt", "a b"), write("grow")
    result = run(**settings)
    assert (result.status, indexed()) == ("partial", ["a", "b", "c"])
    assert "changed while it was read" in result.failures[0].reason
    Path("grow").unlink()
    assert (run(**settings).status, indexed()) == ("success", ["a", "b", "late"])


def test_such_a_file_is_moved_to_neither_folder(write):
    path, _ = write("in/r.txt", "a"), write("grow")
    moves = {"moveToAfterProcessing": "done", "moveToErrorFolder": "errors"}
    run(fileHandlers={"txt": {"class": GrowingLines}}, fileOptions=moves)
    assert path.exists()


def test_a_file_that_changes_after_it_was_read_is_moved_by_the_next_run(write):
    path, _ = write("in/r.csv", "id\na\n"), write("grow")
    settings = {"fileHandlers": CSV, "fileOptions": {"moveToAfterProcessing": "done"}}
    run([{"class": Append}], **settings)
    assert path.exists()
    Path("grow").unlink()
    run([{"class": Append}], **settings)
    assert (path.exists(), indexed()) == (False, ["a", "late"])


@pytest.mark.parametrize("sync", [{}, None])
def test_a_later_file_at_the_path_of_a_moved_one_is_new(write, sync):
    for rows in ("a\nb", "c"):
        write("in/r.csv", f"id\n{rows}\n")
        run(sync=sync, fileHandlers=CSV, fileOptions={"moveToAfterProcessing": "done"})
    assert indexed() == ["a", "b", "c"]


@pytest.mark.parametrize("paths", [["in/old", "in/new"], ["in/new", "in/old"]])
@pytest.mark.parametrize("name", ["sales.csv", "sales.csv.gz"])
def test_a_new_file_with_the_name_of_an_unchanged_one_is_noticed(write, paths, name):
    content = gzip.compress(b"item\nx\n") if name.endswith(".gz") else b"item\nx\n"
    settings = {"paths": paths, "sync": {}, "fileHandlers": {"csv": {}}, "fileOptions": {"handleCompressedFiles": True}}
    write(f"in/old/{name}", content), Path("in/new").mkdir()
    run(**settings)
    write(f"in/new/{name}", content)
    [failure] = run(**settings).failures
    assert ("old/sales" in failure.reason, "new/sales" in failure.reason) == (True, True)


def test_publish_file_notices_a_change_during_and_after_its_reading(write):
    def publish():
        publish_file(publisher := RecordingPublisher(), handler, "r.txt", on_confirmed=path.unlink)
        return publisher

    attach_context(handler := GrowingLines())
    path = write("r.txt", "a")
    [move] = publish().items["r.txt"].when_confirmed
    path.write_text("a b")
    move()
    assert path.exists()
    write("grow")
    assert ["changed while it was read" in each.reason for each in publish().rejected] == [True]


def test_any_storage_can_tell_a_change_from_its_listing(write):
    attach_context(storage := LocalStorage())
    path = write("a.txt")
    [listed] = storage.list_files(path.as_uri(), lambda folder: False)
    assert not Storage.has_changed(storage, listed)
    assert not Storage.has_changed(storage, FileInfo(f"{listed.uri}.gone", "gone", 1, 1))
    path.write_text("longer")
    assert Storage.has_changed(storage, listed)


class TestOnlyChangedPaths:
    def read(self, *paths, own_files=(), **settings):
        class Recording(RecordingPublisher):
            complete = "all"

            def listing_partial(self, complete=()):
                self.complete = [uri.partition("/in/")[2] for uri in complete]

        attach_context(connector := FileConnector.from_config({"paths": ["in"], **settings}))
        connector.context.storage("in").context.own_files = with_side_files(map(Path, own_files))
        connector.execute_changes(publisher := Recording(), [Path("in", each).absolute() for each in paths])
        return sorted(key.partition("/in/")[2] for key in publisher.items), publisher.complete

    def test_are_read_once_and_count_as_listed(self, write):
        write("in/a.txt"), write("in/b.txt"), write("in/x/c.txt"), write("in/x/y/d.txt")
        assert self.read("a.txt", "x/c.txt", "x", "gone/e.txt") == (
            ["a.txt", "x/c.txt", "x/y/d.txt"],
            ["a.txt", "gone/e.txt", "x"],
        )

    def test_give_nothing_that_a_whole_pass_leaves_out(self, write):
        paths = ["old/x/a.txt", ".git/b.txt", "c.bak", "out.db-wal", "state/d.txt"]
        for path in paths:
            write(f"in/{path}")
        Path("in/link").symlink_to(write("elsewhere/e.txt").parent)
        filters = {"pathsToSkip": ["in/old"], "excludeFolders": ["[.].*"], "excludes": [".*bak"]}
        own_files = ["in/out.db", "in/state"]
        assert self.read(*paths, "link", "link/e.txt", own_files=own_files, filterOptions=filters)[0] == []

    def test_give_way_to_a_whole_pass_where_ids_may_clash(self, write):
        write("in/a.csv", "k\n1\n"), write("in/b.txt")
        assert self.read("a.csv", fileHandlers={"csv": {}})[1] == self.read("")[1] == "all"
        assert self.read("b.txt", fileHandlers={"csv": {}})[1] == ["b.txt"]
        assert self.read("a.csv", fileHandlers={"csv": {"idsByPath": True}})[1] == ["a.csv"]
