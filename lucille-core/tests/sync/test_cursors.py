"""Sources that give their changes, and never a whole listing."""

import time
from pathlib import Path

import pytest

from lucille import Connector, Document, setting
from lucille_testing import run_connector


class Changes(Connector):
    """Each change is an id with its text, or with none for a deletion."""

    log: list[list[str]] = setting(tuning=True)  # It stands for the source, not for a setting.

    def execute(self, publisher):
        for position in range(publisher.cursor or 0, len(self.log)):
            doc_id, *text = self.log[position]
            if text:
                publisher.publish(Document(doc_id, text=text[0]))
            else:
                publisher.delete(doc_id)
            publisher.cursor = position + 1


@pytest.fixture
def log(job):
    job.cut_into_paragraphs()
    del job.stages[0]
    job.connector = {"class": Changes, "log": [], "sync": {}}
    return job.connector["log"]


def test_a_run_goes_on_where_the_last_one_ended(job, log):
    log += [["a", "1"], ["b", "1"]]
    job.run()
    log += [["c", "1"]]
    assert (job.run().unchanged, job.calls) == (0, ["c"])


def test_the_cursor_does_not_pass_a_failure(job, log):
    Path("bad").touch()
    log += [["a", "1"], ["b", "bad"], ["c", "1"]]
    job.run("partial")
    Path("bad").unlink()
    assert (job.run().unchanged, job.calls) == (1, ["b"])
    assert (job.run().unchanged, job.calls) == (0, [])


def test_a_changed_pipeline_starts_from_the_beginning(job, log):
    log += [["a", "1"]]
    job.run()
    job.stages.append({"class": "TrimWhitespace", "fields": ["text"]})
    assert job.run().published == 1


def test_delete_removes_every_output(job, log):
    log += [["a", "1\n\n2"], ["b", "1"]]
    job.run()
    log += [["a"]]
    job.run()
    assert list(job.engine.texts()) == ["b-1"]


@pytest.mark.parametrize("runs", [[4], [1, 4], [2, 4], [3, 4], [1, 2, 3, 4]])
def test_the_last_change_to_an_id_is_all_that_stays(job, log, runs):
    changes = [["a", "1\n\n2\n\n3"], ["a"], ["a", "4\n\n5"], ["a", "6"]]
    for count in runs:
        log[:] = changes[:count]
        assert job.run().warnings == []
    assert job.engine.texts() == {"a-1": "6"}


def test_a_collapsing_connector_saves_no_cursor_past_the_document_that_it_holds(job):
    class Breaks(Changes):
        def execute(self, publisher):
            super().execute(publisher)
            # The error comes once "a" is in the index, and while "b" is still held.
            deadline = time.monotonic() + 60
            while "a" not in job.engine.texts() and time.monotonic() < deadline:
                publisher.sleep(0.01)
            if Path("bad").exists():
                raise OSError

    Path("bad").touch()
    job.connector = {"class": Breaks, "log": [["a", "1"], ["b", "1"]], "collapse": True, "sync": {}}
    job.run("failure")
    assert list(job.engine.texts()) == ["a"]
    Path("bad").unlink()
    job.run()
    assert sorted(job.engine.texts()) == ["a", "b"]


def test_a_plugin_author_can_see_a_second_run(tmp_path):
    def run(count):
        connector = {"class": "SequenceConnector", "numDocs": count, "sync": {}}
        return run_connector(connector, state=tmp_path)

    assert len(run(3).published) == 3
    second = run(2)
    assert (second.published, second.deleted, second.result.connectors[0].unchanged) == ([], ["2"], 2)
