"""The files of this machine."""

import itertools
import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, ClassVar

from lucille import FileInfo, LucilleError, Storage, Unlisted
from lucille.builtin.file_uris import escape, path_to_uri, to_path

_moving = threading.Lock()


class LocalStorage(Storage):
    """Lists, opens and moves local files, named by a path or a `file:` URI.

    It is always there, and needs no block. Links to files are read. Links to folders are not entered, unless one is
    the root of the walk; they are counted, as are pipes, sockets and devices. A move never replaces a file: the
    newcomer gets a name such as `a (2).txt`.

    Example:
        file {}
    """

    schemes: ClassVar[tuple[str, ...]] = ("file",)

    def list_files(self, uri: str, skip: Callable[[str], bool]) -> Iterator[FileInfo | Unlisted]:
        root_uri = path_to_uri(to_path(uri))
        root = Path(to_path(root_uri))
        if not root.is_dir():
            if not stat.S_ISREG(root.stat().st_mode):
                raise LucilleError(f"{root} is neither a file nor a folder")
            yield from self._describe_special(str(root), root_uri, root.lstat())
            return
        folders = [(str(root), root_uri)]
        while folders:
            path, folder_uri = folders.pop()
            if skip(folder_uri):
                continue
            try:
                yield from self._list_folder(path, folder_uri.removesuffix("/"), folders)
            except OSError as error:
                if folder_uri == root_uri:
                    raise
                yield Unlisted(folder_uri, error.strerror or str(error))

    def _list_folder(self, path: str, uri: str, folders: list[tuple[str, str]]) -> Iterator[FileInfo]:
        with _scan(path) as entries:
            for entry in entries:
                entry_uri = f"{uri}/{escape(name := entry.name)}"
                if entry.is_dir(follow_symlinks=False):
                    folders.append((str(Path(path, name)), entry_uri))
                    continue
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue  # It was moved or deleted a moment ago.
                if stat.S_ISREG(status.st_mode):
                    yield _describe(entry_uri, name, status)
                else:
                    yield from self._describe_special(str(Path(path, name)), entry_uri, status)

    def _describe_special(self, path: str, uri: str, status: os.stat_result) -> Iterator[FileInfo]:
        """A link has its own size and dates, but changes with its target."""
        info = _describe(uri, Path(path).name, status)
        try:
            target = Path(path).stat()
        except OSError:
            yield info  # A broken link fails when it is read.
            return
        if stat.S_ISREG(target.st_mode):
            if stat.S_ISLNK(status.st_mode):
                info.tag = f"{target.st_size}:{target.st_mtime_ns}:{target.st_ctime_ns}"
            yield info
        else:
            kind = "links to folders" if stat.S_ISDIR(target.st_mode) else "pipes, sockets and devices"
            self.context.log.warning("Skipping %s: %s are not read", uri, kind)
            self.context.count(f"skipped {kind}")

    def open(self, uri: str) -> BinaryIO:
        return open(to_path(uri), "rb")  # noqa: PTH123 - Path would take "" for the working directory.

    def move(self, uri: str, folder: str) -> None:
        source, parent = Path(to_path(uri)), Path(to_path(folder))
        parent.mkdir(parents=True, exist_ok=True)
        names = itertools.chain([source.name], (f"{source.stem} ({n}){source.suffix}" for n in itertools.count(2)))
        with _moving:
            shutil.move(source, next(parent / name for name in names if not os.path.lexists(parent / name)))


@contextmanager
def _scan(path: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through the folder's descriptor where there is one, so that `stat` need not follow each file's whole path."""
    with ExitStack() as stack:
        folder: int | str = path
        if os.scandir in os.supports_fd:
            stack.callback(os.close, folder := os.open(path, os.O_RDONLY | os.O_DIRECTORY))
        yield stack.enter_context(os.scandir(folder))


_HAS_BIRTH_TIME = hasattr(os.stat_result, "st_birthtime")


def _describe(uri: str, name: str, status: os.stat_result) -> FileInfo:
    modified = status.st_mtime_ns
    created = int(getattr(status, "st_birthtime", 0) * 1e6) * 1000 if _HAS_BIRTH_TIME else modified
    # The inode's change time gives away an edit that kept the size and put the modification time back.
    return FileInfo(uri, name, status.st_size, modified, created, str(status.st_ctime_ns))
