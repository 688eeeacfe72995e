"""The base class of the indexers that write a file of records."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from lucille import Delete, DeleteByField, Failure, Indexer, IndexerError, Operation, Upsert, setting
from lucille.builtin.indexers.output_file import OutputFile, is_stream, partial_path

DELETED = "___deleted"


class FileIndexer(Indexer):
    """Writes one record for each operation, in order. A subclass says what a record looks like."""

    supports = frozenset({Upsert, Delete, DeleteByField})
    single_writer = True
    persists = False
    record_end: ClassVar[bytes] = b""
    """What follows each record. Adding it in `record` would copy the record, which may be very large."""

    path: str = setting(min_length=1)
    """The local file to write. Missing folders are created, and a new file is readable by its owner only."""
    append: bool = False
    """Adds to the file. Otherwise each run that finishes replaces it, except a replay."""

    def __post_init__(self) -> None:
        self._file: OutputFile | None = None
        self._has_records = False
        self._fresh_identity = uuid.uuid4().hex

    def header(self) -> bytes:
        """What an empty file gets first."""
        return b""

    def record(self, operation: Operation) -> bytes:
        """The operation as it stands in the file, up to `record_end`. Raises ValueError to refuse it."""
        raise NotImplementedError

    def target(self) -> str:
        return str(Path(self.path).resolve())

    def local_files(self) -> Sequence[Path]:
        path = Path(self.path)
        return [] if is_stream(path) else [path, partial_path(path)]

    def identity(self) -> str | None:
        # A file that starts afresh is a new index each time, so sync must write everything again.
        return None if self.append else self._fresh_identity

    def prepare(self) -> None:
        self._opened()

    def render(self, upsert: Upsert) -> bytes:
        return self.record(upsert)

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        records, failures = [], []
        for position, operation in enumerate(operations):
            try:
                records.append(getattr(operation, "rendered", None) or self.record(operation))
            except ValueError as error:
                failures.append(Failure(position, str(error)))
        with self._explained():
            self._opened().write([piece for record in records for piece in (record, self.record_end)])
        self._has_records |= bool(records)
        return failures

    def finish(self) -> None:
        with self._explained():
            self._opened().finish()

    def stop(self) -> None:
        if self._file is None:
            return
        file, self._file = self._file, None
        with self._explained(), contextlib.closing(file):
            if not self._has_records:
                file.discard()
            elif file.partial:  # It stays, as the source may have given up these records, by moving their file.
                self.context.warn(f"{self.path} is unchanged, as the run did not finish. Its output is {file.partial}.")

    def _opened(self) -> OutputFile:
        if self._file is None:
            with self._explained():
                self._file = OutputFile(Path(self.path), append=self.append or self.context.appending)
                if self._file.is_empty():
                    self._file.write([self.header()])
                else:
                    self._file.close_last_line()
        return self._file

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise IndexerError(f"cannot write {error.filename or self.path}: {error.strerror}", fatal=True) from error


def with_children(upsert: Upsert) -> dict[str, Any]:
    """The fields to write for a document, with its attached children."""
    return {**upsert.body, "___children": upsert.children} if upsert.children else upsert.body


def describe_deletion(deletion: Delete | DeleteByField) -> dict[str, Any]:
    """The fields of the record that stands for a deletion."""
    if isinstance(deletion, Delete):
        return {"id": deletion.id, DELETED: True}
    return {DELETED: {deletion.field: deletion.value}}
