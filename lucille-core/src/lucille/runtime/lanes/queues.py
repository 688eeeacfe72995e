"""The runner's books on the lanes of one host: what each holds, and what to do when the host dies."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from lucille.runtime.lanes.progress_slot import Step
from lucille.runtime.lanes.supervisor import Death
from lucille.runtime.lanes.thread_host import Host
from lucille.runtime.protocol.batch import Batch, Fault, Receipt
from lucille.runtime.protocol.messages import Flush, Work


@dataclass(eq=False)
class Assignment:
    """A batch in a lane's care, until its receipt."""

    batch: Batch
    deaths: int = 0
    alone: bool = False
    """Whether it is a suspect, which runs with nothing else in its process."""
    processed: bool = False
    handed_over: bool = False
    """Whether the runner's indexer has all of its output, so that it no longer needs its lane."""


@dataclass(eq=False)
class LaneQueue:
    waiting: deque[Assignment] = field(default_factory=deque)
    delivered: dict[int, Assignment] = field(default_factory=dict)
    unflushed: bool = False
    backlog: int = 0
    """How many of its batches are not through the pipeline."""

    def assignments(self) -> Iterator[Assignment]:
        yield from self.delivered.values()
        yield from self.waiting


class ProcessQueue:
    """Delivers each lane's batches in order. The transport's lock guards it."""

    host: Host

    def __init__(self, lanes: int, stage_names: list[str]) -> None:
        self.lanes = [LaneQueue() for _ in range(lanes)]
        self.unready = lanes
        self.deaths_at_start = 0
        self._stage_names = stage_names

    def deliver(self, flush: bool) -> None:
        """Sends what may go now. With `flush`, the lanes are then told not to wait for more."""
        if self.unready:
            return
        for index, lane in enumerate(self.lanes):
            while lane.waiting and self._may_deliver(lane.waiting[0]):
                batch = (assignment := lane.waiting.popleft()).batch
                lane.delivered[batch.number] = assignment
                lane.unflushed = True
                self.host.send(index, Work(batch.number, batch.records, batch.unpack))
        flush = flush or any(lane.waiting for lane in self.lanes)
        for index, lane in enumerate(self.lanes):
            if flush and lane.unflushed:
                lane.unflushed = False
                self.host.send(index, Flush())

    def _may_deliver(self, assignment: Assignment) -> bool:
        if assignment.alone:
            return not any(lane.delivered for lane in self.lanes)
        suspect_is_next = any(lane.waiting and lane.waiting[0].alone for lane in self.lanes)
        return not suspect_is_next and not any(each.alone for lane in self.lanes for each in lane.delivered.values())

    def recover(self, death: Death) -> list[tuple[Batch, Receipt]]:
        """Queues the lost batches again, ahead of their successors. Returns the document to blame, if it is proven."""
        self.unready = len(self.lanes)
        convicted = []
        for lane, step in zip(self.lanes, death.steps, strict=True):
            lost = [each for each in lane.delivered.values() if not each.handed_over]
            again: list[Assignment] = []
            for assignment in lost:
                batch = lane.delivered.pop(assignment.batch.number).batch
                own_step = step if step and step.batch == batch.number else None
                if assignment.alone and len(batch) == 1:
                    convicted.append((batch, self._conviction(batch, own_step, death)))
                else:
                    again += _narrow_down(assignment, own_step)
            lane.waiting.extendleft(reversed(again))
            lane.backlog = len(lane.waiting)
            for each in lane.delivered.values():
                each.processed = True
        return convicted

    def _conviction(self, batch: Batch, step: Step | None, death: Death) -> Receipt:
        receipt = Receipt(batch.number)
        blamed = self._stage_names[step.stage] if step else "indexer"
        receipt.fail(Fault(0, batch.ids[0], blamed, f"its lane {death.cause}"))
        return receipt


def _narrow_down(assignment: Assignment, step: Step | None) -> list[Assignment]:
    """Splits a lost batch so that the next death, if there is one, says more."""
    batch, deaths = assignment.batch, assignment.deaths + 1
    size = len(batch)
    if step and (suspect := step.position) is not None:
        parts = [(range(suspect), False), (range(suspect, suspect + 1), True), (range(suspect + 1, size), False)]
        deaths = 0
    elif assignment.alone:
        parts = [(range(size // 2), True), (range(size // 2, size), True)]
    else:
        # A first death is most likely no fault of this batch. After a second, find out.
        parts = [(range(size), deaths > 1 or step is not None)]
    return [Assignment(batch.select(positions), deaths, alone) for positions, alone in parts if positions]
