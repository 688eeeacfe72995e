"""Decides at the start of a run how much of a connector's ledger still describes the index."""

from lucille.components.connector import Connector
from lucille.config.run_config import ConnectorConfig
from lucille.runtime.sync.base import SyncRun
from lucille.runtime.sync.fingerprint import fingerprint, reading_fingerprint
from lucille.runtime.sync.marks import index_matches
from lucille.state.ledger.first_load import end_first_load
from lucille.state.ledger.read import Ledger


def decide_what_holds(run: SyncRun, ledger: Ledger, config: ConnectorConfig, connector: Connector) -> None:
    """Brings `ledger.summary` up to this run. Nothing of this run is written."""
    assert config.pipeline is not None
    end_first_load(run.state)
    summary, target = ledger.summary, run.target
    identity = target.first_identity if run.asks_index(connector) else summary.index_identity
    redo_reason = "a full run was asked for" if run.full else None
    if target.redo_reason:
        redo_reason = target.redo_reason
    elif run.asks_index(connector) and summary.index_identity in (None, identity) and not index_matches(ledger, target):
        redo_reason = "the index was restored, or written to without this ledger"
        summary.unchecked, summary.mark, summary.next_mark = 1, None, None
    if connector.sync is not None and not summary.is_synced:
        summary.unchecked = 1
    if config.name not in run.fingerprints:
        run.fingerprints[config.name] = fingerprint(run.config, config.pipeline, connector)
    if connector.sync is None:
        summary.reading = None
    elif not run.is_replay:
        reading = reading_fingerprint(config.blueprint, connector)
        if summary.reading not in (None, reading):
            summary.saved_cursor = None
        summary.reading = reading
    ledger.begin_run(run.fingerprints[config.name], identity, redo_reason)
    summary.routed |= run.config.environment.indexing.routing_field is not None
    if connector.sync is None:
        summary.unchecked = 0
