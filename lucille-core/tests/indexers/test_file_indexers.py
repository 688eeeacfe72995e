import csv
import json
import math
import os
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import pytest

from lucille import ConfigError, Delete, DeleteByField, Document, IndexerError, Upsert
from lucille.builtin.indexers.csv_indexer import CSVIndexer
from lucille.builtin.indexers.jsonl_indexer import JSONLIndexer
from lucille.builtin.indexers.nop_indexer import NopIndexer
from lucille_testing import attach_context
from lucille_testing.contracts import IndexerContract


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "out"


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def play(log):
    """What a reader that follows the documented rules is left with."""
    documents = {}
    for record in log:
        match record.get("___deleted"):
            case True:
                documents.pop(record["id"], None)
            case dict(match):
                documents = {key: doc for key, doc in documents.items() if not match.items() <= doc.items()}
            case _:
                documents[record["id"]] = record
    return documents.values()


class TestJSONLContract(IndexerContract):
    refused_fields = {"title": object()}

    @pytest.fixture
    def indexer(self, path):
        return JSONLIndexer(path=str(path))

    def read_back(self, indexer):
        return play(lines(f"{indexer.path}.partial"))


class TestCSVContract(IndexerContract):
    refused_fields = {"title": object()}

    @pytest.fixture
    def indexer(self, path):
        return CSVIndexer(path=str(path), columns=["id", "title", "shelf", "___deleted"])

    def read_back(self, indexer):
        with Path(f"{indexer.path}.partial").open(newline="", encoding="utf-8") as file:
            return play({**row, "___deleted": json.loads(row["___deleted"] or "null")} for row in csv.DictReader(file))


def test_nop_accepts_every_kind_of_operation(write):
    assert write(NopIndexer(), [{"id": "a", "odd": object()}, Delete(None, "b", Document("b"))]) == []


def test_jsonl_spells_values_children_and_indexes(write, path):
    body = {"id": "a", "raw": b"hi", "at": datetime(2024, 3, 9, tzinfo=UTC), "nan": math.nan}
    write(
        JSONLIndexer(path=str(path)),
        [Upsert("books", "a", body, Document("a"), [{"id": "c"}]), Delete("books", "b", Document("x"))],
        [DeleteByField(None, "shelf", "b2", Document("x"))],
    )
    spelt = {"id": "a", "raw": "aGk=", "at": "2024-03-09T00:00:00Z", "nan": "NaN"}
    assert lines(path) == [
        {**spelt, "___children": [{"id": "c"}], "___index": "books"},
        {"id": "b", "___deleted": True, "___index": "books"},
        {"___deleted": {"shelf": "b2"}},
    ]


def test_a_run_starts_afresh_and_a_replay_adds(write, path):
    write(JSONLIndexer(path=str(path)), [{"id": "old"}])
    write(JSONLIndexer(path=str(path)), [{"id": "a"}])
    write(JSONLIndexer(path=str(path)), [{"id": "b"}], appending=True)
    assert lines(path) == [{"id": "a"}, {"id": "b"}]


def test_only_a_run_that_finishes_replaces_the_file(write, path):
    write(JSONLIndexer(path=str(path)), [{"id": "old"}])
    write(JSONLIndexer(path=str(path)), finishes=False)
    assert list(path.parent.iterdir()) == [path]
    write(JSONLIndexer(path=str(path)), [{"id": "half"}], finishes=False)
    assert (lines(path), lines(f"{path}.partial")) == ([{"id": "old"}], [{"id": "half"}])
    write(JSONLIndexer(path=str(path)))
    assert (lines(path), list(path.parent.iterdir())) == ([], [path])


@pytest.mark.parametrize("append", [False, True])
def test_a_new_file_is_private_and_an_old_one_keeps_its_permissions_and_links(write, path, append):
    write(JSONLIndexer(path=str(path), append=append), [{"id": "a"}])
    assert path.stat().st_mode & 0o777 == 0o600
    group = 4321 if os.geteuid() == 0 else max([os.getegid(), *os.getgroups()])
    os.chown(path, -1, group)
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    write(JSONLIndexer(path=str(link), append=append), [{"id": "b"}])
    assert (path.stat().st_mode & 0o777, path.stat().st_gid, lines(path)[-1]) == (0o640, group, {"id": "b"})


def test_two_writers_of_one_file_never_mix(write, path):
    attach_context(first := JSONLIndexer(path=str(path)))
    first.prepare()
    write(JSONLIndexer(path=str(path)), [{"id": "second"}])
    first.send_to_index([Upsert(None, "first", {"id": "first"}, Document("first"))])
    with pytest.raises(IndexerError, match="another run"):
        first.finish()
    first.stop()
    assert lines(path) == [{"id": "second"}]


def test_a_pipe_is_written_to_and_not_replaced(write, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(JSONLIndexer(path=str(pipe)), [{"id": "a"}])
        assert (reader.read(), pipe.is_fifo()) == (b'{"id":"a"}\n', True)


def test_a_file_that_starts_afresh_is_a_new_index_to_sync(path):
    assert JSONLIndexer(path=str(path)).identity() != JSONLIndexer(path=str(path)).identity()
    assert JSONLIndexer(path=str(path), append=True).identity() is None


def test_nothing_is_touched_before_prepare(tmp_path):
    (path := tmp_path / "out").write_text("kept")
    attach_context(indexer := JSONLIndexer(path=str(path)))
    indexer.start()
    indexer.validate_connection()
    indexer.stop()
    assert path.read_text() == "kept"


def test_appending_closes_an_open_line_and_repeats_no_header(write, path):
    write(CSVIndexer(path=str(path), columns=["id"], append=True), [{"id": "a"}])
    path.write_text(path.read_text().rstrip())
    write(CSVIndexer(path=str(path), columns=["id"], append=True), [{"id": "b"}])
    assert path.read_text() == '"id"\n"a"\n"b"\n'


def test_a_path_that_cannot_be_written_ends_the_run(write, tmp_path):
    with pytest.raises(IndexerError, match=r"cannot write .*: Is a directory") as raised:
        write(JSONLIndexer(path=str(tmp_path)))
    assert raised.value.fatal


def test_a_write_that_does_not_fit_leaves_no_part_behind(path):
    script = f"""
import resource
from lucille import Document, Upsert
from lucille.builtin.indexers.jsonl_indexer import JSONLIndexer
indexer = JSONLIndexer(path={str(path)!r}, append=True)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
for text in "a", "b" * 200:
    indexer.send_to_index([Upsert(None, text, {{"id": text}}, Document(text))])
"""
    result = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert "File too large" in result.stderr
    assert lines(path) == [{"id": "a"}]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (None, ""),
        ("", '""'),
        ("cut \ud83c", '"cut \ufffd"'),
        ('say "a"\nb', '"say ""a""\nb"'),
        (212, '"212"'),
        (1e7, '"1.0E7"'),
        (True, '"true"'),
        (b"hi", '"aGk="'),
        (datetime(2024, 3, 9, tzinfo=UTC), '"2024-03-09T00:00:00Z"'),
        (["x", None, 1], '"[x, null, 1]"'),
        ([], '"[]"'),
        ({"a": [1]}, '"{""a"":[1]}"'),
        (-5, '"-5"'),
        (-math.inf, '"\'-Infinity"'),
        *((number, f'"{number}"') for number in ("-5", "+1.5e3", "-.5", "-1,234.50")),
        *((text, f'"\'{text}"') for text in ("=1+1", "+A1", "-2+3", "@SUM(A1)", "\t1", "\r1", "  =1", "＝1", "-5\n=1")),
    ],
)
def test_csv_cells(write, path, value, cell):
    write(CSVIndexer(path=str(path), columns=["v", "absent"], include_header=False), [{"id": "a", "v": value}])
    assert path.read_bytes().decode() == f"{cell},\n"


@pytest.mark.parametrize(("escape", "expected"), [(True, '"\'=v"\n"\'=1"\n'), (False, '"=v"\n"=1"\n')])
def test_formulas_are_neutralised_in_the_header_too_unless_turned_off(write, path, escape, expected):
    write(CSVIndexer(path=str(path), columns=["=v"], escape_formulas=escape), [{"id": "a", "=v": "=1"}])
    assert path.read_text() == expected


def test_a_csv_deletion_is_the_filtered_row_of_its_document(write, path):
    indexer = CSVIndexer(path=str(path), columns=["id", "gone", "secret"], include_header=False)
    deletion = Delete(None, "override", Document("a", gone=True, secret="s"))
    write(indexer, [deletion], config={"indexer": {"blacklist": ["secret"]}})
    assert path.read_text() == '"override","true",\n'


def test_csv_refuses_an_index_override(path):
    with pytest.raises(ConfigError, match="indexOverrideField"):
        attach_context(CSVIndexer(path=str(path), columns=["id"]), {"indexer": {"indexOverrideField": "shelf"}})


def test_a_subclass_that_overrides_sending_gets_whole_documents_from_lane_processes(project):
    project.write(
        "mine.py",
        """
        from lucille.builtin.indexers.jsonl_indexer import JSONLIndexer

        class Mine(JSONLIndexer):
            def send_to_index(self, operations):
                assert all(operation.body["shelf"] == "a" for operation in operations)
                return super().send_to_index(operations)
        """,
    )
    project.configure("{class: SetStaticValues, staticValues.shelf: a}", "indexer.class: mine.Mine")
    assert project.lucille("run").returncode == 0
    assert [doc["shelf"] for doc in project.indexed()] == ["a"] * 10


def test_a_large_record_is_written_whole_and_without_a_copy(path):
    indexer, size = attach_context(JSONLIndexer(path=str(path))), 20 * 2**20
    upserts = [
        Upsert(id=name, index=None, document=Document(name), body={"text": "x" * n})
        for name, n in [("a", size), ("b", 1)]
    ]
    upserts[0].rendered = indexer.render(upserts[0])
    tracemalloc.start()
    try:
        assert indexer.send_to_index(upserts) == []
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    indexer.finish()
    assert peak < size / 2
    assert [len(line["text"]) for line in lines(path)] == [size, 1]
