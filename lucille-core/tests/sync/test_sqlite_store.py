import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from lucille import StateError
from lucille.state.store import JobState


@pytest.fixture
def other_job(tmp_path):
    """A connection that is half-way through creating the store."""
    with closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None, check_same_thread=False)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


@pytest.fixture
def state(tmp_path):
    with closing(JobState.open(str(tmp_path), None, "Nop", "index")) as state:
        yield state


def test_a_job_waits_for_another_that_is_creating_the_store(other_job, state, monkeypatch):
    # The other job is done as soon as this one waits for it.
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: other_job.rollback())
    monkeypatch.setattr("lucille.components.write_ahead_log.time", clock)
    state.hold("this run", create=True)
    assert state.query("PRAGMA journal_mode") == [("wal",)]


def test_it_does_not_wait_for_ever(other_job, state, monkeypatch):
    monkeypatch.setattr("lucille.state.sqlite._BUSY_SECONDS", 0.05)
    with pytest.raises(StateError, match="database is locked"):
        state.hold("this run", create=True)
