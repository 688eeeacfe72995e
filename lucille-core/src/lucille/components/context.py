"""What the framework offers a component."""

import hashlib
import io
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from lucille.components.cache import Cache
from lucille.components.indexing_options import IndexingOptions
from lucille.components.settings import Settings
from lucille.decoding import decode_text
from lucille.document import Document
from lucille.errors import KeyPath, StageError, describe_error

T = TypeVar("T")
C = TypeVar("C", bound=Settings)


class Context(ABC):
    """A component's view of the run, found at `self.context`."""

    run_id: str
    log: logging.Logger
    config: Mapping[str, Any]
    """The whole resolved config, for the rare setting that stands outside the component's own block."""
    indexing: IndexingOptions
    """The `indexer` block."""
    lanes: int
    """The most lanes that may run side by side, so that each can take its share of the cores."""
    lane: int
    """The number of this component's lane, from 1. Outside the lanes it is 1."""
    appending: bool
    """Whether this run adds to the output of an earlier one, as a replay does. A file must then not be truncated."""
    cache: Cache
    """Keeps results on disk between runs, by their content and by this component's class, code and settings."""
    own_files: tuple[Path, ...]
    """The resolved paths of what this run writes: the state's folder, the index and the outputs, each with its
    side files, such as `lucille.db-wal`. A source leaves them out, with all below them.
    """

    @abstractmethod
    def open(self, uri: str, doc: Document | None = None) -> BinaryIO:
        """Opens a local path, a `classpath:` name or a storage's URI. Raises OSError or LucilleError if it cannot.

        `doc` is passed on to the component's `fetcherClass`.
        """

    def read_text(self, uri: str, encoding: str = "utf-8") -> str:
        """The whole text at a location, with every kind of line end as `\\n`. A byte-order mark outranks `encoding`."""
        with self.open(uri) as stream:
            return io.StringIO(decode_text(stream.read(), encoding), newline=None).read()

    def hash_files(self, uris: Iterable[str]) -> str:
        """A digest of the contents at these locations, for a stage's `fingerprint`. Raises StageError."""
        digests = []
        for uri in uris:
            try:
                with self.open(uri) as stream:
                    digests.append(hashlib.sha256(stream.read()).hexdigest())
            except OSError as error:
                raise StageError(f'cannot read "{uri}": {error.strerror or describe_error(error)}') from error
        return " ".join(digests)

    @abstractmethod
    def fingerprint_code(self, code: object) -> str | None:
        """The source of a user's class or function: its module, and every module of the user's that this imports.

        It is None for a component of an installed plugin.
        """

    @abstractmethod
    def storage(self, uri: str) -> Any:
        """The started `Storage` that serves a URI or a local path. It is stopped with the component.

        In `check()`, it is not started, and the call only shows that the URI can be served: else ConfigError.
        """

    @abstractmethod
    def shared(self, key: Hashable, load: Callable[[], T]) -> T:
        """One copy for all lanes of this process, for this run, of something large and read-only."""

    def map_in_lanes(self, function: Callable[[Any], T], arguments: Iterable[Any]) -> Iterator[T]:
        """Like `map`, but for a connector or its handler the lanes make the calls, side by side, where they can.

        All must be picklable. A call may be made again, or in vain, so it must change nothing.
        """
        return map(function, arguments)

    @abstractmethod
    def create(self, kind: Callable[..., C], settings: Mapping[str, Any], *, at: KeyPath = ()) -> C:
        """Builds and checks a nested component, such as a `FileHandler`, from a block with a `class`.

        `at` is where the block stands in this component's settings, for messages. Starting a nested stage and
        stopping it are the caller's job.
        """

    @abstractmethod
    def warn(self, text: str) -> None:
        """Adds a warning to the summary and the report. From a lane's process, it is logged instead."""

    @abstractmethod
    def count(self, name: str, amount: int = 1) -> None:
        """Adds to a counter that the summary and the report show, such as "empty extractions"."""
