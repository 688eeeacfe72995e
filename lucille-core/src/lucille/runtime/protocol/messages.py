"""What a runner, its lanes and their indexing loops say to each other, besides receipts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lucille.document import Document
from lucille.runtime.protocol.batch import Claim, Receipt, Unpack
from lucille.state.ledger.rows import Address

# To a lane


@dataclass
class Work:
    number: int
    records: list[Any]
    unpack: Unpack


class Flush:
    """No more is coming for now, so do not wait for the indexer's batch to fill."""


@dataclass
class Stop:
    abandon: bool
    """Whether to leave the work in hand undone."""


Order = Work | Flush | Stop

# From a pipeline to an indexing loop: any number of chunks, then the pipeline's receipt


@dataclass
class Chunk:
    """Some documents of a batch, with their tokens."""

    number: int
    tokens: list[int]
    docs: list[Document]
    unflagged: list[dict[str, Any]] | None = None
    """Their fields, while it is known that none of them is dropped or skipped."""
    rendered: list[Any] | None = None
    """What the indexer made of each in a lane process. The documents then hold only their ids."""


Sink = Callable[[Chunk | Receipt | Flush], None]

# To the runner


class Ready:
    """A lane has started its stages and its indexer."""


@dataclass
class Processed:
    """A batch is through the pipeline, so its lane can take another."""

    number: int
    documents: int
    seconds: float


@dataclass
class Claims:
    """Reporting this returns only once the runner has recorded it."""

    number: int
    claims: list[Claim]
    displaced: list[Address] = field(default_factory=list)
    """The runner's answer: what must be deleted before these are written."""


@dataclass
class Failed:
    """The run cannot go on."""

    reason: str


class Stopped:
    """A lane has stopped all that it started."""


Report = Ready | Processed | Claims | Receipt | Failed | Stopped
Reporter = Callable[[Report], None]
