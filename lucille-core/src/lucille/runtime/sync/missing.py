"""Which of the ledger's documents a whole listing did not have."""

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
    """Some documents that are no longer where they were."""

    gone: list[StoredDocument]
    moved: list[StoredDocument]
    """Another document has taken over the id."""


class MissingDocuments:
    """`is_plan` says that the ledger has not been told of this run's documents."""

    def __init__(self, source: Ledger, screen: ChangeDetector, *, allow_deletes: bool, is_plan: bool = False) -> None:
        self._source = source
        self._screen = screen
        self._tidying = Pruner(source)
        self._allow_deletes = allow_deletes
        self._is_plan = is_plan
        self._is_possible = screen.has_read or not screen.found_every_item()

    def documents(self) -> Iterator[Absent]:
        marks, last_known = self._screen.document_marks, self._screen.documents.last_known
        for items in self._items() if last_known else ():
            whole = [
                item.number
                for item in items
                if item.number <= self._screen.items.last_known
                if self._has_expired(item) or self._was_read(item)
            ]
            for page in self._tidying.documents_of(whole):
                if absent := [
                    each for each in page if each.number <= last_known and not marks[each.number] & (SEEN | KEPT)
                ]:
                    yield self._classify(absent)

    def objection(self) -> str | None:
        """Why so much may not be deleted without --allow-deletes."""
        if self._allow_deletes or not (
            gone := sum(each.has_outputs for absent in self.documents() for each in absent.gone)
        ):
            return None
        screen, before = self._screen, max(gone, self._source.summary.baseline or self._source.count_with_outputs())
        if (sync := screen.policy.sync) is None:
            is_empty = not screen.has_read and not screen.items_found
            return f"the source is empty, where it had {gone:,} documents" if is_empty and gone > 1 else None
        if gone <= sync.max_delete_share * before:
            return None
        limit = f"sync.maxDeleteShare ({sync.max_delete_share:g})"
        return f"{gone:,} of {before:,} documents are gone, which is more than {limit}"

    def count_misses(self) -> None:
        """Call it after the last use of `documents`."""
        marks, update = self._screen.item_marks, self._tidying.update_items
        for items in self._items():
            update("missed = missed + 1", [item.number for item in items if not marks[item.number] & SEEN])
            update("missed = 0", [item.number for item in items if item.missed and marks[item.number] & SEEN])

    def void_expired_items(self) -> None:
        for items in self._items():
            self._tidying.update_items("version = NULL", [item.number for item in items if self._has_expired(item)])

    def clear_leftovers(self) -> None:
        """Call it once the absent documents are removed."""
        for items in self._items("leftovers = 1"):
            self._tidying.update_items("leftovers = 0", [item.number for item in items if self._was_read(item)])

    def doubted_item(self) -> str | None:
        """The key of an item whose absent documents stay."""
        for item in chain.from_iterable(self._items("leftovers = 1")):
            if self._screen.item_marks[item.number] & DOUBTED:
                return "the source" if item.key == LOOSE_ITEM else decode_text(item.key)
        return None

    def _items(self, condition: str = "1 = 1") -> Iterator[list[ItemRow]]:
        if self._is_possible and self._screen.items.last_known:
            yield from self._source.items.pages(condition)

    def _has_expired(self, item: ItemRow) -> bool:
        patience = self._screen.policy.tracking.runs_before_expiration
        return not self._screen.item_marks[item.number] & SEEN and item.missed + 1 >= patience

    def _was_read(self, item: ItemRow) -> bool:
        return self._screen.item_marks[item.number] & (READ | KEPT | (0 if self._allow_deletes else DOUBTED)) == READ

    def _classify(self, absent: list[StoredDocument]) -> Absent:
        if self._is_plan:
            successors = {
                each.key: False
                for each in absent
                if self._screen.document_marks[each.number] & REDO or (each.shared and self._screen.has_read)
            }
        else:
            successors = self._tidying.successors({each.key for each in absent if each.shared})
        # While its successor fails, a document keeps its outputs.
        moved = [each for each in absent if each.key in successors and not successors[each.key]]
        return Absent([each for each in absent if each.key not in successors], moved)
