"""Installs servers into the cache, from conda-forge, Maven or npm."""

import os
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import pytest
from filelock import FileLock

from lucille.system import own_uid

INSTALL_SECONDS = 900
NO_SERVERS_VARIABLE = "LUCILLE_TEST_NO_SERVERS"
LEFT_OUT = "left out by --no-servers: it needs "


def needs(what: str) -> None:
    """Says that a test needs more than Python's packages, such as a model. Under `--no-servers` that skips it."""
    if os.environ.get(NO_SERVERS_VARIABLE):
        pytest.skip(LEFT_OUT + what)


def unavailable(reason: str) -> NoReturn:
    """Skips the test, or fails it in CI, where a skip would go unnoticed."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require_tool(name: str) -> str:
    """The path of a program that the test cannot do without."""
    needs(name)
    return shutil.which(name) or unavailable(f"this test needs {name}, which is not on PATH")


def is_root() -> bool:
    return own_uid() == 0


def cache_folder() -> Path:
    """`LUCILLE_TEST_CACHE`, or else `~/.cache/lucille-testing`.

    Root's is under `/var/cache`, because some servers must run as `nobody`, who cannot enter root's home.
    """
    default = "/var/cache/lucille-testing" if is_root() else "~/.cache/lucille-testing"
    return Path(os.environ.get("LUCILLE_TEST_CACHE") or default).expanduser().absolute()


def install_once(name: str, install: Callable[[Path], None]) -> Path:
    """The cache's folder of this name, which `install` fills unless a process has already done so."""
    needs(name)
    prefix = cache_folder() / name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    # A conda prefix cannot be renamed, so a marker that is written last tells a whole install from a broken one.
    marker = prefix / ".installed"
    with FileLock(prefix.with_name(f"{name}.lock")):
        if not marker.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            install(prefix)
            marker.touch()
    return prefix


def conda_install(prefix: Path, *packages: str) -> None:
    """Creates a conda prefix, which must not exist yet, with packages such as `postgresql=18`."""
    _run_installer(
        "micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages
    )


def npm_install(prefix: Path, *packages: str) -> None:
    """Installs packages, whose programs are then in `node_modules/.bin`."""
    _run_installer("npm", "install", "--prefix", prefix, "--no-audit", "--no-fund", *packages)


def maven_artifact(folder: Path, coordinates: str) -> Path:
    """Fetches one `group:artifact:version[:type]`, and returns the file."""
    _run_installer("mvn", "-B", "-q", "dependency:copy", f"-Dartifact={coordinates}", f"-DoutputDirectory={folder}")
    _, artifact, version, extension, *_ = [*coordinates.split(":"), "jar"]
    return folder / f"{artifact}-{version}.{extension}"


def maven_jars(folder: Path, *coordinates: str) -> None:
    """Fetches each `group:artifact:version`, with all that it depends on."""
    template = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    dependencies = "".join(f"<dependency>{template.format(*each.split(':'))}</dependency>" for each in coordinates)
    folder.mkdir(parents=True, exist_ok=True)
    pom = folder / "pom.xml"
    pom.write_text(
        f"<project><modelVersion>4.0.0</modelVersion>{template.format('test', 'test', 1)}"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
    _run_installer("mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")
    pom.unlink()


def unzip(archive: Path, folder: Path) -> None:
    """Replaces an archive with its files, keeping programs executable."""
    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            extracted = Path(members.extract(member, folder))
            if member.external_attr >> 16 & 0o100:
                extracted.chmod(0o755)
    archive.unlink()


def _run_installer(tool: str, *arguments: str | Path) -> None:
    result = subprocess.run(
        [require_tool(tool), *arguments], capture_output=True, text=True, timeout=INSTALL_SECONDS, check=False
    )
    if result.returncode:
        unavailable(f"{tool} could not install a server:\n{(result.stdout + result.stderr)[-2000:]}")
