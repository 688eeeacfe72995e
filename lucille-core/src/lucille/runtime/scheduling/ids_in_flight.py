"""Tells cheaply that a batch shares no id with those in flight, which is nearly always so."""

from collections.abc import Iterable

from lucille.runtime.protocol.batch import Batch

_MOST_STALE = 4
"""The set starts afresh when it has this many times the ids that matter."""


class IdsInFlight:
    """Keeps the ids of recent batches in one set, so that a test costs the same with any number of lanes.

    Where ids come in order, as row numbers and sorted keys do, their bounds settle it and the set stays empty.
    """

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._batches: set[int] = set()

    def may_share(self, batch: Batch, in_flight: Iterable[Batch]) -> bool:
        """Whether a batch may share an id with one in flight.

        It may be true though they share none, if a batch that has ended had one of the ids.
        """
        least, greatest = batch.id_bounds
        near = [other for other in in_flight if other.id_bounds[0] <= greatest and least <= other.id_bounds[1]]
        if not near:
            return False
        if len(self._batches) > _MOST_STALE * len(near):
            self._ids, self._batches = set(), set()
        for other in near:
            if other.number not in self._batches:
                self._batches.add(other.number)
                self._ids.update(other.ids)
        return not self._ids.isdisjoint(batch.ids)
