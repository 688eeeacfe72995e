"""A document that is published again loses the children that it no longer has, with or without `sync {}`."""

import threading
from pathlib import Path

import pytest

from lucille import Connector, Document, Stage


@pytest.fixture
def unsynced(job):
    del job.connector["sync"]
    job.cut_into_paragraphs()
    return job


def texts(job):
    return sorted(job.engine.texts().values())


class Parts(Stage):
    """Gives a record a child for each id in its `parts`."""

    def process_document(self, doc):
        for part in doc.get("parts", []):
            yield Document(part, text=part, shelf=doc.get("shelf"))


def test_a_shortened_file_loses_its_passages_and_an_absent_one_stays(unsynced):
    unsynced.write("a.md", "one", "", "two", "", "retracted")
    gone = unsynced.write("b.md", "absent")
    unsynced.run()
    unsynced.write("a.md", "one")
    gone.unlink()
    assert unsynced.run().deleted == 2
    assert texts(unsynced) == ["absent", "one"]


def test_a_pipeline_without_children_makes_no_store(job):
    del job.connector["sync"]
    job.write("a.jsonl", {"id": "a", "text": "x"})
    job.run()
    assert not Path(".lucille").exists()


def test_a_failed_document_keeps_its_children(unsynced):
    unsynced.write("a.md", "one", "", "two")
    unsynced.run()
    Path("bad").touch()
    unsynced.write("a.md", "bad")
    unsynced.run("partial")
    assert texts(unsynced) == ["one", "two"]


def test_children_go_when_the_pipeline_stops_making_any(unsynced):
    unsynced.write("a.md", "one", "", "two")
    unsynced.run()
    unsynced.stages = [{"class": "DecodeText"}]
    unsynced.run()
    assert texts(unsynced) == ["one\n\ntwo"]


@pytest.mark.parametrize(("before", "after"), [({"sync": {}}, {}), ({}, {"sync": {}}), ({}, {"name": "renamed"})])
def test_children_are_known_across_a_change_of_the_connector(unsynced, before, after):
    plain = unsynced.connector
    unsynced.connector = plain | before
    unsynced.path = Path("lucille.conf").absolute()
    unsynced.path.touch()
    unsynced.write("a.md", "one", "", "two")
    unsynced.run()
    unsynced.connector = plain | after
    unsynced.write("a.md", "one")
    unsynced.run()
    assert texts(unsynced) == ["one"]


@pytest.mark.parametrize("sync", [{}, {"sync": {}}])
def test_a_child_that_another_document_takes_over_stays(unsynced, sync):
    unsynced.connector |= sync
    unsynced.stages = [{"class": Parts}]
    unsynced.write("a.jsonl", {"id": "a", "parts": ["x", "y", "z"]})
    unsynced.run()
    unsynced.write("a.jsonl", {"id": "b", "parts": ["x"]}, {"id": "y", "text": "its own"}, {"id": "a"})
    unsynced.run()
    assert unsynced.engine.texts() == {"a": None, "b": None, "x": "x", "y": "its own"}


@pytest.mark.parametrize("sync", [{}, {"sync": {}}])
def test_of_two_documents_with_one_id_the_last_has_the_children(unsynced, sync):
    unsynced.connector |= sync
    unsynced.stages = [{"class": Parts}]
    unsynced.write("a.jsonl", {"id": "a", "parts": ["x", "y"]}, {"id": "a", "parts": ["x"]})
    unsynced.run()
    assert set(unsynced.engine.texts()) == {"a", "x"}


def test_the_same_id_in_another_index_is_another_document(unsynced):
    other = unsynced.engine.create()
    unsynced.indexing = {"indexOverrideField": "shelf"}
    unsynced.stages = [{"class": Parts}]
    unsynced.write(
        "a.jsonl", {"id": "a", "parts": ["x"], "shelf": "alias"}, {"id": "a", "parts": ["y"], "shelf": other}
    )
    unsynced.run()
    assert set(unsynced.engine.texts()) == {"a", "x"}


@pytest.mark.parametrize("sync", [{}, {"sync": {}}])
def test_a_later_file_at_the_path_of_a_moved_one_deletes_none_of_its_children(unsynced, sync):
    unsynced.connector |= {"fileOptions": {"moveToAfterProcessing": "done"}, **sync}
    unsynced.write("scan.md", "first", "", "second", "", "third")
    unsynced.run()
    unsynced.write("scan.md", "another")
    assert unsynced.run().deleted == 0
    assert {"another", "second", "third"} <= set(texts(unsynced))


def test_a_refused_deletion_is_a_problem_and_is_tried_again(unsynced):
    unsynced.stages = [{"class": Parts}]
    unsynced.write("a.jsonl", {"id": "a", "parts": ["x"]})
    unsynced.run()
    unsynced.write("a.jsonl", {"id": "a"})
    unsynced.engine.refuses = {"x"}
    unsynced.run("partial")
    assert unsynced.result.exit_code == 3
    unsynced.engine.refuses = set()
    unsynced.run()
    assert set(unsynced.engine.texts()) == {"a"}


@pytest.mark.parametrize("sync", [{}, {"sync": {}}])
def test_a_stream_loses_stale_children_before_it_ends(job, sync):
    class Stream(Connector):
        def execute(self, publisher):
            for number, parts in enumerate((["x", "y"], ["x"])):
                with publisher.item(f"message {number}") as item:
                    item.on_confirmed((confirmed := threading.Event()).set)
                    publisher.publish(Document("a", parts=parts))
                assert confirmed.wait(60)
            while ("y", False) in job.engine.indexes[job.engine.alias]:
                publisher.sleep(0.01)

    job.connector, job.stages = {"class": Stream, **sync}, [{"class": Parts}]
    job.more_blocks = {"runner": {"connectorTimeout": 60_000}}
    job.run()
    assert set(job.engine.texts()) == {"a", "x"}
