"""The local file that an indexer writes, which only a run that finishes may replace."""

import contextlib
import errno
import io
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from lucille.system import change_owner, names_a_descriptor

_OWNER_ONLY = 0o600
_MOST_JOINED_BYTES = 8 * 2**20  # Joining saves system calls, but makes a copy.


def partial_path(path: Path) -> Path:
    """Where the new content of `path` is written until the run finishes. A link's target is what gets replaced."""
    target = path.resolve()
    return target.with_name(f"{target.name}.partial")


def is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe or a descriptor, which can be written to but not replaced."""
    return names_a_descriptor(path) or (path.exists() and not path.is_file())


class OutputFile:
    """A file that is open for writing. Its methods raise OSError.

    Unless it is appended to or is a stream, it is written beside its path, and `finish` puts it there.
    """

    def __init__(self, path: Path, *, append: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self.partial: Path | None = None
        """The file that holds what was written, until `finish`."""
        if append or is_stream(path):
            self._file = io.FileIO(path, "a" if append else "w", opener=_open_privately)
            return
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        self.partial = partial_path(path)
        self.partial.unlink(missing_ok=True)
        self._file = io.FileIO(self.partial, "x", opener=_open_privately)

    def is_empty(self) -> bool:
        return not os.fstat(self._file.fileno()).st_size

    def close_last_line(self) -> None:
        """Ends a last line that an editor or a killed run has left open."""
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                self.write([b"\n"])

    def write(self, pieces: Sequence[bytes]) -> None:
        """Hands all the pieces to the system, or takes back the part that fitted."""
        if sum(map(len, pieces)) <= _MOST_JOINED_BYTES:
            pieces = [b"".join(pieces)]
        written = 0
        try:
            for piece in pieces:
                rest = memoryview(piece)
                while rest:
                    count = self._file.write(rest)
                    written, rest = written + count, rest[count:]
        except OSError:
            with contextlib.suppress(OSError):  # A pipe cannot take anything back.
                self._file.truncate(self._file.seek(-written, os.SEEK_END))
            raise

    def finish(self) -> None:
        """Closes the file and puts it in its place, with the permissions of the one that it replaces."""
        if self.partial is None:
            return
        if not self._owns_partial():
            self.partial = None
            raise OSError(errno.EBUSY, "another run has begun to write it")
        os.fsync(self._file.fileno())
        self._file.close()
        target = self._path.resolve()
        if target.exists():
            _copy_permissions(target, self.partial)
        try:
            self.partial.replace(target)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            shutil.copyfile(self.partial, target)  # A file that is mounted into a container cannot be renamed over.
            self.partial.unlink()
        self.partial = None

    def discard(self) -> None:
        """Removes what was written beside the path."""
        if self.partial is not None and self._owns_partial():
            self._file.close()
            self.partial.unlink()
        self.partial = None

    def close(self) -> None:
        self._file.close()

    def _owns_partial(self) -> bool:
        if self.partial is None or self._file.closed or not self.partial.exists():
            return False
        return os.path.samestat(self.partial.stat(), os.fstat(self._file.fileno()))


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)


def _copy_permissions(old: Path, new: Path) -> None:
    """Gives `new` the owner, group, mode and access list of `old`, as far as this user may."""
    wanted = old.stat()
    for owner, group in (-1, wanted.st_gid), (wanted.st_uid, -1):
        if (wanted.st_uid, wanted.st_gid) != (new.stat().st_uid, new.stat().st_gid):
            with contextlib.suppress(PermissionError):
                change_owner(new, owner, group)
    with contextlib.suppress(PermissionError):  # Some mounted shares have one mode for all files.
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != wanted.st_gid:  # Another group must not gain what the old one could do.
            new.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)
