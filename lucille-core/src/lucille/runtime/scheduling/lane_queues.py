"""The runner's record of the batches that each lane holds, and their delivery in order."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from lucille.runtime.hosting.host import Host
from lucille.runtime.protocol.batch import Batch
from lucille.runtime.protocol.messages import Flush, Work


@dataclass(eq=False)
class Assignment:
    """A batch in a lane's care, until its receipt."""

    batch: Batch
    deaths: int = 0
    """How often a lane has died with it."""
    alone: bool = False
    """Whether it is a suspect, which runs with nothing else in its process."""
    in_backlog: bool = True
    handed_over: bool = False
    """Whether the runner has its receipt and any output for the single writer, so that it no longer needs its lane."""


@dataclass(eq=False)
class LaneQueue:
    """The batches of one lane."""

    number: int
    waiting: deque[Assignment] = field(default_factory=deque)
    delivered: dict[int, Assignment] = field(default_factory=dict)
    """By the batch's number."""
    unflushed: bool = False
    backlog: int = 0
    """How many of its batches the lane must deal with before it has room for another."""

    def add(self, batch: Batch) -> None:
        self.waiting.append(Assignment(batch))
        self.backlog += 1

    def leave_backlog(self, assignment: Assignment) -> None:
        if assignment.in_backlog:
            assignment.in_backlog = False
            self.backlog -= 1

    def assignments(self) -> Iterator[Assignment]:
        yield from self.delivered.values()
        yield from self.waiting


class ProcessQueue:
    """The queues of the lanes of one host. The scheduler's lock guards it."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.lanes = [LaneQueue(number) for number in host.lanes]
        self.unready = len(self.lanes)
        self.deaths_at_start = 0

    def deliver(self, flush: bool) -> None:
        """Sends what may go now. With `flush`, the lanes are then told not to wait for more."""
        if self.unready:
            return
        for lane in self.lanes:
            while lane.waiting and self._may_deliver(lane.waiting[0]):
                assignment = lane.waiting.popleft()
                batch = assignment.batch
                lane.delivered[batch.number] = assignment
                lane.unflushed = True
                self.host.send(lane.number, Work(batch.number, batch.records, batch.unpack))
        if flush or any(lane.waiting for lane in self.lanes):
            for lane in self.lanes:
                if lane.unflushed:
                    lane.unflushed = False
                    self.host.send(lane.number, Flush())

    def _may_deliver(self, assignment: Assignment) -> bool:
        in_hand = (each for lane in self.lanes for each in lane.delivered.values() if not each.handed_over)
        if assignment.alone:
            return not any(in_hand)
        suspect_is_next = any(lane.waiting and lane.waiting[0].alone for lane in self.lanes)
        return not suspect_is_next and not any(each.alone for each in in_hand)
