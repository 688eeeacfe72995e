"""The rules for when, and by how many, the lanes of a pipeline without `threads` grow."""

from dataclasses import dataclass

_LEAST_SECONDS = 0.2
_CHEAP_START_SECONDS = 1
_BUSY_INDEXER = 0.75
_MOST_BUSY_INDEXERS = 4


@dataclass(frozen=True, kw_only=True)
class Load:
    """What the lanes took of the machine while work was waiting for them."""

    lanes: int
    cores_a_lane: float
    """How many cores one lane kept busy, with the programs that it runs."""
    indexer_share: float
    """The share of the time that a lane's own indexer spent in its calls."""
    bytes_a_lane: int
    """The most memory that any lane was seen to take."""
    free_bytes: int


class WarmUp:
    """Estimates a lane's warm-up time, such as for loading a model, from its first two batches."""

    def __init__(self) -> None:
        self.is_over = False
        self.seconds = 0.0
        self._first: tuple[int, float] | None = None

    def note(self, documents: int, seconds: float) -> None:
        """Updates the estimate with the time that a lane needed for a batch."""
        if self._first is None:
            self._first = documents, seconds
        elif not self.is_over:
            first_documents, first_seconds = self._first
            self.seconds = max(0, first_seconds - first_documents * seconds / documents)
            self.is_over = True


def seconds_to_repay(start_seconds: float) -> float:
    """How long work must have been waiting for the lanes before another is started.

    Nobody knows how much of a run is left, and the best guess is as much as has passed. A slow start, as with a model,
    should be repaid with time to spare.
    """
    return max(_LEAST_SECONDS, start_seconds if start_seconds < _CHEAP_START_SECONDS else 2 * start_seconds)


def lanes_to_add(load: Load, most_lanes: int, cores: int) -> int:
    """How many lanes to add now.

    It at most doubles them, so that each step shows whether they are still the bottleneck.
    """
    by_cores = cores // max(1, round(load.cores_a_lane))
    # A few more requests hide a server's latency. Beyond that, they may only overload it.
    by_indexer = _MOST_BUSY_INDEXERS if load.indexer_share > _BUSY_INDEXER else most_lanes
    return max(0, min(2 * load.lanes, most_lanes, by_cores, lanes_that_fit(load), by_indexer) - load.lanes)


def lanes_that_fit(load: Load) -> int:
    """How many lanes the memory holds, if each keeps room to take twice as much as was seen."""
    return (load.free_bytes // load.bytes_a_lane + load.lanes) // 2 if load.bytes_a_lane else load.lanes
