"""The guard against an empty mount: decides whether so much is gone that none of it may be deleted unasked."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.missing_documents import MissingDocuments
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import ItemRow


class NewFiles:
    """The names of new items, by root. An item that is gone while one of its name has come was only moved."""

    def __init__(self, roots: Sequence[str]) -> None:
        self.roots = sorted((root.rstrip("/") for root in roots), key=len, reverse=True)
        self._names = sqlite3.connect("", check_same_thread=False)  # It is on disk, and gone when it is closed.
        self._names.executescript("CREATE TABLE names (name BLOB, root TEXT); CREATE INDEX named ON names (name, root)")

    def close(self) -> None:
        self._names.close()

    def root_of(self, key: bytes) -> str | None:
        """The root that an item is under, or None if it is under none of the connector's roots any more."""
        path = bytes(key).decode(errors="replace") + "/"
        return next((root for root in self.roots if path.startswith(root + "/")), None)

    def add(self, key: bytes) -> None:
        self._names.execute("INSERT INTO names VALUES (?, ?)", [_name_of(key), self.root_of(key)])

    def take(self, key: bytes) -> bool:
        """Uses up a new item that has the name of one that is gone, and says whether there was one.

        Each new item stands for one that is gone. It must be in the same root, unless that root is gone too.
        """
        match = "SELECT rowid FROM names WHERE name = ?1 AND (?2 IS NULL OR root = ?2) LIMIT 1"
        taken = self._names.execute(f"DELETE FROM names WHERE rowid = ({match})", [_name_of(key), self.root_of(key)])
        return bool(taken.rowcount)


class DeletionGuard:
    """Compares the number of documents that are gone with the number there were: in all, and in each root."""

    def __init__(self, ledger: Ledger, changes: ChangeDetector, missing: MissingDocuments, new: NewFiles) -> None:
        self._ledger = ledger
        self._changes = changes
        self._missing = missing
        self._new = new

    def objection(self) -> str | None:
        """The reason why what is gone may not be deleted without --allow-deletes, or None if it may."""
        objection = self._weigh(excuse_moves=False)
        if objection is None or not self._new.roots:
            return objection
        for page in self._ledger.items.pages(after=self._ledger.summary.baseline_item or 0):
            for item in page:
                if item.version is not None and self._is_present(item):
                    self._new.add(item.key)
        return self._weigh(excuse_moves=True)

    def _weigh(self, *, excuse_moves: bool) -> str | None:
        gone: Counter[str | None] = Counter()
        for _, parts in groupby(self._gone_by_item(), key=lambda part: part[0].number):
            items, counts = zip(*parts, strict=True)
            if self._is_present(items[0]) or not (excuse_moves and self._new.take(items[0].key)):
                gone[self._new.root_of(items[0].key)] += sum(counts)
        if not gone.total():
            return None
        before = max(gone.total(), self._ledger.summary.baseline or self._ledger.count_with_outputs())
        is_empty = not self._changes.has_read and not self._changes.items_found
        objection = self._judge("the source", gone.total(), before, is_empty=is_empty)
        if len(self._new.roots) > 1:
            remaining = self._remaining_by_root()
            for root in self._new.roots:
                is_empty = root not in remaining
                # After a move no old key is under a root, so what has not turned up may be an empty root's.
                if lost := gone[root] + (gone[None] if is_empty else 0):
                    objection = self._judge(root, lost, lost + remaining[root], is_empty=is_empty) or objection
        return objection

    def _judge(self, where: str, gone: int, before: int, *, is_empty: bool) -> str | None:
        sync = self._changes.policy.sync
        if sync is None:
            return f"{where} is empty, where it had {gone:,} documents" if is_empty and gone > 1 else None
        if gone <= sync.max_delete_share * before:
            return None
        limit = f"sync.maxDeleteShare ({sync.max_delete_share:g})"
        return f"{gone:,} of {before:,} documents are gone from {where}, which is more than {limit}"

    def _gone_by_item(self) -> Iterator[tuple[ItemRow, int]]:
        """Yields items, each with a count of its documents that are gone and have outputs.

        A long item may come several times in a row.
        """
        for absent in self._missing.documents():
            counts = Counter(each.item for each in absent.gone if each.has_outputs)
            for item in sorted(self._ledger.items.numbered(counts), key=lambda item: item.number):
                yield item, counts[item.number]

    def _remaining_by_root(self) -> Counter[str | None]:
        """By root, the number of documents of the old items that are still there.

        A root with new items alone has a count of 0.
        """
        remaining: Counter[str | None] = Counter()
        last_old = self._ledger.summary.baseline_item or self._changes.items.last_known
        for page in self._ledger.items.pages():
            for item in filter(self._is_present, page):
                remaining[self._new.root_of(item.key)] += item.documents if item.number <= last_old else 0
        return remaining

    def _is_present(self, item: ItemRow) -> bool:
        return not self._changes.is_absent(item)


def _name_of(key: bytes) -> bytes:
    return bytes(key).rpartition(b"/")[2]
