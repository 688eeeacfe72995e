"""Reading files: handlers turn bytes into documents, and a fetcher finds the bytes."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from lucille.components.component import Component
from lucille.components.records import Packed, Rejected, Split
from lucille.document import Document
from lucille.errors import LucilleError


class FileHandler(Component):
    """Reads the records of one kind of file. One instance serves many files."""

    entry_point_group: ClassVar[str] = "lucille.file_handlers"
    whole_file_sizes: ClassVar[range] = range(0)
    """The sizes of the files that FileConnector may leave to lanes, where other instances call `read_whole`.

    A lane holds all of a file's records at once. A subclass does not inherit this.
    """

    doc_id_prefix: str = ""
    """Text to put before each document's id."""

    def read(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected]:
        """Yields the records of `stream`, which may not be seekable. `source` is its path or URI.

        Yield `Rejected` for a bad record and go on. If this raises, the file fails; what it yielded stays.
        """
        raise NotImplementedError(f"{type(self).__name__} must define read")

    def read_packed(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected | Packed]:
        """Like `read`, but a handler that can find ids more quickly than whole documents may yield `Packed`."""
        self.claim_ids(source)
        return self.read(stream, source)

    def read_splits(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected | Packed | Split]:
        """Like `read_packed`, but for where lanes can read. A handler that can cut a file unparsed yields `Split`.

        The stream is at its start. Where `HeldFile.of(stream)` gives a file, a split can refer to a range of it.
        Otherwise a split must carry its bytes.
        """
        return self.read_packed(stream, source)

    def read_whole(self, stream: BinaryIO, source: str, seed: int) -> Iterator[Document | Rejected]:
        """Like `read`, but it may be called again for a file, and must then yield the same for the same `seed`."""
        return self.read(stream, source)

    def id_stem(self, source: str) -> str | None:
        """What this file's ids start with, if they are made from its name and not from its content."""
        return None

    def claim_ids(self, source: str) -> None:
        """Raises LucilleError if another file of this run has the same `id_stem`, and so the same ids.

        `read_packed` calls it. A connector calls it too for a file that it skips as unchanged.
        """
        if (stem := self.id_stem(source)) is None:
            return
        owners: dict[str, str] = self.context.shared("files by id stem", dict)
        if _as_uri(owner := owners.setdefault(stem, source)) != _as_uri(source):
            raise LucilleError(
                f"its records would get the same ids as those of {owner}, and overwrite them. "
                "Set idsByPath: true, which puts each file's whole path in its ids"
            )

    def fingerprint(self) -> str:
        """A digest of the settings and of a custom handler's code. Sync reads every file again when it changes."""
        code = self.context.fingerprint_code(type(self)) or ""
        return hashlib.blake2b(f"{self!r}{code}".encode(), digest_size=8).hexdigest()


def _as_uri(source: str) -> str:
    return source if re.match(r"\w\w+:", source) else Path(source).absolute().as_uri()


class Fetcher:
    """Opens locations for a component whose `fetcherClass` names it, in place of the storages."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        """The whole config block of that component."""

    def start(self) -> None:
        """Takes resources. It is called before the first `open`."""

    def stop(self) -> None:
        """Frees what `start` took."""

    def open(self, uri: str, doc: Document | None) -> BinaryIO:
        """Opens a location. `doc` is the document being processed, if there is one."""
        raise NotImplementedError(f"{type(self).__name__} must define open")
