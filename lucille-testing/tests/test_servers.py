import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from lucille_testing.servers import Server, require_tool
from lucille_testing.servers._install import install_once


class FileServer(Server):
    version = "1"

    def install(self, prefix):
        prefix.mkdir()

    def configure(self):
        (self.folder / "data.json").write_text("[1]")

    def command(self):
        return [sys.executable, "-m", "http.server", "--bind", self.host, str(self.port)]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LUCILLE_TEST_CACHE", str(tmp_path))
    monkeypatch.delenv("LUCILLE_TEST_NO_SERVERS", raising=False)  # These need only Python.


def test_a_server_keeps_its_port_and_data_over_a_restart_and_leaves_nothing():
    others = psutil.Process().children()
    with FileServer() as server:
        server.restart()
        assert server.request("GET", "/data.json") == [1]
        with pytest.raises(OSError, match="404"):
            server.request("GET", "/other")
    assert not server.folder.exists()
    assert set(psutil.Process().children()) <= set(others)


def test_a_server_whose_port_is_taken_fails_with_its_log():
    with FileServer() as first:

        class Clashing(FileServer):
            def configure(self):
                self.port = first.port

        with pytest.raises(pytest.fail.Exception, match="already in use"), Clashing():
            pass


def test_a_server_ends_when_the_tests_are_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = (
        f"import runpy; server = runpy.run_path({__file__!r})['FileServer']().__enter__();"
        "print(server._process.pid, flush=True); input()"
    )
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **options) as tests:
        server = psutil.Process(int(tests.stdout.readline()))
        tests.kill()
    assert not psutil.wait_procs([server], timeout=30)[1] or server.status() == psutil.STATUS_ZOMBIE


def test_an_install_happens_once_and_a_broken_one_is_redone():
    calls = []

    def install(prefix):
        prefix.mkdir()
        calls.append(prefix)
        if len(calls) == 1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        install_once("x", install)
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda _: install_once("x", install), range(8))) == {calls[0]}
    assert len(calls) == 2


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_a_missing_tool_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="no-such-tool") as raised:
        require_tool("no-such-tool")
    assert raised.type is outcome


@pytest.mark.parametrize(("options", "summary"), [([], "1 passed, 1 deselected"), (["--slow"], "2 passed")])
def test_slow_tests_run_only_when_asked_for(tmp_path, options, summary):
    (tmp_path / "test_two.py").write_text("import pytest\ndef test_a(): ...\n@pytest.mark.slow\ndef test_b(): ...\n")
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers", *options]
    assert summary in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout


def test_a_second_run_does_what_no_servers_left_out(tmp_path):
    (tmp_path / "test_three.py").write_text(
        "from lucille_testing.servers import needs\n"
        "def test_plain(): ...\n"
        "def test_model(): needs('a model')\n"
        "def test_server(solr_server): ...\n"
    )

    def summary(*options):
        command = [sys.executable, "-m", "pytest", "-q", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "1 passed, 2 skipped" in summary("--no-servers", "--write-outcomes=first.json")
    left_out = json.loads((tmp_path / "first.json").read_text())["left_out"]
    assert [(what.partition("-")[0], count) for what, count in left_out.items()] == [("a model", 1), ("solr", 1)]
    assert "1 passed, 2 deselected" in summary("--skip-passed=first.json", "-k", "not server")
