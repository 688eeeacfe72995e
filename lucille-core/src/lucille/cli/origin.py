"""Where Lucille's own distributions come from: a clone, a folder of wheels, or a git URL. No package index has them."""

import email
import json
import re
import subprocess
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lucille.system import path_from_uri_path

CORE = "lucille-core"

Requirements = dict[str, list[str]]
"""What a distribution requires with each of its extras. What it always requires is under the empty name."""


@dataclass(frozen=True)
class FolderOrigin:
    """A clone of the repository, or a folder with its wheels."""

    folder: Path

    def url_of(self, name: str) -> str:
        return self.path_of(name).as_uri()

    def uv_source_of(self, name: str) -> dict[str, str]:
        return {"path": self.path_of(name).as_posix()}

    def requirements(self) -> dict[str, Requirements]:
        """What each distribution here requires."""
        return {name: _read_requirements(path) for name, path in _distributions_in(self.folder).items()}

    def path_of(self, name: str) -> Path:
        path = _distributions_in(self.folder).get(name)
        if path is None:
            raise ValueError(f"{self.folder} has no {name}")
        return path


@dataclass(frozen=True)
class GitOrigin:
    """The repository, at one revision or else at its default branch."""

    url: str
    revision: str = ""

    def url_of(self, name: str) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"git+{self.url}{revision}#subdirectory={_subdirectory_of(name)}"

    def uv_source_of(self, name: str) -> dict[str, str]:
        source = {"git": self.url, "subdirectory": _subdirectory_of(name)}
        if self.revision:
            source["rev"] = self.revision
        return source

    def requirements(self) -> dict[str, Requirements]:
        """What each distribution here requires. It is read from a clone that is then thrown away."""
        with tempfile.TemporaryDirectory() as clone:
            self._git("clone", "--quiet", "--no-checkout", "--filter=blob:none", "--", self.url, clone)
            self._git("-C", clone, "checkout", "--quiet", self.revision or "HEAD", "--")
            return FolderOrigin(Path(clone)).requirements()

    def _git(self, *arguments: str) -> None:
        try:
            subprocess.run(["git", *arguments], check=True, capture_output=True, text=True)
        except FileNotFoundError:
            raise ValueError(f"Reading {self.url} needs git, which is not on PATH") from None
        except subprocess.CalledProcessError as error:
            raise ValueError(f"Cannot read {self.url}: {error.stderr.strip().rstrip('.')}") from None


Origin = FolderOrigin | GitOrigin


def origin_at(location: str) -> Origin:
    """The origin that a user names: a folder, or a git URL, which may end in `@revision`."""
    if scp_style := re.fullmatch(r"([\w.-]+@[\w.-]+):(?!//)(.+)", location):
        location = f"ssh://{scp_style[1]}/{scp_style[2]}"
    if "://" not in location:
        return FolderOrigin(Path(location).expanduser().resolve())
    parts = urlsplit(location.removeprefix("git+"))
    if parts.password or (parts.username and parts.scheme != "ssh"):
        raise ValueError("The URL holds credentials, which would be written into files. Leave those to git")
    path, _, revision = parts.path.partition("@")
    return GitOrigin(f"{parts.scheme}://{parts.netloc}{path}", revision)


def own_origin() -> Origin:
    """The origin of the running core, as its installer recorded it. Raises ValueError if the record is of no use."""
    record = _installer_record()
    if "vcs_info" in record:
        return GitOrigin(record["url"], record["vcs_info"]["commit_id"])
    url = urlsplit(record.get("url", ""))
    if url.scheme == "file":
        return FolderOrigin(Path(path_from_uri_path(url.path)).parent)
    raise ValueError("Cannot tell where Lucille was installed from")


def core_is_editable() -> bool:
    return bool(_installer_record().get("dir_info", {}).get("editable"))


def _installer_record() -> dict[str, Any]:
    try:
        return dict(json.loads(distribution(CORE).read_text("direct_url.json") or "{}"))
    except PackageNotFoundError:
        return {}


def _subdirectory_of(name: str) -> str:
    return name if name in (CORE, "lucille-testing") else f"lucille-plugins/{name}"


def _distributions_in(folder: Path) -> dict[str, Path]:
    """The folder of each distribution, or else its newest wheel."""
    found = {}
    for wheel in sorted(folder.glob("lucille_*.whl"), key=lambda wheel: wheel.stat().st_mtime):
        found[wheel.name.partition("-")[0].replace("_", "-")] = wheel
    for pattern in ("lucille-*/pyproject.toml", "lucille-plugins/lucille-*/pyproject.toml"):
        for pyproject in folder.glob(pattern):
            found[pyproject.parent.name] = pyproject.parent
    return found


def _read_requirements(path: Path) -> Requirements:
    if path.is_dir():
        project = tomllib.loads((path / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        return {"": project.get("dependencies", []), **project.get("optional-dependencies", {})}
    try:
        with zipfile.ZipFile(path) as wheel:
            name = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
            metadata = email.message_from_bytes(wheel.read(name))
    except (zipfile.BadZipFile, StopIteration):
        raise ValueError(f"{path} is not a whole wheel") from None
    requirements: Requirements = {extra: [] for extra in ["", *metadata.get_all("Provides-Extra", [])]}
    for requirement in metadata.get_all("Requires-Dist", []):
        extra = re.search(r"""extra == ['"](.+?)['"]""", requirement)
        requirements[extra[1] if extra else ""].append(requirement)
    return requirements
