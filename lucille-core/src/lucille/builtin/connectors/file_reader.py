"""Turns one listed file into documents."""

import hashlib
import io
import math
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, BinaryIO

from lucille import Context, Document, FileInfo, LucilleError, Rejected, local_path_of
from lucille.builtin.connectors.archives import Allowance, Opener, gunzip, tar_entries, zip_entries
from lucille.builtin.connectors.file_filter import FileFilter
from lucille.builtin.connectors.file_options import FileOptions
from lucille.builtin.connectors.readers import Record
from lucille.builtin.file_handlers.by_extension import HandlersByExtension
from lucille.java import format_instant
from lucille.system import memory_limit, memory_limit_bytes

_ARCHIVES = {".zip": zip_entries, ".tar": tar_entries}
_PIECE_BYTES = 2**20
_COPIES_IN_A_RUN = 3
"""How many times its size a loaded file may take, on its way to the index."""


@dataclass(slots=True)
class Reading:
    """What the reading of one listed file has shown, besides its documents."""

    is_partial: bool = False
    """Whether some of it was not read, so that documents which it did not give may still be in it."""
    claimants: list[str] = field(default_factory=list)
    """The URIs of the files packed in it whose records' ids are made from their names."""


@dataclass(frozen=True)
class FileReader:
    """Reads a file as its name and the settings say: as an archive, as records, or as one document."""

    options: FileOptions
    handlers: HandlersByExtension
    file_filter: FileFilter
    id_prefix: str
    context: Context
    smallest_split: float
    """A smaller file is not worth leaving to the lanes."""

    def doc_id(self, uri: str) -> str:
        return _doc_id(uri, self.id_prefix)

    def needs_bytes(self, file: FileInfo) -> bool:
        return self.options.get_file_content or self.is_packed(file.name) or self.handlers.find(file.name) is not None

    def read(
        self, file: FileInfo, open_file: Opener, reading: Reading, *, is_entry: bool = False
    ) -> Generator[Record, None, None]:
        """Yields the file's documents. For a fault of the file's it yields `Rejected`, and never raises."""
        try:
            if not is_entry and self.is_packed(file.name):
                with open_file() as stream:
                    yield from self._unpack(file, stream, reading)
            elif handler := self.handlers.find(file.name):
                if is_entry and handler.id_stem(file.uri) is not None:
                    reading.claimants.append(file.uri)
                with open_file() as stream:
                    if file.size >= self.smallest_split:
                        stays = not is_entry and file.uri.startswith("file:")
                        yield from handler.read_splits(stream, file.uri, local_path_of(stream) if stays else None)
                    else:
                        yield from handler.read_packed(stream, file.uri)
            else:
                yield self._file_document(file, open_file)
        except Exception as error:
            reading.is_partial = True
            yield Rejected(self.doc_id(file.uri), f"cannot read {file.uri}: {explain(error)}")

    def claim_ids(self, uris: Iterable[str]) -> bool:
        """Claims the ids that these files' records get from their names. False if another file has some of them."""
        try:
            for uri in uris:
                if handler := self.handlers.find(uri):
                    handler.claim_ids(uri)
        except LucilleError:
            return False
        return True

    def _is_compressed(self, name: str) -> bool:
        return self.options.handle_compressed_files and name[-3:].lower() == ".gz"

    def _is_archive(self, name: str) -> bool:
        return self.options.handle_archived_files and name[-4:].lower() in _ARCHIVES

    def is_packed(self, name: str) -> bool:
        return self._is_compressed(name) or self._is_archive(name)

    def _unpack(self, file: FileInfo, stream: BinaryIO, reading: Reading) -> Iterator[Record]:
        if not file.size:
            raise LucilleError("it is empty")
        allowance = Allowance(file.size, self.options.max_expansion)
        name = file.uri.rpartition("/")[2]
        if self._is_compressed(file.name):
            name, stream = name[:-3], gunzip(stream, allowance)
        if not self._is_archive(name):
            unpacked = replace(file, uri=f"{file.uri}!{name}", name=name)
            yield from self.read(unpacked, lambda: stream, reading, is_entry=True)
            return
        for entry, open_entry in _ARCHIVES[name[-4:].lower()](stream, file.uri, allowance):
            if not self.file_filter.accepts_name(entry):
                self.context.count("filtered archive entries")
            elif self.file_filter.is_too_old(entry):
                self.context.count("filtered archive entries")
                reading.is_partial = True
            elif open_entry is None:
                self.context.count("skipped links and devices in archives")
            else:
                yield from self.read(entry, open_entry, reading, is_entry=True)

    def _file_document(self, file: FileInfo, open_file: Opener) -> Document:
        modified = _instant(file.modified_ns)
        fields: dict[str, Any] = {
            "id": self.doc_id(file.uri),
            "file_path": file.uri,
            "file_modification_date": modified,
            "file_size_bytes": file.size,
        }
        if file.created_ns is not None:
            fields["file_creation_date"] = (
                modified if file.created_ns == file.modified_ns else _instant(file.created_ns)
            )
        if self.options.get_file_content:
            self._check_content_size(file.size)
            with open_file() as stream:
                fields["file_content"] = self._load(stream, file.size)
        return Document.wrap(fields)

    def _load(self, stream: BinaryIO, listed_size: int) -> bytes:
        """Reads a stream whole, holding its bytes only once.

        There may be more than was listed: behind a link, in a compressed file or in one that grows.
        """
        start = stream.read(min(listed_size, _PIECE_BYTES))
        piece = stream.read(1)
        if not piece:
            return start
        content = io.BytesIO()
        content.write(start)
        while piece:
            self._check_content_size(content.tell() + len(piece))
            content.write(piece)
            piece = stream.read(_PIECE_BYTES)
        return content.getvalue()

    def _check_content_size(self, size: int) -> None:
        if size > (limit := self.options.max_content_bytes):
            raise LucilleError(f"it has more than {limit:,} bytes: exclude it, or raise fileOptions.maxContentBytes")
        if size > _PIECE_BYTES and size * _COPIES_IN_A_RUN > (memory_limit_bytes() or math.inf):
            raise LucilleError(
                f"it is too large to load within {memory_limit()}, as a file takes up to three times its size: "
                "exclude it, or allow more memory"
            )


def location_of(doc: Document, id_prefix: str) -> str | None:
    """The path of the file or archive entry that a document stands for. A handler's record has none."""
    uri = doc.get("file_path")
    return uri if isinstance(uri, str) and doc.id == _doc_id(uri, id_prefix) else None


def tombstone(uri: str, id_prefix: str) -> Document:
    """The document that says that a file is gone."""
    now = _instant(time.time_ns() // 1000 * 1000)
    sizes_and_dates = {"file_modification_date": now, "file_size_bytes": 0, "file_creation_date": now}
    doc = Document.wrap({"id": _doc_id(uri, id_prefix), "file_path": uri, **sizes_and_dates, "file_expired": True})
    doc.skip()
    return doc


def _doc_id(uri: str, prefix: str) -> str:
    return prefix + hashlib.md5(uri.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()


def explain(error: Exception) -> str:
    """An error as the reason why a file failed."""
    if isinstance(error, MemoryError):
        return f"it does not fit in {memory_limit()}"
    if isinstance(error, OSError | LucilleError):
        return getattr(error, "strerror", None) or str(error)
    return f"{type(error).__name__}: {error}"


def _instant(nanoseconds: int) -> str:
    """An instant as text, since a datetime cannot hold nanoseconds."""
    seconds, fraction = divmod(nanoseconds, 10**9)
    if not fraction:
        return f"{_whole_second(seconds)}Z"
    return f"{_whole_second(seconds)}.{str(fraction).zfill(9).removesuffix('000').removesuffix('000')}Z"


@lru_cache(256)  # A folder's files were often written together.
def _whole_second(seconds: int) -> str:
    return format_instant(datetime.fromtimestamp(seconds, UTC)).removesuffix("Z")
