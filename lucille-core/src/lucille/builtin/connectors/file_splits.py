"""Whole files as splits, and the choice of the files that lanes read."""

import random
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO

from lucille import (
    Context,
    Document,
    FileHandler,
    FileInfo,
    HeldFile,
    LucilleError,
    Rejected,
    SourceChanged,
    Split,
    Storage,
)
from lucille.builtin.connectors.file_document import CONTENT, describe_file, explain, load_content
from lucille.builtin.connectors.file_reader import FileReader

MAX_PREFETCH_BYTES = 4 * 2**20
SMALLEST_CONTENT = 768 * 2**10
"""Loading a smaller file and sending it to a lane costs the runner less than a split does."""
SMALLEST_DOWNLOAD = 128 * 2**10
"""Any download costs more than a split, but each split is a batch, and small documents are cheaper in long ones."""
_LEAST_STREAK = 4

_Records = Iterator[Document | dict[str, Any] | Rejected]


@dataclass(frozen=True, kw_only=True)
class _WholeFile(Split):
    """The split of one whole file.

    It fails under the id of the file's document, as a file that the connector reads does.
    """

    file: FileInfo
    held: HeldFile | None
    """With it, a local file can be read again, as for a dead letter, after it is gone."""

    def read(self, context: Context) -> _Records:
        storage: Storage = context.storage(self.file.uri)
        try:
            yield from self._records(storage, context)
        except Exception as error:
            self._check_unchanged(storage)  # A file that is still being written is not a bad one.
            raise LucilleError(explain(error)) from error
        self._check_unchanged(storage)

    def _records(self, storage: Storage, context: Context) -> _Records:
        raise NotImplementedError

    def _open(self, storage: Storage) -> BinaryIO:
        return storage.open(self.file.uri) if self.held is None else self.held.open()

    def _check_unchanged(self, storage: Storage) -> None:
        is_elsewhere = self.held is not None and not self.held.is_at_its_path()  # What was read of it is then whole.
        if not is_elsewhere and has_changed(storage, self.file):
            raise SourceChanged.while_reading(self.file.uri)


@dataclass(frozen=True, kw_only=True)
class _FileContent(_WholeFile):
    """A file that becomes one document."""

    id_prefix: str
    max_content_bytes: int

    def _records(self, storage: Storage, context: Context) -> _Records:
        content = load_content(partial(self._open, storage), self.file.size, self.max_content_bytes)
        yield describe_file(self.file, self.id_prefix) | {CONTENT: content}


@dataclass(frozen=True, kw_only=True)
class _FileRecords(_WholeFile):
    """A file whose records a handler reads."""

    handler_block: Mapping[str, Any] = field(repr=False)
    seed: int

    def _records(self, storage: Storage, context: Context) -> _Records:
        # A handler need not be safe for threads, so each has its own.
        key = (context, threading.get_ident(), repr(self.handler_block))
        handler = context.shared(key, partial(context.create, FileHandler, self.handler_block))
        with self._open(storage) as stream:
            yield from handler.read_whole(stream, self.file.uri, self.seed)


class FileSplits:
    """Decides which of a listing's files the lanes read, and makes their splits.

    Whatever is not a split waits until the splits before it are read. Where the two kinds alternate, files would so be
    read one at a time, by busy lanes. A file that is quick to read is therefore a split only in a streak of such files.
    """

    def __init__(self, reader: FileReader, storage: Storage, smallest_split: int) -> None:
        self._reader = reader
        self._storage = storage
        self._smallest_split = smallest_split
        self._smallest_content = SMALLEST_DOWNLOAD if storage.concurrent_reads > 1 else SMALLEST_CONTENT
        self._concurrent_reads = storage.concurrent_reads
        self._streak = self._least_streak = max(_LEAST_STREAK, storage.concurrent_reads)
        self._seeds = random.SystemRandom()

    def split_of(self, file: FileInfo) -> Split | None:
        """The split for a file, or None to leave the file to the connector."""
        if not self._pays(file):
            self.end_streak()
            return None
        self._streak += 1
        if self._streak <= self._least_streak and file.size <= MAX_PREFETCH_BYTES:
            return None
        reader = self._reader
        common: dict[str, Any] = {
            "name": file.uri,
            "failure_id": reader.doc_id(file.uri),
            "size": max(file.size, self._smallest_split),  # A small file may be slow to parse.
            "concurrent_reads": self._concurrent_reads,
            "file": file,
            "held": self._hold(file),
        }
        if block := reader.handlers.find_block(file.name):
            return _FileRecords(**common, handler_block=block, seed=self._seeds.getrandbits(128))
        return _FileContent(**common, id_prefix=reader.id_prefix, max_content_bytes=reader.options.max_content_bytes)

    def end_streak(self) -> None:
        """Notes a file that is no split, such as an unchanged one."""
        self._streak = 0

    def _hold(self, file: FileInfo) -> HeldFile | None:
        """Holds a local file open for its lane, if it can.

        A file that cannot be opened, or is no longer the one that was listed, is left for the lane to explain.
        """
        if not file.uri.startswith("file:"):
            return None
        with suppress(OSError, LucilleError), self._storage.open(file.uri) as stream:
            return None if has_changed(self._storage, file) else HeldFile.of(stream)
        return None

    def _pays(self, file: FileInfo) -> bool:
        reader = self._reader
        if reader.is_packed(file.name):
            return False
        if handler := reader.handlers.find(file.name):
            return file.size in vars(type(handler)).get("whole_file_sizes", ())  # A subclass must say so itself.
        return file.size >= self._smallest_content and reader.loads_content(file)


def has_changed(storage: Storage, file: FileInfo) -> bool:
    """Whether what was just read of a file may be a mix of two versions."""
    try:
        return storage.changes_in_place and storage.has_changed(file)
    except (OSError, LucilleError):
        return True  # In doubt, it is read again.
