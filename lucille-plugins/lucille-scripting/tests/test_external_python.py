import os
import sys
import zipfile
from pathlib import Path

import pytest

from lucille import StageError
from lucille_scripting.external_python import ExternalPython
from lucille_testing import run_stages

SCRIPT = """
import os, sys
from helper import SUFFIX
assert __name__ != "__main__"
calls = []

def process_document(doc):
    return eval(doc["code"], globals(), {"doc": {k: v for k, v in doc.items() if k != "code"}, "given": doc})

def note(doc):
    calls.append(doc["id"])

def report(doc):
    return {"calls": calls, "suffix": SUFFIX}
"""


@pytest.fixture
def external(start):
    Path("scripts").mkdir()
    Path("scripts/main.py").write_text(SCRIPT)
    Path("scripts/helper.py").write_text("SUFFIX = '!'")
    return lambda **settings: start(ExternalPython, **{"script_path": "scripts/main.py", **settings})


def test_what_is_returned_replaces_the_content(external):
    run = external(port=25333)
    assert run(code="{'id': 'd1', 'a.b [c]': [1]}", old=1) == {"a.b [c]": [1]}
    assert run(code="""'{"from": "text"}'""") == {"from": "text"}
    assert run(code="{**doc, 'seen': doc['raw']}", raw=b"\xff") == {"raw": b"\xff", "seen": "/w=="}
    assert run(code="{}", ___children=[{"id": "c"}]) == {"___children": [{"id": "c"}]}
    for nothing in ("None", "''"):
        assert run(code=nothing) == {"code": nothing}


def test_mistakes_fail_one_document_each(external):
    run = external()
    for code, reason in [
        ("1 / 0", r"ZeroDivisionError.*line 8 of scripts/main\.py"),
        ("[1]", "not list"),
        ("{'id': 'other'}", 'reserved field "id"'),
        ("{'___dropped': True}", "reserved field"),
        ("given.update(a=1)", "returned None"),
        ("{'a': float('nan')}", "Out of range float"),
        ("False", "not bool"),
        ("'words'", "not JSON"),
        ("{'a': {1}}", "not JSON serializable"),
        ("os.kill(os.getpid(), 9)", "status -9"),
    ]:
        with pytest.raises(StageError, match=reason):
            run(code=code)
    assert run(code="{'ok': 1}") == {"ok": 1}
    with pytest.raises(StageError, match="no function absent"):
        external(function_name="absent")()


def test_a_runaway_is_killed(external):
    run = external()
    pid = run(code="{'pid': os.getpid()}")["pid"]
    run.stage.timeout /= 100
    with pytest.raises(StageError, match=r"stopped after 0\.3 s"):
        run(code="sum(iter(int, 1))")
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_stages_with_one_script_share_its_globals(external):
    stage = {"class": "ExternalPython", "scriptPath": "scripts/main.py"}
    history = run_stages([{**stage, "functionName": name} for name in ("note", "report")], [{"id": "d1"}])
    assert [(doc["calls"], doc["suffix"]) for doc in history.indexed] == [(["d1"], "!")]


def test_python_executable_runs_the_script(external):
    Path("my-python").write_text(f'#!/bin/sh\nVIA=wrapper exec "{sys.executable}" "$@"\n')
    Path("my-python").chmod(0o755)
    assert external(python_executable="./my-python")(code="{'via': os.environ['VIA']}") == {"via": "wrapper"}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"script_path": "absent.py"}, "scriptPath"),
        ({"requirements_path": "absent.txt"}, "requirementsPath"),
        ({"python_executable": "absent-python"}, "pythonExecutable"),
        ({"script_path": "broken.py"}, "cannot load the script: NameError.*line 1"),
    ],
)
def test_what_stops_the_start(external, settings, reason):
    Path("broken.py").write_text("oops")
    with pytest.raises(StageError, match=reason):
        external(**settings)


def test_the_fingerprint_follows_the_script(external):
    stage = external().stage
    before = stage.fingerprint()
    Path("scripts/main.py").write_text("")
    assert stage.fingerprint() != before


@pytest.mark.slow
def test_requirements_go_into_a_virtual_environment(external):
    with zipfile.ZipFile("tide-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tide.py", "LEVEL = 'high'")
        wheel.writestr("tide-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tide\nVersion: 1\n")
        wheel.writestr("tide-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tide-1.dist-info/RECORD", "")
    Path("good.txt").write_text("--no-index\n./tide-1-py3-none-any.whl")
    run = external(requirements_path="good.txt", python_executable=sys.executable)
    found = run(code="{'level': __import__('tide').LEVEL, 'prefix': sys.prefix}")
    assert found == {"level": "high", "prefix": str(Path("python/venv").absolute())}
    Path("bad.txt").write_text("--no-index\n./absent-1-py3-none-any.whl")
    with pytest.raises(StageError, match=r"cannot install bad\.txt"):
        external(requirements_path="bad.txt")
