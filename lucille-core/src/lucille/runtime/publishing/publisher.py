"""The publisher that takes documents one by one, which the others build on."""

import json
import pickle
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Never, Protocol

from lucille.components.connector import Item, Publisher, Remembered
from lucille.components.context import Context
from lucille.components.deletion import Deletion
from lucille.components.records import Packed, Rejected, Split, read_in_parts
from lucille.document import ID, Document
from lucille.errors import ConnectorError, RunStopped, describe_error
from lucille.runtime.indexing.operations import deletes_by_field
from lucille.runtime.sync.base import Changes, Listing
from lucille.runtime.sync.items import Tag, TrackedItem
from lucille.state.ledger.rows import DocumentUpdate
from lucille.system import memory_limit


class Destination(Protocol):
    """The part of the outbox's interface that a publisher uses."""

    def add(
        self, doc_id: str, record: bytes, tag: Tag, entry: DocumentUpdate | None = None, *, barrier: bool = False
    ) -> None: ...

    def add_packed(self, packed: Packed, tag: Tag, entries: Sequence[DocumentUpdate | None] = ()) -> None: ...

    def note(self, note: Any) -> None: ...


class ListingComplete:
    """A note for the bookkeeper: the connector has seen its whole source."""


class _OpenItems(threading.local):
    """The items whose `with` blocks this thread is in, outermost first."""

    tag: Tag = ()


class _ItemBlock:
    """The `with` block of an item. It is no generator, as a run may open a million that cost nothing else."""

    __slots__ = ("_item", "_outer", "_publisher")

    def __init__(self, publisher: "SetUpPublisher", item: TrackedItem) -> None:
        self._publisher = publisher
        self._item = item

    def __enter__(self) -> Item:
        self._outer = self._publisher.open_item(self._item)
        return self._item

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is not None:
            for each in (*self._outer, self._item):
                each.broken = True
        self._publisher.close_item(self._item, self._outer)


class SetUpPublisher(Publisher):
    """The base of every publisher. By itself, it can only open items and wait.

    A connector without a pipeline gets no more than this.
    """

    cursor: Any = None

    def __init__(self, context: Context, stopping: threading.Event) -> None:
        self.context = context
        self._stopping = stopping
        self._open_items = _OpenItems()

    def publish(self, doc: Document) -> None:
        self._refuse()

    def publish_split(self, split: Split) -> None:
        self._refuse()

    def reject(self, doc_id: str, reason: str) -> None:
        self._refuse()

    def delete(self, doc_id: str) -> None:
        self._refuse()

    def item(self, key: str, version: str | None = None) -> AbstractContextManager[Item]:
        return _ItemBlock(self, self._new_item(key, version))

    def keep(self, key: str) -> None:
        self._raise_if_stopping()

    def listing_complete(self) -> None:
        self._raise_if_stopping()

    def sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise RunStopped

    def open_item(self, item: TrackedItem) -> Tag:
        """Makes an item this thread's innermost open one, and returns the items around it."""
        self._raise_if_stopping()
        outer = self._open_items.tag
        self._open_items.tag = (*outer, item)
        return outer

    def close_item(self, item: TrackedItem, outer: Tag) -> None:
        self._open_items.tag = outer

    def finish(self) -> None:
        """Sends on whatever is still held back, once the connector's `execute` has returned."""

    def _new_item(self, key: str, version: str | None) -> TrackedItem:
        return TrackedItem(key, version)

    def _raise_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise RunStopped

    def _refuse(self) -> Never:
        raise ConnectorError('it has no "pipeline" setting, so it cannot publish')


class PipelinePublisher(SetUpPublisher):
    """Pickles each document, and puts it in the outbox, unless sync says that the index has it."""

    def __init__(self, context: Context, stopping: threading.Event, outbox: Destination, changes: Changes) -> None:
        super().__init__(context, stopping)
        self._outbox = outbox
        self._indexing = context.indexing
        self._changes = changes
        self._cursor = json.loads(changes.saved_cursor or "null")

    @property
    def cursor(self) -> Any:
        return self._cursor

    @cursor.setter
    def cursor(self, value: Any) -> None:
        self._cursor = value
        self._move_cursor(value)

    def publish(self, doc: Document) -> None:
        self._send(doc, self._open_items.tag)

    def publish_split(self, split: Split) -> None:
        for part in read_in_parts(split, self.context):
            for record in part.records:
                self.publish_record(record if isinstance(record, Rejected) else Document.wrap(record))
            if part.failure is not None:
                self._fail_split(part.failure, self._open_items.tag, has_changed=part.has_changed)

    def publish_record(self, record: Document | Rejected | Packed | Split | None) -> None:
        if isinstance(record, Rejected):
            self._reject(record)
        else:
            super().publish_record(record)

    def reject(self, doc_id: str, reason: str) -> None:
        self._reject(Rejected(str(doc_id), reason))

    def delete(self, doc_id: str) -> None:
        doc, tag = Document.from_dict(Deletion().of(doc_id)), self._open_items.tag
        self.put(doc, tag, self._changes.delete(doc_id, outermost(tag)))

    def skip_if_unchanged(self, key: str, version: str) -> bool:
        if self._open_items.tag or self._stopping.is_set():
            return False
        return self._changes.skip_if_unchanged(key, version)

    def remembered(self, key: str) -> Remembered | None:
        return self._changes.remembered(key)

    def keep(self, key: str) -> None:
        super().keep(key)
        tag = self._open_items.tag
        for item in tag:
            item.partial = True
        if not (tag and tag[0].key == key):
            self._changes.keep(key)

    def listing_complete(self) -> None:
        self._listed("whole")
        self._outbox.note(ListingComplete())

    def revoke(self, key: str) -> None:
        self._raise_if_stopping()
        self._changes.revoke(key)

    def listing_partial(self, complete: Sequence[str] = ()) -> None:
        self._listed("partial", complete)

    def open_item(self, item: TrackedItem) -> Tag:
        outer = super().open_item(item)
        if not outer:
            self._changes.open(item)
        return outer

    def close_item(self, item: TrackedItem, outer: Tag) -> None:
        self._open_items.tag = outer
        self._end(item)

    def put(self, doc: Document, tag: Tag, entry: DocumentUpdate | None) -> None:
        """Sends a document that sync has admitted."""
        try:
            record = pickle.dumps(doc.fields, pickle.HIGHEST_PROTOCOL)
        except MemoryError:
            self._put_rejected(doc.id, f"it is too large to send within {memory_limit()}", tag, entry)
            return
        except Exception as error:
            self._put_rejected(doc.id, f"it holds a value that is not plain data: {describe_error(error)}", tag, entry)
            return
        barrier = self._indexing.delete_by_field_field is not None and deletes_by_field(doc, self._indexing)
        self._outbox.add(doc.fields[ID], record, tag, entry, barrier=barrier)

    def _send(self, doc: Document, tag: Tag) -> None:
        check_type(doc)
        is_needed, entry = self._changes.admit(doc, outermost(tag))
        if is_needed:
            self.put(doc, tag, entry)
        else:
            self._raise_if_stopping()

    def _reject(self, record: Rejected) -> None:
        tag = self._open_items.tag
        self._changes.reject(record, outermost(tag))
        self._put_rejected(str(record.id), record.reason, tag, None)

    def _fail_split(self, failure: Rejected, tag: Tag, *, has_changed: bool) -> None:
        """Rejects a split that was not read to its end, and marks its items as partly read.

        Records that were not reached are not gone. A source that has changed counts as one failure for its item.
        """
        is_known = has_changed and bool(tag) and tag[-1].is_incomplete
        for item in tag:
            item.partial = True
            item.is_incomplete |= has_changed
        self._changes.keep_unread(outermost(tag))
        if not is_known:
            self._changes.reject(failure, outermost(tag))
            self._put_rejected(failure.id, failure.reason, tag, None)

    def _listed(self, listing: Listing, complete: Sequence[str] = ()) -> None:
        self._raise_if_stopping()
        self._changes.listed(listing, complete)

    def _put_rejected(self, doc_id: str, reason: str, tag: Tag, entry: DocumentUpdate | None) -> None:
        # It goes the way of any document, and so keeps its place among those with its id.
        self._outbox.add(doc_id, pickle.dumps(Rejected(doc_id, reason)), tag, entry)

    def _end(self, item: TrackedItem) -> None:
        self._changes.close(item)
        if not item.skipped or item.confirm_actions:
            self._outbox.note(item)

    def _move_cursor(self, cursor: Any) -> None:
        self._changes.move_cursor(cursor)


def outermost(tag: Tag) -> TrackedItem | None:
    return tag[0] if tag else None


def check_type(doc: object) -> None:
    if not isinstance(doc, Document):
        raise TypeError(f"publish takes a Document, not a {type(doc).__name__}; see Document.from_dict") from None
