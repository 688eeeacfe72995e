"""Decides which documents are gone from the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.memory import DOUBTED, KEPT, READ, REDO, SEEN
from lucille.state.codec import decode_text
from lucille.state.ledger.prune import Pruner, StoredDocument
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import LOOSE_ITEM, ItemRow


@dataclass
class Absent:
    """A group of documents that the source no longer has where the ledger recorded them."""

    gone: list[StoredDocument]
    moved: list[StoredDocument]
    """Another document has taken over the id."""


class MissingDocuments:
    """The ledger's documents that a listing did not have.

    `is_plan` says that the ledger has not been told of this run's documents.
    """

    def __init__(self, ledger: Ledger, changes: ChangeDetector, *, allow_deletes: bool, is_plan: bool = False) -> None:
        self._ledger = ledger
        self._changes = changes
        self._pruner = Pruner(ledger)
        self._allow_deletes = allow_deletes
        self._is_plan = is_plan
        self._is_whole = changes.listing == "whole"
        self._is_possible = changes.has_read or not changes.found_every_item()

    def documents(self) -> Iterator[Absent]:
        flags, last_known = self._changes.document_flags, self._changes.documents.last_known
        if not last_known:
            return
        for items in self._items():
            whole = [
                item.number
                for item in items
                if item.number <= self._changes.items.last_known
                if self._has_expired(item) or self._was_read(item)
            ]
            for page in self._pruner.documents_of(whole, lambda number: flags.last_of_streak(number, SEEN)):
                if absent := [
                    each for each in page if each.number <= last_known and not flags[each.number] & (SEEN | KEPT)
                ]:
                    yield self._classify(absent)

    def count_misses(self) -> None:
        """Counts one more miss for each absent item, and resets the count of each that is back.

        Call it after the last use of `documents`.
        """
        flags = self._changes.item_flags
        for items in self._items():
            self._pruner.count_missing([item.number for item in items if self._changes.is_absent(item)])
            self._pruner.count_found([item.number for item in items if item.missed and flags[item.number] & SEEN])

    def void_expired_items(self) -> None:
        for items in self._items():
            self._pruner.void_items([item.number for item in items if self._has_expired(item)])

    def clear_leftovers(self) -> None:
        """Clears the `leftovers` flag of the items that were read whole.

        Call it once the absent documents are removed.
        """
        for items in self._items("leftovers = 1"):
            self._pruner.clear_leftovers([item.number for item in items if self._was_read(item)])

    def doubted_item(self) -> str | None:
        """The key of an item whose absent documents stay."""
        for item in chain.from_iterable(self._items("leftovers = 1")):
            if self._changes.item_flags[item.number] & DOUBTED:
                return "the source" if item.key == LOOSE_ITEM else decode_text(item.key)
        return None

    def _items(self, condition: str = "1 = 1") -> Iterator[list[ItemRow]]:
        if self._is_possible and self._changes.items.last_known:
            yield from self._ledger.items.pages(condition)

    def _has_expired(self, item: ItemRow) -> bool:
        patience = self._changes.policy.tracking.runs_before_expiration
        return self._changes.is_absent(item) and item.missed + 1 >= patience

    def _was_read(self, item: ItemRow) -> bool:
        """Whether all of an item was read, so that what it did not publish is gone."""
        flags = self._changes.item_flags[item.number]
        if flags & KEPT or (flags & DOUBTED and not self._allow_deletes):
            return False
        return bool(flags & READ) and (self._is_whole or item.key != LOOSE_ITEM)

    def _classify(self, absent: list[StoredDocument]) -> Absent:
        if self._is_plan:
            successors = {
                each.key: False
                for each in absent
                if self._changes.document_flags[each.number] & REDO or (each.shared and self._changes.has_read)
            }
        else:
            successors = self._pruner.successors({each.key for each in absent if each.shared})
        # While its successor fails, a document keeps its outputs.
        moved = [each for each in absent if each.key in successors and not successors[each.key]]
        return Absent([each for each in absent if each.key not in successors], moved)
