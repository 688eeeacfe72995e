"""Chooses a connector's publisher, by how much the runner itself must see of each document."""

import threading

from lucille.components.connector import Connector
from lucille.runtime.publishing.collapsing import CollapsingPublisher
from lucille.runtime.publishing.pending_splits import PendingSplits
from lucille.runtime.publishing.publisher import Destination, PipelinePublisher
from lucille.runtime.publishing.splitting import SplittingPublisher
from lucille.runtime.sync.base import Changes


def publisher_for(
    connector: Connector,
    stopping: threading.Event,
    outbox: Destination,
    changes: Changes,
    splits: PendingSplits | None = None,
) -> PipelinePublisher:
    """Builds the publisher that suits a connector. `splits` is None where there are no lanes to read them."""
    context = connector.context
    if connector.collapse:
        return CollapsingPublisher(context, stopping, outbox, changes)
    if splits is None or changes.reads_documents or context.indexing.delete_by_field_field is not None:
        return PipelinePublisher(context, stopping, outbox, changes)
    return SplittingPublisher(context, stopping, outbox, changes, splits)
