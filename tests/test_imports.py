"""Rules about imports that import-linter cannot state."""

import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[1]
PATTERNS = ["lucille-*/src/*/__init__.py", "lucille-plugins/*/src/*/__init__.py"]
PACKAGES = sorted(path.parent.name for pattern in PATTERNS for path in ROOT.glob(pattern))

# The libraries come first, for they choose by `sys.platform` what they import. Then ours are imported again.
WITHOUT_POSIX = """
import importlib, pkgutil, sys

def import_all():
    for name in sys.argv[1:]:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if not module.name.endswith(".__main__"):
                importlib.import_module(module.name)

import_all()
for name in list(sys.modules):
    if name.partition(".")[0] in sys.argv[1:]:
        del sys.modules[name]
for name in ["fcntl", "grp", "pty", "pwd", "resource", "termios"]:
    sys.modules[name] = None
import_all()
"""

PARTLY_PORTABLE = ("os", "platform", "signal", "sys")
NOT_PORTABLE = re.compile(
    r"""(fcntl|grp|msvcrt|pty|pwd|resource|termios|winreg)(\..*)?
    | os\.(name|[fl]?chown|fork|[gs]ete?[ug]id|getgroup\w+|[gs]etxattr|[gs]et(sid|pgid)|killpg|lockf|mkfifo|nice)
    | os\.(register_at_fork|sched_\w+|statvfs|sysconf|uname|wait\w*|O_(DIRECTORY|NOFOLLOW|NONBLOCK))
    | signal\.(SIG(?!INT|TERM|_)\w+|alarm|pause|pthread_\w+|setitimer)
    | platform\.system | sys\.platform | pass_fds | preexec_fn | process_group | creationflags""",
    re.VERBOSE,
)


def import_without_posix(packages, folder):
    command = [sys.executable, "-c", WITHOUT_POSIX, *packages]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_every_module_imports_without_fcntl_and_the_other_modules_that_windows_lacks(tmp_path):
    result = import_without_posix(PACKAGES, tmp_path)
    assert result.returncode == 0, result.stderr


def test_a_module_that_needs_fcntl_is_noticed(tmp_path):
    (tmp_path / "sample").mkdir()
    (tmp_path / "sample" / "__init__.py").touch()
    (tmp_path / "sample" / "locks.py").write_text("import fcntl")
    assert "import of fcntl halted" in import_without_posix(["sample"], tmp_path).stderr


def uses_of_the_system(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in PARTLY_PORTABLE:
            names.append(f"{node.value.id}.{node.attr}")
        elif isinstance(node, ast.keyword) and node.arg:
            names.append(node.arg)
    return {name for name in names if NOT_PORTABLE.fullmatch(name)}


def test_only_one_module_of_all_the_packages_depends_on_the_operating_system():
    sources = [path for pattern in PATTERNS for top in ROOT.glob(pattern) for path in top.parent.rglob("*.py")]
    uses = {path.as_posix().rpartition("/src/")[2]: uses_of_the_system(path.read_bytes()) for path in sources}
    assert uses.pop("lucille/system.py") > {"pwd", "os.killpg", "sys.platform", "pass_fds"}
    # What a killed run leaves behind can only be shown with the real signal.
    uses["lucille_testing/sync_parts.py"].discard("signal.SIGKILL")
    # This program runs under the user's own Python, which need not have Lucille.
    uses["lucille_scripting/worker.py"].discard("signal.alarm")
    assert {path: names for path, names in uses.items() if names} == {}


def test_no_module_of_the_core_imports_itself_through_others():
    """import-linter looks for circles among the children of a package. This also finds those through `__init__`."""
    graph = grimp.build_graph("lucille", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_import_linter_knows_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert sorted(settings["tool"]["importlinter"]["root_packages"]) == PACKAGES
