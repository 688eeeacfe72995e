"""The interface of a transport, which carries batches to the lanes and their receipts back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol

from lucille.config.run_config import RunConfig
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.protocol.batch import Batch, Claim, Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.survey import Errand, ErrandDone, LaneDied, Survey, SurveyAnswer
from lucille.state.ledger.rows import Address


class Listener(Protocol):
    """The callbacks through which a transport reports claims, receipts and failures, from any thread."""

    def settle(self, batch: Batch, receipt: Receipt) -> None:
        """Takes the receipt for a submitted batch, or for a part of one. It does not block.

        Each document gets exactly one, and those of one id come in the order of publishing.
        """

    def announce(self, batch: Batch) -> None:
        """Is told of a batch before it is sent on, by a transport that can claim writes only after they are made."""

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> list[Address]:
        """Records writes before they are made, and returns what must be deleted first. It may raise RunStopped."""

    def report_problem(self, problem: str) -> None:
        """Says why the index may be wrong, and what mends it. The run goes on, and exits with 3."""

    def fail(self, reason: str) -> None:
        """Ends the run, leaving pending what has no receipt."""


class Transport(ABC):
    """Moves one connector's batches to lanes, and their receipts back."""

    entry_point_group: ClassVar[str] = "lucille.transports"
    indexes_elsewhere: ClassVar[bool] = False
    """True where other processes own the indexer, so that the runner never connects to the index."""
    carries_claims: ClassVar[bool] = False
    """Whether it tells the listener of each write beforehand, as a rebuild needs."""

    batch_size: int
    """How many documents the next batch should have."""
    takes_splits = True
    """False tells connectors that they would make splits in vain, as the runner would read them all."""
    hands_off_files = False
    """Whether it sends its workers a reference to a file in place of the file."""

    def __init__(self, spec: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> None:
        self.spec = spec
        self.listener = listener
        self.runners_indexing = runners_indexing

    @classmethod  # noqa: B027 - most have nothing to check
    def check(cls, config: RunConfig) -> None:
        """Raises ConfigError if a config, though valid, cannot run this way. It touches nothing."""

    @abstractmethod
    def start(self) -> None:
        """Starts the lanes, and returns once batches can be submitted.

        Raises RunStopped if it failed or was abandoned before that.
        """

    @abstractmethod
    def submit(self, batch: Batch) -> None:
        """Takes a batch, without waiting."""

    def survey(self, order: Survey, answer: Callable[[SurveyAnswer], None]) -> None:
        """Has a lane read a split, without waiting. It answers once: with None if the runner must read it instead."""
        answer(None)

    def run_errand(self, errand: Errand, answer: Callable[[ErrandDone | LaneDied | None], None]) -> None:
        """Has a lane make a call for a connector, without waiting. It answers once, as `survey` does."""
        answer(None)

    @abstractmethod
    def wait_for_room(self) -> None:
        """Waits while enough is queued to keep every lane busy, unless it is abandoned."""

    @abstractmethod
    def flush(self) -> None:
        """Says that nothing more will be submitted until some receipts have come."""

    def waiting_on(self) -> str | None:
        """The stage and the document that the run has been waiting for, if there is one."""
        return None

    def why_no_more_lanes(self) -> str | None:
        """What has kept the transport from adding lanes during the run, if anything has."""
        return None

    @abstractmethod
    def abandon(self) -> None:
        """Gives up on the work in flight and wakes whoever waits, without waiting itself."""

    @abstractmethod
    def close(self) -> None:
        """Stops all that was started, within a bounded time. It is always called, and once."""
