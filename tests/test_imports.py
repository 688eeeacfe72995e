"""Rules about imports that import-linter cannot state."""

import graphlib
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
