import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import psycopg
import pytest

import lucille
from lucille import Connector, Document
from lucille.state.schema import create_tables
from lucille_testing import play_sync_history
from lucille_testing.servers.postgres import PgBouncer


@pytest.fixture
def url(postgres_server, tmp_path, monkeypatch):
    """That of an empty schema."""
    monkeypatch.chdir(tmp_path)
    with psycopg.connect(postgres_server.url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {(schema := f's{uuid.uuid4().hex}')}")
    return f"{postgres_server.url}?options=-c%20search_path%3D{schema}"


class Records(Connector):
    ids: list[object]
    meanwhile: object = None

    def execute(self, publisher):
        for doc_id in self.ids:
            publisher.publish(Document(doc_id))
        if self.meanwhile:
            self.meanwhile()
        publisher.listing_complete()


def run(url, ids, stages=(), **settings):
    return lucille.run(
        {
            "connectors": [{"class": Records, "pipeline": "main", "ids": ids, "sync": {}, **settings}],
            "pipelines": [{"name": "main", "stages": list(stages)}],
            "indexer": {"type": "Nop"},
            "runner": {"state": url},
        }
    )


@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 100))])
def test_sync_keeps_its_promise(url, seed):
    def texts():
        with psycopg.connect(url) as connection:
            return dict(connection.execute("SELECT id, fields->>'text' FROM passages"))

    config = {"indexer": {"type": "Postgres"}, "postgres": {"url": url, "table": "passages"}, "runner": {"state": url}}
    play_sync_history(seed, config, texts)
    assert not Path(".lucille").exists()


def test_many_and_odd_ids(url):
    ids = [uuid.uuid4().hex * 200, "".join(uuid.uuid4().hex for _ in range(200)), "a\0?", *map(str, range(5000))]
    assert run(url, ids).connectors[0].succeeded == 5003
    [second] = run(url, ids[2:-1500]).raise_for_status().connectors
    assert (second.unchanged, second.deleted) == (3501, 1502)


def test_a_second_run_names_the_first(url):
    seconds = []
    first = run(url, ["a"], meanwhile=lambda: seconds.append(run(url, ["a"])))
    assert first.status == "success"
    assert f"run {first.run_id[:8]} (process " in seconds[0].error


def test_of_jobs_that_start_at_once_only_one_creates_the_tables(url, monkeypatch):
    """A second would wait for the rows that the first is writing, and may deadlock with it."""

    def create_once_the_others_wait(sql, *options):
        creators.append(threading.current_thread())
        waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        deadline = time.monotonic() + 60
        while len(creators) == 1 and sql.execute(waiting) != [(3,)]:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        create_tables(sql, *options)

    def start(number):
        config = {"runner": {"state": url}, "indexer": {"type": "JSONL"}, "jsonl": {"path": f"{number}.jsonl"}}
        connector = {"class": "SequenceConnector", "numDocs": 1, "pipeline": "main", "sync": {}}
        errors.append(
            lucille.run({**config, "connectors": [connector], "pipelines": [{"name": "main", "stages": []}]}).error
        )

    monkeypatch.setattr("lucille.state.store.create_tables", create_once_the_others_wait)
    errors, creators = [], []
    threads = [threading.Thread(target=start, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (errors, len(creators)) == ([None] * 4, 1)


def test_the_commands_read_it(url):
    def command(*arguments):
        program = Path(sys.executable).with_name("lucille")
        return subprocess.run([program, *arguments], capture_output=True, text=True, check=False).stdout

    Path("a.jsonl").write_text('{"id": "good"}\n{broken\n')
    Path("lucille.conf").write_text(
        f"""
        connectors: [{{class: JSONConnector, jsonPath: a.jsonl, pipeline: main, sync {{}}}}]
        pipelines: [{{name: main, stages: []}}]
        runner.state: "{url}"
        """
    )
    assert "0 failed documents" in command("failures")
    assert "2 to process" in command("run", "--plan")
    command("run")
    assert "not valid JSON" in command("failures")
    assert "indexed" in command("why", "lucille.conf", "good")
    assert "not valid JSON" in command("why", "lucille.conf", "a.jsonl")


def test_a_wrong_password_is_not_shown(postgres_server):
    error = run(postgres_server.url.replace(postgres_server.password, "wrong-secret"), ["a"]).error
    assert "cannot reach the state store" in error
    assert "wrong-secret" not in error


def test_it_keeps_its_lock_behind_pgbouncer_in_transaction_mode(postgres_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with PgBouncer(postgres_server, pool_size=3) as pooler:
        url = pooler.url
        rivals = []
        run(url, ["a", "b"], meanwhile=lambda: rivals.append(run(url, ["a"]))).raise_for_status()
        assert "is already running" in rivals[0].error
        assert run(url, ["a", "b"]).raise_for_status().connectors[0].unchanged == 2
