"""Fetches the Tika server's jar into the user's cache."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
import requests
from filelock import FileLock

from lucille import StageError

VERSION = "3.3.2"
NAME = f"tika-server-standard-{VERSION}.jar"
DEFAULT_URL = f"https://repo.maven.apache.org/maven2/org/apache/tika/tika-server-standard/{VERSION}/{NAME}"
SHA256 = "cdbe7fde72583dec8528f9c0ed962cacb7f6624f9900b1f733df638410f77540"
_SIZE = 76_497_574
_ADVICE = f'Set "serverJar" to a copy of {NAME}, "serverJarUrl" to a mirror, or "serverUrl" to a running server'


def cached_jar(url: str) -> Path:
    """The jar, downloaded unless a true copy is there. Of several callers at once, only one downloads."""
    folder = platformdirs.user_cache_path("lucille", appauthor=False) / "tika"
    jar, partial = folder / NAME, folder / f"{NAME}.part"
    host = urlsplit(url).hostname
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if _is_genuine(jar):
                return jar
            try:
                _download(url, partial)
                if not _is_genuine(partial):
                    raise StageError(f"the Tika server that {host} sent has the wrong checksum. {_ADVICE}")
                partial.replace(jar)
            finally:
                partial.unlink(missing_ok=True)
    except requests.RequestException as error:
        # Its message has the whole URL, which may hold a password.
        reason = type(error).__name__ if error.response is None else f"status {error.response.status_code}"
        raise StageError(f"cannot download the Tika server from {host} ({reason}). {_ADVICE}") from None
    except OSError as error:
        raise StageError(f"cannot keep the Tika server in {folder}: {error.strerror}. {_ADVICE}") from None
    return jar


def _download(url: str, path: Path) -> None:
    with requests.get(url, stream=True, timeout=60) as response, path.open("wb") as file:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 20):
            file.write(chunk)
            if file.tell() > _SIZE:
                break


def _is_genuine(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == SHA256
