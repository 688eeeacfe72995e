"""The interfaces between a connector's run and sync. Their defaults do nothing, for a connector without sync."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from lucille.components.connector import Connector, Remembered
from lucille.components.records import Rejected
from lucille.config.run_config import RunConfig
from lucille.document import Document
from lucille.results import ConnectorResult, RunResult
from lucille.runtime.indexing.target import Target
from lucille.runtime.protocol.batch import Batch, Claim, Receipt
from lucille.runtime.protocol.survey import Surveyed
from lucille.runtime.sync.items import TrackedItem
from lucille.state.dead_letters import DeadLetters
from lucille.state.ledger.read import Fingerprint
from lucille.state.ledger.rows import Address, DocumentUpdate, SplitRow
from lucille.state.store import JobState

Listing = Literal["whole", "partial"]
SendTombstone = Callable[[Document, DocumentUpdate], None]


@dataclass(frozen=True, kw_only=True)
class SyncRun:
    """The facts of a run that sync needs."""

    config: RunConfig
    state: JobState
    letters: DeadLetters
    target: Target
    result: RunResult
    full: bool
    allow_deletes: bool
    is_replay: bool
    fingerprints: dict[str, Fingerprint]
    """By connector. Lanes that stay up keep the code and files that they started with, so these are kept too."""
    stop_requested: threading.Event
    on_deleted: Callable[[list[str]], None]
    indexes_elsewhere: bool
    """Whether other processes write to the index, so that the runner may have no way to it."""

    def asks_index(self, connector: Connector) -> bool:
        """Whether the runner checks that the index is the one which this connector's ledger describes."""
        return connector.sync is not None or (self.target.persists and not self.indexes_elsewhere)

    def delete(self, addresses: Sequence[Address], result: ConnectorResult) -> dict[int, str]:
        """Deletes outputs and counts them. Returns the reasons of those that were refused, by position."""
        refused = self.target.delete(addresses)
        deleted = [each.id for at, each in enumerate(addresses) if at not in refused]
        result.deleted += len(deleted)
        self.on_deleted(deleted)
        return refused


class Changes:
    """The calls that a publisher makes to sync, from any thread. In this base class everything counts as changed."""

    tracks_documents = False
    """Whether it must hear of each document, through `admit` or `admit_surveyed`."""
    reads_documents = False
    """Whether it needs more of a document than its id and its hash, so that only `admit` will do."""
    unhashed_fields: frozenset[str] | None = None
    """The fields that a document's hash leaves out. It is None where no hash is wanted."""
    saved_cursor: str | None = None

    def skip_if_unchanged(self, key: str, version: str) -> bool:
        return False

    def remembered(self, key: str) -> Remembered | None:
        return None

    def open(self, item: TrackedItem) -> None:
        """Sets whether an outermost item has changed."""

    def close(self, item: TrackedItem) -> None:
        """Notes that all of an item was published."""

    def keep(self, key: str) -> None:
        """Notes that an item is still in the source, though it is not read."""

    def revoke(self, key: str) -> None:
        """Hides the outputs of an item, and of those below it, because their readers have changed."""

    def admit(self, doc: Document, item: TrackedItem | None) -> tuple[bool, DocumentUpdate | None]:
        """Whether the document must go down the pipeline, and what the ledger is then to record of it."""
        return True, None

    def find_split(self, version: str, item: TrackedItem | None) -> SplitRow | None:
        """The split of this version, if all its documents are confirmed and as they were."""
        return None

    def skip_split(self, known: SplitRow, item: TrackedItem | None) -> bool:
        """Counts a known split's documents as unchanged, and says whether it did.

        It does not if something published since has brought one of their ids.
        """
        return False

    def admit_surveyed(
        self, split: Surveyed, version: str | None, item: TrackedItem | None
    ) -> dict[int, DocumentUpdate | None]:
        """Does `admit` and `reject` for a split's records.

        Returns those that must go down the pipeline, by position.
        """
        return dict.fromkeys(range(len(split.ids)))

    def keep_unread(self, item: TrackedItem | None) -> None:
        """Notes that a split of this item was not read to its end, so that its other documents are kept."""

    def reject(self, record: Rejected, item: TrackedItem | None) -> None:
        """Notes a record that cannot be read, and so still counts as being in the source."""

    def delete(self, doc_id: str, item: TrackedItem | None) -> DocumentUpdate | None:
        return None

    def move_cursor(self, cursor: object) -> None:
        """Notes how far the source has been read."""

    def listed(self, listing: Listing, complete: Sequence[str] = ()) -> None:
        """Notes that the connector has seen all of its source, or a part, of which it saw `complete` whole."""


class Sync:
    """What the runner tells sync about one connector. The methods stand in the order in which a run calls them."""

    changes = Changes()
    redoes_everything = False
    """Whether nothing that earlier runs wrote still counts, so that the whole source must be read."""

    def announce(self, batch: Batch) -> None:
        """Notes that a batch is about to be written by processes that name its outputs only afterwards."""

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> list[Address]:
        """Records writes before they are made. Returns what must be deleted first. Any thread may call it."""
        return []

    def settle(self, settled: Sequence[tuple[Batch, Receipt]], ended: Sequence[TrackedItem]) -> None:
        """Records how batches ended, and the items that ended with them."""

    def tick(self) -> None:
        """Does any periodic work. It is called many times a second, from the thread that calls `settle`."""

    def remove_absent(self, send: SendTombstone) -> None:
        """Removes the documents that are gone from the source, which may publish tombstones.

        It is called once the connector has succeeded, and all is settled.
        """

    def conclude(self) -> None:
        """Deletes what is stale, once the lanes have stopped."""
