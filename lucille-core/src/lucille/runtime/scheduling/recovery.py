"""What is done again after a lane process dies, and how the document to blame is found."""

from dataclasses import dataclass, field

from lucille.runtime.hosting.host import Death
from lucille.runtime.lanes.progress import Step
from lucille.runtime.protocol.batch import Fault, Receipt
from lucille.runtime.scheduling.lane_queues import Assignment, ProcessQueue


@dataclass
class Requeued:
    """What has become of the batches that were lost with a lane process."""

    parts: dict[int, list[int]] = field(default_factory=dict)
    """By a lost batch's number: those of the batches in which it is done again, in order."""
    blamed: list[Receipt] = field(default_factory=list)
    """The receipt for a document that is proven to be the cause. Its batch stays delivered until that is reported."""


def requeue(process: ProcessQueue, death: Death, stage_names: list[str]) -> Requeued:
    """Queues the lost batches again, ahead of their successors.

    A suspect runs alone, and is proven to be the cause only if its lane dies again.
    """
    process.unready = len(process.lanes)
    process.host.forget_orders()
    requeued = Requeued()
    for lane in process.lanes:
        again: list[Assignment] = []
        for assignment in list(lane.delivered.values()):
            batch = assignment.batch
            assignment.in_backlog = False
            if assignment.handed_over:
                continue
            steps = [step for step in death.suspects if step.batch == batch.number]
            if assignment.alone and len(batch) == 1:
                step_name = stage_names[steps[0].stage] if steps else "indexer"
                receipt = Receipt(batch.number)
                receipt.fail(Fault(0, batch.ids[0], step_name, f"its lane {death.cause}"))
                assignment.handed_over = True
                requeued.blamed.append(receipt)
            else:
                del lane.delivered[batch.number]
                parts = _narrow_down(assignment, steps)
                requeued.parts[batch.number] = [part.batch.number for part in parts]
                again += parts
        lane.waiting.extendleft(reversed(again))
        lane.backlog = len(lane.waiting)
    return requeued


def _narrow_down(assignment: Assignment, steps: list[Step]) -> list[Assignment]:
    """Splits a lost batch so that the next death, if there is one, says more."""
    batch, size = assignment.batch, len(assignment.batch)
    suspects = {step.position for step in steps if step.position is not None and step.position < size}
    if suspects:
        parts, start = [], 0
        for suspect in sorted(suspects):
            parts.append(Assignment(batch.select(range(start, suspect))))
            parts.append(Assignment(batch.select([suspect]), alone=True))
            start = suspect + 1
        parts.append(Assignment(batch.select(range(start, size))))
        return [part for part in parts if len(part.batch)]
    deaths = assignment.deaths + 1
    if assignment.alone:
        return [
            Assignment(batch.select(half), deaths, alone=True) for half in (range(size // 2), range(size // 2, size))
        ]
    # A first death outside this batch's calls is most likely no fault of it. After a second, find out.
    return [Assignment(batch.select(range(size)), deaths, alone=deaths > 1 or bool(steps))]
