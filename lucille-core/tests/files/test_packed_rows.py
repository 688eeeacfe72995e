"""Rows that are parsed in the lanes must be just those that the connector's own parser gives."""

import io
import json
import random

import pytest

from lucille import Document, Packed
from lucille.builtin.file_handlers import text
from lucille.builtin.file_handlers.csv.handler import CSVFileHandler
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
    "é\0",
]


def random_table(chance, separator):
    def row(number):
        if chance.random() < 0.01:
            return chance.choice(["", ",,", "  ", "short"])
        cells = [f"k{number}", f"v{number}", chance.choice(["plain", '"quoted, too"'])]
        if chance.random() < 0.1:
            cells[chance.randrange(3)] = chance.choice(CELLS)
        return ",".join(cells)

    return "\n".join(["a,b,c", *map(row, range(300))]).replace(",", separator) + chance.choice(["", "\n"])


@pytest.mark.parametrize("seed", range(60))
def test_packing_changes_nothing(seed, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 120)
    chance = random.Random(seed)
    separator = chance.choice(",;\t|^")
    ids = chance.choice([{}, {"id_field": "a"}, {"id_field": "b", "doc_id_prefix": "p"}, {"id_field": "c"}])
    handler = attach_context(
        CSVFileHandler(separator_char=separator, header_line=1, ignored_terms=chance.choice([[], [""]]), **ids)
    )
    table = random_table(chance, separator).encode()

    expected = [getattr(each, "fields", each) for each in handler.read(io.BytesIO(table), "t.csv")]
    found, packed = [], 0
    for each in handler.read_packed(io.BytesIO(table), "t.csv"):
        if isinstance(each, Packed):
            found += (records := each.unpack(each.records))
            assert all(one["id"] == own for one, own in zip(records, each.ids, strict=True) if isinstance(one, dict))
            packed += len(records)
        else:
            found.append(each.fields if isinstance(each, Document) else each)
    assert found == expected
    assert packed > 50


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
