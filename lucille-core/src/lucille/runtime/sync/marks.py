"""Notices an index that was restored from a backup, or written through another ledger."""

import secrets
import threading

from lucille.runtime.indexing.target import Target
from lucille.runtime.sync.base import SyncRun
from lucille.state.codec import digest
from lucille.state.ledger.read import Ledger


def index_matches(ledger: Ledger, target: Target) -> bool:
    """Whether the index still holds the mark that the ledger last gave it."""
    summary = ledger.summary
    if summary.mark is None:
        return True
    found = target.read_mark(summary.mark_key) if summary.mark_key else None
    return found is not None and found in (summary.mark, summary.next_mark)


class IndexMark:
    """A random text that the ledger and the index both hold. It changes before a run's first write and after its last.

    Its key is made from the config's path and the connector's name. So a run of the same config with another store,
    as from another folder, replaces it, and this store then knows.
    """

    def __init__(self, run: SyncRun, ledger: Ledger, *, is_shared: bool) -> None:
        self._target = run.target
        self._ledger = ledger
        key = digest(f"{run.config.path and run.config.path.resolve()} {ledger.connector}")
        # Loaders that share an index may well have their configs at one path, each in its own container.
        self._key = (ledger.summary.mark_key or secrets.token_hex(8)) if is_shared else key
        self._lock = threading.Lock()
        self._has_written = False

    def before_write(self) -> None:
        with self._lock:
            if not self._has_written and self._target.is_live:
                self._renew()
                self._has_written = True

    def after_run(self, *, force: bool) -> None:
        if self._has_written or force:
            self._renew()

    def _renew(self) -> None:
        """Gives the ledger and the index a new mark.

        A kill between any two of its steps leaves a ledger that accepts what the index holds.
        """
        ledger, mark = self._ledger, secrets.token_hex(8)
        if ledger.summary.mark_key != self._key:
            ledger.update_summary(mark_key=self._key, mark=None)
        elif ledger.summary.mark is not None and ledger.summary.next_mark is not None:
            ledger.update_summary(mark=self._target.read_mark(self._key))
        ledger.update_summary(next_mark=mark)
        self._target.write_mark(self._key, mark)
        ledger.update_summary(mark=self._target.read_mark(self._key), next_mark=None)
