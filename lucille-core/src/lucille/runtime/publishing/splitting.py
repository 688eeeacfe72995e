"""The publisher of a run whose lanes read splits and parse packed records."""

import copy
import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lucille.components.connector import Remembered
from lucille.components.context import Context
from lucille.components.records import Packed, Rejected, Split
from lucille.document import Document
from lucille.errors import describe_error
from lucille.runtime.protocol.survey import Surveyed
from lucille.runtime.publishing.pending_splits import PendingSplits
from lucille.runtime.publishing.publisher import Destination, PipelinePublisher, outermost
from lucille.runtime.sync.base import Changes, Listing
from lucille.runtime.sync.items import Tag, TrackedItem


class SplittingPublisher(PipelinePublisher):
    """Leaves splits to the lanes. Whatever is published after a split waits for it, and so keeps its place."""

    smallest_split: float = 32 * 1024

    def __init__(
        self, context: Context, stopping: threading.Event, outbox: Destination, changes: Changes, splits: PendingSplits
    ) -> None:
        super().__init__(context, stopping, outbox, changes)
        self._splits = splits
        self.hands_off_files = splits.hands_off_files
        if not splits.lanes_can_read:
            self.smallest_split = math.inf

    def publish_split(self, split: Split) -> None:
        self._raise_if_stopping()
        changes, tag = self._changes, self._open_items.tag
        if split.size < self.smallest_split and split.concurrent_reads == 1 and not self._splits.turns:
            super().publish_split(split)
            return
        known = changes.find_split(version, outermost(tag)) if (version := _version_of(split)) else None
        skip = None if known is None else partial(changes.skip_split, known, outermost(tag))
        self._splits.add(split, changes.unhashed_fields, partial(self._admit, tag, split), skip)

    def publish_packed(self, packed: Packed) -> None:
        if not self._changes.tracks_documents:
            self._splits.wait()
            self._outbox.add_packed(packed, self._open_items.tag)
        elif packed.ids:
            packed = Packed(list(packed.ids), list(packed.records), packed.unpack)
            self.publish_split(_PackedSplit(name=packed.ids[0], size=sum(map(len, packed.records)), packed=packed))

    def _admit(self, tag: Tag, split: Split, packed: Packed, surveyed: Surveyed) -> None:
        """Puts the records of a surveyed split that sync needs into the outbox.

        Such a split is a list of ids with a way to get their records, and so goes on as packed records do.
        """
        if surveyed.is_too_long:
            self._open_items.tag = tag  # This thread takes the place of the connector's.
            super().publish_split(split)
        elif not self._changes.tracks_documents:
            self._outbox.add_packed(packed, tag)
        elif needed := self._changes.admit_surveyed(surveyed, _version_of(split), outermost(tag)):
            if len(needed) < len(packed.ids):
                packed = replace(packed, ids=[packed.ids[at] for at in needed], records=list(needed))
            self._outbox.add_packed(packed, tag, list(needed.values()))
        if surveyed.failure is not None:
            self._fail_split(surveyed.failure, tag, has_changed=surveyed.has_changed)

    # What must come after the pending splits

    def publish(self, doc: Document) -> None:
        if self._splits.turns:
            self._splits.wait()
        self._send(doc, self._open_items.tag)

    def delete(self, doc_id: str) -> None:
        self._splits.wait()
        super().delete(doc_id)

    def skip_if_unchanged(self, key: str, version: str) -> bool:
        return not self._splits.turns and super().skip_if_unchanged(key, version)

    def _new_item(self, key: str, version: str | None) -> TrackedItem:
        return TrackedItem(key, version, wait_for_splits=self._splits.wait)

    def remembered(self, key: str) -> Remembered | None:
        if (known := super().remembered(key)) is None or not self._splits.turns:
            return known
        self._splits.wait()
        return super().remembered(key)

    def revoke(self, key: str) -> None:
        self._splits.wait()
        super().revoke(key)

    def finish(self) -> None:
        self._splits.wait()

    def _listed(self, listing: Listing, complete: Sequence[str] = ()) -> None:
        self._splits.wait()
        super()._listed(listing, complete)

    def _reject(self, record: Rejected) -> None:
        self._splits.wait()
        super()._reject(record)

    def _end(self, item: TrackedItem) -> None:
        if self._splits.turns:
            self._splits.then(partial(super()._end, item))
        else:
            super()._end(item)

    def _move_cursor(self, cursor: Any) -> None:
        if self._splits.turns:
            self._splits.then(partial(super()._move_cursor, copy.deepcopy(cursor)))
        else:
            super()._move_cursor(cursor)


def _version_of(split: Split) -> str | None:
    """A split's name and version as one text, if it has a version.

    The name counts, as two splits may well have one version, such as a revision's number.
    """
    return split.version and f"{split.name}\0{split.version}"


@dataclass(frozen=True, kw_only=True)
class _PackedSplit(Split):
    """Packed records under sync, which a lane must hash before the runner knows whether they are needed."""

    packed: Packed

    def read(self, context: Context) -> Iterator[dict[str, Any] | Rejected]:
        try:
            yield from self.packed.unpack(list(self.packed.records))
        except Exception:
            yield from map(self._unpack_alone, self.packed.ids, self.packed.records)

    def _unpack_alone(self, doc_id: str, record: str | bytes) -> dict[str, Any] | Rejected:
        try:
            return self.packed.unpack([record])[0]
        except Exception as error:
            return Rejected(doc_id, f"it cannot be unpacked: {describe_error(error)}")
