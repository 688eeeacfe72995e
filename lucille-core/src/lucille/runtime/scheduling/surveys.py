"""The runner's record of which lane reads which split."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from lucille.runtime.protocol.batch import MAX_BATCH_SIZE, Batch
from lucille.runtime.protocol.survey import Errand, ErrandDone, FromSplit, LaneDied, Survey, SurveyAnswer, Surveyed
from lucille.runtime.scheduling.lane_queues import LaneQueue

_REMEMBERED_A_LANE = 4


class Surveys:
    """The surveys that are under way, and the lanes that hold the records of recent ones. The scheduler guards it."""

    def __init__(self) -> None:
        self._unanswered: dict[int, tuple[LaneQueue, Callable[[Any], None]]] = {}
        self._holders: dict[int, LaneQueue] = {}
        self._is_reading_remotely = False

    def assign(self, order: Survey, answer: Callable[[SurveyAnswer], None], lanes: list[LaneQueue]) -> LaneQueue:
        """Picks the lane that has the least to do, counting the batches that its earlier splits will become."""
        # A split that sync finds unchanged never becomes a batch.
        while len(self._holders) >= max(_REMEMBERED_A_LANE * len(lanes), 2 * order.split.concurrent_reads):
            del self._holders[next(iter(self._holders))]
        coming = Counter(self._holders.values())
        reading = Counter(lane for lane, _ in self._unanswered.values())
        lane = min(lanes, key=lambda lane: lane.backlog + coming[lane] + reading[lane])
        self._is_reading_remotely = order.split.concurrent_reads > 1
        self._holders[order.number] = lane
        self._unanswered[order.number] = lane, answer
        return lane

    def are_waiting_for(self, lanes: int) -> bool:
        """Whether more splits are unanswered than there are lanes. Remote reads, which overlap, do not count."""
        return len(self._unanswered) > lanes and not self._is_reading_remotely

    def assign_errand(
        self, errand: Errand, answer: Callable[[ErrandDone | LaneDied | None], None], lanes: list[LaneQueue]
    ) -> LaneQueue:
        reading = Counter(lane for lane, _ in self._unanswered.values())
        lane = min(lanes, key=lambda lane: lane.backlog + reading[lane])
        self._unanswered[errand.number] = lane, answer
        return lane

    def answer(self, report: Surveyed | ErrandDone) -> None:
        if waiting := self._unanswered.pop(report.number, None):
            waiting[1](report)

    def give_up(self, lanes: Collection[LaneQueue], death: LaneDied | None = None) -> None:
        """Answers the open surveys and errands of lanes that never will, with `death` or None."""
        for number, (lane, answer) in list(self._unanswered.items()):
            if lane in lanes:
                del self._unanswered[number]
                answer(death)

    def holder_of(self, batch: Batch) -> LaneQueue | None:
        """The lane that has this batch's records at hand, if the batch is the first of its split."""
        return self._holders.get(batch.unpack.survey.number) if isinstance(batch.unpack, FromSplit) else None

    def note_dispatched(self, batch: Batch) -> None:
        """Forgets which lane holds a split, once the split's further batches need not go there.

        If a split takes several batches because its documents are slow, the others go to whichever lane is free.
        """
        if isinstance(batch.unpack, FromSplit) and (
            not is_quick_part(batch) or batch.records[-1] == batch.unpack.count - 1
        ):
            self._holders.pop(batch.unpack.survey.number, None)


def is_quick_part(batch: Batch) -> bool:
    """Whether a batch is part of a long split of quick documents, which another lane would spend longer rereading."""
    is_long = isinstance(batch.unpack, FromSplit) and batch.unpack.count > 2 * MAX_BATCH_SIZE
    return is_long and len(batch) >= MAX_BATCH_SIZE // 4
