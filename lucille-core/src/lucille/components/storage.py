"""The base class of storages: places that hold files."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, ClassVar

from lucille.components.component import Component


@dataclass(slots=True)
class FileInfo:
    """A file, as a listing gives it."""

    uri: str
    """What `open` takes. A file document's id is made from it, so its spelling must never change."""
    name: str
    """What filters match: locally the base name, in a bucket the whole key."""
    size: int
    modified_ns: int
    """When it last changed, in nanoseconds since the epoch."""
    created_ns: int | None = None
    tag: str = ""
    """Anything else that changes when the content does, such as an ETag."""
    readers: tuple[str, ...] | None = None
    """Who can read it. FileConnector fills this in for `readPermissions`."""


@dataclass(frozen=True)
class Unlisted:
    """A folder that could not be listed. It counts as a failure, and the listing as incomplete."""

    uri: str
    reason: str


class Storage(Component):
    """Lists, opens and moves the files of some URI schemes. Its entry point is named after its settings block.

    Errors are OSError (FileNotFoundError for a missing file) or LucilleError. Several threads may call `open`
    and `move` at once.
    """

    entry_point_group: ClassVar[str] = "lucille.storage"

    schemes: ClassVar[tuple[str, ...]]
    concurrent_reads: ClassVar[int] = 1
    """How many small files are worth downloading at once."""
    changes_in_place: ClassVar[bool] = True
    """Whether a file can change under its reader. False where `open` gives one whole version, as in a bucket."""

    def start(self) -> None:
        """Takes resources, such as a client."""

    def stop(self) -> None:
        """Frees what `start` took."""

    def list_files(self, uri: str, skip: Callable[[str], bool]) -> Iterator[FileInfo | Unlisted]:
        """Yields the file at `uri`, or every file below it, without entering a folder whose URI `skip` is true for.

        Raises if `uri` itself cannot be listed.
        """
        raise NotImplementedError(f"{type(self).__name__} must define list_files")

    def open(self, uri: str) -> BinaryIO:
        """Opens a file for reading. The caller closes it."""
        raise NotImplementedError(f"{type(self).__name__} must define open")

    def has_changed(self, file: FileInfo) -> bool:
        """Whether a listing would now give another version of this file. One that is gone has not changed."""
        with contextlib.suppress(FileNotFoundError):
            for found in self.list_files(file.uri, lambda folder: folder != file.uri):
                if isinstance(found, FileInfo) and found.uri == file.uri:
                    return (found.size, found.modified_ns, found.tag) != (file.size, file.modified_ns, file.tag)
        return False

    def move(self, uri: str, folder: str) -> None:
        """Moves a file into the folder with that URI."""
        raise NotImplementedError(f"{type(self).__name__} cannot move files")
