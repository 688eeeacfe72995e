"""How many documents go into the next batch, from how long the last ones took."""

from lucille.runtime.protocol.batch import MAX_BATCH_SIZE

_FASTEST_GROWTH = 4
_SHORTEST_SECONDS = 1e-6


class BatchSizer:
    """Aims at batches of a tenth of a second, which spread slow documents evenly over the lanes."""

    size = 1
    _target_seconds = 0.1

    def note(self, documents: int, seconds: float) -> None:
        """Adjusts the size to the time that a lane needed for a batch."""
        self._aim_at(self._target_seconds * documents / max(seconds, _SHORTEST_SECONDS), documents)

    def _aim_at(self, ideal: float, documents: int) -> None:
        most = min(max(self.size, _FASTEST_GROWTH * documents), MAX_BATCH_SIZE)
        self.size = max(1, int(min(ideal, most)))


class CallBatchSizer(BatchSizer):
    """Sizes batches for a stage with `process_batch`, as a model or a service is cheaper by the long batch.

    A call has a fixed cost and a cost for each document. Only the second gets less when a batch shrinks, so it takes
    batches of two sizes to tell whether shrinking helps.
    """

    size = 16
    _target_seconds = 4.0

    def __init__(self, time_limit: float) -> None:
        self._safe_seconds = time_limit / 2
        self._latest: dict[int, tuple[int, float]] = {}
        """The documents and seconds of the latest batch between each two powers of two."""

    def note(self, documents: int, seconds: float) -> None:
        unlike = [each for each in self._latest.values() if max(each[0], documents) >= 2 * min(each[0], documents)]
        self._latest[documents.bit_length()] = (documents, seconds)
        if seconds <= min(self._target_seconds, self._safe_seconds):
            ideal = min(self._target_seconds, self._safe_seconds) * documents / max(seconds, _SHORTEST_SECONDS)
            self._aim_at(max(ideal, self.size if self._is_fixed_cost(documents, seconds, unlike) else 0), documents)
        elif self._is_fixed_cost(documents, seconds, unlike):
            self.size = min(max(self.size, self._doubled(documents, seconds)), MAX_BATCH_SIZE)
        elif unlike:
            fixed = self._fixed_seconds(documents, seconds, unlike)
            self._aim_at(max(self._target_seconds - fixed, fixed) * documents / (seconds - fixed), documents)
        elif seconds > self._safe_seconds / 4:
            self.size = max(1, documents // 2)
        else:
            self.size = min(max(self.size, 2 * documents), MAX_BATCH_SIZE)

    def _doubled(self, documents: int, seconds: float) -> int:
        return 2 * documents if 2 * seconds < self._safe_seconds else documents

    def _is_fixed_cost(self, documents: int, seconds: float, unlike: list[tuple[int, float]]) -> bool:
        return bool(unlike) and self._fixed_seconds(documents, seconds, unlike) >= seconds / 2

    @staticmethod
    def _fixed_seconds(documents: int, seconds: float, unlike: list[tuple[int, float]]) -> float:
        """What a call with no documents would take, on the line through this batch and the nearest of another size."""
        other_documents, other_seconds = min(unlike, key=lambda each: abs(each[0] - documents))
        per_document = max(0, (seconds - other_seconds) / (documents - other_documents))
        return max(0, seconds - per_document * documents)
