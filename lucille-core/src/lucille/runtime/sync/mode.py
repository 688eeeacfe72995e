"""Chooses how much of sync a connector's run gets: the ledger, only the removal of stale children, or nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from lucille.components.connector import Connector
from lucille.config.run_config import ConnectorConfig
from lucille.results import ConnectorResult
from lucille.runtime.sync.base import Sync, SyncRun
from lucille.runtime.sync.children import StaleChildren
from lucille.runtime.sync.ledger_policy import Policy
from lucille.state.ledger.children import ChildTable
from lucille.state.ledger.neighbours import outdate
from lucille.state.ledger.read import Ledger


@dataclass(frozen=True)
class SyncMode:
    """A connector's kind of sync: which writes the lanes must announce, and the function that starts it."""

    claims: Literal["all", "children"] | None = None
    start: Callable[[], Sync] = Sync


def choose_sync(
    run: SyncRun | None, config: ConnectorConfig, connector: Connector, result: ConnectorResult
) -> SyncMode:
    """Chooses a connector's kind of sync. `run` is None where a run keeps no state."""
    policy = Policy.of(connector)
    if run is None or (policy is None and not run.target.can_delete):
        return SyncMode()
    ledger = Ledger(run.state, config.name, run.config.connector_names)
    table = ChildTable(ledger)
    if connector.sync is None and ledger.summary.is_synced and run.target.is_live:
        # It has lost its `sync {}`, so what the ledger says of the index will not hold after this run.
        table.copy_claims()
        outdate(run.state, frozenset([ledger.number]))
    ledger_prunes = policy is not None and policy.prunes
    has_children = run.target.can_delete and table.has_rows()
    children = Sync()
    if has_children or (run.target.can_delete and not ledger_prunes):
        children = StaleChildren(run, table, result, records=not ledger_prunes, has_rows=has_children)

    def start() -> Sync:
        if policy is None:
            return children
        from lucille.runtime.sync.ledger_sync import LedgerSync  # Most runs need none of it.

        return LedgerSync(run, ledger, config, connector, policy, result, children)

    if has_children or (policy is not None and policy.keeps_documents):
        return SyncMode("all", start)
    return SyncMode("children" if run.target.can_delete else None, start)


def stale_children_of_stream(run: SyncRun, name: str, result: ConnectorResult) -> SyncMode:
    """Chooses the sync for documents that come from no connector, which only deletes stale children.

    `name` stands for their source in the store.
    """
    if not run.target.can_delete:
        return SyncMode()
    table = ChildTable(Ledger(run.state, name, [name, *run.config.connector_names]))
    has_rows = table.has_rows()
    children = StaleChildren(run, table, result, records=True, has_rows=has_rows)
    return SyncMode("all" if has_rows else "children", lambda: children)
