"""Gathers published records into batches, and keeps what is in flight within bounds."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from lucille.components.records import Packed
from lucille.config.blocks import PublisherOptions
from lucille.errors import RunStopped
from lucille.runtime.protocol.batch import PICKLED, Batch, weigh
from lucille.runtime.protocol.events import Events, Sealed
from lucille.runtime.protocol.survey import FromSplit
from lucille.runtime.transport import Transport
from lucille.state.ledger.rows import DocumentUpdate

LINGER_SECONDS = 0.05
"""How long a slow connector's document waits for others to fill its batch."""


class Outbox:
    """The buffer between a publisher and its transport. It makes a connector wait while too much is in flight.

    Each batch goes into `events` before the transport has it, with the notes that were added since the last.
    """

    def __init__(self, transport: Transport, options: PublisherOptions, events: Events) -> None:
        self._transport = transport
        self._events = events
        self._options = options
        self._least_count = transport.spec.indexer.cls.least_in_flight if transport.spec.indexer else 0
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._count = self._bytes = 0
        self._stopped = self._abandoned = False
        self.seconds_waited = 0.0
        self._open_batch()

    def add(
        self, doc_id: str, record: bytes, tag: Any, entry: DocumentUpdate | None = None, *, barrier: bool = False
    ) -> None:
        """Adds a record, after waiting while too much is in flight. With nothing in flight, any record fits."""
        size = len(record)
        with self._lock:
            if self._stopped or self._count >= self._max_count or self._bytes + size > self._max_bytes:
                self._wait_for_window(1, size)
            if barrier or self._batch.unpack is not PICKLED:
                self._seal()
                self._batch.is_barrier = barrier
            batch = self._batch
            if entry is not None:
                batch.entries[len(batch.ids)] = entry
            batch.ids.append(doc_id)
            batch.records.append(record)
            batch.tags.append(tag)
            self._count += 1
            self._bytes += size
            self._bytes_to_fill -= size
            if len(batch.ids) < self._batch_size and self._bytes_to_fill > 0 and not barrier:
                return
            self._seal()
        self._wait(self._transport.wait_for_room)

    def add_packed(self, packed: Packed, tag: Any, entries: Sequence[DocumentUpdate | None] = ()) -> None:
        """Adds records that the lanes will parse or have read, in as many batches as they fill."""
        done, count = 0, len(packed.ids)
        is_split = isinstance(packed.unpack, FromSplit)
        while done < count:
            with self._lock:
                if self._batch.unpack is not packed.unpack:
                    self._seal()
                room = self._share_of_split(packed, count - done) if is_split else self._batch_size - len(self._batch)
                records = packed.records[done : done + max(1, room)]
                size, end = weigh(records, packed.unpack), done + len(records)
                self._wait_for_window(len(records), size)
                if self._batch.unpack is not packed.unpack:  # Another thread may have added to it during the wait.
                    self._seal()
                batch = self._batch
                batch.unpack = packed.unpack
                batch.entries.update({at: entry for at, entry in enumerate(entries[done:end], len(batch)) if entry})
                batch.ids += packed.ids[done:end]
                batch.records += records
                batch.tags += [tag] * len(records)
                done = end
                self._count += len(records)
                self._bytes += size
                self._bytes_to_fill -= size
                if len(batch) < self._batch_size and self._bytes_to_fill > 0 and not is_split:
                    continue
                self._seal()
            self._wait(self._transport.wait_for_room)

    def _share_of_split(self, packed: Packed, left: int) -> int:
        """How many of a split's records go into the next batch, so that the split is cut evenly.

        A batch may be a little too long, as one more could mean reading the split again.
        """
        record_size = max(1, weigh(packed.records[:1], packed.unpack))
        longest = min(self._batch_size * 3 // 2, self._max_batch_count, self._max_batch_bytes // record_size)
        return math.ceil(left / math.ceil(left / max(1, longest)))

    def note(self, note: Any) -> None:
        """Adds something that the bookkeeper must see after all the records so far."""
        with self._lock:
            self._notes.append(note)

    def seal_if_stale(self) -> None:
        """Sends the open batch if its first record has waited long enough for others."""
        with self._lock:
            if time.monotonic() - self._opened > LINGER_SECONDS:
                self._seal()

    def release(self, batch: Batch) -> None:
        """Takes a settled batch off what is in flight, which makes room for more."""
        with self._lock:
            self._count -= len(batch)
            self._bytes -= batch.size
            self._changed.notify_all()

    def drain(self, timeout: float | None = None) -> bool:
        """Sends what is open, and waits until all is settled or abandoned. Says whether it is all settled."""
        with self._lock:
            self._seal_and_flush()
            self._wait(lambda: self._changed.wait_for(lambda: not self._count or self._abandoned, timeout))
            return not self._count

    def stop(self, *, abandon: bool) -> None:
        """Admits nothing more. With `abandon`, nobody waits for what is in flight."""
        with self._lock:
            self._stopped = True
            self._abandoned |= abandon
            self._changed.notify_all()

    def _wait_for_window(self, count: int, size: int) -> None:
        while self._stopped or (
            self._count and (self._count + count > self._max_count or self._bytes + size > self._max_bytes)
        ):
            if self._stopped:
                raise RunStopped
            self._seal_and_flush()
            self._wait(self._changed.wait)

    def _wait(self, wait: Callable[[], object]) -> None:
        started = time.monotonic()
        wait()
        self.seconds_waited += time.monotonic() - started

    def _seal_and_flush(self) -> None:
        self._seal()
        self._transport.flush()

    def _seal(self) -> None:
        batch, notes = self._batch, self._notes
        self._open_batch()
        if batch.ids or notes:
            self._events.put(Sealed(batch, notes))
        if batch.ids:
            self._transport.submit(batch)

    def _open_batch(self) -> None:
        lanes = self._transport.spec.lanes  # They may have become more since the last batch.
        self._max_count: int = self._options.most_documents(lanes, self._least_count)
        self._max_bytes: int = self._options.most_bytes(lanes)
        # Every lane can have one batch in hand and one waiting, with room to spare for the indexers.
        self._max_batch_count = max(1, self._max_count // (4 * lanes))
        self._max_batch_bytes = self._max_bytes // (4 * lanes)
        self._batch = Batch()
        self._notes: list[Any] = []
        self._opened = time.monotonic()
        self._batch_size = min(self._transport.batch_size, self._max_batch_count)
        self._bytes_to_fill = self._max_batch_bytes
