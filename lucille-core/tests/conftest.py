import json
import subprocess
import sys
import textwrap
import time
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from fork_server import ForkServer

LUCILLE = str(Path(sys.executable).with_name("lucille"))
TIMEOUT_SECONDS = 240


def pytest_addoption(parser):
    parser.addoption("--no-fork", action="store_true", help="start a new interpreter for every `lucille` command")


class Project:
    """A user's folder, in which the installed `lucille` command is run."""

    def __init__(self, folder, fork_server):
        self.folder = folder
        self._fork_server = fork_server
        self.started = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def configure(self, stages="", more="", *, documents=10):
        """Writes a lucille.conf that takes numbered documents through stages into out.jsonl."""
        self.write(
            "lucille.conf",
            f"connectors: [{{name: numbers, class: SequenceConnector, pipeline: main, numDocs: {documents}}}]\n"
            f"pipelines: [{{name: main, stages: [{stages}]}}]\n"
            f"indexer.type: JSONL\njsonl.path: out.jsonl\n{more}\n",
        )

    @staticmethod
    def command(*arguments):
        return [LUCILLE, *arguments]

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(self.command(*arguments), cwd=self.folder, text=True, **pipes))
        return self.started[-1]

    def finish(self, process):
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def lucille(self, *arguments):
        if self._fork_server is None or not self._fork_server.can_run():
            return self.finish(self.start(*arguments))
        done = self._fork_server.run(self.command(*arguments), self.folder, TIMEOUT_SECONDS)
        assert "Traceback" not in done.stderr
        return done

    def report(self):
        """The counts of the first connector in report.json, which must balance."""
        counts = json.loads((self.folder / "report.json").read_text())["connectors"][0]
        ended = counts["succeeded"] + counts["failed"] + counts["dropped"] + counts["pending"]
        assert counts["published"] + counts["children"] == ended
        return counts

    def indexed(self):
        return [json.loads(line) for line in (self.folder / "out.jsonl").read_text().splitlines()]

    def failures(self):
        return json.loads(self.lucille("failures", "--json").stdout)

    @staticmethod
    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return result


@pytest.fixture(scope="session")
def fork_server(pytestconfig):
    with nullcontext() if pytestconfig.getoption("--no-fork") else closing(ForkServer()) as server:
        yield server


@pytest.fixture
def project(tmp_path, monkeypatch, fork_server):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path, fork_server)
    yield project
    for process in project.started:
        process.kill()
        process.communicate()
