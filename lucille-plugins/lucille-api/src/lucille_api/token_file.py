"""The token that guards a server for which no password is set."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from pydantic import SecretStr

from lucille import LucilleError
from lucille.system import IS_POSIX, own_uid

TOKEN_FILE = Path(".lucille/api-token")


def load_token(path: Path) -> SecretStr:
    """The token in the file. A new one is made if there is none, or if another user could have read or written it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # Two servers may start in one folder.
            token = path.read_text(encoding="ascii", errors="ignore").strip() if _is_private(path) else ""
            return SecretStr(token or _write_new_token(path))
    except OSError as error:
        raise LucilleError(
            f"cannot keep a token in {path}: {error.strerror}. Start in a folder that you may write to, "
            "or set LUCILLE_API_PASSWORD"
        ) from None


def _is_private(path: Path) -> bool:
    if not path.is_file():
        return False
    status = path.lstat()
    return not IS_POSIX or (status.st_uid == own_uid() and not status.st_mode & 0o077)


def _write_new_token(path: Path) -> str:
    token = secrets.token_hex(32)
    path.unlink(missing_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "w", encoding="ascii") as file:
        file.write(f"{token}\n")
    return token
