"""What crosses between the runner and the lanes: batches one way, and receipts the other."""

import functools
import itertools
import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from lucille.components.records import Rejected
from lucille.document import ID, Document
from lucille.results import StageResult
from lucille.runtime.protocol.survey import FromSplit
from lucille.state.ledger.rows import DocumentUpdate

Unpack = Callable[[list[Any]], list[dict[str, Any] | Rejected]]

MAX_BATCH_SIZE = 1000

# In a lane, a token stands for a document. Its low bits are the position, in the batch, of the published document
# that it is or descends from. A child has a serial number in the bits above.
POSITION_BITS = 16
POSITION_MASK = (1 << POSITION_BITS) - 1

_FAULTS_KEPT_FOR_A_DOCUMENT = 100
_numbers = itertools.count(1)


@dataclass(frozen=True)
class OneByOne:
    """Unpacks records that each stand alone."""

    unpack: Callable[[Any], dict[str, Any] | Rejected]

    def __call__(self, records: list[Any]) -> list[dict[str, Any] | Rejected]:
        return list(map(self.unpack, records))


PICKLED = OneByOne(pickle.loads)


def weigh(records: Sequence[Any], unpack: Unpack) -> int:
    """The bytes that some records stand for."""
    return len(records) * unpack.record_size if isinstance(unpack, FromSplit) else sum(map(len, records))


@dataclass(eq=False)
class Batch:
    """Published documents, frozen as they were at that moment. The lists are parallel."""

    ids: list[str] = field(default_factory=list)
    records: list[Any] = field(default_factory=list)
    tags: list[Any] = field(default_factory=list)
    """Whatever the publisher wants back with the receipt. Tags stay in the runner."""
    unpack: Unpack = PICKLED
    """Makes documents' fields from records."""
    is_barrier: bool = False
    """Whether it must wait for all earlier work, and hold back all later work."""
    number: int = field(default_factory=lambda: next(_numbers))
    entries: dict[int, DocumentUpdate] = field(default_factory=dict)
    """What the ledger is to record, by position. They too stay in the runner."""

    @classmethod
    def of_records(
        cls,
        ids: list[str],
        records: list[Any],
        tags: list[Any],
        unpack: Callable[[Any], Any],
        *,
        is_barrier: bool = False,
    ) -> "Batch":
        """A batch of records in a transport's own form. A lane calls `unpack` on each, so it must be picklable."""
        return cls(ids, records, tags, OneByOne(unpack), is_barrier)

    def __len__(self) -> int:
        return len(self.ids)

    @functools.cached_property
    def id_set(self) -> frozenset[str]:
        return frozenset(self.ids)

    @functools.cached_property
    def id_bounds(self) -> tuple[str, str]:
        """Two ids between which all those of the batch sort, both included."""
        return self.unpack.id_bounds if isinstance(self.unpack, FromSplit) else (min(self.ids), max(self.ids))

    @property
    def size(self) -> int:
        """The batch's weight in bytes."""
        return weigh(self.records, self.unpack)

    def count_by_tag(self) -> dict[Any, int]:
        """How many documents have each tag. Most often they all have the same."""
        if self.tags and self.tags.count(self.tags[0]) == len(self.tags):
            return {self.tags[0]: len(self.tags)}
        return Counter(self.tags)

    def select(self, positions: Sequence[int]) -> "Batch":
        """A new batch of some of the documents."""
        ids, records, tags = ([column[at] for at in positions] for column in (self.ids, self.records, self.tags))
        entries = {new: self.entries[at] for new, at in enumerate(positions) if at in self.entries}
        return Batch(ids, records, tags, self.unpack, self.is_barrier, entries=entries)

    def contents(self) -> list[dict[str, Any] | Rejected]:
        """A new copy of each document's fields, or the record that its connector rejected."""
        return self.unpack(self.records)

    def document(self, position: int) -> Document | None:
        """A published document, or None for a rejected record."""
        (fields,) = self.unpack([self.records[position]])
        return None if isinstance(fields, Rejected) else Document.wrap(fields)


class Versioned(dict[str, Any]):
    """Fields that a transport has unpacked, with the external version to use where `versionField` gives none."""

    version: int


class _WithToken(Struct, frozen=True):
    token: int

    @property
    def position(self) -> int:
        return self.token & POSITION_MASK

    @property
    def is_child(self) -> bool:
        return self.token > POSITION_MASK


class Fault(_WithToken, frozen=True):
    """Why a published document, or a descendant of it, failed."""

    id: str
    step: str
    reason: str


class Output(_WithToken, frozen=True):
    """A document that was indexed or dropped, where the `LaneSpec` asks for a trace."""

    document: Document
    dropped: bool


class Claim(Struct, gc=False):
    """A place in the index that a published document is about to write to, or to empty."""

    position: int
    target_index: str | None
    """None stands for the indexer's own."""
    id: str
    routing: str | None
    deletes: bool
    is_child: bool = False


@dataclass
class Receipt:
    """How every output of a batch ended."""

    number: int
    outputs: list[Output] | None = None
    """In the order in which they left the pipeline, if the `LaneSpec` asks for a trace."""
    children: int = 0
    succeeded: int = 0
    failed: int = 0
    dropped: int = 0
    deleted: int = 0
    seconds: float = 0.0
    """The time that the pipeline took."""
    indexer_seconds: float = 0.0
    """This batch's share of the time that the indexer's calls took."""
    faults: list[Fault] = field(default_factory=list)
    stages: list[StageResult] = field(default_factory=list)
    counters: Counter[str] = field(default_factory=Counter)
    unknown_outputs: set[int] = field(default_factory=set)
    """The positions of documents whose outputs a transport could not learn, as from a Java worker."""
    _faults_at: Counter[int] = field(default_factory=Counter)

    def fail(self, fault: Fault) -> None:
        self.failed += 1
        self._faults_at[fault.position] += 1
        # A million failing children must not cost a million reasons.
        if self._faults_at[fault.position] <= _FAULTS_KEPT_FOR_A_DOCUMENT or self.outputs is not None:
            self.faults.append(fault)

    def add_stages_to(self, totals: list[StageResult]) -> None:
        for total, part in zip(totals, self.stages, strict=False):
            total.documents += part.documents
            total.errors += part.errors
            total.children += part.children
            total.seconds += part.seconds

    def add_indexing(self, indexing: "Receipt") -> None:
        """Completes the pipeline's receipt with what became of the documents that it handed on."""
        self.indexer_seconds += indexing.indexer_seconds
        self.succeeded += indexing.succeeded
        self.deleted += indexing.deleted
        self.failed += indexing.failed
        self.faults += indexing.faults
        if self.outputs is not None:
            refused = {fault.token for fault in indexing.faults}
            self.outputs = [output for output in self.outputs if output.token not in refused]


def id_only(doc: Document) -> Document:
    return Document.wrap({ID: doc.id})
