"""Decides, as a connector publishes, what the index has already, and notes what is still in the source."""

import hashlib
import json
import threading
import time
from collections.abc import Sequence
from itertools import repeat
from typing import Protocol

from lucille.components.connector import Remembered
from lucille.components.records import Rejected
from lucille.document import ID, RUN_ID, Document
from lucille.errors import ConnectorError
from lucille.runtime.protocol.survey import Surveyed
from lucille.runtime.sync.base import Changes, Listing
from lucille.runtime.sync.cursor import PendingCursor
from lucille.runtime.sync.items import TrackedItem
from lucille.runtime.sync.ledger_policy import Policy
from lucille.runtime.sync.memory import (
    DOUBTED,
    KEPT,
    READ,
    REDO,
    REVOKED,
    SEEN,
    UNVERSIONED,
    ReadAhead,
    RowFlags,
    as_ranges,
    consecutive,
)
from lucille.runtime.sync.revocation import Revoker
from lucille.state.codec import decode_text, encode_text, short_key, short_keys
from lucille.state.content_hash import content_hash, split_hashes
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import (
    LOOSE_ITEM,
    MOST_STRAY_DIGESTS,
    STRAY_DIGEST_BYTES,
    DocumentRow,
    DocumentUpdate,
    ItemRow,
    ItemUpdate,
    Outcome,
    SplitRow,
)
from lucille.state.ledger.splits import find_confirmed_split

NEW = "it is new"
SHARED_ID = "it shares an id with another document"
_MOST_NAMESAKES = 1000
_NEAR_ROWS = 50
_MOST_RANGES = 32
"""A split whose documents' rows are more scattered than this is not remembered."""


class Observer(Protocol):
    """Is told what a run would process, when the source is only compared with the ledger, as for `--plan`."""

    def new_item(self, key: bytes) -> None: ...

    def process(self, doc_id: str, item: str | None, reason: str) -> None: ...


class ChangeDetector(Changes):
    """Compares what a connector publishes with the ledger. Any thread may call it. Only a `revoker` writes."""

    tracks_documents = True

    def __init__(
        self, source: Ledger, policy: Policy, observer: Observer | None = None, *, revoker: Revoker | None = None
    ) -> None:
        self.policy = policy
        self.saved_cursor = source.summary.saved_cursor
        self.cursor = PendingCursor()
        self.item_flags, self.document_flags = RowFlags(), RowFlags()
        self.items, self.documents = ReadAhead(source.items), ReadAhead(source.documents)
        self.loose: ItemUpdate | None = None
        self.unchanged = 0
        self.items_found = 0
        """How many of the ledger's items are still there, and were so in the last run."""
        self.has_read = False
        self.may_be_a_stream = False
        """Whether anything was published that has no version."""
        self.listing: Listing | None = None
        self._complete: set[bytes] = set()
        self._source, self._summary = source, source.summary
        self._settled = ReadAhead(source.settled_items())
        self._observer = observer
        self._revoker = revoker
        self.reads_documents = observer is not None or policy.tracking.tombstones is not None
        self.unhashed_fields = frozenset([RUN_ID, *policy.sync.ignore_fields]) if policy.sync else None
        rest = policy.tracking.rest
        self._resting_since = None if rest is None else time.time() - rest.total_seconds()
        self._skippable: dict[int, TrackedItem] = {}
        self._lock = threading.Lock()
        if policy.sync:
            for page in source.documents.pages("shared = 1"):
                for row in page:
                    self.item_flags.add(row.item, REDO)

    def listed(self, listing: Listing, complete: Sequence[str] = ()) -> None:
        self.listing = listing
        self._complete = {short_key(key.rstrip("/")) for key in complete}

    def is_absent(self, item: ItemRow) -> bool:
        """Whether the listing would have had the item, and did not."""
        if self.item_flags[item.number] & SEEN:
            return False
        if self.listing == "whole":
            return True
        key = bytes(item.key)
        while self._complete and key:
            if key in self._complete:
                return True
            key = key.rpartition(b"/")[0]
        return False

    def move_cursor(self, cursor: object) -> None:
        if self.policy.sync is not None:
            try:
                self.cursor.move_to(json.dumps(cursor))
            except (TypeError, ValueError) as error:
                raise ConnectorError(f"a cursor must be a JSON value: {error}") from None

    # Items

    def skip_if_unchanged(self, key: str, version: str) -> bool:
        """Counts an item as unchanged if it is settled at this version, and says whether it did.

        That is the common case. The others are for `open`.
        """
        with self._lock:
            known = self._settled.find(short_key(key)) if self.policy.skips_items else None
            if known is None or known.version != short_key(version):
                return False
            flags = self.item_flags.add(known.number, SEEN)
            self.items_found += not flags & SEEN
            if flags & (READ | REDO):
                return False
            self.unchanged += known.documents
            return True

    def remembered(self, key: str) -> Remembered | None:
        with self._lock:
            if (known := self.items.peek(short_key(key))) is None:
                return None
            holds = self._why_read(known, known.version, self.item_flags[known.number]) is None
        version = decode_text(known.version) if holds and known.version is not None else None
        return Remembered(version, json.loads(self._source.item_data(known.number) or "null"))

    def open(self, item: TrackedItem) -> None:
        version = None if item.version is None else short_key(item.version)
        with self._lock:
            known, flags = self._find_item(key := short_key(item.key), SEEN)
            item.visit = visit = ItemUpdate(known.number if known else self.items.new_number(), key, version, known)
            if known is None and self._observer:
                self._observer.new_item(key)
            if reason := self._why_read(known, version, flags):
                item.reason = reason
                self._note_read(visit)
            else:
                item.must_be_read, item.skipped, item.reason = False, True, SHARED_ID
                self._skippable[visit.number] = item

    def close(self, item: TrackedItem) -> None:
        if (visit := item.visit) is None:
            return
        with self._lock:
            if self._skippable:
                self._skippable.pop(visit.number, None)
            if item.broken or item.partial:
                self.item_flags.add(visit.number, KEPT)
                visit.version, visit.is_whole = None, False
            elif not item.skipped:
                self._weigh_strays(visit)
            elif visit.known:
                self.unchanged += visit.known.documents

    def keep(self, key: str) -> None:
        with self._lock:
            self._find_item(short_key(key), SEEN | KEPT)

    def revoke(self, key: str) -> None:
        if self._revoker is not None and self.items.last_known:
            numbers = self._revoker.revoke(short_key(key.rstrip("/")))
            with self._lock:
                for number in numbers:
                    self.item_flags.add(number, REVOKED | REDO)

    def finish(self) -> None:
        if self.loose is not None:
            self._weigh_strays(self.loose)

    def found_every_item(self) -> bool:
        # Counting reads all the rows, and there is no need unless their numbers have gaps.
        return self.items_found == self.items.last_known or self.items_found == self._source.items.count()

    def _weigh_strays(self, visit: ItemUpdate) -> None:
        if visit.has_new_strays:
            self.item_flags.add(visit.number, DOUBTED)

    def _find_item(self, key: bytes, flags: int) -> tuple[ItemRow | None, int]:
        known = self.items.find(key)
        return known, 0 if known is None else self._note_found(known, flags)

    def _note_found(self, known: ItemRow, flags: int) -> int:
        before = self.item_flags.add(known.number, flags)
        self.items_found += not (before & SEEN or known.missed)
        return before

    def _why_read(self, known: ItemRow | None, version: bytes | None, flags: int) -> str | None:
        if known is None:
            return NEW
        if known.run < self._summary.valid_from:
            return self._summary.redo_reason
        if known.version is None or (known.leftovers and self.policy.prunes):
            return "it was not confirmed"
        if flags & (READ | REDO):
            return SHARED_ID
        if self._resting_since is not None and known.read_at > self._resting_since:
            return None
        if not self.policy.skips_items:
            return "everything is published in each run"
        return None if version == known.version else "it changed"

    def _note_read(self, visit: ItemUpdate) -> None:
        self.item_flags.add(visit.number, SEEN | READ)
        self.has_read = True
        if visit.version is None:
            self.item_flags.add(visit.number, UNVERSIONED)
            self.may_be_a_stream = True
        if self.policy.sync and not self.policy.skips_items:
            visit.version = None

    def _visit_of(self, item: TrackedItem | None) -> ItemUpdate:
        if item is None or item.visit is None:
            if self.loose is None:
                known, _ = self._find_item(LOOSE_ITEM, SEEN)
                self.loose = ItemUpdate(known.number if known else self.items.new_number(), LOOSE_ITEM, None, known)
                self._note_read(self.loose)
            return self.loose
        if item.skipped:  # Its connector reads it all the same.
            item.skipped = False
            self._note_read(item.visit)
        return item.visit

    # Documents

    def admit(self, doc: Document, item: TrackedItem | None) -> tuple[bool, DocumentUpdate | None]:
        tombstones, unhashed = self.policy.tracking.tombstones, self.unhashed_fields
        content = None if unhashed is None else content_hash(doc.fields, unhashed)
        with self._lock:
            reason, entry = self._admit(short_key(doc.id), content, item)
        if entry and tombstones and (location := tombstones.locate(doc)):
            entry.location = encode_text(location)
        if reason is not None and self._observer:
            self._observer.process(doc.id, item.key if item else None, reason)
        return reason is not None, entry

    def find_split(self, version: str, item: TrackedItem | None) -> SplitRow | None:
        with self._lock:
            visit = self._visit_of(item)
            if not self.policy.sync or visit.known is None or self.item_flags[visit.number] & REVOKED:
                return None
        return find_confirmed_split(self._source, visit.number, short_key(version))

    def skip_split(self, known: SplitRow, item: TrackedItem | None) -> bool:
        with self._lock:
            visit = self._visit_of(item)
            if not self._take_unchanged(known.documents, visit):
                return False
            visit.splits = visit.splits or []
            visit.splits.append(known)
            return True

    def admit_surveyed(
        self, split: Surveyed, version: str | None, item: TrackedItem | None
    ) -> dict[int, DocumentUpdate | None]:
        """Admits a split's records, many at a time where they are all new, or stand unchanged in their old order."""
        if not (ids := split.ids):
            return {}
        hashes: Sequence[bytes | None] = split_hashes(split.hashes) if split.hashes else [None] * len(ids)
        needed: dict[int, DocumentUpdate | None]
        with self._lock:
            visit = self._visit_of(item)
            numbers = self._unchanged_numbers(ids, hashes, visit)
            if not numbers and not split.rejected and (entries := self._admit_if_new(ids, hashes, visit)):
                needed, documents = dict(enumerate(entries)), [range(entries[0].number, entries[-1].number + 1)]
            else:
                numbers = numbers or [None] * len(ids)
                needed = self._admit_by_streaks(split, hashes, numbers, item)
                for position, entry in needed.items():
                    numbers[position] = entry.number if entry else None
                documents = as_ranges(numbers, _MOST_RANGES)
            if version and documents and self.policy.sync and split.failure is None:
                visit.splits = visit.splits or []
                visit.splits.append(SplitRow(short_key(version), documents))
        return needed

    def _admit_by_streaks(
        self, split: Surveyed, hashes: Sequence[bytes | None], numbers: list[int | None], item: TrackedItem | None
    ) -> dict[int, DocumentUpdate | None]:
        needed: dict[int, DocumentUpdate | None] = {}
        visit = self._visit_of(item)
        for positions, first in consecutive(numbers):
            if first is not None and self._take_unchanged([range(first, first + len(positions))], visit):
                continue
            for position in positions:
                if rejected := split.rejected.get(position):
                    self._reject(rejected, visit)
                    needed[position] = None
                    continue
                reason, entry = self._admit(short_key(split.ids[position]), hashes[position], item)
                if reason is not None:
                    needed[position] = entry
        return needed

    def _take_unchanged(self, documents: list[range], visit: ItemUpdate) -> bool:
        """Counts these rows as seen and unchanged, unless this run has met any already. Says whether it did."""
        if not all(map(self.document_flags.are_clear, documents)):
            return False
        for numbers in documents:
            self.document_flags.set_all(numbers, SEEN)
            visit.documents += len(numbers)
            self.unchanged += len(numbers)
        return True

    def _unchanged_numbers(self, ids: list[str], hashes: Sequence[bytes | None], visit: ItemUpdate) -> list[int | None]:
        """For each record, the row that has confirmed just this content, if it is near those of the others."""
        # A hash stands for its id too, unless the id is left out of it.
        is_hashed = self.unhashed_fields is not None and ID not in self.unhashed_fields
        if not is_hashed or visit.known is None or self.item_flags[visit.number] & REVOKED:
            return []
        for position in (0, len(ids) // 2, len(ids) - 1):
            for row in self._source.documents.find(short_key(ids[position])):
                first = row.number - position
                near = range(first - _NEAR_ROWS, min(first + len(ids) + _NEAR_ROWS, self.documents.last_known + 1))
                return list(map(self._source.confirmed_hashes(visit.number, near).get, hashes))
        return []

    def _admit_if_new(self, ids: list[str], hashes: Sequence[bytes | None], visit: ItemUpdate) -> list[DocumentUpdate]:
        """Makes the entries of these documents as new ones. It makes none if the ledger has one of their ids."""
        keys = short_keys(ids)
        if not self.policy.keeps_documents or (self.documents.last_known and self._source.documents.has_any(keys)):
            return []
        numbers = self.documents.new_numbers(len(keys))
        visit.documents += len(keys)
        self.cursor.published(numbers)
        return list(map(DocumentUpdate, numbers, keys, repeat(visit.number), repeat(visit), repeat(True), hashes))

    def keep_unread(self, item: TrackedItem | None) -> None:
        with self._lock:
            visit = self._visit_of(item)
            self.item_flags.add(visit.number, KEPT)
            visit.is_whole = False

    def _admit(
        self, key: bytes, content: bytes | None, item: TrackedItem | None
    ) -> tuple[str | None, DocumentUpdate | None]:
        """Why a document must go down the pipeline, or None if it is unchanged, and its entry."""
        visit = self._visit_of(item)
        visit.documents += 1
        reason = item.reason if item else "it is in no item"
        if not self.policy.keeps_documents:
            return reason, None
        other = self.documents.find(key)
        own = other if other and self._take(other, visit) else None
        if content and not (reason := self._why_redo(own, other, content)):
            self.unchanged += 1
            return None, None
        entry = self._entry(key, visit, own)
        entry.hash = content
        return reason, entry

    def reject(self, record: Rejected, item: TrackedItem | None) -> None:
        with self._lock:
            self._reject(record, self._visit_of(item))
        if self._observer:
            self._observer.process(record.id, item.key if item else None, "it cannot be read")

    def _reject(self, record: Rejected, visit: ItemUpdate) -> None:
        known = self.documents.find(short_key(record.id))
        if known is not None:
            self.document_flags.add(known.number, KEPT)
        if known is None or known.item != visit.number or known.shared:
            visit.strays = visit.strays or []
            if len(visit.strays) <= MOST_STRAY_DIGESTS:
                visit.strays.append(_stray_digest(record))
        self.cursor.rejected()

    def delete(self, doc_id: str, item: TrackedItem | None) -> DocumentUpdate | None:
        with self._lock:
            visit = self._visit_of(item)
            if not self.policy.keeps_documents:
                return None
            visit.version = None  # What it deletes may come again from an earlier item.
            if known := self.documents.find(key := short_key(doc_id)):
                self.document_flags.add(known.number, SEEN)
                self._redo(known)
            entry = self._entry(key, visit, None)
            entry.ending, entry.deletes = Outcome.REMOVED, True
            return entry

    def _take(self, known: DocumentRow, visit: ItemUpdate) -> bool:
        """Marks a row as seen if it is the published document's own, and says whether it is.

        If not, the row's document is marked to be done again, as it may now have to win by coming later.
        """
        is_own = known.item == visit.number and not known.shared and known.outcome != Outcome.REMOVED
        if (
            is_own
            and known.number <= self.documents.last_known
            and not self.document_flags[known.number] & (SEEN | REDO)
        ):
            self.document_flags.add(known.number, SEEN)
            return True
        self._redo(known)
        return False

    def _redo(self, known: DocumentRow) -> None:
        self.document_flags.add(known.number, REDO)
        if self.policy.sync:
            self.item_flags.add(known.item, REDO)
            if waiting := self._skippable.get(known.item):
                waiting.must_be_read = True

    def _why_redo(self, own: DocumentRow | None, other: DocumentRow | None, content: bytes) -> str:
        if own is None:
            if other is None or other.outcome == Outcome.REMOVED:
                return NEW
            if self._observer and other.shared and self._has_namesake_with(other.key, content):
                return SHARED_ID
            return "its id was seen elsewhere"
        if own.hash is None:
            return "it failed" if own.outcome == Outcome.FAILED else "it was not confirmed"
        if own.hash != content or self.item_flags[own.item] & REVOKED:
            return "it changed"
        return self._summary.redo_reason if own.run < self._summary.valid_from else ""

    def _has_namesake_with(self, key: bytes, content: bytes) -> bool:
        rows = self._source.documents.find(key, _MOST_NAMESAKES)
        return any(row.hash == content and row.run >= self._summary.valid_from for row in rows)

    def _entry(self, key: bytes, visit: ItemUpdate, own: DocumentRow | None) -> DocumentUpdate:
        number = own.number if own else self.documents.new_number()
        if not self._observer:
            self.cursor.published([number])
        return DocumentUpdate(number, key, visit.number, visit, own is None)


def _stray_digest(record: Rejected) -> bytes:
    """A digest of a rejected record: of its content, or else of its id and reason.

    Without its content, a record that has only moved to another line counts as a new one.
    """
    content = f"{record.id} {record.reason}" if record.content is None else record.content
    return hashlib.sha256(encode_text(content) if isinstance(content, str) else content).digest()[:STRAY_DIGEST_BYTES]
