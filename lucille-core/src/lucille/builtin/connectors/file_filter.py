"""Decides which files FileConnector reads, and which folders it enters."""

import posixpath
import time
from collections.abc import Iterable
from urllib.parse import unquote

from lucille import FileInfo
from lucille.builtin.connectors.file_options import FilterOptions
from lucille.builtin.file_uris import path_to_uri, scheme_of, to_path


class FileFilter:
    """The tests that `filterOptions` asks for."""

    def __init__(self, options: FilterOptions, move_targets: Iterable[str]) -> None:
        self._includes = options.includes
        self._excludes = options.excludes
        self._excluded_folders = options.exclude_folders
        cutoff = options.last_modified_cutoff
        self._oldest_ns = None if cutoff is None else time.time_ns() - int(cutoff.total_seconds() * 1e9)
        self.accepts_all = not (self._includes or self._excludes or cutoff is not None)
        self._skipped = {folder_key(folder) for folder in (*options.paths_to_skip, *move_targets)}

    def is_too_old(self, file: FileInfo) -> bool:
        return self._oldest_ns is not None and file.modified_ns < self._oldest_ns

    def accepts_name(self, file: FileInfo) -> bool:
        if self._excludes and any(pattern.matches(file.name) for pattern in self._excludes):
            return False
        return not self._includes or any(pattern.matches(file.name) for pattern in self._includes)

    def skips(self, root: str, folder_uri: str) -> bool:
        """Whether the walk from `root` stays out of this folder."""
        folder = folder_uri.rstrip("/")
        if folder in self._skipped:
            return True
        if not self._excluded_folders or folder == root.rstrip("/"):
            return False
        name = unquote(folder.rpartition("/")[2])
        return any(pattern.matches(name) for pattern in self._excluded_folders)


def folder_key(location: str) -> str:
    """The one spelling of a folder's path or URI."""
    if scheme_of(location) in ("", "file"):
        return path_to_uri(to_path(location)).rstrip("/")
    scheme, _, rest = location.partition("://")
    return f"{scheme}://{posixpath.normpath(rest)}"
