"""The storage for the files of this machine."""

import itertools
import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, ClassVar

from lucille import FileInfo, LucilleError, Storage, Unlisted
from lucille.builtin.file_uris import escape, path_to_uri, to_path
from lucille.system import creation_time_ns, scan_folder

_moving = threading.Lock()


class LocalStorage(Storage):
    """Lists, opens and moves local files, named by a path or a `file:` URI.

    It is always there, and needs no block. Links to files are read. Links to folders are not entered, unless one is
    the root of the walk; they are counted, as are pipes, sockets and devices. The run's own index, state and outputs
    are never listed. A move never replaces a file: the newcomer gets a name such as `a (2).txt`.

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
            yield from self._describe_other(root, root_uri, root.lstat())
            return
        own_files = self._own_files_below(root, root_uri)
        folders = [(root, root_uri)]
        while folders:
            path, folder_uri = folders.pop()
            if skip(folder_uri):
                continue
            try:
                yield from self._list_folder(path, folder_uri.removesuffix("/"), own_files, folders)
            except OSError as error:
                if folder_uri == root_uri:
                    raise
                yield Unlisted(folder_uri, error.strerror or str(error))

    def list_part(self, root_uri: str, path: Path, skip: Callable[[str], bool]) -> Iterator[FileInfo | Unlisted]:
        """Yields what `list_files` would for the folder `root_uri`, at or below one path in it, which may be gone."""
        root, uri = Path(to_path(root_uri)), path_to_uri(str(path))
        own_files = self._own_files_below(root, root_uri)
        try:
            if skip(root_uri) or uri in own_files:
                return
            for folder in reversed(path.parents[: len(path.parts) - len(root.parts) - 1]):
                folder_uri = path_to_uri(str(folder))
                if skip(folder_uri) or folder_uri in own_files or folder.is_symlink():
                    return
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                yield from self.list_files(uri, skip)
            else:
                yield from self._describe_other(path, uri, status)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            yield Unlisted(uri, error.strerror or str(error))

    def _own_files_below(self, root: Path, root_uri: str) -> set[str]:
        """The URIs under which a walk from `root`, which may be a link, would meet what this run writes."""
        real_root = root.resolve()
        return {
            f"{root_uri.removesuffix('/')}/{escape(path.relative_to(real_root).as_posix())}"
            for path in self.context.own_files
            if path.is_relative_to(real_root)
        }

    def _list_folder(
        self, path: Path, uri: str, own_files: set[str], folders: list[tuple[Path, str]]
    ) -> Iterator[FileInfo]:
        """Yields a folder's files, and adds its subfolders to `folders`."""
        with scan_folder(str(path)) as entries:
            for entry in entries:
                name = entry.name
                entry_uri = f"{uri}/{escape(name)}"
                if own_files and entry_uri in own_files:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append((path / name, entry_uri))
                    continue
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue  # It was moved or deleted a moment ago.
                if stat.S_ISREG(status.st_mode):
                    yield _describe(entry_uri, name, status)
                else:
                    yield from self._describe_other(path / name, entry_uri, status)

    def _describe_other(self, path: Path, uri: str, status: os.stat_result) -> Iterator[FileInfo]:
        """Describes what may be a link, a pipe or a device, if it is to be read."""
        info = _describe(uri, path.name, status)
        try:
            target = path.stat()
        except OSError:
            yield info  # A broken link fails when it is read.
            return
        if not stat.S_ISREG(target.st_mode):
            kind = "links to folders" if stat.S_ISDIR(target.st_mode) else "pipes, sockets and devices"
            self.context.log.warning("Skipping %s: %s are not read", uri, kind)
            self.context.count(f"skipped {kind}")
        elif not stat.S_ISLNK(status.st_mode):
            yield info
        elif not any(map(path.resolve().is_relative_to, self.context.own_files)):
            info.tag = _link_tag(target)
            yield info

    def has_changed(self, file: FileInfo) -> bool:
        path = to_path(file.uri)
        try:
            status = os.lstat(path)
            tag = _link_tag(Path(path).stat()) if stat.S_ISLNK(status.st_mode) else str(status.st_ctime_ns)
        except OSError:
            return False  # It is gone, or is a broken link, which its reader or mover reports.
        return (status.st_size, status.st_mtime_ns, tag) != (file.size, file.modified_ns, file.tag)

    def open(self, uri: str) -> BinaryIO:
        return open(to_path(uri), "rb")  # noqa: PTH123 - Path would take "" for the working directory.

    def move(self, uri: str, folder: str) -> None:
        source, parent = Path(to_path(uri)), Path(to_path(folder))
        parent.mkdir(parents=True, exist_ok=True)
        names = itertools.chain([source.name], (f"{source.stem} ({n}){source.suffix}" for n in itertools.count(2)))
        with _moving:
            shutil.move(source, next(parent / name for name in names if not os.path.lexists(parent / name)))


def _describe(uri: str, name: str, status: os.stat_result) -> FileInfo:
    # The inode's change time gives away an edit that kept the size and put the modification time back.
    return FileInfo(uri, name, status.st_size, status.st_mtime_ns, creation_time_ns(status), str(status.st_ctime_ns))


def _link_tag(target: os.stat_result) -> str:
    """The tag of a link, which has its own size and dates but changes with its target."""
    return f"{target.st_size}:{target.st_mtime_ns}:{target.st_ctime_ns}"
