"""Settles receipts: counts, dead letters, the ledger, and only then the source's acknowledgements."""

import contextlib
import itertools
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

from lucille.document import ID, Document
from lucille.errors import ConnectorError, LucilleError, RunStopped, describe_error
from lucille.results import ConnectorResult, FailedDocument
from lucille.runtime.outbox import LINGER_SECONDS, Outbox
from lucille.runtime.protocol.batch import Batch, Fault, Receipt, weigh
from lucille.runtime.protocol.events import Event, Events, Sealed, Settled
from lucille.runtime.publishing.publisher import ListingComplete
from lucille.runtime.sync.base import Sync
from lucille.runtime.sync.items import Tag, TrackedItem
from lucille.state.dead_letters import DeadLetter, DeadLetters

Acknowledging = Literal["at once", "moves last", "never"]
"""When the source is told of an item. Files are moved last where the output is put in place only at the end."""

_LARGEST_KEPT_BYTES = 32 * 2**20
"""Keeping a failed document takes several times its size in memory."""


class Recorder(Protocol):
    """Sees every batch, for tests that want the whole history of a run."""

    def published(self, batch: Batch) -> None: ...

    def settled(self, batch: Batch, receipt: Receipt) -> None: ...

    def deleted(self, ids: list[str]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Audience:
    """The callbacks that the bookkeeper calls, on its own thread."""

    on_failure: Callable[[FailedDocument], None]
    on_tick: Callable[[], None]
    on_error: Callable[[str], None]
    scrub: Callable[[str], str]
    recorder: Recorder | None


class _Failure(NamedTuple):
    fault: Fault
    document: FailedDocument
    is_whole: bool
    """Whether that has the document as it was published, and not only its id."""


class Bookkeeper:
    """The thread that does all the accounting of a connector, so that none of it needs a lock.

    It books the `events` that the outbox and the transport put.
    """

    def __init__(
        self,
        events: Events,
        outbox: Outbox,
        letters: DeadLetters | None,
        result: ConnectorResult,
        audience: Audience,
        *,
        acknowledges: Acknowledging,
    ) -> None:
        self._events = events
        self._outbox = outbox
        self._letters = letters
        self._result = result
        self._audience = audience
        self._acknowledges = acknowledges
        self._listing_is_complete = False
        self._broken = False
        self._postponed: list[TrackedItem] = []
        self.pipeline_seconds = self.indexer_seconds = 0.0
        self._has_ended = threading.Event()
        self._has_ended.set()

    def start(self, sync: Sync) -> None:
        self._has_ended.clear()
        threading.Thread(target=self._run, args=[sync], name="lucille-bookkeeper", daemon=True).start()

    def catch_up(self) -> None:
        """Waits until all events so far are booked. Raises RunStopped if that has failed."""
        self._events.put(booked := threading.Event())
        while not booked.wait(LINGER_SECONDS) and not self._has_ended.is_set():
            pass
        if self._broken or not booked.is_set():
            raise RunStopped

    def stop(self, timeout: float | None = None) -> None:
        """Ends the thread, and waits until all events are booked and the actions that this makes due are done."""
        self._events.put(None)
        self._has_ended.wait(timeout)

    def acknowledge_postponed(self) -> None:
        """Runs the actions, such as moving a file, that were held back.

        Call it after `stop`, once the output is in its place.
        """
        for item in self._postponed:
            _run_actions(item)

    def forget_old_rejections(self) -> None:
        """Deletes the dead letters of records that earlier runs could not read, if this run's listing was complete.

        After a whole listing, each such record has been rejected again, or is gone.
        """
        if self._letters is not None and self._listing_is_complete:
            self._letters.clear_old_rejections(self._result.name)

    def _run(self, sync: Sync) -> None:
        try:
            self._book_until_stopped(sync)
        finally:
            self._has_ended.set()

    def _book_until_stopped(self, sync: Sync) -> None:
        running = True
        while running:
            events = self._next_events()
            running = None not in events
            try:
                self._book([event for event in events if isinstance(event, Sealed | Settled)], sync)
                if running:
                    self._outbox.seal_if_stale()
                    self._audience.on_tick()
                if running and not self._broken:
                    sync.tick()
            except RunStopped:
                self._broken = True
                self._audience.on_error("the run was stopped")
            except BaseException as error:
                self._broken = True
                self._audience.on_error(describe_error(error))
            for event in events:
                if isinstance(event, threading.Event):
                    event.set()

    def _next_events(self) -> list[Event]:
        events = []
        with contextlib.suppress(queue.Empty):
            events.append(self._events.get(timeout=LINGER_SECONDS))
            while len(events) < 100:
                events.append(self._events.get_nowait())
        return events

    def _book(self, events: list[Sealed | Settled], sync: Sync) -> None:
        ended: list[TrackedItem] = []
        for event in events:
            if isinstance(event, Sealed):
                ended += self._book_published(event)
        if self._broken:
            return  # What cannot be recorded stays pending.
        settled = [event for event in events if isinstance(event, Settled)]
        failures = [self._failures(event) for event in settled]
        if self._letters is not None:
            self._write_letters(self._letters, settled, failures)
        for event in settled:
            ended += _book_items(event.batch, event.receipt)
        sync.settle([(event.batch, event.receipt) for event in settled], ended)
        for event, its_failures in zip(settled, failures, strict=True):
            self._book_counts(event.batch, event.receipt)
            for each in its_failures:
                self._audience.on_failure(each.document)
        self._acknowledge(ended)
        for event in settled:
            self._outbox.release(event.batch)

    def _book_published(self, event: Sealed) -> list[TrackedItem]:
        self._result.published += len(event.batch)
        self._result.pending += len(event.batch)
        if self._audience.recorder is not None:
            self._audience.recorder.published(event.batch)
        for tag, count in event.batch.count_by_tag().items():
            for item in tag:
                item.in_flight += count
        self._listing_is_complete |= any(isinstance(note, ListingComplete) for note in event.notes)
        closed = [note for note in event.notes if isinstance(note, TrackedItem)]
        for item in closed:
            item.closed = True
        return [item for item in closed if not item.in_flight]

    def _failures(self, event: Settled) -> list[_Failure]:
        batch, receipt = event.batch, event.receipt
        if len(batch) + receipt.children != receipt.succeeded + receipt.failed + receipt.dropped:
            raise LucilleError("a lane's receipt does not account for all of its documents")
        # Of a record that its connector rejected there is no more than the id, so it is not read again.
        positions = {each.position for each in receipt.faults if each.step != "connector"}
        published = {position: _published(batch, position) for position in sorted(positions)}
        return [
            _Failure(
                fault,
                FailedDocument(
                    fault.id if fault.is_child else batch.ids[fault.position],
                    published.get(fault.position) or Document.wrap({ID: batch.ids[fault.position]}),
                    self._result.name,
                    fault.step,
                    self._audience.scrub(fault.reason),
                ),
                is_whole=published.get(fault.position) is not None,
            )
            for fault in receipt.faults
        ]

    def _write_letters(self, letters: DeadLetters, settled: list[Settled], failures: list[list[_Failure]]) -> None:
        if letters.is_empty and not any(failures):
            return
        outcomes: dict[str, DeadLetter | None] = {}
        for event, its_failures in zip(settled, failures, strict=True):
            by_position: list[DeadLetter | None] = [None] * len(event.batch)
            for fault, failure, is_whole in reversed(its_failures):
                tag: Tag = event.batch.tags[fault.position]
                letter = DeadLetter.of(failure, tag[0].key if tag else None)
                if letter.document is not None and not is_whole:
                    why = "is too large to keep" if _is_too_large(event.batch, fault.position) else "cannot be read"
                    reason = f"{letter.reason} (it {why} for a replay: run again)"
                    letter = replace(letter, document=None, reason=reason)
                by_position[fault.position] = letter
            outcomes.update(zip(event.batch.ids, by_position, strict=True))  # The last outcome of an id stands.
        letters.record(self._result.name, outcomes)

    def _book_counts(self, batch: Batch, receipt: Receipt) -> None:
        result = self._result
        self.pipeline_seconds += receipt.seconds
        self.indexer_seconds += receipt.indexer_seconds
        result.pending -= len(batch)
        result.children += receipt.children
        result.succeeded += receipt.succeeded
        result.failed += receipt.failed
        result.dropped += receipt.dropped
        result.deleted += receipt.deleted
        result.counters.update(receipt.counters)
        receipt.add_stages_to(result.stages)
        if not receipt.stages:  # No lane lived to count this one.
            for fault, total in itertools.product(receipt.faults, result.stages):
                total.documents += fault.step == total.name
                total.errors += fault.step == total.name
        if self._audience.recorder is not None:
            self._audience.recorder.settled(batch, receipt)

    def _acknowledge(self, ended: list[TrackedItem]) -> None:
        if self._letters is not None:
            reread = [item.key for item in ended if not (item.skipped or item.broken or item.partial)]
            self._letters.clear_old_rejections(self._result.name, reread)
        for item in ended:
            if self._acknowledges == "moves last" and item.is_leaving:
                self._postponed.append(item)
            elif self._acknowledges != "never":
                _run_actions(item)


def _run_actions(item: TrackedItem) -> None:
    for action in item.due_actions():
        try:
            action()
        except Exception as error:
            raise ConnectorError(f"cannot acknowledge {item.key}: {describe_error(error)}") from error


def _is_too_large(batch: Batch, position: int) -> bool:
    return weigh([batch.records[position]], batch.unpack) > _LARGEST_KEPT_BYTES


def _published(batch: Batch, position: int) -> Document | None:
    """The document as it was published, if that can be had.

    It is None for a record that is too large, cannot be unpickled, or is of a split whose source has changed.
    """
    with contextlib.suppress(Exception):
        return None if _is_too_large(batch, position) else batch.document(position)
    return None


def _book_items(batch: Batch, receipt: Receipt) -> list[TrackedItem]:
    """Notes a settled batch on the items of its documents, and returns the items that have ended with it."""
    for fault in receipt.faults:
        for item in batch.tags[fault.position]:
            item.failed = True
    ended = []
    for tag, count in batch.count_by_tag().items():
        for item in tag:
            item.in_flight -= count
            if item.closed and not item.in_flight:
                ended.append(item)
    return ended
