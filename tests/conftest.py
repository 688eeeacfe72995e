import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


class Reader:
    """Follows a page in an empty folder.

    A code block with a title is a file to write, an `sh` block is run, and a `text` block is part of its output.
    """

    def __init__(self, folder, shared):
        self.folder = folder
        self._shared = shared
        self.variables = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "UV_PYTHON")}
        self.variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables["MYPY_CACHE_DIR"] = str(shared / "mypy")
        self.variables["PIP_COMPILE"] = "false"  # Python compiles what it imports, which is far less.
        self._last_folder = folder / ".folder"

    def run(self, commands):
        for name in [".", *re.findall(r"^cd (\S+)$", commands, re.MULTILINE)]:
            self._share_bytecode(self.folder / name / ".venv")
        script = f"{commands}\npwd > {shlex.quote(str(self._last_folder))}"
        result = subprocess.run(
            ["bash", "-euc", script], cwd=self.folder, env=self.variables, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{commands}\n{result.stdout}\n{result.stderr}"
        self.folder = Path(self._last_folder.read_text().strip())
        return result.stdout

    def _share_bytecode(self, environment):
        """Does for an environment that a page may make what `share_bytecode` in noxfile.py does for those of nox."""
        if sys.pycache_prefix:
            libraries = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
            link = Path(sys.pycache_prefix, libraries.relative_to(libraries.anchor))
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.unlink(missing_ok=True)
                link.symlink_to(self._shared)

    def copy(self, name, into=None):
        """Gives the reader a folder of the repository, as a clone has it."""
        unwanted = shutil.ignore_patterns(".*", "__pycache__", "tests")
        shutil.copytree(ROOT / name, (into or self.folder) / name, ignore=unwanted)

    def follow(self, blocks):
        output = ""
        for language, title, text in blocks:
            if title:
                (self.folder / title).write_text(text, encoding="utf-8")
            elif language == "sh":
                output = self.run(text)
            elif language == "text":
                assert text.strip() in output

    @staticmethod
    def blocks_of(page):
        return BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def shared_caches(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture
def reader(tmp_path, shared_caches):
    return Reader(tmp_path, shared_caches)
