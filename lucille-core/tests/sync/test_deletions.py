"""Nothing is deleted on a doubt."""

import os
import shutil
from pathlib import Path

import pytest

from lucille import Connector, Document
from lucille.builtin import local_storage
from lucille.state.sqlite import SQLiteStore


@pytest.fixture
def filled(job):
    for name in "abcd":
        job.write(f"{name}/1.jsonl", {"id": name})
    job.run()
    return job


def test_half_may_go(filled):
    shutil.rmtree("data/a")
    shutil.rmtree("data/b")
    assert (filled.run().deleted, sorted(filled.engine.texts())) == (2, ["c", "d"])


def test_an_empty_mount_deletes_nothing_and_costs_nothing_once_it_is_back(filled):
    Path("data").rename("away")
    Path("data").mkdir()
    filled.run("failure")
    assert "4 of 4 documents are gone" in filled.result.error
    assert "--allow-deletes" in filled.result.error
    Path("away").replace("data")
    assert (filled.run().unchanged, len(filled.engine.texts())) == (4, 4)


def test_new_documents_do_not_wear_the_guard_down(filled):
    shutil.rmtree("data")
    Path("data").mkdir()
    filled.write("other.jsonl", *({"id": f"n{n}"} for n in range(10)))
    for _ in range(2):
        assert filled.run("failure").deleted == 0
    assert filled.run(allow_deletes=True).deleted == 4


def test_an_unreadable_folder_deletes_nothing(filled, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("/a"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(local_storage.os, "scandir", scandir)
    assert (filled.run("partial").deleted, len(filled.engine.texts())) == (0, 4)


def test_a_connector_that_raises_deletes_nothing(filled):
    class HalfWay(Connector):
        def execute(self, publisher):
            publisher.publish(Document("a"))
            publisher.listing_complete()
            raise OSError("gone")

    filled.connector = {"class": HalfWay, "sync": {"maxDeleteShare": 1}}
    assert (filled.run("failure").deleted, len(filled.engine.texts())) == (0, 4)


def test_files_older_than_a_cutoff_count_as_present(filled):
    filled.connector["filterOptions"] = {"lastModifiedCutoff": "1ns"}
    assert (filled.run().deleted, len(filled.engine.texts())) == (0, 4)


def test_a_file_that_becomes_unreadable_keeps_its_documents(filled):
    Path("data/a/1.jsonl").write_bytes(b"\xff\xff")
    assert (filled.run("partial").deleted, len(filled.engine.texts())) == (0, 4)


def test_a_record_that_loses_its_id_to_a_typo_stays(filled):
    filled.write("a/1.jsonl", '{"id": "a",}')
    for _ in range(2):
        [warning] = filled.run("partial").warnings
        assert ("1.jsonl" in warning, len(filled.engine.texts())) == (True, 4)
    assert filled.run("partial", allow_deletes=True).deleted == 1


def test_a_record_that_was_always_unreadable_holds_nothing_back(filled):
    filled.write("a/1.jsonl", {"id": "a"}, {"id": "z"}, "{broken")
    filled.run("partial")
    filled.write("a/1.jsonl", {"id": "a"}, "{broken")
    assert filled.run("partial").deleted == 1


def test_a_refused_deletion_fails_the_run_and_is_tried_again(filled):
    shutil.rmtree("data/a")
    shutil.rmtree("data/b")
    filled.engine.refuses = {"a"}
    assert filled.run("failure").deleted == 1
    assert 'refused to delete "a": not this one' in filled.result.error
    filled.engine.refuses = set()
    assert (filled.run().deleted, sorted(filled.engine.texts())) == (1, ["c", "d"])


def test_an_id_that_the_index_never_took_need_not_be_deleted(filled):
    filled.engine.refuses = {"e"}
    path = filled.write("e.jsonl", {"id": "e"})
    filled.run("partial")
    path.unlink()
    assert filled.run().deleted == 0


def test_a_failed_document_that_leaves_the_source_cannot_be_replayed(filled):
    Path("bad").touch()
    path = filled.write("e.jsonl", {"id": "e", "text": "bad"})
    filled.run("partial")
    path.unlink()
    filled.run()
    assert filled.letters() == []


def test_a_file_with_a_refused_row_is_not_moved_and_moved_files_are_not_gone(job):
    job.connector["fileOptions"] = {"moveToAfterProcessing": "done"}
    job.write("a.jsonl", {"id": "a"})
    job.write("b.jsonl", {"id": "b"}, {"id": "c"})
    job.engine.refuses = {"c"}
    job.run("partial")
    assert [path.name for path in Path("done").iterdir()] == ["a.jsonl"]
    job.engine.refuses = set()
    job.run()
    assert (job.calls, sorted(job.engine.texts()), list(Path("data").iterdir())) == (["c"], ["a", "b", "c"], [])


def test_rows_that_an_open_quote_swallows_stay(job):
    rest = ["b,2,x", 'c,3,5"', "d,4,x", "e,5,x", "f,6,x"]
    job.write("a.csv", "id,text,size", "a,1,x", *rest)
    job.run()
    job.write("a.csv", "id,text,size", 'a,"1,x', *rest)
    assert (job.run("partial").deleted, len(job.engine.texts())) == (0, 6)


def test_the_documents_of_one_changed_item_are_found_without_a_scan(filled, monkeypatch):
    plans = []

    def explained(store, statement, parameters, real=SQLiteStore.query):
        if "item IN" in statement:
            plans.append(str(real(store, f"EXPLAIN QUERY PLAN {statement}", parameters)))
        return real(store, statement, parameters)

    monkeypatch.setattr(SQLiteStore, "query", explained)
    filled.write("a/1.jsonl", {"id": "a", "text": "new"})
    filled.run()
    assert plans
    assert all("lucille_documents_by_item" in plan for plan in plans)
