"""The choice of a lane for each batch."""

from lucille.runtime.protocol.batch import Batch
from lucille.runtime.scheduling.ids_in_flight import IdsInFlight
from lucille.runtime.scheduling.lane_queues import LaneQueue
from lucille.runtime.scheduling.surveys import is_quick_part

_MAX_BACKLOG = 2
"""A lane has one batch in hand and one waiting. More would only spread the work less evenly."""


def choose_lanes(
    batch: Batch, lanes: list[LaneQueue], holder: LaneQueue | None, by_id: IdsInFlight | None
) -> dict[LaneQueue, Batch] | None:
    """The lane for each part of a batch, or None if the batch must wait for room.

    It goes to the least busy lane. The `holder`, which has read the batch's records, is preferred unless another lane
    would stand idle. With `by_id`, a document follows an earlier one of its id that is still in flight, so that the
    changes to one id reach the index in order. A single writer needs none of that, as it gets all in order.
    """
    chosen = min(lanes, key=lambda lane: (lane.backlog, len(lane.delivered)))
    stays = holder in lanes and is_quick_part(batch)
    if holder is not None and holder in lanes and (stays or chosen.backlog or not holder.backlog):
        chosen = holder
    if chosen.backlog >= _MAX_BACKLOG and not stays:
        return None
    elsewhere = (each.batch for lane in lanes if lane is not chosen for each in lane.assignments())
    if by_id is None or len(lanes) == 1 or not by_id.may_share(batch, elsewhere):
        return {chosen: batch}
    owners = {
        doc_id: lane
        for lane in lanes
        if lane is not chosen
        for assignment in lane.assignments()
        for doc_id in batch.id_set & assignment.batch.id_set
    }
    if not owners:
        return {chosen: batch}
    if any(lane.backlog >= _MAX_BACKLOG for lane in owners.values()):
        return None
    positions: dict[LaneQueue, list[int]] = {}
    for position, doc_id in enumerate(batch.ids):
        positions.setdefault(owners.get(doc_id, chosen), []).append(position)
    return {lane: batch.select(own) for lane, own in positions.items()}
