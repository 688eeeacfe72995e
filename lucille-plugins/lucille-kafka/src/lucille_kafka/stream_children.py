"""Deletes stale children in a stream, where there is no runner to do it."""

from collections.abc import Sequence
from dataclasses import replace

from lucille.provisional import Batch, Claim, Receipt, Sync


class StreamChildren:
    """Hands sync the records that came without a ticket. Those with one are a Python runner's to look after."""

    def __init__(self, sync: Sync) -> None:
        self._sync = sync

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> None:
        if own := [claim for claim in claims if batch.tags[claim.position].ticket is None]:
            self._sync.claim(_without_tags(batch), own)

    def settle(self, settled: Sequence[tuple[Batch, Receipt]]) -> None:
        """Call it before the records are committed."""
        for batch, receipt in settled:
            ticketed = {position for position, delivery in enumerate(batch.tags) if delivery.ticket is not None}
            if len(ticketed) < len(batch):
                self._sync.settle([(_without_tags(batch), replace(receipt, unknown_outputs=ticketed))], [])


def _without_tags(batch: Batch) -> Batch:
    """To sync, a tag is the items that a document belongs to, and a record is in none."""
    return replace(batch, tags=[()] * len(batch))
