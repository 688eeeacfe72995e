"""What is done again after a lane process dies, and how the document to blame is found."""

from lucille.runtime.lanes.host import Death
from lucille.runtime.lanes.lane_queues import Assignment, ProcessQueue
from lucille.runtime.lanes.progress import Step
from lucille.runtime.protocol.batch import Batch, Fault, Receipt


def requeue(process: ProcessQueue, death: Death, stage_names: list[str]) -> list[tuple[Batch, Receipt]]:
    """Queues the lost batches again, ahead of their successors. Returns the document to blame, if it is proven.

    A suspect runs alone, and is proven to be the cause only if its lane dies again.
    """
    process.unready = len(process.lanes)
    process.host.forget_orders()
    proven = []
    for lane in process.lanes:
        again: list[Assignment] = []
        for assignment in list(lane.delivered.values()):
            batch = assignment.batch
            if assignment.handed_over:
                assignment.in_backlog = False
                continue
            del lane.delivered[batch.number]
            steps = [step for step in death.suspects if step.batch == batch.number]
            if assignment.alone and len(batch) == 1:
                blamed = stage_names[steps[0].stage] if steps else "indexer"
                receipt = Receipt(batch.number)
                receipt.fail(Fault(0, batch.ids[0], blamed, f"its lane {death.cause}"))
                proven.append((batch, receipt))
            else:
                again += _narrow_down(assignment, steps)
        lane.waiting.extendleft(reversed(again))
        lane.backlog = len(lane.waiting)
    return proven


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
