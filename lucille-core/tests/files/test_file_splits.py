"""Records that the lanes read must be just those that the connector's own parser gives."""

import gc
import io
import json
import pickle
import random
import sys

import pytest

from lucille import LucilleError, SourceChanged, Split
from lucille.builtin.file_handlers import cutting, text
from lucille.builtin.file_handlers.csv.handler import CSVFileHandler
from lucille.builtin.file_handlers.json_handler import JsonFileHandler
from lucille_testing import attach_context

CELLS = [
    '"a,b"',
    '"say ""hi"""',
    '""',
    "",
    " x",
    '5" disk',
    '"two\nlines"',
    '"open,""\n"',
    '"a"b',
    '"\n"',
    "a,b",
    '"a\nb"c,"d',
    'size 5"',
    '"three\n\nlines, ""quoted""\n"',
    '"' + "long\n" * 40 + '"',
    "\ufeff",
    "é\0",
]


def random_table(chance, separator):
    def row(number):
        if chance.random() < 0.01:
            return chance.choice(["", ",,", "  ", "short"])
        cells = [f"k{number}", f"v{number}", chance.choice(["plain", '"quoted, too"'])]
        while chance.random() < 0.15:
            cells[chance.randrange(3)] = chance.choice(CELLS)
        return ",".join(cells)

    return "\n".join(["a,b,c", *map(row, range(300))]).replace(",", separator) + chance.choice(["", "\n"])


def random_lines(chance):
    odd = ["", "  ", "[1]", '{"id": "x"} {"id": "y"}', '{"id": ', '{"no": "id"}', '{"id": "z", "k": 1, "k": 2}']
    lines = [chance.choice(odd) if n and chance.random() < 0.1 else json.dumps({"id": f"é{n}"}) for n in range(300)]
    return "\n".join(lines) + chance.choice(["", "\n"])


@pytest.fixture
def small_splits(monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 120)
    monkeypatch.setattr(cutting, "PART_RECORDS", 9)
    monkeypatch.setattr(cutting, "PART_BYTES", 300)
    monkeypatch.setattr(cutting, "STRETCH_BYTES", 1000)


def records_of(found, handler):
    """The records in order, and then the error if there is one, with how many of them splits gave."""
    records, in_splits = [], 0
    try:
        for each in found:
            if isinstance(each, Split):
                records += (own := list(pickle.loads(pickle.dumps(each)).read(handler.context)))
                in_splits += len(own)
            else:
                records.append(each)
    except LucilleError as error:
        records.append(str(error))
    return [getattr(each, "fields", each) for each in records], in_splits


def compare(handler, content, chance, path):
    encoding = chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    data = content.replace("\n", chance.choice(["\n", "\n", "\r\n", "\r"])).encode(encoding)
    path.write_bytes(data)
    expected, _ = records_of(handler.read(io.BytesIO(data), "t"), handler)
    with path.open("rb") if chance.random() < 0.7 else io.BytesIO(data) as stream:
        found, in_splits = records_of(handler.read_splits(stream, "t"), handler)
    assert found == expected
    assert in_splits > 50


@pytest.mark.parametrize("seed", range(150))
def test_splitting_a_table_changes_nothing(seed, small_splits, tmp_path):
    chance = random.Random(seed)
    separator = chance.choice(",;\t|^")
    ids = [{}, {"id_field": "a"}, {"id_field": "b", "doc_id_prefix": "p"}, {"id_fields": ["c", "a"]}]
    settings = chance.choice([*ids, {"id_field": "a", "doc_id_format": "<%s>"}, {"interpret_quotes": False}])
    handler = CSVFileHandler(
        separator_char=separator, header_line=1, ignored_terms=chance.choice([[], [""]]), **settings
    )
    compare(attach_context(handler), random_table(chance, separator), chance, tmp_path / "t")


@pytest.mark.parametrize("seed", range(30))
def test_splitting_json_lines_changes_nothing(seed, small_splits, tmp_path):
    chance = random.Random(seed)
    handler = JsonFileHandler(**chance.choice([{}, {"doc_id_prefix": "p"}, {"blacklist": ["k"]}]))
    compare(attach_context(handler), random_lines(chance), chance, tmp_path / "t")


@pytest.mark.parametrize(
    ("handler", "header", "row"), [(CSVFileHandler(), "id,n\n", "a,1\n"), (JsonFileHandler(), "", '{"id": "a"}\n')]
)
class TestEitherFormat:
    def test_the_records_before_bytes_that_are_no_text_are_read(self, small_splits, handler, header, row):
        data = (header + row * 200).encode() + b"\xff\n"
        found, _ = records_of(attach_context(handler).read_splits(io.BytesIO(data), "t"), handler)
        assert "it is not utf-8 text" in found.pop()
        assert len(found) >= 200 - 120 // len(row)

    def test_a_split_of_a_file_is_small_and_notices_a_change(self, tmp_path, handler, header, row):
        (path := tmp_path / "t").write_text(header + row * 100_000)
        with path.open("rb") as stream:
            found = attach_context(handler).read_splits(stream, "t")
            split = [each for each in found if isinstance(each, Split)][2]
        assert len(pickle.dumps(split)) < 2000 < split.size
        with path.open("a") as grown:
            grown.write(row)
        assert len(list(split.read(handler.context))) == split.size // len(row)
        path.write_text(header + row.replace("a", "b") * 100_000)
        with pytest.raises(SourceChanged, match="t changed while it was read"):
            list(split.read(handler.context))

    @pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a split carries its bytes")
    def test_a_split_outlives_its_file_and_then_lets_it_go(self, tmp_path, handler, header, row):
        (path := tmp_path / "t").write_text(header + row * 100_000)
        with path.open("rb") as stream:
            split = [each for each in attach_context(handler).read_splits(stream, "t") if isinstance(each, Split)][2]
        copy = pickle.loads(pickle.dumps(split))
        path.unlink()
        path.write_text("another file")
        assert len(list(copy.read(handler.context))) == split.size // len(row)
        del split
        gc.collect()
        with pytest.raises(FileNotFoundError):
            list(copy.read(handler.context))

    def test_a_subclass_still_sees_each_record(self, handler, header, row):
        class Marking(type(handler)):
            def read(self, stream, source):
                for doc in super().read(stream, source):
                    doc["seen"] = True
                    yield doc

        stream = io.BytesIO((header + row * 40_000).encode())
        assert [doc["seen"] for doc in attach_context(Marking()).read_splits(stream, "t")] == [True] * 40_000


def test_a_long_file_keeps_its_order_its_counts_and_its_dead_letters(project):
    rows = [f'k{number % 9000},"row, {number}"' for number in range(20_000)]
    rows[15_000] = "bad,1,2"
    project.write("a.csv", "\n".join(["id,text", *rows]))
    project.write(
        "lucille.conf",
        """
        connectors: [{class: CSVConnector, path: a.csv, idField: id, pipeline: main}]
        pipelines: [{name: main, stages: []}]
        indexer.type: JSONL, jsonl.path: out.jsonl, worker.threads: 3
        """,
    )
    assert project.lucille("run", "--report", "report.json").returncode == 3
    assert (project.report()["published"], project.report()["failed"]) == (20_000, 1)
    last = {doc["id"]: (doc["text"], doc["csvLineNumber"]) for doc in project.indexed()}
    assert last == {f"k{n % 9000}": (f"row, {n}", n + 1) for n in range(20_000) if n != 15_000}
    [letter] = project.failures()
    assert json.dumps(letter).count("a.csv, line 15002: it has 3 cells") == 1


def test_a_split_of_wide_rows_has_few_of_them():
    data = (",".join(f"c{number}" for number in range(2000)) + "\n" + ("x" + "," * 1999 + "\n") * 600).encode()
    splits = [
        each for each in attach_context(CSVFileHandler()).read_splits(io.BytesIO(data), "t") if isinstance(each, Split)
    ]
    assert 0 < max(each.part.records for each in splits) < 40


@pytest.mark.parametrize("rows", [3_000, 30_000], ids=["whole", "in ranges"])
def test_a_file_that_is_deleted_during_the_run_is_read_whole_and_its_dead_letter_keeps_its_record(project, rows):
    project.write("in/a.csv", "id,text\n" + "".join(f"k{number},text number {number}\n" for number in range(rows)))
    project.write(
        "parts.py",
        f"""
        from pathlib import Path
        from lucille import Stage

        class Delete(Stage):
            def process_document(self, doc):
                Path("in/a.csv").unlink(missing_ok=True)
                if doc.id == "k{rows - 100}":
                    raise ValueError("no")
        """,
    )
    project.write(
        "lucille.conf",
        """
        connectors: [{class: FileConnector, paths: [in], fileHandlers.csv.idField: id, pipeline: main}]
        pipelines: [{name: main, stages: [{class: parts.Delete}]}]
        indexer.type: JSONL, jsonl.path: out.jsonl, worker.threads: 2
        """,
    )
    assert project.lucille("run").returncode == 3
    assert len(project.indexed()) == rows - 1
    assert [letter["document"]["text"] for letter in project.failures()] == [f"text number {rows - 100}"]
