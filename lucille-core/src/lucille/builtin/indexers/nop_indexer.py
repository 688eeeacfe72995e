"""The indexer that writes nothing."""

from collections.abc import Sequence

from lucille import Delete, DeleteByField, Indexer, Operation, Upsert


class NopIndexer(Indexer):
    """Accepts every document and writes nothing.

    Use it to time a pipeline, or where the stages are all the work.

    Example:
        indexer.type: Nop
    """

    supports = frozenset({Upsert, Delete, DeleteByField})
    persists = False
    stateless = True
    single_writer = False  # In each lane, so that no document travels back to the runner only to be discarded.

    def send_to_index(self, operations: Sequence[Operation]) -> None:
        return None
