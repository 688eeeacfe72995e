"""Detects when the lanes that a run has added by itself could reorder two writes to one id.

Lanes keep the order of each published id. A child's id is known only when its lane is about to write it, and may be
that of another document or of another's child.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lucille.runtime.protocol.batch import Batch, Claim

_MOST_SETTLED = 200


class Clash(NamedTuple):
    id: str
    has_raced: bool
    """Whether another lane has had the id at the same time, so that their order is not known."""


@dataclass
class _Ids:
    """The ids that one batch writes to."""

    lane: int
    published: list[str]
    bounds: tuple[str, str]
    """Those of the children count too."""
    children: set[str] = field(default_factory=set)
    is_settled: bool = False

    def may_have(self, bounds: tuple[str, str]) -> bool:
        return self.bounds[0] <= bounds[1] and bounds[0] <= self.bounds[1]


class ChildIds:
    """The ids of the batches in flight, and of those that have overtaken one. The scheduler's lock guards it."""

    def __init__(self) -> None:
        self._batches: dict[int, _Ids] = {}

    def shared_with(self, batch: Batch) -> str | None:
        """An id of a batch that is about to be dispatched, which a child in flight has too."""
        near = (each for each in self._batches.values() if each.children and each.may_have(batch.id_bounds))
        return next((doc_id for each in near for doc_id in each.children.intersection(batch.ids)), None)

    def note_dispatched(self, batch: Batch, lane: int) -> None:
        self._batches[batch.number] = _Ids(lane, batch.ids, batch.id_bounds)

    def note_claims(self, batch: Batch, lane: int, claims: Sequence[Claim]) -> Clash | None:
        """Records the ids of the children that a batch claims, and returns one that something else has too.

        Another version of the same parent does not count.
        """
        own = self._batches.setdefault(batch.number, _Ids(lane, batch.ids, batch.id_bounds))
        parents = {each.id: batch.ids[each.position] for each in claims if each.is_child}
        if not parents:
            return None
        bounds = min(parents), max(parents)
        clashes = []
        for number, other in self._batches.items():
            if other.may_have(bounds) and not (other.is_settled and number < batch.number):
                shared = parents.keys() & other.published
                if other.lane != lane:
                    shared |= parents.keys() & other.children
                clashes += [Clash(each, other.lane != lane) for each in shared if parents[each] != each]
        own.children.update(parents)
        own.bounds = min(own.bounds[0], bounds[0]), max(own.bounds[1], bounds[1])
        return max(clashes, key=lambda clash: clash.has_raced, default=None)

    def note_settled(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if number in self._batches:
                self._batches[number].is_settled = True
        oldest = min((number for number, each in self._batches.items() if not each.is_settled), default=None)
        settled = [number for number, each in self._batches.items() if each.is_settled]
        for position, number in enumerate(settled):
            if oldest is None or number < oldest or position < len(settled) - _MOST_SETTLED:
                del self._batches[number]
