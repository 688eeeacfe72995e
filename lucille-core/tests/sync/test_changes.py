"""Only changes cost work."""

import os
from pathlib import Path

import pytest

from lucille import ConfigError, Connector, Document, Stage, setting


def rows(count, **edits):
    return ["id,text", *(f"r{n},{edits.get(f'r{n}', 'same')}" for n in range(count))]


def test_a_file_is_cut_emptied_and_deleted(job):
    job.cut_into_paragraphs()
    for paragraphs, deleted in [(10, 0), (3, 7), (0, 3)]:
        path = job.write("a.txt", *(f"part {n}\n" for n in range(paragraphs)))
        assert (job.run().deleted, len(job.engine.texts())) == (deleted, paragraphs)
    path.unlink()
    assert (job.run().deleted, job.engine.texts()) == (0, {})


def test_the_old_version_stays_while_the_new_one_fails(job):
    job.cut_into_paragraphs()
    job.write("a.txt", "one\n", "two")
    job.run()
    job.write("a.txt", "bad")
    Path("bad").touch()
    for _ in range(2):
        assert job.run("partial").failed == 1
        assert sorted(job.engine.texts().values()) == ["one", "two"]
    Path("bad").unlink()
    job.run()
    assert (list(job.engine.texts().values()), job.letters()) == (["bad"], [])


def test_a_touched_file_costs_no_stage_call(job):
    path = job.write("a.txt", "text")
    job.run()
    os.utime(path, (1, 1))
    assert (job.run().unchanged, job.calls) == (1, [])


def test_one_edited_row_costs_one(job):
    job.write("a.csv", *rows(3000))
    job.run()
    job.write("a.csv", *rows(3000, r2500="new"))
    assert (job.run().unchanged, job.calls) == (2999, ["r2500"])
    assert (job.run().unchanged, job.calls) == (3000, [])


def test_rows_that_leave_a_long_file_are_deleted(job):
    for name, count in [("a.csv", 2500), ("b.csv", 1200)]:
        job.write(name, "id,text", *(f"{name}{n},x" for n in range(count)))
    job.run()
    for name, count in [("a.csv", 2000), ("b.csv", 1001)]:
        job.write(name, "id,text", *(f"{name}{n},x" for n in range(count)))
    assert (job.run().deleted, len(job.engine.texts())) == (699, 3001)


def test_a_file_replaced_by_an_older_one_of_the_same_size_is_noticed(job):
    path = job.write("a.csv", *rows(1))
    before = path.stat()
    job.run()
    job.write("a.csv", *rows(1, r0="diff"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    job.run()
    assert job.engine.texts() == {"r0": "diff"}


def test_a_recreated_index_is_refilled(job):
    job.write("a.csv", *rows(2))
    job.run()
    job.engine.alias = job.engine.create()
    job.run()
    assert len(job.engine.texts()) == 2


def test_an_index_that_the_first_write_creates_is_not_taken_for_a_new_one(job, monkeypatch):
    indexer = job.config().indexer.cls
    monkeypatch.setattr(indexer, "identity", lambda self: self.engine.alias if self.engine.texts() else None)
    job.write("a.csv", *rows(2))
    job.run()
    assert job.run().unchanged == 2
    job.engine.alias = job.engine.create()
    assert job.run().succeeded == 2


def test_full_processes_everything_once(job):
    job.write("a.csv", *rows(2))
    job.run()
    assert (job.run(full=True).published, job.run().published) == (2, 0)


class Tunable(Stage):
    word: str = ""
    api_key: str = ""
    timeout: int = setting(1, tuning=True)

    def process_document(self, doc):
        pass


@pytest.mark.parametrize(
    ("change", "published"),
    [({"word": "b"}, 1), ({"timeout": 5}, 0), ({"name": "other"}, 0), ({"apiKey": "second-secret"}, 0)],
)
def test_only_settings_that_shape_documents_count(job, change, published):
    job.stages = [{"class": Tunable, "word": "a", "apiKey": "first-secret"}]
    job.write("a.csv", *rows(1))
    job.run()
    job.stages[0].update(change)
    assert job.run().published == published
    assert not any(b"-secret" in path.read_bytes() for path in Path(".lucille").iterdir())


def test_a_changed_dictionary_counts(job):
    job.stages = [{"class": "DictionaryLookup", "source": ["text"], "dest": ["found"], "dictPath": "words.txt"}]
    job.write("a.csv", *rows(1))
    for words, published in [("same", 1), ("same", 0), ("other", 1)]:
        Path("words.txt").write_text(words)
        assert job.run().published == published


def test_a_record_that_moves_is_neither_deleted_nor_warned_of(job):
    job.write("a.jsonl", {"id": "x", "text": "t"})
    job.run()
    Path("data/a.jsonl").rename("data/b.jsonl")
    moved = job.run()
    assert (moved.deleted, moved.warnings, job.engine.texts()) == (0, [], {"x": "t"})
    assert job.run().published == 0


def test_documents_that_share_an_id_are_never_skipped(job):
    job.write("a.jsonl", {"id": "x", "text": "first"}, {"id": "y"}, {"id": "x", "text": "last"})
    for _ in range(3):
        [warning] = job.run().warnings
        assert warning.startswith("2 documents share an id")
        assert (job.calls.count("x"), job.engine.texts()["x"]) == (2, "last")


def test_an_output_that_another_connector_claims_stays(job):
    job.more_connectors = [{**job.connector, "paths": ["data/two"]}]
    job.connector = {**job.connector, "paths": ["data/one"]}
    job.write("one/a.jsonl", {"id": "x", "text": "one"})
    job.write("two/a.jsonl", {"id": "x", "text": "two"}, {"id": "y"})
    job.run()
    job.write("two/a.jsonl", {"id": "y"})
    job.run()
    assert job.engine.texts() == {"x": "one", "y": None}


@pytest.mark.parametrize(
    "doc_id", ["é" * 5000, "a\0b", "half \ud800", "'); --"], ids=["long", "NUL", "surrogate", "SQL"]
)
def test_odd_ids_are_skipped_and_deleted_like_any(job, doc_id):
    class Two(Connector):
        ids: list[object]

        def execute(self, publisher):
            for each in self.ids:
                with publisher.item(each, "1"):
                    publisher.publish(Document(each))
            publisher.listing_complete()

    job.connector = {"class": Two, "ids": [doc_id, doc_id + "!"], "sync": {}}
    job.run()
    job.connector["ids"].pop()
    assert (job.run().unchanged, list(job.engine.texts())) == (1, [doc_id.replace("\ud800", "\ufffdd800")])


def test_collapsed_documents_follow_all_their_files(job):
    job.connector |= {"collapse": True, "paths": ["data/a.jsonl", "data/b.jsonl"]}
    job.write("a.jsonl", {"id": "x", "text": "a"})
    for text in ("b", "c"):
        job.write("b.jsonl", {"id": "x", "text": text})
        job.run()
        assert job.engine.texts() == {"x": ["a", text]}
    assert job.run().unchanged == 1


def test_a_replay_is_known_to_the_ledger(job):
    job.write("a.jsonl", {"id": "x", "text": "bad"}, {"id": "y"}, "{broken")
    Path("bad").touch()
    job.run("partial")
    Path("bad").unlink()
    assert job.replay().succeeded == 1
    assert len(job.letters()) == 1
    job.write("a.jsonl", {"id": "x", "text": "bad"}, {"id": "y"})
    assert job.run().unchanged == 2
    job.write("a.jsonl", {"id": "y"})
    job.run()
    assert list(job.engine.texts()) == ["y"]


def test_validation_refuses_what_sync_cannot_follow(job):
    job.indexing = {"class": "engines.WriteOnly"}
    with pytest.raises(ConfigError, match="needs an indexer that can delete"):
        job.config()
    job.indexing = {"deleteByFieldField": "a", "deleteByFieldValue": "b"}
    with pytest.raises(ConfigError, match=r"Remove indexer\.deleteByFieldField"):
        job.config()


def test_an_unchanged_document_still_wins_over_a_new_one_that_comes_before_it(job):
    job.connector["paths"] = ["data/a.jsonl", "data/b.jsonl"]
    job.write("a.jsonl")
    job.write("b.jsonl", {"id": "x", "text": "later"})
    job.run()
    job.write("a.jsonl", {"id": "x", "text": "earlier"})
    job.run()
    assert job.engine.texts() == {"x": "later"}


def test_a_field_that_is_named_like_a_secret_counts(job):
    job.write("a.csv", "id,token", "a,1")
    for name in ("old_name", "new_name"):
        job.stages = [{"class": "RenameFields", "fieldMapping": {"token": name}}]
        assert job.run().published == 1


def test_a_conditions_changed_file_of_values_counts(job):
    job.stages[0]["conditions"] = [{"fields": ["text"], "valuesPath": "values.txt"}]
    job.write("a.csv", *rows(1))
    for values, published in [("same", 1), ("same", 0), ("other", 1)]:
        Path("values.txt").write_text(values)
        assert job.run().published == published


def test_files_are_read_again_when_a_custom_handler_is_edited(project):
    project.write("data/a.own", "")
    project.write(
        "lucille.conf",
        """
        connectors: [{name: c, class: FileConnector, pipeline: p, paths: [data], sync {}
                      fileHandlers.own.class: mine.Own}]
        pipelines: [{name: p, stages: []}], indexer.type: JSONL, jsonl {path: out.jsonl, append: true}
        """,
    )
    for word in ("old", "old", "newer"):
        read = f"def read(self, stream, source): yield lucille.Document.from_dict(dict(id='a', word={word!r}))"
        project.write("mine.py", f"import lucille\nclass Own(lucille.FileHandler):\n  {read}")
        assert project.lucille("run").returncode == 0
    assert [doc["word"] for doc in project.indexed()] == ["old", "newer"]
