"""What a connector's settings ask of the ledger."""

from dataclasses import dataclass
from typing import Self

from lucille.components.connector import Connector
from lucille.components.sync_options import SyncOptions
from lucille.components.tracking import Tracking


@dataclass(frozen=True)
class Policy:
    """How one connector uses the ledger: under `sync {}`, or for a `Tracking` of its own."""

    sync: SyncOptions | None
    tracking: Tracking
    skips_items: bool
    keeps_documents: bool
    """Whether the ledger holds documents and their claims, besides items."""
    prunes: bool
    """Whether outputs that nothing claims are deleted."""

    @classmethod
    def of(cls, connector: Connector) -> Self | None:
        """A connector's policy, or None if it does not use the ledger."""
        tracking = connector.tracking()
        if connector.sync is not None:
            # A collapsed document may come from several items, so none of them can be left out.
            return cls(
                connector.sync,
                tracking or Tracking(),
                skips_items=not connector.collapse,
                keeps_documents=True,
                prunes=True,
            )
        if tracking is None:
            return None
        has_tombstones = tracking.tombstones is not None
        prunes = has_tombstones and connector.context.indexing.deletion_marker_field is not None
        return cls(None, tracking, skips_items=tracking.skips_unchanged, keeps_documents=has_tombstones, prunes=prunes)
