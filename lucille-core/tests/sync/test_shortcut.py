"""`skip_if_unchanged` passes over an item only where opening it would have come to the same."""

import pytest

from lucille import Connector, Document, Tracking


@pytest.fixture
def run(job):
    """Takes a listing of keys, versions and ids, and returns the keys that had to be opened."""

    class Listed(Connector):
        def tracking(self):
            return Tracking(runs_before_expiration=run.patience)

        def execute(self, publisher):
            for key, version, ids in run.listing:
                if not publisher.skip_if_unchanged(key, version):
                    run.opened.append(key)
                    with publisher.item(key, version) as item:
                        for doc_id in ids if item.changed else ():
                            publisher.publish(Document(doc_id))
            if run.is_complete:
                publisher.listing_complete()

    def run(*listing, is_complete=True):
        run.listing, run.is_complete, run.opened = listing, is_complete, []
        job.run(allow_deletes=True)
        return run.opened

    run.patience = 1
    job.connector = {"class": Listed, "sync": {}}
    return run


A, B = ("a", "1", ["a1", "a2"]), ("b", "1", ["b1"])


def test_only_new_and_changed_items_are_opened(run, job):
    assert run(A, B) == ["a", "b"]
    assert (run(A, B), job.result.connectors[0].unchanged) == ([], 3)
    assert run(A, ("b", "2", ["b1"]), ("c", "1", ["c1"])) == ["b", "c"]


def test_an_item_listed_twice_does_not_stand_in_for_a_deleted_one(run, job):
    run(A, B)
    run(A, A)
    assert job.engine.texts().keys() == {"a1", "a2"}


def test_what_an_item_lost_during_a_partial_listing_is_deleted_later(run, job):
    run(A, B)
    run(shrunk := ("a", "2", ["a1"]), is_complete=False)
    assert job.engine.texts().keys() == {"a1", "a2", "b1"}
    run(shrunk, B)
    assert job.engine.texts().keys() == {"a1", "b1"}


def test_an_item_that_comes_back_unchanged_has_its_misses_forgotten(run, job):
    run.patience = 2
    for listing in [(A, B), (A,), (A, B), (A,)]:
        run(*listing)
    assert "b1" in job.engine.texts()
    run(A)
    assert "b1" not in job.engine.texts()
