"""Sync through the installed command, with real lanes and real kills."""

import json
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

STAGE = """
    import os, time
    from lucille import Stage

    class Gate(Stage):
        def process_document(self, doc):
            if doc.id == "r1500" and os.path.exists("closed"):
                open("waiting", "w").close()
                time.sleep(1000)
            if doc["text"] == "bad":
                raise ValueError("no good")
"""


def write_rows(project, count, **edits):
    project.write("data/a.csv", "id,text\n" + "".join(f"r{n},{edits.get(f'r{n}', 'same')}\n" for n in range(count)))


def indexed(query="SELECT count(*) FROM documents", path="lucille.db"):
    with closing(sqlite3.connect(path, timeout=60)) as database:
        return database.execute(query).fetchone()[0]


@pytest.fixture
def synced(project):
    project.write("gate.py", STAGE)
    project.write(
        "lucille.conf",
        """
        connectors: [{name: rows, class: FileConnector, pipeline: main, paths: [data]
                      fileHandlers.csv.idField: id, sync {}}]
        pipelines: [{name: main, stages: [{class: gate.Gate}]}]
        """,
    )
    return project


def test_a_second_run_is_refused_and_a_killed_one_resumes(synced):
    write_rows(synced, 2000)
    Path("closed").touch()
    first = synced.start("run")
    synced.wait_for(Path("waiting").exists)
    confirmed = "SELECT count(*) FROM lucille_documents WHERE hash IS NOT NULL"
    synced.wait_for(lambda: indexed(confirmed, ".lucille/state.db") > 500)
    second = synced.lucille("run")
    assert (second.returncode, f"(process {first.pid} on" in second.stdout) == (1, True)
    first.kill()
    first.wait()
    done = indexed(confirmed, ".lucille/state.db")
    Path("closed").unlink()
    assert synced.lucille("run", "--report", "report.json").returncode == 0
    assert (synced.report()["unchanged"], synced.report()["published"], indexed()) == (done, 2000 - done, 2000)


def test_a_full_disk_confirms_nothing_falsely(synced):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    write_rows(synced, 20_000)
    command = synced.start("--version").args[:1]
    full = subprocess.run([*command, "run"], preexec_fn=limit_files, capture_output=True, text=True, check=False)
    assert (full.returncode, "disk" in full.stdout, "Traceback" in full.stderr) == (1, True, False)
    assert synced.lucille("run").returncode == 0
    assert indexed() == 20_000


def test_plan_and_why(synced):
    write_rows(synced, 4)
    assert "4 to process, 0 to delete" in synced.lucille("run", "--plan").stdout
    assert not Path(".lucille").exists()
    assert not Path("lucille.db").exists()
    synced.lucille("run")
    write_rows(synced, 3, r1="bad")
    before = [Path(name).read_bytes() for name in (".lucille/state.db", "lucille.db")]
    plan = synced.lucille("run", "--plan", "--report", "plan.json").stdout.splitlines()
    assert plan[:3] == [
        "process r1 of data/a.csv  (it changed)",
        "delete  r3 of data/a.csv  (it is gone from the source)",
        "rows: 1 to process, 1 to delete, 2 unchanged",
    ]
    assert json.loads(Path("plan.json").read_text())["connectors"][0]["process"] == {"it changed": 1}
    assert before == [Path(name).read_bytes() for name in (".lucille/state.db", "lucille.db")]

    assert synced.lucille("run").returncode == 3
    assert "): indexed\n  1 output: r0" in synced.lucille("why", "lucille.conf", "r0").stdout
    file_story = synced.lucille("why", "lucille.conf", "data/a.csv").stdout
    assert "with 3 documents" in file_story
    assert '"r1" failed in stage_1' in file_story
    assert "no good" in file_story
    assert synced.lucille("why", "lucille.conf", "r3").returncode == 1

    synced.write("gate.py", STAGE.replace("no good", "mended"))
    assert 'process 2: stage "stage_1" changed' in synced.lucille("run", "--plan").stdout


def test_rebuild_needs_aliases(synced):
    refused = synced.lucille("run", "--rebuild")
    assert (refused.returncode, "Run with --full instead" in refused.stderr) == (2, True)
