"""`--rebuild`: a run into a new index, which takes the old one's place only if it has all that was written.

The rest of the runtime knows it only as a `Target` that is not live yet. So sync deletes nothing from the old index,
and no source is told that it is done.
"""

import contextlib
import logging
import sqlite3
import threading
from collections.abc import Callable, Sequence

from lucille.components.indexer import Indexer
from lucille.errors import IndexerError, LucilleError
from lucille.runtime.indexing.target import Target
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.protocol.batch import Claim
from lucille.state.codec import short_key
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address
from lucille.state.statements import execute_for_rows
from lucille.state.store import JobState

log = logging.getLogger("lucille")

_STOP_SECONDS = 30


class Rebuild(Target):
    """A new index that the run fills while the old one serves.

    `spare` is a second indexer, which can still remove the new index after a run has abandoned the first.
    """

    name: str
    redo_reason = "the index is being rebuilt"
    needs_every_claim = True

    def __init__(
        self,
        thread: IndexerThread,
        spare: IndexerThread,
        state: JobState | None,
        connectors: Sequence[str],
        *,
        allow_deletes: bool,
    ) -> None:
        super().__init__(thread)
        self.is_live = False
        self._spare = spare
        self._state = state
        self._connectors = connectors
        self._allow_deletes = allow_deletes
        self._is_pending = False
        self._lock = threading.Lock()
        self._ids = sqlite3.connect("", check_same_thread=False)  # It is on disk, and gone when it is closed.
        self._ids.execute("CREATE TABLE ids (id BLOB PRIMARY KEY, present INTEGER) WITHOUT ROWID")
        self._deferred: list[Callable[[], None]] = []

    def begin(self, *, uses_ledger: bool, is_shared: bool) -> None:
        if not self._allow_deletes and (is_shared or self._is_shared_with_another_config()):
            who = "sync.sharedIndex says that another loader owns" if is_shared else "another config claims"
            raise LucilleError(
                f"{who} documents of this index, and the new index would lack them."
                " If that is right, add --allow-deletes, and run the other afterwards"
            )
        Target(self._spare).connect()
        self.name = str(self._spare.call(lambda indexer: indexer.begin_rebuild(), "cannot rebuild"))
        self._is_pending = True
        log.info('Filling the new index "%s"', self.name)

    def prepare(self) -> None:
        self.connect()

    def identity(self) -> str | None:
        return super().identity() if self.is_live else f"rebuilding {self.name}"

    def note_claims(self, claims: Sequence[Claim]) -> None:
        self._tally([(claim.id, not claim.deletes) for claim in claims])

    def delete(self, addresses: Sequence[Address]) -> dict[int, str]:
        if self.is_live:
            return super().delete(addresses)
        self._tally([(address.id, False) for address in addresses])
        return super().delete([Address(each.target or self.name, each.id, each.routing) for each in addresses])

    def commit(self) -> None:
        if self.is_live:
            super().commit()

    def once_live(self, action: Callable[[], None]) -> None:
        self._deferred.append(action)

    def finish(self, failed: int, allowed: int) -> None:
        if failed > allowed:
            raise LucilleError(f"the index is not replaced, as {failed:,} of the documents failed")
        ((written,),) = self._ids.execute("SELECT count(*) FROM ids WHERE present")
        count = self._spare.call(lambda indexer: indexer.count(self.name), "cannot count") or 0
        if count < written - failed:
            raise LucilleError(f"the new index has {count:,} of the {written:,} documents that were written to it")
        before = 0 if self._allow_deletes else self._spare.call(_count_old, "cannot count the old index") or 0
        if 2 * count < before:
            raise LucilleError(
                f"the new index has {count:,} documents, and the old one {before:,}."
                " If that is right, add --allow-deletes"
            )
        self._is_pending = False  # From here on the alias may point at it, even if the answer is lost.
        self._spare.call(lambda indexer: indexer.finish_rebuild(self.name), "cannot move the alias")
        log.info('The alias now points at "%s", with %d documents', self.name, count)
        self.is_live = True
        for action in self._deferred:
            action()

    def close(self, timeout: float) -> None:
        with contextlib.closing(self._ids), contextlib.ExitStack() as stack:
            stack.callback(super().close, timeout)
            stack.callback(self._spare.stop, _STOP_SECONDS)
            if self._is_pending:
                self._spare.call(lambda indexer: indexer.abandon_rebuild(self.name), f"cannot remove {self.name}")
                log.warning('The new index "%s" is removed. The old one is as it was.', self.name)

    def _is_shared_with_another_config(self) -> bool:
        if self._state is None or not self._connectors:
            return False
        return Ledger(self._state, self._connectors[0], self._connectors).is_shared_with_another_config()

    def _tally(self, writes: Sequence[tuple[str, bool]]) -> None:
        with self._lock:
            rows = ((short_key(doc_id), is_present) for doc_id, is_present in writes)
            execute_for_rows(self._ids, "INSERT OR REPLACE INTO ids VALUES $rows", "(?, ?)", rows)


def _count_old(indexer: Indexer) -> int:
    """The number of documents in the old index, or 0 if there is no such index.

    Any other error is raised, as it says nothing of the index's size.
    """
    try:
        return indexer.count(indexer.default_index() or "")
    except IndexerError as error:
        if error.status == 404:
            return 0
        raise
