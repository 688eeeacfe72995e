"""The interfaces between the scheduler and a host, which runs some lanes in a process or on threads."""

from dataclasses import dataclass
from typing import Protocol

from lucille.runtime.lanes.progress import Step
from lucille.runtime.protocol.messages import Order, Runner
from lucille.runtime.protocol.survey import Errand, Survey


@dataclass(frozen=True)
class Death:
    """The end of a lane process that was not told to stop."""

    lanes: range
    cause: str
    """It completes the sentence "The lane ..."."""
    suspects: list[Step]
    """The calls that overran their time or, if none did, all that were in progress."""
    overran: bool
    lacked_memory: bool = False
    """Whether it ran out of memory, or was killed as the system kills a process that does."""


class Scheduler(Runner, Protocol):
    """The calls through which a host reports on its lanes."""

    def recover(self, death: Death) -> bool:
        """Deals with the death of a lane process, and says whether to start another."""


class Host(Protocol):
    """Where some lanes live: in the runner's own process, or in one of theirs."""

    lanes: range
    """Their numbers."""
    pid: int | None
    """That of their own process, once they have one."""

    def start(self) -> None:
        """Starts the lanes, without waiting for them."""

    def send(self, lane: int, order: Order | Survey | Errand) -> None:
        """Queues an order, without waiting."""

    def forget_orders(self) -> None:
        """Drops what was sent to lanes that have died, so that their successors do not get it."""

    def steps(self) -> dict[Step, float]:
        """The calls in progress, with the seconds for which each has been seen."""

    def stop(self, *, abandon: bool) -> None:
        """Tells the lanes to stop, without waiting."""

    def join(self, deadline: float) -> None:
        """Waits until the lanes have stopped, and reports a failure if they have not by the deadline."""
