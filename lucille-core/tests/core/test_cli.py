"""The installed `lucille` command, on small runs."""

import json
import os
import pty
import subprocess

import pytest

from lucille.cli.java_arguments import translate

PICKY = """
    from lucille import Stage, StageError

    class Picky(Stage):
        '''Refuses some ids.'''

        refused_ids: list[str] = []
        '''The ids to refuse.'''

        def process_document(self, doc):
            if doc.id in self.refused_ids:
                raise StageError("not to my taste")
"""


@pytest.fixture
def picky(project):
    project.write("mine.py", PICKY)
    project.configure("{name: picky, class: mine.Picky, refusedIds: [3, 7]}", "worker.processes: 0")
    return project


def test_a_run_prints_its_summary_and_writes_its_report(project):
    project.configure("{name: sieve, class: DropDocument, conditions: [{fields: [id], values: [1]}]}", documents=3)
    run = project.lucille("run", "--report", "report.json")
    assert run.returncode == 0
    assert "3 published, 2 succeeded, 0 failed, 1 dropped, 0 pending" in run.stdout
    assert ["sieve", "(DropDocument)", "1", "0", "0"] in [line.split()[:5] for line in run.stdout.splitlines()]
    assert [doc["id"] for doc in project.indexed()] == ["0", "2"]
    assert (project.report()["status"], project.report()["stages"][0]["documents"]) == ("success", 1)


def test_a_terminal_gets_a_progress_bar(project):
    project.configure(more="worker.processes: 0")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(project.command("run"), stdout=subprocess.DEVNULL, stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "\x1b[?25l" in shown  # The cursor is hidden while the bar is drawn.


@pytest.mark.parametrize(("allowed", "exit_code"), [("0", 3), ("2", 0), ("19%", 3), ("20%", 0)])
def test_failed_documents_give_exit_code_3_unless_allowed(picky, allowed, exit_code):
    run = picky.lucille("run", "-D", f"runner.allowedFailures={allowed}")
    assert run.returncode == exit_code
    assert "Partial: 8 documents succeeded and 2 failed" in run.stdout
    assert "3 (picky): not to my taste" in run.stdout


def test_a_failed_connector_gives_exit_code_1_and_the_next_does_not_run(project):
    connectors = """connectors: [
        {name: gone, class: CSVConnector, pipeline: main, path: absent.csv}
        {name: next, class: SequenceConnector, pipeline: main, numDocs: 1}
    ]"""
    project.configure(more=f"{connectors}\nworker.processes: 0")
    run = project.lucille("run")
    assert run.returncode == 1
    assert "absent.csv" in run.stdout
    assert "next: skipped" in run.stdout
    assert project.lucille("run", "--connector", "next").returncode == 0
    assert [doc["id"] for doc in project.indexed()] == ["0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.conf", "absent.conf"),
        ("run -D nothing", "-D takes KEY=VALUE"),
        ("run --connector number", 'Did you mean "numbers"?'),
        ("run --report absent/report.json", "cannot write in the folder absent"),
        ("run lucille.conf -Dconfig.file=other.conf", "Name one config only"),
        ("lucille.conf", "To run it: lucille run lucille.conf"),
        ("valdiate", 'Did you mean "validate"?'),
        ("validate -D worker.threads=0 -D jsonl.pth=a", "2 problems"),
        ("components RenameFeilds", 'Did you mean "RenameFields"?'),
        ("search lucille.db tide --mode psychic", "the installed modes are keyword"),
    ],
)
def test_bad_usage_gives_exit_code_2_and_writes_nothing(project, arguments, message):
    project.configure()
    refused = project.lucille(*arguments.split())
    assert (refused.returncode, refused.stdout) == (2, "")
    assert message in refused.stderr
    assert [path.name for path in project.folder.iterdir()] == ["lucille.conf"]


def test_validate_says_what_it_found(picky):
    assert picky.lucille("validate").stdout == "lucille.conf is valid: 1 connector, 1 stage, JSONLIndexer.\n"


def test_render_resolves_includes_the_environment_and_overrides(project, monkeypatch):
    monkeypatch.setenv("SHELF", "sea")
    project.write("base.conf", "a: 1, b: 2")
    project.write("other.conf", 'include "base.conf"\nc: ${a}${b}\nd: ${SHELF}')
    assert json.loads(project.lucille("render", "other.conf", "-D", "b=3").stdout) == {
        "a": 1,
        "b": "3",
        "c": "13",
        "d": "sea",
    }


def test_a_list_in_an_override_is_told_how_to_be_written(picky):
    assert "as in -D key.0=a" in picky.lucille("validate", "-D", "indexer.blacklist=[a]").stderr
    assert picky.lucille("validate", "-D", "indexer.blacklist.0=a").returncode == 0


def test_components_lists_what_is_installed_and_describes_any_class(picky):
    rows = [line.split() for line in picky.lucille("components").stdout.splitlines()]
    assert ["Stages"] in rows
    assert ["ChunkText", "lucille-core", "Splits"] in [row[:3] for row in rows]
    mine = picky.lucille("components", "mine.Picky").stdout
    assert mine.startswith("Picky: Refuses some ids.\n\n  refusedIds  list of string\n    The ids to refuse.\n")
    java = picky.lucille("components", "com.kmwllc.lucille.stage.ChunkText").stdout
    assert "source  string, required" in java
    assert "Example:\n\n  { class: ChunkText" in java


def test_the_summary_advises_a_replay_only_where_there_is_a_document_to_replay(picky):
    assert picky.lucille("run").stdout.endswith(", and retry them with `lucille replay`.\n")
    picky.write("rows.jsonl", '{"id": "1"}\n{"id": \n{"id": "3"}\n')
    picky.write(
        "rows.conf",
        """
        connectors: [{class: FileConnector, pipeline: rows, paths: ["rows.jsonl"], fileHandlers.json {}}]
        pipelines: [{name: rows, stages: []}]
        indexer.type: nop
        """,
    )
    assert picky.lucille("run", "rows.conf").stdout.endswith(", mend the source or its settings, and run again.\n")


def test_failures_are_listed_replayed_and_cleared(picky):
    assert picky.failures() == []
    assert picky.lucille("run").returncode == 3
    assert [(each["id"], each["stage"], each["document"]["id"]) for each in picky.failures()] == [
        ("3", "picky", "3"),
        ("7", "picky", "7"),
    ]
    picky.configure("{name: picky, class: mine.Picky, refusedIds: [7]}", "worker.processes: 0")
    assert picky.lucille("replay").returncode == 3
    assert [doc["id"] for doc in picky.indexed()] == list("012456893")
    where, reason, total = picky.lucille("failures", "--clear").stdout.splitlines()
    assert (where[:19], reason, total) == ("7  numbers > picky,", "  not to my taste", "1 failed document.")
    assert picky.failures() == []


@pytest.mark.parametrize(
    ("java", "ours"),
    [
        ("-Dconfig.file=a.conf", "run -Dconfig.file=a.conf"),
        ("-Dconfig.file=a.conf -Validate", "validate -Dconfig.file=a.conf"),
        ("-render -validate", "validate --render"),
        ("run a.conf -render", "render a.conf"),
        ("-external -Da=b", "run -Da=b --external"),
        ("-distributed", "run --distributed"),
        ("search a.db -render", "search a.db -render"),
    ],
)
def test_javas_spellings(java, ours):
    assert translate(java.split()) == ours.split()


@pytest.mark.parametrize("naming", ["config.file=lucille.conf", "config.resource=lucille.conf", "config.url={url}"])
def test_javas_ways_to_name_a_config(project, naming):
    project.configure(more="worker.processes: 0")
    path = (project.folder / "lucille.conf").rename("my books.conf").resolve()
    argument = naming.replace("lucille.conf", path.name).format(url=path.as_uri())
    assert project.lucille(f"-D{argument}", "-Dconnectors.0.numDocs=2").returncode == 0
    assert len(project.indexed()) == 2
