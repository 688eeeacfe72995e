"""`--rebuild`: a run into a new index, which takes the old one's place only if it has all that was written."""

import contextlib
import logging
import sqlite3
import threading
from collections.abc import Callable, Sequence

from lucille.errors import IndexerError, LucilleError
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.protocol.batch import Claim
from lucille.state.codec import short_key
from lucille.state.statements import execute_for_rows

log = logging.getLogger("lucille")

_STOP_SECONDS = 30


class Rebuild:
    """It has an indexer of its own, which still answers after a run has abandoned the others."""

    index: str

    def __init__(self, indexing: IndexerThread) -> None:
        self._indexing = indexing
        self._is_pending = False
        self._lock = threading.Lock()
        self._ids = sqlite3.connect("", check_same_thread=False)  # On disk, and gone when it is closed.
        self._ids.execute("CREATE TABLE ids (id BLOB PRIMARY KEY, present INTEGER) WITHOUT ROWID")
        self.afterwards: list[Callable[[], None]] = []
        """What must wait until the alias has moved."""

    def begin(self) -> None:
        self._indexing.start()
        self._indexing.call(lambda indexer: indexer.validate_connection(), "cannot connect")
        self.index = str(self._indexing.call(lambda indexer: indexer.begin_rebuild(), "cannot rebuild"))
        self._is_pending = True
        log.info('Filling the new index "%s"', self.index)

    def tally(self, claims: Sequence[Claim]) -> None:
        with self._lock:
            rows = ((short_key(claim.id), not claim.deletes) for claim in claims)
            execute_for_rows(self._ids, "INSERT OR REPLACE INTO ids VALUES $rows", "(?, ?)", rows)

    def finish(self, failed: int, *, allow_deletes: bool) -> None:
        ((written,),) = self._ids.execute("SELECT count(*) FROM ids WHERE present")
        count = self._count(self.index)
        if count < written - failed:
            raise LucilleError(f"the new index has {count:,} of the {written:,} documents that were written to it")
        before = 0
        with contextlib.suppress(IndexerError):  # There may be none yet.
            before = self._count(None)
        if 2 * count < before and not allow_deletes:
            raise LucilleError(
                f"the new index has {count:,} documents, and the old one {before:,}."
                " If that is right, add --allow-deletes"
            )
        self._is_pending = False  # From here on the alias may point at it, even if the answer is lost.
        self._indexing.call(lambda indexer: indexer.finish_rebuild(self.index), "cannot move the alias")
        log.info('The alias now points at "%s", with %d documents', self.index, count)
        for action in self.afterwards:
            action()

    def close(self) -> None:
        with contextlib.closing(self._ids), contextlib.ExitStack() as stack:
            stack.callback(self._indexing.stop, _STOP_SECONDS)
            if self._is_pending:
                self._indexing.call(lambda indexer: indexer.abandon_rebuild(self.index), f"cannot remove {self.index}")
                log.warning('The new index "%s" is removed. The old one is as it was.', self.index)

    def _count(self, index: str | None) -> int:
        found = self._indexing.call(
            lambda indexer: indexer.count(index or indexer.default_index() or ""), "cannot count"
        )
        return found or 0
