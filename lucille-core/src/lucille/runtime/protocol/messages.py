"""What a runner, its lanes and their indexing loops say to each other, besides receipts."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Protocol

from lucille.document import Document
from lucille.runtime.protocol.batch import Claim, Receipt, Unpack
from lucille.runtime.protocol.survey import ErrandDone, Surveyed
from lucille.state.ledger.rows import Address

# To a lane


@dataclass
class Work:
    """A batch as its lane gets it: without the ids, tags and ledger entries, which stay in the runner."""

    number: int
    records: list[Any]
    unpack: Unpack


class Flush:
    """The order not to wait for the indexer's batch to fill, as no more is coming for now."""


@dataclass
class Stop:
    """The last order to a lane."""

    abandon: bool
    """Whether to leave the work in hand undone."""


Order = Work | Flush | Stop
"""What a lane's pipeline carries out. A lane also takes a `Survey` or an `Errand`."""

# From a pipeline to an indexing loop: any number of portions, then the pipeline's receipt


@dataclass
class Portion:
    """Some documents of a batch, with their tokens."""

    number: int
    tokens: list[int]
    docs: list[Document]
    unflagged: list[dict[str, Any]] | None = None
    """Their fields, while it is known that none of them is dropped or skipped."""
    rendered: list[Any] | None = None
    """What the indexer made of each in a lane process. The documents then hold only their ids."""


class Sink(Protocol):
    """Where a lane puts what its pipeline has made."""

    def put(self, message: Portion | Receipt | Flush) -> None:
        """Takes a pipeline's output, and waits while the indexer is behind.

        Raises RunStopped if the run is being abandoned.
        """


# To the runner


@dataclass
class Ready:
    """The report that a lane has started its stages and its indexer."""

    lane: int


@dataclass
class Accepted:
    """The report that a lane whose calls overlap has begun a batch, and has room for another."""

    number: int


@dataclass
class Processed:
    """The report that a batch is through the pipeline, so that its lane can take another."""

    number: int
    documents: int
    seconds: float
    """How long it would keep a lane busy."""


@dataclass
class Claims:
    """The writes that a lane is about to make for a batch."""

    number: int
    claims: list[Claim]


@dataclass
class Failed:
    """The report that the run cannot go on."""

    reason: str
    out_of_memory: bool = False
    """If so, a lane process exits instead of sending this, and the runner finds the document to blame."""


@dataclass
class Stopped:
    """The report that a lane has stopped all that it started."""

    counters: Counter[str]
    """What its components counted after the last receipt."""


Report = Ready | Surveyed | ErrandDone | Accepted | Processed | Receipt | Failed | Stopped


class Runner(Protocol):
    """The runner as a lane sees it, whether or not they share a process."""

    def report(self, report: Report) -> None:
        """Takes a report, from any thread."""

    def claim(self, claims: Claims) -> list[Address]:
        """Has the runner record claims, and waits for that. Returns what must be deleted before the writes."""
