"""The base class of indexers, and the operations that they are handed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from lucille.components.lane_component import LaneComponent
from lucille.components.search import Hit, SearchQuery
from lucille.document import Document


class Upsert(Struct, gc=False):
    """The operation that writes a document. Change nothing in it, as it may be sent again."""

    index: str | None
    """The value of `indexOverrideField`, or else the indexer's `default_index()`."""
    id: str
    """The id in the index, after `idOverrideField`."""
    body: dict[str, Any]
    """The fields to send: filtered, with `id` overridden, and without children or flags."""
    document: Document
    """The whole document as it left the pipeline."""
    children: Sequence[dict[str, Any]] = ()
    """The attached children, filtered likewise."""
    routing: str | None = None
    version: int | None = None
    """The external version, where `versionType` asks for one."""
    rendered: Any = None
    """What the indexer's `render` made of it in a lane, if it did. `body` and `document` then hold only the id."""


class Delete(Struct, gc=False):
    """The operation that removes the document with this id. That there is none is no failure."""

    index: str | None
    id: str
    document: Document
    routing: str | None = None
    version: int | None = None


class DeleteByField(Struct, gc=False):
    """The operation that removes every document with `value` in `field`, including those written just before."""

    index: str | None
    field: str
    value: str
    document: Document


Operation = Upsert | Delete | DeleteByField


@dataclass(frozen=True)
class Failure:
    """An operation that the index refused."""

    position: int
    """Its position in the call's operations."""
    reason: str
    status: int | None = None
    """An HTTP status. If it is one of `indexer.retryableStatusCodes`, the operation is sent again."""


class StoredId(Struct, frozen=True, gc=False):
    """A document that an index holds, with what it takes to delete it."""

    id: str
    routing: str | None = None


class Indexer(LaneComponent):
    """Writes operations to a search engine or a store. Its settings are the top-level block named `config_key`.

    Each lane has its own instance, which one thread starts, calls and stops. The runner has one more, for the
    methods that concern the whole run: `validate_connection` and those after it.
    """

    entry_point_group: ClassVar[str] = "lucille.indexers"

    config_key: ClassVar[str | None] = None
    supports: ClassVar[Collection[type[Operation]]] = frozenset({Upsert})
    """The kinds of operation that it carries out. It is never handed another."""
    single_writer: ClassVar[bool] = False
    """True where only one instance may write, as to a file. The runner's instance then serves the whole run."""
    default_batch_size: ClassVar[int] = 100
    """How many operations a call gets where `indexer.batchSize` does not say."""
    batch_grace_seconds: ClassVar[float] = 0
    """How long a batch may go on filling after `indexer.batchTimeout`, while documents keep coming at that pace."""
    least_in_flight: ClassVar[int] = 0
    """How many documents may at least be in flight where `publisher.queueCapacity` does not say."""
    persists: ClassVar[bool] = True
    """False where nothing that it wrote can be taken out again, as from a log. Stale children are then left alone."""

    def start(self) -> None:
        """Takes resources, such as a client. It should not need the server to be up."""

    def stop(self) -> None:
        """Frees what `start` took. It is called whenever `start` returned, however the run ends."""

    def send_to_index(self, operations: Sequence[Operation]) -> Iterable[Failure] | None:
        """Writes the operations, and returns once that is done, with a Failure for each that was refused.

        They have one `index` and no id twice, and a DeleteByField comes alone. If the call as a whole fails, raise
        IndexerError. ConnectionError and TimeoutError are retried, and any other OSError ends the run.
        """
        raise NotImplementedError(f"{type(self).__name__} must define send_to_index")

    def render(self, upsert: Upsert) -> Any:
        """For a `single_writer`: the part of writing a document that lanes can do, such as making its line.

        It is called on an instance that is not started, and only for some documents. See `Upsert.rendered`.
        """
        return None

    def default_index(self) -> str | None:
        """The index, collection or table that its settings name."""
        return None

    def target(self) -> str:
        """Where it writes, without secrets: `http://localhost:9200/books`. State is kept apart for each target."""
        return self.default_index() or ""

    def validate_connection(self) -> None:
        """Raises IndexerError if the index cannot be reached, so that the run fails before it reads anything."""

    def prepare(self) -> None:
        """Creates what is missing, such as a table. It is called once, before anything is written."""

    def identity(self) -> str | None:
        """Something that changes when the index is recreated, such as its UUID, so that sync fills it again.

        None says that the index does not exist yet, or that the indexer cannot tell.
        """
        return None

    def fingerprint(self) -> str | None:
        """A text of the settings that shape the documents in the index, or None while they are at their defaults.

        Sync writes everything again when it changes. It is called on an indexer that is not started.
        """
        return None

    def local_files(self) -> Sequence[Path]:
        """The files on this machine that it writes. No source reads them, and none may name them."""
        return ()

    def commit(self) -> None:
        """Makes what was written searchable. It is called when a connector's documents have all ended."""

    def finish(self) -> None:
        """Called before `stop` if every connector ran to its end: the moment to put an output file in its place."""

    def list_ids(self, index: str | None) -> Iterator[StoredId]:
        """For `lucille verify`: each document that was written to an index and is still there, in any order.

        It holds a page at a time, leaves out attached children, and yields nothing if there is no such index. Where
        the user may not read the index, it raises IndexerError with the status 403.
        """
        raise NotImplementedError

    def search(self, query: SearchQuery) -> list[Hit]:
        """For `lucille search`: the best documents of `default_index()` for one query, the best first."""
        raise NotImplementedError

    def clear_readers(self, index: str | None, documents: Sequence[StoredId]) -> None:
        """Sets `readers` to an empty list in those of these documents that exist, and leaves all else in them as it is.

        Sync calls it when a file's readers have changed. Without this method, it deletes the documents instead.
        """
        raise NotImplementedError

    def write_mark(self, key: str, value: str) -> None:
        """Keeps a short text inside `default_index()`, where no search finds it and a backup includes it.

        Sync writes a new one with each change, and so notices an index that was restored. Both arguments are letters
        and digits. An indexer that has no such place, or no right to write there, does nothing.
        """

    def read_mark(self, key: str) -> str | None:
        """What `write_mark` last kept under this key, or None."""
        return None

    def begin_rebuild(self) -> str:
        """For `--rebuild`: creates an empty index that is to replace `default_index()`, and returns its name."""
        raise NotImplementedError

    def count(self, index: str) -> int:
        """For `--rebuild`: how many top-level documents were written to an index and are still there.

        If there is no such index, it returns 0, or raises IndexerError with the status 404.
        """
        raise NotImplementedError

    def finish_rebuild(self, index: str) -> None:
        """For `--rebuild`: points the alias `default_index()` at the new index, in one step."""
        raise NotImplementedError

    def abandon_rebuild(self, index: str) -> None:
        """For `--rebuild`: removes a new index that will not be used."""
        raise NotImplementedError
