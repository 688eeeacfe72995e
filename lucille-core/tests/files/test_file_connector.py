import gzip
import os
import threading
from pathlib import Path

import pytest

from lucille import ConfigError, ConnectorError
from lucille.builtin.connectors.file_connector import FileConnector
from lucille.builtin.file_uris import path_to_uri
from lucille.builtin.local_storage import LocalStorage
from lucille_testing import attach_context, run_config
from lucille_testing.contracts.connector import RecordingPublisher


def names(publisher):
    return sorted(doc["file_path"].removeprefix(f"{Path.cwd().as_uri()}/") for doc in publisher.published)


def test_a_file_document(walk, write, tmp_path):
    os.utime(write("a.txt", "hello"), ns=(0, 1_709_631_000_123_456_789))
    [doc] = walk("a.txt").published
    assert list(doc)[:3] == ["id", "file_path", "file_modification_date"]
    assert doc["file_path"] == f"file://{tmp_path}/a.txt"
    assert doc["file_modification_date"] == "2024-03-05T09:30:00.123456789Z"
    assert (doc["file_size_bytes"], doc["file_content"]) == (5, b"hello")


def test_uris_are_spelt_as_in_java():
    assert path_to_uri("/data/x/../Q1 (draft)/café,v2.txt") == "file:///data/Q1%20(draft)/caf%C3%A9,v2.txt"


def test_odd_names_are_all_read(walk, write):
    for name in (os.fsdecode(b"caf\xe9"), "100%", "%41", "a#b", "a\nb", "a\\b"):
        write(f"d/{name}", os.fsencode(name))
    publisher = walk("d", filterOptions={"excludes": ["none"]})
    assert names(publisher) == ["d/%2541", "d/100%25", "d/a%0Ab", "d/a%23b", "d/a%5Cb", "d/caf%E9"]
    assert b"caf\xe9" in [doc["file_content"] for doc in publisher.published]


def test_links_and_pipes_end_in_a_true_count(walk, write):
    write("d/real.txt", "real")
    for link, target in {"link.txt": "real.txt", "up": "..", "loop": "loop", "broken": "absent", "p": "pipe"}.items():
        Path("d", link).symlink_to(target)
    os.mkfifo("d/pipe")
    Path("root").symlink_to("d")
    publisher = walk("root")
    assert names(publisher) == ["root/link.txt", "root/real.txt"]
    assert [doc["file_content"] for doc in publisher.published] == [b"real", b"real"]
    assert sorted(each.reason.split("/")[-1].split(":")[0] for each in publisher.rejected) == ["broken", "loop"]


def test_a_missing_root_ends_the_run(walk):
    with pytest.raises(ConnectorError, match=r"cannot list file:///.*/absent: No such file"):
        walk("absent")


def test_an_unreadable_folder_is_a_failure_and_the_listing_is_not_complete(walk, write, monkeypatch):
    write("d/a.txt"), write("d/locked/b.txt")
    scandir = os.scandir

    def refusing_scandir(path):  # Permissions do not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing_scandir)
    publisher = walk("d")
    assert names(publisher) == ["d/a.txt"]
    assert publisher.rejected[0].reason.endswith("/d/locked: Permission denied")
    assert not publisher.is_complete
    with pytest.raises(ConnectorError, match="Permission denied"):
        walk("d/locked")


def test_filtered_files_get_no_tombstones(walk, write):
    write("d/a.txt"), write("d/b.txt"), write("d/a.txt.bak"), write("d/old notes/c.txt")
    publisher = walk(
        "d", filterOptions={"includes": [r".*\.txt"], "excludes": ["b.*"], "pathsToSkip": ["d/old notes/"]}
    )
    assert names(publisher) == ["d/a.txt"]
    assert sorted(key.rpartition("/")[2] for key in publisher.kept) == ["a.txt.bak", "b.txt"]
    assert publisher.is_complete


def test_folders_below_a_path_are_excluded_by_name(walk, write):
    write(".d/a.txt"), write(".d/x/.git/b.txt"), write(".d/old notes/c.txt"), write(".d/x/old notes")
    publisher = walk(".d", filterOptions={"excludeFolders": ["[.].*", "old notes"]})
    assert names(publisher) == [".d/a.txt", ".d/x/old%20notes"]


def test_a_cutoff_drops_old_files_but_keeps_their_documents(walk, write):
    write("d/new.txt")
    os.utime(old := write("d/old.txt"), (0, 0))
    publisher = walk("d", filterOptions={"lastModifiedCutoff": "1h"})
    assert (names(publisher), publisher.kept, publisher.is_complete) == (["d/new.txt"], [old.as_uri()], True)


@pytest.mark.parametrize("folder", ["My Documents", "C#", "C?", "Q1%20plan", "100%", "notes:/2024", "a\\b"])
def test_a_path_that_exists_as_typed_is_that_path(walk, write, folder):
    write(f"{folder}/a.txt", "right"), write("C/a.txt", "wrong"), write("Q1 plan/a.txt", "wrong")
    assert [doc["file_content"] for doc in walk(folder).published] == [b"right"]


def test_another_path_is_decoded_as_in_java_but_never_cut(walk, write, tmp_path):
    write("Q1 plan/a.txt"), write("C/a.txt")
    for path in ("Q1%20plan", f"file://{tmp_path}/Q1%20plan", f"file:{tmp_path}/Q1 plan"):
        assert names(walk(path)) == ["Q1%20plan/a.txt"]
    for path in ("C#", f"file://{tmp_path}/C#"):
        with pytest.raises(ConnectorError, match="C%23: No such file"):
            walk(path)


def test_extensions_match_in_any_case(walk, write):
    write("d/DATA.CSV", "k\n1\n"), write("d/x.JSONL", '{"id": "j"}')
    assert sorted(walk("d", fileHandlers={"csv": {}, "json": {}}, docIdPrefix="no").ids) == ["DATA.CSV-1", "j"]


def test_a_failed_file_keeps_its_records_and_the_walk_goes_on(walk, write):
    bad, _ = write("bad.csv", 'k\n1\n"open\n'), write("good.csv", "k\n1\n")
    publisher = walk("bad.csv", "good.csv", fileHandlers={"csv": {}})
    assert publisher.ids == ["bad.csv-1", "good.csv-1"]
    assert publisher.rejected[0].reason.startswith(f"cannot read {bad.as_uri()}: a quote in the row on line 3")
    assert publisher.kept == [bad.as_uri()]


def test_content_has_a_limit(walk, write):
    write("big", "x" * 101)
    Path("link").symlink_to("big")
    publisher = walk("big", "link", fileOptions={"maxContentBytes": 100})
    assert ["maxContentBytes" in each.reason for each in publisher.rejected] == [True, True]


def test_a_file_that_would_not_fit_in_memory_fails_alone(walk, write, monkeypatch):
    monkeypatch.setattr("lucille.builtin.connectors.file_document.memory_limit_bytes", lambda: 9 * 2**20)
    fits = os.urandom(3 * 2**20)
    write("fits", fits), write("big", fits + b"x"), write("big.gz", gzip.compress(bytes(4 * 2**20)))
    publisher = walk("big", "big.gz", "fits", fileOptions={"handleCompressedFiles": True})
    assert [doc["file_content"] for doc in publisher.published] == [fits]
    assert ["too large to load within the limit of" in each.reason for each in publisher.rejected] == [True, True]


def test_only_what_changed_is_read(walk, write):
    edited, _ = write("d/edited.txt", "old"), write("d/same.txt")
    Path("d/link.txt").symlink_to("edited.txt")
    known, before = walk("d").versions, edited.stat()
    assert walk("d", known=known).published == []
    while edited.stat().st_ctime_ns == before.st_ctime_ns:
        edited.write_text("new")
        os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert names(walk("d", known=known)) == ["d/edited.txt", "d/link.txt"]


def test_other_reading_settings_make_a_file_changed(walk, write):
    write("a.csv", "k\n1\n")
    known = walk("a.csv", fileHandlers={"csv": {}}).versions
    assert walk("a.csv", known=known, fileHandlers={"csv": {}}).ids == []
    assert walk("a.csv", known=known, fileHandlers={"csv": {"idField": "k"}}).ids == ["1"]


MOVES = {"moveToAfterProcessing": "in/done", "moveToErrorFolder": "errors/new"}


def test_nothing_moves_before_it_is_confirmed(walk, write):
    path, _ = write("in/a.txt"), write("in/done/earlier.txt")
    publisher = walk("in", fileOptions=MOVES)
    assert (names(publisher), path.exists(), publisher.is_complete) == (["in/a.txt"], True, False)


def test_a_run_moves_each_file_by_its_outcome(write):
    write("in/x/a.txt", "x"), write("in/y/a.txt", "y"), write("in/ragged.csv", "a,b\n1\n"), write("in/bin.txt", b"\xff")
    connector = {"class": "FileConnector", "pipeline": "p", "paths": ["in"], "fileHandlers": {"csv": {}}}
    pipeline = {"name": "p", "stages": [{"class": "FetchFileContent"}, {"class": "DecodeText"}]}
    history = run_config({"connectors": [{**connector, "fileOptions": MOVES}], "pipelines": [pipeline]})
    assert sorted(doc["text"] for doc in history.indexed) == ["x", "y"]
    assert sorted(str(path) for path in Path().glob("[ie]*/**/*.*")) == [
        "errors/new/bin.txt",
        "errors/new/ragged.csv",
        "in/done/a (2).txt",
        "in/done/a.txt",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"paths": ["s3://my files"]}, "write %20"),
        ({"paths": ["file://data/x"]}, 'names the host "data"'),
        ({"paths": ["ftp://host/x"]}, "no storage serves ftp"),
        ({"paths": ["classpath:x"]}, "cannot be on the class path"),
        ({"paths": ["a", "b"], "fileOptions": {"moveToErrorFolder": "e"}}, "more than one path"),
        ({"fileOptions": {"moveToAfterProcessing": "./d/"}}, "cannot be the folder that is read"),
        ({"filterOptions": {"includes": ["*.txt"]}}, "cannot use the regex"),
        ({"filterOptions": {"lastModifiedCutoff": "soon"}}, "must be a duration"),
        ({"filterOptions": {"publishMode": "partial"}}, "publishMode"),
        ({"filterOptions": {"publishMode": "INCREMENTAL"}}, "needs a block `state"),
        ({"filterOptions": {"sendTombstones": "true"}, "state": {}}, "sendTombstones"),
        ({"state": {"runsBeforeExpiration": 0}}, "runsBeforeExpiration"),
        ({"fileHandlers": {"txt": {}, "csv": {"idFeld": "a"}}}, r'(?s)needs a "class".*Did you mean "idField"'),
    ],
)
def test_bad_settings_are_refused_before_the_run(settings, message):
    with pytest.raises(ConfigError, match=message):
        attach_context(FileConnector.from_config({"paths": ["d"], **settings}))


class TestOverlappedDownloads:
    @pytest.fixture(autouse=True)
    def opened(self, monkeypatch, write):
        for number in range(12):
            write(f"d/{number:02}.csv", f"k\n{number}\n")
        monkeypatch.setattr(LocalStorage, "changes_in_place", False)
        opened, list_files, open_file = [], LocalStorage.list_files, LocalStorage.open
        monkeypatch.setattr(LocalStorage, "concurrent_reads", 4)
        monkeypatch.setattr(LocalStorage, "list_files", lambda *given: sorted(list_files(*given), key=lambda f: f.uri))
        monkeypatch.setattr(LocalStorage, "open", lambda self, uri: opened.append(uri) or open_file(self, uri))
        return opened

    def test_run_side_by_side_and_publish_in_order(self, walk, monkeypatch):
        together, open_file = threading.Barrier(4, timeout=30), LocalStorage.open
        monkeypatch.setattr(LocalStorage, "open", lambda self, uri: (together.wait(), open_file(self, uri))[1])
        assert walk("d", fileHandlers={"csv": {"idField": "k"}}).ids == [str(number) for number in range(12)]

    def test_leave_out_what_is_unchanged_or_not_needed(self, walk, write, opened):
        known = walk("d").versions
        changed = write("d/05.csv", "k\nchanged\n")
        opened.clear()
        walk("d", known=known)
        walk("d", fileOptions={"getFileContent": False})
        assert opened == [changed.as_uri()]

    def test_one_that_fails_costs_one_file(self, walk):
        Path("d/03.link").symlink_to("absent")
        publisher = walk("d")
        assert (len(publisher.published), len(publisher.rejected)) == (12, 1)

    def test_stop_when_publishing_raises(self):
        class Refusing(RecordingPublisher):
            def publish(self, doc):
                super().publish(doc)
                raise RuntimeError("full")

        attach_context(connector := FileConnector(paths=["d"]))
        with pytest.raises(RuntimeError, match="full"):
            connector.execute(publisher := Refusing())
        assert (len(publisher.published), publisher.is_complete) == (1, False)
