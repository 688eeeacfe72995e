"""Deletes the children that a document no longer has, for a connector without `sync {}`."""

import threading
from collections import defaultdict
from collections.abc import Sequence

from lucille.results import ConnectorResult
from lucille.runtime.protocol.batch import POSITION_BITS, Batch, Claim, Receipt
from lucille.runtime.sync.base import Sync, SyncRun
from lucille.runtime.sync.items import Tag, TrackedItem
from lucille.state.codec import short_key
from lucille.state.ledger.children import Child, ChildTable
from lucille.state.ledger.rows import Address


class StaleChildren(Sync):
    """Records each child before it is written. When its parent has succeeded again without it, it is deleted.

    Until a first child comes, the store is not touched. Without `records`, the ledger takes over each new output,
    and only the children from before that are dealt with here.
    """

    def __init__(
        self, run: SyncRun, table: ChildTable, result: ConnectorResult, *, records: bool, has_rows: bool
    ) -> None:
        self._run = run
        self._table = table
        self._result = result
        self._records = records
        self._has_rows = has_rows
        self._has_many_indexes = run.config.environment.indexing.index_override_field is not None
        # No write is announced while children are being deleted, or its deletion could overtake it.
        self._lock = threading.Lock()
        self._unsettled: dict[int, defaultdict[int, set[str | None]]] = {}
        """For each batch that has announced writes: by position, the indexes that they go to."""
        self._announced: dict[int, frozenset[str]] = {}
        """The ids of the batches whose writes are claimed only after they are made."""
        self._refusal: str | None = None

    def announce(self, batch: Batch) -> None:
        with self._lock:
            self._announced[batch.number] = batch.id_set

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> list[Address]:
        children, others = [], []
        for claim in claims:
            address = Address(claim.target_index, claim.id, claim.routing)
            if claim.is_child and self._records and not claim.deletes:
                parent, leaving = short_key(batch.ids[claim.position]), _leaving_item(batch.tags[claim.position])
                children.append((parent, address, _publication(batch, claim.position), leaving))
            else:
                others.append(address)
        with self._lock:
            indexes = self._unsettled.setdefault(batch.number, defaultdict(set))
            if self._has_many_indexes:
                for claim in claims:
                    indexes[claim.position].add(claim.target_index)
            if self._has_rows:
                self._table.give_up(others)
            self._table.add(children)
            self._has_rows |= bool(children)
        return []

    def settle(self, settled: Sequence[tuple[Batch, Receipt]], ended: Sequence[TrackedItem]) -> None:
        with self._lock:
            for batch, receipt in settled:
                indexes = self._unsettled.pop(batch.number, None) or defaultdict(set)
                self._announced.pop(batch.number, None)
                if self._has_rows and not batch.is_barrier:  # The id of a deletion by field names no document.
                    self._delete(self._stale_children(batch, receipt, indexes))
            if self._has_rows and self._run.target.is_live:
                self._table.finish([short_key(item.key) for item in ended if item.is_finished])

    def conclude(self) -> None:
        if self._refusal is not None:
            self._run.result.problems.append(
                f"The index refused to delete the stale child {self._refusal}. The next run tries again."
            )

    def _stale_children(self, batch: Batch, receipt: Receipt, indexes: dict[int, set[str | None]]) -> list[Child]:
        """The children that the documents of a settled batch no longer have.

        A document that failed keeps all its children, as does one whose children are not known.
        """
        refused = {short_key(batch.ids[fault.position]) for fault in receipt.faults if fault.step == "indexer"}
        self._table.note_refused(refused)
        kept = {fault.position for fault in receipt.faults} | receipt.unknown_outputs
        # A later version may have written a child again unheard of. That version's turn deals with them.
        coming = {doc_id for ids in self._announced.values() for doc_id in ids & batch.id_set}
        kept |= {position for position, doc_id in enumerate(batch.ids) if doc_id in coming}
        last = {short_key(doc_id): position for position, doc_id in enumerate(batch.ids) if position not in kept}
        latest = {key: _publication(batch, position) for key, position in last.items()}
        stale = []
        for child in self._table.not_written_by(latest):
            if child.run == self._table.run:
                is_stale = not self._was_written_later(child, latest[child.parent])
            else:  # It is still in the index that a rebuild has yet to replace.
                is_stale = self._run.target.is_live
            # In another index, the same id is another document.
            same_index = not self._has_many_indexes or child.address.target in (indexes[last[child.parent]] or {None})
            if is_stale and same_index:
                stale.append(child)
        return stale

    def _was_written_later(self, child: Child, publication: int) -> bool:
        batch = child.publication >> POSITION_BITS
        return batch in self._unsettled or (batch == publication >> POSITION_BITS and child.publication > publication)

    def _delete(self, stale: list[Child]) -> None:
        if not stale:
            return
        taken = self._table.taken_by_others(stale)
        unwanted = [child for child in stale if (child.place, child.variant) not in taken]
        refused = self._run.delete([child.address for child in unwanted], self._result) if unwanted else {}
        # An id that the index takes neither in a write nor in a deletion, such as one that is too long, is not there.
        stuck = {unwanted[at]: reason for at, reason in refused.items() if not unwanted[at].refused}
        for child, reason in stuck.items():
            self._refusal = f'"{child.address.id}": {reason}'
        self._table.remove(child for child in stale if child not in stuck)


def _publication(batch: Batch, position: int) -> int:
    """A number that no other published document of this run has."""
    return batch.number << POSITION_BITS | position


def _leaving_item(tag: Tag) -> bytes | None:
    return short_key(tag[0].key) if tag and tag[0].is_leaving else None
