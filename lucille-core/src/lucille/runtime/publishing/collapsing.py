"""The publisher of a connector with `collapse`."""

import copy
import threading
from typing import Any

from lucille.components.collapsing import collapse_into
from lucille.components.context import Context
from lucille.components.records import Rejected
from lucille.document import Document
from lucille.runtime.publishing.publisher import Destination, PipelinePublisher, check_type
from lucille.runtime.sync.base import Changes
from lucille.runtime.sync.items import Tag, TrackedItem


class CollapsingPublisher(PipelinePublisher):
    """Holds one document back, and merges into it those that follow with the same id."""

    def __init__(self, context: Context, stopping: threading.Event, outbox: Destination, changes: Changes) -> None:
        super().__init__(context, stopping, outbox, changes)
        self._lock = threading.RLock()
        self._held: Document | None = None
        self._held_items: dict[TrackedItem, bool] = {}
        """The items with a part in the held document, and whether each is closed."""
        self._held_cursor: list[Any] = []
        """The cursor that was set since that document came, if one was."""

    def publish(self, doc: Document) -> None:
        check_type(doc)
        self._raise_if_stopping()
        with self._lock:
            if self._held is None or self._held.id != doc.id:
                self.finish()
                self._held = doc.copy()
            else:
                collapse_into(self._held, doc)
            self._held_items.update(dict.fromkeys(self._open_items.tag, False))

    def delete(self, doc_id: str) -> None:
        with self._lock:
            self.finish()
            super().delete(doc_id)

    def _reject(self, record: Rejected) -> None:
        with self._lock:
            if self._held is not None and self._held.id == record.id:
                self.finish()
            super()._reject(record)

    def _fail_split(self, failure: Rejected, tag: Tag, *, has_changed: bool) -> None:
        with self._lock:
            self.finish()
            super()._fail_split(failure, tag, has_changed=has_changed)

    def finish(self) -> None:
        with self._lock:
            if self._held is not None:
                self._send(self._held, tuple(self._held_items))
                for item in filter(self._held_items.get, self._held_items):
                    super()._end(item)
                for cursor in self._held_cursor:
                    super()._move_cursor(cursor)
                self._held, self._held_items, self._held_cursor = None, {}, []

    def _end(self, item: TrackedItem) -> None:
        with self._lock:
            if item in self._held_items:
                self._held_items[item] = True
            else:
                super()._end(item)

    def _move_cursor(self, cursor: Any) -> None:
        with self._lock:
            if self._held is None:
                super()._move_cursor(cursor)
            else:
                self._held_cursor = [copy.deepcopy(cursor)]
