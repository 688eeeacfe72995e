"""A state store that was written in format 1 opens and goes on."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lucille import Connector, Document

DUMP = Path(__file__).parent / "data" / "state_format_1.sql"
"""What release c6dbe7a stored after one run of `FIRST`, in which the index refused the document `d`."""
FIRST = {"a": 2, "b": 1, "c": 0, "d": 0}


class Families(Connector):
    """Each id is an item, with that many children."""

    sizes: dict[str, int]

    def execute(self, publisher):
        for doc_id, size in self.sizes.items():
            with publisher.item(doc_id, str(size)) as item:
                if item.changed:
                    doc = Document(doc_id, text=str(size))
                    for number in range(size):
                        doc.add_child(Document(f"{doc_id}{number}"))
                    publisher.publish(doc)
        publisher.cursor = (publisher.cursor or 0) + 1
        publisher.listing_complete()


def configure(job, sizes):
    job.engine.indexes["first"] = job.engine.indexes.get("first", {})
    job.engine.alias = "first"
    job.connector = {"class": Families, "name": "families", "sizes": sizes, "sync": {}}
    job.stages = [{"class": "EmitNestedChildren"}]


@pytest.fixture
def old(job):
    Path(".lucille").mkdir()
    with closing(sqlite3.connect(".lucille/state.db")) as store:
        store.executescript(DUMP.read_text())
    configure(job, {"a": 1, "c": 0, "d": 0})
    job.engine.indexes["first"] = {(doc_id, False): {} for doc_id in ("a", "a0", "a1", "b", "b0", "c")}
    return job


def test_its_dead_letters_are_there(old):
    assert old.letters() == ["d"]


def test_the_next_run_does_only_what_has_changed(old):
    result = old.run()
    assert (result.published, result.unchanged, result.deleted) == (2, 1, 3)
    assert set(old.engine.texts()) == {"a", "a0", "c", "d"}
    with closing(sqlite3.connect(".lucille/state.db")) as store:
        assert store.execute("SELECT saved_cursor FROM lucille_sources").fetchall() == [("1",)]
        assert store.execute("SELECT max(version) FROM lucille_format").fetchall() == [(3,)]


def test_the_claims_of_a_config_that_has_not_run_since_the_upgrade_count(old):
    old.connector = {"class": Families, "name": "others", "sizes": {"x": 0}, "sync": {}}
    old.run()
    assert set(old.engine.texts()) == {"a", "a0", "a1", "b", "b0", "c", "x"}


def test_a_connector_that_is_renamed_at_the_upgrade_is_told_what_its_old_name_left(old):
    old.connector["name"] = "renamed"
    old.run("partial")
    assert "claims 3 of" in old.result.problems[0]
