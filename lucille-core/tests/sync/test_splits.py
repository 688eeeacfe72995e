"""Sync of files that are cut into splits: it does only what has changed, and reads no more than it must."""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from lucille import Connector, Split
from lucille.builtin.file_handlers import cutting, text
from lucille.builtin.file_handlers.csv.splitting import Rows
from lucille.runtime.publishing.splitting import SplittingPublisher


@pytest.fixture(autouse=True)
def small_splits(monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 100)
    monkeypatch.setattr(cutting, "PART_RECORDS", 15)
    monkeypatch.setattr(cutting, "STRETCH_BYTES", 1000)
    monkeypatch.setattr(SplittingPublisher, "smallest_split", 1)


@pytest.fixture
def rows_read(monkeypatch):
    counts, read = [], Rows.read

    def counting(split, context):
        counts.append(split.part.records)
        return read(split, context)

    monkeypatch.setattr(Rows, "read", counting)
    return counts


def write_table(job, rows, name="a.csv"):
    job.write(name, "id,text", *(f"{key},{value}" for key, value in rows), "")


ROWS = [(f"k{number}", "old") for number in range(300)]


def test_a_row_that_is_added_costs_one_split(job, rows_read):
    write_table(job, ROWS)
    job.run()
    for added in (1, 2):
        rows_read.clear()
        write_table(job, [*ROWS, *((f"new{number}", "new") for number in range(added))])
        result = job.run()
        assert (result.published, result.unchanged, result.deleted) == (1, 299 + added, 0)
        assert 0 < sum(rows_read) < 40


def test_a_row_that_failed_is_done_again_though_its_split_is_the_same(job):
    rows = [*ROWS[:100], ("x", "bad"), *ROWS[100:]]
    Path("bad").touch()
    write_table(job, rows)
    job.run("partial")
    Path("bad").unlink()
    job.run()
    assert (job.calls, job.letters(), job.engine.texts()) == (["x"], [], dict(rows))


def test_a_row_that_returns_to_an_earlier_value_is_written(job):
    for value in ("old", "new", "old"):
        write_table(job, [*ROWS[:100], ("x", value), *ROWS[100:]])
        job.run()
        assert job.engine.texts()["x"] == value


def test_a_store_in_format_2_gets_the_table_of_splits(job):
    write_table(job, ROWS)
    job.run()
    with closing(sqlite3.connect(".lucille/state.db")) as store:
        store.executescript("DROP TABLE lucille_splits; DELETE FROM lucille_format WHERE version = 3")
    write_table(job, [*ROWS, ("x", "new")])
    assert (job.run().unchanged, job.calls) == (300, ["x"])


@pytest.mark.parametrize("seed", range(24))
def test_random_edits_leave_the_index_of_a_full_run(job, seed):
    chance = random.Random(seed)
    is_table = seed % 2
    job.more_blocks = {"worker": {"threads": chance.randint(1, 3)}}
    job.connector["sync"] = {"ignoreFields": chance.choice([[], ["csvLineNumber"]]), "maxDeleteShare": 1}
    files = {"a": ROWS[:120], "b": ROWS[120:200]}
    job.connector["paths"] = [f"data/{name}.{'csv' if is_table else 'jsonl'}" for name in files]
    for step in range(6):
        for name, rows in files.items():
            if is_table:
                write_table(job, rows, f"{name}.csv")
            else:
                job.write(f"{name}.jsonl", *({"id": key, "text": value} for key, value in rows), "")
        result, published = job.run(), files["a"] + files["b"]
        assert job.engine.texts() == dict(published)
        assert result.published + result.unchanged == len(published)
        for _ in range(chance.randint(1, 2)):
            rows = files[chance.choice("ab")]
            at, value = chance.randrange(len(rows)), f"v{step}x"
            match chance.choice(["edit", "append", "insert", "delete", "repeat", "move"]):
                case "edit":
                    rows[at] = rows[at][0], value
                case "append":
                    rows.append((f"n{step}", value))
                case "insert":
                    rows.insert(at, (f"i{step}", value))
                case "delete":
                    del rows[at : at + chance.choice([1, 20])]
                case "repeat":
                    rows.insert(at, (chance.choice(published)[0], value))
                case "move":
                    files[chance.choice("ab")].append(rows.pop(at))


@dataclass(frozen=True, kw_only=True)
class Page(Split):
    def read(self, context):
        for line in Path(self.name).read_text().splitlines():
            yield json.loads(line)


class Pages(Connector):
    def execute(self, publisher):
        for path in sorted(Path("data").iterdir()):
            publisher.publish_split(Page(name=str(path), size=100))
        publisher.listing_complete()


def test_documents_that_a_failing_split_did_not_reach_are_never_taken_for_gone(job):
    job.connector = {"class": Pages, "sync": {"maxDeleteShare": 1}}
    job.write("p", {"id": "a"}, {"id": "b"})
    job.run()
    job.write("p", {"id": "a"}, "cut off", {"id": "b"})
    for _ in range(2):
        assert job.run("partial").failed == 1
        assert set(job.engine.texts()) == {"a", "b"}


@dataclass(frozen=True, kw_only=True)
class ThriftyPage(Page):
    """From the line that says so, it yields one dict for all its records."""

    def read(self, context):
        shared = {}
        for fields in super().read(context):
            if shared or fields.get("reuse"):
                shared |= fields
            yield shared or fields


class ThriftyPages(Connector):
    def execute(self, publisher):
        publisher.publish_split(ThriftyPage(name="data/p", size=100))
        publisher.listing_complete()


@pytest.mark.parametrize("first_reused", ["a", "b"])
def test_a_split_that_yields_one_object_twice_fails_and_loses_nothing(job, first_reused):
    job.connector = {"class": ThriftyPages, "sync": {"maxDeleteShare": 1}}
    job.write("p", *({"id": each} for each in "abc"))
    job.run()
    job.write("p", *({"id": each, "reuse": each == first_reused} for each in "abc"))
    for _ in range(3):
        assert job.run("partial").failed == 1
        assert set(job.engine.texts()) == {"a", "b", "c"}


class VersionedPages(Connector):
    def execute(self, publisher):
        for path in sorted(Path("data").iterdir()):
            publisher.publish_split(Page(name=str(path), size=100, version=json.loads(path.read_text())["text"]))
        publisher.listing_complete()


def test_a_split_is_not_taken_for_another_of_the_same_version(job):
    job.connector = {"class": VersionedPages, "sync": {}}
    job.write("b", {"id": "b", "text": "2"})
    for version in "12":
        job.write("a", {"id": "a", "text": version})
        job.run()
    assert (job.calls, job.engine.texts()) == (["a"], {"a": "2", "b": "2"})


def test_a_version_must_be_text():
    with pytest.raises(TypeError, match=r"a split's version must be a string, not 1\.5"):
        Page(name="a", size=1, version=1.5)
