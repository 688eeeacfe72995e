"""The index as the runner sees it: the calls that concern a whole run, not one batch."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from lucille.components.indexer import Delete, Indexer, StoredId
from lucille.errors import IndexerError
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.protocol.batch import Claim
from lucille.state.ledger.rows import Address

_IDS_A_CALL = 5000


class Target:
    """The index that the config names. Its indexer is started by the first call that needs it.

    `Rebuild` is the other kind: a new index that is to replace this one.
    """

    is_live = True
    """Whether what is written here is there to stay. It is False only while a rebuild may still be given up."""
    redo_reason: str | None = None
    """Why every document must be written to it, whatever the ledger says."""
    needs_every_claim = False
    """Whether `note_claims` must hear of every write."""
    name: str | None = None
    """The index that the lanes write to in place of the indexer's own."""

    def __init__(self, thread: IndexerThread, *, is_written_elsewhere: bool = False) -> None:
        self.thread = thread
        self._is_written_elsewhere = is_written_elsewhere
        """Whether other processes write it. They add to an output file, so the runner must not replace that."""
        self._starting = threading.Lock()
        self._is_started = self._is_prepared = self._is_finished = self._notes_identity = False

    @property
    def persists(self) -> bool:
        return self.thread.indexer is not None and self.thread.indexer.persists

    @property
    def can_delete(self) -> bool:
        indexer = self.thread.indexer
        return indexer is not None and indexer.persists and Delete in indexer.supports

    @property
    def replaces_a_file(self) -> bool:
        """Whether the output is a file that this run starts afresh, and puts in its place only in `finish`."""
        indexer = self.thread.indexer
        if indexer is None or self._is_written_elsewhere or indexer.persists or not indexer.local_files():
            return False
        return indexer.identity() is not None

    @property
    def can_list(self) -> bool:
        indexer = self.thread.indexer
        return indexer is not None and type(indexer).list_ids is not Indexer.list_ids

    def begin(self, *, uses_ledger: bool, is_shared: bool) -> None:
        """Readies the target for a run, before its first connector. `is_shared` is `sync.sharedIndex`."""
        self._notes_identity = uses_ledger

    def connect(self) -> None:
        with self._starting:
            if not self._is_started:
                self._is_started = True
                self.thread.start()
                self.thread.call(_validate_connection, "cannot connect")

    def prepare(self) -> None:
        self.connect()
        if not self._is_prepared:
            self._is_prepared = True
            self.thread.call(lambda indexer: indexer.prepare(), "cannot prepare the index")
            if self._notes_identity and self.persists:
                _ = self.first_identity

    @cached_property
    def first_identity(self) -> str | None:
        """The index's identity before this run wrote anything.

        Some indexes show that they are new only by being empty.
        """
        return self.identity()

    def identity(self) -> str | None:
        self.connect()
        return self.thread.call(lambda indexer: indexer.identity(), "cannot identify the index")

    def read_mark(self, key: str) -> str | None:
        self.connect()
        return self.thread.call(lambda indexer: indexer.read_mark(key), "cannot read the index's mark")

    def write_mark(self, key: str, value: str) -> None:
        self.thread.call(lambda indexer: indexer.write_mark(key, value), "cannot mark the index")

    def list_ids(self, index: str | None = None) -> Iterator[Address]:
        """Yields the address of each document in an index.

        Raises PermissionError where the user may not read the index.
        """
        self.connect()
        listing: Iterator[StoredId] | None = None

        def next_page(indexer: Indexer) -> list[StoredId] | None:
            nonlocal listing
            try:
                listing = listing or iter(indexer.list_ids(index or indexer.default_index()))
                return list(islice(listing, _IDS_A_CALL))
            except Exception as error:
                listing = None  # A retry starts afresh, which only repeats some ids.
                if isinstance(error, IndexerError) and error.status == 403:
                    return None
                raise

        while page := self.thread.call(next_page, "cannot list the index's ids"):
            yield from (Address(index, each.id, each.routing) for each in page)
        if page is None:
            raise PermissionError("the user may not read the index")

    def note_claims(self, claims: Sequence[Claim]) -> None:
        """Is told of the writes that lanes announce. Only a rebuild does anything with them."""

    def delete(self, addresses: Sequence[Address]) -> dict[int, str]:
        """Deletes outputs, and returns the reason for each that was refused, by position."""
        self.connect()
        return self.thread.delete(addresses)

    def clear_readers(self, addresses: Sequence[Address]) -> None:
        """Hides documents from every reader or, where the indexer cannot do that, deletes them."""
        self.connect()
        by_index: defaultdict[str | None, list[StoredId]] = defaultdict(list)
        for each in addresses:
            by_index[each.target].append(StoredId(each.id, each.routing))

        def clear(indexer: Indexer) -> bool:
            try:
                for index, documents in by_index.items():
                    indexer.clear_readers(index or indexer.default_index(), documents)
            except NotImplementedError:
                return False
            return True

        if not self.thread.call(clear, "cannot clear the readers of documents"):
            for at, reason in self.delete(addresses).items():
                raise IndexerError(f'the index refused to delete "{addresses[at].id}", whose readers changed: {reason}')

    def commit(self) -> None:
        if self._is_started:
            self.thread.call(lambda indexer: indexer.commit(), "cannot commit")

    def once_live(self, action: Callable[[], None]) -> None:
        """Does something now or, for an index that may yet be given up, once it has replaced the old one."""
        action()

    def finish(self, failed: int, allowed: int) -> None:
        """Has the indexer complete its output, once every connector has run to its end.

        `failed` documents have failed, where `allowed` may.
        """
        if self._is_written_elsewhere and not self.persists:
            return
        if self._is_started and not self._is_finished:
            self._is_finished = True
            self.thread.call(lambda indexer: indexer.finish(), "cannot finish")

    def close(self, timeout: float) -> None:
        self.thread.stop(timeout)


def _validate_connection(indexer: Indexer) -> None:
    # Java's indexers return False here, and a port of one must not go on as if all were well.
    if indexer.validate_connection() is False:  # type: ignore[func-returns-value]
        raise IndexerError("validate_connection returned False. Raise IndexerError there to say why", fatal=True)
