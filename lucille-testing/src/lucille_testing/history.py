"""Everything that happened to the documents of a run."""

from dataclasses import dataclass, field
from typing import Literal

from lucille import Document, FailedDocument, RunResult, hookimpl
from lucille.provisional import RUN_ID, SKIPPED, Batch, Deletion, Receipt


@dataclass(frozen=True)
class Event:
    """An event as Java Lucille would send it."""

    type: Literal["CREATE", "FINISH", "FAIL", "DROP"]
    document_id: str
    run_id: str


@dataclass
class History:
    """The documents are snapshots: `published` does not show what the pipeline did later."""

    result: RunResult
    published: list[Document] = field(default_factory=list)
    """After collapsing, without the records that the connector rejected."""
    indexed: list[Document] = field(default_factory=list)
    """As they left the pipeline, children included, before the indexer's filters and overrides."""
    dropped: list[Document] = field(default_factory=list)
    failed: list[FailedDocument] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    """The ids that `publisher.delete` or sync removed."""
    events: list[Event] = field(default_factory=list)


class HistoryRecorder:
    def __init__(self, run_id: str) -> None:
        self.history = History(RunResult(run_id))
        self._run_id = run_id

    def published(self, batch: Batch) -> None:
        for doc in map(batch.document, range(len(batch))):
            if doc is not None and not _is_deletion(doc):
                doc.fields[RUN_ID] = self._run_id
                self.history.published.append(doc)

    def settled(self, batch: Batch, receipt: Receipt) -> None:
        history = self.history
        endings: list[tuple[int, bool, Event]] = []
        for output in receipt.outputs or ():
            doc = output.document
            if _is_deletion(doc):
                history.deleted.append(doc.id)
            else:
                (history.dropped if output.dropped else history.indexed).append(doc)
            event = Event("DROP" if output.dropped else "FINISH", doc.id, self._run_id)
            endings.append((output.position, output.is_child, event))
        endings += [(each.position, each.is_child, Event("FAIL", each.id, self._run_id)) for each in receipt.faults]
        for _, is_child, event in sorted(endings, key=lambda ending: (ending[0], not ending[1])):
            if is_child:
                history.events.append(Event("CREATE", event.document_id, self._run_id))
            history.events.append(event)

    def deleted(self, ids: list[str]) -> None:
        self.history.deleted += ids

    @hookimpl
    def lucille_document_failed(self, failure: FailedDocument) -> None:
        self.history.failed.append(failure)


def _is_deletion(doc: Document) -> bool:
    return isinstance(doc.get(SKIPPED), Deletion)
