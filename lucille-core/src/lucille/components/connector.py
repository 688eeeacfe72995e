"""The base class of connectors, and the publisher that they are handed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from lucille.components.component import Component
from lucille.components.context import Context
from lucille.components.records import Packed, Rejected, Split, read_in_parts
from lucille.components.sync_options import SyncOptions
from lucille.components.tracking import Tracking
from lucille.document import Document


class Item(ABC):
    """A file, page or message of the source, with the documents that are published from it."""

    changed: bool
    """Whether it must be read. Under sync, false says that this version is already in the index.

    It may turn true while another thread publishes earlier items, so ask when it is this one's turn.
    """

    @abstractmethod
    def on_confirmed(self, action: Callable[[], object]) -> None:
        """Calls `action` once all its documents are indexed or dropped: the moment to move a file or ack a message.

        Actions run one at a time, on a thread of the runner. One that raises fails the connector.
        """

    @abstractmethod
    def on_failed(self, action: Callable[[], object]) -> None:
        """Calls `action` once all its documents have ended, if any failed or was rejected and is now a dead letter."""

    def incomplete(self) -> None:  # noqa: B027 - only a run's items keep state
        """Says that the item changed while it was read.

        It is read again next time, nothing of it is taken for gone, and neither kind of action runs.
        """

    def leaves_source(self) -> None:  # noqa: B027
        """Says that the item is taken out of the source once it is confirmed, as a file that is moved away is.

        Its documents then stay in the index for good, and a later item with its key is a new one.
        """

    def remember(self, data: Any) -> None:  # noqa: B027
        """Under sync, keeps a JSON value with the item, for `Publisher.remembered` in later runs."""


@dataclass(frozen=True)
class Remembered:
    """What sync knows of an item from earlier runs."""

    version: str | None
    """The version that the index has, or None if the item must be read again whatever its version."""
    data: Any
    """What was last given to `Item.remember`, or None."""


class Publisher(ABC):
    """Takes a connector's documents. Any number of threads may call it.

    When the run is ending early its methods raise RunStopped, which a connector lets pass.
    """

    cursor: Any
    """Under sync, how far the source has been read: any JSON value. It starts as the last one saved, or None.

    A value that is set is saved once everything published before it is confirmed.
    """
    context: Context
    """That of its connector."""
    smallest_split: float = math.inf
    """A split of fewer bytes is read at once, in the connector's process, which costs less than sending it."""
    hands_off_files: bool = False
    """Whether workers on other machines load the files that FileConnector lists, as under `kafka.handOffFiles`."""

    @abstractmethod
    def publish(self, doc: Document) -> None:
        """Sends a snapshot of the document down the pipeline. Waits while too much is in flight."""

    def publish_packed(self, packed: Packed) -> None:
        """Publishes or rejects each record. A run leaves the unpacking to its lanes wherever it can."""
        for record in packed.unpack(list(packed.records)):
            self.publish_record(record if isinstance(record, Rejected) else Document.wrap(record))

    def publish_split(self, split: Split) -> None:
        """Publishes or rejects each record of a split. A run leaves the reading to its lanes wherever it can.

        It may return before the split is read. The records still take their place in the order of publishing.
        """
        for part in read_in_parts(split, self.context):
            for record in [*part.records, part.failure]:
                self.publish_record(Document.wrap(record) if isinstance(record, dict) else record)

    def publish_record(self, record: Document | Rejected | Packed | Split | None) -> None:
        """Publishes or rejects whatever a file handler yields."""
        if isinstance(record, Rejected):
            self.reject(record.id, record.reason)
        elif isinstance(record, Packed):
            self.publish_packed(record)
        elif isinstance(record, Split):
            self.publish_split(record)
        elif record is not None:
            self.publish(record)

    @abstractmethod
    def reject(self, doc_id: str, reason: str) -> None:
        """Counts a record that could not be read as published and failed."""

    @abstractmethod
    def delete(self, doc_id: str) -> None:
        """Removes a document from the index; under sync, with everything that the pipeline made from it."""

    @abstractmethod
    def item(self, key: str, version: str | None = None) -> AbstractContextManager[Item]:
        """Groups what this thread publishes and rejects inside the `with` block.

        `version` is anything that changes when the content does; without one, the item always counts as changed.
        An item whose block raises is never confirmed. Of nested items, sync remembers the outermost.
        """

    def skip_if_unchanged(self, key: str, version: str) -> bool:
        """Skips an item if it is not `changed`, and says whether it did.

        If false, open the item. It is quicker than `item`, where there are very many.
        """
        return False

    def remembered(self, key: str) -> Remembered | None:
        """What sync knows of an item, such as the ETag and links of a page. None for a new one, or without sync."""
        return None

    @abstractmethod
    def keep(self, key: str) -> None:
        """Says that an item is still in the source though it is not read, so that sync keeps its documents."""

    def revoke(self, key: str) -> None:  # noqa: B027 - only sync knows what an item became
        """Under sync, gives the outputs of an item, or of all items below this key up to a slash, `readers: []`.

        Call it before publishing an item whose readers have changed, so that its old outputs are hidden even if the new
        ones fail. What was remembered with it is forgotten.
        """

    @abstractmethod
    def listing_complete(self) -> None:
        """Says that the whole source was seen. Only then does sync delete the documents that were absent."""

    def listing_partial(self, complete: Sequence[str] = ()) -> None:  # noqa: B027 - only sync has a use for it
        """Says that only some of the source was seen. An item that was read still loses the documents it lacks.

        Other items stay, unless they are in `complete`: the keys, or starts of keys up to a slash, of parts that
        were seen whole.
        """

    @abstractmethod
    def sleep(self, seconds: float) -> None:
        """Waits, as a connector does between polls, but not past the end of the run."""


class Connector(Component):
    """Reads a source and publishes its documents. One thread calls its methods, in the order below."""

    entry_point_group: ClassVar[str] = "lucille.connectors"

    name: str = ""
    """Its name in logs, the summary and the state store. The default is `connector_<position>`."""
    pipeline: str | None = None
    """The pipeline that its documents go through. Without one it only sets things up, and cannot publish."""
    doc_id_prefix: str = ""
    """Text to put before each document's id."""
    collapse: bool = False
    """Merges consecutive documents that have the same id."""
    sync: SyncOptions | None = None
    """`sync {}` keeps the index equal to the source: only changes cost work, and what is gone is deleted."""

    def pre_execute(self, run_id: str) -> None:
        """Prepares the source or the target."""

    def execute(self, publisher: Publisher) -> None:
        """Publishes the documents. If it raises, the run fails."""
        raise NotImplementedError(f"{type(self).__name__} must define execute")

    def execute_changes(self, publisher: Publisher, paths: Sequence[Path]) -> None:
        """Under `--watch`, takes the place of `execute` when only these files and folders may have changed.

        They are among or below `local_sources()`, and may be gone. End with `publisher.listing_partial`.
        """
        self.execute(publisher)

    def post_execute(self, run_id: str) -> None:
        """Called after `execute` returned and every document has ended, as indexed, dropped or a dead letter.

        It is left out in a rebuild, and if more documents failed than `runner.allowedFailures`.
        """

    def close(self) -> None:
        """Frees resources. It is always called, even if the run ended before this connector's turn."""

    def tracking(self) -> Tracking | None:
        """The simpler use of the ledger than `sync {}` that the connector's own settings turn on, if any.

        Few need it.
        """
        return None

    def roots(self) -> Sequence[str]:
        """The parts of the source that can each go missing as a whole, such as mounted folders.

        Each is an item's key or, up to a slash, the start of keys. `sync.maxDeleteShare` holds for each by itself.
        """
        return ()

    def inherited_fields(self) -> Sequence[str]:
        """The fields that each child gets from its parent, whichever stage emits it, in place of any of its own."""
        return ()

    def before_replay(self, document: Document, item: str | None) -> None:
        """Updates what may have changed since a dead letter's document failed, such as who may read it.

        `item` is the key of the item that it was published in.
        """

    def local_sources(self) -> Sequence[Path]:
        """The files and folders on this machine that its settings name. A run that would write to one is refused."""
        return ()

    def fingerprint(self) -> str | None:
        """Whatever besides its settings and its code decides which documents it finds.

        When any of these changes, sync forgets the cursor, so that the whole source is read once.
        """
        return None

    def create_doc_id(self, source_id: object) -> str:
        """The id with `docIdPrefix` before it."""
        return f"{self.doc_id_prefix}{source_id}"
