"""What file handlers, and connectors that read named files, have in common."""

import math
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import AfterValidator

from lucille.components.connector import Publisher
from lucille.components.files import FileHandler
from lucille.components.records import Packed, Rejected, Split
from lucille.document import Document
from lucille.errors import ConnectorError, LucilleError, SourceChanged, describe_error

_Record = Document | Rejected | Packed | Split


def _check_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError("must be a text encoding, such as utf-8, utf-16 or windows-1252") from None
    return name


Encoding = Annotated[str, AfterValidator(_check_encoding)]
"""The type of a setting that names a text encoding: an unknown one is refused."""


@contextmanager
def seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """The stream itself if it can seek, or else a temporary file with its bytes."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def publish_file(
    publisher: Publisher,
    handler: FileHandler,
    location: str,
    *,
    on_confirmed: Callable[[], object] | None = None,
    on_failed: Callable[[], object] | None = None,
    leaves_source: bool = False,
) -> None:
    """Publishes the records of one file as one item, which sync skips while the file is unchanged.

    The file is opened through the handler's context. A bad record fails alone; a file that cannot be opened or read
    to its end raises ConnectorError. A local file that changes while it is read counts as a failure.

    The actions are those of `Item`, and do not run for a file that has changed since it was opened. `leaves_source`
    says that `on_confirmed` takes the file away.
    """
    try:
        stream = handler.context.open(location)
    except OSError as error:
        raise ConnectorError(f"cannot open {location}: {error.strerror or error}") from error
    with stream:
        opened = _OpenedFile(stream)
        version = opened.version and f"{opened.version}:{handler.fingerprint()}"

        def unless_changed(action: Callable[[], object]) -> None:
            if opened.has_changed():
                handler.context.warn(f"{location} has changed since it was read, so it stays for the next run.")
            else:
                action()

        with publisher.item(location, version) as item:
            if on_confirmed:
                item.on_confirmed(partial(unless_changed, on_confirmed))
            if on_failed:
                item.on_failed(partial(unless_changed, on_failed))
            if leaves_source:
                item.leaves_source()
            if not item.changed:
                _claim_ids(handler, location)
                return
            reader = handler.read_splits if publisher.smallest_split < math.inf else handler.read_packed
            read: Callable[[], Iterator[_Record]] = partial(reader, stream, location)
            with closing(_read(read, location, opened)) as records:
                for record in records:
                    publisher.publish_record(record)
            if opened.has_changed():
                item.incomplete()
                publisher.reject(location, str(SourceChanged.while_reading(location)))


class _OpenedFile:
    """The version that a local file had when it was opened. Any other stream has none, and never changes."""

    def __init__(self, stream: BinaryIO) -> None:
        self._path = getattr(stream, "name", None)
        try:
            self.version = _version(os.fstat(stream.fileno())) if isinstance(self._path, str) else None
        except (OSError, AttributeError):
            self.version = None

    def has_changed(self) -> bool:
        try:
            return self.version is not None and _version(Path(str(self._path)).stat()) != self.version
        except OSError:
            return False  # What was read of a file that is gone is whole.


def _version(status: os.stat_result) -> str | None:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}" if stat.S_ISREG(status.st_mode) else None


def _claim_ids(handler: FileHandler, location: str) -> None:
    try:
        handler.claim_ids(location)
    except LucilleError as error:
        raise ConnectorError(f"cannot read {location}: {error}") from error


def _read(read: Callable[[], Iterator[_Record]], location: str, opened: _OpenedFile) -> Generator[_Record, None, None]:
    try:
        yield from read()
    except Exception as error:
        if not opened.has_changed():  # A file that is still being written is not a bad one.
            raise ConnectorError(f"cannot read {location}: {describe_error(error)}") from error
