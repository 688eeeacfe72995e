"""An empty ledger is filled before it is indexed, and must end up as if it had not been."""

import sqlite3
from contextlib import closing

import pytest

from lucille import Connector, ConnectorError, Document, Stage
from lucille.state.ledger import first_load
from lucille.state.schema import KEY_INDEXES
from lucille.state.sqlite import SQLiteStore
from lucille.state.store import JobState


def query(statement):
    with closing(sqlite3.connect(".lucille/state.db")) as store:
        return [value for (value,) in store.execute(statement)]


def is_indexed():
    return set(KEY_INDEXES) <= set(query("SELECT name FROM sqlite_master"))


def shared():
    return sorted(query("SELECT CAST(key AS TEXT) FROM lucille_documents WHERE shared = 1"))


class Twins(Stage):
    """Gives p and q a child of the same id."""

    def process_document(self, doc):
        return [Document("child")] if doc.id in ("p", "q") else None


@pytest.fixture
def midway(job):
    """A list of what the connector does between its two halves, each of which has one of each pair."""
    steps = []

    class Halves(Connector):
        def execute(self, publisher):
            for half in (["x", "p", "alone"], ["x", "q"]):
                confirmed = []
                with publisher.item(half[1], "1") as item:
                    item.on_confirmed(lambda confirmed=confirmed: confirmed.append(True))
                    for doc_id in half:
                        publisher.publish(Document(doc_id))
                while not confirmed:
                    publisher.sleep(0.01)
                if steps:
                    steps.pop(0)(publisher)
            publisher.listing_complete()

    job.connector = {"class": Halves, "sync": {}}
    job.stages.append({"class": Twins})
    return steps


def test_a_first_run_ends_with_the_indexes_and_the_flags(job, midway):
    seen = []
    midway.append(lambda _: seen.append(is_indexed()))
    job.run()
    assert (seen, is_indexed(), shared()) == ([False], True, ["p", "q", "x", "x"])


def test_a_later_run_keeps_the_indexes(job, midway):
    job.run()
    seen = []
    midway.append(lambda _: seen.append(is_indexed()))
    job.run()
    assert seen == [True]


def test_the_next_run_makes_up_for_one_that_failed(job, midway):
    def fail(_):
        raise ConnectorError("the source is gone")

    midway += [lambda _: None, fail]
    job.run("failure")
    assert (is_indexed(), shared()) == (False, [])
    job.run()
    assert job.calls == ["p", "q", "x", "x"]


def test_another_job_may_end_it(job, midway):
    def start_another(_):
        with closing(JobState.open(".lucille", None, "another", "index")) as state:
            first_load.end_first_load(state)
            first_load.begin_first_load(state)
        assert is_indexed()

    midway.append(start_another)
    job.run()
    assert shared() == ["p", "q", "x", "x"]


def test_a_long_one_ends_early(job, midway, monkeypatch):
    monkeypatch.setattr(first_load, "MOST_DEFERRED_ROWS", 3)
    seen = []
    midway.append(lambda _: seen.append(is_indexed()))
    job.run()
    assert (seen, shared()) == ([True], ["p", "q", "x", "x"])


def test_a_deletion_ends_it(job, midway):
    seen = []
    midway += [lambda publisher: publisher.delete("alone"), lambda _: seen.append(is_indexed())]
    job.run()
    assert seen == [True]
    assert "alone" not in job.engine.texts()


def test_a_job_that_loses_the_race_to_create_the_store_leaves_it_be(job):
    """Indexes made as a side effect would come without the flags."""
    with closing(JobState.open(".lucille", None, "winner", "index")) as winner:

        class Overtaken(SQLiteStore):
            def transaction(self, **options):
                first_load.begin_first_load(winner)
                return super().transaction(**options)

        with closing(JobState(Overtaken(".lucille"), "", "loser")) as loser:
            loser.hold("the loser", create=True)
    assert not is_indexed()
